"""The distinct cells of one column, and what they are being read for."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from verifair.calling.guesses import Guess
from verifair.ir.program.domains import AnyText, Domain, Interval, Stepped, literal
from verifair.options.data import TableOptions
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Caveat
from verifair.tables.column import SHARED_BY
from verifair.tables.grid import Grid

_Reading = TypeVar("_Reading")


class Role(enum.Enum):
    """Who sees the values of a column."""

    INPUT = enum.auto()  # The target gets them, and can tell apart whatever differs.
    CONDITION = enum.auto()  # Only verifair does: to form groups, in a condition, as a label or a decision.
    FEATURE = enum.auto()  # They are what a model is fitted on or explained by.


@dataclass(frozen=True)
class ColumnUse:
    """What a column is read for. A domain that `is_declared` comes from `--domain`, and settles guesses."""

    role: Role
    expected: Domain | None = None
    is_secret: bool = False
    is_declared: bool = False

    @property
    def is_inferred(self) -> bool:
        """Whether only the cells can tell what kind of thing the column holds."""
        return self.expected is None

    @cached_property
    def _parts(self) -> tuple[Any, ...]:
        return self.expected.parts if self.expected else ()

    @cached_property
    def _listed(self) -> tuple[Any, ...]:
        return self.expected.listed if self.expected else ()

    @cached_property
    def known(self) -> list[Any]:
        """The values that are listed, other than missing ones."""
        return [value for value in self._listed if value is not None and value == value]

    @cached_property
    def sorts(self) -> set[type]:
        """The types of which a range is expected: int, float or both."""
        return {part.sort for part in self._parts if isinstance(part, Interval)}

    @cached_property
    def takes_any_text(self) -> bool:
        return any(isinstance(part, AnyText) for part in self._parts)

    @cached_property
    def takes_text(self) -> bool:
        return self.takes_any_text or any(isinstance(value, str) for value in self.known)

    @cached_property
    def takes_none(self) -> bool:
        return None in self._listed

    @cached_property
    def takes_nan(self) -> bool:
        return any(value != value for value in self._listed)

    @cached_property
    def absent(self) -> Any:
        """What a missing value is to the program."""
        return None if self.takes_none and not self.takes_nan else math.nan

    def takes(self, kind: type) -> bool:
        """Return whether dates, or decimals, are expected."""
        is_ranged = any(isinstance(part, Stepped) and part.kind is kind for part in self._parts)
        return is_ranged or any(type(value) is kind for value in self.known)

    def spans(self, value: Any) -> bool:
        """Return whether a number or date is within the expected bounds, whatever its type."""
        for part in self._parts:
            if isinstance(part, Interval) and part.lo <= value <= part.hi:
                return True
            if isinstance(part, Stepped) and part.lo <= part.count(value) <= part.hi:
                return True
        return value in self.known


class Cells:
    """One column of a grid. Each distinct cell has a code, which is its position in `distinct`."""

    def __init__(self, grid: Grid, header: str, series: Any, use: ColumnUse, options: TableOptions) -> None:
        self.grid, self.header, self.series, self.use, self.options = grid, header, series, use, options
        self.notes: list[Caveat] = []
        self.has_guessed = False

    @cached_property
    def _factorized(self) -> tuple[Any, list[Any]]:
        series = self.series
        try:
            codes, distinct = pd.factorize(series.to_numpy() if series.dtype == object else series)
        except (TypeError, NotImplementedError):
            message = f"{self.grid.name}: the cells of {self.header} are not single values"
            raise VerifairError("bad-data", message) from None
        cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in distinct.tolist()]
        if codes.min() < 0:
            return np.where(codes < 0, len(cells), codes), [*cells, ""]
        return codes, cells

    @property
    def codes(self) -> Any:
        """The code of each row."""
        return self._factorized[0]

    @property
    def distinct(self) -> list[Any]:
        return self._factorized[1]

    @cached_property
    def counts(self) -> Any:
        """How many rows have each code."""
        return np.bincount(self.codes)

    def place(self, code: int) -> str:
        """Return where the first row with a code is."""
        return self.grid.place(int(np.argmax(self.codes == code)))

    def may_be_quoted(self, codes: Sequence[int]) -> bool:
        """Return whether these cells name a group, and so no person."""
        return self.use.is_secret or self.counts[list(codes)].sum() >= SHARED_BY

    def quote(self, code: int, text: str) -> str:
        """Return a cell's text for a message. A rare one may be a name that has slipped into this column."""
        return literal(text) if self.may_be_quoted([code]) else "the cell"

    def error(self, code: int, what: str, hint: str) -> VerifairError:
        message = f"{self.grid.name}, {self.place(code)}, column {self.header}: {what}"
        return VerifairError("bad-data", message, hint)

    def guess_key(self, kind: str) -> str:
        """Return the key of a guess. The target's other inputs share one, since each key doubles the work."""
        return kind if self.use.role is Role.INPUT and not self.use.is_secret else f"{kind}:{self.header}"

    def takes_other(self, guess: Guess) -> bool:
        self.has_guessed = True
        return self.options.guesses.takes_other(guess)

    def choose_reading(
        self, kind: str, readings: dict[str, dict[int, _Reading]], settle: str
    ) -> dict[int, _Reading]:
        """Return one of several readings of some cells, as the gate says. The likeliest comes first.

        Each is keyed by a clause that describes it. `--domain` rules out those that do not fit in it.
        """
        options = list(readings.items())
        if self.use.is_declared:
            options = [pair for pair in options if all(map(self.use.spans, pair[1].values()))] or options[:1]
        options = [pair for n, pair in enumerate(options) if all(pair[1] != seen for _, seen in options[:n])]
        clause, values = options[0]
        for number, (other, its_values) in enumerate(options[1:], 1):
            if self.takes_other(Guess(f"{kind}:{self.header}:{number}", clause, other, settle)):
                return its_values
        if len(options) > 1:
            self.notes.append(Caveat("guessed-notation", f"it was taken that {clause}", self.header))
        return values
