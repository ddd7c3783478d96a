"""A column of a data frame that is an input.

A data frame is followed one row at a time, so a `FrameColumn` holds only that row's cell. Only operations
that treat every row alike work on a column, so nothing can read the other rows.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from verifair.calling.contract import RowForm
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed, is_numpy
from verifair.ir.values.symbolic import NONE, Atom, Value, alternatives, is_atom, items, one_of
from verifair.runtime.errors import unsupported
from verifair.semantics import numbers, operators
from verifair.semantics.boxed_types import unboxed
from verifair.semantics.numpy_scalars import float_result, power
from verifair_python.objects.handlers import TypeHandler, handles, unwrapped
from verifair_python.objects.kinds import UNKNOWN_TEXT, Foreign, held
from verifair_python.objects.run import Run

_DTYPES = {bool: "bool_", int: "int64", float: "float64"}
_CROSS_ROW_METHODS = {"mean", "median", "sum", "min", "max", "std", "rank", "groupby", "quantile", "shift"}


@dataclass(eq=False)
class FrameColumn(Foreign):
    """A column of an input data frame, represented by its cell in the row that is being checked."""

    cell: Value


def _dtype(sort: type) -> Any:
    return getattr(importlib.import_module("numpy"), _DTYPES[sort])


def as_cell(run: Run, form: RowForm, value: Value) -> Value:
    """Return the value as a row of this form gives it back, such as a NumPy scalar or a column."""

    def converted(option: Any) -> Value:
        if form is RowForm.FLOAT_SERIES and is_numpy(option):
            option = option.terms[0]
        if not (form.has_numpy_cells and operators.is_number(option)):
            return option  # type: ignore[no-any-return]
        number = numbers.as_float(run.machine, option) if form is RowForm.FLOAT_SERIES else option
        return Boxed(_dtype(number.sort), (number,))

    cell = one_of(run.terms, [(guard, converted(option)) for guard, option in alternatives(run.terms, value)])
    return Atom(FrameColumn(cell)) if form is RowForm.FRAME else cell


class PandasHandler(TypeHandler):
    """The behavior that every Series and data frame shares: no truth value, and unknown text."""

    def class_of(self, value: Value) -> type:
        return cast(type, importlib.import_module("pandas").Series)

    def truth(self, run: Run, value: Value) -> Term:
        run.probes.needs_single_values = True
        run.machine.throw(ValueError)

    def to_text(self, run: Run, value: Value, convert: Callable[[Any], str]) -> Value:
        return UNKNOWN_TEXT


@handles(FrameColumn)
class _ColumnHandler(PandasHandler):
    priority = 1  # pandas takes over an operator from a NumPy scalar

    def contents(self, value: Value) -> Value:
        return cast(FrameColumn, held(value)).cell

    def attribute(self, run: Run, value: Value, name: str) -> Value:
        if name in _CROSS_ROW_METHODS:
            raise unsupported(f"`{name}`, which reads other rows,", "compute it beforehand, and pass it in")
        raise unsupported(f"`{name}` of a column", "check a function of one row")

    def map(self, run: Run, operands: list[Value], function: Callable[..., Value | None]) -> Value:
        def apply(chosen: list[Value]) -> Value:
            cells = [unwrapped(each) for each in chosen]
            result = run.machine.all_cases(cells, lambda options: function(*options) or NONE)
            has_column = any(held(each, FrameColumn) for each in chosen)
            return as_cell(run, RowForm.FRAME, result) if has_column else result

        return run.machine.all_cases(operands, apply)

    def unary(self, run: Run, symbol: str, operand: Value) -> Value:
        return self.map(run, [operand], functools.partial(_unary, run, symbol))

    def binary(self, run: Run, symbol: str, left: Value, right: Value) -> Value:
        return self.map(run, [left, right], functools.partial(_binary, run, symbol))

    def compare(self, run: Run, symbol: str, left: Value, right: Value) -> Value:
        return self.map(run, [left, right], functools.partial(operators.compare, run.machine, symbol))

    def divmod(self, run: Run, left: Value, right: Value) -> Value:
        return items(run.terms, tuple, [self.binary(run, symbol, left, right) for symbol in ("//", "%")])

    def round(self, run: Run, operand: Value, digits: Value) -> Value:
        places = run.terms.const(0) if is_atom(digits, None) else digits
        return self.map(run, [operand], lambda cell: run.call(Atom(round), [cell, places]))


def _unary(run: Run, symbol: str, cell: Value) -> Value:
    is_bool = is_numpy(cell) and cell.terms[0].sort is bool
    if is_bool and symbol == "+":
        return cell
    return operators.unary(run.machine, "~" if is_bool and symbol == "-" else symbol, cell)


def _binary(run: Run, symbol: str, one: Value, other: Value) -> Value:
    if not all(isinstance(unboxed(cell), Term) for cell in (one, other)):
        raise unsupported(
            "an operator between a column and anything but a number or text",
            "use another column, a number or a string as the operand",
        )
    if symbol in ("//", "%"):
        return _divide(run, symbol, one, other)
    if symbol == "**" and _is_double(one) and isinstance(other, Term) and operators.is_number(other):
        return _power_of_doubles(run, one, other)
    result = operators.binary(run.machine, symbol, one, other)
    if symbol in "&|^" and not all(_number_in(side).sort is bool for side in (one, other)):
        raise unsupported(
            f"`{symbol}` on a column that is not of bools",
            "put each comparison in parentheses, as in `(a > 1) & (b < 2)`",
        )
    return result


def _divide(run: Run, symbol: str, one: Value, other: Value) -> Value:
    """Return `//` or `%` of two cells. Where an integer divisor is zero, pandas computes in floats."""
    machine = run.machine

    def as_doubles() -> Value:
        return operators.binary(machine, symbol, as_cell(run, RowForm.FLOAT_SERIES, one), other)

    if not (_number_in(one).sort is _number_in(other).sort is int):
        return as_doubles()
    by_zero = machine.decide(run.terms.eq(_number_in(other), 0))
    return machine.branch(by_zero, as_doubles, lambda: operators.binary(machine, symbol, one, other))


def _is_double(cell: Value) -> bool:
    return is_numpy(cell) and cell.cls is _dtype(float)


def _power_of_doubles(run: Run, cell: Any, exponent: Term) -> Value:
    """Return `cell ** exponent` as an array computes it.

    That can differ from what a scalar gives: an array squares by multiplying, for example.
    """
    array, base = importlib.import_module("numpy").array, cell.terms[0]
    exponent = numbers.as_float(run.machine, exponent)
    if exponent.is_const and exponent.value == 2:
        return operators.binary(run.machine, "*", cell, cell)
    result = power(run.machine, "column **", lambda number, to: (array([number]) ** to)[0], base, exponent)
    return float_result(run.machine, result, cell.cls, base, exponent)


def _number_in(cell: Value) -> Term:
    return operators.as_term(unboxed(cell))
