"""Converts between frames and NumPy's arrays: `values`, `to_numpy`, and the columns of a table."""

import dataclasses

from verifair.ir.values.symbolic import NONE, Atom, Value, is_atom, options_of
from verifair.runtime.errors import unsupported
from verifair.semantics.boxed_types import each_unboxed
from verifair_python.library.numpy import arrays, dtypes
from verifair_python.library.numpy.arrays import Array
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.library.pandas import cells, columns, conversions, frames, methods
from verifair_python.library.pandas.cells import Looseness
from verifair_python.library.pandas.columns import Column, Index, Series, new_series
from verifair_python.library.pandas.frames import Frame
from verifair_python.library.pandas.methods import OF_COLUMNS, OF_FRAMES
from verifair_python.objects.kinds import ModeledMethod, held
from verifair_python.objects.run import Run


def people_of(run: Run, index: Index) -> Value | None:
    """Return what an array with these rows has as its `people`. It is None if there is exactly one row."""
    return None if index.is_alone and index.kept is run.terms.true else columns.everyone(run, index)


def _array(run: Run, given: list[Column], shape: tuple[int, ...], people: Value | None) -> Value:
    sorts = set().union(*(cells.sorts_in(column.cell) for column in given))
    if not sorts <= {bool, int, float, str} or (len(shape) == 1 and given[0].categories is not None):
        raise unsupported("an array of dates or categories", "convert them first, with `astype`")
    has_objects = any(column.looseness is Looseness.OBJECTS for column in given)
    if has_objects or str in sorts or (bool in sorts and len(sorts) > 1):
        plain = [each_unboxed(run.machine, column.cell) for column in given]
        made: Value = arrays.new_array(run, plain, real_numpy().object_, shape, people)
    else:
        held_cells = [
            columns.as_held(run, each) if each.looseness is Looseness.NUMBERS else each.cell for each in given
        ]
        made = arrays.of_cells(run, held_cells, shape, people)
    return made


def _read_only(run: Run, array: Value) -> Value:
    """Return the array marked so that a write is refused. Whether it reaches the frame depends on pandas."""
    return run.machine.cases(array, lambda each: Atom(dataclasses.replace(held(each), is_shared=True)))


def array_of_column(run: Run, column: Column, origin: Series | None = None) -> Value:
    if people_of(run, column.index):
        return new_series(run, column.changed(is_array=True, name=None), origin)
    made = _array(run, [column], (1,), None)
    return _read_only(run, made) if origin else made


def array_of_frame(run: Run, frame: Frame) -> Value:
    given = list(frames.fixed_columns(run, frame).values())
    return _read_only(run, _array(run, given, (1, len(given)), people_of(run, frame.index)))


def view_as_array(run: Run, frame: Frame) -> Value:
    """Return `frame.values`. It may share the frame's memory, so later changes in place are refused."""
    array = array_of_frame(run, frame)
    if frames.may_be_one_block(run, frame):
        run.state(arrays.SharedColumns).objects += map(held, options_of(*(e.value for e in frame.entries)))
    return array


def as_operand(run: Run, value: Value) -> Value:
    """Return an array of one cell as a column of a frame with one row, and any other value as it is."""

    def convert(option: Value) -> Value:
        array = held(option, Array)
        if not array or array.people or array.shape != (1,):
            return option
        cell = cells.stored(run, arrays.cells_of(run.machine, array)[0])
        return new_series(run, Column(columns.one_row(run.terms), cell, is_array=True))

    return (
        run.machine.cases(value, convert) if any(held(each, Array) for each in options_of(value)) else value
    )


def filled_like(run: Run, column: Column, fill: Value) -> Value | None:
    """Return `np.full_like` of a column whose integers other rows may make floats, and None for any other."""
    if column.looseness is not Looseness.NUMBERS:
        return None

    def filled(cell: Value, new: Value) -> Value:
        return dtypes.as_dtype(run.machine, new, dtypes.dtype_of(cell))

    held_cells = new_series(run, column.changed(cell=columns.as_held(run, column), is_array=True))
    return columns.map_cells(run, [held_cells, fill], filled)


def columns_of_array(run: Run, value: Value) -> tuple[Index | None, list[Value]] | None:
    """Return the rows of a table with one for each person, or None for a single row, and the row's cells."""
    array = held(value, Array)
    if not array or array.ndim != 2 or array.shape[0] != 1:
        return None
    people = array.people and columns.column_of(run, array.people)
    if array.people and not people:
        return None
    return people.index if people else None, arrays.cells_of(run.machine, array)


def _values(run: Run, value: Value) -> Value:
    if frame := held(value, Frame):
        return view_as_array(run, frame)
    return array_of_column(run, held(value).read(), held(value))


def _to_numpy(run: Run, value: Value) -> Value:
    def convert(run: Run, /, dtype: Value = NONE, copy: Value | None = None) -> Value:
        is_copied = methods.option(copy, False, True)
        if held(value, Frame):
            made = _values(run, value)
            return made if is_atom(dtype, None) else arrays.as_array(run, made, dtypes.read_dtype(dtype))
        column = held(value).read()
        if not is_atom(dtype, None):
            column = held(conversions.astype(run, column.changed(is_array=True), dtype)).read()
        return array_of_column(run, column.changed(categories=None), None if is_copied else held(value))

    return Atom(ModeledMethod("to_numpy", convert))


for _members in (OF_COLUMNS, OF_FRAMES):
    _members.properties |= {"values": _values, "to_numpy": _to_numpy}


@OF_COLUMNS.method("reshape")
def _reshape(run: Run, column: Column, /, *shape: Value) -> Value:
    vector = arrays.as_array(run, new_series(run, column))
    return run.call(run.get_attribute(vector, "reshape"), shape)


OF_COLUMNS.method("ravel", "flatten")(lambda run, column, /: array_of_column(run, column))
OF_FRAMES.method("dot")(
    lambda run, frame, /, other: _labeled(
        run, frame, run.binary("@", array_of_frame(run, frame), other), other
    )
)


def _labeled(run: Run, frame: Frame, product: Value, weights: Value) -> Value:
    if not (held(weights, Array) or arrays.is_sequence(run, weights)):
        raise unsupported("`dot` with anything but a list or an array", "pass `weights.values`")
    return new_series(run, frames.as_column(run, frame.index, product))
