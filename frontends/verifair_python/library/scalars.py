"""The built-in functions on single values."""

from __future__ import annotations

import abc
import dataclasses
import enum
import types
from typing import TYPE_CHECKING, Any

from verifair.errors import unsupported
from verifair.ir.semantics import numbers, operators
from verifair.ir.semantics.pure import Pure, call_pure
from verifair.ir.term import Term
from verifair.ir.values import NONE, Atom, NotConstant, Record, Value, constant, items, type_of
from verifair_python import attributes, operations
from verifair_python.library import numpy_scalars, text
from verifair_python.runtime import Keywords

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter
    from verifair_python.library import Model


def _converter(sort: type) -> Model:
    def model(run: Interpreter, value: Value | None = None, /) -> Value:
        machine = run.machine

        def convert(option: Any) -> Value:
            if operators.is_text(option):
                return call_pure(machine, Pure(sort.__name__, sort, sort, (ValueError,)), [option])
            if not operators.is_number(option):
                operators.mismatch(machine, f"`{sort.__name__}`", sort, option)
            return (
                numbers.to_integer(machine, option, "trunc")
                if sort is int
                else numbers.as_float(machine, option)
            )

        return (
            operators.on_each(machine, run.heap.content(numpy_scalars.unwrapped(run, value)), convert)
            if value
            else run.terms.const(sort())
        )

    return model


def _round(run: Interpreter, /, number: Value, ndigits: Value = NONE) -> Value:
    if numpy_scalars.is_among(run, number):
        return numpy_scalars.rounded(run, number, ndigits)
    return operators.rounded(run.machine, run.heap.content(number), ndigits)


def _divmod(run: Interpreter, left: Value, right: Value, /) -> Value:
    parts = [
        operators.binary(run.machine, s, run.heap.content(left), run.heap.content(right)) for s in ("//", "%")
    ]
    return items(run.terms, tuple, parts)


def _class_of(run: Interpreter, value: Value) -> type:
    content = run.heap.content(value)
    if isinstance(content, Atom) and not isinstance(content.obj, enum.Enum | None):
        raise unsupported("asking for the type of anything but data")
    return type_of(content)


def _isinstance(run: Interpreter, value: Value, classes: Value, /) -> Value:
    try:
        wanted = [constant(classes)]
    except NotConstant:
        wanted = [None]
    flat = []
    while wanted:
        part = wanted.pop()
        if isinstance(part, tuple | types.UnionType):
            wanted += part if isinstance(part, tuple) else part.__args__
        elif type(part) in (type, enum.EnumType) or (
            type(part) is abc.ABCMeta and part.__module__ == "collections.abc"
        ):
            flat.append(part)
        else:
            raise unsupported("`isinstance` with anything but plain classes")
    return run.machine.cases(
        value, lambda option: run.terms.const(issubclass(_class_of(run, option), tuple(flat)))
    )


def _getattr(run: Interpreter, owner: Value, name: Value, /) -> Value:
    if not (isinstance(name, Term) and name.is_const and name.sort is str):
        raise unsupported("`getattr` with a name that is not a constant")
    return attributes.get(run, owner, name.value)


def _replace(run: Interpreter, instance: Value, /, **changes: Value) -> Value:
    def apply(option: Value) -> Value:
        record: Any = run.heap.content(option)
        if not (isinstance(record, Record) and dataclasses.is_dataclass(record.cls)):
            raise unsupported("`dataclasses.replace` on anything but a dataclass")
        fields = dataclasses.fields(record.cls)
        if len(fields) < len(record.cls.__dataclass_fields__) or any(
            f.name in changes for f in fields if not f.init
        ):
            raise unsupported("`dataclasses.replace` with fields that `__init__` does not store")
        names = [field.name for field in fields if field.init and field.name not in changes]
        kept: Keywords = {name: attributes.get(run, option, name) for name in names}
        return run.call(run.heap.lift(record.cls), [], changes | kept)

    return run.machine.cases(instance, apply)


MODELS: dict[object, Model] = {
    abs: lambda run, value, /: operations.unary(run, "abs", value),
    bool: lambda run, value=NONE, /: run.truth(value),
    int: _converter(int),
    float: _converter(float),
    round: _round,
    divmod: _divmod,
    pow: lambda run, /, base, exp: operations.binary(run, "**", base, exp),
    isinstance: _isinstance,
    getattr: _getattr,
    type: lambda run, value, /: run.machine.cases(
        value, lambda option: run.heap.lift(_class_of(run, option))
    ),
    str: lambda run, value=None, /: text.converted(run, value, str) if value else run.terms.const(""),
    repr: lambda run, value, /: text.converted(run, value, repr),
    format: lambda run, value, spec=None, /: text.formatted(run, value, spec or run.terms.const("")),
    ord: lambda run, value, /: text.on_plain_data(run, Pure("ord", ord, int), [value]),
    chr: lambda run, value, /: text.on_plain_data(run, Pure("chr", chr, str), [value]),
    dataclasses.replace: _replace,
}
