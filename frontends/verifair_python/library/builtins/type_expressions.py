"""Expressions that build types, such as `list[int]`. CPython builds them, from vetted constants."""

import enum
import operator
import types
import typing
from collections.abc import Callable
from typing import Any

from verifair.ir.values.symbolic import Atom, Items, NotConstant, Value, constant, items, walk
from verifair.runtime.errors import unsupported
from verifair.semantics import operators
from verifair.semantics.machine import Cell
from verifair_python.objects import classes
from verifair_python.objects.kinds import Unmodeled, held
from verifair_python.objects.registry import Model
from verifair_python.objects.run import Run

_TYPING_MODULES = ("builtins", "typing", "types", "collections", "collections.abc", "dataclasses", "re")


def is_type(value: Value) -> bool:
    obj = held(value)
    return isinstance(obj, type | types.GenericAlias | types.UnionType) or type(obj).__module__ == "typing"


def _constant(run: Run, value: Value) -> Any:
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


def type_expression(run: Run, build: Callable[..., object], *args: Value, **keywords: Value) -> Value:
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


def subscripted(run: Run, generic: Value, key: Value) -> Value:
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


def _metadata(run: Run, value: Value) -> Value:
    """An object that the annotation makes for some other reader is not there yet, and tells us nothing."""
    if not any(held(part, Cell) for part in walk(value)):
        return value
    check_inert(run, value)
    return Atom(Unmodeled())


def check_inert(run: Run, value: Value) -> None:
    """`dataclass` prints a default and `Enum` compares values, which must not reach the user's methods."""
    for part in walk(run.heap.snapshot(value, as_result=True)):
        cls = getattr(part, "cls", object)
        if classes.written_methods(cls) & {"__repr__", "__str__", "__eq__", "__hash__", "__iter__"}:
            raise unsupported(f"declaring with a `{cls.__name__}`, which has its own special methods,")


def built(cls: Callable[..., object]) -> Model:
    return lambda run, /, *args, **keywords: type_expression(run, cls, *args, **keywords)
