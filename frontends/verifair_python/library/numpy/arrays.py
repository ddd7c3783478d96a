"""Small NumPy arrays, whose shapes are fixed and whose cells are symbolic.

The cells lie in a flat storage, and a real array of integers says which of them stands at each place. NumPy
itself indexes, reshapes and broadcasts those positions, so shapes, errors and views are its own.

An array with a row for each person, such as `frame[columns].values`, is held as the one row that is being
checked. Its first axis has length 1 here, and whatever would tell that from the truth is refused.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from verifair.ir.terms.limits import check_count
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import is_numpy
from verifair.ir.values.symbolic import (
    Atom,
    Items,
    Value,
    alternatives,
    holds_for,
    is_scalar,
    items,
    members_of,
    one_of,
    options_of,
    type_of,
)
from verifair.runtime.errors import ReadsOtherRows, VerifairError, unsupported
from verifair.semantics import numbers
from verifair.semantics.boxed_types import each_unboxed, unboxed
from verifair.semantics.machine import Cell, Machine
from verifair.semantics.numpy_scalars import kind_of
from verifair_python.library.numpy import dtypes
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.objects import iteration
from verifair_python.objects.handlers import handler_of, unwrapped
from verifair_python.objects.kinds import Foreign, IntegerRange, Unmodeled, held
from verifair_python.objects.run import Run

ONE_ROW = "build one row, as in pandas.DataFrame([{...}]) or [[...]]"
EVERYONE = Atom(Unmodeled())  # stands for the people where they come as plain vectors, and in no frame
Result = TypeVar("Result")


@dataclass
class Array(Foreign):
    """An array, or a view of one. Build it with `new_array` or `as_array`, and read it with `cells_of`."""

    storage: Cell  # holds a tuple of values, which are converted to `dtype` only when they are read
    positions: Any  # a real array of indexes into the storage, with this array's shape and layout
    dtype: type
    # Where a Python int was too large for `dtype`, so that NumPy chose another. A model reads the same
    # numbers either way, so only other uses give up there.
    unfit: Term | None = None
    people: Value | None = None  # if there is a row for each person, a column of those same people
    is_shared: bool = False  # whether it existed before the call

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.positions.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(self.positions.size)

    def stored(self, positions: Any = None) -> list[Value]:
        """Return the unconverted values at these positions, which are by default all of the array's."""
        entries = self.storage.value.entries  # type: ignore[union-attr]
        wanted = self.positions if positions is None else positions
        return [entries[position].value for position in wanted.ravel().tolist()]


@dataclass
class Iterated:
    """The storage of the arrays that a run has iterated over. A loop takes all their cells at its start.

    So does a tensor or an encoder that shares an array's memory.
    """

    storages: set[Cell] = dataclasses.field(default_factory=set)


@dataclass
class SharedColumns:
    """The columns that share their memory with an array, which would miss a change to one of them."""

    objects: list[object] = dataclasses.field(default_factory=list)


def viewed(run: Run, array: Array, positions: Any) -> Value:
    """Return the array at these positions, as a column if it has one entry for each person."""
    made = rearranged(run, array, positions)
    result = settled(run, made)
    if array.people and made.obj.storage is array.storage:
        run.state(SharedColumns).objects += map(held, options_of(result, array.people))
    return result


def other_rows(what: str) -> VerifairError:
    """Return the refusal of an operation whose result for one person depends on the other people."""
    return unsupported(
        f"{what}, which reads other rows,", "compute it beforehand, and pass it in", ReadsOtherRows
    )


@dataclass
class WeightedSums:
    """The products of a vector with fixed weights. If its items were columns, `x.dot(w)` would not fit."""

    terms: set[Term] = dataclasses.field(default_factory=set)


def may_be_people(array: Array) -> bool:
    """Return whether the array has a row for each person, or is a single value that may stand for a column.

    Code takes the mean or the like of an input only if callers pass it an array of people.
    """
    return bool(array.people) or not array.ndim


def is_column(value: Value) -> bool:
    """Return whether the value may be a column of the people, which is held as one person's cell."""
    return any(unwrapped(option) is not option for option in options_of(value))


def by_numpy(run: Run, compute: Callable[[], Result]) -> Result:
    """Return what NumPy computes from positions or samples. The program raises what NumPy raises."""
    try:
        return compute()
    except (IndexError, TypeError, ValueError) as error:
        run.machine.throw(type(error))


def numbered(layout: Any) -> Any:
    """Return the positions of new storage, for an array with the shape and memory order of `layout`."""
    numpy = real_numpy()
    check_count(layout.size)
    positions = numpy.empty_like(layout, dtype=numpy.intp)
    positions[...] = numpy.arange(layout.size).reshape(layout.shape)
    return positions


def new_array(
    run: Run, cells: Sequence[Value], dtype: type, shape: Any = None, people: Value | None = None
) -> Atom:
    """Return a new array of these cells, which are listed row by row and must be values of `dtype`.

    `shape` is a tuple, or a real array whose shape and memory order to take. By default it is a vector.
    """
    numpy = real_numpy()
    if not isinstance(shape, numpy.ndarray):
        shape = numpy.empty(len(cells) if shape is None else shape, bool)
    storage = run.machine.new_cell(items(run.terms, tuple, cells))
    return Atom(Array(storage, numbered(shape), dtype, people=people))


def check_fit(machine: Machine, array: Array) -> None:
    """Give up on the inputs for which the real array has another type than this one."""
    if array.unfit is not None:
        machine.give_up_if(array.unfit, dtypes.TOO_LARGE)


def cells_of(machine: Machine, array: Array, positions: Any = None) -> list[Value]:
    """Return the cells row by row: NumPy scalars, or the objects themselves for the type `object`."""
    check_fit(machine, array)
    if kind_of(array.dtype) == "O":
        return array.stored(positions)
    return [dtypes.as_dtype(machine, value, array.dtype) for value in array.stored(positions)]


def rearranged(run: Run, array: Array, positions: Any) -> Atom:
    """Return the array with these positions: a view if NumPy made them as a view, and otherwise a copy."""
    if real_numpy().may_share_memory(positions, array.positions):
        return Atom(dataclasses.replace(array, positions=positions))
    storage = run.machine.new_cell(items(run.terms, tuple, array.stored(positions)))
    return Atom(dataclasses.replace(array, storage=storage, positions=numbered(positions), is_shared=False))


def converted(run: Run, array: Array, dtype: type) -> Atom:
    """Return a copy of the array with another type."""
    cells = [dtypes.as_dtype(run.machine, cell, dtype) for cell in cells_of(run.machine, array)]
    return new_array(run, cells, dtype, array.positions, array.people)


def write(run: Run, array: Array, changes: dict[int, Value]) -> None:
    """Store new cells, by their positions."""
    if array.is_shared:
        run.heap.check_may_outlive("a module-level or enclosing array")
        raise unsupported("changing a module-level array", "build it in one statement, or in a function")
    if (
        array.people not in (None, EVERYONE) or kind_of(array.dtype) == "U"
    ):  # a column is a copy; text has a width
        raise unsupported("changing an array of text, or one with a row for each person,", "use `np.where`")
    if array.storage in run.state(Iterated).storages:
        raise unsupported("changing an array that a loop, a tensor or an encoder has read", "change a copy")
    check_fit(run.machine, array)
    old = members_of(array.storage.value)  # type: ignore[arg-type]
    new = (changes.get(position, value) for position, value in enumerate(old))
    run.machine.write(array.storage, items(run.terms, tuple, new))


def as_column(run: Run, people: Value, cell: Value) -> Value:
    """Return the column that holds this cell, for the same people as the column `people`."""
    if people is EVERYONE:
        made = of_cells(run, [cell], (1,), people)
        return run.machine.cases(made, lambda option: converted(run, held(option), held(option).dtype))
    plain = each_unboxed(run.machine, cell) if is_text_cell(cell) else cell
    column = handler_of(people).map(run, [people], lambda _: plain)
    assert column is not None
    return without_labels(run, column)


def without_labels(run: Run, value: Value) -> Value:
    """Return a Series or a frame as an array, and any other value as it is."""
    return run.machine.cases(value, lambda option: handler_of(option).to_array(run, option) or option)


def is_text_cell(cell: Value) -> bool:
    return any(is_numpy(option) and option.terms[0].sort is str for option in options_of(cell))


def settled(run: Run, value: Value) -> Value:
    """Return a vector with an entry for each person as a column, and any other value as it is."""
    array = held(value, Array)
    if array and array.people not in (None, EVERYONE) and array.ndim == 1:
        return as_column(run, array.people, cells_of(run.machine, array)[0])
    return value


def is_sequence(run: Run, value: Value) -> bool:
    """Return whether the value is a list, tuple or range, which NumPy takes for an array."""
    return isinstance(run.heap.content(value), Items) or held(value, IntegerRange) is not None


def fixed_items(run: Run, value: Value) -> list[Value] | None:
    """Return the items of an array, list, tuple or range of fixed length, or None for any other value."""
    if array := held(value, Array):
        if array.people or not array.ndim:
            return None
        if array.ndim == 1:
            return cells_of(run.machine, array)
        return [rearranged(run, array, row) for row in array.positions]
    steps = held(value, IntegerRange)
    is_fixed_range = steps and steps.start.is_const and steps.stop.is_const
    content = Items(tuple, iteration.collect(run, value)) if is_fixed_range else run.heap.content(value)
    return members_of(content) if isinstance(content, Items) and content.definite else None


def as_array(run: Run, value: Value, dtype: type | None = None) -> Value:
    """Return `numpy.asarray(value, dtype)`. It is a `Choice` of arrays if an input decides the type."""

    def convert(option: Value) -> Value:
        if array := held(option, Array):
            return option if dtype in (None, array.dtype) else converted(run, array, dtype or array.dtype)
        if is_column(option):
            return of_columns(run, [option], dtype, (1,))
        if table := handler_of(content := run.heap.content(option)).to_array(run, content):
            return as_array(run, table, dtype)
        shape, cells = _unnested(run, option, dtype)
        if dtype is None:
            return of_cells(run, cells, shape)
        if kind_of(dtype) == "O":
            for cell in options_of(*cells):
                dtypes.dtype_of(cell)
            return new_array(run, cells, dtype, shape)
        if kind_of(dtype) in "iu":  # here a NumPy integer that does not fit may raise, and not wrap
            cells = [each_unboxed(run.machine, cell) for cell in cells]
        return new_array(run, [dtypes.as_dtype(run.machine, cell, dtype) for cell in cells], dtype, shape)

    return run.machine.cases(value, convert)


def with_arrays(run: Run, values: Sequence[Value], body: Callable[..., Value | None]) -> Value:
    """Return what `body` gives for the values, each of which it gets as an `Array`."""
    arrays = [as_array(run, value) for value in values]
    return run.machine.all_cases(arrays, lambda chosen: body(*map(held, chosen)))


def _unnested(run: Run, value: Value, dtype: type | None) -> tuple[tuple[int, ...], list[Value]]:
    """Return the shape and the cells of nested sequences."""
    if is_column(value) or any(getattr(held(each, Array), "people", None) for each in options_of(value)):
        raise unsupported("an array whose rows are columns of the people", "use `np.column_stack`")
    if array := held(value, Array):
        if dtype is None and (kind_of(array.dtype) == "O" or not array.size):
            raise unsupported("a list of arrays that are empty or hold objects", "use `np.vstack`")
        cells = cells_of(run.machine, array)
        are_objects = dtype is not None and kind_of(dtype) == "O" and array.ndim
        return array.shape, [each_unboxed(run.machine, cell) for cell in cells] if are_objects else cells
    if not any(is_sequence(run, each) or held(each, Array) for each in options_of(value)):
        return (), [value]
    if (parts := fixed_items(run, value)) is None:
        raise unsupported("an array whose shape depends on an input", "give it a fixed length")
    inner = [_unnested(run, part, dtype) for part in parts]
    if len(shapes := {shape for shape, _ in inner}) > 1:
        raise unsupported("an array whose rows differ in length")
    return (len(parts), *next(iter(shapes), ())), [cell for _, cells in inner for cell in cells]


def of_cells(run: Run, cells: list[Value], shape: Any = None, people: Value | None = None) -> Value:
    """Return a new array of these values, with the type that NumPy infers from them.

    It branches on which types are present, and not on each cell's, so many cells make few branches.
    """
    terms, machine, numpy = run.terms, run.machine, real_numpy()
    options = [pair for cell in cells for pair in alternatives(terms, cell)]
    found = {dtypes.dtype_of(option): None for _, option in options}
    widest_first = sorted(
        found, key=lambda each: ("OUfiub".index(kind_of(each)), -numpy.dtype(each).itemsize)
    )

    def is_there(dtype: type) -> Term:
        return terms.or_(*(holds_for(terms, c, lambda o: dtypes.dtype_of(o) is dtype) for c in cells))

    def choose(chosen: list[type], rest: list[type]) -> Value:
        if not rest:
            return build(dtypes.promoted(chosen) if chosen else numpy.float64)
        if chosen and dtypes.promoted([*chosen, rest[0]]) is dtypes.promoted(chosen):
            return choose(chosen, rest[1:])
        present = is_there(rest[0]) if chosen or rest[1:] else terms.true
        with_it = functools.partial(choose, [*chosen, rest[0]], rest[1:])
        return machine.branch(present, with_it, lambda: choose(chosen, rest[1:]))

    def build(dtype: type) -> Value:
        possible = [_possible_part(run, cell) for cell in cells]
        if kind_of(dtype) == "U":
            possible = [dtypes.as_dtype(machine, cell, dtype) for cell in possible]
        made = new_array(run, possible, dtype, shape, people)
        if kind_of(dtype) != "O":
            integers = [(guard, o) for guard, o in options if isinstance(o, Term) and o.sort is int]
            made.obj.unfit = terms.or_(
                *(terms.and_(guard, dtypes.outside(machine, o, numpy.int64)) for guard, o in integers)
            )
        return made

    return choose([], widest_first)


def _possible_part(run: Run, value: Value) -> Value:
    """Return the value without the alternatives that the branches taken so far rule out."""
    options = alternatives(run.terms, value)
    possible = [pair for pair in options if run.machine.decide(pair[0]) is not run.terms.false]
    return value if len(possible) in (0, len(options)) else one_of(run.terms, possible)


def holds_objects(column: Value) -> bool:
    """Return whether a column may hold anything but numbers, so that NumPy sees the type `object`."""
    cells = options_of(*map(unwrapped, options_of(column)))
    return not all(isinstance(plain := unboxed(cell), Term) and plain.sort is not str for cell in cells)


def count_people(run: Run, people: Value) -> Term:
    """Return how many people a column has."""
    if people is EVERYONE:
        raise other_rows("the length of an array with a row for each person")
    return iteration.size(run, people)


def same_people(run: Run, everyone: list[Value]) -> Value:
    """Return the first of these columns, and refuse them unless all are of the same people."""
    first = everyone[0]
    for other in everyone[1:]:
        if (other is EVERYONE) != (first is EVERYONE):
            raise other_rows("matching an array up with a column of a frame")
        if other is not first:  # their handler refuses columns whose rows may differ
            handler_of(first).map(run, [first, other], lambda *_: run.terms.true)
    return first


def of_columns(run: Run, columns: list[Value], dtype: type | None, shape: tuple[int, ...]) -> Value:
    """Return an array with a row for each person, whose cells come from these columns."""
    if dtype is None and any(map(holds_objects, columns)):
        dtype = real_numpy().object_
    same_people(run, columns)
    shows_its_dtype = dtype is None or kind_of(dtype) in "UO"
    cells = [unwrapped(handler_of(c).in_each_dtype(run, c) if shows_its_dtype else c) for c in columns]
    if dtype is None:
        return of_cells(run, cells, shape, columns[0])
    cells = [dtypes.as_dtype(run.machine, cell, dtype) for cell in cells]
    return new_array(run, cells, dtype, shape, columns[0])


def model_row(run: Run, table: Value) -> list[Value]:
    """Return the Python values that a trained model reads from an array or a nested list of one row."""
    if array := held(table, Array):
        is_one_row = array.ndim == 2 and array.shape[0] == 1
    else:
        row = only_row(fixed_items(run, table))
        is_one_row = not (array := held(row, Array)) or (array.ndim == 1 and not array.people)
    if not is_one_row:
        raise unsupported("a table of anything but one row", ONE_ROW)

    def plain(option: Value) -> Value:
        if (array.dtype if array else type_of(option)).__name__ == "float32":
            raise unsupported("passing float32 to a model, which may then compute in it,", "use `float`")
        if isinstance(cell := unboxed(option), Term) and array and kind_of(array.dtype) in "iuf":
            return numbers.as_int(run.terms, cell)
        return cell

    values = array.stored() if array else fixed_items(run, row)
    return row_cells(values and [run.machine.cases(value, plain) for value in values])


def row_cells(values: list[Value] | None) -> list[Value]:
    """Return the values as the cells of a row. Refuse them unless all are scalars."""
    if values is None or not all(map(is_scalar, values)):
        raise unsupported("a table of anything but one row of fixed length", ONE_ROW)
    return values


def only_row(values: list[Value] | None) -> Value:
    """Return the one row of a table. Refuse any other number of rows."""
    if values is None or len(values) != 1:
        raise unsupported("a table of anything but one row", ONE_ROW)
    return values[0]
