"""The data frame of one row that a rule builds to give to a trained model."""

import ast
from dataclasses import dataclass

from verifair.ir.values.symbolic import NONE, Atom, SymbolicDict, Value, is_atom, is_constant
from verifair.runtime.errors import unsupported
from verifair_python.library.numpy.arrays import ONE_ROW, fixed_items, only_row, row_cells
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.kinds import Foreign, Scope, held
from verifair_python.objects.registry import models
from verifair_python.objects.run import Run


@dataclass
class Frame(Foreign):
    """A data frame of one row."""

    row: dict[str, Value]


def _column_names(values: list[Value] | None) -> list[str]:
    names = [value.value for value in values or () if is_constant(value, str)]
    if values is None or len(set(names)) != len(values):
        raise unsupported(
            "column names that are not fixed, distinct strings",
            "write the names as a list of string constants",
        )
    return names


def _named_cells(run: Run, value: Value) -> dict[str, Value] | None:
    """Return a dict with fixed string keys as cells by column name, or None for any other value."""
    table = run.heap.content(value)
    if not (
        isinstance(table, SymbolicDict)
        and table.cls is dict
        and all(entry.guard.is_const for entry in table.entries)
    ):
        return None
    return dict(
        zip(
            _column_names([entry.key for entry in table.entries]),
            (entry.value for entry in table.entries),
            strict=True,
        )
    )


@models("pandas.DataFrame")
def _frame(run: Run, /, data: Value, index: Value = NONE, columns: Value = NONE) -> Value:
    names = None if is_atom(columns, None) else _column_names(fixed_items(run, columns))
    if not is_atom(index, None):
        only_row(fixed_items(run, index))
    if (by_column := _named_cells(run, data)) is not None:
        row = {
            name: cell
            if not is_atom(index, None) and fixed_items(run, cell) is None
            else only_row(fixed_items(run, cell))
            for name, cell in by_column.items()
        }
    elif (by_name := _named_cells(run, only := only_row(fixed_items(run, data)))) is not None:
        row = by_name
    elif (
        names is not None
        and getattr(run.heap.content(only), "cls", None) in (list, tuple)
        and len(cells := row_cells(fixed_items(run, only))) == len(names)
    ):
        row = dict(zip(names, cells, strict=True))
    else:
        raise unsupported("a data frame without a name for each column", ONE_ROW)
    row_cells(list(row.values()))
    return _select_columns(Frame(row), names or list(row))


def _select_columns(frame: Frame, names: list[str]) -> Value:
    if absent := [name for name in names if name not in frame.row]:
        raise unsupported(
            f"selecting `{absent[0]}`, which the row does not have,", f"choose among {', '.join(frame.row)}"
        )
    return Atom(Frame({name: frame.row[name] for name in names}))


@handles(Frame)
class _FrameHandler(TypeHandler):
    def subscript(self, run: Run, value: Value, key: ast.expr, scope: Scope) -> Value:
        chosen = run.evaluate(key, scope)
        if getattr(run.heap.content(chosen), "cls", list) is not list:
            raise unsupported(
                "indexing a data frame with anything but a list of names",
                "read the value from the data that the frame was built from",
            )
        return _select_columns(held(value), _column_names(fixed_items(run, chosen)))
