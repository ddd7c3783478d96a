"""Finds the rows that sum up other rows, and so are no people."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from verifair.tables.grid import Grid
from verifair.tables.markers import is_marker, spelling
from verifair.tables.numbers import amount_in, number_in

_TOTAL = re.compile(
    r"(.* )?(sub-?)?totals?( .*)?|gesamt(summe|ergebnis)?|summe|totale|totaal|\u5408[\u8a08\u8ba1]"
)
_SUMMARY = re.compile(r"all( \w+)?|overall|sum|average|avg|mean|median")  # these are often categories too
_LARGEST = 1e290  # so that no sum overflows
_NEAR_THE_END = 3  # rows
_SEARCHED_WHOLE = 5_000  # rows; subtotals in a longer table come with a last row of totals


class Totals(NamedTuple):
    """Rows of totals, as masks. A row is `sure` if it is labeled as totals and its numbers add up."""

    sure: Any
    likely: Any


def rows_of_totals(grid: Grid) -> Totals:
    """Return the rows that are labeled as totals, or whose numbers are the sums of the others."""
    size = len(grid.cells)
    ends = {0, *range(max(0, size - _NEAR_THE_END), size)}
    found = Totals(np.zeros(size, bool), np.zeros(size, bool))
    if size < 3:
        return found
    search = _Search(grid.cells)
    labeled = search.labeled(sorted(ends))
    if size <= _SEARCHED_WHOLE or labeled:
        labeled = search.labeled(list(range(size)))
    is_labeled = np.isin(np.arange(size), list(labeled))
    for row, (position, is_total) in labeled.items():
        adds_up = search.sums_in(row, ~is_labeled) > 0
        is_unique = row in ends and search.is_unique(row, position)
        if is_total and adds_up and (search.is_unique(row, position) or search.has_blanks(row)):
            found.sure[row] = True
        elif is_unique and (is_total or adds_up or search.has_blanks(row)):
            found.likely[row] = True
    last = size - 1
    if not is_labeled[last] and search.has_no_text(last) and search.has_blanks(last):
        found.likely[last] = search.sums_in(last, np.arange(size) != last) > 0
    return found


class _Search:
    def __init__(self, cells: Any) -> None:
        self._cells = cells
        self._numbers: dict[int, Any] = {}

    def labeled(self, rows: list[int]) -> dict[int, tuple[int, bool]]:
        """Return the rows that hold a label, each with its column and whether it clearly says "total"."""
        found: dict[int, tuple[int, bool]] = {}
        for position, dtype in enumerate(self._cells.dtypes):
            if dtype.kind != "O":
                continue
            texts = [
                cell if isinstance(cell, str) else "" for cell in self._cells.iloc[rows, position].tolist()
            ]
            labels = {text: spelling(text).strip(":*() ") for text in set(texts) if not text[-1:].isdigit()}
            for pattern in (_SUMMARY, _TOTAL):
                matching = {
                    text for text, label in labels.items() if len(label) < 40 and pattern.fullmatch(label)
                }
                chosen = [row for row, text in zip(rows, texts, strict=True) if text in matching]
                if 2 * len(chosen) <= len(self._cells):  # or else it is an ordinary value there
                    found |= {
                        row: (position, pattern is _TOTAL) for row in chosen if not found.get(row, (0, 0))[1]
                    }
        return found

    def is_unique(self, row: int, position: int) -> bool:
        column = self._cells.iloc[:, position]
        return bool((column == column.iloc[row]).sum() == 1)

    def has_no_text(self, row: int) -> bool:
        return all(_is_blank(cell) or not np.isnan(_number(cell)) for cell in self._cells.iloc[row].tolist())

    def has_blanks(self, row: int) -> bool:
        """Return whether the row is empty in a column that the rows near it all fill."""
        near = self._cells.iloc[
            [other for other in range(max(0, row - 5), row + 2) if other < len(self._cells)]
        ]
        blanks = near.map(_is_blank).to_numpy(bool)
        return bool((blanks[min(row, 5)] & (blanks.sum(axis=0) <= len(near) // 2)).any())

    def sums_in(self, row: int, are_people: Any) -> int:
        """Count the cells of a row that are the sum over all people, or over those just above it."""
        before = np.flatnonzero(~are_people[:row])
        block = slice(before[-1] + 1 if len(before) else 0, row)
        count = 0
        for position, cell in enumerate(self._cells.iloc[row].tolist()):
            if not np.isnan(total := _number(cell)):
                column = self._column(position)
                count += any(
                    np.count_nonzero(parts) > 1 and np.isclose(parts.sum(), total, rtol=1e-6, atol=0)
                    for parts in (column[are_people], column[block])
                )
        return count

    def _column(self, position: int) -> Any:
        """Return a column's numbers, with zeros for whatever else it holds."""
        if position not in self._numbers:
            cells = self._cells.iloc[:, position]
            codes, distinct = pd.factorize(cells.astype(str), use_na_sentinel=False)
            numbers = np.array([_number(text) for text in distinct])
            self._numbers[position] = np.where(np.abs(numbers) < _LARGEST, numbers, 0)[codes]
        return self._numbers[position]


def _is_blank(cell: Any) -> bool:
    return is_marker(str(cell))


def _number(cell: Any) -> float:
    if (amount := amount_in(str(cell).strip())) is None:
        return np.nan
    number = number_in(amount.number, ".")
    return float(number if number is not None else number_in(amount.number, ",") or 0)
