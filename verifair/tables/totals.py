"""Finds the rows that hold totals of other rows, and so are not people."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from verifair.tables.grid import Grid
from verifair.tables.missing_markers import is_marker, text_key
from verifair.tables.numbers import amount_in, number_in

_TOTAL = re.compile(
    r"(.* )?(sub-?)?totals?( .*)?|gesamt(summe|ergebnis)?|summe|totale|totaal|\u5408[\u8a08\u8ba1]"
)
_SUMMARY = re.compile(r"all( \w+)?|overall|sum|average|avg|mean|median")  # these are often categories too
_LARGEST = 1e290  # so that no sum overflows
_MAX_SUBTOTALS = 500
_MAX_KEYS = 12  # columns of a cross table
_TOLERANCE = 1e-6
_SMALLEST_SUM = 10  # smaller numbers often add up by chance
_NEARBY = 20  # rows
_NEAR_THE_END = 3  # rows
_SEARCHED_WHOLE = 5_000  # rows; subtotals in a longer table come with a last row of totals


class Totals(NamedTuple):
    """Masks of the rows that hold totals.

    A row is `sure` if it is labeled as a total and its numbers add up. A `likely` row has weaker signs, so
    leaving it out is a guess.
    """

    sure: NDArray[np.bool_]
    likely: NDArray[np.bool_]


class _Label(NamedTuple):
    """The rows that have a word such as "Total" in one column."""

    position: int
    rows: list[int]
    is_clear: bool  # whether the word is "total", and not one such as "all" or "average"


def rows_of_totals(grid: Grid) -> Totals:
    """Return the rows that are labeled as totals, or whose numbers are the sums of the others.

    Such a word may also be an ordinary category, as a total disability is. So where several rows have it,
    every one of them must add up.
    """
    size = len(grid.cells)
    found = Totals(np.zeros(size, bool), np.zeros(size, bool))
    if size < 3:
        return found
    search, last = _SumFinder(grid.cells), size - 1
    ends = sorted({0, *range(max(0, size - _NEAR_THE_END), size)})
    labels = search.labels(list(range(size))) if size <= _SEARCHED_WHOLE or search.labels(ends) else []
    labels = [label for label in labels if len(label.rows) <= min(_MAX_SUBTOTALS, size // 2)]
    at_an_end = [label for label in labels if len(label.rows) == 1 and label.rows[0] in ends]
    are_people = np.ones(size, bool)
    for label in labels:
        are_people[label.rows] &= not (label.is_clear or label in at_an_end)
    for label in labels:
        others = are_people.copy()
        others[label.rows] = False
        adds_up = all(search.sums_in(row, others, label.position) for row in label.rows)
        is_at_an_end = label in at_an_end
        stands_out = is_at_an_end or len(label.rows) > 1 or search.has_blanks(label.rows[0])
        if adds_up and label.is_clear and stands_out:
            found.sure[label.rows] = True
        elif adds_up:
            found.likely[label.rows] |= label.is_clear or stands_out
        elif is_at_an_end:
            found.likely[label.rows] |= label.is_clear or search.has_blanks(label.rows[0])
    if are_people[last] and search.may_be_sums(last):
        are_people[last] = False
        found.likely[last] |= search.sums_in(last, are_people) >= (1 if search.has_blanks(last) else 2)
    return Totals(found.sure, found.likely & ~found.sure)


class _SumFinder:
    """Searches a table for labels such as "Total", and for numbers that are sums of other rows."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self._cells = cells
        self._columns: dict[int, tuple[NDArray[np.intp], NDArray[np.float64]]] = {}

    def labels(self, rows: list[int]) -> list[_Label]:
        """Return the labels such as "Total" that occur in these rows."""
        found = []
        for position, dtype in enumerate(self._cells.dtypes):
            if dtype.kind != "O":
                continue
            texts = [
                cell if isinstance(cell, str) else "" for cell in self._cells.iloc[rows, position].tolist()
            ]
            words = {text: text_key(text).strip(":*() ") for text in set(texts) if not text[-1:].isdigit()}
            for pattern in (_TOTAL, _SUMMARY):
                matching = {
                    text for text, word in words.items() if len(word) < 40 and pattern.fullmatch(word)
                }
                if matching:
                    chosen = [row for row, text in zip(rows, texts, strict=True) if text in matching]
                    found.append(_Label(position, chosen, pattern is _TOTAL))
        return found

    def may_be_sums(self, row: int) -> bool:
        """Return whether the row could hold sums, judged cheaply from the few rows above it."""
        *above, own = self._cells.iloc[max(0, row - _NEARBY) : row + 1].to_numpy(object).tolist()
        has_a_large_one = False
        smallest = 0 if any(map(_is_blank, own)) else _SMALLEST_SUM
        for cell, *column in zip(own, *above, strict=True):
            if not _is_blank(cell):
                if np.isnan(number := _number(cell)):
                    return False
                parts = [part for part in map(_number, column) if 0 < abs(part) < _LARGEST]
                has_a_large_one |= len(parts) > 1 and abs(number) >= max(
                    smallest, abs(sum(parts)) * (1 - _TOLERANCE)
                )
        return has_a_large_one

    def has_blanks(self, row: int) -> bool:
        """Return whether the row is empty in a column that most rows near it fill."""
        near = self._cells.iloc[max(0, row - _NEARBY) : row + 2].to_numpy(object).tolist()
        blanks = np.array([[_is_blank(cell) for cell in cells] for cells in near])
        return bool((blanks[min(row, _NEARBY)] & (blanks.sum(axis=0) <= len(near) // 2)).any())

    def sums_in(self, row: int, are_people: NDArray[np.bool_], labeled: int | None = None) -> int:
        """Return how many cells of a row are sums: of all people, of those just above, or of its group."""
        own = self._cells.iloc[row].tolist()
        before = np.flatnonzero(~are_people[:row])
        block = slice(before[-1] + 1 if len(before) else 0, row)
        # As in a cross table, where the row "Total, hired" sums up "F, hired" and "M, hired".
        keys = [place for place, cell in enumerate(own) if place != labeled and not _is_blank(cell)]
        count = 0
        for position, cell in enumerate(own):
            if np.isnan(total := _number(cell)):
                continue
            numbers = self._column(position)[1]
            sets = [numbers[are_people], numbers[block]]
            if labeled is not None and len(own) <= _MAX_KEYS:
                codes = [self._column(key)[0] for key in keys if key != position]
                sets.append(
                    numbers[np.logical_and.reduce([are_people, *(each == each[row] for each in codes)])]
                )
            count += any(
                np.count_nonzero(parts) > 1 and np.isclose(parts.sum(), total, rtol=_TOLERANCE, atol=0)
                for parts in sets
            )
        return count

    def _column(self, position: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return a code and a number for each cell of a column. A cell that is not a number counts as 0."""
        if position not in self._columns:
            cells = self._cells.iloc[:, position]
            is_numeric = cells.dtype.kind in "iuf"
            codes, distinct = pd.factorize(cells if is_numeric else cells.astype(str), use_na_sentinel=False)
            numbers = pd.to_numeric(pd.Series(distinct), errors="coerce").to_numpy(
                float, na_value=np.nan, copy=True
            )
            others = np.flatnonzero(np.isnan(numbers))
            numbers[others] = [_number(cell) for cell in distinct[others]]
            self._columns[position] = codes, np.where(np.abs(numbers) < _LARGEST, numbers, 0)[codes]
        return self._columns[position]


def _is_blank(cell: Any) -> bool:
    return is_marker(str(cell))


def _number(cell: Any) -> float:
    if (amount := amount_in(str(cell).strip())) is None:
        return np.nan
    number = number_in(amount.number, ".")
    return float(number if number is not None else number_in(amount.number, ",") or 0)
