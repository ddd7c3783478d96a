"""The `math` module. What IEEE 754 fixes is modeled; the rest is opaque, with a range where one is sure."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from verifair.ir import ops
from verifair.ir.limits import TooLarge
from verifair.ir.ranges import INF, Range
from verifair.ir.semantics import numbers, operators
from verifair.ir.semantics.equality import plain
from verifair.ir.semantics.machine import Machine
from verifair.ir.semantics.pure import Pure, call_pure
from verifair.ir.term import Term
from verifair.ir.values import Value, merge
from verifair_python import iteration, operations

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter
    from verifair_python.library import Model

_DOMAIN_ERRORS = (ValueError, OverflowError, ZeroDivisionError, TypeError)
_MAX_FACTORIAL = 1500
_LARGEST_EXPONENT = 709.782712893384  # the last double whose `exp` is finite


def _on_numbers(run: Interpreter, args: tuple[Value, ...], body: Callable[..., Value]) -> Value:
    """Runs the body on the arguments as numbers, for each shape that they can have."""

    def apply(chosen: list[Value]) -> Value:
        given = [plain(run.terms, value) for value in chosen]
        for value in given:
            if not operators.is_number(value):
                operators.mismatch(run.machine, "a `math` function", math.fabs, value)
        return body(*given)

    return run.machine.all_cases([run.heap.content(value) for value in args], apply)


def _exact(body: Callable[[Machine, Term], Value]) -> Model:
    return lambda run, value, /: _on_numbers(run, (value,), lambda number: body(run.machine, number))


def _of_float(body: Callable[[Any, Term], Value]) -> Model:
    return _exact(lambda machine, number: body(machine.terms, numbers.as_float(machine, number)))


def _rounding(name: str) -> Model:
    return _exact(lambda machine, number: numbers.to_integer(machine, number, name))


def _sqrt(machine: Machine, number: Term) -> Value:
    number = numbers.as_float(machine, number)
    machine.throw_if(machine.terms.apply(ops.FLT, number, machine.terms.const(0.0)), ValueError)
    return machine.terms.apply(ops.FSQRT, number)


def _exp(machine: Machine, number: Term) -> Value:
    """Its overflow is modeled, so that a moderate argument is known not to raise."""
    terms, number = machine.terms, numbers.as_float(machine, number)
    large = terms.apply(ops.FLT, terms.const(_LARGEST_EXPONENT), number)
    machine.throw_if(terms.and_(large, terms.not_(numbers.is_infinite(terms, number))), OverflowError)

    def bounds(exponent: Range) -> Range:
        return Range(0.0, 2 * math.exp(max(exponent.hi, -700)) if exponent.hi < 700 else INF, exponent.nan)

    total = Pure("math.exp", lambda x: INF if x > _LARGEST_EXPONENT else math.exp(x), float, (), bounds)
    return call_pure(machine, total, [number])


def _logarithm(function: Callable[..., float]) -> Model:
    """Its domain is modeled, so that a positive argument is known not to raise."""

    def bounds(number: Range) -> Range:
        largest = 1e300 if number.hi != INF else INF
        return Range(0.0 if number.lo >= 1 else -1100.0, largest, number.nan)

    total = Pure(f"math.{function.__name__}", lambda x: 0.0 if x <= 0 else function(x), float, (), bounds)

    def one_argument(machine: Machine, number: Term) -> Value:
        machine.throw_if(numbers.less(machine.terms, number, machine.terms.const(0), True), ValueError)
        return call_pure(machine, total, [number])

    return lambda run, value, /, *base: (
        _opaque(function)(run, value, *base) if base else _exact(one_argument)(run, value)
    )


def _opaque(
    function: Callable[..., Any], sort: type = float, bounds: Callable[..., Range] | None = None
) -> Callable[..., Value]:
    def model(run: Interpreter, /, *args: Value, **keywords: Value) -> Value:
        names, count = list(keywords), len(args)

        def apply(*values: Any) -> Any:
            return function(*values[:count], **dict(zip(names, values[count:], strict=True)))

        name = f"math.{function.__name__}" + (f"({', '.join(names)})" if names else "")
        pure = Pure(name, apply, sort, _DOMAIN_ERRORS, bounds)
        return _on_numbers(
            run, (*args, *keywords.values()), lambda *values: call_pure(run.machine, pure, values)
        )

    return model


def _between(lo: float, hi: float) -> Callable[..., Range]:
    return lambda *args: Range(lo, hi, any(argument.nan for argument in args))


def _counting(function: Callable[..., int]) -> Model:
    def limited(*values: Any) -> int:
        if any(value > _MAX_FACTORIAL for value in values):
            raise TooLarge(f"calls `math.{function.__name__}` on a number over {_MAX_FACTORIAL:,}")
        return function(*values)

    limited.__name__ = function.__name__

    def model(run: Interpreter, /, *args: Value) -> Value:
        for argument in args:
            large = operators.compare(run.machine, ">", argument, run.terms.const(_MAX_FACTORIAL))
            run.machine.give_up_if(
                large, f"`math.{function.__name__}` can get a number over {_MAX_FACTORIAL:,}"
            )
        return _opaque(limited, int)(run, *args)

    return model


def _copysign(run: Interpreter, size: Value, sign: Value, /) -> Value:
    def apply(size: Term, sign: Term) -> Value:
        run.machine.give_up_if(numbers.is_nan(run.terms, sign), "`math.copysign` reads the sign of a NaN")
        return _opaque(math.copysign)(run, size, sign)

    return _on_numbers(run, (size, sign), apply)


def _fsum(run: Interpreter, iterable: Value, /) -> Value:
    def fsum(*values: float) -> float:
        return math.fsum(values)

    zero = run.terms.const(0.0)
    entries = iteration.collect(run, run.heap.snapshot(iterable))
    return _opaque(fsum)(run, *(merge(run.terms, entry.guard, entry.value, zero) for entry in entries))


def _prod(run: Interpreter, iterable: Value, /, *, start: Value | None = None) -> Value:
    product = run.machine.new_cell(start or run.terms.const(1))
    iteration.feeder(run, iterable)(
        lambda item: run.machine.write(product, operations.binary(run, "*", product.value, item))
    )
    return product.value


_OPAQUE = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cosh", "degrees", "erfc", "exp2"),
    *("expm1", "fmod", "gamma", "hypot", "ldexp", "lgamma", "log1p", "pow", "radians", "remainder", "sinh"),
    *("tan", "ulp"),
)

MODELS: dict[object, Model] = {
    **{getattr(math, name): _opaque(getattr(math, name)) for name in _OPAQUE},
    **{real: _opaque(real, float, _between(-1.0, 1.0)) for real in (math.sin, math.cos, math.tanh, math.erf)},
    **{real: _opaque(real, int) for real in (math.gcd, math.lcm, math.isqrt)},
    **{real: _counting(real) for real in (math.factorial, math.comb, math.perm)},
    **{real: _logarithm(real) for real in (math.log, math.log2, math.log10)},
    **{real: _rounding(real.__name__) for real in (math.floor, math.ceil, math.trunc)},
    math.exp: _exact(_exp),
    math.isclose: _opaque(math.isclose, bool),
    math.sqrt: _exact(_sqrt),
    math.fabs: _of_float(numbers.absolute),
    math.isnan: _of_float(numbers.is_nan),
    math.isinf: _of_float(numbers.is_infinite),
    math.isfinite: _of_float(
        lambda terms, x: terms.not_(terms.or_(numbers.is_nan(terms, x), numbers.is_infinite(terms, x)))
    ),
    math.copysign: _copysign,
    math.fsum: _fsum,
    math.prod: _prod,
}
