"""Puts new values into some rows of a column, as `where`, `fillna` and `.loc` do, with pandas' casts."""

from collections.abc import Callable

from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import is_numpy
from verifair.ir.values.symbolic import Value, constant_or_none, is_atom, options_of
from verifair.runtime.errors import unsupported
from verifair.semantics import operators
from verifair.semantics.boxed_types import unboxed
from verifair_python.library.numpy.arrays import Array
from verifair_python.library.pandas import cells, columns, frames, kept_cells, row_loops
from verifair_python.library.pandas.cells import Looseness, sort_of
from verifair_python.library.pandas.columns import Column, Index, column_of
from verifair_python.objects.kinds import held
from verifair_python.objects.run import Run


def as_column(run: Run, index: Index, value: Value) -> Column:
    """Return what a column on these rows holds once the value, or a list of the rows' values, is assigned."""
    if column := row_loops.column_of_items(run, value):
        value = columns.new_series(run, column)
    return frames.as_column(run, index, value)


def as_whole_column(run: Run, index: Index, value: Value) -> Column:
    """Return what `as_column` does, for a column that is replaced whole, and so may be of `kept_cells`."""
    column = column_of(run, value, only_moves=True)
    if column and not column.is_array and column.index.labels == index.labels:
        is_brought_back = run.terms.and_(column.index.kept, run.terms.not_(index.kept))
        reason = (
            "a frame that a filter leaves empty gets the rows of a column that is assigned; filter that too"
        )
        run.machine.give_up_if(is_brought_back, reason)
    if (
        not column
        and (found := row_loops.row_items(run, value))
        and (cell := kept_cells.as_cell(run, found[1]))
    ):
        column = Column(found[0], cell, is_array=True)
    if column and kept_cells.kept_in(column.cell):
        return columns.aligned(run, column, index).changed(is_array=False)
    return as_column(run, index, value)


def mask_of(run: Run, index: Index, mask: Value) -> Term:
    """Return where a column of bools selects the followed row."""
    if not (column_of(run, mask) or held(mask, Array) or row_loops.row_items(run, mask)):
        raise unsupported(
            "selecting rows by anything but a column of bools", "use a mask, as in `df[df.a > 1]`"
        )
    column = as_column(run, index, mask)
    if cells.sorts_in(column.cell) != {bool}:
        raise unsupported("selecting rows by a column that is not of bools", "compare it, as in `df.a == 1`")

    def holds(cell: Value) -> Value:
        if sort_of(cell) is not bool:
            run.machine.give_up("a mask can have a missing value")
        return unboxed(cell)

    if index.kept is run.terms.false:
        return run.terms.false
    return operators.as_term(columns.on_kept_row(run, index, lambda: run.machine.cases(column.cell, holds)))


def replaced(
    run: Run, column: Column, where: Callable[[], Term], new: Column, is_setitem: bool = False
) -> Column:
    """Return the column with the cell of `new` where the condition holds.

    pandas keeps the dtype if the new value fits it. Otherwise it widens the dtype, except that in pandas 3
    an assignment raises, even to no rows at all.
    """
    _check_categories(column, new)
    levels = [column.looseness, Looseness.NONE if str in cells.sorts_in(new.cell) else new.looseness]

    def cast(old: Value, given: Value) -> Value:
        cell, level = _cast(run, old, given)
        levels.append(level)
        return cell

    if is_setitem and cells.is_pandas_3():
        _check_fits(run, column, new)

    def body() -> Value:
        return run.machine.branch(
            where(),
            lambda: run.machine.all_cases([column.cell, new.cell], lambda pair: cast(*pair)),
            lambda: column.cell,
        )

    cell = columns.on_kept_row(run, column.index, body)
    return columns.checked(run, column.changed(cell=cell, least_looseness=max(levels)))


def _cast(run: Run, old: Value, new: Value) -> tuple[Value, Looseness]:
    """Return the cell that takes the place of `old`, and how loose that makes the column."""
    before, after = sort_of(old), sort_of(new)
    if any(is_numpy(each) and each.cls.__name__ not in ("bool", "int64", "float64") for each in (old, new)):
        raise unsupported("replacing cells in a narrow dtype", "convert first, with `astype(float)`")
    if before in (int, float) and is_atom(new, None):
        return cells.nan(run.terms), Looseness.NONE
    if before is after or (cells.is_not_a_time(old) and not is_numpy(new)):
        return new, Looseness.NONE
    if (before, after) == (float, int):
        return cells.as_float(run, new), Looseness.NONE
    if (before, after) != (int, float):
        return new, Looseness.OBJECTS
    number = operators.as_term(unboxed(new))
    if not number.is_const:
        return new, Looseness.WHOLE_FLOATS
    return cells.stored(run, run.terms.const(int(number.value))) if _is_whole(new) else new, Looseness.NONE


def _is_whole(cell: Value) -> bool:
    number = constant_or_none(unboxed(cell))
    return isinstance(number, float) and number.is_integer() and abs(number) < 2**53


def _check_fits(run: Run, column: Column, new: Column) -> None:
    """Refuse an assignment that pandas 3 may reject for its dtype."""
    olds = {sort_of(each) for each in options_of(column.cell)}
    if type(None) in olds or any(is_atom(each, cells.pandas().NA) for each in options_of(column.cell)):
        return  # it holds objects
    for before in (cells.sorts_in(column.cell) if column.looseness is Looseness.OBJECTS else olds) or olds:
        for option in options_of(new.cell):
            after = sort_of(option)
            fits = before is after or (cells.is_gap(option) and before is not bool)
            if not (fits or (before, after) == (float, int) or (before is int and _is_whole(option))):
                raise unsupported(
                    f"putting {after.__name__} into a column of {before.__name__}, which pandas 3 rejects,",
                    "give the column the right type first, as in `df['a'] = 0.0` or with `astype`",
                )


def _check_categories(column: Column, new: Column) -> None:
    if column.categories is None:
        return
    for option in options_of(new.cell):
        if not cells.is_gap(option) and constant_or_none(unboxed(option)) not in column.categories:
            raise unsupported(
                "a new value in a column of categories", "convert it first, with `astype(object)`"
            )
