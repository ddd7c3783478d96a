"""Builds a call's arguments from the values of its inputs, for real and as terms."""

import functools
from collections.abc import Mapping
from typing import Any

from verifair.ir.domains import Absence
from verifair.ir.records import is_pydantic
from verifair.ir.semantics import containers
from verifair.ir.values import (
    NONE,
    UNBOUND,
    Atom,
    Entry,
    Items,
    OpenKeys,
    Record,
    Table,
    Value,
    alternatives,
    holds_for,
    is_atom,
    items,
    one_of,
    present,
)
from verifair_python import contents
from verifair_python.inputs.shapes import Compound, Leaf, Listing, Maybe, Row, Shape, Signature
from verifair_python.interpreter import Interpreter
from verifair_python.library import validation
from verifair_python.runtime import OPEN_FIELDS, held


class Arguments:
    """For real. An input that has no value is left to its default."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    def of(self, signature: Signature, positional: int | None = None) -> tuple[list[Any], dict[str, Any]]:
        keywords = self.fields(signature.shapes)
        return [
            keywords.pop(name) for name in signature.in_order[: positional or signature.positional]
        ], keywords

    def fields(self, shapes: Mapping[Any, Shape]) -> dict[Any, Any]:
        return {
            key: self.made(shape)
            for key, shape in shapes.items()
            if not isinstance(shape, Leaf) or shape.name in self.values
        }

    def made(self, shape: Shape) -> Any:
        if isinstance(shape, Leaf):
            return self.values[shape.name]
        if isinstance(shape, Maybe):
            return self.maybe(shape, self.values[shape.given.name])
        return (
            self.listing(shape)
            if isinstance(shape, Listing)
            else self.record(shape, self.fields(shape.fields))
        )

    def maybe(self, shape: Maybe, given: Any) -> Any:
        return self.made(shape.shape) if given is True else given

    def listing(self, shape: Listing) -> Any:
        return shape.cls(map(self.made, shape.items[: self.values[shape.length.name]]))

    def record(self, shape: Compound, fields: dict[Any, Any]) -> Any:
        fields = {key: value for key, value in fields.items() if value is not Absence.absent}
        if shape.cls is Row:
            vars(row := Row()).update(fields)
            return row
        return (
            fields
            if shape.cls is dict
            else tuple(fields.values())
            if shape.cls is tuple
            else shape.cls(**fields)
        )


class SymbolicArguments(Arguments):
    def __init__(self, run: Interpreter, values: Mapping[str, Value]) -> None:
        super().__init__(values)
        self.run, self.terms = run, run.terms

    def made(self, shape: Shape) -> Any:
        value = super().made(shape)
        if isinstance(shape, Compound | Listing) and shape.name in self.run.guesses.containers:
            self.run.guesses.watched_containers[held(value)] = shape.name
        return value

    def maybe(self, shape: Maybe, given: Value) -> Value:
        return self.run.machine.cases(
            given, lambda option: option if isinstance(option, Atom) else self.made(shape.shape)
        )

    def listing(self, shape: Listing) -> Value:
        run, made = self.run, self.run.heap.new(Items(list, ()))

        def append(item: Shape) -> None:
            contents.append(run, made.obj, (Entry(self.terms.true, self.made(item)),))

        for index, item in enumerate(shape.items):
            run.machine.when(
                self.terms.lt(index, self.values[shape.length.name]), functools.partial(append, item)
            )
        return made if shape.cls is list else containers.joined(tuple, made.obj.value.entries)

    def record(self, shape: Compound, fields: dict[Any, Value]) -> Value:
        run, terms = self.run, self.terms
        marker = shape.is_open and Atom(OpenKeys(shape.name, functools.partial(run.guesses.ask, shape.name)))
        if shape.cls is Row:
            own = {
                name: one_of(
                    terms,
                    [
                        (guard, UNBOUND if _is_absent(part) else part)
                        for guard, part in alternatives(terms, value)
                    ],
                )
                for name, value in fields.items()
            }
            return run.heap.new(Record(Row, own | {OPEN_FIELDS: marker or NONE}))
        if shape.cls is dict or is_pydantic(shape.cls):
            entries = present(self._entry(key, value) for key, value in fields.items())
            if shape.cls is not dict:
                run.escapes.check_attribute(shape.cls, "__init__")
                return validation.constructed(run, shape.cls, Table(dict, entries))
            return run.heap.new(
                Table(dict, (Entry(terms.true, NONE, marker), *entries) if marker else entries)
            )
        return (
            items(terms, tuple, fields.values())
            if shape.cls is tuple
            else run.call(Atom(shape.cls), [], fields)
        )

    def _entry(self, key: Any, value: Value) -> Entry:
        terms = self.terms
        given = [pair for pair in alternatives(terms, value) if not _is_absent(pair[1])]
        part = given[0][1] if len(given) == 1 else one_of(terms, given) if given else NONE
        return Entry(terms.not_(holds_for(terms, value, _is_absent)), part, terms.const(key))


def _is_absent(value: Value) -> bool:
    return is_atom(value, Absence.absent)
