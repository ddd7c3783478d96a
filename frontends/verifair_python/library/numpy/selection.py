"""The functions that choose among values or look them up, such as `where`, `isin` and `digitize`."""

import itertools
from collections.abc import Callable
from typing import Any, cast

from verifair.ir.terms.ranges import ANY_FLOAT, Range
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed
from verifair.ir.values.symbolic import NONE, Atom, Value, is_atom, is_constant, merge
from verifair.runtime.errors import unsupported
from verifair.semantics import numbers, operators
from verifair.semantics.boxed_types import unboxed
from verifair.semantics.numpy_scalars import kind_of, quietly
from verifair.semantics.pure import call_total
from verifair_python.library.numpy import arrays, dtypes
from verifair_python.library.numpy.arrays import Array
from verifair_python.library.numpy.broadcasting import broadcast
from verifair_python.library.numpy.creation import fixed_numbers
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.library.numpy.operators import as_bool, note_comparison, truth_of
from verifair_python.objects.handlers import handler_of
from verifair_python.objects.kinds import held
from verifair_python.objects.registry import models
from verifair_python.objects.run import Run


def _never_scalar(run: Run, result: Value) -> Value:
    """Return a single value as an array of no dimensions, which is what these functions give."""
    return run.machine.cases(
        result,
        lambda each: (
            arrays.without_labels(run, each) if arrays.is_column(each) else arrays.as_array(run, each)
        ),
    )


def _on_bare_values(run: Run, values: Value, function: Callable[[Value], Value]) -> Value:
    """Return the function of each cell. Unlike a ufunc, it makes an array of a Series, so labels are lost."""
    return arrays.without_labels(run, broadcast(run, [values], function))


def _choosing(
    run: Run, conditions: list[Value], choices: list[Value], real: Callable[..., Any], only_bools: bool
) -> Value:
    """Return the first choice whose condition holds, or else the last, in the type that `real` gives.

    Every choice is converted, as it is in NumPy, whether or not it is taken.
    """
    machine, numpy, count = run.machine, real_numpy(), len(conditions)

    def holds_objects(choice: Value) -> bool:
        if array := held(choice, Array):
            return kind_of(array.dtype) == "O"
        return arrays.holds_objects(choice) if arrays.is_column(choice) else is_atom(choice, None)

    def apply(given: list[Value]) -> Value:
        has_objects = any(map(holds_objects, given))
        dtype = numpy.object_ if has_objects else None

        def on_cells(*cells: Value) -> Value:
            if only_bools and any(dtypes.dtype_of(cell) is not numpy.bool_ for cell in cells[:count]):
                raise unsupported(
                    "a condition of `np.select` that is not of bools", "compare it with something"
                )
            samples = map(dtypes.sample_of, cells[count:])
            common = dtype or arrays.by_numpy(run, lambda: real(*samples)).dtype.type
            *options, result = (dtypes.as_dtype(machine, cell, common) for cell in cells[count:])
            for condition, option in reversed(list(zip(cells[:count], options, strict=True))):
                result = merge(run.terms, truth_of(run, condition), option, result)
            return result

        result = broadcast(run, [*conditions, *given], on_cells, dtype)
        is_single = has_objects and not (held(result, Array) or arrays.is_column(result))
        return arrays.new_array(run, [result], numpy.object_, ()) if is_single else _never_scalar(run, result)

    listed = [arrays.as_array(run, each) if arrays.is_sequence(run, each) else each for each in choices]
    return machine.all_cases(listed, apply)


@models("numpy.where")
def _where(run: Run, condition: Value, x: Value, y: Value, /) -> Value:
    condition = handler_of(condition).as_condition(run, condition) or condition
    return _choosing(run, [condition], [x, y], lambda *pair: real_numpy().where(True, *pair), False)


@models("numpy.select")
def _select(run: Run, /, condlist: Value, choicelist: Value, default: Value | None = None) -> Value:
    conditions, choices = (arrays.fixed_items(run, each) for each in (condlist, choicelist))
    if conditions is None or choices is None:
        raise unsupported("`np.select` on anything but lists of fixed length")
    if len(conditions) != len(choices) or not conditions:
        run.machine.throw(ValueError)

    def real(*samples: Any) -> Any:
        return real_numpy().select([True] * (len(samples) - 1), samples[:-1], samples[-1])

    return _choosing(run, conditions, [*choices, default or run.terms.const(0)], real, True)


def _strong(run: Run, cell: Value) -> Value:
    """Return a number or text as NumPy's scalar, as it is once a function has made an array of it."""
    return dtypes.as_dtype(run.machine, cell, dtypes.dtype_of(cell))


@models("numpy.isin")
def _isin(run: Run, /, element: Value, test_elements: Value, *, invert: Value | None = None) -> Value:
    def among(tests: Array) -> Value:
        if tests.people:
            raise arrays.other_rows("looking among the values of a column")
        cells = arrays.cells_of(run.machine, tests)

        def apply(cell: Value) -> Value:
            for test in cells:
                note_comparison(run, cell, test)
            cell = cell if arrays.is_column(element) else _strong(run, cell)
            is_text = operators.is_text(unboxed(cell))
            is_mixed = is_text != (kind_of(tests.dtype) == "U") and cells and not holds_objects
            if is_mixed or kind_of(tests.dtype) == "O":  # NumPy may then compare numbers as text
                raise unsupported("`np.isin` between text and numbers, or among objects,", "use `==` and `|`")
            found = run.terms.or_(*(operators.compare(run.machine, "==", cell, test) for test in cells))
            return as_bool(run.terms.not_(run.terms.eq(found, run.truth(invert or NONE))))

        return _never_scalar(run, broadcast(run, [element], apply))

    holds_objects = arrays.is_column(element) and arrays.holds_objects(element)
    return arrays.with_arrays(run, [test_elements], among)


def _rank(run: Run, edges: Value, values: Value, counts_equal: bool, may_descend: bool) -> Value:
    """Return how many of the sorted edges lie below each value. NaN lies above all of them."""
    machine, terms = run.machine, run.terms

    def among(table: Array) -> Value:
        if table.people:
            raise arrays.other_rows("searching in a column")
        known = list(fixed_numbers(run, Atom(table), "an edge")) if table.ndim == 1 else [float("nan")]
        descends = may_descend and bool(known) and known[0] > known[-1]
        ascending = known[::-1] if descends else known
        if not all(a <= b for a, b in itertools.pairwise([*ascending, *ascending[-1:]])):
            raise unsupported("searching in anything but a sorted vector without NaN")
        cells = arrays.cells_of(machine, table)

        def apply(cell: Value) -> Value:
            if kind_of(dtypes.dtype_of(cell)) in "OU":
                raise unsupported("searching for anything but a number")
            cell, count = _strong(run, cell), terms.const(0)
            for edge in cells:
                is_above = operators.compare(machine, ">" if counts_equal else ">=", edge, cell)
                count = terms.add(count, terms.indicator(is_above if descends else terms.not_(is_above)))
            return Boxed(real_numpy().intp, (count,))

        return _on_bare_values(run, values, apply)

    return arrays.with_arrays(run, [edges], among)


@models("numpy.searchsorted")
def searchsorted(run: Run, /, a: Value, v: Value, side: Value | None = None) -> Value:
    if side and not (is_constant(side, str) and side.value in ("left", "right")):
        raise unsupported("a `side` that is not fixed as 'left' or 'right'")
    return _rank(run, a, v, side is run.terms.const("right"), may_descend=False)


@models("numpy.digitize")
def _digitize(run: Run, /, x: Value, bins: Value, right: Value | None = None) -> Value:
    is_right = fixed_numbers(run, right, "a `right`") if right else False
    return _rank(run, bins, x, not is_right, may_descend=True)


@models("numpy.interp")
def _interp(
    run: Run, /, x: Value, xp: Value, fp: Value, left: Value | None = None, right: Value | None = None
) -> Value:
    """Return a piecewise linear function. NumPy computes it between the ends, where a CPU may fuse steps."""
    machine, terms, numpy = run.machine, run.terms, real_numpy()
    points, values = (fixed_numbers(run, each, "a table of `np.interp`") for each in (xp, fp))
    ends = [fixed_numbers(run, end, "an end of `np.interp`") if end else None for end in (left, right)]
    arrays.by_numpy(run, lambda: numpy.interp(0.0, points, values, *ends))
    if not (len(points) > 1 and (numpy.diff(points) > 0).all() and numpy.isfinite([points, values]).all()):
        raise unsupported("`np.interp` on anything but two or more finite points that increase")
    real = quietly(lambda number: numpy.interp(number, points, values, *ends))
    is_tame = numpy.abs([points, values]).max() < 1e100 and numpy.diff(points).min() > 1e-100
    slack = max(map(abs, values)) * 1e-12 + 1e-100

    def bounds(number: Range) -> Range:
        seen = [*values, *(end for end in ends if end is not None)]
        is_known = is_tame and numpy.isfinite(seen).all()
        return Range(min(seen) - slack, max(seen) + slack, number.nan) if is_known else ANY_FLOAT

    def apply(cell: Value) -> Value:
        if kind_of(dtypes.dtype_of(cell)) in "OU":
            raise unsupported("`np.interp` at anything but a number")
        number = dtypes.term_as(machine, _strong(run, cell), numpy.float64)
        result = call_total(
            machine, f"np.interp {points} {values} {ends}", real, float, number, bounds=bounds
        )
        for symbol, edge, beyond in (("<", points[0], -numpy.inf), (">", points[-1], numpy.inf)):
            is_beyond = operators.compare(machine, symbol, number, terms.const(float(edge)))
            result = terms.ite(is_beyond, terms.const(real(beyond)), result)
        return Boxed(numpy.float64, (result,))

    return _on_bare_values(run, x, apply)


@models("numpy.nan_to_num")
def _nan_to_num(
    run: Run, /, x: Value, *, nan: Value | None = None, posinf: Value = NONE, neginf: Value = NONE
) -> Value:
    machine, terms = run.machine, run.terms

    def apply(cell: Value) -> Value:
        run.probes.asked_about(cell, float("nan"))
        if kind_of(dtype := dtypes.dtype_of(cell)) in "OU":
            raise unsupported("`np.nan_to_num` on anything but numbers")
        if kind_of(dtype) != "f":
            return _strong(run, cell)
        number, largest = cast(Term, unboxed(cell)), float(real_numpy().finfo(dtype).max)
        result = number
        for test, given, default in (
            (numbers.is_nan(terms, number), nan or NONE, 0.0),
            (terms.eq(number, float("inf")), posinf, largest),
            (terms.eq(number, float("-inf")), neginf, -largest),
        ):
            replacement = terms.const(default) if is_atom(given, None) else given
            result = terms.ite(test, dtypes.term_as(machine, replacement, dtype), result)
        return Boxed(dtype, (result,))

    return _on_bare_values(run, x, apply)
