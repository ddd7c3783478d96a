"""Models of the NumPy functions that compute on each number: logarithms, extremes and rounding."""

import functools
import math
from collections.abc import Callable
from typing import Any, cast

from verifair.ir.terms import curves, ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import INF, Range
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed, is_numpy
from verifair.ir.values.symbolic import Value, is_atom
from verifair.runtime.errors import unsupported
from verifair.semantics import numbers, numpy_scalars, operators
from verifair.semantics.boxed_types import unboxed
from verifair.semantics.numpy_scalars import quietly
from verifair.semantics.pure import call_total
from verifair_python.library.numpy import arrays, dtypes
from verifair_python.library.numpy.broadcasting import broadcast, taken_over, ufunc
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.objects.registry import Model, probing, register_models
from verifair_python.objects.run import Run


def _real(name: str) -> Callable[..., float]:
    """Return NumPy's own function, which here gives a Python float and never warns."""
    return quietly(getattr(real_numpy(), name))


def _as_float(run: Run, value: Value) -> Boxed:
    """Return an argument as the float that a function such as `numpy.log` converts it to."""
    terms, number = run.terms, unboxed(value)
    is_number = isinstance(number, Term) and number.sort in (int, float)
    dtype = type(real_numpy().sqrt(dtypes.sample_of(value))) if is_number else object
    if dtype.__name__ not in ("float32", "float64"):
        raise unsupported(
            "a NumPy function on anything but an int or a float", "convert it first, with float()"
        )
    if isinstance(value, Term) and value.sort is int:  # beyond 64 bits it is an object, which these reject
        run.machine.throw_if(terms.or_(terms.lt(value, -(2**63)), terms.le(2**64, value)), TypeError)
    return cast(Boxed, dtypes.as_dtype(run.machine, value, dtype))


def _on_float(name: str, body: Callable[[Run, Term], Any] | None = None) -> Model:
    """Return the model of a function of one float. `body` computes it on a double.

    Without a body, or for a float32, the real function is called and nothing is assumed about its result.
    """

    def model(run: Run, value: Value, /) -> Value:
        given = _as_float(run, value)
        dtype, (number,) = given.cls, given.terms
        if body and dtype.__name__ == "float64":
            result = body(run, number)
        else:
            real = quietly(lambda known: getattr(real_numpy(), name)(dtype(known)))
            result = call_total(run.machine, f"np.{name} of {dtype.__name__}", real, float, number)
        return numpy_scalars.float_result(run.machine, result, dtype, number)

    return model


def _is_below(run: Run, number: Term, bound: float) -> Term:
    return run.terms.apply(ops.FLT, number, run.terms.const(bound))


def _logarithm(name: str) -> Model:
    def body(run: Run, number: Term) -> Value:
        terms, curve = run.terms, curves.logarithm(f"np.{name}", _real(name))
        at_zero = terms.ite(terms.eq(number, 0.0), terms.const(-INF), curves.on_curve(terms, curve, number))
        return terms.ite(run.machine.decide(_is_below(run, number, 0.0)), terms.const(math.nan), at_zero)

    return _on_float(name, body)


def _log1p(run: Run, number: Term) -> Value:
    terms, real, lowest = run.terms, _real("log1p"), math.nextafter(-1.0, 0.0)
    curve = curves.Curve("np.log1p", lambda x: float(real(max(x, lowest))), relative_gap=curves.GAP)
    at_pole = terms.ite(terms.eq(number, -1.0), terms.const(-INF), curves.on_curve(terms, curve, number))
    return terms.ite(run.machine.decide(_is_below(run, number, -1.0)), terms.const(math.nan), at_pole)


def _exp(run: Run, number: Term) -> Value:
    return curves.on_curve(run.terms, curves.exponential("np.exp", _real("exp")), number)


def _sqrt(run: Run, number: Term) -> Value:
    terms = run.terms
    return terms.ite(_is_below(run, number, 0.0), terms.const(math.nan), terms.apply(ops.FSQRT, number))


def _float_test(test: Callable[[Terms, Term], Term], *special: float) -> Model:
    def model(run: Run, value: Value, /) -> Value:
        is_bool = dtypes.dtype_of(value) is real_numpy().bool_
        is_whole = is_bool or (is_numpy(value) and value.terms[0].sort is int)
        number = run.terms.const(0.0) if is_whole else _as_float(run, value).terms[0]
        return Boxed(real_numpy().bool_, (test(run.terms, number),))

    return probing(model, *special)


def _in_common_type(run: Run, operands: list[Value]) -> list[Boxed]:
    """Return the operands in the type to which NumPy promotes them."""
    if not all(isinstance(plain := unboxed(each), Term) and plain.sort is not str for each in operands):
        raise unsupported(
            "a NumPy function on anything but ints and floats", "convert them first, with float()"
        )
    numpy = real_numpy()
    dtype = numpy.result_type(*map(dtypes.sample_of, operands)).type
    for number in operands:
        if isinstance(number, Term) and number.sort is int:
            run.machine.give_up_if(
                dtypes.outside(run.machine, number, numpy.int64), "a NumPy integer can overflow"
            )
    return [cast(Boxed, dtypes.as_dtype(run.machine, each, dtype)) for each in operands]


def _with_special_values(
    run: Run, name: str, real: Callable[..., Any], operands: list[Boxed], result: Term
) -> Boxed:
    """Correct the result of `minimum`, `maximum` or `clip` for NaN and signed zeros.

    Any NaN makes the result NaN. The choice between 0.0 and -0.0 depends on the CPU, so NumPy itself makes
    it.
    """
    terms, dtype, given = run.terms, operands[0].cls, [each.terms[0] for each in operands]
    if result.sort is not float:
        return Boxed(dtype, (result,))
    if sum(number.range.spans(0) for number in given) > 1:
        sign = quietly(lambda *known: math.copysign(1, real(*map(dtype, known))))
        label = f"np.{name}.sign of {len(given)} {dtype.__name__}"
        is_negative = call_total(run.machine, label, lambda *known: sign(*known) < 0, bool, *given)
        zero = terms.ite(is_negative, terms.const(-0.0), terms.const(0.0))
        result = terms.ite(terms.eq(result, 0.0), zero, result)
    has_nan = terms.or_(*(numbers.is_nan(terms, number) for number in given))
    return Boxed(dtype, (terms.ite(has_nan, terms.const(math.nan), result),))


def _extreme(run: Run, largest: bool, one: Term, other: Term) -> Term:
    return operators.as_term(operators.extreme(run.machine, largest, one, other))


def extreme_of(run: Run, name: str, cells: list[Boxed], real: Callable[..., Any] | None = None) -> Boxed:
    """Return the "maximum" or "minimum" of cells of one type. `real` computes it, if the ufunc does not."""
    step = functools.partial(_extreme, run, name == "maximum")
    result = functools.reduce(step, (cell.terms[0] for cell in cells))
    label = f"{name}.reduce" if real else name
    return _with_special_values(run, label, real or getattr(real_numpy(), name), cells, result)


def _extreme_model(name: str) -> Model:
    return lambda run, one, other, /: extreme_of(run, name, _in_common_type(run, [one, other]))


def _clip(run: Run, /, a: Value, a_min: Value, a_max: Value) -> Value | None:
    (a,) = _in_common_type(run, [a])
    if is_atom(a_min, None):
        return _extreme_model("minimum")(run, a, a_max)
    if is_atom(a_max, None):
        return _extreme_model("maximum")(run, a, a_min)
    operands = _in_common_type(run, [a, a_min, a_max])
    x, lo, hi = (each.terms[0] for each in operands)
    result = _extreme(run, False, _extreme(run, True, x, lo), hi)
    return _with_special_values(run, "clip", real_numpy().clip, operands, result)


def _number(run: Run, name: str, value: Value) -> Boxed:
    """Return the argument of a function that treats bools in a way of its own, which is refused."""
    (number,) = _in_common_type(run, [value])
    if number.terms[0].sort is bool:
        raise unsupported(f"`np.{name}` on a bool", "convert it first, with int()")
    return number


def _sign(run: Run, value: Value, /) -> Value:
    terms, given = run.terms, _number(run, "sign", value)
    (number,) = given.terms
    zero, one, minus_one = (terms.const(number.sort(each)) for each in (0, 1, -1))
    is_positive, is_negative = (
        numbers.less(terms, zero, number, False),
        numbers.less(terms, number, zero, False),
    )
    sign = terms.ite(is_positive, one, terms.ite(is_negative, minus_one, zero))
    return Boxed(given.cls, (terms.ite(numbers.is_nan(terms, number), number, sign),))


def _round(run: Run, /, a: Value, decimals: Value | None = None) -> Value:
    if decimals and not isinstance(decimals, Term):
        raise unsupported("`np.round` to anything but a number of places", "pass an int as `decimals`")
    return operators.rounded(run.machine, _number(run, "round", a), decimals or run.terms.const(0))


def _rounding(name: str) -> Model:
    """Return the model of `floor`, `ceil`, `trunc` or `rint`.

    The type of the result for an integer differs between versions of NumPy, so NumPy is asked for it.
    """

    def bounds(number: Range) -> Range:
        return Range(number.lo - 1, number.hi + 1, number.nan)

    def model(run: Run, value: Value, /) -> Value:
        given = _number(run, name, value)
        if given.terms[0].sort is int:
            dtype = type(getattr(real_numpy(), name)(given.cls(1)))
            return dtypes.as_dtype(run.machine, given, dtype)
        result = call_total(run.machine, f"np.{name}", _real(name), float, given.terms[0], bounds=bounds)
        return Boxed(given.cls, (result,))

    return model


def _scalar_type(name: str) -> Model:
    """Return the model of a scalar type, such as `numpy.int64`, which converts its argument."""

    def model(run: Run, value: Value, /) -> Value:
        made = arrays.as_array(run, value, getattr(real_numpy(), name))
        return broadcast(run, [made], lambda cell: cell)

    return model


_ON_CELLS: dict[str, Model] = {
    **{name: _logarithm(name) for name in ("log", "log2", "log10")},
    **{name: _on_float(name) for name in ("expm1", "tanh", "cbrt", "sin", "cos", "arctan")},
    **{name: _extreme_model(name) for name in ("minimum", "maximum")},
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc", "rint")},
    "log1p": _on_float("log1p", _log1p),
    "exp": _on_float("exp", _exp),
    "sqrt": _on_float("sqrt", _sqrt),
    "isnan": _float_test(numbers.is_nan, math.nan),
    "isinf": _float_test(numbers.is_infinite, INF, -INF),
    "isfinite": _float_test(numbers.is_finite, math.nan, INF, -INF),
}
_ON_CELLS.update(round=_round, around=_round, sign=_sign)
MODELS = {name: ufunc(model) for name, model in _ON_CELLS.items()}
MODELS["clip"] = lambda run, /, a, a_min, a_max: (
    taken_over(run, "clip", a, a_min, a_max) or ufunc(_clip)(run, a, a_min, a_max)
)
_SCALAR_TYPES = ("bool", "int8", "int16", "int32", "int64", "uint8", "float32", "float64")

register_models({f"numpy.{name}": model for name, model in MODELS.items()})
register_models({f"numpy.{name}": _scalar_type(name) for name in _SCALAR_TYPES})
