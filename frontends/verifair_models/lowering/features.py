"""Describes the features that the steps of a pipeline make from a model's columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verifair.ir.terms.arrays import Floats
from verifair_models.model.columns import ModelColumn, to_python
from verifair_models.model.model import Unsupported

_MAX_OPERATIONS = 12  # on one feature; a network's bound on rounding errors allows for so many
Encodings = dict[int, list[Any]]  # by feature, the value that each of an estimator's own codes stands for
Operation = tuple[str, float]
_ARITHMETIC = {"+": np.add, "*": np.multiply, "/": np.divide, "max": np.maximum, "min": np.minimum}


@dataclass(frozen=True)
class Feature:
    """One value that a step puts out, as a function of exactly one column.

    For a number, `operations` say how it is computed: a standard scaler gives `(("+", -mean), ("/", scale))`.
    For a category, and for a missing value, the real pipeline is asked (see `tables`).
    """

    column: ModelColumn
    operations: tuple[Operation, ...] = ()
    is_encoded: bool = False  # whether an encoder has made a number of its category
    is_flag: bool = False  # whether it only tells that the value is missing

    @property
    def is_raw(self) -> bool:
        """Whether it is the column as the user gives it, but for filled gaps."""
        return not (self.operations or self.is_encoded)

    def computed(self, values: Floats) -> Floats:
        """Return the feature for these values of its column.

        It never falls as the value rises, since rounding is monotone and every factor is positive.
        """
        for symbol, constant in self.operations:
            values = _ARITHMETIC[symbol](values, constant)
        return values


class Preprocessing:
    """The state of one walk through the steps of a pipeline.

    `follow_step` returns the features that a step puts out, or raises `Unsupported`. The walk notes such a
    step and goes on beside it, since other steps may still show the categories of their columns.
    """

    def __init__(self, follow_step: "StepFollower") -> None:
        self._follow_step = follow_step
        self.unsupported: list[str] = []  # the steps that could not be followed
        self.is_sparse = False  # whether the features are in a sparse matrix at this point
        self.markers: dict[ModelColumn, list[Any]] = {}  # values that an imputer takes for missing

    def follow(self, step: Any, features: list[Feature]) -> list[Feature]:
        """Return the features that come out of a step, or none if the step is not supported."""
        try:
            return self._follow_step(step, features, self)
        except Unsupported as what:
            self.unsupported.append(str(what))
            return []


StepFollower = Callable[[Any, list[Feature], Preprocessing], list[Feature]]


def apply_operation(features: list[Feature], symbol: str, constants: ArrayLike) -> list[Feature]:
    """Return the features with one more operation, which has one constant for all or one for each.

    The symbol is "+", "*", "/", "max" or "min". Factors must be positive, so that every feature stays a
    nondecreasing function of its column.
    """
    constants = np.broadcast_to(np.asarray(constants, float), len(features))
    if not np.isfinite(constants).all() or (symbol in "*/" and (constants <= 0).any()):
        raise Unsupported("a scaler that was fitted on a column with no values")
    if any(len(feature.operations) >= _MAX_OPERATIONS for feature in features):
        raise Unsupported("so many scalers in a row")
    return [
        replace(feature, operations=(*feature.operations, (symbol, constant)))
        for feature, constant in zip(features, constants.tolist(), strict=True)
    ]


def mark_encoded(feature: Feature, categories: Any) -> Feature:
    """Return the feature marked as encoded. The first encoder to meet it gives its column categories."""
    column = feature.column
    if not feature.is_encoded:
        if feature.operations:
            raise Unsupported(f"encoding `{column.name}` after scaling it")
        values = [
            value
            for value in map(to_python, categories)
            if not (isinstance(value, float) and math.isnan(value))
        ]
        if not values or not all(isinstance(value, str | int | float | None) for value in values):
            raise Unsupported(f"categories of `{column.name}` that are not texts or numbers")
        column.add_categories(values)
        column.saw_missing |= len(values) < len(categories)
    return replace(feature, is_encoded=True)
