"""Arithmetic, comparisons and logic on arrays, both as operators and as functions such as `numpy.add`."""

import functools
from typing import Any, cast

from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed, is_numpy
from verifair.ir.values.symbolic import Value, is_atom, options_of
from verifair.runtime.errors import unsupported
from verifair.semantics import numpy_scalars, operators
from verifair.semantics.boxed_types import unboxed
from verifair.semantics.numpy_scalars import kind_of
from verifair.semantics.pure import call_total
from verifair_python.library.numpy import arrays, dtypes
from verifair_python.library.numpy.arrays import Array
from verifair_python.library.numpy.broadcasting import broadcast, taken_over, ufunc
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.objects.kinds import held
from verifair_python.objects.registry import Model, register_models
from verifair_python.objects.run import Run

_ARITHMETIC = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "remainder": "%",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
}
_COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}


def as_bool(holds: Term) -> Boxed:
    return Boxed(real_numpy().bool_, (holds,))


def truth_of(run: Run, cell: Value) -> Term:
    """Return where NumPy takes a cell for true."""
    dtypes.dtype_of(cell)
    return run.truth(unboxed(cell))


def note_comparison(run: Run, one: Value, other: Value) -> None:
    """Record that the code tests two cells for equality, so that what it tests an input for is covered."""
    one, other = unboxed(one), unboxed(other)
    run.guesses.met(one, other)
    run.probes.compared(one, other)


def _numbers(run: Run, *cells: Value) -> list[Value]:
    """Return the operands of a ufunc, with Python's numbers as NumPy's unless one is NumPy's already."""
    if not all(isinstance(plain := unboxed(cell), Term) and plain.sort is not str for cell in cells):
        raise unsupported("NumPy arithmetic on anything but numbers", "convert it first, with `astype`")
    if any(map(is_numpy, cells)):
        return list(cells)
    return [dtypes.as_dtype(run.machine, cell, dtypes.dtype_of(cell)) for cell in cells]


def unary(run: Run, symbol: str, operand: Value) -> Value:
    return broadcast(run, [operand], lambda cell: operators.unary(run.machine, symbol, *_numbers(run, cell)))


def binary(run: Run, symbol: str, left: Value, right: Value) -> Value:
    """Return the result of an elementwise operator."""
    if symbol == "**":
        return _power(run, left, right, as_operator=True)
    return broadcast(
        run, [left, right], lambda *pair: operators.binary(run.machine, symbol, *_numbers(run, *pair))
    )


def compare(run: Run, symbol: str, left: Value, right: Value) -> Value:
    """Return the result of an elementwise comparison."""

    def apply(*pair: Value) -> Value:
        for cell in pair:
            dtypes.dtype_of(cell)
        if symbol in ("==", "!="):
            note_comparison(run, *pair)
        if all(operators.is_text(unboxed(cell)) for cell in pair):
            pair = tuple(map(unboxed, pair))
        elif symbol not in ("==", "!="):
            _numbers(run, *pair)
        return as_bool(operators.compare(run.machine, symbol, *pair))

    return broadcast(run, [left, right], apply, real_numpy().bool_)


def _power(run: Run, base: Value, exponent: Value, /, as_operator: bool = False) -> Value:
    """Return a power. NumPy has shortcuts for a single exponent, so it is called in the same way."""
    machine, numpy = run.machine, real_numpy()
    shapes = [getattr(held(each, Array), "shape", ()) for each in options_of(exponent)]
    is_single = not (any(shapes) or arrays.is_column(exponent) or arrays.is_sequence(run, exponent))

    def real(dtype: Any, one: float, other: float) -> Any:
        bases = numpy.array([one, one], dtype)
        if not is_single:
            return numpy.power(bases, numpy.array([other, other], dtype))[0]
        return (bases**other if as_operator else numpy.power(bases, other))[0]

    def apply(*pair: Value) -> Value:
        one, other = _numbers(run, *pair)
        if dtypes.dtype_of(one) is numpy.bool_:
            raise unsupported("a power of NumPy bools", "convert them first, with `astype(int)`")
        dtype = type(dtypes.sample_of(one) ** dtypes.sample_of(other))
        if kind_of(dtype) != "f":
            return operators.binary(machine, "**", one, other)
        x, y = (dtypes.term_as(machine, side, dtype) for side in (one, other))
        if is_single and y.is_const and y.value == 2 and as_operator:
            return operators.binary(machine, "*", Boxed(dtype, (x,)), Boxed(dtype, (x,)))
        name = f"{dtype.__name__} {'**' if as_operator else 'np.power'}{'' if is_single else ' of arrays'}"
        function = functools.partial(real, dtype)
        if dtype is numpy.float64:
            result = numpy_scalars.power(machine, name, function, x, y)
        else:
            result = call_total(machine, name, numpy_scalars.quietly(function), float, x, y)
        return numpy_scalars.float_result(machine, result, dtype, x, y)

    return broadcast(run, [base, exponent], apply)


def in_place(run: Run, symbol: str, target: Value, operand: Value) -> Value:
    """Run an operator such as `+=`, which keeps the array's shape and type."""
    array: Array = held(target)

    def store(result: Array) -> None:
        if result.people and not array.people:
            raise arrays.other_rows("storing a column in an array of fixed length")
        if not real_numpy().can_cast(result.dtype, array.dtype, "same_kind") or result.shape != array.shape:
            raise unsupported(f"`{symbol}=` with a result of another shape or kind than the array's")
        cells = arrays.cells_of(run.machine, held(arrays.converted(run, result, array.dtype)))
        arrays.write(run, array, dict(zip(array.positions.ravel().tolist(), cells, strict=True)))

    arrays.with_arrays(run, [run.binary(symbol, target, operand)], store)
    return target


def _logical(symbol: str) -> Model:
    def model(run: Run, one: Value, other: Value, /) -> Value:
        if any(is_atom(cell, None) or operators.is_text(cell) for cell in (one, other)):
            raise unsupported("a logical function on text or None", "compare it with something first")
        holds = operators.binary(run.machine, symbol, truth_of(run, one), truth_of(run, other))
        return as_bool(cast(Term, holds))

    return ufunc(model)


def _logical_not(run: Run, cell: Value, /) -> Value:
    return as_bool(run.terms.not_(truth_of(run, *_numbers(run, cell))))


def _arithmetic(symbol: str) -> Model:
    return lambda run, one, other, /: taken_over(run, symbol, one, other) or binary(run, symbol, one, other)


def _comparison(symbol: str) -> Model:
    def model(run: Run, one: Value, other: Value, /) -> Value:
        return compare(
            run, symbol, *(broadcast(run, [side], functools.partial(_number, run)) for side in (one, other))
        )

    return model


def _number(run: Run, cell: Value, /) -> Value:
    """Return a number as it is. Unlike `==`, `numpy.equal` raises for text against a number."""
    _numbers(run, cell)
    return cell


_MODELS: dict[str, Model] = {
    **{name: _arithmetic(symbol) for name, symbol in _ARITHMETIC.items()},
    **{name: _comparison(symbol) for name, symbol in _COMPARISONS.items()},
    "power": lambda run, base, exponent, /: _power(run, base, exponent),
    "square": lambda run, value, /: _power(run, value, run.terms.const(2), as_operator=True),
    "negative": lambda run, value, /: taken_over(run, "negative", value) or unary(run, "-", value),
    "invert": lambda run, value, /: unary(run, "~", value),
    "absolute": lambda run, value, /: unary(run, "abs", value),
    "logical_and": _logical("&"),
    "logical_or": _logical("|"),
    "logical_xor": _logical("^"),
    "logical_not": ufunc(_logical_not),
}
register_models({f"numpy.{name}": model for name, model in _MODELS.items()})
