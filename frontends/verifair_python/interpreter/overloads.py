"""Operators on instances of the user's classes, which try their special methods in Python's order."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from verifair.ir.values.boxed import Boxed
from verifair.ir.values.records import compares_by_identity, is_generated
from verifair.ir.values.symbolic import Atom, Items, Value, is_atom, items, type_of
from verifair.runtime.errors import unsupported
from verifair.semantics import operators
from verifair_python.interpreter import attributes, operations
from verifair_python.objects import classes
from verifair_python.objects.special_methods import call_if_defined, instance_class, method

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


def _first_implemented(run: Interpreter, attempts: list[Any]) -> Value:
    """Return the result of the first attempt that gives neither None nor `NotImplemented`."""
    first, *rest = attempts
    result = first() or _DECLINED
    return run.machine.cases(
        result,
        lambda option: _first_implemented(run, rest) if rest and is_atom(option, NotImplemented) else option,
    )


def _no_operator(run: Interpreter, symbol: str, *operands: Value) -> Value:
    """Raise TypeError in the program, now that every special method has declined.

    Arithmetic with an operand such as a sequence is refused instead, since it may take the instance as a
    count.
    """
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
    """Return the result of a binary operator, where at least one operand is an instance."""
    name, (one, other) = _ARITHMETIC[symbol], (instance_class(run, side) for side in (left, right))
    attempts = [lambda: call_if_defined(run, left, f"__{name}__", right)]
    if one is not other:
        overrides = bool(
            one
            and other
            and issubclass(other, one)
            and classes.lookup(other, f"__r{name}__") is not classes.lookup(one, f"__r{name}__")
        )
        attempts.insert(0 if overrides else 1, lambda: call_if_defined(run, right, f"__r{name}__", left))
    return _first_implemented(run, [*attempts, lambda: _no_operator(run, symbol, left, right)])


def in_place(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    return _first_implemented(
        run,
        [
            lambda: call_if_defined(run, left, f"__i{_ARITHMETIC[symbol]}__", right),
            lambda: operations.binary(run, symbol, left, right),
        ],
    )


def compare(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    """Return the result of a comparison, where at least one operand is an instance."""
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
        lambda: _compare_one_way(run, symbol, left, right),
        lambda: _compare_one_way(run, _MIRRORED[symbol], right, left),
    ]
    if one and other and one is not other and issubclass(other, one):
        attempts.reverse()

    def by_default() -> Value:
        if symbol not in ("==", "!="):
            return _no_operator(run, symbol, left, right)
        return run.terms.const(
            (one is other and getattr(left, "obj", 0) is getattr(right, "obj", 1)) == (symbol == "==")
        )

    return _first_implemented(run, [*attempts, by_default])


def _compare_one_way(run: Interpreter, symbol: str, value: Value, other: Value) -> Value | None:
    """Return the result of the comparison method of `value` alone, or None if it has none that applies."""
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
        return call_if_defined(run, value, name, other)
    same = _compare_one_way(run, "==", value, other) or _DECLINED
    return run.machine.cases(
        same, lambda option: option if is_atom(option, NotImplemented) else run.terms.not_(run.truth(option))
    )
