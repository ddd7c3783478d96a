"""Arithmetic and comparisons on columns."""

import functools
import importlib
from datetime import datetime, timedelta

from verifair.ir.terms import ops
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed, is_numpy
from verifair.ir.values.symbolic import Value, is_atom, options_of
from verifair.runtime.errors import unsupported
from verifair.semantics import numbers, operators
from verifair.semantics.boxed_types import each_unboxed, unboxed
from verifair.semantics.numpy_scalars import float_result, power
from verifair_python.library.numpy import dtypes
from verifair_python.library.pandas import cells, columns, dates
from verifair_python.library.pandas.cells import Looseness, number_in, sort_of
from verifair_python.library.pandas.columns import Column, column_of, map_cells
from verifair_python.library.pandas.other_rows import OTHER_ROWS, OtherRows
from verifair_python.objects.run import Run

_AS_OBJECTS = (
    f"a column may hold objects because of {OTHER_ROWS}, and then computes differently; use `astype`"
)


def numeric_operands(run: Run, what: str, *operands: Value) -> list[Column]:
    """Return the columns among the operands. Refuse one of categories, on which pandas does not compute."""
    found = [column for each in operands if (column := column_of(run, each))]
    if any(column.categories is not None for column in found):
        raise unsupported(f"{what} on a column of categories", "convert it first, with `astype`")
    return found


def unary(run: Run, symbol: str, operand: Value) -> Value:
    (column,) = numeric_operands(run, f"`{symbol}`", operand)

    def apply(cell: Value) -> Value:
        is_bool = sort_of(cell) is bool
        if not is_numpy(cell) or (column.looseness and (symbol == "~" or is_bool)):
            run.machine.give_up(_AS_OBJECTS)
        if symbol == "-" and column.looseness and sort_of(cell) is int:
            run.state(OtherRows).signed_zeros.append(run.terms.eq(operators.as_term(unboxed(cell)), 0))
        if is_bool and symbol in "+-" and not column.is_array:
            return cell if symbol == "+" else operators.unary(run.machine, "~", cell)
        return operators.unary(run.machine, symbol, cell)

    return map_cells(run, [operand], apply)


def binary(run: Run, symbol: str, left: Value, right: Value) -> Value:
    found = numeric_operands(run, f"`{symbol}`", left, right)
    if shifted := dates.shifted(run, symbol, left, right):
        return shifted
    looseness = max(column.looseness for column in found)
    is_array = all(column.is_array for column in found)
    if not is_array:  # pandas takes a NumPy number for Python's, so the column keeps its dtype
        left, right = (
            each_unboxed(run.machine, side) if cells.is_single(side) else side for side in (left, right)
        )

    def apply(one: Value, other: Value) -> Value:
        if looseness:
            _check_does_not_wrap(run, symbol, found, one, other)
        return _binary(run, symbol, looseness, is_array, one, other)

    result = map_cells(run, [left, right], apply)
    if symbol == "/" and looseness is Looseness.WHOLE_FLOATS:
        quotient = column_of(run, result)
        assert quotient
        return columns.new_series(run, quotient.changed(least_looseness=Looseness.NONE))
    return result


def _check_does_not_wrap(run: Run, symbol: str, given: list[Column], one: Value, other: Value) -> None:
    """Give up where integers wrap around in a narrow dtype, which other rows may widen to floats."""
    numbers_given = [number_in(one), number_in(other)]
    if symbol not in ("+", "-", "*", "**") or not all(each and each.sort is int for each in numbers_given):
        return
    options = options_of(*(column.cell for column in given if column.looseness))
    narrow = {each.cls: None for each in options if is_numpy(each) and sort_of(each) is int}
    narrow.pop(dtypes.real_numpy().int64, None)
    for dtype in narrow:
        wide = (cells.boxed(operators.as_term(unboxed(each))) for each in (one, other))
        exact = operators.as_term(unboxed(operators.binary(run.machine, symbol, *wide)))
        reason = f"an integer can wrap around unless {OTHER_ROWS} widen its dtype; {columns.SETTLE_DTYPE}"
        run.machine.give_up_if(dtypes.outside(run.machine, exact, dtype), reason)


def _binary(run: Run, symbol: str, looseness: Looseness, is_array: bool, one: Value, other: Value) -> Value:
    machine, sorts = run.machine, {sort_of(one), sort_of(other)}
    if symbol in "+-" and (sorts & {datetime, timedelta} or any(map(cells.is_not_a_time, (one, other)))):
        return dates.arithmetic(run, symbol, one, other)
    if symbol == "/" and isinstance(other, Boxed) and other.cls is timedelta and not is_array:
        return dates.ratio(run, one, other)
    if sorts == {str} and symbol == "+" and not is_array:
        return operators.binary(machine, symbol, one, other)
    first, second = number_in(one), number_in(other)
    if first is None or second is None:
        if cells.is_gap(one) or cells.is_gap(other):
            machine.give_up("a missing value that meets an operator gives what its column's dtype decides")
        raise unsupported(
            f"`{symbol}` on a column of anything but numbers", "convert it first, with `astype`"
        )
    if symbol in "&|^" and sorts != {bool}:
        if looseness or (float in sorts and not is_array):  # pandas may take a NaN for False
            machine.give_up(_AS_OBJECTS)
        hint = "put each comparison in parentheses, as in `(a > 1) & (b < 2)`"
        if float not in sorts and not (is_array or sorts == {int}):
            raise unsupported(f"`{symbol}` on a column that is not of bools", hint)
    if sorts == {bool} and symbol not in "&|^":
        if looseness:
            machine.give_up(_AS_OBJECTS)
        if symbol not in ("+", "*", "-"):
            raise unsupported(f"`{symbol}` on two bools", "convert them first, with `astype(int)`")
    if symbol in ("/", "//"):
        columns.check_sign_of_zero(run, other)
    if looseness and float not in sorts and symbol in ("*", "//", "%"):
        _note_signed_zero(run, symbol, first, second)
    if looseness:
        _check_dtype_is_unseen(run, symbol, looseness, first, second)
        if is_array and symbol in ("//", "%") and float not in sorts:  # integers give 0, and floats do not
            machine.give_up_if(numbers.equal_numbers(run.terms, second, run.terms.const(0)), _AS_OBJECTS)
    if symbol in ("//", "%") and not is_array:
        return _divide(run, symbol, one, other)
    if symbol == "**":
        return _power(run, one, other)
    return operators.binary(machine, symbol, one, other)


def _note_signed_zero(run: Run, symbol: str, first: Term, second: Term) -> None:
    """Record where an operator on integers gives 0, and on the same numbers as floats may give -0.0."""
    terms, zero = run.terms, run.terms.const(0)
    pairs = [(first, second), (second, first)] if symbol == "*" else [(first, second)]
    for one, other in pairs:
        is_zero = terms.true if symbol == "%" else numbers.equal_numbers(terms, one, zero)
        run.state(OtherRows).signed_zeros.append(terms.and_(is_zero, numbers.less(terms, other, zero, False)))


def _check_dtype_is_unseen(run: Run, symbol: str, looseness: Looseness, first: Term, second: Term) -> None:
    """Give up where integers, floats and Python's objects would give different numbers."""
    machine, terms, zero = run.machine, run.terms, run.terms.const(0)
    are_objects = looseness is Looseness.OBJECTS
    if symbol in ("/", "//", "%"):
        # An object raises on zero. A computed zero may be -0.0 as a float, which flips an infinity.
        may_be_signed = second.sort is int and second.op is not ops.VAR and second.range.lo < 0
        if are_objects or may_be_signed:
            machine.give_up_if(numbers.equal_numbers(terms, second, zero), _AS_OBJECTS)
    if symbol == "**":
        if first.sort is not float or looseness > Looseness.NUMBERS:
            is_negative = numbers.less(terms, second, zero, False)
            machine.give_up_if(is_negative if second.sort is int else terms.false, _AS_OBJECTS)
        if are_objects and not (second.is_const and second.sort is int):
            machine.give_up(_AS_OBJECTS)


def _divide(run: Run, symbol: str, one: Value, other: Value) -> Value:
    """Return `//` or `%` of two cells. Where an integer divisor is zero, pandas computes in floats."""
    machine, divisor = run.machine, operators.as_term(unboxed(other))
    if bool in (sort_of(one), divisor.sort):
        raise unsupported(f"`{symbol}` on a bool", "convert it first, with `astype(int)`")
    if not (sort_of(one) is divisor.sort is int):
        return operators.binary(machine, symbol, one, other)
    return machine.branch(
        run.terms.eq(divisor, 0),
        lambda: operators.binary(machine, symbol, cells.as_float(run, one), other),
        lambda: operators.binary(machine, symbol, one, other),
    )


def _power(run: Run, one: Value, other: Value) -> Value:
    """Return `one ** other` as an array computes it.

    That can differ from what a scalar gives: an array squares by multiplying, for example.
    """
    machine, sorts = run.machine, {sort_of(one), sort_of(other)}
    if bool in sorts:
        raise unsupported("`**` on a bool", "convert it first, with `astype(int)`")
    if sorts == {int} or any(is_numpy(each) and each.cls.__name__ == "float32" for each in (one, other)):
        return operators.binary(machine, "**", one, other)
    numpy = importlib.import_module("numpy")
    base, exponent = (numbers.as_float(machine, operators.as_term(unboxed(each))) for each in (one, other))
    if isinstance(other, Boxed):
        result = power(
            machine, "** column", lambda x, to: (numpy.array([x]) ** numpy.array([to]))[0], base, exponent
        )
    elif exponent.is_const and exponent.value == 2:
        return operators.binary(machine, "*", cells.boxed(base), cells.boxed(base))
    else:
        result = power(machine, "column **", lambda x, to: (numpy.array([x]) ** to)[0], base, exponent)
    return float_result(machine, result, numpy.float64, base, exponent)


def compare(run: Run, symbol: str, left: Value, right: Value) -> Value:
    if symbol in operators.ORDER:
        numeric_operands(run, f"`{symbol}`", left, right)
    sides = [column.cell if (column := column_of(run, each)) else each for each in (left, right)]
    if all(map(cells.is_single, sides)):
        run.guesses.met(*(each_unboxed(run.machine, side) for side in sides))
        if symbol not in operators.ORDER:
            run.probes.compared(sides[0], sides[1])
    return map_cells(run, [left, right], functools.partial(compare_cells, run, symbol))


def compare_cells(run: Run, symbol: str, one: Value, other: Value) -> Term:
    """Return where the comparison holds in a column. A missing value is unequal to everything."""
    sorts = {sort_of(one), sort_of(other)}
    if any(is_atom(each, cells.pandas().NA) for each in (one, other)):
        run.machine.give_up("comparing `pd.NA` gives what its column's dtype decides")
    if cells.is_gap(one) or cells.is_gap(other):
        if symbol in operators.ORDER and any(is_atom(each, None) for each in (one, other)):
            run.machine.give_up("ordering None gives what its column's dtype decides")
        return run.terms.const(symbol == "!=")
    if datetime in sorts:
        one, other = (dates.as_timestamp(run, each) for each in (one, other))
    elif timedelta in sorts and str in sorts:
        raise unsupported("comparing a duration with text", "write it as `pd.Timedelta(days=...)`")
    elif str in sorts and len(sorts) > 1 and symbol in operators.ORDER:
        run.machine.throw(TypeError)
    return operators.compare(run.machine, symbol, one, other)


def rounded(run: Run, operand: Value, places: Value) -> Value:
    (column,) = numeric_operands(run, "`round`", operand)

    def apply(cell: Value, digits: Value) -> Value:
        if column.looseness is Looseness.OBJECTS or not is_numpy(cell):
            run.machine.give_up(_AS_OBJECTS)
        is_kept = sort_of(cell) is bool and not column.is_array
        return cell if is_kept else operators.rounded(run.machine, cell, digits)

    return map_cells(run, [operand, places], apply)
