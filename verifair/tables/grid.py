"""The cells of a file, before anything is known of what they mean."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from verifair.calling.guesses import Guess
from verifair.runtime.notes import Caveat


@dataclass
class Grid:
    """The rows under a header. Every reading of the data shares one grid, so nothing may change it."""

    name: str
    headers: list[str]
    cells: Any  # a data frame, with a column for each header in turn
    place: Callable[[int], str]  # where a row is, in the words of its file
    separator: str | None = None
    notes: list[Caveat] = field(default_factory=list)
    is_typed: bool = False  # whether it has its own way to mark a missing value
    encoding: str | None = None
    value_labels: Any = None  # like `cells`, with a label in the place of each code, as Stata stores them
    # For a text file, gives the cells once more with the spaces in front of them. Rows keep their index.
    as_written: Callable[[], Any] | None = None
    alternative: "tuple[Guess, Callable[[], Grid]] | None" = None  # another way to cut the file into rows

    def without(self, dropped: Any) -> "Grid":
        """Return the grid without the rows that a mask marks. The others keep their places in the file."""
        kept = np.flatnonzero(~dropped)
        return dataclasses.replace(
            self,
            cells=self.cells.iloc[kept],
            value_labels=None if self.value_labels is None else self.value_labels.iloc[kept],
            place=lambda row: self.place(int(kept[row])),
        )


def without_blank_rows(cells: Any) -> Any:
    """Drop the rows that hold nothing. The index is kept, since it tells where each row came from."""
    blank = cells
    for column in cells.columns:
        distinct = pd.unique(blank[column].to_numpy())
        blank = blank[blank[column].isin([cell for cell in distinct if not str(cell).strip()])]
        if blank.empty:
            return cells
    return cells.drop(index=blank.index)
