"""The user's data, with each column read once, for the input that it belongs to."""

import functools
from collections.abc import Collection
from typing import Any

import numpy as np

from verifair.errors import VerifairError, suggestion
from verifair.ir.domains import Domain, literal
from verifair.ir.frontend import Stored
from verifair.notes import Caveat
from verifair.tables.column import Categories, Column
from verifair.tables.files import read_grid
from verifair.tables.header import folded
from verifair.tables.numbers import Mark, is_number, telling
from verifair.tables.options import TableOptions
from verifair.tables.reading import ColumnReader

_SAMPLED_ROWS = 2000  # for the decimal mark of the file
_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")


class Table:
    """The secrets and the `anchors` are names that the header is likely to hold."""

    def __init__(
        self,
        source: object,
        secrets: Collection[str] = (),
        anchors: Collection[str] = (),
        options: TableOptions | None = None,
    ) -> None:
        self.options = options or TableOptions()
        grid = self._grid = read_grid(source, [*secrets, *anchors])
        self.name, self.size, self.place, self.notes = grid.name, len(grid.cells), grid.place, grid.notes
        self._headers = [header.strip() for header in grid.headers]
        self.columns = [header for header in self._headers if header]
        self._secrets = {folded(secret.rpartition(".")[2]) for secret in secrets}
        self._read: dict[str, Column] = {}
        if not self.size:
            raise VerifairError("bad-data", f"{self.name} has no rows")
        if word := _label_of_totals(grid.cells):
            self.notes.append(
                Caveat(
                    "totals-row", f"{self.place(self.size - 1)} says {literal(word)}, and counts as a person"
                )
            )

    def find(self, name: str) -> str | None:
        """The header that is the name, or failing that, like it, or like its last part."""
        for form in (name, name.rpartition(".")[2]):
            matches = [header for header in self.columns if header == form.strip()]
            matches = matches or [
                header
                for header in self.columns
                if folded(header) == folded(form.replace(".", "_") if "." not in header else form)
            ]
            if len(matches) > 1:
                message = (
                    f"{self.name} has {len(matches)} columns that could be `{name}`: {', '.join(matches)}"
                )
                raise VerifairError("bad-data", message, "rename or remove all but one")
            if matches:
                return matches[0]
        return None

    def has(self, name: str) -> bool:
        return name in self._read or self.find(name) is not None

    def domain(self, name: str, expected: Domain | None) -> Domain:
        return self.column(name, expected).domain

    def column(self, name: str, expected: Domain | None = None) -> Column:
        if name not in self._read:
            reader = ColumnReader(
                self._grid,
                self._headers.index(self.header(name)),
                expected,
                folded(name.rpartition(".")[2]) in self._secrets,
                lambda: self._marks,
            )
            self._read[name] = reader.read()
            self.notes += reader.notes[:5]
        return self._read[name]

    def stored(self, name: str, rows: int) -> Stored | None:
        if not self._grid.is_typed or name not in self._read or self.find(name) is None:
            return None
        cells, column = self._grid.cells.iloc[:, self._headers.index(self.header(name))], self._read[name]
        originals = {}
        if isinstance(column, Categories):
            codes, firsts = np.unique(column.codes, return_index=True)
            originals = dict(zip((column.levels[code] for code in codes), cells.iloc[firsts], strict=True))
        return Stored(cells, [column.value(row) for row in range(min(rows, self.size))], originals)

    def define(self, name: str, column: Column) -> None:
        self._read[name] = column

    def header(self, name: str) -> str:
        if (header := self.find(name)) is None:
            looks_like_data = sum(map(is_number, self.columns)) * 4 > len(self.columns)
            hint = "its first row looks like data; add a row of column names" if looks_like_data else None
            message = f"{self.name} has no column `{name}`{suggestion(name, self.columns)}"
            raise VerifairError("missing-column", message, hint)
        return header

    @functools.cached_property
    def _marks(self) -> dict[Mark, str]:
        sample = self._grid.cells.iloc[:_SAMPLED_ROWS]
        columns = [
            {cell.strip() for cell in cells if isinstance(cell, str)} - {""} for _, cells in sample.items()
        ]
        return telling(
            text for texts in columns if 2 * sum(map(is_number, texts)) > len(texts) for text in texts
        )


def _label_of_totals(cells: Any) -> str | None:
    """A word in the last row that marks sums, unless it is a category that other rows have too."""
    for position, cell in enumerate(cells.iloc[-1]):
        is_label = isinstance(cell, str) and cell.strip(" :").casefold() in _TOTALS
        if is_label and (cells.iloc[:, position] == cell).sum() == 1:
            return str(cell)
    return None
