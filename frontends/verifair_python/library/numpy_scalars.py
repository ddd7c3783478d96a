"""NumPy's scalars. They are not Python's: a float32 rounds the cutoff that it meets.

NumPy itself is asked which type each operation has.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from verifair.errors import unsupported
from verifair.ir import ops
from verifair.ir.boxed import Boxed, is_numpy
from verifair.ir.ranges import ANY_FLOAT, Range
from verifair.ir.records import field_names, is_pydantic
from verifair.ir.semantics import numbers, operators, powers
from verifair.ir.semantics.equality import plain
from verifair.ir.semantics.pure import Pure, call_pure
from verifair.ir.term import Term
from verifair.ir.values import Value, alternatives, is_atom, is_constant
from verifair_python import operations

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter

_MAX_PLACES = 400


def wrapped(value: Value, dtype: type) -> Value:
    """An array of objects gives the objects themselves."""
    if not {"raise", "call"}.isdisjoint(sys.modules["numpy"].geterr().values()):
        raise unsupported("NumPy while `seterr` makes it raise")
    return value if dtype.__name__ == "object_" else Boxed(dtype, (operators.as_term(value),))


def _scalar(value: Value) -> Boxed | None:
    return value if is_numpy(value) else None


def quietly(function: Callable[..., Any]) -> Callable[..., float]:
    def call(*args: Any) -> float:
        with sys.modules["numpy"].errstate(all="ignore"):
            return float(function(*args))

    return call


def is_among(run: Interpreter, *values: Value) -> bool:
    return any(
        is_numpy(option)
        for value in values
        if not isinstance(value, Term)
        for _, option in alternatives(run.terms, value)
    )


def unwrapped(run: Interpreter, value: Value) -> Value:
    """As `.item()` gives it."""
    if not is_among(run, value):
        return value
    return run.machine.cases(value, lambda option: option.terms[0] if is_numpy(option) else option)


def as_key(run: Interpreter, value: Value) -> Value:
    """An integer or a text indexes and hashes as Python's does."""
    kinds = {_kind(scalar.cls) for _, option in alternatives(run.terms, value) if (scalar := _scalar(option))}
    return unwrapped(run, value) if kinds <= set("iuU") else value


def _kind(dtype: type) -> str:
    return str(sys.modules["numpy"].dtype(dtype).kind)


def _to_float32(number: float) -> float:
    return quietly(sys.modules["numpy"].float32)(number)


_FLOAT32 = Pure(
    "float32",
    _to_float32,
    float,
    (),
    lambda number: Range(_to_float32(number.lo), _to_float32(number.hi), number.nan),
)


def _as(run: Interpreter, operand: Value, dtype: type) -> Any:
    scalar = _scalar(operand)
    number: Any = scalar.terms[0] if scalar else operand
    if _kind(dtype) != "f" or (scalar and _kind(scalar.cls) == "f"):
        return number
    return _rounded(run, numbers.as_float(run.machine, number), dtype)


def _rounded(run: Interpreter, number: Any, dtype: type) -> Any:
    if dtype.__name__ not in ("float32", "float64"):
        raise unsupported(f"arithmetic in `{dtype.__name__}`")
    return call_pure(run.machine, _FLOAT32, [number]) if dtype.__name__ == "float32" else number


def _type_of(what: str, function: Callable[..., Any], operands: list[Value]) -> type:
    samples = []
    for operand in operands:
        scalar = _scalar(operand)
        inner = scalar.terms[0] if scalar else operand
        if not (isinstance(inner, Term) and inner.sort is not str):
            raise unsupported(f"{what} between a NumPy value and anything but a number")
        samples.append((scalar.cls if scalar else inner.sort)(1))
    try:
        return type(function(*samples))
    except TypeError:
        raise unsupported(f"{what} on these NumPy values") from None


def compare(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    def apply(operands: list[Value]) -> Value:
        if not is_among(run, *operands):
            return operations.rich_compare(run, symbol, *operands)
        bare = [unwrapped(run, operand) for operand in operands]
        if all(map(operators.is_text, bare)):  # NumPy's text is a `str`
            return operators.compare(run.machine, symbol, *bare)
        dtype = _type_of(f"`{symbol}`", lambda a, b: a * b, operands)
        if any(is_numpy(operand) and _kind(operand.cls) == "b" for operand in operands):
            _check_fits(run, dtype, *map(operators.as_term, bare))
        holds = operators.compare(run.machine, symbol, *(_as(run, operand, dtype) for operand in operands))
        return wrapped(holds, sys.modules["numpy"].bool_)

    return run.machine.all_cases([left, right], apply)


def binary(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    machine, terms = run.machine, run.terms

    def apply(operands: list[Value]) -> Value:
        if not is_among(run, *operands):
            return operations.binary(run, symbol, *operands)
        dtype = _type_of(f"`{symbol}`", operators.BINARY[symbol], operands)
        if symbol == "**" and dtype.__name__ == "float64":
            base, exponent = (_as(run, operand, dtype) for operand in operands)
            return wrapped(
                power(run, "np.float64 **", lambda b, e: dtype(b) ** dtype(e), base, exponent), dtype
            )
        if symbol not in {"f": ("+", "-", "*", "/"), "i": ("+", "-", "*"), "b": ("&", "|", "^")}.get(
            _kind(dtype), ()
        ):
            raise unsupported(
                f"`{symbol}` on a NumPy `{dtype.__name__}`", "convert it first, with float() or int()"
            )
        one, other = (operators.as_term(_as(run, operand, dtype)) for operand in operands)
        by_zero = Pure("np.divide", quietly(sys.modules["numpy"].divide), float, ())
        result = operators.as_term(
            machine.branch(
                terms.eq(other, 0.0) if symbol == "/" else terms.false,
                lambda: call_pure(machine, by_zero, [one, other]),
                lambda: operators.binary(machine, symbol, one, other),
            )
        )
        _check_fits(run, dtype, one, other, result)
        return wrapped(_rounded(run, result, dtype) if _kind(dtype) == "f" else result, dtype)

    return machine.all_cases([left, right], apply)


def _check_fits(run: Interpreter, dtype: type, *operands: Term) -> None:
    if _kind(dtype) == "i":
        terms, limit = run.terms, int(sys.modules["numpy"].iinfo(dtype).max)
        too_large = (terms.lt(limit, numbers.absolute(terms, number)) for number in operands)
        run.machine.give_up_if(terms.or_(*too_large), "a NumPy integer can overflow")


def power(run: Interpreter, name: str, function: Callable[..., Any], base: Term, exponent: Term) -> Term:
    """It gives NaN or an infinity where Python's raises."""
    machine, terms, real = run.machine, run.terms, quietly(function)
    is_square = exponent.is_const and exponent.value > 0 and exponent.value % 2 == 0
    return operators.as_term(
        machine.branch(
            terms.false if is_square else terms.apply(ops.FLE, base, terms.const(0.0)),
            lambda: call_pure(machine, Pure(f"{name} from zero down", real, float, ()), [base, exponent]),
            lambda: powers.float_power(machine, powers.Power(name, real, None, None), base, exponent),
        )
    )


def unary(run: Interpreter, symbol: str, value: Value) -> Value:
    def apply(operand: Value) -> Value:
        if not (scalar := _scalar(operand)):
            return operators.unary(run.machine, symbol, run.heap.content(operand))
        if _kind(scalar.cls) == "b" and symbol == "~":
            return wrapped(run.terms.not_(scalar.terms[0]), scalar.cls)
        if _kind(scalar.cls) != "f":
            raise unsupported(
                f"`{symbol}` on a NumPy `{scalar.cls.__name__}`", "convert it first, with int()"
            )
        return wrapped(operators.unary(run.machine, symbol, scalar.terms[0]), scalar.cls)

    return run.machine.cases(value, apply)


def _rounded_bounds(number: Range, digits: Range) -> Range:
    if not (0 <= digits.lo <= 20 and number.magnitude < 1e15):
        return ANY_FLOAT
    slack = 10.0**-digits.lo + number.magnitude * 1e-6
    return Range(
        number.lo - slack if number.lo < 0 else max(0.0, number.lo - slack), number.hi + slack, number.nan
    )


def rounded(run: Interpreter, value: Value, digits: Value) -> Value:
    def apply(operand: Value) -> Value:
        if not (scalar := _scalar(operand)):
            return operators.rounded(run.machine, run.heap.content(operand), digits)
        places = plain(run.terms, digits)
        is_fixed = is_constant(places, int) and abs(places.value) <= _MAX_PLACES
        if _kind(scalar.cls) != "f" or not (is_fixed or is_atom(digits, None)):
            raise unsupported("`round` on this NumPy value", "convert it first, with float()")
        if not is_fixed:
            return operators.rounded(run.machine, scalar.terms[0], digits)
        dtype = scalar.cls  # it scales, rounds and scales back, which is not what Python does
        pure = Pure(
            f"round_{dtype.__name__}",
            quietly(lambda number, places: round(dtype(number), places)),
            float,
            (),
            _rounded_bounds,
        )
        return wrapped(call_pure(run.machine, pure, [scalar.terms[0], places]), dtype)

    return run.machine.cases(value, apply)


def as_plain_data(real: Any) -> Any:
    """A real result with Python's scalars in place of NumPy's, as the translation has it."""
    if isinstance(real, sys.modules["numpy"].generic):
        return real.item()
    if type(real) is dict:
        return {key: as_plain_data(part) for key, part in real.items()}
    if isinstance(real, list | tuple):
        return getattr(real, "_make", type(real))(map(as_plain_data, real))
    if names := field_names(type(real)):
        fields = {name: as_plain_data(getattr(real, name)) for name in names}
        real = real.model_copy() if is_pydantic(type(real)) else object.__new__(type(real))
        for name, part in fields.items():
            object.__setattr__(real, name, part)
    return real
