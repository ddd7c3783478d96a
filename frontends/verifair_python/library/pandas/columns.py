"""A column of a data frame, held as its cell in the one row that is followed.

A `Column` is immutable data, and a `Series` is the object that the program holds and may change. Use
`column_of` to read a value, `new_series` to make one, and `map_cells` for an operation on each row.

A cell has the dtype that it would have in a frame of one row. `Column.looseness` says how other rows could
change that, and each operation that could tell the difference must consult it.
"""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from verifair.ir.program.domains import Absence
from verifair.ir.program.interface import Container
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.limits import EXACT_INTEGERS
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Record,
    Value,
    alternatives,
    holds_for,
    is_atom,
    merge,
    one_of,
    options_of,
)
from verifair.runtime.errors import VerifairError, unsupported
from verifair.semantics import numbers
from verifair.semantics.machine import Cell
from verifair_python.library.numpy.arrays import SharedColumns
from verifair_python.library.pandas import cells, kept_cells, other_rows
from verifair_python.library.pandas.cells import Looseness
from verifair_python.objects import raising
from verifair_python.objects.kinds import Foreign, held
from verifair_python.objects.run import Run

DROPPED = Atom(Absence.absent)  # the outcome of a row that a filter has removed
SETTLE_DTYPE = "settle the column's type first, with `astype(float)`"
_ALONE = "alone"
_SKIPPED = Atom(object())


@dataclass(frozen=True)
class Index(Foreign):
    """The rows of a frame or a column. Two that are equal have the same rows, in the same order."""

    order: Hashable  # names the sequence of rows, before any filter
    labels: Hashable  # names their labels; for a frame of one row, it is the label
    kept: Term  # where the followed row has passed every filter

    @property
    def is_alone(self) -> bool:
        """Whether the program built the frame from one row, so that there are no others."""
        return self.order == _ALONE

    def renumbered(self) -> "Index":
        """Return the same rows with the labels 0, 1, 2 and so on."""
        return Index(self.order, 0 if self.is_alone else (self.order, self.kept), self.kept)

    def described(self, container: str, has_labels: bool) -> Container:
        """Return a container of these rows, with what a caller sees of their order and labels."""
        if self.is_alone:
            return Container(container)
        if has_labels and isinstance(self.labels, ColumnLabels):
            container += f", labeled by `{self.labels.column.name}`"
        elif has_labels and not _is_of_an_input(self.labels):
            container += ", with new labels"
        is_reordered = not _is_of_an_input(self.order)
        return Container(f"{container}, in another order" if is_reordered else container, is_reordered)


def _is_of_an_input(name: Hashable) -> bool:
    return isinstance(name, tuple) and name[0] == "input"


@dataclass(frozen=True, eq=False)
class ColumnLabels:
    """The labels that `set_index` has taken from a column. They may repeat."""

    column: "Column"


def go_by_label(run: Run, index: Index) -> None:
    """Record that rows are found by their labels, which finds one row only if no label repeats."""
    if index.is_alone:
        return
    if isinstance(index.labels, ColumnLabels):
        hint = "use a mask, or call `reset_index()` first"
        raise other_rows.reads_other_rows("finding a row by a label from `set_index`", hint)
    if _is_of_an_input(index.labels):
        other_rows.relies_on_unique_labels(run)


def one_row(terms: Terms, label: Hashable = 0) -> Index:
    """Return the index of a frame that really has one row."""
    return Index(_ALONE, label, terms.true)


def many_rows(terms: Terms, name: str) -> Index:
    """Return the index of an input frame, which has any number of other rows."""
    return Index(("input", name), ("input", name), terms.true)


@dataclass(frozen=True, eq=False)
class Column:
    """The contents of a Series, or of an array with one item for each row."""

    index: Index
    cell: Value  # means nothing where the row is not kept
    least_looseness: Looseness = Looseness.NONE
    categories: tuple[Any, ...] | None = None  # if its dtype is `category`; empty if other rows decide them
    is_array: bool = False
    name: str | None = None

    @property
    def looseness(self) -> Looseness:
        """Other rows come from the same domain, so each alternative of the cell may occur among them."""
        among_rows = Looseness.NONE if self.index.is_alone else cells.looseness_among(self.cell)
        return max(self.least_looseness, among_rows)

    def changed(self, **fields: Any) -> "Column":
        fields.setdefault("least_looseness", self.looseness)
        return dataclasses.replace(self, **fields)


class Storage(Cell):
    """The memory of a frame or a column."""

    __slots__ = ("is_alone",)

    def __init__(self, is_alone: bool) -> None:
        super().__init__()
        self.is_alone = is_alone


@dataclass
class RowLoops:
    """What a run knows of its loops over rows."""

    depth: int = 0  # how many are running
    lengths: dict[Index, Term] = dataclasses.field(default_factory=dict)
    new_columns: list[tuple[Any, str]] = dataclasses.field(default_factory=list)  # by their frame and name


def new_storage(run: Run, index: Index, content: Value) -> Cell:
    run.machine.write(storage := Storage(index.is_alone), content)
    return storage


def write_storage(run: Run, storage: Cell, content: Value, is_own_row: bool = False) -> None:
    is_shared = isinstance(storage, Storage) and not storage.is_alone
    if is_shared and run.state(RowLoops).depth and not is_own_row:
        hint = "write to the row's own cell, as in `df.at[label, name] = value`"
        raise other_rows.reads_other_rows("changing a whole column inside a loop over the rows", hint)
    run.heap.write(storage, content)


class _Disputed:
    """The class of a record that holds a column which was changed through a view of it."""


@dataclass(unsafe_hash=True)
class Series(Foreign):
    """A Series or an array, as the program holds it.

    A view, such as `df["a"]`, shares its memory with its origin in pandas 2 and not in pandas 3. So once
    either has been changed in place, reading the other is refused.
    """

    terms: Terms
    storage: Cell
    origin: "Series | None" = None
    seen: Cell | None = None  # what the origin held when the two last agreed

    @property
    def owner(self) -> "Series":
        """The Series whose memory this one may share, which is itself unless it is a view."""
        return self.origin.owner if self.origin else self

    def read(self, is_strict: bool = True, only_moves: bool = False) -> Column:
        """Return the column. One of `kept_cells` is refused, unless the caller `only_moves` it."""
        column = self._read(is_strict)
        if is_strict and not only_moves and (kept := kept_cells.kept_in(column.cell)):
            raise kept.refusal()
        return column

    def _read(self, is_strict: bool) -> Column:
        options = alternatives(self.terms, self.storage.value)
        if is_strict and self._is_disputed():
            raise unsupported(
                "reading a column after a change in place to another that may share its memory",
                'pandas 2 and 3 differ on it; write `df["a"] = df["a"].fillna(0)`, or take a `.copy()` first',
            )
        plain = [(g, each.fields["column"] if isinstance(each, Record) else each) for g, each in options]
        return merged(
            self.terms, [(g, held(each)) for g, each in alternatives(self.terms, one_of(self.terms, plain))]
        )

    def _is_disputed(self) -> bool:
        is_changed = any(isinstance(option, Record) for option in options_of(self.storage.value))
        view = self
        while view.origin and view.seen:
            is_changed |= _contents(view.origin.storage) != _contents(view.seen)
            view = view.origin
        return is_changed

    def write(self, run: Run, column: Column, is_own_row: bool = False) -> None:
        shared = (each for each in run.state(SharedColumns).objects if isinstance(each, Series))
        if any(each.owner is self.owner for each in shared):
            raise unsupported(
                "changing a column that shares its memory with an array", "take a `.copy()` first"
            )
        write_storage(run, self.storage, Atom(column), is_own_row)
        view, disputed = self, Record(_Disputed, {"column": Atom(column)})
        while view.origin and view.seen:
            run.heap.write(view.origin.storage, disputed)
            run.heap.write(view.seen, disputed)
            view = view.origin


def _contents(storage: Cell) -> set[int]:
    """Return the identities of the columns that a storage may hold. Every write makes a new one."""
    options = options_of(storage.value)
    inner = (each.fields["column"] if isinstance(each, Record) else each for each in options)
    return {id(held(each)) for each in options_of(*inner)}


def new_series(run: Run, column: Column, origin: Series | None = None) -> Atom:
    """Return a new Series or array with this column. It is a view if it has an `origin`."""
    seen = new_storage(run, column.index, origin.storage.value) if origin else None
    return Atom(Series(run.terms, new_storage(run, column.index, Atom(column)), origin, seen))


def merged(terms: Terms, options: Sequence[tuple[Term, Column]]) -> Column:
    """Return the column that equals each option under its guard."""
    columns = [column for _, column in options]
    if len(columns) == 1:
        return columns[0]
    if len({(each.index, each.categories, each.is_array) for each in columns}) > 1:
        raise unsupported("a column whose rows or categories depend on a branch", "filter before branching")
    cell = one_of(terms, [(guard, column.cell) for guard, column in options])
    name = columns[0].name if len({each.name for each in columns}) == 1 else None
    return columns[0].changed(cell=cell, least_looseness=max(each.looseness for each in columns), name=name)


def column_of(run: Run, value: Value, only_moves: bool = False) -> Column | None:
    """Return the column of a Series or of an array of rows, and None for any other value."""
    options = [(guard, held(option, Series)) for guard, option in alternatives(run.terms, value)]
    if not all(series for _, series in options):
        return None
    return merged(run.terms, [(guard, series.read(only_moves=only_moves)) for guard, series in options])


def misaligned() -> VerifairError:
    hint = "take both from the same frame, and build a Series with `index=df.index`"
    return other_rows.reads_other_rows("matching up columns whose rows may differ", hint)


def aligned(run: Run, column: Column, index: Index) -> Column:
    """Return the column on these rows. A Series goes by label and has NaN for a row that it lacks."""
    own = column.index
    if column.is_array and (own.order, own.kept) != (index.order, index.kept):
        raise misaligned()
    if not column.is_array and own.labels != index.labels:
        raise misaligned()
    # From a whole column with the same order, pandas takes the cells by position, or raises on a repeat.
    if not column.is_array and (own.order != index.order or own.kept not in (index.kept, run.terms.true)):
        go_by_label(run, own)
    cell = column.cell
    if own.kept is not index.kept:
        gap = kept_cells.gap_among(run.terms, cell)
        cell = on_kept_row(
            run, index, lambda: merge(run.terms, run.machine.decide(own.kept), column.cell, gap)
        )
    return column.changed(index=index, cell=cell)


def on_kept_row(run: Run, index: Index, body: Callable[[], Value | None]) -> Value:
    """Return the cell that the body computes for the followed row. It runs only if that row is kept."""
    machine, terms = run.machine, run.terms

    def give_up(raised: Record) -> NoReturn:
        machine.give_up(
            f"what one row raises is caught, and so changes the outcome of {other_rows.OTHER_ROWS}"
        )

    def guarded() -> Value | None:
        return raising.attempt(run, body, give_up) if machine.is_handling and not index.is_alone else body()

    ending = machine.branch(index.kept, guarded, lambda: _SKIPPED)
    computed = [pair for pair in alternatives(terms, ending) if pair[1] is not _SKIPPED]
    return one_of(terms, computed) if computed else cells.nan(terms)


def computed(run: Run, like: Column, body: Callable[[], Value | None], **fields: Any) -> Column:
    """Return a column on the rows of another, with the cell that the body computes and its own dtype."""
    cell = on_kept_row(run, like.index, lambda: cells.stored(run, body() or NONE))
    plain = {"cell": cell, "least_looseness": Looseness.NONE, "categories": None}
    return checked(run, like.changed(**plain | fields))


def checked(run: Run, column: Column) -> Column:
    """Return the column, after giving up where its integer could be a float of another value."""
    terms = run.terms
    for guard, option in alternatives(terms, column.cell) if column.looseness else ():
        number = cells.number_in(option)
        may_be_whole = column.looseness is Looseness.WHOLE_FLOATS and cells.sort_of(option) is float
        if number is not None and (number.sort is int or may_be_whole):
            size = numbers.absolute(terms, number)
            is_rounded = numbers.less(terms, terms.const(number.sort(EXACT_INTEGERS)), size, may_be_whole)
            reason = f"an integer can be rounded if {other_rows.OTHER_ROWS} make floats of its column"
            run.machine.give_up_if(terms.and_(column.index.kept, guard, is_rounded), reason)
    return column


def map_cells(
    run: Run, operands: Sequence[Value], function: Callable[..., Value | None], **fields: Any
) -> Value:
    """Return the Series that has `function` of the operands' cells in each row.

    An operand is a column or a single value, and at least one is a column. The function gets no `Choice`.
    The result is as loose as the operands, unless it is of bools. `fields` override those of its `Column`.
    """
    found = [column_of(run, each) for each in operands]
    columns = [column for column in found if column]
    like = next((column for column in columns if not column.is_array), columns[0])
    for column in columns:
        aligned(run, column, like.index)
        # pandas would take the union of the labels, in an order of its own.
        if (column.index.order, column.index.kept) != (like.index.order, like.index.kept):
            raise misaligned()
    given = [column.cell if column else each for column, each in zip(found, operands, strict=True)]
    if not all(map(cells.is_single, given)):
        raise unsupported(
            "an operation between a column and anything but a column or a single value",
            "use another column, a number or a string as the operand",
        )
    result = computed(run, like, lambda: run.machine.all_cases(given, lambda chosen: function(*chosen)))
    if len({column.name for column in columns}) > 1:
        result = result.changed(name=None)
    of_numbers = (each.looseness for each in columns if cells.sorts_in(each.cell) & {bool, int, float})
    inherited, sorts = max(of_numbers, default=Looseness.NONE), cells.sorts_in(result.cell)
    if int in sorts or (float in sorts and inherited > Looseness.NUMBERS):
        result = result.changed(least_looseness=max(result.looseness, inherited))
    return new_series(run, checked(run, result.changed(**fields)))


def check_sign_of_zero(run: Run, cell: Value) -> None:
    """Give up where the cell is a zero whose sign is about to be seen, and which may really be -0.0.

    `-df.n` is 0 in a column of integers, and -0.0 once another row makes floats of them. The sign survives
    `astype(float)`, so any zero is suspect for a row in which such a one has been computed.
    """
    terms = run.terms
    may_be_signed = terms.or_(*run.state(other_rows.OtherRows).signed_zeros)
    for guard, option in alternatives(terms, cell) if may_be_signed is not terms.false else ():
        if (number := cells.number_in(option)) is not None and number.op is not ops.VAR:
            is_zero = terms.and_(guard, numbers.equal_numbers(terms, number, terms.const(0)))
            reason = (
                f"a zero can be -0.0 if {other_rows.OTHER_ROWS} make floats of its column; {SETTLE_DTYPE}"
            )
            run.machine.give_up_if(terms.and_(may_be_signed, is_zero), reason)


def as_held(run: Run, column: Column) -> Value:
    """Return the cell for code that can tell an integer from a float, in each dtype that it may have."""
    sorts = cells.sorts_in(column.cell)
    is_na = holds_for(run.terms, column.cell, lambda option: is_atom(option, cells.pandas().NA))
    run.machine.give_up_if(
        run.terms.and_(column.index.kept, is_na), "a column's dtype decides whether `pd.NA` becomes NaN"
    )
    if column.looseness > Looseness.NUMBERS and float in sorts:
        raise other_rows.reads_other_rows("whether a cell is an integer or a float", SETTLE_DTYPE)
    has_none = any(is_atom(option, None) for option in options_of(column.cell))
    if has_none and column.index.is_alone and column.looseness and cells.is_pandas_3():
        give_up_on_none(run, column.cell, column.index.kept)
    if {bool, int} <= sorts and not column.index.is_alone:
        return _with_zeros_as_bools(run, column)
    if column.index.is_alone or not column.looseness or not (has_none or sorts <= {int, float}):
        return column.cell
    terms = run.terms
    is_converted = other_rows.other_dtype(
        run, other_rows.reads_other_rows("whether a column holds floats", SETTLE_DTYPE)
    )
    options = alternatives(terms, cells.as_float(run, column.cell))
    as_floats = one_of(terms, [(g, cells.nan(terms) if cells.is_null(each) else each) for g, each in options])
    return merge(terms, is_converted, as_floats, column.cell)


def give_up_on_none(run: Run, cell: Value, where: Term) -> None:
    """Give up where the cell is None, and pandas 3 may hold it among text, which makes NaN of it."""
    is_none = holds_for(run.terms, cell, lambda option: is_atom(option, None))
    reason = "pandas 3 may make NaN of a None beside text; use `np.nan`"
    run.machine.give_up_if(run.terms.and_(where, is_none), reason)


def _with_zeros_as_bools(run: Run, column: Column) -> Value:
    """Return an indicator that `reindex` fills with 0. It is False instead if another row has its value."""
    terms, zero = run.terms, run.terms.const(0)
    is_there = other_rows.other_dtype(
        run, other_rows.reads_other_rows("whether a column holds bools", SETTLE_DTYPE)
    )
    options = alternatives(terms, column.cell)
    as_bools = [
        (g, cells.boxed(terms.false) if cells.number_in(each) is zero else each) for g, each in options
    ]
    return merge(terms, is_there, one_of(terms, as_bools), column.cell)


def in_each_dtype(run: Run, value: Value) -> Value:
    """Return a column of integers in each dtype that other rows may give it, and any other value as it is."""
    column = column_of(run, value)
    if not column or column.looseness is not Looseness.NUMBERS:
        return value
    return new_series(run, column.changed(cell=as_held(run, column)))


def as_outcome(terms: Terms, column: Column) -> Value:
    """Return what the caller sees in the followed row. Every kind of missing value counts as NaN."""
    options = [(guard, kept_cells.opened(each)) for guard, each in alternatives(terms, column.cell)]
    cell = one_of(
        terms, [(guard, cells.nan(terms) if cells.is_null(each) else each) for guard, each in options]
    )
    return merge(terms, column.index.kept, cell, DROPPED)


def everyone(run: Run, index: Index) -> Atom:
    """Return a column that only stands for its rows, as NumPy's models want for an array of people."""
    return new_series(run, Column(index, cells.boxed(run.terms.true), is_array=True))
