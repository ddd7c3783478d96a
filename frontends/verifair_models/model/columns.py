"""Describes one input column of a model, and builds the arrays in which the model is given it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from verifair.ir.program.domains import Domain
from verifair.ir.program.inputs import DomainSource

INPUT_LIMIT = 1e20  # on the size of an input, so that nothing overflows in float32

# The values of one column for a batch of people, as the model takes them: doubles, or else objects.
Cells = NDArray[Any]


@dataclass(eq=False)
class Column:
    """One input of the model. The codes of a category column are its categories, then any other, then NaN."""

    name: str
    kind: Literal["dropped", "number", "category", "unknown"] = "dropped"
    categories: tuple[Any, ...] = ()
    placeholders: tuple[Any, ...] = ()  # categories that only stand for a missing value
    saw_missing: bool = False  # whether the model shows that it was prepared for missing values here
    holds_codes: bool = False  # the library cuts a fraction off, and takes the rest for a category
    has_unnamed_codes: bool = False  # whether training may have had codes that are not among the categories
    is_scaled: bool = False
    raises: dict[str, type[BaseException]] = field(default_factory=dict)  # on "other" and on "missing"
    # How the column is passed:
    as_pandas_category: bool = False  # which the library matches with its own by name
    dtype: Any = None  # in this type of pandas
    originals: dict[Any, Any] = field(default_factory=dict)  # each value as the user's frame holds it

    @property
    def known_categories(self) -> list[Any]:
        placeholders = set(self.placeholders)
        return [category for category in self.categories if category not in placeholders]

    @property
    def values_by_code(self) -> list[Any]:
        numbers = [value for value in self.categories if isinstance(value, int | float)]
        if len(numbers) == len(self.categories):
            return [*self.categories, int(max(numbers, default=0)) + 2, math.nan]
        return [*self.categories, "other" + "_" * max(len(str(value)) for value in self.categories), math.nan]

    @property
    def cells_by_code(self) -> Any:
        """`by_code` as an array for the model. It is kept for as long as the categories stay the same."""
        categories, is_pandas, cells = self.__dict__.get("_cells", (None, None, None))
        if categories is not self.categories or is_pandas != self.as_pandas_category:
            cells = _as_array(self, self.values_by_code)
            self.__dict__["_cells"] = self.categories, self.as_pandas_category, cells
        return cells

    def add_categories(self, values: Iterable[Any]) -> None:
        self.kind, self.categories = "category", tuple(dict.fromkeys([*self.categories, *values]))

    def usable_codes(self) -> list[int]:
        count = len(self.categories)
        return [
            *range(count),
            *(count + place for place, kind in enumerate(("other", "missing")) if kind not in self.raises),
        ]


class ColumnDomain(NamedTuple):
    column: Column
    domain: Domain
    source: DomainSource


def as_frame_column(column: Column, cells: Any) -> Any:
    import pandas as pd

    if column.originals:
        cells = np.array([None, *(column.originals.get(cell, cell) for cell in cells.tolist())], object)[1:]
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.dtype.categories.astype(object).get_indexer(pd.Index(cells, dtype=object))
        return pd.Categorical.from_codes(codes, dtype=column.dtype)
    if column.dtype is None and column.as_pandas_category:
        known = [cell for cell in pd.unique(cells) if cell == cell] or list(column.categories[:1])
        if not any(isinstance(category, float) for category in column.categories):
            known = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in known]
        return pd.Categorical.from_codes(pd.Index(known, dtype=object).get_indexer(cells), known)
    series = pd.Series(cells, dtype=object, copy=False) if cells.dtype == object else cells
    return series if column.dtype is None else pd.Series(series).astype(column.dtype)


def _as_array(column: Column, values: Sequence[Any]) -> Any:
    """Numbers go to a model as doubles, unless they are its categories and those are of another type."""
    is_numeric = all(type(value) in (int, float) for value in column.categories) and not any(
        isinstance(value, str) for value in values
    )
    return np.array(values, float if is_numeric and not column.as_pandas_category else object)


def cells_of_values(column: Column, values: Sequence[Any]) -> Any:
    """For people's own values, as against codes."""
    values = [math.nan if value is None and None not in column.categories else value for value in values]
    if column.kind == "dropped":
        return np.array(values, object if any(isinstance(value, str) for value in values) else float)
    return _as_array(column, values)


def to_python(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
