"""An input that is a pandas Series or data frame.

Both are held as a dict. The cells of a Series are NumPy's scalars, or Python's if it holds objects.
A data frame is followed one row at a time, so each of its columns is a `Column` around that row's cell. Only
operations that treat every row alike work on a column, so nothing can read the other rows.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from verifair.calling.contract import RowForm
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed, is_numpy
from verifair.ir.values.symbolic import Atom, Table, Value, alternatives, is_open, one_of
from verifair.runtime.errors import unsupported
from verifair.semantics import containers, numbers, operators
from verifair.semantics.numpy_scalars import float_result, power
from verifair_python.library.numpy import scalars as numpy_scalars
from verifair_python.objects.kinds import BuiltinMethod, Column, ModeledMethod, PandasRow, held

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter
    from verifair_python.library import Model

_DTYPES = {bool: "bool_", int: "int64", float: "float64"}
_READ_OTHER_ROWS = {"mean", "median", "sum", "min", "max", "std", "rank", "groupby", "quantile", "shift"}


def _dtype(sort: type) -> Any:
    return getattr(importlib.import_module("numpy"), _DTYPES[sort])


def new_row(run: Interpreter, form: RowForm, content: Value) -> Atom:
    run.machine.write(cell := PandasRow(form), content)
    return Atom(cell)


def class_of(value: Value) -> type | None:
    """Return the pandas class of a row or a column, and None for any other value."""
    if not (found := held(value, (PandasRow, Column))):
        return None
    is_frame = isinstance(found, PandasRow) and found.form is RowForm.FRAME
    return getattr(importlib.import_module("pandas"), "DataFrame" if is_frame else "Series")  # type: ignore[no-any-return]


def as_cell(run: Interpreter, form: RowForm, value: Value) -> Value:
    """Return what reading a cell gives, where the value is in a row of this form."""

    def converted(option: Any) -> Value:
        if form is RowForm.FLOAT_SERIES and is_numpy(option):
            option = option.terms[0]
        if not (form.has_numpy_cells and operators.is_number(option)):
            return option  # type: ignore[no-any-return]
        number = numbers.as_float(run.machine, option) if form is RowForm.FLOAT_SERIES else option
        return Boxed(_dtype(number.sort), (number,))

    cell = one_of(run.terms, [(guard, converted(option)) for guard, option in alternatives(run.terms, value)])
    return Atom(Column(cell)) if form is RowForm.FRAME else cell


def as_stored(run: Interpreter, target: Value, value: Value) -> Value:
    """Return what the target holds once the value is assigned to one of its keys."""
    row = held(target, PandasRow)
    if not row or row.form in (RowForm.SERIES, RowForm.OBJECT_SERIES):
        return value
    return run.machine.cases(
        value, lambda option: option if held(option, Column) else as_cell(run, row.form, option)
    )


def attribute(run: Interpreter, owner: Value, name: str) -> Value:
    """Return a method of a Series or data frame, or else the cell or column of that name."""
    row, content = held(owner, PandasRow), run.heap.content(owner)
    assert isinstance(content, Table)
    if name in ("get", "pop"):
        return Atom(BuiltinMethod(owner, dict, name))
    if name == "copy":
        return Atom(ModeledMethod(name, lambda run: new_row(run, row.form, run.heap.content(owner))))
    if name == "to_dict" and row.form is not RowForm.FRAME:
        return Atom(ModeledMethod(name, functools.partial(_to_dict, row=owner)))
    if hasattr(class_of(owner), name):
        raise unsupported(f"`{name}` of {row.form.value}", f'to read a column of that name, write ["{name}"]')
    found, value = containers.lookup(run.machine, content, run.terms.const(name))
    run.machine.throw_if(run.terms.not_(found), AttributeError)
    return value


def column_attribute(name: str) -> Value:
    if name in _READ_OTHER_ROWS:
        raise unsupported(f"`{name}`, which reads other rows,", "compute it beforehand, and pass it in")
    raise unsupported(f"`{name}` of a column", "check a function of one row")


def _to_dict(run: Interpreter, *, row: Value) -> Value:
    content: Any = run.heap.content(row)
    entries = (
        entry if is_open(entry) else entry._replace(value=numpy_scalars.unwrapped(run, entry.value))
        for entry in content.entries
    )
    return run.heap.new(Table(dict, tuple(entries)))


def has_column(run: Interpreter, *values: Value) -> bool:
    return any(
        held(option, Column)
        for value in values
        if not isinstance(value, Term)
        for _, option in alternatives(run.terms, value)
    )


def on_cells(run: Interpreter, operands: list[Value], operation: Callable[..., Value | None]) -> Value:
    """Apply an elementwise operation. Where an operand is a column, so is the result."""
    machine = run.machine

    def apply(chosen: list[Value]) -> Value:
        cells = [column.cell if (column := held(each, Column)) else each for each in chosen]
        result = machine.all_cases(cells, lambda options: operation(*options) or Atom(None))
        return as_cell(run, RowForm.FRAME, result) if has_column(run, *chosen) else result

    return machine.all_cases(operands, apply)


def also_on_columns(model: Model) -> Model:
    """Return the model of an elementwise function, such that it also takes columns."""

    @functools.wraps(model)
    def call(run: Interpreter, /, *args: Value, **keywords: Value) -> Value | None:
        if not has_column(run, *args):
            return model(run, *args, **keywords)
        return on_cells(run, list(args), lambda *cells: model(run, *cells, **keywords))

    return call


def _check_scalars(*cells: Value) -> None:
    if not all(isinstance(cell, Term) or is_numpy(cell) for cell in cells):
        raise unsupported("an operator between a column and anything but a number or text")


def unary(run: Interpreter, symbol: str, operand: Value) -> Value:
    def apply(cell: Value) -> Value:
        is_bool = is_numpy(cell) and cell.terms[0].sort is bool
        if is_bool and symbol == "+":
            return cell
        return operators.unary(run.machine, "~" if is_bool and symbol == "-" else symbol, cell)

    return on_cells(run, [operand], apply)


def binary(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    def apply(one: Value, other: Value) -> Value:
        _check_scalars(one, other)
        if symbol in ("//", "%"):
            return _divided(run, symbol, one, other)
        if symbol == "**" and _is_double(one) and isinstance(other, Term) and operators.is_number(other):
            return _power_of_doubles(run, one, other)
        result = operators.binary(run.machine, symbol, one, other)
        if symbol in "&|^" and not all(_is_bool(side) for side in (one, other)):
            raise unsupported(f"`{symbol}` on a column that is not of bools")
        return result

    return on_cells(run, [left, right], apply)


def _divided(run: Interpreter, symbol: str, one: Value, other: Value) -> Value:
    """Where NumPy divides an integer by zero, pandas gives the float that doubles would."""
    machine = run.machine

    def as_doubles() -> Value:
        return operators.binary(machine, symbol, as_cell(run, RowForm.FLOAT_SERIES, one), other)

    if not (_number_in(one).sort is _number_in(other).sort is int):
        return as_doubles()
    by_zero = machine.decide(run.terms.eq(_number_in(other), 0))
    return machine.branch(by_zero, as_doubles, lambda: operators.binary(machine, symbol, one, other))


def _is_double(cell: Value) -> bool:
    return is_numpy(cell) and cell.cls is _dtype(float)


def _power_of_doubles(run: Interpreter, cell: Any, exponent: Term) -> Value:
    """An array takes shortcuts that one of its cells does not: it squares by multiplying, for one."""
    array, base = importlib.import_module("numpy").array, cell.terms[0]
    exponent = numbers.as_float(run.machine, exponent)
    if exponent.is_const and exponent.value == 2:
        return operators.binary(run.machine, "*", cell, cell)
    result = power(run.machine, "column **", lambda number, to: (array([number]) ** to)[0], base, exponent)
    return float_result(run.machine, result, cell.cls, base, exponent)


def _is_bool(cell: Value) -> bool:
    return _number_in(cell).sort is bool


def _number_in(cell: Value) -> Term:
    return operators.as_term(cell.terms[0] if is_numpy(cell) else cell)


def compare(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    return on_cells(run, [left, right], functools.partial(operators.compare, run.machine, symbol))
