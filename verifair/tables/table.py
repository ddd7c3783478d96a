"""The user's data as a `Table`, which reads each column once, as the input that it belongs to."""

import enum
import functools
import math
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from verifair.calling.guesses import Guess
from verifair.files.cache import parse_cached
from verifair.frontend.protocol import StoredColumn
from verifair.ir.program.domains import NUMBER, Domain, literal
from verifair.options.data import TableOptions
from verifair.runtime.errors import VerifairError, suggestion
from verifair.runtime.notes import Caveat
from verifair.tables.cells import Cells, ColumnUse, Role
from verifair.tables.column import Categories, Column, Numbers, is_missing
from verifair.tables.column_reader import ColumnReader
from verifair.tables.formats import read_grid
from verifair.tables.header import SAMPLE_ROWS, HeaderHints, name_key
from verifair.tables.missing_markers import DeclaredMissing
from verifair.tables.missing_values import unstated_values, with_repeated_labels
from verifair.tables.numbers import Mark, is_number, marks_shown_by
from verifair.tables.rounding import round_outward
from verifair.tables.totals import rows_of_totals

ONE_EACH = "1"  # `--frequency 1` names no column, and says that each row is one person
_SAMPLED_ROWS = 2000  # for the decimal mark of the file
_MAX_SUMMARY_ROWS = 10_000
_MAX_NOTES = 5  # for one column
_MAX_PEOPLE = 2**53


class Table:
    """The people in a file or a data frame, on one reading of what has to be guessed about them.

    The `secrets` and the `anchors` are names that the header is likely to hold, which helps to find it. Rows
    of totals are left out, and so are rows with a frequency or a weight of zero.
    """

    def __init__(
        self,
        source: object,
        secrets: Collection[str] = (),
        anchors: Collection[str] = (),
        options: TableOptions | None = None,
    ) -> None:
        self.options = options or TableOptions()
        names = HeaderHints(frozenset([*secrets, *anchors]), self.options.columns)
        grid = parse_cached(source, names, lambda: read_grid(source, names))
        if grid.alternative and self.options.guesses.takes_other(grid.alternative[0]):
            grid = grid.alternative[1]()
        self._grid, self.name, self.notes = grid, grid.name, list(grid.notes)
        self._headers = [header.strip() for header in grid.headers]
        self.columns = [header for header in self._headers if header]
        self.encoding = grid.encoding
        self.is_typed = grid.is_typed  # if so, its texts are exact; a text file's cells lose outer spaces
        self._positions: dict[str, list[int]] = {}
        self._folded_positions: dict[str, list[int]] = {}  # by `name_key`
        for position, header in enumerate(self._headers):
            if header:
                self._positions.setdefault(header, []).append(position)
                self._folded_positions.setdefault(name_key(header), []).append(position)
        self._secrets = {name_key(secret.rpartition(".")[2]) for secret in secrets}
        self.other_records: set[str] = set()  # whose fields are found only by their full names
        self._read: dict[str, Column] = {}
        self._cells: dict[str, Cells] = {}
        self.keeps_exact_ranges = False  # set by a caller that samples the ranges, and rounds what it shows
        if not self.size:
            raise VerifairError(
                "bad-data", f"{self.name} has no rows", "give a file with a header and a row for each person"
            )
        if self.options.is_gated:
            self._drop_totals()
        self.frequencies, self.weights = self._read_weights()

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self._grid.cells)

    @property
    def people(self) -> int:
        """The number of people that the rows stand for."""
        return self.size if self.frequencies is None else int(self.frequencies.sum())

    def place(self, row: int) -> str:
        """Return the location of a row for a message, such as `line 12`."""
        return self._grid.place(row)

    def find(self, name: str) -> str | None:
        """Return the header for a name, or None. Case and spacing may differ, and `a.age` finds `age`."""
        steps = name.split(".")
        starts = range(1 if steps[0] in self.other_records else len(steps))
        for form in (".".join(steps[start:]) for start in starts):
            exact, plain, dotted = form.strip(), name_key(form.replace(".", "_")), name_key(form)
            matches = self._positions.get(exact) or sorted(
                {*self._folded_positions.get(plain, ()), *self._folded_positions.get(dotted, ())}
            )
            cells = self._grid.cells
            if any(not cells.iloc[:, other].equals(cells.iloc[:, matches[0]]) for other in matches[1:]):
                listed = ", ".join(self._headers[position] for position in matches)
                message = f"{self.name} has {len(matches)} columns that could be `{name}`: {listed}"
                raise VerifairError("bad-data", message, "they differ, so rename or remove all but one")
            if matches:
                return self._headers[matches[0]]
        return None

    def has(self, name: str) -> bool:
        """Return whether there is a column for the name, in the source or from `define`."""
        return name in self._read or self.find(name) is not None

    def header(self, name: str) -> str:
        """Return the header for a name. It is an error if there is none."""
        if (header := self.find(name)) is None:
            message = f"{self.name} has no column `{name}`{suggestion(name, self.columns)}"
            raise VerifairError("missing-column", message)
        return header

    def domain(self, name: str, expected: Domain | None) -> Domain:
        """Return a domain that holds the values of one of the target's inputs."""
        return self._domain(self._column(name, Role.INPUT, expected), expected)

    def condition_domain(self, name: str) -> Domain:
        """Return a domain that holds the values of a column that the target never sees."""
        return self._domain(self.condition_column(name), None)

    def condition_column(self, name: str) -> Column:
        """Return a column that the target never sees. Its dates are dates, and its money is numbers."""
        return self._column(name, Role.CONDITION, None)

    def column(self, name: str, expected: Domain | None = None, is_declared: bool = False) -> Column:
        """Return a column as it was first read, or else read it now as values of the `expected` domain.

        A domain that `is_declared` with `--domain` overrules earlier guesses, so the column may be read
        again. So is a column that was read as ints, where only floats are declared.
        """
        if is_declared and name in self._cells and not self._cells[name].use.is_declared:
            earlier = self._cells[name]
            was_ints = isinstance(read := self._read[name], Numbers) and read.sort is int
            needs_floats = was_ints and ColumnUse(Role.INPUT, expected).sorts == {float}
            if earlier.has_guessed or earlier.use.is_secret or needs_floats:
                self.notes[:] = [note for note in self.notes if note not in earlier.notes]
                del self._read[name]
        return self._column(name, Role.FEATURE if expected is None else Role.INPUT, expected, is_declared)

    def holds_only_yes_and_no(self, name: str) -> bool:
        """Return whether the column holds only words such as yes and no, which pandas leaves as text."""
        cells = self._grid.cells.iloc[:, self._headers.index(self.header(name))].dropna().unique()
        words = {str(cell).strip().lower() for cell in cells} - {""}
        return bool(words) and words <= {"yes", "no", "y", "n", "t", "f"}

    def values(self, name: str) -> list[Any]:
        """Return the value of each row, in a column that has been read."""
        column = self._read[name].as_categories()
        return [column.levels[code] for code in column.codes.tolist()]

    def unstated(self, name: str) -> list[Any]:
        """Return the values that name no group, such as `Unknown`, in a secret that has been read."""
        return unstated_values(self._cells[name], self._read[name]) if name in self._cells else []

    def undeclared_missing_rows(self, name: str) -> NDArray[np.bool_]:
        """Return a mask of the rows whose value is missing, but not through a word given to `--missing`.

        The column must have been read. A number given to `--missing` does not count, since it may be meant
        for another column.
        """
        cells = self._cells[name]
        words = DeclaredMissing([text for text in self.options.missing if not is_number(text.strip())])
        is_declared: NDArray[np.bool_] = np.array([cell in words for cell in cells.distinct])
        return self._read[name].missing & ~is_declared[cells.codes]

    def summary_counts(self, used: Collection[str | None]) -> list[str]:
        """Return the unused numeric columns that may count people, if the table looks like a summary.

        A summary has one row for each combination of its other columns, as `groupby(...).size()` gives.
        """
        if self.size > _MAX_SUMMARY_ROWS:
            return []

        def texts(header: str) -> pd.Series:
            return self._grid.cells.iloc[:, self._positions[header][0]].astype(str)

        numeric = [header for header in self._positions if header not in used and _may_count(texts(header))]
        if not numeric:
            return []
        columns = {header: texts(header) for header in self._positions}
        # A column of numbers that repeat, such as the year, may be one more key.
        for counts in (numeric, [header for header in numeric if 2 * columns[header].nunique() > self.size]):
            keys = [cells for header, cells in columns.items() if header not in counts]
            is_full = math.prod(cells.nunique(dropna=False) for cells in keys) <= 2 * self.size
            if counts and keys and is_full and not pd.concat(keys, axis=1).duplicated().any():
                return counts
        return []

    def texts_in(self, name: str) -> set[str]:
        """Return the texts in a column, if it has been read."""
        levels = column.levels if isinstance(column := self._read.get(name), Categories) else []
        return {level for level in levels if type(level) is str}

    def stored(self, name: str, rows: int) -> StoredColumn | None:
        """Return a column as its data frame holds it, with the values of its first `rows` rows.

        Return None if the source is a text file, or if the column has not been read.
        """
        if not self.is_typed or name not in self._cells:
            return None
        cells, column = self._cells[name].series, self._read[name]
        originals = {}
        if isinstance(column, Categories):
            codes, firsts = np.unique(column.codes, return_index=True)
            originals = dict(zip((column.levels[code] for code in codes), cells.iloc[firsts], strict=True))
        return StoredColumn(cells, column.head(rows), originals)

    def dtype(self, name: str) -> Any:
        """Return the dtype of a column, read or not. Return None if there is none, or for a text file."""
        header = self.find(name) if self.is_typed else None
        return None if header is None else self._grid.cells.dtypes.iloc[self._positions[header][0]]

    def series(self, name: str) -> pd.Series:
        """Return the cells of a column as they are stored, which for a text file may be as texts."""
        return self._grid.cells.iloc[:, self._positions[self.header(name)][0]]

    def repeats_a_label(self) -> bool:
        """Return whether the source is a data frame whose index has some label twice."""
        return self._grid.repeats_a_label

    def written(self, name: str, limit: int) -> dict[Any, str]:
        """Return the text that a text file has for each value of a column that has been read.

        The result is empty for other sources, and for a column with more than `limit` values.
        """
        if self._grid.as_written is None or name not in self._cells:
            return {}
        series, column = self._cells[name].series, self._read[name].as_categories()
        if len(column.levels) > limit:
            return {}
        codes, firsts = np.unique(column.codes, return_index=True)
        position = self._positions[self.header(name)][0]
        texts = self._grid.as_written().iloc[:, position].loc[series.index[firsts]]
        values = (column.levels[code] for code in codes)
        return {value: text for value, text in zip(values, texts, strict=True) if not is_missing(value)}

    def define(self, name: str, column: Column) -> None:
        """Add or replace a column whose values the caller has computed."""
        self._read[name] = column

    def weights_in(self, name: str, option: str, allows_gaps: bool = False) -> NDArray[Any]:
        """Return the non-negative numbers in a column. `option` is "frequency" or "weight".

        Frequencies must be whole numbers. With `allows_gaps`, a missing value counts as 0.
        """
        cells = self._cells_of(name, ColumnUse(Role.FEATURE, NUMBER))
        if allows_gaps:  # the column is only a candidate, so its guesses must not reach the gate
            cells.options = TableOptions(missing=self.options.missing)
        column = ColumnReader(cells, lambda: self._decimal_marks).read()
        if isinstance(column, Numbers):
            values = np.nan_to_num(column.values, posinf=np.inf) if allows_gaps else column.values
            wrong = ~((values >= 0) & np.isfinite(values))
            if option == "frequency" and not wrong.any():
                wrong = values % 1 != 0
        else:
            wrong = np.ones(self.size, bool)
        if wrong.any():
            row = int(wrong.argmax())
            kind = "a whole number" if option == "frequency" else "a number"
            cell = "an empty cell" if column.missing[row] else literal(column.value(row))
            message = f"{self.name}, {self.place(row)}, column {name}: {cell} is not {kind} from 0 up"
            hint = "for weights with fractions, use --weight" if option == "frequency" else "correct it"
            raise VerifairError("bad-data", f"{message}, as --{option} needs", hint)
        if option == "frequency" and values.sum(dtype=float) > _MAX_PEOPLE:
            raise VerifairError(
                "too-large",
                f"the frequencies in {name} add up to more than {_MAX_PEOPLE:,}",
                "use --weight if the column holds survey weights",
            )
        return values.astype(np.int64) if option == "frequency" else values

    def _read_weights(self) -> tuple[Any, Any]:
        """Return the frequencies and the weights, each None if it is not asked for."""
        found = [
            None if name is None or name == ONE_EACH else self.weights_in(name, option)
            for name, option in ((self.options.frequency, "frequency"), (self.options.weight, "weight"))
        ]
        is_nobody = np.logical_or.reduce(
            [np.zeros(self.size, bool), *(v == 0 for v in found if v is not None)]
        )
        if is_nobody.all():
            raise VerifairError(
                "bad-data",
                f"every row of {self.name} has a frequency or a weight of 0",
                "check the column that --frequency or --weight names",
            )
        if is_nobody.any():
            self._grid = self._grid.without(is_nobody)
        frequencies, weights = (None if values is None else values[~is_nobody] for values in found)
        return frequencies, weights

    def _drop_totals(self) -> None:
        totals = rows_of_totals(self._grid)
        dropped = totals.sure
        if totals.likely.any() and self.options.frequency != ONE_EACH:
            where = f"{self.place(int(totals.likely.argmax()))} of {self.name}"
            settle = (
                "remove it if it holds totals; for `measure`, --frequency 1 says that each row is a person"
            )
            guess = Guess("totals-row", f"{where} holds totals", f"{where} is a person", settle)
            if not self.options.guesses.takes_other(guess):
                dropped = dropped | totals.likely
        if dropped.any():
            places = [self.place(row) for row in np.flatnonzero(dropped)[:_MAX_NOTES].tolist()]
            more = ", ..." if dropped.sum() > len(places) else ""
            self.notes.append(Caveat("totals-row", f"totals were left out: {', '.join(places)}{more}"))
            self._grid = self._grid.without(dropped).with_inferred_types()

    def _domain(self, column: Column, expected: Domain | None) -> Domain:
        is_kept = self.keeps_exact_ranges and len(column.domain.parts) == 1
        is_rounded = self.options.is_gated and not is_kept
        return round_outward(column.domain, expected) if is_rounded else column.domain

    def _column(self, name: str, role: Role, expected: Domain | None, is_declared: bool = False) -> Column:
        if name not in self._read:
            is_secret = name_key(name.rpartition(".")[2]) in self._secrets
            use = ColumnUse(role, expected, is_secret, is_declared)
            cells = self._cells[name] = self._cells_of(name, use)
            self._read[name] = ColumnReader(cells, lambda: self._decimal_marks).read()
            self.notes += cells.notes[:_MAX_NOTES]
        return self._read[name]

    def _cells_of(self, name: str, use: ColumnUse) -> Cells:
        header, grid = self.header(name), self._grid
        position = self._positions[header][0]
        series = grid.cells.iloc[:, position]
        if grid.value_labels is not None and (use.is_inferred or use.takes_text or _takes_members(use)):
            labels = grid.value_labels.iloc[:, position]
            is_labeled = isinstance(labels.dtype, pd.CategoricalDtype)
            # Where only some codes have labels, as a 99 for "refused" among ages, the column is of numbers.
            if is_labeled and all(isinstance(label, str) for label in labels.cat.categories):
                series = labels
        if use.is_secret and self.options.is_gated and not grid.is_typed:
            series = with_repeated_labels(header, series, self.options)
        return Cells(grid, header, series, use, self.options)

    @functools.cached_property
    def _decimal_marks(self) -> dict[Mark, str]:
        """The decimal marks that the numeric columns prove to be in use, each with an example."""
        sample = self._grid.cells.iloc[:_SAMPLED_ROWS]
        columns = [
            {cell.strip() for cell in cells if isinstance(cell, str)} - {""} for _, cells in sample.items()
        ]
        return marks_shown_by(
            text for texts in columns if 2 * sum(map(is_number, texts)) > len(texts) for text in texts
        )


def _may_count(cells: pd.Series) -> bool:
    """Return whether a column could hold counts: it has only numbers, and not only 0 and 1."""
    texts = {str(cell).strip() for cell in cells.iloc[:SAMPLE_ROWS]}
    return all(map(is_number, texts)) and not texts <= {"0", "1"}


def _takes_members(use: ColumnUse) -> bool:
    return any(isinstance(value, enum.Enum) for value in use.known)
