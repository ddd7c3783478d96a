"""Runs a Streamlit script on symbolic widgets. Its outcome is the list of the elements that it shows."""

import ast
import dataclasses
import functools
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from verifair.calling.contract import Contract, Shape
from verifair.calling.web.streamlit_client import ScriptFile, Stop, StreamlitClient
from verifair.calling.web.streamlit_commands import MESSAGES, around_the_echo, is_echo
from verifair.frontend.protocol import LoadContext
from verifair.ir.passes.evaluate import Evaluator
from verifair.ir.program.inputs import Input
from verifair.ir.program.interface import Interface
from verifair.ir.program.program import ExtraOutput, Program
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term, possible_values, variables
from verifair.ir.values.plain import predicted_outcome
from verifair.ir.values.symbolic import (
    Entry,
    Items,
    Record,
    SymbolicDict,
    Value,
    present,
    terms_in,
)
from verifair.runtime.notes import Assumption
from verifair_python.apps.protocol import Trim
from verifair_python.interpreter.core import Interpreter
from verifair_python.library.web.responses import without_unknown_text
from verifair_python.library.web.serving import Serving, doubt
from verifair_python.library.web.streamlit import Screen, changes_a_resource, reveal_the_end
from verifair_python.library.web.widgets import Widgets
from verifair_python.objects import raising
from verifair_python.objects.called_inputs import CalledValues
from verifair_python.objects.kinds import Keywords
from verifair_python.signature.interface import KIND
from verifair_python.signature.reader import SignatureReader
from verifair_python.syntax.source import Source

SERVED = Assumption("served", "it is one run of the script in a new session, after the widgets are set")
RUNNER = "on a stand-in for Streamlit"
_MAX_ECHOED_VALUES = 1000


def widgets_of(source: Source, context: LoadContext) -> Widgets:
    """Return an empty list of widgets.

    They will take the names that the user's options and data have for them.
    """

    def is_named(name: str) -> bool:
        return name in (*context.secrets, *context.domains) or bool(context.rows and context.rows.find(name))

    return Widgets(source, is_named, context.secrets, context.guesses)


@dataclasses.dataclass
class StreamlitScript:
    """`function` does what a run of the script does, and `module` is the name of the script's module."""

    function: Any
    module: str
    widgets: Widgets

    def contract(self, reader: SignatureReader, context: LoadContext) -> tuple[Contract, ast.AST]:
        source, node = reader.index.find(self.function.__code__, self.function.__globals__)
        shapes: dict[str, Shape] = dict(self.widgets.leaves)
        return Contract(shapes, 0, (), False, source.span(node), has_called_inputs=True), node

    def interface(self, contract: Contract) -> Interface:
        return Interface(KIND, frozenset(["its page"]))

    def call(self, run: Interpreter, given: Keywords) -> Value:
        heap, machine = run.heap, run.machine
        shown, places = (machine.new_cell(Items(list, ())) for _ in range(2))
        inside = machine.new_cell(run.terms.const(0))
        screen = Screen(self.widgets, shown, places, inside, heap.new(SymbolicDict(dict, ())))
        run.set_states(Serving(self), screen, CalledValues(given))

        def ended(raised: Record) -> None:
            if raised.cls is not Stop:  # what was shown before the exception stays on the page
                page = Record(raised.cls, {"page": shown.value})
                run.state(raising.RaisedExceptions).records.append((page, machine.conditions))
                machine.leave(machine.handler, raised)

        raising.attempt(run, lambda: run.call(heap.lift(self.function)), ended)
        reveal_the_end(run, screen)
        run.terms.here = ()
        if changes_a_resource(run, screen):
            doubt(run, "the script changes a cached resource, so a page may depend on who came before")
        if screen.read:
            key = min(map(repr, screen.read))
            doubt(run, f"the script reads {key} of `session_state`, which another run or page may have set")
        return without_unknown_text(run, shown.value)

    def trimming(self, run: Interpreter, secrets: Sequence[Input]) -> Trim:
        def trim(program: Program) -> Program:
            program = dataclasses.replace(program, assumptions=(SERVED, *program.assumptions), runner=RUNNER)
            if isinstance(program.behavior.result, Items):  # unless it always raises
                for secret in secrets:
                    titles = [
                        widget.label for widget, name in self.widgets.names.items() if name == secret.name
                    ]
                    program = _without_echoes(program, secret, [secret.name, *titles])
                program = _with_messages(_without_heading(program))
            return run.state(Serving).applied_to(program)

        return trim

    def client(self, modules: Mapping[str, types.ModuleType]) -> Callable[..., object]:
        script = self.function if self.module in modules else ScriptFile(self.widgets.source.path)
        return StreamlitClient(script, self.widgets.names, self.widgets.pressed)


def _elements(program: Program) -> tuple[Entry, ...]:
    assert isinstance(program.behavior.result, Items)
    return program.behavior.result.entries


def _with_elements(program: Program, entries: Sequence[Entry], keep: Callable[[Any, Any], Any]) -> Program:
    """Return the program with these elements. `keep` picks the same from the real ones, for a person."""
    replay, behavior = (
        program.run,
        dataclasses.replace(program.behavior, result=Items(list, present(entries))),
    )
    return dataclasses.replace(
        program, behavior=behavior, run=replay and (lambda one: keep(replay(one), one))
    )


def _without_heading(program: Program) -> Program:
    """Leave out the first elements, for as long as they are the same for everybody."""
    entries = _elements(program)
    is_fixed = [all(term.is_const for term in (entry.guard, *terms_in(entry.value))) for entry in entries]
    count = [*is_fixed, False].index(False)
    return _with_elements(program, entries[count:], lambda shown, one: shown[count:])


def _without_echoes(program: Program, secret: Input, titles: list[str]) -> Program:
    """Leave out each element that, whatever the secret is, says only what it is, as "Gender: F" does."""
    variable, entries = secret.value, _elements(program)
    values = isinstance(variable, Term) and possible_values(variable, _MAX_ECHOED_VALUES)

    def echoes(entry: Entry) -> bool:
        parts = terms_in(entry.value)
        if not values or variables(parts) != [variable]:
            return False
        evaluate: Any = Evaluator(parts)
        shown: Any = {each: predicted_outcome(entry.value, evaluate({variable: each})) for each in values}
        frames = {tuple(around_the_echo(element, each)) for each, element in shown.items()}
        return len(frames) == 1 and all(is_echo(element, titles, each) for each, element in shown.items())

    kept = [entry for entry in entries if not echoes(entry)]
    # A line that only some groups get says something by being there.
    guards = [entry.guard for entry in entries if echoes(entry)]
    if not guards or variable in variables(guards):
        return program
    note = Assumption("echo", f"what only repeats {secret.name} on the page is left out")
    return _with_elements(
        dataclasses.replace(program, assumptions=(*program.assumptions, note)),
        kept,
        lambda shown, one: [each for each in shown if not is_echo(each, titles, one[secret.name])],
    )


def _with_messages(program: Program) -> Program:
    """Offer `--outcome` the elements of each kind of message, as `success` and so on."""
    terms: Terms = program.terms
    replay: Any = program.run

    def real(kind: str, person: Mapping[str, object]) -> object:
        return [each for each in replay(person) if each[0] == kind]

    def of_kind(kind: str, entry: Entry) -> Entry:
        element: Any = entry.value
        return entry._replace(
            guard=terms.and_(entry.guard, terms.eq(element.entries[0].value, terms.const(kind)))
        )

    extras = {
        kind: ExtraOutput(
            Items(list, present(of_kind(kind, e) for e in _elements(program))), functools.partial(real, kind)
        )
        for kind in MESSAGES
        if all(item.name != kind for item in program.inputs)
    }
    return dataclasses.replace(program, extras=extras)
