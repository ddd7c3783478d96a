"""Sums, extremes and counts: down a column, where other rows take part, and along a row."""

import functools
import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from verifair.calling.contract import RowForm
from verifair.ir.terms import ops
from verifair.ir.terms.ranges import ANY_FLOAT, Range
from verifair.ir.terms.term import Term, variables
from verifair.ir.values.boxed import is_numpy
from verifair.ir.values.symbolic import Atom, Entry, Value, items, merge, options_of, terms_in, type_of
from verifair.runtime.errors import unsupported
from verifair.semantics import numbers, operators
from verifair.semantics.boxed_types import unboxed
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.library.pandas import cells, columns, frames, methods, other_rows, row_loops, rows
from verifair_python.library.pandas.cells import Looseness
from verifair_python.library.pandas.columns import Column, Index, new_series
from verifair_python.library.pandas.frames import Frame
from verifair_python.library.pandas.methods import OF_COLUMNS, OF_FRAMES
from verifair_python.library.pandas.other_rows import reads_other_rows
from verifair_python.library.pandas.rows import OF_ROWS
from verifair_python.library.pandas.summaries import Summary
from verifair_python.objects import iteration
from verifair_python.objects.kinds import held
from verifair_python.objects.run import Run

_MAX_ROWS = 2**40
_MAX_SUMMED_IN_ORDER = 7  # NumPy may add more floats than this in pairs


def _count(run: Run, what: str, index: Index, holds: Term) -> Term:
    """Return the number of rows in which a condition holds."""
    terms = run.terms
    own = terms.indicator(terms.and_(index.kept, holds))
    if index.is_alone:
        return own
    others = other_rows.unknown(
        run, reads_other_rows(what), terms.const(0), Range(0, _MAX_ROWS), _shared(run, own)
    )
    return terms.add(own, others)


def _shared(run: Run, condition: Term) -> list[Term]:
    """Return the unknowns under a condition. The followed row may act on other rows through them."""
    return [each for each in run.state(other_rows.OtherRows).readings if each in variables([condition])]


def length(run: Run, index: Index) -> Term:
    """Return the number of rows. A `range` of it runs over their positions."""
    lengths = run.state(columns.RowLoops).lengths
    if index.is_alone:
        return run.terms.indicator(index.kept)
    key = index.renumbered()
    if key not in lengths:
        own = run.terms.indicator(index.kept)
        refusal, bounds = reads_other_rows("the number of rows"), Range(0, _MAX_ROWS)
        others = other_rows.unknown(run, refusal, run.terms.const(0), bounds, _shared(run, index.kept))
        lengths[key] = total = run.terms.add(own, others)
        position = row_loops.RowLabel(index, is_position=True)
        counts = run.state(iteration.RowCounts)
        counts.columns[total] = functools.partial(columns.everyone, run, index)
        counts.feeds[total] = row_loops.row_feed(run, index, lambda: Atom(position))
    return lengths[key]


def index_of(run: Run, value: Value) -> Index:
    index: Index = held(value).index if held(value, Frame) else held(value).read(only_moves=True).index
    return index


for _members in (OF_COLUMNS, OF_FRAMES):
    _members.property("index")(lambda run, value: Atom(index_of(run, value)))
    _members.property("empty")(lambda run, value: run.terms.eq(length(run, index_of(run, value)), 0))

OF_COLUMNS.property("size")(lambda run, value: length(run, index_of(run, value)))
OF_COLUMNS.property("ndim")(lambda run, value: run.terms.const(1))
OF_COLUMNS.property("shape")(lambda run, value: items(run.terms, tuple, [length(run, index_of(run, value))]))


@OF_FRAMES.property("shape")
def _shape(run: Run, value: Value) -> Value:
    frame: Frame = held(value)
    terms = run.terms
    known = functools.reduce(
        terms.add, (terms.indicator(each.guard) for each in frame.entries), terms.const(0)
    )
    if frame.placeholders:
        refusal = unsupported("counting columns that are not known", "select the columns first")
        known = terms.add(known, other_rows.unknown(run, refusal, terms.const(0), Range(0, _MAX_ROWS)))
    return items(terms, tuple, [length(run, frame.index), known])


def _is_true(run: Run, cell: Value, if_missing: bool) -> Term:
    def test(option: Value) -> Term:
        if (number := cells.number_in(option)) is None:
            raise unsupported("`any` or `all` on anything but numbers", "compare them first")
        return run.terms.ite(
            numbers.is_nan(run.terms, number), run.terms.const(if_missing), run.truth(number)
        )

    return operators.as_term(run.machine.cases(cell, test))


def some_row(run: Run, column: Column, is_true: bool) -> Term:
    """Return the condition that some row's cell has this truth value. A missing one has neither."""
    terms, index = run.terms, column.index
    counts_as_true = column.is_array or not is_true
    own = terms.eq(_is_true(run, column.cell, counts_as_true), is_true)
    if index.is_alone:
        return terms.and_(index.kept, own)
    elsewhere = other_rows.in_another_row(
        run, "`any` or `all` down a column", _shared(run, terms.and_(index.kept, own))
    )
    return terms.or_(terms.and_(index.kept, own), elsewhere)


OF_COLUMNS.method("any")(lambda run, column, /: cells.boxed(some_row(run, column, True)))
OF_COLUMNS.method("all")(lambda run, column, /: cells.boxed(run.terms.not_(some_row(run, column, False))))


@OF_COLUMNS.method("count")
def _count_known(run: Run, column: Column, /) -> Value:
    return cells.boxed(
        _count(run, "`count`", column.index, run.terms.not_(cells.is_missing(run, column.cell)))
    )


def _statistic(name: str) -> Callable[..., Value]:
    """Return the model of a statistic of a column, such as `mean`."""

    def model(run: Run, column: Column, /, *args: Value) -> Value:
        sorts = {cells.sort_of(option) for option in options_of(column.cell)}
        is_plain = sorts <= {bool, int, float} and column.looseness < Looseness.OBJECTS
        if not is_plain or column.categories is not None or (args and name != "quantile"):
            raise reads_other_rows(f"`{name}`")
        if name == "sum" and sorts == {bool}:
            return cells.boxed(_count(run, "`sum`", column.index, operators.as_term(unboxed(column.cell))))
        if column.index.is_alone:
            return _of_one_row(run, name, column)
        own = [*terms_in(column.cell), column.index.kept]
        number = other_rows.unknown(
            run, reads_other_rows(f"`{name}`"), _alone(run, name, column), ANY_FLOAT, own
        )
        return cells.boxed(number)

    return model


def _alone(run: Run, name: str, column: Column) -> Term:
    return operators.as_term(unboxed(cells.as_float(run, _of_one_row(run, name, column))))


def _of_one_row(run: Run, name: str, column: Column) -> Value:
    terms, cell = run.terms, column.cell
    if name in ("std", "var"):
        if column.is_array:
            raise reads_other_rows(f"`{name}`")
        return cells.nan(terms)
    if name == "sum":
        is_skipped = terms.false if column.is_array else cells.is_missing(run, cell)
        zero = cells.boxed(
            terms.const(0 if cells.sorts_in(cell) == {int} and len(options_of(cell)) == 1 else 0.0)
        )
        return merge(
            terms,
            terms.and_(column.index.kept, terms.not_(is_skipped)),
            run.binary("+", cell, terms.const(0)),
            zero,
        )
    run.machine.give_up_if(
        terms.not_(column.index.kept) if column.is_array else terms.false, "an array can be empty"
    )
    value = cell if name in ("min", "max") else cells.as_float(run, cell)
    return merge(terms, column.index.kept, value, cells.nan(terms))


OF_COLUMNS.methods |= {
    name: _statistic(name) for name in ("sum", "mean", "median", "min", "max", "std", "var", "quantile")
}


def _along(run: Run, name: str, given: list[Value]) -> Value:
    """Return an aggregate of the cells of one row. Missing ones are skipped."""
    machine, terms = run.machine, run.terms
    if name in ("any", "all"):
        tests = [_is_true(run, cell, name == "all") for cell in given]
        return cells.boxed(terms.or_(*tests) if name == "any" else terms.and_(*tests))
    known = [terms.not_(cells.is_missing(run, cell)) for cell in given]
    count = functools.reduce(terms.add, map(terms.indicator, known), terms.const(0))
    if name == "count":
        return cells.boxed(count)
    options = options_of(*given)
    if not given or not all(
        is_numpy(each) and each.cls.__name__ in ("bool", "int64", "float64") for each in options
    ):
        raise unsupported(
            f"`{name}` along a row of anything but 64-bit numbers", "convert them with `astype`"
        )
    sorts = set(map(cells.sort_of, options))
    if float in sorts or name == "mean":
        given = [cells.as_float(run, cell) for cell in given]
    elif name == "sum" or len(sorts) > 1:
        given = [run.binary("+", cell, cells.boxed(terms.const(0))) for cell in given]
    if name in ("min", "max"):
        return functools.reduce(functools.partial(_extreme, run, name == "max"), given)
    if float in sorts and len(given) > _MAX_SUMMED_IN_ORDER and not _are_small_whole_numbers(given):
        raise unsupported(
            f"`{name}` of more than {_MAX_SUMMED_IN_ORDER} floats along a row", "add them with `+`"
        )
    zero: Value = cells.boxed(terms.const(0.0 if float in sorts or name == "mean" else 0))
    parts = [merge(terms, is_known, cell, zero) for is_known, cell in zip(known, given, strict=True)]
    total = functools.reduce(functools.partial(operators.binary, machine, "+"), parts, zero)
    return total if name == "sum" else operators.binary(machine, "/", total, count)


def _are_small_whole_numbers(given: list[Value]) -> bool:
    """Return whether the floats add up exactly in any order."""

    def is_whole(number: Term) -> bool:
        if number.op is ops.ITE:
            return all(map(is_whole, number.args[1:]))
        is_listed = number.is_const and (math.isnan(number.value) or number.value.is_integer())
        return (is_listed and not abs(number.value) > 2**40) or (
            number.op is ops.TO_FLOAT and number.range.magnitude <= 2**40
        )

    return all(is_whole(operators.as_term(unboxed(cell))) for cell in given)


def _extreme(run: Run, largest: bool, best: Value, cell: Value) -> Value:
    is_better = operators.compare(run.machine, ">" if largest else "<", cell, best)
    return merge(run.terms, run.terms.or_(cells.is_missing(run, best), is_better), cell, best)


def _of_frame(name: str) -> Callable[..., Value]:
    def model(run: Run, frame: Frame, /, axis: Value | None = None, skipna: Value | None = None) -> Value:
        methods.option(skipna, True, True)
        found = frames.fixed_columns(run, frame)
        if not methods.is_along_rows(axis):
            if name == "count" or (
                name == "sum" and all(cells.sorts_in(each.cell) == {bool} for each in found.values())
            ):
                return Atom(Summary(name))
            if name not in ("any", "all"):
                raise reads_other_rows(
                    f"`{name}` down the columns", "to combine each row's cells, add `axis=1`"
                )
            results = ((key, OF_COLUMNS.call(run, name, each, [], {})) for key, each in found.items())
            return rows.new_row(
                run,
                RowForm.SERIES,
                [Entry(run.terms.true, each, run.terms.const(key)) for key, each in results],
            )
        if any(each.categories is not None for each in found.values()):
            raise unsupported(f"`{name}` along a row with categories", "convert them first, with `astype`")
        given = [each.cell for each in found.values()]
        looseness = Looseness.NONE
        if name in ("sum", "min", "max"):
            looseness = max((each.looseness for each in found.values()), default=looseness)
            if any(len(options_of(cell)) > 1 for cell in given) and not any(
                cells.sorts_in(c) == {float} for c in given
            ):
                looseness = max(looseness, Looseness.WHOLE_FLOATS)
            if bool in (sorts := set().union(*map(cells.sorts_in, given))) and len(sorts) > 1:
                looseness = Looseness.OBJECTS
        like = Column(frame.index, cells.nan(run.terms))
        return new_series(
            run, columns.computed(run, like, lambda: _along(run, name, given), least_looseness=looseness)
        )

    return model


def _numbers_along(run: Run, name: str, frame: Frame, axis: Value | None) -> dict[str, Value]:
    """Return each cell of the row as a float, for a method that combines rows unless it gets `axis=1`."""
    if not methods.is_along_rows(axis):
        raise reads_other_rows(f"`{name}` down the columns", "to combine each row's cells, add `axis=1`")
    found = frames.fixed_columns(run, frame)
    classes = {type_of(option).__name__ for each in found.values() for option in options_of(each.cell)}
    is_plain = all(each.categories is None and each.looseness < Looseness.OBJECTS for each in found.values())
    if not (found and is_plain and (classes <= {"int64", "float64"} or classes == {"bool"})):
        raise unsupported(
            f"`{name}` along a row of anything but 64-bit numbers", "convert them with `astype`"
        )
    for each in found.values():  # this gives up on an integer that a float would round
        columns.checked(run, each.changed(least_looseness=Looseness.NUMBERS))
    return {key: cells.as_float(run, each.cell) for key, each in found.items()}


def _name_of_extreme(name: str) -> Callable[..., Value]:
    def model(run: Run, frame: Frame, /, axis: Value | None = None) -> Value:
        terms, given = run.terms, _numbers_along(run, name, frame, axis)

        def body() -> Value:
            best = functools.reduce(functools.partial(_extreme, run, name == "idxmax"), given.values())
            # pandas puts the worst infinity in place of a gap, so a gap can tie with a real one.
            worst = terms.const(-math.inf if name == "idxmax" else math.inf)
            is_empty = terms.or_(
                cells.is_missing(run, best), operators.compare(run.machine, "==", best, worst)
            )
            run.machine.give_up_if(is_empty, f"`{name}` can meet a row without a finite number")
            *earlier, label = map(terms.const, given)
            for key in reversed(earlier):
                label = terms.ite(operators.compare(run.machine, "==", given[key.value], best), key, label)
            return label

        return new_series(run, columns.computed(run, Column(frame.index, cells.nan(terms)), body))

    return model


def _spread(name: str) -> Callable[..., Value]:
    """Return the model of `std` or `var` along a row, which takes pandas' two passes."""

    def model(run: Run, frame: Frame, /, axis: Value | None = None, *, ddof: Value | None = None) -> Value:
        terms, given = run.terms, list(_numbers_along(run, name, frame, axis).values())
        lost = terms.const(methods.option(ddof, 1, 0))
        if len(given) > _MAX_SUMMED_IN_ORDER or find_spec("bottleneck"):  # which rounds otherwise
            what = f"`{name}` of more than {_MAX_SUMMED_IN_ORDER} columns, or with bottleneck installed,"
            raise unsupported(what, "compute it with `+` and `*`")

        def body() -> Value:
            mean, count = _along(run, "mean", given), _along(run, "count", given)
            total: Value = cells.boxed(terms.const(0.0))
            for cell in given:
                distance = run.binary("-", mean, cell)
                more = run.binary("+", total, run.binary("*", distance, distance))
                total = merge(terms, cells.is_missing(run, cell), total, more)
            variance = run.binary("/", total, run.binary("-", count, lost))
            variance = merge(terms, run.compare(">", count, lost), variance, cells.nan(terms))
            return variance if name == "var" else run.call(Atom(real_numpy().sqrt), [variance])

        return new_series(run, columns.computed(run, Column(frame.index, cells.nan(terms)), body))

    return model


OF_FRAMES.methods |= {name: _name_of_extreme(name) for name in ("idxmax", "idxmin")}
OF_FRAMES.methods |= {name: _spread(name) for name in ("std", "var")}


def _of_row(name: str) -> Callable[..., Value]:
    def model(run: Run, row: Value, /) -> Value:
        entries: Any = rows.row_table(run, row).entries
        if not all(entry.guard is run.terms.true and operators.is_text(entry.key) for entry in entries):
            raise unsupported(f"`{name}` of a row whose cells are not all known", "select the cells first")
        given = [entry.value for entry in entries]
        if held(row).form.has_numpy_cells or name in ("any", "all"):
            return _along(run, name, given)
        if name != "sum" or any(cells.number_in(each) is None for each in options_of(*given)):
            raise unsupported(f"`{name}` of a row of objects", "convert its cells to one type first")
        zero = run.terms.const(0)
        parts = [merge(run.terms, cells.is_missing(run, cell), zero, cell) for cell in given]
        return functools.reduce(functools.partial(run.binary, "+"), parts)

    return model


for _name in ("sum", "mean", "min", "max", "any", "all", "count"):
    OF_FRAMES.method(_name)(_of_frame(_name))
    OF_ROWS.method(_name)(_of_row(_name))
