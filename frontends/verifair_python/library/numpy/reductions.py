"""Sums, extremes and the other reductions of small arrays. A reduction over the people is refused."""

import functools
from collections.abc import Callable
from typing import Any, cast

from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed
from verifair.ir.values.symbolic import NONE, Atom, Value, is_atom, is_constant, merge
from verifair.runtime.errors import unsupported
from verifair.semantics import numbers, operators
from verifair.semantics.numpy_scalars import kind_of
from verifair_python.library.numpy import arrays, dtypes, functions
from verifair_python.library.numpy.arrays import Array
from verifair_python.library.numpy.broadcasting import broadcast, taken_over
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.library.numpy.operators import as_bool, truth_of
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.kinds import ModeledMethod, held
from verifair_python.objects.registry import Model, register_models
from verifair_python.objects.run import Run

Fold = Callable[[Run, list[Boxed]], Value]
_LANES, _BLOCK = 8, 128  # NumPy adds floats in this many running sums, and halves anything beyond a block


def _accumulated(run: Run, cells: list[Boxed]) -> list[Any]:
    """Return the cells in the type in which NumPy adds or multiplies them."""
    dtype = type(real_numpy().sum(cells[0].cls(1)))
    return [dtypes.as_dtype(run.machine, cell, dtype) for cell in cells]


def _pairwise(add: Callable[[Any, Any], Any], cells: list[Any]) -> Any:
    """Return the sum in the order of NumPy's pairwise summation."""
    if len(cells) < _LANES:
        return functools.reduce(add, cells)
    if len(cells) > _BLOCK:
        half = len(cells) // 2 // _LANES * _LANES
        return add(_pairwise(add, cells[:half]), _pairwise(add, cells[half:]))
    whole = len(cells) // _LANES * _LANES
    sums = [functools.reduce(add, cells[lane:whole:_LANES]) for lane in range(_LANES)]
    while len(sums) > 1:
        sums = list(map(add, sums[::2], sums[1::2]))
    return functools.reduce(add, cells[whole:], sums[0])


def total(run: Run, cells: list[Boxed]) -> Value:
    """Return `numpy.sum` of a vector. It starts from zero, so a sum of -0.0 is 0.0."""
    add, addends = functools.partial(operators.binary, run.machine, "+"), _accumulated(run, cells)
    return add(dtypes.as_dtype(run.machine, run.terms.const(0), addends[0].cls), _pairwise(add, addends))


def _product(run: Run, cells: list[Boxed]) -> Value:
    multiply = functools.partial(operators.binary, run.machine, "*")
    return cast(Value, functools.reduce(multiply, _accumulated(run, cells)))


def _mean(run: Run, cells: list[Boxed]) -> Value:
    machine, double = run.machine, real_numpy().float64
    dtype = cells[0].cls if kind_of(cells[0].cls) == "f" else double
    summed = total(run, [cast(Boxed, dtypes.as_dtype(machine, cell, dtype)) for cell in cells])
    quotient = operators.binary(
        machine, "/", dtypes.as_dtype(machine, summed, double), run.terms.const(len(cells))
    )
    return dtypes.as_dtype(machine, quotient, dtype)


def _extreme(name: str) -> Fold:
    def fold(run: Run, cells: list[Boxed]) -> Value:
        return functions.extreme_of(run, name, cells, lambda *x: getattr(real_numpy(), name).reduce(x))

    return fold


def _place_of_extreme(symbol: str) -> Fold:
    """Return `argmax` or `argmin`. The first NaN wins, and otherwise the first of the best."""

    def fold(run: Run, cells: list[Boxed]) -> Value:
        terms, best, place = run.terms, cells[0], run.terms.const(0)
        for index, cell in enumerate(cells[1:], 1):
            is_better = operators.compare(run.machine, symbol, cell, best)
            is_nan, was_nan = (numbers.is_nan(terms, each.terms[0]) for each in (cell, best))
            wins = terms.and_(terms.not_(was_nan), terms.or_(is_better, is_nan))
            best, place = (
                cast(Boxed, merge(terms, wins, cell, best)),
                terms.ite(wins, terms.const(index), place),
            )
        return Boxed(real_numpy().intp, (place,))

    return fold


def _truths(run: Run, cells: list[Boxed]) -> list[Term]:
    return [truth_of(run, cell) for cell in cells]


_FOLDS: dict[str, Fold] = {
    "sum": total,
    "prod": _product,
    "mean": _mean,
    "max": _extreme("maximum"),
    "min": _extreme("minimum"),
    "argmax": _place_of_extreme(">"),
    "argmin": _place_of_extreme("<"),
    "count_nonzero": lambda run, cells: total(run, list(map(as_bool, _truths(run, cells)))),
    "any": lambda run, cells: as_bool(run.terms.or_(*_truths(run, cells))),
    "all": lambda run, cells: as_bool(run.terms.and_(*_truths(run, cells))),
}


def _check_order_is_known(name: str, dtype: type, count: int, is_vector: bool) -> None:
    """Refuse a long sum of floats unless it is over a vector: otherwise its order depends on the layout."""
    rounds = name == "mean" or (name in ("sum", "prod") and kind_of(dtype) == "f")
    if rounds and count >= _LANES and not is_vector:
        raise unsupported(f"`{name}` over {_LANES} or more floats of a table", "take one row at a time")


def _reduce(run: Run, name: str, array: Array, axis: int | None) -> Value:
    numpy, positions = real_numpy(), array.positions
    if arrays.may_be_people(array) and (axis is None or array.ndim < 2 or axis % array.ndim == 0):
        raise arrays.other_rows(f"`{name}` over the people")
    if kind_of(array.dtype) in "OU" or not array.size:
        raise unsupported(f"`{name}` of an array that is empty, or holds text or objects,")
    if axis is None:
        is_vector = array.ndim == 1 or max(array.shape, default=1) == array.size
        if not (is_vector or positions.flags.c_contiguous):
            _check_order_is_known(name, array.dtype, _LANES, False)
        lines = positions.reshape(-1)
    else:
        lines = arrays.by_numpy(run, lambda: numpy.moveaxis(positions, axis, -1))
        is_vector = lines.shape[-1] == array.size and not array.people
    _check_order_is_known(name, array.dtype, lines.shape[-1], is_vector or axis is None)
    run.step(array.size)
    rows = (arrays.cells_of(run.machine, array, row) for row in lines.reshape(-1, lines.shape[-1]))
    results = [_FOLDS[name](run, cast(list[Boxed], cells)) for cells in rows]
    if lines.ndim == 1:
        return results[0]
    return arrays.settled(run, arrays.of_cells(run, results, lines.shape[:-1], array.people))


def _across_columns(run: Run, name: str, columns: list[Value]) -> Value:
    """Return a reduction along the first axis of a list of columns, which stays within each person."""

    def fold(array: Array) -> Value:
        _check_order_is_known(name, array.dtype, array.size, False)
        return _reduce(run, name, array, None)

    if any(map(arrays.holds_objects, columns)):
        raise unsupported(f"`{name}` of columns that hold text or objects")
    return broadcast(
        run, columns, lambda *cells: arrays.with_arrays(run, [arrays.of_cells(run, list(cells))], fold)
    )


def reduction(name: str) -> Model:
    """Return the model of a reduction, which serves both the function and the method of that name."""

    def model(run: Run, /, a: Value, axis: Value = NONE) -> Value:
        if not (is_atom(axis, None) or is_constant(axis, int)):
            raise unsupported(f"`{name}` along anything but one fixed axis")
        if own := taken_over(run, name, a, axis):
            return own
        along = getattr(axis, "value", None)
        totals = run.state(arrays.WeightedSums).terms
        if name == "sum" and along is None and isinstance(a, Boxed) and a.terms[0] in totals:
            return total(run, [a])
        parts = (arrays.is_sequence(run, a) and arrays.fixed_items(run, a)) or []
        if any(map(arrays.is_column, parts)):
            if along != 0 or not all(map(arrays.is_column, parts)):
                raise arrays.other_rows(f"`{name}` over the people")
            return _across_columns(run, name, parts)
        if name in ("any", "all") and arrays.is_column(a) and not held(a, Array) and along is None:
            return run.call(run.get_attribute(a, name))  # as NumPy does
        return arrays.with_arrays(run, [a], lambda array: _reduce(run, name, array, along))

    return model


def _refused(name: str) -> Model:
    """Return the model of a function that is not modeled, which says so if it would read other rows."""

    def model(run: Run, /, a: Value, *args: Value, **keywords: Value) -> Value:
        def refuse(array: Array) -> Value:
            raise (
                arrays.other_rows(f"`np.{name}`")
                if arrays.may_be_people(array)
                else unsupported(f"`np.{name}`")
            )

        return arrays.with_arrays(run, [a], refuse)

    return model


METHODS = {name: reduction(name) for name in _FOLDS}
_OVER_ROWS = "median std var percentile quantile nanmean nanmedian nanstd nansum nanmax nanmin cumsum sort"
_BY_UFUNC = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_BY_UFUNC |= {"logical_or": "any", "logical_and": "all"}


@handles("numpy.ufunc")
class _UfuncHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        """Return a method such as `numpy.maximum.reduce`, which by default goes along the first axis."""
        own = held(value).__name__
        if name != "reduce" or own not in _BY_UFUNC or getattr(real_numpy(), own) is not held(value):
            return None
        first = run.terms.const(0)

        def reduce(run: Run, a: Value, /, axis: Value = first) -> Value | None:
            return METHODS[_BY_UFUNC[own]](run, arrays.without_labels(run, a), axis)  # which skips no NaN

        return Atom(ModeledMethod(name, reduce))


register_models({f"numpy.{name}": model for name, model in METHODS.items()})
register_models({f"numpy.a{name}": METHODS[name] for name in ("max", "min")})
register_models({f"numpy.{name}": _refused(name) for name in (*_OVER_ROWS.split(), "argsort", "unique")})
