"""The methods of a column that treat each row on its own."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from verifair.ir.terms.term import Term, possible_values
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Entry,
    Items,
    SymbolicDict,
    Value,
    alternatives,
    is_atom,
    is_open,
    items,
    merge,
    one_of,
    options_of,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import operators
from verifair.semantics.boxed_types import each_unboxed, unboxed
from verifair.semantics.machine import Cell
from verifair_python.library.pandas import (
    assigning,
    cells,
    columns,
    frames,
    kept_cells,
    methods,
    other_rows,
    row_loops,
    rows,
)
from verifair_python.library.pandas import operators as column_operators
from verifair_python.library.pandas.cells import Looseness
from verifair_python.library.pandas.columns import Column, Index, column_of, computed, new_series
from verifair_python.library.pandas.expanded import UnnamedColumns, UnnamedRow
from verifair_python.library.pandas.methods import OF_COLUMNS
from verifair_python.library.pandas.operators import compare_cells
from verifair_python.library.pandas.summaries import Summary
from verifair_python.library.pandas.table_joins import as_mapping
from verifair_python.objects import contents, iteration
from verifair_python.objects.kinds import SharedCell, held
from verifair_python.objects.run import Run


@OF_COLUMNS.method("copy")
def _copy(run: Run, column: Column, /, deep: Value | None = None) -> Value:
    methods.option(deep, True, True)
    return new_series(run, column)


@OF_COLUMNS.method("infer_objects")
def _infer_objects(run: Run, column: Column, /, copy: Value = NONE) -> Value:
    return new_series(run, column)  # its looseness covers the dtype before and after


@OF_COLUMNS.method("rename")
def _rename(run: Run, column: Column, name: Value, /) -> Value:
    return new_series(run, column.changed(name=frames.name_in(name)))


@OF_COLUMNS.property("name")
def _name(run: Run, value: Value) -> Value:
    if (name := held(value).read().name) is None:  # it is also None where a branch decides it
        raise unsupported("the name of a column that may have none", "give it one with `rename`")
    return run.heap.lift(name)


@OF_COLUMNS.method("tolist", "to_list")
def _to_list(run: Run, column: Column, /) -> Value:
    item = columns.on_kept_row(
        run, column.index, lambda: row_loops.as_item(run, column.changed(is_array=False))
    )
    return row_loops.list_of_rows(run, column.index, item)


@OF_COLUMNS.method("item")
def _item(run: Run, column: Column, /) -> Value:
    if not (column.index.is_alone and column.index.kept is run.terms.true):
        raise other_rows.reads_other_rows("taking the only item of a column", "work on whole columns")
    return each_unboxed(run.machine, column.cell)


@OF_COLUMNS.method("to_frame")
def _to_frame(run: Run, column: Column, /, name: Value | None = None) -> Value:
    label = frames.name_in(name or run.heap.lift(column.name))
    return frames.new_frame(run, column.index, [frames.entry_for(run, label, column)])


@OF_COLUMNS.method("reset_index")
def _reset_index(run: Run, column: Column, /, *, drop: Value) -> Value:
    methods.option(drop, True, True)
    return new_series(run, column.changed(index=column.index.renumbered()))


def tested_for_gaps(run: Run, column: Column) -> Term:
    """Return where the cell is missing, and record that the code expects missing values."""
    run.probes.asked_about(column.cell, float("nan"), None)
    return cells.is_missing(run, column.cell)


@OF_COLUMNS.method("isna", "isnull")
def _is_na(run: Run, column: Column, /) -> Value:
    return new_series(run, computed(run, column, lambda: tested_for_gaps(run, column)))


@OF_COLUMNS.method("notna", "notnull")
def _not_na(run: Run, column: Column, /) -> Value:
    return new_series(run, computed(run, column, lambda: run.terms.not_(tested_for_gaps(run, column))))


@OF_COLUMNS.method("dropna")
def _drop_na(run: Run, column: Column, /) -> Value:
    index = column.index
    kept = run.terms.and_(index.kept, run.terms.not_(tested_for_gaps(run, column)))
    return new_series(run, column.changed(index=Index(index.order, index.labels, kept)))


def _other(run: Run, column: Column, value: Value) -> Column:
    """Return an argument that is a single value or a column, on the rows of `column`."""
    if not (cells.is_single(value) or column_of(run, value)):
        raise unsupported("an argument that is neither a single value nor a column", "pass one of those")
    return assigning.as_column(run, column.index, value)


@OF_COLUMNS.method("fillna")
def _fill_na(run: Run, column: Column, /, value: Value) -> Value:
    if any(is_atom(option, None) for option in options_of(value)):
        raise unsupported("`fillna(None)`", "give the value to fill in")
    new = _other(run, column, value)
    if str in cells.sorts_in(new.cell):
        run.guesses.used_as(each_unboxed(run.machine, column.cell), str)
    return new_series(run, assigning.replaced(run, column, lambda: tested_for_gaps(run, column), new))


@OF_COLUMNS.method("combine_first")
def _combine_first(run: Run, column: Column, /, other: Value) -> Value:
    """Return the column with its gaps filled from another. Its dtype may be that of either."""
    new = column_of(run, other)
    if not new or new.is_array or new.index != column.index:
        raise columns.misaligned()
    columns.go_by_label(run, column.index)
    sorts = cells.sorts_in(column.cell) | cells.sorts_in(new.cell)
    if (
        column.categories is not None
        or new.categories is not None
        or not (len(sorts) == 1 or sorts == {int, float})
    ):
        raise unsupported(
            "`combine_first` of categories or of different types", "convert them first, with `astype`"
        )
    result = assigning.replaced(run, column, lambda: tested_for_gaps(run, column), new)
    if int in sorts:
        least = Looseness.WHOLE_FLOATS if float in sorts else Looseness.NONE
        result = result.changed(least_looseness=max(least, result.looseness))
    return new_series(run, columns.checked(run, result))


def _where(keeps: bool) -> Callable[..., Value]:
    def model(run: Run, column: Column, /, cond: Value, other: Value | None = None) -> Value:
        holds = assigning.mask_of(run, column.index, cond)
        new = _other(run, column, other or cells.nan(run.terms))
        return new_series(run, assigning.replaced(run, column, lambda: run.terms.eq(holds, not keeps), new))

    return model


OF_COLUMNS.methods |= {"where": _where(keeps=True), "mask": _where(keeps=False)}


def _holds(run: Run, symbol: str, one: Value, other: Value) -> Term:
    return operators.as_term(
        run.machine.all_cases([one, other], lambda pair: compare_cells(run, symbol, *pair))
    )


@OF_COLUMNS.method("clip")
def _clip(run: Run, column: Column, /, lower: Value = NONE, upper: Value = NONE) -> Value:
    """Return the clipped column. A missing bound is no bound, and crossed bounds are given up."""
    if column.is_array:
        return run.call(Atom(importlib.import_module("numpy").clip), [new_series(run, column), lower, upper])
    column_operators.numeric_operands(run, "`clip`", new_series(run, column))
    given = {"<": lower, ">": upper}
    bounds = {symbol: _other(run, column, each) for symbol, each in given.items() if not is_atom(each, None)}
    if all(cells.is_gap(bound.cell) for bound in bounds.values()):  # pandas 2 returns the column itself
        raise unsupported("`clip` without a bound", "leave it out")
    if len(bounds) == 2:
        are_crossed = run.terms.and_(column.index.kept, _holds(run, ">", bounds["<"].cell, bounds[">"].cell))
        run.machine.give_up_if(are_crossed, "the lower bound of `clip` can exceed the upper one")
    result = column
    for symbol, bound in bounds.items():
        result = assigning.replaced(
            run, result, functools.partial(_holds, run, symbol, column.cell, bound.cell), bound
        )
    return new_series(run, result)


@OF_COLUMNS.method("between")
def _between(run: Run, column: Column, /, left: Value, right: Value, inclusive: Value | None = None) -> Value:
    ends, series = methods.option(inclusive, "both", "left", "right", "neither"), new_series(run, column)
    above = run.rich_compare(">=" if ends in ("both", "left") else ">", series, left)
    return run.binary("&", above, run.rich_compare("<=" if ends in ("both", "right") else "<", series, right))


OF_COLUMNS.method("abs")(lambda run, column, /: run.unary("abs", new_series(run, column)))


@OF_COLUMNS.method("round")
def _round(run: Run, column: Column, /, decimals: Value | None = None) -> Value:
    return column_operators.rounded(run, new_series(run, column), decimals or run.terms.const(0))


def _matches(run: Run, column: Column, key: Value) -> Term:
    """Return where the cell is this key, as a lookup in pandas sees it: NaN finds NaN."""

    def test(pair: list[Value]) -> Term:
        cell, wanted = pair
        sorts = {cells.sort_of(cell), cells.sort_of(wanted)}
        if cells.is_null(cell) or cells.is_null(wanted):
            both = run.terms.and_(cells.is_missing(run, cell), cells.is_missing(run, wanted))
            run.machine.give_up_if(both, "whether None matches a missing value depends on the column's dtype")
            return run.terms.false
        if not sorts <= {bool, int, float, str} or (
            bool in sorts and sorts & {int, float} and not cells.is_gap(wanted) and not cells.is_gap(cell)
        ):
            raise unsupported("looking a cell up among values of another type", "convert it with `astype`")
        if any(getattr(each, "cls", float).__name__ == "float32" for each in pair):
            raise unsupported("looking up a `float32`", "convert it first, with `astype(float)`")
        both = run.terms.and_(cells.is_missing(run, cell), cells.is_missing(run, wanted))
        return run.terms.or_(both, compare_cells(run, "==", cell, wanted))

    if not cells.is_single(key):
        raise unsupported("looking a cell up among anything but single values", "use numbers or text")
    return operators.as_term(run.machine.all_cases([column.cell, key], test))


def _learn(run: Run, column: Column, keys: list[Value]) -> None:
    """Record the values that the code expects of a column."""
    members = Items(tuple, tuple(Entry(run.terms.true, key) for key in keys))
    run.guesses.met(each_unboxed(run.machine, column.cell), members)
    run.probes.compared(column.cell, members)


@OF_COLUMNS.method("isin")
def _is_in(run: Run, column: Column, /, values: Value) -> Value:
    if isinstance(values, Term):
        run.machine.throw(TypeError)
    entries = iteration.collect(run, values, any_order=True)
    _learn(run, column, [entry.value for entry in entries])
    terms = run.terms

    def as_number(cell: Value) -> Value:  # `isin` alone takes True for 1
        return run.machine.cases(
            cell, lambda each: run.binary("+", each, terms.const(0)) if cells.sort_of(each) is bool else each
        )

    def body() -> Term:
        own = column.changed(cell=as_number(column.cell))
        return terms.or_(
            *(terms.and_(each.guard, _matches(run, own, as_number(each.value))) for each in entries)
        )

    return new_series(run, computed(run, column, body))


def pairs_in(run: Run, mapping: Value) -> list[tuple[Value, Value]]:
    """Return the items of a dict whose keys are always there."""
    entries = contents.dict_entries(run, mapping)
    if not all(entry.guard is run.terms.true and not is_open(entry) for entry in entries):
        raise unsupported("a mapping whose keys depend on an input", "use a fixed dict")
    return [(entry.key, entry.value) for entry in entries]


def replacements(run: Run, to_replace: Value, value: Value | None) -> list[tuple[Value, Value]]:
    """Return each old value with its new one, from the arguments of `replace`."""
    if value is None:
        return pairs_in(run, to_replace)
    if cells.is_single(to_replace):
        return [(to_replace, value)]
    olds = frames.listed(run, to_replace)
    news = [value] * len(olds) if cells.is_single(value) else frames.listed(run, value)
    if len(olds) != len(news):
        run.machine.throw(ValueError)
    return list(zip(olds, news, strict=True))


@OF_COLUMNS.method("replace")
def _replace(run: Run, column: Column, /, to_replace: Value, value: Value | None = None) -> Value:
    pairs = replacements(run, to_replace, value)
    if column.categories is not None:
        raise unsupported("`replace` on a column of categories", "convert it first, with `astype(object)`")
    if not all(cells.is_gap(new) for _, new in pairs):  # `replace("?", np.nan)` is also run on numbers
        _learn(run, column, [old for old, _ in pairs])
    result = column
    for old, new in pairs:
        if is_atom(new, None):
            raise unsupported("replacing by None, which makes a column of objects,", "replace by `np.nan`")
        result = assigning.replaced(
            run, result, functools.partial(_matches, run, column, old), _other(run, column, new)
        )
    return new_series(run, result)


@OF_COLUMNS.method("map")
def _map(run: Run, column: Column, /, arg: Value, na_action: Value | None = None) -> Value:
    skips_gaps = methods.option(na_action, None, "ignore")
    arg = as_mapping(run, arg)
    if summary := held(arg, Summary):
        summary.refuse()
    content = run.heap.content(arg)
    if not isinstance(content, SymbolicDict):
        return _applied(run, column, lambda item: run.call(arg, [item]), bool(skips_gaps))
    if content.cls is not dict or not all(
        type(held(each)) in (Cell, SharedCell, rows.PandasRow) for each in options_of(arg)
    ):
        raise unsupported("`map` with this kind of mapping", "pass a plain dict, or a function")
    pairs = pairs_in(run, rows.row_table(run, arg))
    _learn(run, column, [key for key, _ in pairs])
    values = [cells.stored(run, value) for _, value in pairs]
    sorts = {cells.sort_of(option) for option in options_of(*values)}
    if sorts <= {int, float, type(None)} and sorts not in ({int}, {type(None)}):  # the values share a dtype
        values = [
            merge(run.terms, cells.is_missing(run, each), cells.nan(run.terms), cells.as_float(run, each))
            for each in values
        ]
    elif sorts == {str, type(None)} and cells.is_pandas_3():  # whose dtype for text has NaN for a gap
        values = [
            merge(run.terms, cells.is_missing(run, each), cells.nan(run.terms), each) for each in values
        ]

    def body() -> Value:
        matches = [_matches(run, column, key) for key, _ in pairs]
        is_found = run.terms.or_(*matches)
        if _covers(run, column, [key for key, _ in pairs]):
            is_found = run.terms.true
        if skips_gaps:
            is_found = run.terms.and_(is_found, run.terms.not_(cells.is_missing(run, column.cell)))
        found: Value = values[-1] if values else cells.nan(run.terms)
        for match, value in zip(matches, values, strict=True):
            found = merge(run.terms, match, value, found)
        return merge(run.terms, is_found, found, cells.nan(run.terms))

    are_objects = len(sorts) > 1 and not sorts <= {int, float, type(None)}
    fields: dict[str, Any] = {"categories": None if column.categories is None else ()}
    return new_series(
        run,
        computed(
            run, column, body, least_looseness=Looseness.OBJECTS if are_objects else Looseness.NONE, **fields
        ),
    )


def _covers(run: Run, column: Column, keys: list[Value]) -> bool:
    """Return whether each value that the cell can have is among the keys."""
    known = {each.value for each in keys if isinstance(each, Term) and each.is_const}
    inner = [unboxed(option) for option in options_of(column.cell)]
    listed = [isinstance(each, Term) and possible_values(each, len(keys)) for each in inner]
    return all(values and set(values) <= known for values in listed)


def _applied(run: Run, column: Column, function: Callable[[Value], Value], skips_gaps: bool = False) -> Value:
    """Return the function of each cell. Categories stay categories, unless the function merges some."""
    has_categories = column.categories is not None

    def body() -> Value:
        if has_categories:
            reason = "the versions of pandas differ on whether a function gets a gap among categories"
            run.machine.give_up_if(cells.is_missing(run, column.cell), reason)
        item = row_loops.as_item(run, column)
        is_skipped = tested_for_gaps(run, column) if skips_gaps else run.terms.false
        return run.machine.branch(is_skipped, lambda: item, lambda: function(item))

    result = row_loops.for_each_row(run, column.index, body)
    if has_categories:
        return new_series(run, computed(run, column, lambda: result, categories=()))
    return gathered(run, column, result)


def gathered(run: Run, like: Column, result: Value) -> Value:
    """Return the Series of what a function has given for each row, or the frame if those are Series."""
    if all(held(option, UnnamedRow) for option in options_of(result)):
        named = one_of(
            run.terms, [(guard, held(each).row) for guard, each in alternatives(run.terms, result)]
        )
        return Atom(UnnamedColumns(gathered(run, like, named)))
    if cell := kept_cells.as_cell(run, result):
        return new_series(run, Column(like.index, cell, name=like.name))
    if all(held(option, rows.PandasRow) for option in options_of(result)):
        table = rows.row_table(run, result)
        return frames.frame_of_records(run, like.index, table)
    return new_series(run, computed(run, like, lambda: result))


@OF_COLUMNS.method("apply")
def _apply(
    run: Run, column: Column, /, func: Value, *, args: Value | None = None, **keywords: Value
) -> Value:
    if not keywords.keys().isdisjoint(("by_row", "convert_dtype")):
        raise unsupported("`apply` with this option", "leave it out")
    more = frames.listed(run, args) if args else []
    if type(held(func)).__name__ == "ufunc":  # pandas hands it the whole column
        return run.call(func, [new_series(run, column), *more], keywords)
    if isinstance(run.heap.content(func), Term | Items | SymbolicDict):
        raise unsupported("`apply` with anything but a function", "call the method directly")
    return _applied(run, column, lambda item: run.call(func, [item, *more], keywords))


@OF_COLUMNS.method("items")
def _items(run: Run, column: Column, /) -> Value:
    label = row_loops.label_of(run, column.index)
    feed = row_loops.cell_feed(run, [column], lambda cell: items(run.terms, tuple, [label, cell]))
    return iteration.iterator(run, feed)
