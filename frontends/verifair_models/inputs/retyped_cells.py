"""Finds the cells of a frame that were read as a model's categories, and that the model would not recognize.

The text "1" is read as the category 1, and " F" as "F". The owner may convert such a column before the call.
But most encoders also take it as it is, without complaint, for a category that they have never seen.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from verifair.calling.guesses import Guess
from verifair.frontend.protocol import StoredColumn
from verifair_models.model.columns import ModelColumn
from verifair_models.model.model import Model
from verifair_models.model.user_context import UserContext


def keep_retyped_cells(model: Model, typed: Mapping[ModelColumn, StoredColumn], user: UserContext) -> bool:
    """Return whether this run takes such cells as the frame holds them, and if so, pass them on so."""
    found = {column: _retyped(column, held, user) for column, held in typed.items()}
    found = {
        column: cells
        for column, cells in found.items()
        if cells and _accepts(model, column, typed[column], cells)
    }
    if not found:
        return False
    listed = ", ".join(column.name for column in list(found)[:3])
    guess = Guess(
        "cells-as-stored",
        f"the cells of {listed} are converted to the categories of {model.name}",
        f"{model.name} gets {listed} in the data's own type and spacing",
        f"give {listed} the type and the spacing of training",
    )
    if not user.takes_other(guess):
        return False
    for column, cells in found.items():
        column.originals = column.originals | cells
    return True


def _retyped(column: ModelColumn, held: StoredColumn, user: UserContext) -> dict[Any, Any]:
    """Return, for each category, a cell that was read as it and has another type or other outer spaces.

    Any other spelling is a guess of the table's own.
    """
    if column.kind != "category" or column.holds_codes:
        return {}
    passed = {category: column.originals.get(category, category) for category in column.categories}
    known, rows = set(passed.values()), np.flatnonzero(~held.cells.duplicated() & held.cells.notna())
    cells = zip(rows.tolist(), held.cells.iloc[rows].tolist(), strict=True)
    if not (strange := {row: cell for row, cell in cells if cell not in known}):
        return {}
    assert user.rows is not None
    values, found = user.rows.values(column.name), {}
    for row, cell in strange.items():
        value = values[row]
        is_respelled = isinstance(cell, str) and isinstance(value, str) and cell.strip() != value.strip()
        if value is not None and value in passed and cell != value and not is_respelled:
            found[value] = cell
    return found


def _accepts(model: Model, column: ModelColumn, held: StoredColumn, cells: dict[Any, Any]) -> bool:
    """Return whether the model runs on such a cell. If it raises, its owner must convert the column."""
    own, codes = (
        (column.originals, column.dtype),
        np.array([float(column.categories.index(next(iter(cells))))]),
    )
    column.originals = column.originals | cells
    if not column.as_pandas_category:
        column.dtype = held.cells.dtype
    try:
        model.call("predict", model.decode_arguments([column], [codes]))
    except Exception:
        return False
    finally:
        column.originals, column.dtype = own
    return True
