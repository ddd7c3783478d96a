"""A Series that is one row: an input, a row of a frame, or a Series that the program builds from a dict.

It is held as a dict. Its cells are NumPy's scalars, or Python's if it holds objects.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, cast

from verifair.calling.contract import RowForm
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import is_numpy
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Entry,
    OpenKeys,
    SymbolicDict,
    Value,
    alternatives,
    is_atom,
    is_constant,
    is_open,
    merge,
    one_of,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import containers, numbers, operators
from verifair.semantics.boxed_types import each_unboxed, unboxed
from verifair.semantics.machine import Cell
from verifair_python.library.pandas import cells
from verifair_python.library.pandas.columns import Series
from verifair_python.library.pandas.methods import Members, bound
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.kinds import UNKNOWN_TEXT, BuiltinMethod, Foreign, ModeledMethod, held
from verifair_python.objects.run import Run

OF_ROWS = Members()
# A Series differs from a dict in what needs all its keys, such as iteration. This placeholder, which never
# learns a key, has those operations refused.
_NO_OTHER_KEYS = Atom(OpenKeys("a Series", lambda key, may_miss: None))


class PandasRow(Cell):
    """A Series that is one row. It holds a dict of its cells."""

    __slots__ = ("form", "has_objects", "label", "views")

    def __init__(self, form: RowForm, label: Value | None, has_objects: Cell) -> None:
        super().__init__()
        self.form, self.label = form, label
        self.has_objects = has_objects  # holds the condition that a write has made objects of a row of floats
        # In pandas 2, a row of a frame with one dtype shares its memory. These are views of those columns.
        self.views: dict[Value, list[Series]] = {}

    def views_at(self, key: Value | None) -> list[Series]:
        """Return the views that a key may reach, which are all of them unless it is a constant."""
        is_fixed = key is not None and is_constant(key, str)
        return [view for name, each in self.views.items() for view in each if name is key or not is_fixed]

    def check_agrees_with_frame(self, key: Value | None = None) -> None:
        """Refuse to read a cell that has been changed through the frame since the row was taken."""
        for view in self.views_at(key):
            view.read(only_moves=True)


def as_cell(run: Run, form: RowForm, value: Value) -> Value:
    """Return the value as a row of this form gives it back, such as a NumPy scalar."""

    def converted(option: Any) -> Value:
        if form is RowForm.FLOAT_SERIES and is_numpy(option):
            option = option.terms[0]
        if not (form.has_numpy_cells and operators.is_number(option)):
            return option  # type: ignore[no-any-return]
        return cells.boxed(numbers.as_float(run.machine, option) if form is RowForm.FLOAT_SERIES else option)

    return one_of(run.terms, [(guard, converted(option)) for guard, option in alternatives(run.terms, value)])


def new_row(run: Run, form: RowForm, entries: Iterable[Entry], label: Value | None = None) -> Atom:
    """Return a new Series with these cells. `label` is its `name`, if it is a row of a frame."""
    listed = tuple(entries)
    if not any(map(is_open, listed)):
        listed = (Entry(run.terms.true, NONE, _NO_OTHER_KEYS), *listed)
    cell = PandasRow(form, label, run.machine.new_cell(run.terms.false))
    run.machine.write(cell, SymbolicDict(dict, listed))
    return Atom(cell)


def row_table(run: Run, row: Value) -> SymbolicDict:
    """Return the cells of a Series as a dict, with a placeholder only if some keys are still unknown."""
    content: Any = run.heap.content(row)
    return SymbolicDict(dict, tuple(entry for entry in content.entries if entry.key is not _NO_OTHER_KEYS))


@OF_ROWS.method("to_dict")
def _to_dict(run: Run, row: Value, /) -> Value:
    def native(cell: Value) -> Value:
        return NONE if is_atom(cell, cells.pandas().NA) else each_unboxed(run.machine, cell)

    entries = (
        entry if is_open(entry) else entry._replace(value=run.machine.cases(entry.value, native))
        for entry in row_table(run, row).entries
    )
    return run.heap.new(SymbolicDict(dict, tuple(entries)))


@OF_ROWS.method("copy")
def _copy(run: Run, row: Value, /) -> Value:
    made = new_row(run, held(row).form, row_table(run, row).entries, held(row).label)
    run.machine.write(made.obj.has_objects, held(row).has_objects.value)
    return made


def _write_among_floats(run: Run, row: PandasRow, key: Value, new: Value) -> None:
    """Write into a row of floats. Anything but a number turns all its cells into Python's objects."""
    machine, terms = run.machine, run.terms

    def write(cell: Value) -> None:
        run.heap.write(row, containers.with_key(machine, run.heap.read(row), key, cell))  # type: ignore[arg-type]

    def is_there() -> Term:
        return terms.or_(*containers.matching_entries(machine, run.heap.read(row), key).values())  # type: ignore[arg-type]

    def among_objects(cell: Value) -> None:
        write(merge(terms, is_there(), cell, each_unboxed(machine, cell)))

    def among_floats(cell: Value) -> None:
        machine.give_up_if(terms.const(is_atom(cell, None)), "a row of floats can make NaN of None")
        if isinstance(plain := unboxed(cell), Term) and plain.sort in (int, float):
            return write(as_cell(run, row.form, cell))
        if cells.is_pandas_3():
            machine.throw_if(is_there(), TypeError)
        table: Any = run.heap.read(row)
        entries = (each._replace(value=each_unboxed(machine, each.value)) for each in table.entries)
        run.heap.write(row, SymbolicDict(dict, tuple(entries)))
        machine.write(row.has_objects, terms.true)
        return among_objects(cell)

    machine.branch(
        cast(Term, row.has_objects.value),
        lambda: among_objects(new),
        lambda: machine.cases(new, among_floats),
    )


@dataclass
class _Keys(Foreign):
    """The index of a row, which can only be asked for a name."""

    row: Value


@handles(_Keys)
class _KeysHandler(TypeHandler):
    def contains(self, run: Run, value: Value, wanted: Value) -> Value:
        return run.compare("in", wanted, held(value).row)


class PandasHandler(TypeHandler):
    """The behavior that every Series and data frame shares: no truth value, and unknown text."""

    def class_of(self, value: Value) -> type:
        return cast(type, cells.pandas().Series)

    def truth(self, run: Run, value: Value) -> Term:
        run.probes.needs_single_values = True
        run.machine.throw(ValueError)

    def to_text(self, run: Run, value: Value, convert: Callable[[Any], str]) -> Value:
        return UNKNOWN_TEXT


@handles(PandasRow)
class _RowHandler(PandasHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value:
        """Return a method of a Series, or else the cell of that name."""
        row, content = held(value), run.heap.content(value)
        assert isinstance(content, SymbolicDict)
        row.check_agrees_with_frame(
            None if name in ("get", "pop", *OF_ROWS.methods) else run.terms.const(name)
        )
        if name in ("get", "pop"):
            return Atom(BuiltinMethod(value, dict, name))
        if name in OF_ROWS.methods:
            return bound(name, functools.partial(OF_ROWS.call, run, name, value))
        if name == "name" and row.label:
            return cast(Value, row.label)
        if name in ("index", "keys"):
            keys = Atom(_Keys(value))
            return keys if name == "index" else Atom(ModeledMethod(name, lambda run: keys))
        if hasattr(self.class_of(value), name):
            raise unsupported(
                f"`{name}` of {row.form.value}", f'to read a column of that name, write ["{name}"]'
            )
        found, cell = containers.lookup(run.machine, content, run.terms.const(name))
        run.machine.throw_if(run.terms.not_(found), AttributeError)
        return cell

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        table = row_table(run, value)
        if cells.sorts_in(key) & {int} and not any(map(is_open, table.entries)):
            raise unsupported("reading a row by position", "use the column's name")
        if not cells.is_single(key):
            raise unsupported("selecting several cells of a row", "read each cell by its name")
        held(value).check_agrees_with_frame(key)
        return None

    def set_item(self, run: Run, value: Value, key: Value, new: Value) -> bool:
        """Mark the frame's column as changed through a view, and leave a plain write to the dict."""
        for view in held(value).views_at(key):
            view.write(run, view.read(is_strict=False).changed(), is_own_row=True)
        if is_of_floats := held(value).form is RowForm.FLOAT_SERIES:
            _write_among_floats(run, held(value), run.heap.key(key), new)
        return is_of_floats

    def set_attribute(self, run: Run, value: Value, name: str, new: Value) -> bool:
        table, key = row_table(run, value), run.terms.const(name)
        if not any(
            is_open(each) or (each.key is key and each.guard is run.terms.true) for each in table.entries
        ):
            raise unsupported(
                f"setting the attribute `{name}` of a row, which adds no cell,", f'write ["{name}"]'
            )
        run.set_item(value, key, new)
        return True

    def binary(self, run: Run, symbol: str, left: Value, right: Value) -> Value:
        raise unsupported(f"`{symbol}` on a whole row", "read each cell by its name")

    compare = binary

    def stored(self, run: Run, value: Value, new: Value) -> Value:
        form = held(value).form
        if form is RowForm.SERIES and held(value).label:
            # A row of integers becomes one of floats or objects, and so do its other cells.
            run.machine.give_up_if(
                run.terms.const(cells.sorts_in(new) != {int}), "a row can change its dtype"
            )
            return cells.stored(run, new)
        return new
