"""Translates a function once, under one reading.

It runs the interpreter on the inputs that `inputs` declares. The `Translation` then holds the behavior, and
all that `translate` needs to decide which other readings matter.
"""

import ast
import functools
import inspect
import itertools
from collections.abc import Callable, Hashable
from dataclasses import replace
from datetime import date
from typing import Any

from verifair.calling.contract import Leaf, RecordShape, RowForm, SequenceShape
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.inputs import DomainSource
from verifair.ir.program.interface import Container, Interface
from verifair.ir.program.program import Behavior, FunctionText, Program, SideEffect
from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import Term, variables
from verifair.ir.values.symbolic import Record, SymbolicDict, Value, is_atom, terms_in, walk
from verifair.runtime.errors import Span, VerifairError
from verifair.runtime.notes import Assumption, Reason, gravest
from verifair.semantics.machine import Machine
from verifair_python.apps.protocol import Trim
from verifair_python.codebase.finding import is_installed
from verifair_python.interpreter.core import Interpreter
from verifair_python.library.numpy.batch import Batch
from verifair_python.library.outputs import IgnoredOutputs
from verifair_python.library.pandas.other_rows import OtherRows
from verifair_python.library.pandas.unfixed_names import UnfixedName
from verifair_python.library.pydantic.validation import Conversions
from verifair_python.library.standard.output import IgnoredCalls
from verifair_python.library.web.statuses import class_seen, with_errors_as_seen
from verifair_python.objects import coroutines
from verifair_python.objects.clock import Clock
from verifair_python.objects.first_use import FirstUse
from verifair_python.objects.inferred_types import InputsRevised
from verifair_python.objects.kinds import Computed, Keywords, TrainedModel, held
from verifair_python.objects.probes import Probes
from verifair_python.objects.raising import RaisedExceptions
from verifair_python.signature import forms, interface, words
from verifair_python.signature.arguments import ArgumentBuilder
from verifair_python.syntax.source import Source
from verifair_python.translation import (
    converted,
    excused,
    held_values,
    stored_decisions,
    surroundings,
    unreached,
    unread_cells,
)
from verifair_python.translation.ignored import ignored_inputs
from verifair_python.translation.inputs import CallInputs
from verifair_python.translation.missing_keys import guards_of_defaults
from verifair_python.translation.readings import CallReading, Discoveries
from verifair_python.translation.rebinding import ANY_NAME, is_rebound
from verifair_python.translation.side_effects import SideEffects
from verifair_python.translation.taint import RECORD, SECRET, Taint, control_of, field, variable
from verifair_python.translation.target import TargetFunction

_DAYS_AHEAD = 3653


class Translation:
    """One symbolic run of a function under one reading, with its inputs and all that the run has shown.

    The constructor does the run. It raises `InputsRevised` if that discovers a new key or type of an input.
    """

    def __init__(
        self, target: TargetFunction, context: LoadContext, discoveries: Discoveries, reading: CallReading
    ) -> None:
        self.target, self.context, self.discoveries, self.reading = target, context, discoveries, reading
        self.terms, self.notes = context.terms, list(target.notes)
        self.rejects_raw_values = self.do_dtypes_matter = False
        self.trim: Trim = lambda program: program
        self._ignored: dict[Span, None] = {}
        self._order_doubt: Reason | None = None
        self._containers: dict[str, frozenset[Container]] = {}
        self._conversions: list[tuple[Value, Value]] = []
        self.side_effects, self.clock = SideEffects(), Clock()
        place = None if reading.place is None else self.terms.const(reading.place)
        self.batch = Batch(Batch.any_place(self.terms) if reading.is_among_others else place)
        self.declared = declared = CallInputs(target, context, discoveries, reading, self._behavior)
        self.contract, self.node = declared.contract, declared.node
        self.inputs, self.secrets = declared.inputs, declared.secrets
        self.notes += declared.notes
        outside, reads = target.codebase.outside, target.codebase.outside.reads
        self._first_use, self.outputs = FirstUse(lambda: outside.reads > reads), IgnoredOutputs()
        try:
            self.behavior = self._whole_call(self.contract.positional)
        except UnfixedName as error:
            self._keep_defaults_in(error.key)
            raise
        self._learn_enums()
        self.unreached = unreached.unreached_code(discoveries.probes)
        scopes = discoveries.probes.visited.values()
        self.sources: list[Source] = list(dict.fromkeys(scope.source for scope in scopes))
        self._functions_run = dict.fromkeys([self.node, *(each.function for each in scopes if each.function)])
        if self.contract.wrapped:
            self._check_either_way_of_calling()
        again = functools.partial(self._whole_call, self.contract.positional)
        states = surroundings.check_every_state(self._first_use, self.behavior, again)
        self.doubt = self._order_doubt or surroundings.doubt_about_failures(
            self.outputs, outside, self.behavior, lambda new: (again(state, new) for state in states)
        )
        self._stored = self._stored_effects()
        self._forget_logged_texts()
        self._expect_what_is_caught()
        for text, word in sorted(self.terms.words_for_numerals, key=lambda pair: pair[1]):
            if name := discoveries.inferred.texts.get(text):
                discoveries.probes.expect([name], word)

    def _keep_defaults_in(self, name: Value) -> None:
        """Start over if a column's name comes from parameters with defaults, which then keep those."""
        used = set(variables(terms_in(name)))
        given = [item for item in self.inputs.values() if not used.isdisjoint(item.variables)]
        optional = {leaf.name for leaf in self.contract.leaves() if leaf.default}
        unsaid = (DomainSource.ANNOTATION, DomainSource.USE, DomainSource.DEFAULT)
        if given and all(item.name in optional - self.secrets and item.source in unsaid for item in given):
            self.discoveries.words = {**self.discoveries.words, **{item.name: "default" for item in given}}
            raise InputsRevised

    def _forget_logged_texts(self) -> None:
        """Leave out the unknown text that is made inside a call which is ignored, as it goes nowhere else."""
        if not self.side_effects.texts.sources:
            return
        visited, ignored = self.discoveries.probes.visited, {*self._ignored, *self.outputs.places}
        calls = [(node, scope.source) for node, scope in visited.items() if isinstance(node, ast.Call)]
        self.side_effects.texts.forget(
            {
                source.span(part)
                for call, source in calls
                if source.span(call) in ignored
                for part in ast.walk(call)
                if isinstance(part, ast.expr)
            }
        )

    def _stored_effects(self) -> tuple[SideEffect, ...]:
        if not self.outputs.stores:
            return ()
        texts = stored_decisions.places_of_texts(self.discoveries.probes.visited)
        copying = {self.contract.span, *self._ignored, *self.outputs.places, *texts}
        return stored_decisions.stored_effects(self.outputs, self.terms, copying)

    @property
    def reads_the_date(self) -> bool:
        return any(note.code == "today" for note in self.terms.assumptions)

    @functools.cached_property
    def own_sources(self) -> list[Source]:
        """The files whose code has run, and the project's others that were imported, such as its settings."""
        own = (each for each in self.target.codebase.sources() if not is_installed(each.path))
        return list(dict.fromkeys([*self.sources, *own]))

    @functools.cached_property
    def held(self) -> held_values.HeldValues:
        """The values that a guess holds fixed, other than those that `--domain NAME=WORD` has settled."""
        discoveries, are_globals_fresh = self.discoveries, not self.target.codebase.is_live
        records = (part for part in self.contract.parts() if isinstance(part, RecordShape))
        objects = {part.name: part.cls for part in records if part.only_on_request and not part.is_open}
        found = list(held_values.defaults(self.declared.declarer.left_to_defaults, self.node).items())
        modules = [source.tree for source in self.own_sources]
        found += held_values.with_setters(modules, self._functions_run, objects, are_globals_fresh)
        found += held_values.dates_of_import(modules).items()
        found += held_values.debug_flags(modules).items()
        containers = discoveries.inferred.containers - discoveries.words.keys()
        guessed = held_values.guessed_types(
            self.contract, self.inputs, discoveries.probes.inspected, containers
        )
        unsettled = {place: each for place, each in found if each.name not in discoveries.words}
        return unsettled | held_values.type_tests(self.unreached, guessed)

    @functools.cached_property
    def taint(self) -> Taint:
        """The flow of the secrets and the held values through the text of the code."""
        seeds: dict[Hashable, Hashable] = dict(self.held)
        for name in self.secrets:
            seeds[variable(self.node, name.partition(".")[0])] = RECORD
            seeds[held_values.place_of(name, self.node)] = SECRET
            # The framework also calls an app's dependencies with their parts of the request.
            for function in self._functions_run if self.target.app else ():
                seeds[variable(function, name.partition(".")[0])] = RECORD if "." in name else SECRET
        if keywords := getattr(getattr(self.node, "args", None), "kwarg", None):
            seeds[variable(self.node, keywords.arg)] = SECRET  # any of them may be in it
        if self.context.has_other_targets:
            seeds[control_of(self.node)] = SECRET
        modules = [source.tree for source in self.own_sources]
        places = [variable(None, name) for name in (ANY_NAME, *self._target_names)]
        places += map(field, self.target.name.split(".")[1:])
        return Taint(list(self._functions_run), modules, seeds, places)

    @property
    def _target_names(self) -> set[str]:
        """The names through which callers reach the target: as the user named it, and as it is defined."""
        return {*self.target.name.split("."), getattr(self.node, "name", "")}

    def _text(self) -> FunctionText | None:
        """Return the target's text with the inputs that it ignores, unless a guess may have picked it."""
        # An app reads its inputs without naming them, so its text shows less than a function's.
        if self.target.app:
            return None
        is_guessed = (
            self.held or self.doubt or self.target.codebase.outside.doubt(self.discoveries.words, False)
        )
        if is_guessed and is_rebound([each.tree for each in self.own_sources], self._target_names):
            return None
        return ignored_inputs(self.node, self.contract, self._logging_calls())

    def _learn_enums(self) -> None:
        """Start over if an unannotated input was compared with an enum member, and so has that type."""
        for leaf in self.contract.leaves():
            known, met = self.discoveries.inferred.uses[leaf.name], self.discoveries.probes.enums[leaf.name]
            if leaf.source is DomainSource.USE and not met <= known:
                known |= met
                raise InputsRevised

    def _expect_what_is_caught(self) -> None:
        """Add missing values to the inputs of a `try` whose handler is unreached and involves the secret.

        A handler that no input reaches was written for values outside the domains.
        """
        probes = self.discoveries.probes
        for code in self.unreached:
            # What a helper returns is not a reply. Its caller could take the message for a yes.
            is_reply = self.target.app and probes.visited[code.branch].function is self.node
            is_as_a_crash = code.only_raises or (is_reply and unreached.only_shows_the_error(code))
            if code.handler and not is_as_a_crash and unreached.involves_secret(code, self.taint):
                probes.expect(probes.read_in_try[code.handler], None, "NA", float("nan"))

    def program(self) -> Program:
        """Return the program, which has no runner yet."""
        terms, name, decimals = self.terms, self.target.name, self.target.codebase.decimal_context
        predictors = [trained.predictor for trained in self.discoveries.models.values() if trained]
        notes = [
            *self.notes,
            *self.target.codebase.outside.notes,
            *surroundings.notes_on(self.outputs),
            *self.declared.declarer.notes,
            *words.global_assumptions(self.contract, self.discoveries.words),
            *(note for each in predictors for note in each.assumptions),
        ]
        if self.contract.wrapped:
            sentence = f"the decorators of {name} get no other arguments"
            notes.append(Assumption("decorator-arguments", sentence))
        if places := ", ".join(dict.fromkeys(f"{span.file}:{span.line}" for span in self._ignored)):
            notes.append(Assumption("output-ignored", f"printing and logging are ignored ({places})"))
        secrets = {variable for each in self.secrets for variable in self.inputs[each].variables}
        obstacles = [predictor.unprovable for predictor in predictors]
        obstacles.append(
            converted.conversion_doubt(terms, self.inputs.values(), self._conversions, self.context.possible)
        )
        return Program(
            name,
            self.contract.span,
            terms,
            tuple(self.inputs.values()),
            self.behavior,
            terms.and_(self.declared.requires, terms.not_(self._excused())),
            tuple(notes),
            None,
            unprovable=gravest(obstacles),
            known_texts=frozenset(text for each in predictors for text in each.known_texts),
            decimal_context=(decimals.prec, decimals.rounding),
            parameters=tuple(self.contract.shapes),
            interface=self._interface(),
            widened=frozenset(name for name in self.declared.added if not self.inputs[name].source.is_guess),
            text=self._text(),
            is_read_whole=(self.reading.is_wide or self.reading.is_unlikely)
            and bool(self.behavior.cutoffs)
            and not self.target.app
            and not any(unreached.involves_secret(code, self.taint) for code in self.unreached),
            side_effects=self.side_effects.found(self.behavior, secrets, self.context)
            + self._stored
            + surroundings.uncaught_failures(
                self.outputs, (each for item in self.inputs.values() for each in item.variables)
            ),
        )

    def _interface(self) -> Interface:
        if self.target.app:
            return self.target.app.interface(self.contract)
        # A list's annotation allows more classes than this reading has chosen.
        lists = {
            each.name: each.classes
            for each in self.declared.open_contract.parts()
            if isinstance(each, SequenceShape)
        }
        found = interface.function_interface(
            forms.with_choices(self.contract, lists), inspect.iscoroutinefunction(self.target.function)
        )
        containers = self._containers
        if self.contract.changed_frame:
            containers = {interface.WHOLE: frozenset([Container("written into the frame")])}
        frames = [row.name for row in self.contract.open_records() if row.form is RowForm.FRAME]
        return replace(found, containers=containers, frames=() if self.reading.is_unlikely else tuple(frames))

    def _logging_calls(self) -> list[ast.Call]:
        """Return the calls that the run has found to only print or log."""
        visited = self.discoveries.probes.visited
        calls = [node for node in visited if isinstance(node, ast.Call)]
        return [call for call in calls if visited[call].source.span(call) in self._ignored]

    def _excused(self) -> Term:
        """Return the condition for inputs that only a wider reading adds and the code does not expect."""
        terms, reading = self.terms, self.reading
        if self.context.rows_are_people or not (reading.is_wide or reading.is_unlikely):
            return terms.false
        additions = [(self.inputs[name], more) for name, more in self.declared.added.items()]
        secrets = [(item, more) for item, more in additions if item.name in self.secrets]
        refused = excused.refused_secrets(terms, self.behavior, secrets)
        if reading.is_unlikely:
            return terms.or_(refused, excused.in_unlikely_form(terms, self.behavior, reading.choices))
        crashed = excused.with_added_values(terms, self.behavior, additions, self.discoveries.probes)
        return terms.or_(refused, crashed)

    def _whole_call(
        self, positional: int, first_use: FirstUse | None = None, outputs: IgnoredOutputs | None = None
    ) -> Behavior:
        """Return the behavior of a call that passes the first `positional` arguments by position."""
        other_rows = OtherRows()

        def body(run: Interpreter) -> Value:
            self.terms.here = (self.contract.span,)
            conversions = Conversions(self.node, self.reading.skips_conversions, self._conversions)
            run.set_states(
                conversions, IgnoredCalls(self._ignored), RaisedExceptions(self.side_effects.raised)
            )
            run.set_states(outputs or self.outputs)
            run.heap.first_use = first_use or self._first_use
            run.set_states(other_rows, self.side_effects.texts)
            if self.reading.is_on_another_day:
                today = date.today().toordinal()
                run.set_states(Clock(self.terms.variable("today", int, Range(today, today + _DAYS_AHEAD))))
            run.set_states(self.batch)
            run.state(Clock).moments = self.clock.moments

            def call(args: list[Value], keywords: Keywords) -> Value:
                secrets = [self.inputs[name] for name in self.secrets]
                if app := self.target.app:
                    # A replay of a live handler would put made-up people in the real log.
                    run.heap.tallies = None if self.target.codebase.is_live else self.discoveries.tallies
                    self.trim = app.trimming(run, secrets)
                    return app.call(run, keywords)
                with self.side_effects.watching([*args, *keywords.values()], secrets):
                    result = coroutines.finished(
                        run, run.call(run.heap.lift(self.target.called), args, keywords)
                    )
                    if is_atom(result, None):
                        given = dict(zip(self.contract.in_order, args, strict=False)) | keywords
                        result = self._changed_columns(run, given) or result
                outcome = run.heap.snapshot(result, as_result=True, is_final=True)
                interface.add_containers(self._containers, run.heap, result)
                self.side_effects.guards_of_defaults += guards_of_defaults(run.heap, result)
                return outcome

            arguments = ArgumentBuilder(run, {name: item.value for name, item in self.inputs.items()})
            try:
                result = arguments.call_with(self.contract, positional, call)
                refusal = run.state(IgnoredOutputs).refusal
                if refusal and not self.context.outcome and any(held(p, Computed) for p in walk(result)):
                    raise refusal
                return result
            except VerifairError as error:  # the code has turned out to need a result that is not modeled
                refusal = run.state(IgnoredOutputs).refusal
                raise refusal if refusal and error.code.startswith("unsupported") else error from None
            finally:
                self.rejects_raw_values |= conversions.can_reject

        self.discoveries.probes.start(list(self.inputs.values()))
        behavior = self._behavior(body, self.discoveries.probes)
        raised = self.side_effects.raised
        raised[:] = [(Record(class_seen(record.cls), record.fields), tests) for record, tests in raised]
        behavior = with_errors_as_seen(self.terms, behavior)
        secrets = {variable for name in self.secrets for variable in self.inputs[name].variables}
        # A rate has no second reading.
        keeps_dtypes = None if self.context.rows_are_people else self.reading.has_any_dtypes
        names = ["result", *(self.contract.changed_frame or ())[:1]]
        keys = unread_cells.keys_read(self.context.outcome, names)
        behavior = unread_cells.without_unread(behavior, keys, other_rows.readings.keys() - other_rows.dtypes)
        behavior = other_rows.settled(behavior, secrets, self.context, keeps_dtypes)
        self.do_dtypes_matter = other_rows.do_dtypes_matter
        self.side_effects.trace_written(other_rows.with_sources)
        self._order_doubt = other_rows.order_doubt(secrets) or self._label_doubt(other_rows)
        return behavior

    def _label_doubt(self, other_rows: OtherRows) -> Reason | None:
        """Return why no proof can stand if the code finds rows by labels that may repeat.

        Data shows whether they do. Without it, a repeat mixes the cells of two people, so a secret that
        cancels out in one row alone may not. That cannot happen if the code never names the secret.
        """
        data = self.context.rows
        if not other_rows.by_label or (data and not data.repeats_a_label()):
            return None
        if data:
            raise other_rows.by_label[0]
        keys = {name.rpartition(".")[2] for name in self.secrets}
        sources = {scope.source for scope in self.discoveries.probes.visited.values()}
        nodes = (node for source in sources for node in ast.walk(source.tree))
        named = {getattr(node, part, None) for node in nodes for part in ("id", "attr", "value")}
        is_named = any(isinstance(text, str) and key in text for text in named for key in keys)
        if not is_named and self.secrets <= {
            item.name for item in self.inputs.values() if item.source is DomainSource.OPTION
        }:
            return None
        span = other_rows.by_label[0].span
        place = f" at {span.file}:{span.line}" if span else ""
        return Reason(
            "guess-hides-code",
            f"rows are found by their labels{place}, and the proof holds only if no label repeats;"
            " show the frame with --data, or call `reset_index(drop=True)` first",
        )

    def _changed_columns(self, run: Interpreter, arguments: Keywords) -> Value | None:
        """Return the columns that the function has written in a frame, to replace a result of None."""
        single = {leaf.name for leaf in self.contract.leaves()}
        arguments = {name: each for name, each in arguments.items() if name not in single}
        if not (
            run.machine.is_unconditional and (changed := self.side_effects.take_changed_frame(arguments))
        ):
            return None
        name, keys = changed
        row: Any = run.heap.snapshot(arguments[name], as_result=True, is_final=True)
        written = tuple(entry for entry in row.entries if entry.key in keys)
        columns = tuple(entry.key.value for entry in written)
        self.contract = replace(self.contract, changed_frame=(name, columns))
        self.notes.append(Assumption("row", f"the result is what the function writes into {name}", name))
        return SymbolicDict(dict, written)

    def _check_either_way_of_calling(self) -> None:
        """Raise an error unless the behavior is the same whether arguments go by name or by position.

        A wrapper that takes `*args` can tell the two apart.
        """
        contract, by_name = self.contract, self.behavior
        given = {name.partition(".")[0] for name in self.inputs}
        given |= {name for name, shape in contract.shapes.items() if not isinstance(shape, Leaf)}
        leading = len(list(itertools.takewhile(given.__contains__, contract.in_order)))
        for count in range(contract.positional + 1, leading + 1):
            if not surroundings.is_same_behavior(by_name, self._whole_call(count)):
                name = self.target.name
                message = f"a decorator of `{name}` treats arguments differently by name and by position"
                hint = "check a function that calls it the way your code does"
                raise VerifairError("unsupported-target", message, hint, contract.span)

    def _behavior(self, body: Callable[[Interpreter], Value], probes: Probes | None = None) -> Behavior:
        machine, codebase = Machine(self.terms, self.context.possible), self.target.codebase
        inferred = self.discoveries.inferred
        return machine.run(
            lambda: body(Interpreter(machine, codebase, None, self._trained, inferred, probes))
        )

    def _trained(self, obj: object) -> TrainedModel | None:
        """Return the object as a trained model, or None if it is not one."""
        models = self.discoveries.models
        if id(obj) not in models:
            predictor = self.context.predictor(obj)
            models[id(obj)] = TrainedModel(obj, predictor) if predictor else None
        return models[id(obj)]
