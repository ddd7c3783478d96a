"""Turns a source target or a live function into a `Program`."""

import ast
import functools
import itertools
import sys
import types
from collections.abc import Callable, Mapping

from verifair.errors import Span, VerifairError
from verifair.host import muted
from verifair.ir.frontend import LoadContext
from verifair.ir.inputs import Input, matching_names
from verifair.ir.program import Behavior, Program
from verifair.ir.semantics.machine import Machine
from verifair.ir.term import Term
from verifair.ir.values import Value, is_same
from verifair.notes import Assumption
from verifair_python import calls
from verifair_python.code_index import is_library
from verifair_python.inputs import asserts, constraints, converted
from verifair_python.inputs.arguments import Arguments, SymbolicArguments
from verifair_python.inputs.declaring import Declarer
from verifair_python.inputs.guesses import Guesses, Revised
from verifair_python.inputs.shapes import Leaf
from verifair_python.inputs.signature import SignatureReader
from verifair_python.interpreter import Interpreter
from verifair_python.library import numpy_scalars, validated_calls
from verifair_python.picking import Reading
from verifair_python.real_runs import under
from verifair_python.runtime import Keywords, Trained


def translate(reading: Reading, context: LoadContext) -> Program:
    terms, guesses = context.terms, Guesses()
    models: dict[int, Trained | None] = {}
    sites, chosen, assumptions = dict(terms.sites), list(terms.chosen), dict(terms.assumptions)
    while True:
        try:
            return _Translation(reading, context, guesses, models).of(
                reading.name, reading.function, reading.owner
            )
        except Revised:
            terms.sites, terms.chosen, terms.assumptions = dict(sites), list(chosen), dict(assumptions)
            terms.deadline.check()


class _Translation:
    def __init__(
        self, reading: Reading, context: LoadContext, guesses: Guesses, models: dict[int, Trained | None]
    ) -> None:
        self.context, self.guesses = context, guesses
        self.terms = context.terms
        self.codebase, self.index, self.notes = reading.codebase, reading.codebase.index, list(reading.notes)
        self._models = models
        self._ignored: dict[Span, None] = {}
        self._conversions: list[tuple[Value, Value]] = []

    def of(self, name: str, function: types.FunctionType | types.MethodType, owner: type | None) -> Program:
        context, real = self.context, validated_calls.unwrapped(getattr(function, "__func__", function))
        if not isinstance(real, types.FunctionType) or is_library(real):
            raise VerifairError("unsupported-target", f"`{name}` is wrapped by code that cannot be read")
        reader = SignatureReader(self.terms, self.codebase, self.guesses, context.domains, context.secrets)
        signature = self.signature = reader.read(function, owner)
        declarer = Declarer(context, signature, self.guesses)
        inputs, requires = self._narrow(function, real, declarer.inputs())
        declarer.watch(inputs)
        self.guesses.watched_containers.clear()
        requires = self.terms.and_(requires, *self._checks(signature.leaves(), inputs))
        decimal_context = self.codebase.decimal_context

        def run_for_real(person: Mapping[str, object]) -> object:
            with muted(), under(decimal_context.copy()):
                args, keywords = Arguments(person).of(signature)
                result = function(*args, **keywords)
            return numpy_scalars.as_plain_data(result) if "numpy" in sys.modules else result

        behavior = self._whole_call(function, inputs, signature.positional)
        declarer.check_names()
        if signature.wrapped:
            self._check_either_way_of_calling(name, behavior, function, inputs)
            self.notes.append(
                Assumption("decorator-arguments", f"the decorators of {name} get no other arguments")
            )
        predictors = [trained.predictor for trained in self._models.values() if trained]
        self.notes += [
            *declarer.notes,
            *(assumption for predictor in predictors for assumption in predictor.assumptions),
        ]
        if places := list(dict.fromkeys(f"{span.file}:{span.line}" for span in self._ignored)):
            self.notes.append(
                Assumption("output-ignored", f"printing and logging are ignored ({', '.join(places)})")
            )
        doubts = [predictor.unprovable for predictor in predictors]
        doubts.append(converted.doubt(self.terms, inputs, self._conversions, context.possible))
        return Program(
            name,
            signature.span,
            self.terms,
            tuple(inputs),
            behavior,
            requires,
            tuple(self.notes),
            run_for_real,
            unprovable=next(filter(None, doubts), None),
            decimal_context=(decimal_context.prec, decimal_context.rounding),
        )

    def _whole_call(self, function: object, inputs: list[Input], positional: int) -> Behavior:
        def body(run: Interpreter) -> Value:
            self.terms.here, run.ignored = (self.signature.span,), self._ignored
            run.target, run.conversions = self.signature.node, self._conversions
            result = run.call(run.heap.lift(function), *self._arguments(run, inputs, positional))
            return run.heap.snapshot(result, as_result=True)

        return self._behavior(body)

    def _check_either_way_of_calling(
        self, name: str, by_name: Behavior, function: object, inputs: list[Input]
    ) -> None:
        """A wrapper that takes `*args` can see how each argument was passed."""
        given = {item.name.partition(".")[0] for item in inputs} | {
            name for name, shape in self.signature.shapes.items() if not isinstance(shape, Leaf)
        }
        leading = len(list(itertools.takewhile(given.__contains__, self.signature.in_order)))
        for count in range(self.signature.positional + 1, leading + 1):
            other = self._whole_call(function, inputs, count)
            ends = [(b.raised, b.exceptions, [guard for guard, _ in b.cutoffs]) for b in (by_name, other)]
            if ends[0] != ends[1] or not is_same(by_name.result, other.result):
                message = f"a decorator of `{name}` treats arguments differently by name and by position"
                hint = "check a function that calls it the way your code does"
                raise VerifairError("unsupported-target", message, hint, self.signature.span)

    def _behavior(self, body: Callable[[Interpreter], Value]) -> Behavior:
        machine = Machine(self.terms, self.context.possible)
        return machine.run(
            lambda: body(Interpreter(machine, self.codebase, trained=self._trained, guesses=self.guesses))
        )

    def _trained(self, obj: object) -> Trained | None:
        if id(obj) not in self._models:
            predictor = self.context.predictor(obj)
            self._models[id(obj)] = Trained(obj, predictor) if predictor else None
        return self._models[id(obj)]

    def _arguments(
        self, run: Interpreter, inputs: list[Input], positional: int | None = None
    ) -> tuple[list[Value], Keywords]:
        return SymbolicArguments(run, {item.name: item.value for item in inputs}).of(
            self.signature, positional
        )

    def _narrow(
        self, function: object, real: types.FunctionType, inputs: list[Input]
    ) -> tuple[list[Input], Term]:
        source, node = self.index.find(real.__code__, real.__globals__)

        def behavior_of(tests: list[ast.expr]) -> Behavior:
            def body(run: Interpreter) -> Value:
                args, keywords = self._arguments(run, inputs)
                receiver = (
                    [run.heap.lift(function.__self__)] if isinstance(function, types.MethodType) else []
                )
                scope = calls.enter(run, calls.read_function(run, real), receiver + args, keywords)
                return [run.test(test, scope) for test in tests][-1]

            return self._behavior(body)

        names = [item.name for item in inputs]
        secrets = {name for secret in self.context.secrets for name in matching_names(secret, names)}
        # Under `validate_call`, the asserts see other values than those that are given.
        statements = asserts.leading_asserts(node) if getattr(function, "__func__", function) is real else []
        try:
            narrowed = asserts.narrow(self.terms, inputs, secrets, statements, behavior_of)
        except VerifairError as error:
            error.span = source.span(statements[0])
            raise
        self.notes += [
            Assumption("assert", f"{ast.unparse(s.test)} (assert on line {s.lineno})")
            for s in narrowed.statements
        ]
        return narrowed.inputs, narrowed.requires

    def _checks(self, leaves: list[Leaf], inputs: list[Input]) -> list[Term]:
        """The constraints of annotations that are no simple bounds, as conditions."""
        by_name, conditions = {item.name: item for item in inputs if not item.source.is_from_outside}, []
        for leaf in leaves:
            for check in leaf.checks if leaf.name in by_name else ():
                self.terms.here = (leaf.span,)
                value = by_name[leaf.name].value
                behavior = self._behavior(functools.partial(constraints.passes, check, value, leaf.default))
                self.terms.here = ()
                if behavior.exceptions or behavior.cutoffs or not isinstance(behavior.result, Term):
                    message = (
                        f"the constraint {type(check).__name__} on `{leaf.name}` can fail to give an answer"
                    )
                    raise VerifairError("missing-domain", message, "give a --domain in its place", leaf.span)
                conditions.append(behavior.result)
                self.notes.append(
                    Assumption(
                        "annotation", f"{leaf.name} meets {constraints.shown(check)} (annotation)", leaf.name
                    )
                )
        return conditions
