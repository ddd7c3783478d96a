"""The cells of a file, before anything is known of what they mean."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from verifair.notes import Caveat


@dataclass
class Grid:
    name: str
    headers: list[str]
    cells: Any  # a data frame, with a column for each header in turn
    place: Callable[[int], str]  # where a row is, in the words of its file
    separator: str | None = None
    notes: list[Caveat] = field(default_factory=list)
    is_typed: bool = False  # whether it has its own way to mark a missing value


def without_blank_rows(cells: Any) -> Any:
    """Keeps the index, which tells where each row came from."""
    import pandas as pd

    blank = cells
    for column in cells.columns:
        distinct = pd.unique(blank[column].to_numpy())
        blank = blank[blank[column].isin([cell for cell in distinct if not str(cell).strip()])]
        if blank.empty:
            return cells
    return cells.drop(index=blank.index)
