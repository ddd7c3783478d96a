"""Builds the symbolic arguments that are objects of pandas or NumPy."""

from typing import Any

from verifair.calling.contract import Leaf, RecordShape, RowForm
from verifair.ir.values.symbolic import NONE, Entry, SymbolicDict, Value, alternatives, constant, one_of
from verifair_python import library
from verifair_python.interpreter.core import Interpreter
from verifair_python.library.pandas.cells import as_float, is_gap, not_a_time, stored
from verifair_python.library.pandas.columns import Column, checked, many_rows, new_series
from verifair_python.library.pandas.dates import as_timestamp_input
from verifair_python.library.pandas.frames import frame_of_dict, with_columns
from verifair_python.library.pandas.kept_cells import as_object
from verifair_python.library.pandas.nullable import input_cell
from verifair_python.library.pandas.rows import as_cell, new_row

library.load()  # the target can use these objects without importing either library


def of_leaf(run: Interpreter, leaf: Leaf, value: Value) -> Value:
    """Return one input as a column, a timestamp or a NumPy scalar, whichever the leaf says."""
    if not leaf.column_type:
        return as_timestamp_input(run, value) if leaf.is_timestamp else as_cell(run, RowForm.SERIES, value)
    people = many_rows(run.terms, "")
    if leaf.nullable_dtype is not None:
        return new_series(run, Column(people, input_cell(run, value, leaf.nullable_dtype.name)))
    column = Column(people, stored(run, value), is_array=leaf.column_type == "ndarray")
    return new_series(run, checked(run, _as_stored(run, column, leaf.stored_dtype)))


def _as_stored(run: Interpreter, column: Column, dtype: Any) -> Column:
    """Return an input's column in the dtype that the data has for it, unless that is None."""
    if dtype is None:
        return column
    if dtype.name == "category":
        return column.changed(categories=tuple(dtype.categories.tolist()))
    if dtype.kind == "f":
        return Column(column.index, as_float(run, column.cell), is_array=column.is_array)
    gap = not_a_time() if dtype.kind == "M" else NONE
    options = alternatives(run.terms, column.cell)
    cell = one_of(run.terms, [(guard, gap if is_gap(each) else each) for guard, each in options])
    return Column(column.index, as_timestamp_input(run, cell))


def of_row(run: Interpreter, row: RecordShape, others: tuple[Entry, ...], known: tuple[Entry, ...]) -> Value:
    """Return a row or a frame with the known fields. `others` has the marker for any other key."""
    table = SymbolicDict(dict, (*others, *(_in_its_dtype(run, row, entry) for entry in known)))
    if row.form is RowForm.PLAIN:
        return run.heap.new(table)
    if row.form is RowForm.FRAME:
        frame = frame_of_dict(run, many_rows(run.terms, row.name), table)
        dtypes = {key: getattr(part, "stored_dtype", None) for key, part in row.fields.items()}
        if all(dtype is None for dtype in dtypes.values()):
            return frame
        return with_columns(run, frame.obj, lambda column: _as_stored(run, column, dtypes[column.name]))
    cells = (entry._replace(value=as_cell(run, row.form, entry.value)) for entry in table.entries)
    return new_row(run, row.form, cells)


def _in_its_dtype(run: Interpreter, row: RecordShape, entry: Entry) -> Entry:
    """Return a field of a frame or a row, with `pd.NA` for a gap if its dtype is nullable."""
    dtype = getattr(row.fields[constant(entry.key)], "nullable_dtype", None)
    if dtype is None:
        return entry
    cell = input_cell(run, entry.value, dtype.name)
    return entry._replace(value=cell if row.form is RowForm.FRAME else as_object(run, cell))
