"""The special methods of the user's classes, such as `__add__` and `__lt__`, called as Python calls them."""

from __future__ import annotations

import dataclasses
import types
from typing import TYPE_CHECKING, Any

from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed
from verifair.ir.values.records import compares_by_identity, is_generated
from verifair.ir.values.symbolic import (
    Atom,
    Items,
    Record,
    Value,
    alternatives,
    holds_for,
    is_atom,
    items,
    type_of,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import operators
from verifair_python.interpreter import attributes, operations
from verifair_python.objects import classes
from verifair_python.objects.kinds import Method

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter

_ARITHMETIC = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "truediv",
    "//": "floordiv",
    "%": "mod",
    "**": "pow",
    "<<": "lshift",
    ">>": "rshift",
    "&": "and",
    "|": "or",
    "^": "xor",
    "@": "matmul",
}
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
UNARY = {"-": "__neg__", "+": "__pos__", "~": "__invert__", "abs": "__abs__"}
_DECLINED = Atom(NotImplemented)


def instance_class(run: Interpreter, value: Value) -> type | None:
    """For an instance, and not for any other value."""
    content = run.heap.content(value) if isinstance(value, Atom) else None
    return content.cls if isinstance(content, Record) else None


def classes_among(run: Interpreter, *values: Value) -> list[type]:
    options = (
        option
        for value in values
        if not isinstance(value, Term)
        for _, option in alternatives(run.terms, value)
    )
    return [cls for option in options if (cls := instance_class(run, option))]


def is_defined(run: Interpreter, value: Value, name: str) -> bool:
    """Whether the value may be an instance with that method."""
    return any(classes.lookup(cls, name) is not classes.MISSING for cls in classes_among(run, value))


def method(run: Interpreter, value: Value, name: str) -> Value | None:
    """One that the class defines in Python."""
    if (cls := instance_class(run, value)) is None:
        return None
    run.escapes.check_attribute(cls, name)
    member = classes.lookup(cls, name)
    if member is classes.MISSING or isinstance(
        member, types.WrapperDescriptorType | types.MethodDescriptorType
    ):
        return None
    if not isinstance(member, types.FunctionType):
        raise unsupported(f"`{cls.__name__}.{name}`, which is not a plain function,")
    return Atom(Method(run.heap.lift(member), value))


def called(run: Interpreter, value: Value, name: str, *args: Value) -> Value | None:
    """The result of the method, if there is one."""
    found = method(run, value, name)
    return found and run.call(found, args)


def giving(run: Interpreter, result: Value, sort: type, name: str) -> Any:
    if (
        holds_for(run.terms, result, lambda option: isinstance(option, Term) and option.sort is sort)
        is not run.terms.true
    ):
        raise unsupported(f"a `{name}` that may give anything but a `{sort.__name__}`")
    return result


def size(run: Interpreter, value: Value) -> Term | None:
    if (result := called(run, value, "__len__")) is None:
        return None
    count: Term = giving(run, result, int, "__len__")
    run.machine.throw_if(run.terms.lt(count, 0), ValueError)
    run.machine.give_up_if(run.terms.lt(2**31, count), "a `__len__` can overflow")
    return count


def truth(run: Interpreter, value: Value) -> Term | None:
    if result := called(run, value, "__bool__"):
        return operators.as_term(giving(run, result, bool, "__bool__"))
    count = size(run, value)
    return count and run.terms.lt(0, count)


def _or_else(run: Interpreter, attempts: list[Any]) -> Value:
    """The first result that is not `NotImplemented`."""
    first, *rest = attempts
    result = first() or _DECLINED
    return run.machine.cases(
        result, lambda option: _or_else(run, rest) if rest and is_atom(option, NotImplemented) else option
    )


def _no_operator(run: Interpreter, symbol: str, *operands: Value) -> Value:
    """A sequence may yet take an instance as a count, so only numbers are known to decline."""
    for operand in operands:
        if not (
            instance_class(run, operand)
            or operators.is_number(operand)
            or isinstance(operand, Boxed)
            or is_atom(operand, None)
            or symbol in _MIRRORED
        ):
            raise unsupported(
                f"`{symbol}` between an instance and a `{type_of(run.heap.content(operand)).__name__}`"
            )
    run.machine.throw(TypeError)


def binary(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    """At least one side is an instance."""
    name, (one, other) = _ARITHMETIC[symbol], (instance_class(run, side) for side in (left, right))
    attempts = [lambda: called(run, left, f"__{name}__", right)]
    if one is not other:
        overrides = bool(
            one
            and other
            and issubclass(other, one)
            and classes.lookup(other, f"__r{name}__") is not classes.lookup(one, f"__r{name}__")
        )
        attempts.insert(0 if overrides else 1, lambda: called(run, right, f"__r{name}__", left))
    return _or_else(run, [*attempts, lambda: _no_operator(run, symbol, left, right)])


def in_place(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    return _or_else(
        run,
        [
            lambda: called(run, left, f"__i{_ARITHMETIC[symbol]}__", right),
            lambda: operations.binary(run, symbol, left, right),
        ],
    )


def compare(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    """At least one side is an instance."""
    one, other = (instance_class(run, side) for side in (left, right))
    for side in (left, right):
        if isinstance(side, Atom) and not (
            instance_class(run, side)
            or is_atom(side, None)
            or run.heap.content(side) is not side
            or compares_by_identity(type(side.obj))
        ):
            raise unsupported(f"comparing an instance with a `{type(side.obj).__name__}`")
    attempts = [
        lambda: _compared(run, symbol, left, right),
        lambda: _compared(run, _MIRRORED[symbol], right, left),
    ]
    if one and other and one is not other and issubclass(other, one):
        attempts.reverse()

    def by_default() -> Value:
        if symbol not in ("==", "!="):
            return _no_operator(run, symbol, left, right)
        return run.terms.const(
            (one is other and getattr(left, "obj", 0) is getattr(right, "obj", 1)) == (symbol == "==")
        )

    return _or_else(run, [*attempts, by_default])


def _compared(run: Interpreter, symbol: str, value: Value, other: Value) -> Value | None:
    cls, name = instance_class(run, value), f"__{_COMPARISONS[symbol]}__"
    if cls is None:
        return None
    if is_generated(classes.lookup(cls, name)):
        if instance_class(run, other) is not cls:
            return None
        owner: Any = next(base for base in cls.__mro__ if name in vars(base))
        names = [field.name for field in dataclasses.fields(owner) if field.compare]
        rows: list[Items] = [
            items(run.terms, tuple, [attributes.get(run, side, n) for n in names]) for side in (value, other)
        ]
        return operations.compare(run, symbol, *rows)
    if symbol != "!=" or method(run, value, name):
        return called(run, value, name, other)
    same = _compared(run, "==", value, other) or _DECLINED
    return run.machine.cases(
        same, lambda option: option if is_atom(option, NotImplemented) else run.terms.not_(run.truth(option))
    )
