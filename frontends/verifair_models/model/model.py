"""Holds what is known of a trained model, whichever library made it, and calls the real one."""

import random
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from verifair.ir.models.formulas import Between, Formula
from verifair.ir.models.output import Link, Output
from verifair.ir.models.scorer import Scorer
from verifair.ir.terms.arrays import Floats
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import muted
from verifair.runtime.notes import Assumption, DrawnResult, Reason, UnknownFunction
from verifair_models.model.columns import INPUT_LIMIT, Cells, ModelColumn, as_frame_column, cells_of_values
from verifair_models.model.derived import (
    ColumnGroup,
    ComputedColumn,
    DerivedColumn,
    numbers_at,
    with_features,
)
from verifair_models.model.member_features import OpenedEstimator

Method = Literal["predict", "predict_proba", "decision_function"]


class Unsupported(Exception):
    """A part of a model cannot be lowered, so the model is only called.

    The message names the part, as in "the step PCA". It is followed by "is not supported".
    """


@dataclass
class Links:
    """How a model's outputs follow from its scores, as a probability follows from a logit."""

    predict: Link  # of `predict`
    probability: Link = "other"  # of `predict_proba`
    factor: float = 1.0  # by which the score is multiplied before a logistic link
    score: Link = "identity"  # of `decision_function`
    # For one score and two classes: the second is predicted above the cutoff, or if `inclusive`, from it on.
    cutoff: float = 0.0
    inclusive: bool = False
    margin: dict[str, bool] = field(default_factory=dict)  # the keywords with which `predict` gives scores
    # Only for a composed model:
    formulas: dict[str, tuple[Formula, ...]] = field(
        default_factory=dict
    )  # by method, as `Output` takes them
    varies_with_batch: bool = False  # whether it may round a row differently when that has company
    draws: bool = False  # whether `predict` draws a class at random
    may_overflow: bool = False  # whether `predict` can be infinite


class Lowered(ABC):
    """The part of a model that computes its scores, lowered to the model's own columns.

    Each kind of model, such as trees or layers, has a subclass. The rest of the frontend asks it these
    questions, and never which kind it is.
    """

    scorer: Scorer  # what the solvers are given
    arguments: list[ModelColumn]  # the columns that the scorer reads, in its order
    default_limit = INPUT_LIMIT  # on the size of a number for which nothing gives a domain
    does_arithmetic = False  # whether it computes with its inputs, so that their precision matters

    def thresholds(self) -> dict[ModelColumn, list[float]]:
        """Return the numbers with which each numeric column is compared."""
        return {}

    @abstractmethod
    def typical_values(self) -> dict[ModelColumn, list[float]]:
        """Return numbers that lay within a column's range in training, for the columns that show any."""

    @abstractmethod
    def probe_rows(self, generator: random.Random) -> list[list[float]]:
        """Return rows of arguments on which a mistake in lowering would be likely to show."""


@dataclass(eq=False)
class Model:
    """An estimator, its columns, and where it could be lowered, its scorer."""

    name: str
    estimator: Any
    steps: list[Any]  # those of its pipeline, flattened, or else the estimator alone
    columns: list[ModelColumn]
    is_named: bool  # whether `predict` takes its columns by name
    classes: tuple[Any, ...] | None  # None for a regression
    links: Links = field(default_factory=lambda: Links("other"))
    lowered: Lowered | None = None  # None for a model that is only called
    obstacle: str | None = None  # why the model is only called, as a clause that can follow "since"
    assumptions: list[Assumption] = field(default_factory=list)
    known_texts: frozenset[str] = frozenset()  # those of its own categories that may be shown
    is_order_guessed: bool = False  # whether its columns have their names from the order of the data
    rows_at_once: int | None = None  # a limit for a model whose steps make very wide matrices
    takes_arrays: bool = False  # whether it reads an array just as it does a frame of numbers
    predicts_indicators: bool = False  # whether `predict` gives a 0 or 1 for each of two classes
    lacks_label: bool = False  # whether it gives several numbers, and `predict` only picks the highest
    derived: list[DerivedColumn] = field(default_factory=list)  # what its steps make for the scorer
    groups: list[ColumnGroup] = field(default_factory=list)  # of the columns that its steps compute with
    own_steps: Any = None  # its `OwnSteps`, if it is only called since it has steps of the user's
    is_row_function: bool = False  # whether, though only called, it is known to read one row and draw nothing
    is_self_contained: bool = False  # whether, though only called, it reads nothing but its table
    members: "list[Model]" = field(default_factory=list)  # of a lowered composition, each with all its steps
    opened: OpenedEstimator | None = None  # for a composition whose `derived` are those of its members

    @property
    def arguments(self) -> list[ModelColumn]:
        """The columns that the scorer reads."""
        return self.lowered.arguments if self.lowered else []

    def reads(self, column: ModelColumn) -> bool:
        """Return whether the outputs may depend on a column."""
        if self.lowered is None:
            return not column.is_ignored
        derived = (each for each in self.arguments if isinstance(each, DerivedColumn))
        return column in self.arguments or any(column in each.inputs for each in derived)

    @property
    def unprovable(self) -> Reason | None:
        """Why no proof can be had, for a model that is only called or that draws."""
        if self.lowered and self.links.draws:
            sentence = f"{self.name} draws its decision at random; ask about `--outcome result.probability`"
            return DrawnResult("only-called", sentence)
        if self.obstacle is None:
            return None
        kind = UnknownFunction if self.is_self_contained else Reason
        return kind("only-called", f"nothing can be proved of {self.name}, since {self.obstacle}")

    def only_call(self, obstacle: str) -> None:
        """Give up on lowering the model, and forget what only lowering had shown of its columns."""
        self.lowered, self.obstacle, self.derived, self.groups = None, obstacle, [], []
        self.members, self.opened = [], None
        for column in self.columns:
            column.raises, column.kind = {}, "category" if column.kind == "category" else "unknown"

    def note_unread_step(self, error: VerifairError) -> None:
        """Add to the obstacle why a step of the user's own could not be followed."""
        place = f" ({error.span.file}:{error.span.line})" if error.span else ""
        self.obstacle = f"{self.obstacle}, and its source could not be followed: {error.message}{place}"

    @property
    def categorical(self) -> frozenset[str]:
        return frozenset(column.name for column in self.columns if column.kind == "category")

    def call(self, method: str, cells: Sequence[Cells], **keywords: bool) -> Any:
        """Return what a method of the real estimator gives, from an array for each column.

        Arrays for the derived columns may follow, which then take the place of what the steps make.
        """
        rows, step = len(cells[0]), self.rows_at_once
        if step is not None and rows > step:
            batches = ([values[start : start + step] for values in cells] for start in range(0, rows, step))
            return np.concatenate([self.call(method, batch, **keywords) for batch in batches])
        with muted():
            if len(cells) == len(self.columns):
                found = getattr(self.estimator, method)(self.table(cells), **keywords)
            else:
                found = self._call_with_derived(method, cells, keywords)
        if method == "predict" and not keywords and np.ndim(found) == 2 and self.predicts_indicators:
            return found[:, 1].astype(int)
        return found

    def transform(self, cells: Sequence[Cells]) -> Any:
        """Return what the real steps give to the last one, from an array for each column."""
        table = self.table(cells)
        for step in self.steps[:-1]:
            table = step.transform(table)
        return table

    def compute(self, cells: Sequence[Cells]) -> Floats:
        """Return what the real steps give for each computed column, in the order of `derived`."""
        if self.opened:  # a member without such a column is run too, since its steps may raise
            return np.hstack([member.compute(cells) for member in self.members])
        places = [column.place for column in self.derived if isinstance(column, ComputedColumn)]
        return numbers_at(self.transform(cells), places)

    def _call_with_derived(self, method: str, cells: Sequence[Cells], keywords: dict[str, bool]) -> Any:
        own = cells[: len(self.columns)]
        values = dict(zip(self.derived, cells[len(own) :], strict=True))
        features = [
            {place: found for c in each.derived for place, found in c.features(values[c]).items()}
            for each in (self.members if self.opened else [self])
        ]
        if self.opened:
            return self.opened.call(method, self.table(own), features)
        return getattr(self.steps[-1], method)(with_features(self.transform(own), features[0]), **keywords)

    def offers(self, method: Method) -> bool:
        """Return whether the model has this method. Only a classifier has others than `predict`."""
        return method == "predict" or (self.classes is not None and hasattr(self.estimator, method))

    def output(self, method: Method, index: int = 0) -> Output:
        """Return how one number that a method gives follows from the scores."""
        if self.lowered is None:
            return Output(None, "other")
        scorer, links = self.lowered.scorer, self.links
        if method == "predict" and links.draws:
            return Output(None, "other", is_drawn=True)
        if links.formulas:
            own = links.formulas[method]
            formulas = own if method == "predict" else own[index : index + 1] or (Between(()),)
            return Output(scorer, "formula", formulas=formulas, varies_with_batch=links.varies_with_batch)
        if method == "predict":
            return Output(scorer, links.predict, 0, links.factor)
        if method == "decision_function":
            return Output(scorer, links.score, index)
        if links.probability == "logistic":
            return Output(scorer, "logistic", 0, links.factor * (1 if index else -1))
        return Output(scorer, links.probability, 0 if links.probability == "other" else index)

    def table(self, values: Sequence[Cells]) -> Any:
        """Return the frame or array that `predict` takes, from an array for each column."""
        import pandas as pd

        are_doubles = self._are_doubles(values)
        if self.takes_arrays and are_doubles and not self.obstacle:
            return np.stack(values, axis=1)  # much faster than building a frame
        if are_doubles and self.is_named and not any(column.originals for column in self.columns):
            # This is the frame of the lines below, in the same layout, without their work for each column.
            return pd.DataFrame(np.stack(values).T, columns=[each.name for each in self.columns], copy=False)
        series = {
            column.name if self.is_named else place: as_frame_column(column, cells)
            for place, (column, cells) in enumerate(zip(self.columns, values, strict=True))
        }
        frame = pd.DataFrame(series, copy=True)  # a step may work in place
        return frame if self.is_named else frame.to_numpy(copy=True)

    def _are_doubles(self, values: Sequence[Cells]) -> bool:
        has_types = any(column.as_pandas_category or column.dtype is not None for column in self.columns)
        return not has_types and all(cells.dtype == float for cells in values)

    def plain_form(self) -> Hashable | None:
        """Return all that makes the table of a plain row, or None unless it holds only numbers as doubles."""
        cells = self.decode_arguments([], [])
        if not self._are_doubles(cells) or any(c.kind == "category" or c.originals for c in self.columns):
            return None
        names = tuple(column.name for column in self.columns)
        return names, np.stack(cells).tobytes(), self.is_named, self.takes_arrays, bool(self.obstacle)

    def cells_of(self, people: Mapping[str, Sequence[Any]], count: int) -> list[Cells]:
        """Return the cells of every column, given people's own values by name. Other columns get 0."""
        return [cells_of_values(column, people.get(column.name, [0.0] * count)) for column in self.columns]

    def decode_arguments(self, columns: Sequence[ModelColumn], arguments: Sequence[Floats]) -> list[Cells]:
        """Return the cells of every column, given numbers or codes for some of them.

        The other columns get a plain number, or their first category. So with no columns, it gives one plain
        row. If any derived column is given, the arrays for all of those follow.
        """
        rows = max(map(len, arguments), default=1)
        by_column = dict(zip(columns, arguments, strict=True))
        arrays = []
        for column in self.columns:
            values = np.broadcast_to(by_column.get(column, column.plain), rows)
            if column.kind == "category":
                values = column.cells_by_code[values.astype(np.intp)]
            elif self.lowered is not None and not max(-values.min(), values.max()) <= INPUT_LIMIT:
                values = values.clip(-INPUT_LIMIT, INPUT_LIMIT)
            arrays.append(values)
        if any(column in by_column for column in self.derived):
            arrays += [np.broadcast_to(by_column.get(column, 0.0), rows) for column in self.derived]
        return arrays
