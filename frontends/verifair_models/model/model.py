"""What is known of a trained model, whichever library made it."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from verifair.ir.models.ensemble import Ensemble
from verifair.ir.models.network import Network
from verifair.ir.models.output import Link, Output
from verifair.runtime.host import muted
from verifair.runtime.notes import Assumption, Reason
from verifair_models.adapter.boosters import booster_of
from verifair_models.model.objects import objects_in
from verifair_models.names import LIBRARIES

LIMIT = 1e20  # on the size of an input, so that nothing overflows in float32
Method = Literal["predict", "predict_proba", "decision_function"]


class Unsupported(Exception):
    """The message names the part of the model that is not read."""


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
    def by_code(self) -> list[Any]:
        numbers = [value for value in self.categories if isinstance(value, int | float)]
        if len(numbers) == len(self.categories):
            return [*self.categories, int(max(numbers, default=0)) + 2, math.nan]
        return [*self.categories, "other" + "_" * max(len(str(value)) for value in self.categories), math.nan]

    @property
    def cells_by_code(self) -> Any:
        """`by_code` as an array for the model. It is kept for as long as the categories stay the same."""
        categories, is_pandas, cells = self.__dict__.get("_cells", (None, None, None))
        if categories is not self.categories or is_pandas != self.as_pandas_category:
            cells = cells_of(self, self.by_code)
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


@dataclass
class Links:
    """How the outputs follow from the scores."""

    predict: Link
    probability: Link = "other"
    factor: float = 1.0
    score: Link = "identity"  # of `decision_function`
    # For one score and two classes: the second is predicted above this, or from it on.
    cutoff: float = 0.0
    inclusive: bool = False
    margin: dict[str, bool] = field(default_factory=dict)  # the keywords with which `predict` gives scores


@dataclass(eq=False)
class Model:
    name: str
    estimator: Any
    columns: list[Column]
    is_named: bool
    classes: tuple[Any, ...] | None  # None for a regression
    links: Links = field(default_factory=lambda: Links("other"))
    scorer: Ensemble | Network | None = None
    arguments: list[Column] = field(default_factory=list)  # the columns that the scorer reads
    obstacle: str | None = None  # why the model is only called, as a clause that can follow "since"
    assumptions: list[Assumption] = field(default_factory=list)
    known_texts: frozenset[str] = frozenset()  # those of its own categories that may be shown
    is_by_position: bool = False  # whether its columns have their names from the order of the data
    rows_at_once: int | None = None  # a limit for a model whose steps make very wide matrices

    @property
    def unprovable(self) -> Reason | None:
        if self.obstacle is None:
            return None
        return Reason("only-called", f"nothing can be proved of {self.name}, since {self.obstacle}")

    @functools.cached_property
    def inner_texts(self) -> set[str]:
        """The texts that any encoder or LightGBM booster inside it knows as categories, in any column."""
        found: set[str] = set()
        for part in objects_in(self.estimator):
            fitted = getattr(part, "__dict__", {})
            lists = fitted.get("categories_", fitted.get("pandas_categorical"))
            for categories in lists if isinstance(lists, list) else ():
                found.update(category for category in np.ravel(categories).tolist() if type(category) is str)
        return found

    @property
    def first_step(self) -> Any:
        return steps_of(self.estimator)[0]

    @property
    def last_step(self) -> Any:
        return steps_of(self.estimator)[-1]

    @property
    def is_booster(self) -> bool:
        return booster_of(self.first_step) is not None

    @property
    def predicts_indicators(self) -> bool:
        """XGBoost's classifier takes two classes under `multi:softprob` for two labels, and predicts both."""
        last = self.last_step
        return (
            own_name(last) is not None
            and len(self.classes or ()) == 2
            and (getattr(last, "objective", None) == "multi:softprob")
        )

    @property
    def _takes_an_array(self) -> bool:
        """These two libraries read an array as they do a frame of numbers, and much sooner."""
        has_types = any(column.as_pandas_category or column.dtype is not None for column in self.columns)
        return self.is_booster and not (self.obstacle or has_types)

    def only_call(self, obstacle: str) -> None:
        self.scorer, self.obstacle = None, obstacle
        for column in self.columns:
            column.raises, column.kind = {}, "category" if column.kind == "category" else "unknown"

    @property
    def categorical(self) -> frozenset[str]:
        return frozenset(column.name for column in self.columns if column.kind == "category")

    def call(self, method: str, cells: Any, **keywords: bool) -> Any:
        """The real thing, on an array for each column."""
        rows, step = len(cells[0]), self.rows_at_once
        if step is not None and rows > step:
            batches = ([values[start : start + step] for values in cells] for start in range(0, rows, step))
            return np.concatenate([self.call(method, batch, **keywords) for batch in batches])
        with muted():
            found = getattr(self.estimator, method)(self.table(cells), **keywords)
        if method == "predict" and not keywords and np.ndim(found) == 2 and self.predicts_indicators:
            return found[:, 1].astype(int)
        return found

    def offers(self, method: Method) -> bool:
        return method == "predict" or (self.classes is not None and hasattr(self.estimator, method))

    def output(self, method: Method, index: int = 0) -> Output:
        scorer, links = self.scorer, self.links
        if scorer is None:
            return Output(None, "other")
        if method == "predict":
            return Output(scorer, links.predict, 0, links.factor)
        if method == "decision_function":
            return Output(scorer, links.score, index)
        if links.probability == "logistic":
            return Output(scorer, "logistic", 0, links.factor * (1 if index else -1))
        return Output(scorer, links.probability, 0 if links.probability == "other" else index)

    def table(self, values: Sequence[Any]) -> Any:
        """What `predict` takes, from an array for each column."""
        import pandas as pd

        if self._takes_an_array and all(cells.dtype == float for cells in values):
            return np.stack(values, axis=1)
        series = {
            column.name if self.is_named else place: _series(column, cells)
            for place, (column, cells) in enumerate(zip(self.columns, values, strict=True))
        }
        frame = pd.DataFrame(series, copy=True)  # a step may work in place
        return frame if self.is_named else frame.to_numpy(copy=True)

    def decoded(self, columns: Sequence[Column], arguments: Sequence[Any]) -> list[Any]:
        """An array for each of the model's columns, from arguments for some. The others do not matter."""
        rows = max(map(len, arguments), default=1)
        given = dict(zip(columns, arguments, strict=True))
        arrays = []
        for column in self.columns:
            values = np.broadcast_to(given.get(column, 0.0), rows)
            if column.kind == "category":
                values = column.cells_by_code[values.astype(np.intp)]
            elif self.scorer is not None and not (values.min() >= -LIMIT and values.max() <= LIMIT):
                values = values.clip(-LIMIT, LIMIT)
            arrays.append(values)
        return arrays


def _series(column: Column, cells: Any) -> Any:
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


def cells_of(column: Column, values: Sequence[Any]) -> Any:
    """Numbers go to a model as doubles, unless they are its categories and those are of another type."""
    is_numeric = all(type(value) in (int, float) for value in column.categories) and not any(
        isinstance(value, str) for value in values
    )
    return np.array(values, float if is_numeric and not column.as_pandas_category else object)


def given_cells(column: Column, values: Sequence[Any]) -> Any:
    """For people's own values, as against codes."""
    values = [math.nan if value is None and None not in column.categories else value for value in values]
    if column.kind == "dropped":
        return np.array(values, object if any(isinstance(value, str) for value in values) else float)
    return cells_of(column, values)


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def own_name(estimator: Any) -> str | None:
    """The name of a library's own class. A subclass, or an instance with its own methods, may do anything."""
    cls = type(estimator)
    is_patched = any(
        callable(part) and hasattr(cls, name) and callable(getattr(cls, name))
        for name, part in getattr(estimator, "__dict__", {}).items()
    )
    return cls.__name__ if cls.__module__.partition(".")[0] in LIBRARIES and not is_patched else None


def steps_of(estimator: Any) -> list[Any]:
    """Those of a pipeline, flattened, or else the estimator alone."""
    if own_name(estimator) != "Pipeline":
        return [estimator]
    return [
        inner
        for _, step in estimator.steps
        if step is not None and not isinstance(step, str)
        for inner in steps_of(step)
    ]
