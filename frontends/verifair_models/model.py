"""What is known of a trained model, whichever library made it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from verifair.host import ignored_warnings
from verifair.ir.models.ensemble import Ensemble
from verifair.ir.models.network import Network
from verifair.ir.models.output import Link, Output
from verifair.notes import Assumption, Reason
from verifair_models.boosters import BareBooster
from verifair_models.names import BOOSTERS, LIBRARIES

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
    as_pandas_category: bool = False
    holds_codes: bool = False  # the library cuts a fraction off, and takes the rest for a category
    whole: bool = False  # of a model that is only called: the data has integers there
    is_scaled: bool = False
    # Of a model that is only called: the type of the column in the user's frame, and its own categories.
    dtype: Any = None
    originals: dict[Any, Any] = field(default_factory=dict)
    raises: dict[str, type[BaseException]] = field(default_factory=dict)  # on "other" and on "missing"

    @property
    def by_code(self) -> list[Any]:
        numbers = [value for value in self.categories if isinstance(value, int | float)]
        if len(numbers) == len(self.categories):
            return [*self.categories, int(max(numbers, default=0)) + 2, math.nan]
        return [*self.categories, "other" + "_" * max(len(str(value)) for value in self.categories), math.nan]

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
    unsupported: str | None = None
    assumptions: list[Assumption] = field(default_factory=list)

    @property
    def unprovable(self) -> Reason | None:
        if not self.unsupported:
            return None
        return Reason(
            "only-called", f"nothing can be proved of {self.name}, since {self.unsupported} is not supported"
        )

    @property
    def first_step(self) -> Any:
        return steps_of(self.estimator)[0]

    @property
    def last_step(self) -> Any:
        return steps_of(self.estimator)[-1]

    @property
    def is_booster(self) -> bool:
        first = self.first_step
        return isinstance(first, BareBooster) or type(first).__module__.startswith(BOOSTERS)

    @property
    def _takes_an_array(self) -> bool:
        """These two libraries read an array as they do a frame of numbers, and much sooner."""
        may_have_categories = self.unsupported or any(column.as_pandas_category for column in self.columns)
        return self.is_booster and not may_have_categories

    def only_call(self, unsupported: str) -> None:
        self.scorer, self.unsupported = None, unsupported
        for column in self.columns:
            column.raises, column.kind = {}, "category" if column.kind == "category" else "unknown"

    @property
    def categorical(self) -> frozenset[str]:
        return frozenset(column.name for column in self.columns if column.kind == "category")

    def call(self, method: str, cells: Any, **keywords: bool) -> Any:
        """The real thing, on an array for each column."""
        with ignored_warnings():
            return getattr(self.estimator, method)(self.table(cells), **keywords)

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
        series = {}
        for place, (column, cells) in enumerate(zip(self.columns, values, strict=True)):
            if column.dtype is not None:
                cells = (
                    [column.originals.get(cell, cell) for cell in cells.tolist()]
                    if column.originals
                    else cells
                )
                series[column.name if self.is_named else place] = pd.Series(
                    cells, dtype=object if column.originals else None
                ).astype(column.dtype)
                continue
            if column.as_pandas_category:
                known = [cell for cell in pd.unique(cells) if cell == cell] or list(column.categories[:1])
                known = [
                    int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in known
                ]
                cells = pd.Categorical.from_codes(pd.Index(known, dtype=object).get_indexer(cells), known)
            series[column.name if self.is_named else place] = (
                pd.Series(cells, dtype=object, copy=False) if cells.dtype == object else cells
            )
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
                values = cells_of(column, column.by_code)[values.astype(np.intp)]
            elif self.scorer is not None and not (values.min() >= -LIMIT and values.max() <= LIMIT):
                values = values.clip(-LIMIT, LIMIT)
            arrays.append(values.astype(np.int64) if column.whole else values)
        return arrays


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
    return np.array(values, np.int64) if column.whole else cells_of(column, values)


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
