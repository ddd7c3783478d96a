"""NumPy's scalars, as a model returns them. They are not Python's: a float32 rounds the cutoff that it meets.

NumPy itself is asked which type each operation has.
"""

from __future__ import annotations

import copy
import dataclasses
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from verifair.errors import unsupported
from verifair.ir.ranges import Range
from verifair.ir.semantics import numbers, operators
from verifair.ir.semantics.pure import Pure, call_pure
from verifair.ir.term import Term
from verifair.ir.values import Atom, Value, alternatives
from verifair_python.runtime import NumpyScalar, held

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter


def wrapped(value: Value, dtype: type) -> Value:
    """An array of objects gives the objects themselves."""
    return value if dtype.__name__ == "object_" else Atom(NumpyScalar(value, dtype))


def is_among(run: Interpreter, *values: Value) -> bool:
    return any(held(option, NumpyScalar) for value in values for _, option in alternatives(run.terms, value))


def unwrapped(run: Interpreter, value: Value) -> Value:
    """As `.item()` gives it."""
    if not is_among(run, value):
        return value
    return run.machine.cases(
        value, lambda option: scalar.value if (scalar := held(option, NumpyScalar)) else option
    )


def as_key(run: Interpreter, value: Value) -> Value:
    """An integer or a text indexes and hashes as Python's does."""
    kinds = {
        _kind(scalar.dtype)
        for _, option in alternatives(run.terms, value)
        if (scalar := held(option, NumpyScalar))
    }
    return unwrapped(run, value) if kinds <= set("iuU") else value


def _kind(dtype: type) -> str:
    return str(sys.modules["numpy"].dtype(dtype).kind)


def _to_float32(number: float) -> float:
    with sys.modules["numpy"].errstate(all="ignore"):
        return float(sys.modules["numpy"].float32(number))


_FLOAT32 = Pure(
    "float32",
    _to_float32,
    float,
    (),
    lambda number: Range(_to_float32(number.lo), _to_float32(number.hi), number.nan),
)


def _as(run: Interpreter, operand: Value, dtype: type) -> Any:
    scalar = held(operand, NumpyScalar)
    number: Any = scalar.value if scalar else operand
    if _kind(dtype) != "f" or (scalar and _kind(scalar.dtype) == "f"):
        return number
    return _rounded(run, numbers.as_float(run.machine, number), dtype)


def _rounded(run: Interpreter, number: Any, dtype: type) -> Any:
    if dtype.__name__ not in ("float32", "float64"):
        raise unsupported(f"arithmetic in `{dtype.__name__}`")
    return call_pure(run.machine, _FLOAT32, [number]) if dtype.__name__ == "float32" else number


def _type_of(what: str, function: Callable[..., Any], operands: list[Value]) -> type:
    samples = []
    for operand in operands:
        scalar = held(operand, NumpyScalar)
        inner = scalar.value if scalar else operand
        if not (isinstance(inner, Term) and inner.sort is not str):
            raise unsupported(f"{what} between a NumPy value and anything but a number")
        samples.append((scalar.dtype if scalar else inner.sort)(1))
    try:
        return type(function(*samples))
    except TypeError:
        raise unsupported(f"{what} on these NumPy values") from None


def compare(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    def apply(operands: list[Value]) -> Value:
        if not is_among(run, *operands):
            return operators.compare(run.machine, symbol, *map(run.heap.snapshot, operands))
        plain = [unwrapped(run, operand) for operand in operands]
        if all(map(operators.is_text, plain)):  # NumPy's text is a `str`
            return operators.compare(run.machine, symbol, *plain)
        dtype = _type_of(f"`{symbol}`", lambda a, b: a * b, operands)
        holds = operators.compare(run.machine, symbol, *(_as(run, operand, dtype) for operand in operands))
        return wrapped(holds, sys.modules["numpy"].bool_)

    return run.machine.all_cases([left, right], apply)


def binary(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    machine, terms = run.machine, run.terms

    def apply(operands: list[Value]) -> Value:
        if not is_among(run, *operands):
            return run.heap.own(operators.binary(machine, symbol, *map(run.heap.content, operands)))
        dtype = _type_of(f"`{symbol}`", operators.BINARY[symbol], operands)
        if symbol not in {"f": ("+", "-", "*", "/"), "i": ("+", "-", "*"), "b": ("&", "|", "^")}.get(
            _kind(dtype), ()
        ):
            raise unsupported(
                f"`{symbol}` on a NumPy `{dtype.__name__}`", "convert it first, with float() or int()"
            )
        one, other = (operators.as_term(_as(run, operand, dtype)) for operand in operands)
        if symbol == "/":
            machine.give_up_if(terms.eq(other, 0.0), "a NumPy number can be divided by zero")
        result = operators.as_term(operators.binary(machine, symbol, one, other))
        if _kind(dtype) == "i":
            limit = int(sys.modules["numpy"].iinfo(dtype).max)
            sizes = [numbers.absolute(terms, number) for number in (one, other, result)]
            machine.give_up_if(
                terms.or_(*(terms.lt(limit, size) for size in sizes)), "a NumPy integer can overflow"
            )
        return wrapped(_rounded(run, result, dtype) if _kind(dtype) == "f" else result, dtype)

    return machine.all_cases([left, right], apply)


def unary(run: Interpreter, symbol: str, value: Value) -> Value:
    def apply(operand: Value) -> Value:
        if not (scalar := held(operand, NumpyScalar)):
            return operators.unary(run.machine, symbol, run.heap.content(operand))
        if _kind(scalar.dtype) == "b" and symbol == "~":
            return wrapped(run.terms.not_(scalar.value), scalar.dtype)
        if _kind(scalar.dtype) != "f":
            raise unsupported(
                f"`{symbol}` on a NumPy `{scalar.dtype.__name__}`", "convert it first, with int()"
            )
        return wrapped(operators.unary(run.machine, symbol, scalar.value), scalar.dtype)

    return run.machine.cases(value, apply)


def rounded(run: Interpreter, value: Value, digits: Value) -> Value:
    def apply(operand: Value) -> Value:
        if not (scalar := held(operand, NumpyScalar)):
            return operators.rounded(run.machine, run.heap.content(operand), digits)
        if _kind(scalar.dtype) != "f" or not (
            isinstance(digits, Atom) or (isinstance(digits, Term) and digits.is_const and digits.sort is int)
        ):
            raise unsupported("`round` on this NumPy value", "convert it first, with float()")
        if isinstance(digits, Atom):
            return operators.rounded(run.machine, scalar.value, digits)
        dtype = scalar.dtype  # it scales, rounds and scales back, which is not what Python does
        pure = Pure(
            f"round_{dtype.__name__}", lambda number, places: float(round(dtype(number), places)), float, ()
        )
        return wrapped(call_pure(run.machine, pure, [scalar.value, digits]), dtype)

    return run.machine.cases(value, apply)


def as_plain_data(real: Any) -> Any:
    """A real result with Python's scalars in place of NumPy's, as the translation has it."""
    if isinstance(real, sys.modules["numpy"].generic):
        return real.item()
    if type(real) is dict:
        return {key: as_plain_data(part) for key, part in real.items()}
    if isinstance(real, list | tuple):
        return getattr(real, "_make", type(real))(map(as_plain_data, real))
    if dataclasses.is_dataclass(real) and not isinstance(real, type):
        real = copy.copy(real)
        for field in dataclasses.fields(real):
            object.__setattr__(real, field.name, as_plain_data(getattr(real, field.name)))
    return real
