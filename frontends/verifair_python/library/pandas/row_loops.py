"""Loops over the rows of a frame, and `apply`. The body runs once, for the row that is followed.

That is right only if no row leaves anything for a later one. So the body is first rehearsed, to find what it
writes. Each such variable or object is then marked as left by another row, before the body and again after
it, and reading it is refused. If the second run reads none of them, it cannot depend on earlier rows, and
takes the same steps as the rehearsal. An empty list may be appended to, and becomes a `RowList`.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from verifair.calling.contract import RowForm
from verifair.ir.program.interface import Container
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Entry,
    Items,
    Value,
    holds_for,
    merge,
    options_of,
    present,
    walk,
)
from verifair.runtime.errors import unsupported
from verifair.semantics.boxed_types import each_unboxed
from verifair.semantics.machine import Cell
from verifair_python.library.pandas import cells, columns, frames, kept_cells, nullable, other_rows, rows
from verifair_python.library.pandas.cells import Looseness
from verifair_python.library.pandas.columns import Column, Index, RowLoops, Storage
from verifair_python.library.pandas.frames import Frame
from verifair_python.library.pandas.other_rows import OTHER_ROWS, reads_other_rows
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.heap import Heap
from verifair_python.objects.kinds import FROM_ANOTHER_ROW, UNKNOWN_TEXT, Feed, Foreign, ModeledMethod, held
from verifair_python.objects.run import Run

_ONE_AT_A_TIME = "let each row's result depend on that row alone"


@dataclass
class RowLabel(Foreign):
    """The label or the position of the followed row, inside a loop. It can only be used as an index."""

    index: Index
    is_position: bool = False


RowLabel.__name__ = f"row's label, which depends on {OTHER_ROWS}"  # as messages name it


@handles(RowLabel)
class _LabelHandler(TypeHandler):
    def to_text(self, run: Run, value: Value, convert: Callable[[Any], str]) -> Value:
        return UNKNOWN_TEXT


@dataclass
class RowList(Foreign):
    """The content of a list to which each row appends at most one item."""

    index: Index
    own: Cell  # holds a list of what the followed row has appended
    is_growing: bool


RowList.__name__ = f"list that also holds {OTHER_ROWS}"


@handles(RowList)
class _RowListHandler(TypeHandler):
    def to_array(self, run: Run, value: Value) -> Value | None:
        if not (column := column_of_items(run, value)):
            return None
        if str in cells.sorts_in(column.cell) and any(map(cells.number_in, options_of(column.cell))):
            # One text in any row makes text of every number.
            raise reads_other_rows("the dtype of an array of text and numbers", "use `pd.Series`")
        return columns.new_series(run, column)

    def size(self, run: Run, value: Value) -> Term:
        raise reads_other_rows("the length of a list with items from each row", _ONE_AT_A_TIME)

    def container(self, value: Value) -> Container | None:
        return None if held(value).index.is_alone else held(value).index.described("a list", has_labels=False)

    def as_result(self, heap: Heap, value: Value) -> Value:
        own: Value = held(value).own.value
        return own

    def feed(self, run: Run, value: Value) -> Feed:
        index, item = cast(tuple[Index, Value], row_items(run, value))
        return row_feed(run, index, lambda: item)

    def attribute(self, run: Run, value: Value, name: str) -> Value:
        growing: RowList = held(value)
        if name != "append" or not growing.is_growing:
            raise reads_other_rows(f"`{name}` of a list with an item for each row", _ONE_AT_A_TIME)

        def append(run: Run, item: Value, /) -> None:
            if any(held(part, (columns.Series, Frame)) for part in walk(item)):
                raise reads_other_rows("appending a whole column or frame for each row", _ONE_AT_A_TIME)
            before: Any = growing.own.value
            run.machine.write(growing.own, Items(list, (*before.entries, Entry(run.terms.true, item))))

        return Atom(ModeledMethod(name, append))


def list_of_rows(run: Run, index: Index, item: Value) -> Value:
    """Return a new list with one item for each row."""
    own = Items(list, present([Entry(index.kept, item)]))
    if index.is_alone:
        return run.heap.new(own)
    return Atom(run.machine.new_cell(Atom(RowList(index, run.machine.new_cell(own), is_growing=False))))


def row_items(run: Run, value: Value) -> tuple[Index, Value] | None:
    """Return the rows of a list that a loop has filled, and the followed row's item. None for other values.

    Inputs for which the row has appended no item or several are given up, since later items would shift.
    """
    found = held(run.heap.content(value), RowList)
    if not found:
        return None
    if found.is_growing:
        raise reads_other_rows("a list that a loop over the rows is filling", _ONE_AT_A_TIME)
    terms, item, count = run.terms, None, run.terms.const(0)
    for guard, appended, _ in found.own.value.entries:
        item = merge(terms, guard, appended, item) if item else appended
        count = terms.add(count, terms.indicator(guard))
    is_shifted = terms.and_(found.index.kept, terms.not_(terms.eq(count, 1)))
    run.machine.give_up_if(is_shifted, f"a row may not append exactly one item, which shifts {OTHER_ROWS}")
    return found.index, item or NONE


def column_of_items(run: Run, value: Value) -> Column | None:
    """Return the column of a list with a single value for each row, or None for any other value."""
    if not (found := row_items(run, value)):
        return None
    index, item = found
    return columns.computed(run, Column(index, item, is_array=True), lambda: item)


def for_each_row(run: Run, index: Index, body: Callable[[], Value | None]) -> Value:
    """Run the body for the followed row, and return its value. Refuse if one row can affect another."""
    machine, heap, loops = run.machine, run.heap, run.state(RowLoops)
    if index.is_alone:
        return columns.on_kept_row(run, index, body)
    if loops.depth:
        raise reads_other_rows("a loop over the rows inside another", _ONE_AT_A_TIME)
    loops.depth += 1
    try:
        with heap.journal() as named:
            written, leaves_early = machine.rehearse(lambda: columns.on_kept_row(run, index, body))
        carried = [cell for cell in written if not (isinstance(cell, Storage) and not cell.is_alone)]
        if leaves_early:
            raise reads_other_rows("leaving a loop over the rows early", _ONE_AT_A_TIME)
        if any(cell not in named or isinstance(cell, Storage) for cell in carried):
            raise reads_other_rows("counting or combining the items of a column", _ONE_AT_A_TIME)
        lists = {cell: machine.new_cell(cell.value) for cell in carried if _is_empty_list(cell.value)}

        def mark(is_growing: bool) -> None:
            for cell in carried:
                heap.write(
                    cell, Atom(RowList(index, lists[cell], is_growing)) if cell in lists else FROM_ANOTHER_ROW
                )

        heap.has_rows = True
        mark(is_growing=True)
        result = columns.on_kept_row(run, index, body)
        _fill_new_columns(run)
        mark(is_growing=False)
        return result
    finally:
        loops.depth -= 1


def _fill_new_columns(run: Run) -> None:
    """Add each column that some rows create in a loop. Another row may do so where this one has not."""
    terms, created = run.terms, run.state(RowLoops).new_columns
    for frame, name in dict.fromkeys(created):
        exists = terms.or_(*(each.guard for each in frame.entries if each.key is terms.const(name)))
        if run.machine.decide(exists) is not terms.true:
            elsewhere = other_rows.in_another_row(run, f"whether the column `{name}` exists")
            empty = Column(frame.index, cells.nan(terms))
            add = functools.partial(frames.set_column, run, frame, name, empty, is_own_row=True)
            run.machine.when(terms.and_(terms.not_(exists), elsewhere), add)
    created.clear()


def _is_empty_list(content: Value) -> bool:
    return isinstance(content, Items) and content.cls is list and not content.entries


def row_feed(run: Run, index: Index, item: Callable[[], Value]) -> Feed:
    """Return the feed that gives `item()` for each row."""

    def feed(visit: Callable[[Value], object]) -> None:
        def body() -> None:
            visit(item())

        for_each_row(run, index, body)

    return feed


def as_item(run: Run, column: Column) -> Value:
    """Return the cell as iteration and `apply` give it: a Python value, unless it is from an array."""
    if kept_cells.kept_in(column.cell):
        if any(held(option, kept_cells.NullableCell) for option in options_of(column.cell)):
            # What they give for a gap, and the dtype of their results, differ between versions of pandas.
            raise kept_cells.nullable_refusal("a loop or a function over its cells")
        return run.machine.cases(column.cell, kept_cells.opened)
    cell = columns.as_held(run, column)
    return (
        cell if column.is_array and column.looseness < Looseness.OBJECTS else each_unboxed(run.machine, cell)
    )


def cell_feed(run: Run, given: Sequence[Column], combine: Callable[..., Value]) -> Feed:
    """Return the feed that gives, for each row, `combine` of its cells in these columns."""
    index = given[0].index
    if any((each.index.order, each.index.kept) != (index.order, index.kept) for each in given):
        raise columns.misaligned()
    return row_feed(run, index, lambda: combine(*(as_item(run, each) for each in given)))


def label_of(run: Run, index: Index) -> Value:
    is_known = index.is_alone and not isinstance(index.labels, columns.ColumnLabels)
    return run.heap.lift(index.labels) if is_known else Atom(RowLabel(index))


def row_of(run: Run, frame: Frame, is_picked: bool = False, is_inferred: bool = False) -> Value:
    """Return the followed row as a Series, whose dtype is the common one of all the columns.

    A row of objects has Python's numbers, unless it `is_picked` with `loc` or `iloc`, which leave them
    NumPy's. `is_inferred` says that pandas looks at the cells to choose the dtype, as `iterrows` does.
    """
    machine, terms = run.machine, run.terms
    found = [(entry, frames.column_in(run, entry, only_moves=True)) for entry in frame.entries]
    label = label_of(run, frame.index)
    certain = [column for entry, column in found if entry.guard is terms.true]
    has_a_number = any(
        all(cells.sort_of(each) in (bool, int) for each in options_of(c.cell)) for c in certain
    )

    def in_form(form: RowForm) -> Value:
        def cell(column: Column) -> Value:
            if form is RowForm.FLOAT_SERIES:
                return cells.as_float(run, column.cell)
            if form is not RowForm.OBJECT_SERIES:
                return column.cell
            if nullable.is_nullable(columns.new_series(run, column)):
                return _nullable_item(run, column, is_picked, may_be_text=is_inferred and not has_a_number)
            if is_inferred and not has_a_number and cells.is_pandas_3():
                columns.give_up_on_none(run, column.cell, terms.true)
            is_numpy = is_picked and column.looseness < Looseness.OBJECTS and column.categories is None
            return (
                columns.as_held(run, column)
                if is_numpy and not kept_cells.kept_in(column.cell)
                else as_item(run, column)
            )

        entries = (entry._replace(value=cell(column)) for entry, column in found)
        row = rows.new_row(run, form, [*frame.placeholders, *entries], label)
        if frames.may_be_one_block(run, frame):
            views = held(frames.view_of_frame(run, frame)).entries
            held(row).views = {each.key: list(map(held, options_of(each.value))) for each in views}
        return row

    if any(held(each, kept_cells.NullableCell) for _, c in found for each in options_of(c.cell)):
        # Text beside numbers makes a row of objects. Otherwise it has a nullable dtype itself.
        sorts = [
            set().union(*(cells.sorts_in(kept_cells.opened(o)) for o in options_of(c.cell))) for c in certain
        ]
        if {str} in sorts and any(each and each <= {bool, int, float} for each in sorts):
            return in_form(RowForm.OBJECT_SERIES)
        if frame.placeholders:
            frames.all_entries(run, frame)
        raise kept_cells.nullable_refusal("a row that does not have both text and numbers")
    if any(map(_holds_text, certain)):
        return in_form(RowForm.OBJECT_SERIES)
    if frame.placeholders and run.guesses.columns:
        frames.all_entries(run, frame)
    classes = {
        getattr(option, "cls", object).__name__ for _, each in found for option in options_of(each.cell)
    }
    is_fixed = all(entry.guard is terms.true and len(options_of(each.cell)) == 1 for entry, each in found)
    if "bool" in classes and len(classes) > 1 and is_fixed:
        return in_form(RowForm.OBJECT_SERIES)
    is_plain = all(each.looseness <= Looseness.NUMBERS and each.categories is None for _, each in found)
    if not (is_plain and (classes <= {"int64", "float64"} or classes == {"bool"})):
        raise unsupported("a row whose dtype is not known", "convert the columns first, with `astype`")

    def of_numbers() -> Value:
        has_float = terms.or_(*(terms.and_(entry.guard, _is_float(run, each)) for entry, each in found))
        if (
            not frame.index.is_alone
            and has_float is not terms.true
            and any(each.looseness for _, each in found)
        ):
            refusal = reads_other_rows("whether a row holds floats", columns.SETTLE_DTYPE)
            has_float = terms.or_(has_float, other_rows.other_dtype(run, refusal))
        forms = (functools.partial(in_form, form) for form in (RowForm.FLOAT_SERIES, RowForm.SERIES))
        return machine.branch(has_float, *forms)

    if not frame.placeholders:
        return of_numbers()
    refusal = unsupported(
        "a row whose dtype depends on columns that are not known", "give the frame's columns with --data"
    )
    has_text = other_rows.other_dtype(run, refusal)
    return machine.branch(has_text, lambda: in_form(RowForm.OBJECT_SERIES), of_numbers)


def _nullable_item(run: Run, column: Column, is_picked: bool, may_be_text: bool) -> Value:
    """Return the cell of a nullable column as a row of objects holds it."""
    if column.least_looseness:
        raise reads_other_rows("whether a cell is an integer or a float", columns.SETTLE_DTYPE)
    present, missing = nullable.masked(run, column)
    if may_be_text and cells.is_pandas_3():
        run.machine.give_up_if(missing, "pandas 3 makes NaN of `pd.NA` in a row that has only text beside it")
    return merge(
        run.terms, missing, Atom(cells.pandas().NA), cells.of_term(present) if is_picked else present
    )


def _holds_text(column: Column) -> bool:
    sorts = cells.sorts_in(column.cell)
    if all(held(option, kept_cells.KeptCell) for option in options_of(column.cell)):
        return True  # its objects have the same effect on the row
    if column.index.is_alone:
        return all(cells.number_in(option) is None for option in options_of(column.cell)) and str in sorts
    return str in sorts


def _is_float(run: Run, column: Column) -> Term:
    return holds_for(run.terms, column.cell, lambda option: cells.sort_of(option) is float)


def tuple_of(run: Run, frame: Frame, with_label: bool) -> Value:
    """Return the followed row as `itertuples` gives it."""
    return Atom(_RowTuple(frame, with_label))


@dataclass
class _RowTuple(Foreign):
    frame: Frame
    has_label: bool


@handles(_RowTuple)
class _RowTupleHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        row: _RowTuple = held(value)
        if name == "Index" and row.has_label:
            return label_of(run, row.frame.index)
        if name.startswith("_") or hasattr(tuple, name):
            return None
        series = frames.series_named(run, row.frame, name, AttributeError)
        return as_item(run, frames.column_in(run, Entry(run.terms.true, series, run.terms.const(name))))
