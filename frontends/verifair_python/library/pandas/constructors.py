"""Builds frames and Series: from one person, from other columns, and by joining frames."""

from typing import Any

from verifair.calling.contract import RowForm
from verifair.ir.terms import ops
from verifair.ir.terms.term import Term, operands
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Entry,
    Items,
    SymbolicDict,
    Value,
    holds_for,
    is_atom,
    is_open,
    items,
    merge,
    options_of,
)
from verifair.runtime.errors import unsupported
from verifair_python.library.numpy import arrays
from verifair_python.library.pandas import (
    assigning,
    cells,
    columns,
    constant_tables,
    conversions,
    frames,
    methods,
    row_loops,
    rows,
    tables,
)
from verifair_python.library.pandas.columns import Column, Index, column_of, new_series
from verifair_python.library.pandas.expanded import UnnamedRow
from verifair_python.library.pandas.frames import Frame
from verifair_python.library.pandas.other_rows import OtherRows, reads_other_rows
from verifair_python.objects import iteration
from verifair_python.objects.kinds import held
from verifair_python.objects.registry import models
from verifair_python.objects.run import Run

_ONE_ROW = "build one row, as in pandas.DataFrame([{...}]), or build the frame from columns"


def _only(run: Run, value: Value) -> Value:
    given = [] if isinstance(value, Term) else frames.listed(run, value)
    if len(given) != 1:
        raise unsupported("a table of anything but one row", _ONE_ROW)
    return given[0]


def _stated_index(run: Run, index: Value) -> Index | None:
    if is_atom(index, None):
        return None
    return held(index, Index) or columns.one_row(run.terms, methods.option(_only(run, index), None))


def _own_index(run: Run, value: Value) -> Index | None:
    """Return the rows of a value that has an item for each, or None for any other value."""
    if column := column_of(run, value):
        return column.index.renumbered() if column.is_array else column.index
    found = held(run.heap.content(value), row_loops.RowList)
    return found.index.renumbered() if found else None


def _table_in(run: Run, value: Value) -> SymbolicDict | None:
    content = run.heap.content(value)
    return rows.row_table(run, value) if isinstance(content, SymbolicDict) and content.cls is dict else None


@models("pandas.DataFrame")
def new_data_frame(run: Run, /, data: Value = NONE, index: Value = NONE, columns: Value = NONE) -> Value:
    if table := constant_tables.built(run, "DataFrame", data, index=index, columns=columns):
        return table
    names = None if is_atom(columns, None) else frames.names_in(run, columns)
    data = arrays.settled(run, data)
    made = _frame_of(run, data, _stated_index(run, index), names)
    return made if names is None else reindexed(run, held(made), names, cells.nan(run.terms))


def _frame_of(run: Run, data: Value, index: Index | None, names: list[str] | None) -> Value:
    terms = run.terms
    if is_atom(data, None) and (index or names):
        # pandas makes a new column without values of objects.
        index = index or Index(columns.one_row(terms).order, 0, terms.false)
        empty = Column(index, cells.nan(terms), cells.Looseness.OBJECTS)
        return frames.new_frame(run, index, [frames.entry_for(run, name, empty) for name in names or ()])
    if cells.is_single(data) and index and names and len(set(names)) == len(names):
        return frames.frame_of_cells(run, dict.fromkeys(names, data), index)
    if (frame := held(data, Frame)) and index in (None, frame.index):
        return frames.view_of_frame(run, frame)
    if (table := _table_in(run, data)) and not held(data, rows.PandasRow):
        return _from_columns(run, table, index)
    if (
        (column := column_of(run, data))
        and len(names or [column.name]) == 1
        and (column.is_array or not names)
    ):
        name = frames.name_in(run.heap.lift(names[0] if names else column.name))
        return _from_columns(run, SymbolicDict(dict, (Entry(terms.true, data, terms.const(name)),)), index)
    found = row_loops.row_items(run, data)
    if (wide := tables.columns_of_array(run, data)) and wide[0]:
        found = wide[0], items(terms, tuple, wide[1])
    if found:
        if index and index.renumbered() != found[0].renumbered():
            raise columns.misaligned()
        index, row = index or found[0].renumbered(), found[1]
    elif index and not index.is_alone:
        raise unsupported("a table of anything but one row", _ONE_ROW)
    else:
        index, row = index or columns.one_row(terms), _only(run, data)
    if table := _table_in(run, row):
        for entry in filter(is_open, table.entries):
            run.guesses.holds_single_values(held(entry.key).name)
        return frames.frame_of_records(run, index, table)
    given = [row] if cells.is_single(row) else frames.listed(run, row)
    if names is None or len(names) != len(given) or len(set(names)) < len(names):
        raise unsupported("a data frame without a name for each column", _ONE_ROW)
    return frames.frame_of_cells(run, dict(zip(names, given, strict=True)), index)


def _from_columns(run: Run, table: SymbolicDict, index: Index | None) -> Value:
    """Return the frame of a dict whose values are columns, lists of one item, or single values."""
    known = [entry for entry in table.entries if not is_open(entry)]
    if all(cells.is_single(entry.value) for entry in known):
        if index:
            return frames.frame_of_dict(run, index, table)
        if len(known) < len(table.entries) or not known:
            raise unsupported("a data frame of a dict without an index", _ONE_ROW)
        run.machine.throw(ValueError)
    labeled = [each.index for entry in known if (each := column_of(run, entry.value)) and not each.is_array]
    if not index and len(set(labeled)) > 1:
        raise columns.misaligned()
    owns = (own for entry in known if (own := _own_index(run, entry.value)))
    rows_ = index or next(iter(labeled), None) or next(owns, None) or columns.one_row(run.terms)

    def converted(entry: Entry) -> Entry:
        column = assigning.as_column(run, rows_, entry.value)
        return frames.entry_for(run, frames.name_in(entry.key), column, entry.guard)

    return frames.new_frame(
        run, rows_, [entry if is_open(entry) else converted(entry) for entry in table.entries]
    )


def reindexed(run: Run, frame: Frame, names: list[str], fill: Value) -> Value:
    """Return a frame with just these columns. One that is not there has `fill` in every row."""
    terms, filler, entries = run.terms, cells.stored(run, fill), []
    for name in names:
        exists, series = frames.find(run, frame, name, may_miss=True)
        column = Column(frame.index, filler)
        if exists is not terms.false:
            own = frames.column_in(run, Entry(exists, series, terms.const(name)))
            column = own if exists is terms.true else _or_filled(run, own, exists, filler)
        entries.append(frames.entry_for(run, name, column))
    return frames.new_frame(run, frame.index, entries)


def _or_filled(run: Run, column: Column, exists: Term, filler: Value) -> Column:
    """Return a column that is filled where it does not exist.

    An indicator is missing only where it would be false. If zero fills it, other rows decide only whether it
    is of bools or of integers, and its looseness says that.
    """
    terms, number, zero = run.terms, cells.number_in(column.cell), cells.number_in(filler)
    if number is not None and zero is not None and zero.is_const and zero.value == 0:
        holds = run.truth(number)
        if not column.index.is_alone and terms.and_(column.index.kept, holds) in operands(exists, ops.OR):
            exists = holds
    return column.changed(cell=merge(terms, exists, column.cell, filler))


@models("pandas.Series")
def _series(
    run: Run, /, data: Value = NONE, index: Value = NONE, dtype: Value = NONE, name: Value = NONE
) -> Value:
    if fixed := constant_tables.built(run, "Series", data, index=index, dtype=dtype, name=name):
        return fixed
    data = arrays.settled(run, data)
    if (table := _table_in(run, data)) and is_atom(index, None) and is_atom(dtype, None):
        return _row(run, table)
    content = run.heap.content(data)
    is_bare = all(is_atom(each, None) for each in (index, dtype, name))
    if is_bare and isinstance(content, Items) and content.cls in (list, tuple) and len(content.entries) > 1:
        return expanded(run, data)
    stated = None if is_atom(index, None) or held(index, Index) else frames.listed(run, index)
    if stated and (len(stated) > 1 or cells.sorts_in(stated[0]) == {str}):
        given = frames.listed(run, data)
        if len(given) != len(stated) or len(set(stated)) < len(stated) or not is_atom(dtype, None):
            raise unsupported("a Series with these labels", "build it from a dict")
        return _row(
            run,
            SymbolicDict(
                dict, tuple(Entry(run.terms.true, *pair) for pair in zip(given, stated, strict=True))
            ),
        )
    own = _stated_index(run, index) or _own_index(run, data) or columns.one_row(run.terms)
    column = assigning.as_column(run, own, cells.nan(run.terms) if is_atom(data, None) else data)
    if is_atom(data, None) and is_atom(dtype, None):
        raise unsupported(
            "a Series without values or a dtype", "give it a value, as in `pd.Series(0.0, index=df.index)`"
        )
    column = column.changed(name=column.name if is_atom(name, None) else frames.name_in(name))
    if not is_atom(dtype, None):
        if (
            methods.option(dtype, None) not in (object, "object", float, "float", "float64")
            and len(cells.sorts_in(column.cell) | _sort_of_dtype(dtype)) > 1
        ):
            raise unsupported("a Series whose `dtype` converts its values", "convert them with `astype`")
        return conversions.astype(run, column, dtype)
    return new_series(run, column, held(data, columns.Series))


def expanded(run: Run, result: Value) -> Value:
    """Return the row that `result_type="expand"` makes of a list or a tuple."""
    content = run.heap.content(result)
    if not (isinstance(content, Items) and content.cls in (list, tuple)):
        raise unsupported("expanding anything but a list or a tuple", "return a Series instead")
    given = enumerate(frames.listed(run, result))
    entries = tuple(Entry(run.terms.true, each, run.terms.const(str(place))) for place, each in given)
    return Atom(UnnamedRow(_row(run, SymbolicDict(dict, entries))))


def _sort_of_dtype(dtype: Value) -> set[Any]:
    wanted = methods.option(dtype, None)
    return {{"int": int, "int64": int, "bool": bool, "str": str}.get(getattr(wanted, "__name__", wanted))}


def _row(run: Run, table: SymbolicDict) -> Value:
    """Return the Series of a dict, in the dtype that its values have in common."""
    known = [entry for entry in table.entries if not is_open(entry)]
    if not all(
        cells.is_single(each.value) and isinstance(each.key, Term) and each.key.sort is str for each in known
    ):
        raise unsupported("a Series of anything but single values with names", "use a dict")
    terms = run.terms

    def has(*sorts: type) -> Term:
        tests = (
            terms.and_(e.guard, holds_for(terms, e.value, lambda each: cells.sort_of(each) in sorts))
            for e in known
        )
        return terms.or_(*tests)

    def in_form(form: RowForm) -> Value:
        converted = (
            e if is_open(e) else e._replace(value=rows.as_cell(run, form, e.value)) for e in table.entries
        )
        return rows.new_row(run, form, converted, NONE)

    others = {cells.sort_of(each) for entry in known for each in options_of(entry.value)} - {
        bool,
        int,
        float,
        str,
    }
    are_objects = terms.or_(has(str), terms.and_(has(bool), has(int, float)))
    if len(known) < len(table.entries) and are_objects is not terms.true:
        raise unsupported("a Series of a dict whose keys are not all known", "pass the dict itself")
    run.machine.give_up_if(
        terms.and_(has(*others), terms.not_(has(str))), "a Series can convert None or a date"
    )

    for entry in known if cells.is_pandas_3() else ():
        columns.give_up_on_none(run, entry.value, terms.and_(entry.guard, terms.not_(has(bool, int))))

    def of_numbers() -> Value:
        return run.machine.branch(
            has(float), lambda: in_form(RowForm.FLOAT_SERIES), lambda: in_form(RowForm.SERIES)
        )

    return run.machine.branch(are_objects, lambda: in_form(RowForm.OBJECT_SERIES), of_numbers)


def side_by_side(run: Run, parts: list[Value]) -> Value:
    """Return the frame with the columns of all these frames and named Series, which have the same rows."""
    entries: list[Entry] = []
    indexes = set()
    for part in parts:
        if frame := held(part, Frame):
            entries += [each for each in frame.table.entries if not (is_open(each) and each in entries)]
            indexes.add(frame.index)
        elif (column := column_of(run, part)) and column.name and not column.is_array:
            entries.append(frames.entry_for(run, column.name, column))
            indexes.add(column.index)
        else:
            raise unsupported("joining anything but frames and named columns", "give each column a name")
    if len(indexes) != 1:
        raise columns.misaligned()
    return frames.new_frame(run, indexes.pop(), entries)


@models("pandas.concat")
def _concat(
    run: Run, /, objs: Value, *, axis: Value | None = None, ignore_index: Value | None = None
) -> Value:
    is_renumbered = methods.option(ignore_index, False, True)
    if methods.is_along_rows(axis) and not is_renumbered:
        return side_by_side(run, frames.listed(run, objs))
    parts = [(entry.guard, held(entry.value, Frame)) for entry in iteration.collect(run, objs)]
    if methods.is_along_rows(axis) or not parts or not all(frame for _, frame in parts):
        raise reads_other_rows("this `concat`", "join columns with `axis=1`")
    return _stacked(run, parts, is_renumbered)


def _stacked(run: Run, parts: list[tuple[Term, Frame]], is_renumbered: bool) -> Value:
    """Return the frame that puts groups of one frame's rows back together. No row may be in two of them."""
    terms, first = run.terms, parts[0][1].index
    unknown = parts[0][1].placeholders
    are_alike = all(frame.placeholders == unknown for _, frame in parts)
    groups = [frames.fixed_columns(run, frame, only_known=are_alike) for _, frame in parts]
    if first.is_alone or any(
        frame.index.order != first.order or frame.index.labels != first.labels for _, frame in parts
    ):
        raise reads_other_rows("stacking frames", "use a mask and `.loc` instead")
    if any(
        list(table) != list(groups[0]) or any(each.categories is not None for each in table.values())
        for table in groups
    ):
        raise unsupported(
            "stacking frames with different columns or with categories", "select the same columns"
        )
    run.machine.throw_if(terms.not_(terms.or_(*(guard for guard, _ in parts))), ValueError)
    guards = [terms.and_(guard, frame.index.kept) for guard, frame in parts]
    run.state(OtherRows).groupings += guards
    kept = terms.false
    for guard in guards:
        run.machine.give_up_if(terms.and_(kept, guard), "a row can be in two of the frames that are stacked")
        kept = terms.or_(kept, guard)
    index = Index(object(), first.labels, kept)
    index = index.renumbered() if is_renumbered else index

    def joined(name: str) -> Column:
        options = [
            (guard, table[name].changed(index=index)) for guard, table in zip(guards, groups, strict=True)
        ]
        return columns.checked(run, columns.merged(terms, options))

    return frames.new_frame(
        run, index, [*unknown, *(frames.entry_for(run, name, joined(name)) for name in groups[0])]
    )
