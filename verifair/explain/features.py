"""The rows as the matrix that explainers take, and the way back to the columns that the model takes."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Caveat
from verifair.tables.column import Column, Numbers

FEWEST_ROWS = 50
_MAX_LEVELS = 50  # that tell rows apart for the detector; a column with more is like a name


class Features:
    """A column of text, or with two values, holds the numbers of its levels. A constant one is no feature."""

    def __init__(self, columns: Mapping[str, Column], source: str, categorical: Collection[str] = ()) -> None:
        self.notes: list[Caveat] = []
        self.all_names = list(columns)
        self.constants: dict[str, Any] = {}
        self.levels: dict[str, Any] = {}
        self._whole = {
            name for name, column in columns.items() if isinstance(column, Numbers) and column.sort is int
        }
        values = {name: self._encoded(name, column, name in categorical) for name, column in columns.items()}
        usable = np.logical_and.reduce([np.isfinite(each) for each in values.values()])
        if gaps := [name for name, each in values.items() if not np.isfinite(each).all()]:
            self.notes.append(
                Caveat(
                    "rows-left-out",
                    f"{np.count_nonzero(~usable):,} rows are left out,"
                    f" since {', '.join(gaps[:5])} is missing or infinite there",
                )
            )
        if usable.sum() < FEWEST_ROWS:
            message = f"{source} has {usable.sum()} usable rows, and at least {FEWEST_ROWS} are needed"
            raise VerifairError("bad-data", message, next(iter(self.notes), None))
        for name in [name for name, each in values.items() if np.ptp(each[usable]) == 0]:
            self.constants[name] = self._decoded(name, values.pop(name)[usable][:1])
        if len(values) < 2:
            raise VerifairError(
                "bad-data", f"{source} has fewer than two columns that vary, so there is nothing to explain"
            )
        if self.constants:
            self.notes.append(
                Caveat(
                    "constant-column", f"{', '.join(self.constants)} never varies, and is held at its value"
                )
            )
        self.names, self.numbers = list(values), np.flatnonzero(usable)
        self.rows = np.column_stack(list(values.values()))[usable]
        self.categorical = [place for place, name in enumerate(self.names) if name in self.levels]

    def _encoded(self, name: str, column: Column, is_categorical: bool) -> Any:
        if (
            isinstance(column, Numbers)
            and not is_categorical
            and len(np.unique(column.values[~column.missing])) > 2
        ):
            return column.values.astype(float)
        found = column.as_categories()
        kinds = set(map(type, found.levels))
        self.levels[name] = np.array(found.levels, None if kinds in ({bool}, {int}, {float}) else object)
        return found.codes.astype(float)

    def _decoded(self, name: str, values: Any) -> Any:
        if name in self.levels:
            return self.levels[name][np.rint(values).astype(int)]
        # Rounding a query would hide a model that tells queries from real rows.
        is_whole = name in self._whole and (values == np.rint(values)).all() and np.abs(values).max() < 2**53
        return values.astype(np.int64) if is_whole else values

    def columns(self, matrix: Any) -> dict[str, Any]:
        found = {name: self._decoded(name, matrix[:, place]) for place, name in enumerate(self.names)}
        return {
            name: found[name] if name in found else self.constants[name].repeat(len(matrix))
            for name in self.all_names
        }

    def one_hot(self, matrix: Any) -> Any:
        """For measuring distances, in which the numbers of levels would mean nothing."""
        sizes = [len(self.levels.get(name, ())) for name in self.names]
        parts = [
            matrix[:, [place]] == np.arange(size)
            for place, size in enumerate(sizes)
            if 2 < size <= _MAX_LEVELS
        ]
        plain = matrix[:, [place for place, size in enumerate(sizes) if size <= 2]]
        return np.hstack([plain, *parts]) if parts or plain.size else matrix
