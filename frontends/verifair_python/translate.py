"""Turns a source target or a live function into a `Program`."""

import ast
import functools
import itertools
import types
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import annotated_types

from verifair.errors import VerifairError
from verifair.ir.binding import covering
from verifair.ir.domains import NUMBER, Domain, Interval, listing
from verifair.ir.inputs import FROM_OUTSIDE, Input, declare, field_for, matching_names
from verifair.ir.program import Behavior, LoadContext, Program
from verifair.ir.semantics.machine import Machine
from verifair.ir.term import Term
from verifair.ir.values import Atom, Value, is_atom, is_same, items
from verifair_python import asserts, calls, operations
from verifair_python.code_index import is_standard_library
from verifair_python.entry import Reading
from verifair_python.interpreter import Interpreter
from verifair_python.library import numpy_scalars
from verifair_python.runtime import Keywords, Trained
from verifair_python.signature import INFERRED, Compound, Leaf, SignatureReader


def translate(reading: Reading, context: LoadContext) -> Program:
    return _Translation(reading, context).of(reading.name, reading.function)


class _Translation:
    def __init__(self, reading: Reading, context: LoadContext) -> None:
        self.context = context
        self.terms = context.terms
        self.index, self.escapes, self.notes = reading.index, reading.escapes, reading.notes
        self._models: dict[int, Trained | None] = {}
        self.reader = SignatureReader(self.terms, self.index, self.escapes)

    def of(self, name: str, function: types.FunctionType | types.MethodType) -> Program:
        code = getattr(function, "__code__", None)
        if code is None or is_standard_library(code):
            raise VerifairError("unsupported-target", f"`{name}` is wrapped by code that cannot be read")
        signature = self.signature = self.reader.read(function)
        inputs = self._declare(signature.leaves())
        inputs, requires = self._narrow(function, inputs)
        requires = self.terms.and_(requires, *self._checks(signature.leaves(), inputs))

        def run_for_real(person: Mapping[str, object]) -> object:
            args, keywords = signature.arguments(dict(person), _real_record)
            if not predictors:
                return function(*args, **keywords)
            with warnings.catch_warnings(action="ignore"):
                return numpy_scalars.as_plain_data(function(*args, **keywords))

        behavior = self._whole_call(function, inputs, signature.positional)
        if signature.wrapped:
            self._check_either_way_of_calling(name, behavior, function, inputs)
        predictors = [trained.predictor for trained in self._models.values() if trained]
        self.notes += [assumption for predictor in predictors for assumption in predictor.assumptions]
        self.notes += [
            f"{name} is always given"
            for name, shape in signature.shapes.items()
            if isinstance(shape, Compound) and shape.has_default
        ]
        return Program(
            name,
            signature.span,
            self.terms,
            tuple(inputs),
            behavior,
            requires,
            tuple(self.notes),
            run_for_real,
            unprovable=next(filter(None, (predictor.unprovable for predictor in predictors)), None),
        )

    def _whole_call(self, function: object, inputs: list[Input], positional: int) -> Behavior:
        def body(run: Interpreter) -> Value:
            self.terms.here = (self.signature.span,)
            result = run.call(run.heap.lift(function), *self._arguments(run, inputs, positional))
            return run.heap.snapshot(result, as_result=True)

        return self._behavior(body)

    def _check_either_way_of_calling(
        self, name: str, by_name: Behavior, function: object, inputs: list[Input]
    ) -> None:
        """A wrapper that takes `*args` can see how each argument was passed."""
        given = {item.name.partition(".")[0] for item in inputs}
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
            lambda: body(Interpreter(machine, self.index, self.escapes, trained=self._trained))
        )

    def _trained(self, obj: object) -> Trained | None:
        if id(obj) not in self._models:
            predictor = self.context.predictor(obj)
            self._models[id(obj)] = Trained(obj, predictor) if predictor else None
        return self._models[id(obj)]

    def _arguments(
        self, run: Interpreter, inputs: list[Input], positional: int | None = None
    ) -> tuple[list[Value], Keywords]:
        def build(cls: type, fields: Keywords) -> Value:
            return (
                items(self.terms, tuple, fields.values()) if cls is tuple else run.call(Atom(cls), [], fields)
            )

        return self.signature.arguments({item.name: item.value for item in inputs}, build, positional)

    def _declare(self, leaves: list[Leaf]) -> list[Input]:
        names = [leaf.name for leaf in leaves]
        # A secret that only the population knows is an input that the function never reads.
        unread = [s for s in self.context.secrets if not matching_names(s, names) and self._drawn(s)]
        leaves = [*(Leaf(name, self.signature.span, None, "") for name in unread), *leaves]
        names = [*unread, *names]
        context = self.context
        secrets = context.resolved(context.secrets, names, "--secret")
        overrides = {
            name: context.domains[given]
            for name, given in context.resolved(context.domains, names, "--domain").items()
        }
        inputs = []
        for leaf in leaves:
            if leaf.name in overrides:
                declared = None if leaf.source == INFERRED else leaf.domain  # a guess must not color a spec
                inputs.append(declare(self.terms, leaf.name, overrides[leaf.name](declared), "--domain"))
            elif drawn := self._drawn(leaf.name):
                declared = None if leaf.source == INFERRED else leaf.domain
                inputs.append(declare(self.terms, leaf.name, covering(drawn(), declared), "population"))
            elif item := self._from_rows(leaf):
                inputs.append(item)
            elif context.rows_are_people and leaf.has_default and leaf.name not in secrets:
                self.notes.append(f"{leaf.name} keeps its default")
            elif leaf.domain is not None and leaf.domain.parts:
                inputs.append(declare(self.terms, leaf.name, leaf.domain, leaf.source))
            elif leaf.domain is not None:
                raise VerifairError(
                    "empty-domain", f"no value fits the annotation of `{leaf.name}`", span=leaf.span
                )
            elif leaf.has_default and leaf.name not in secrets:
                self.notes.append(f"{leaf.name} keeps its default")
            else:
                hint = f"annotate it as a scalar, enum or dataclass, or give --domain '{leaf.name}=...'"
                raise VerifairError(
                    "missing-domain", f"`{leaf.name}` has no domain: {leaf.source}", hint, leaf.span
                )
        return inputs

    def _from_rows(self, leaf: Leaf) -> Input | None:
        """Data gives a domain where the source has none. As a population, it replaces the source's."""
        rows, are_people = self.context.rows, self.context.rows_are_people
        is_guessed = leaf.source.startswith("inferred")
        if not rows or not rows.find(leaf.name) or not (are_people or is_guessed or leaf.domain is None):
            return None
        expected = leaf.domain if leaf.has_hints else None
        if is_guessed and expected and any(isinstance(part, Interval) for part in expected.parts):
            expected = NUMBER | listing(expected.listed)  # whether they are whole is for the data to say
        domain = covering(rows.domain(leaf.name, expected), None if is_guessed else leaf.domain)
        return declare(self.terms, leaf.name, domain, "population" if are_people else "data")

    def _drawn(self, name: str) -> Callable[[], Domain] | None:
        field = field_for(name, self.context.drawn)
        return self.context.drawn[field] if field else None

    def _narrow(
        self, function: types.FunctionType | types.MethodType, inputs: list[Input]
    ) -> tuple[list[Input], Term]:
        real: Any = getattr(function, "__func__", function)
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
        statements = asserts.leading_asserts(node)
        try:
            narrowed = asserts.narrow(self.terms, inputs, secrets, statements, behavior_of)
        except VerifairError as error:
            error.span = source.span(statements[0])
            raise
        self.notes += [f"{ast.unparse(s.test)} (assert on line {s.lineno})" for s in narrowed.statements]
        return narrowed.inputs, narrowed.requires

    def _checks(self, leaves: list[Leaf], inputs: list[Input]) -> list[Term]:
        """The constraints of annotations that are no simple bounds, as conditions."""
        by_name, conditions = {item.name: item for item in inputs if item.source not in FROM_OUTSIDE}, []
        for leaf in leaves:
            for check in leaf.checks if leaf.name in by_name else ():
                self.terms.here = (leaf.span,)
                value = by_name[leaf.name].value
                behavior = self._behavior(functools.partial(_passes, check, value, leaf.default))
                self.terms.here = ()
                if behavior.exceptions or behavior.cutoffs or not isinstance(behavior.result, Term):
                    message = (
                        f"the constraint {type(check).__name__} on `{leaf.name}` can fail to give an answer"
                    )
                    raise VerifairError("missing-domain", message, "give a --domain in its place", leaf.span)
                conditions.append(behavior.result)
                shown = "its predicate" if isinstance(check, annotated_types.Predicate) else repr(check)
                self.notes.append(f"{leaf.name} meets {shown} (annotation)")
        return conditions


def _passes(check: Any, value: Value, default: tuple[object, ...], run: Interpreter) -> Value:
    lift = run.heap.lift

    def apply(option: Value) -> Value:
        if is_atom(option, None):
            return run.terms.true
        if isinstance(check, annotated_types.MultipleOf):
            return run.terms.not_(run.truth(operations.binary(run, "%", option, lift(check.multiple_of))))
        if isinstance(check, annotated_types.MinLen):
            return operations.compare(run, ">=", run.call(Atom(len), [option]), lift(check.min_length))
        if isinstance(check, annotated_types.MaxLen):
            return operations.compare(run, "<=", run.call(Atom(len), [option]), lift(check.max_length))
        negated = isinstance(check.func, annotated_types.Not)
        holds = run.truth(run.call(lift(check.func.func if negated else check.func), [option]))
        return run.terms.not_(holds) if negated else holds

    is_default = run.terms.or_(*(operations.compare(run, "==", value, lift(usual)) for usual in default))
    return run.machine.branch(is_default, lambda: run.terms.true, lambda: run.machine.cases(value, apply))


def _real_record(cls: type, fields: dict[str, object]) -> object:
    return tuple(fields.values()) if cls is tuple else cls(**fields)
