"""What declares rather than computes: type expressions, and the decorators and helpers of class bodies."""

from __future__ import annotations

import abc
import collections
import dataclasses
import enum
import functools
import operator
import types
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import annotated_types

from verifair.errors import unsupported
from verifair.ir.semantics import operators
from verifair.ir.semantics.machine import Cell
from verifair.ir.values import Atom, Items, NotConstant, Table, Value, constant, items, walk
from verifair_python import classes
from verifair_python.runtime import Declaration, Function, Unmodeled, held

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter
    from verifair_python.library import Model

PROPERTY_PART = object()  # `.setter` and the like, on a property that is being declared
_KEEP = object()  # what `functools.wraps(f)` gives: a decorator that changes only names and documentation
_TYPING_MODULES = ("builtins", "typing", "types", "collections", "collections.abc", "dataclasses", "re")


def is_type(value: Value) -> bool:
    obj = held(value)
    return isinstance(obj, type | types.GenericAlias | types.UnionType) or type(obj).__module__ == "typing"


def _constant(run: Interpreter, value: Value) -> Any:
    """A real object that library code may hash, compare and print without reaching the user's methods."""
    content = run.heap.content(value)
    if isinstance(content, Items) and content.definite and content.cls in (list, tuple):
        return content.cls(_constant(run, entry.value) for entry in content.entries)
    try:
        if any(held(part, Cell) for part in walk(value)):
            raise NotConstant
        return constant(value)
    except NotConstant:
        raise unsupported("a type expression with anything but constants and types in it") from None


def type_expression(run: Interpreter, build: Callable[..., object], *args: Value, **keywords: Value) -> Value:
    real = (
        [_constant(run, value) for value in args],
        {name: _constant(run, v) for name, v in keywords.items()},
    )
    if any(
        isinstance(obj, type)
        and type(obj).__module__ not in ("builtins", "enum", "abc", "typing", "typing_extensions")
        and not classes.is_plain_model(obj)
        for obj in real[0]
    ):
        raise unsupported("a class with its own metaclass in a type expression")
    try:
        return Atom(build(*real[0], **real[1]))
    except Exception as error:
        raise unsupported(f"a type expression that fails ({error})") from None


def subscripted(run: Interpreter, generic: Value, key: Value) -> Value:
    if members := held(generic, enum.EnumType):
        run.guesses.met(key, run.terms.const(""))
        return operators.subscript(
            run.machine, run.heap.content(run.heap.lift(dict(members.__members__))), run.heap.key(key)
        )
    if (cls := held(generic, type)) and cls.__module__ not in _TYPING_MODULES:
        raise unsupported(f"indexing the class `{cls.__name__}`")
    if held(generic) is typing.Annotated and isinstance(key, Items) and key.definite:
        key = items(
            run.terms,
            tuple,
            [key.entries[0].value, *(_metadata(run, entry.value) for entry in key.entries[1:])],
        )
    return type_expression(run, operator.getitem, generic, key)


def _metadata(run: Interpreter, value: Value) -> Value:
    """An object that the annotation makes for some other reader is not there yet, and tells us nothing."""
    if not any(held(part, Cell) for part in walk(value)):
        return value
    check_inert(run, value)
    return Atom(Unmodeled())


def declares(by: object) -> Model:
    def model(run: Interpreter, /, *args: Value, **keywords: Value) -> Value:
        if not run.heap.vetting or run.stack:
            raise unsupported(f"`{getattr(by, '__name__', by)}` inside a function")
        if by is dataclasses.dataclass and args:
            raise unsupported("`dataclass` other than as a decorator")
        if isinstance(by, enum.EnumType) and keywords.keys() - {"start"}:
            raise unsupported("making an enum with these keywords")
        for value in (*args, *keywords.values()):
            check_inert(run, value)
        return Atom(Declaration(by))

    return model


def check_inert(run: Interpreter, value: Value) -> None:
    """`dataclass` prints a default and `Enum` compares values, which must not reach the user's methods."""
    for part in walk(run.heap.snapshot(value, as_result=True)):
        cls = getattr(part, "cls", object)
        if classes.written_methods(cls) & {"__repr__", "__str__", "__eq__", "__hash__", "__iter__"}:
            raise unsupported(f"declaring with a `{cls.__name__}`, which has its own special methods,")


def _keep(run: Interpreter, function: Value, /) -> Value:
    if not held(function, (Function, types.FunctionType)):
        raise unsupported("`functools.wraps` on anything but a function")
    if wrapper := held(function, Function):
        wrapper.annotations = None
    return function


def _marked(run: Interpreter, function: Value) -> Value:
    if not (run.heap.vetting and held(function, (Function, Declaration))):
        raise unsupported("marking anything but a function that is being defined")
    return function


def _read_only(run: Interpreter, mapping: Value, /) -> Value:
    table = run.heap.content(mapping)
    if not (run.heap.vetting and isinstance(table, Table) and table.cls is dict):
        raise unsupported("`MappingProxyType` anywhere but at the top level, around a dict,")
    return run.heap.view_of(held(mapping, Cell), table)


def built(cls: Callable[..., object]) -> Model:
    return lambda run, /, *args, **keywords: type_expression(run, cls, *args, **keywords)


_DECLARING = (
    *(dataclasses.dataclass, dataclasses.field, enum.auto, enum.Enum, enum.IntEnum, enum.StrEnum),
    *(
        functools.cached_property,
        staticmethod,
        classmethod,
        property,
        collections.namedtuple,
        typing.NamedTuple,
        typing.TypedDict,
    ),
)
_CONSTRAINTS = (
    "Gt",
    "Ge",
    "Lt",
    "Le",
    "Interval",
    "MultipleOf",
    "MinLen",
    "MaxLen",
    "Len",
    "Predicate",
    "Not",
    "Unit",
)

MODELS: dict[object, Model] = {
    **{real: declares(real) for real in _DECLARING},
    **{getattr(annotated_types, name): built(getattr(annotated_types, name)) for name in _CONSTRAINTS},
    **{real: built(real) for real in (typing.NewType, typing.TypeVar)},
    PROPERTY_PART: declares(property),
    typing.cast: lambda run, hint, value, /: value,
    functools.wraps: lambda run, wrapped, /: Atom(_KEEP),
    _KEEP: _keep,
    **dict.fromkeys((abc.abstractmethod, typing.final), lambda run, function, /: _marked(run, function)),
    types.MappingProxyType: _read_only,
}
