"""Describes one input column of a model, and builds the arrays in which the model is given it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from verifair.ir.program.domains import Domain
from verifair.ir.program.inputs import DomainSource
from verifair.runtime.errors import VerifairError

INPUT_LIMIT = 1e20  # on the size of an input, so that nothing overflows in float32
NAME_THE_COLUMNS = "name the model's columns in the order of training, as in --model-columns age,sex,income"

# The values of one column for a batch of people, as the model takes them: doubles, or else objects.
Cells = NDArray[Any]


class NotFollowed(ValueError):
    """Stands in `ModelColumn.raises` for a kind of value that the model takes and its scorer does not cover.

    A network that passes NaN on to its result is an example. Nothing is proved of such a value.
    """


@dataclass(eq=False)
class ModelColumn:
    """One input of a model, with what its steps show of it and how it is passed to `predict`.

    In terms, a category is a code: its position in `categories`. The two codes after those stand for any
    other value and for a missing one. So with the categories "F" and "M", the codes 0 to 3 mean "F", "M",
    anything else, and NaN.
    """

    name: str
    # A column is "dropped" until some feature reads it, and "unknown" in a model that is only called.
    kind: Literal["dropped", "number", "category", "unknown"] = "dropped"
    categories: tuple[Any, ...] = ()
    placeholders: tuple[Any, ...] = ()  # categories that only stand for a missing value
    saw_missing: bool = False  # whether the model shows that it was prepared for missing values here
    are_gaps_unshown: bool = False  # whether `saw_missing` only says that too few splits rule them out
    tested_texts: tuple[str, ...] = ()  # those that a step of the user's own looks for
    integer_limit: int | None = None  # on the size of a number, for a model that takes only integers here
    holds_codes: bool = False  # whether the library truncates the number, and takes it for a category
    has_unnamed_codes: bool = False  # whether training may have had codes that are not among the categories
    is_scaled: bool = False  # whether a step does arithmetic on it
    is_ignored: bool = False  # whether the outputs of a model that is only called are known not to read it
    limit: float = INPUT_LIMIT  # on the size of a number
    plain: float = 0.0  # a number or code on which no step raises, for a row in which it does not matter
    # What `predict` raises for an unknown category, under "other", and for a missing value, under "missing".
    raises: dict[str, type[BaseException]] = field(default_factory=dict)
    # How the column is passed:
    as_pandas_category: bool = False  # as pandas categories, which the library matches with its own by name
    dtype: Any = None  # in this type of pandas
    originals: dict[Any, Any] = field(default_factory=dict)  # each value as the user's frame holds it

    @property
    def known_categories(self) -> list[Any]:
        """The categories that are real values, and not placeholders for a missing one."""
        placeholders = set(self.placeholders)
        return [category for category in self.categories if category not in placeholders]

    @property
    def values_by_code(self) -> list[Any]:
        """A value for each code: the categories, one that is none of them, and NaN."""
        numbers = [value for value in self.categories if isinstance(value, int | float)]
        if len(numbers) == len(self.categories):
            return [*self.categories, int(max(numbers, default=0)) + 2, math.nan]
        return [*self.categories, "other" + "_" * max(len(str(value)) for value in self.categories), math.nan]

    @property
    def cells_by_code(self) -> Cells:
        """`values_by_code` as an array for the model, cached while the categories stay the same."""
        cells: Cells
        categories, is_pandas, cells = self.__dict__.get("_cells", (None, None, None))
        if categories is not self.categories or is_pandas != self.as_pandas_category:
            cells = _as_array(self, self.values_by_code)
            self.__dict__["_cells"] = self.categories, self.as_pandas_category, cells
        return cells

    def add_categories(self, values: Iterable[Any]) -> None:
        """Make this a category column, with these values after those that it already has."""
        self.kind, self.categories = "category", tuple(dict.fromkeys([*self.categories, *values]))

    def special_codes(self) -> list[int]:
        """Return the codes of any other value and of a missing one, unless the model raises on them."""
        codes = enumerate(("other", "missing"), len(self.categories))
        return [code for code, kind in codes if kind not in self.raises]

    def usable_codes(self) -> list[int]:
        """Return the codes on which the model does not raise."""
        return [*range(len(self.categories)), *self.special_codes()]


class ColumnDomain(NamedTuple):
    """The values that a column can take, and where that knowledge comes from."""

    column: ModelColumn
    domain: Domain
    source: DomainSource


def columns_not_told(name: str) -> VerifairError:
    """Return the error for a model that has neither the names nor the number of its columns."""
    message = f"{name} does not tell which columns it takes"
    return VerifairError("unsupported-model", message, "name them with --model-columns")


def as_frame_column(column: ModelColumn, cells: Cells) -> Any:
    """Return a column's cells in the spelling and the pandas type in which the model takes them."""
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


def _as_array(column: ModelColumn, values: Sequence[Any]) -> Cells:
    """Return doubles if the values and the categories are plain numbers, and otherwise objects."""
    is_numeric = all(type(value) in (int, float) for value in column.categories) and not any(
        issubclass(kind, str) for kind in set(map(type, values))
    )
    return np.array(values, float if is_numeric and not column.as_pandas_category else object)


def cells_of_values(column: ModelColumn, values: Sequence[Any]) -> Cells:
    """Return people's own values, as against codes, as an array for the model."""
    if type(None) in set(map(type, values)) and None not in column.categories:
        values = [math.nan if value is None else value for value in values]
    if column.kind == "dropped":
        return np.array(values, object if any(isinstance(value, str) for value in values) else float)
    return _as_array(column, values)


def to_python(value: Any) -> Any:
    """Return a NumPy scalar as the Python value that it equals, and anything else as it is."""
    return value.item() if isinstance(value, np.generic) else value
