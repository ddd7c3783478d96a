"""Bins, categories and indicator columns: `cut`, `Categorical` and `get_dummies`."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any, cast

from verifair.ir.terms.limits import FEW_VALUES
from verifair.ir.terms.term import Term, possible_values
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Entry,
    SymbolicDict,
    Value,
    holds_for,
    is_atom,
    merge,
    options_of,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import operators
from verifair.semantics.boxed_types import each_unboxed, unboxed
from verifair_python.library.pandas import cells, columns, conversions, frames, methods, nullable, other_rows
from verifair_python.library.pandas.cells import Looseness
from verifair_python.library.pandas.columns import Column, column_of, computed, new_series
from verifair_python.library.pandas.frames import Frame
from verifair_python.library.pandas.methods import OF_COLUMNS
from verifair_python.library.pandas.operators import compare_cells
from verifair_python.library.pandas.other_rows import reads_other_rows
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.inferred_types import InputsRevised
from verifair_python.objects.kinds import Foreign, held
from verifair_python.objects.registry import models
from verifair_python.objects.run import Run

_MAX_INDICATORS = 8 * FEW_VALUES


def _constants(run: Run, value: Value) -> list[Any]:
    return [methods.option(each_unboxed(run.machine, each), None) for each in frames.listed(run, value)]


def _labels(run: Run, value: Value) -> tuple[Any, ...]:
    """Return fixed labels as pandas stores them: all text, or all numbers of one type."""
    labels = _constants(run, value)
    sorts = set(map(type, labels))
    if sorts not in ({str}, {int}, {float}, {int, float}) or any(each != each for each in labels):
        raise unsupported("labels that are not all text or all numbers", "use one type of label")
    return tuple(map(float, labels) if float in sorts else labels)


def _required(run: Run, value: Value, what: str) -> Column:
    if not (column := column_of(run, value)):
        raise unsupported(f"`{what}` on anything but a column", "pass a column of the frame")
    return column


def _holds(run: Run, symbol: str, cell: Value, constant: Any) -> Term:
    return operators.as_term(
        run.machine.cases(cell, lambda each: compare_cells(run, symbol, each, run.terms.const(constant)))
    )


@models("pandas.cut")
def _cut(
    run: Run,
    /,
    x: Value,
    bins: Value,
    right: Value | None = None,
    labels: Value = NONE,
    *,
    include_lowest: Value | None = None,
    ordered: Value | None = None,
) -> Value:
    if nullable.is_nullable(x):  # whose gaps get no label, as NaN does not
        x = new_series(run, nullable.with_nan(run, cast(Column, column_of(run, x, only_moves=True))))
    column, terms = _required(run, x, "cut"), run.terms
    if isinstance(bins, Term):
        raise reads_other_rows("`cut` into a number of bins", "list the edges of the bins")
    if (
        is_atom(labels, None)
        or column.categories is not None
        or not cells.sorts_in(column.cell) <= {int, float}
    ):
        raise unsupported(
            "`cut` without labels, or on anything but numbers,", "pass `labels`, or `labels=False`"
        )
    if any(getattr(each, "cls", float).__name__ == "float32" for each in options_of(column.cell)):
        column = column.changed(cell=cells.as_float(run, column.cell))  # the edges keep all their digits
    edges, is_right = _constants(run, bins), methods.option(right, True, False)
    has_lowest = methods.option(include_lowest, False, True)
    names = None if labels is terms.false else _labels(run, labels)
    try:  # pandas itself checks the arguments
        options = {"right": is_right, "labels": list(names) if names else False}
        cells.pandas().cut([0.0], edges, ordered=methods.option(ordered, True, False), **options)
    except (ValueError, TypeError) as error:
        run.machine.throw(type(error))
    if len(edges) < 2 or edges[0] == edges[1]:
        raise unsupported("`cut` with an empty bin", "give distinct edges")
    if any(type(edge) is float for edge in edges):
        edges = [float(edge) for edge in edges]

    def body() -> Value:
        above = functools.partial(_holds, run, ">" if is_right else ">=", column.cell)
        every = names or range(len(edges) - 1)
        label: Value = terms.const(every[0])
        for edge, name in zip(edges[1:-1], every[1:], strict=True):
            label = merge(terms, above(edge), terms.const(name), label)
        starts = _holds(run, ">=", column.cell, edges[0]) if has_lowest else above(edges[0])
        ends = _holds(run, "<=" if is_right else "<", column.cell, edges[-1])
        return merge(terms, terms.and_(starts, ends), label, cells.nan(terms))

    order = names and (tuple(sorted(set(names))) if len(set(names)) < len(names) else names)
    return new_series(run, computed(run, column, body, categories=order))


@models("pandas.qcut")
def _quantile_cut(run: Run, /, *args: Value, **keywords: Value) -> Value:
    raise reads_other_rows("`qcut`", "compute the edges beforehand, and use `cut`")


@models("pandas.Categorical")
def _categorical(run: Run, /, values: Value, categories: Value = NONE, ordered: Value = NONE) -> Value:
    column = _required(run, values, "Categorical")
    if is_atom(categories, None):
        return new_series(run, column.changed(categories=column.categories or (), is_array=True))
    names = _labels(run, categories)
    if len(set(names)) < len(names):
        run.machine.throw(ValueError)
    if not cells.sorts_in(column.cell) <= {type(names[0])}:
        run.guesses.met(each_unboxed(run.machine, column.cell), run.terms.const(names[0]))
        raise unsupported("categories of another type than the column's", "convert it first, with `astype`")

    def body() -> Value:
        is_known = run.terms.or_(*(_holds(run, "==", column.cell, name) for name in names))
        return merge(run.terms, is_known, column.cell, cells.nan(run.terms))

    return new_series(run, computed(run, column, body, categories=names, is_array=True))


@dataclass
class _Categories(Foreign):
    column: Column


@OF_COLUMNS.property("cat")
def _cat(run: Run, value: Value) -> Value:
    if (column := held(value).read()).categories is None:
        run.machine.throw(AttributeError)
    return Atom(_Categories(column))


@handles(_Categories)
class _CategoriesHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        column, terms = held(value).column, run.terms
        if name != "codes":
            return None
        if not column.categories or len(column.categories) >= 127:
            raise reads_other_rows("the code of a category", "list the categories, or use `map`")

        def body() -> Value:
            code = terms.const(-1)
            for position, each in enumerate(column.categories):
                code = terms.ite(_holds(run, "==", column.cell, each), terms.const(position), code)
            return code

        return conversions.astype(run, computed(run, column, body, name=None), terms.const("int8"))


def _indicators(run: Run, column: Column, prefix: str, drops_first: bool, dtype: Value) -> list[Entry]:
    """Return a column for each value. Without fixed categories, it is there only if some row has it."""
    terms, index = run.terms, column.index
    if not column.categories and drops_first:
        if index.is_alone:
            return []  # the row's own value is the first
        raise reads_other_rows("`drop_first`", "make the column `Categorical`, or `reindex` without it")
    values, entries = column.categories or _values_of(run, column), []
    if values is None:
        values, entries = tuple(run.guesses.indicators[prefix]), [_placeholder(run, column, prefix)]
        run.probes.encoded(each_unboxed(run.machine, column.cell), values)
    for value in values[drops_first:]:
        holds = operators.as_term(
            columns.on_kept_row(run, index, functools.partial(_holds, run, "==", column.cell, value))
        )
        exists = terms.true if column.categories else terms.and_(index.kept, holds)
        if exists is not terms.true and not index.is_alone:
            exists = terms.or_(exists, other_rows.in_another_row(run, "which columns `get_dummies` makes"))
        series: Value = new_series(run, Column(index, cells.boxed(holds)))
        if not is_atom(dtype, None):
            series = conversions.astype(run, held(series).read(), dtype)
        entries.append(Entry(exists, series, terms.const(f"{prefix}{value}")))
    return entries


def _placeholder(run: Run, column: Column, prefix: str) -> Entry:
    """Return the entry that learns which indicators the code asks for. The run starts over with each."""
    known = run.guesses.indicators[prefix]

    def ask(name: str, may_miss: bool) -> None:
        if name.startswith(prefix) and name.removeprefix(prefix) not in known:
            known.append(name.removeprefix(prefix))
            raise InputsRevised

    return Entry(run.terms.true, NONE, Atom(frames.UnknownIndicators(column.name or prefix, ask)))


def _values_of(run: Run, column: Column) -> tuple[Any, ...] | None:
    """Return all the values that a column can have, in order, or None if it is text that can have any."""
    inner = [unboxed(option) for option in options_of(column.cell) if not cells.is_gap(option)]
    if len(cells.sorts_in(column.cell)) > 1 or (column.looseness and cells.sorts_in(column.cell) != {str}):
        raise reads_other_rows("the names that `get_dummies` gives to numbers", "make the column text first")
    listed: list[Any] = [isinstance(each, Term) and possible_values(each, _MAX_INDICATORS) for each in inner]
    if not all(listed):
        if cells.sorts_in(column.cell) == {str}:
            return None
        run.guesses.used_as(each_unboxed(run.machine, column.cell), str)
        raise unsupported(
            f"`get_dummies` on `{column.name or 'a column'}`, which can have any value,",
            "list its values with --data or --domain",
        )
    return tuple(sorted(each for each in itertools.chain(*listed) if each == each))


def _is_encoded_by_default(run: Run, column: Column) -> bool:
    sorts = cells.sorts_in(column.cell)
    # `map` keeps a column of categories only if it merges none of them, which other rows may decide.
    is_in_doubt = column.categories == () and sorts != {str} and not column.index.is_alone
    if is_in_doubt:
        raise reads_other_rows(
            f"whether `get_dummies` encodes `{column.name}`", "name the `columns` to encode"
        )
    if column.categories is not None or sorts == {str}:
        if column.index.is_alone and column.categories is None:
            is_number = holds_for(run.terms, column.cell, lambda option: cells.number_in(option) is not None)
            run.machine.give_up_if(is_number, "`get_dummies` keeps a column whose one cell is NaN")
        return True
    if column.looseness is Looseness.OBJECTS or not all(map(cells.number_in, options_of(column.cell))):
        raise unsupported(
            f"`get_dummies` on `{column.name}`, whose dtype varies,", "name the `columns` to encode"
        )
    return False


@models("pandas.get_dummies")
def _get_dummies(
    run: Run,
    /,
    data: Value,
    prefix: Value = NONE,
    prefix_sep: Value | None = None,
    *,
    dummy_na: Value | None = None,
    columns: Value = NONE,
    drop_first: Value | None = None,
    dtype: Value = NONE,
) -> Value:
    methods.option(dummy_na, False, False)
    separator, drops_first = methods.option(prefix_sep, "_"), methods.option(drop_first, False, True)
    if not (frame := held(data, Frame)):
        column = _required(run, data, "get_dummies")
        start = "" if is_atom(prefix, None) else frames.name_in(prefix) + separator
        if not start and cells.sorts_in(column.cell) != {str}:
            raise unsupported("`get_dummies` on numbers, without a `prefix`,", "pass a `prefix`")
        return frames.new_frame(run, column.index, _indicators(run, column, start, drops_first, dtype))
    if is_atom(columns, None):
        names = [
            name
            for name, each in frames.fixed_columns(run, frame).items()
            if _is_encoded_by_default(run, each)
        ]
    else:
        names = frames.names_in(run, columns)
    starts = names if is_atom(prefix, None) else frames.names_in(run, prefix)
    starts = starts * len(names) if isinstance(prefix, Term) else starts
    if len(starts) != len(names) or isinstance(run.heap.content(prefix), SymbolicDict):
        raise unsupported("this `prefix` for `get_dummies`", "give one for each column, in a list")
    entries = list(frames.without_columns(run, frame, names).entries)
    for name, start in zip(names, starts, strict=True):
        entries += _indicators(
            run, frames.get_column(run, frame, name), start + separator, drops_first, dtype
        )
    return frames.new_frame(run, frame.index, entries)
