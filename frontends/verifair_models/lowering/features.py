"""Describes the features that the steps of a pipeline make from a model's columns."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verifair.ir.terms.arrays import Floats, Ints
from verifair.ir.terms.ranges import ANY_FLOAT, Range
from verifair_models.model.columns import ModelColumn, to_python
from verifair_models.model.derived import BinnedColumn, DerivedColumn, Ranges
from verifair_models.model.model import Unsupported

_MAX_OPERATIONS = 12  # on one feature; a network's bound on rounding errors allows for so many
_SINGLE_ROUNDING = 2.0**-22  # covers the cast of a constant to float32, and one operation with it
LARGEST_FEATURE = 1e38  # beyond it, a step or an estimator may overflow in float32
Encodings = dict[int, list[Any]]  # by feature, the value that each of an estimator's own codes stands for
Operation = tuple[str, float]
_ARITHMETIC = {"+": np.add, "*": np.multiply, "/": np.divide, "max": np.maximum, "min": np.minimum}
TO_FLOAT32: Operation = ("float32", 0.0)  # the rounding of a step that computes in that type

# Gives sure bounds on a step's output, from those on its inputs and from whether it may compute in float32.
# Where the step may raise, the bounds must be `ANY_FLOAT`.
Enclosure = Callable[[list[Range], bool], Range]


@dataclass(frozen=True, eq=False)
class Computation:
    """One output of a step that is a function of some features of the same row."""

    inputs: tuple["Feature", ...]
    enclose: Enclosure | None = None  # None if nothing more is known of it
    is_exact: bool = True  # whether a row gets the same value in any batch


@dataclass(frozen=True)
class Feature:
    """One value that a step puts out.

    For a number, `operations` say how it is computed from its column: a standard scaler gives
    `(("+", -mean), ("/", scale))`. For a category, and for a missing value, the real pipeline is asked (see
    `tables`). With a `source`, the operations start from that, and `column` is only the first that it reads.
    """

    column: ModelColumn
    operations: tuple[Operation, ...] = ()
    is_encoded: bool = False  # whether an encoder has made a number of its category
    is_flag: bool = False  # whether it only tells that the value is missing
    source: Computation | None = None
    span: Range = ANY_FLOAT  # of what the encoder gives
    filler: float | None = None  # what it is where an imputer has met a missing number
    # How many operations it had when a sparse matrix left its zeros out, if later ones only scale the rest.
    sparse_from: int | None = None

    @property
    def is_raw(self) -> bool:
        """Whether it is the column as the user gives it, but for filled gaps."""
        return not (self.operations or self.is_encoded or self.source)

    @cached_property
    def leaves(self) -> tuple["Feature", ...]:
        """The features without a source from which it is computed, or else itself."""
        if self.source is None:
            return (self,)
        return tuple(dict.fromkeys(leaf for each in self.source.inputs for leaf in each.leaves))

    @cached_property
    def inputs(self) -> tuple[ModelColumn, ...]:
        """The columns of the model that it depends on."""
        own = (leaf.column for leaf in self.leaves)
        return tuple(dict.fromkeys(c.inputs[0] if isinstance(c, DerivedColumn) else c for c in own))

    @cached_property
    def is_exact(self) -> bool:
        """Whether a row gets the same value in any batch."""
        source = self.source
        return source is None or (source.is_exact and all(each.is_exact for each in source.inputs))

    def computed(self, values: Floats) -> Floats:
        """Return the feature for these values of its column, or of its source.

        It never falls as the value rises, since rounding is monotone and every factor is positive.
        """
        for symbol, constant in self.operations:
            is_cast = (symbol, constant) == TO_FLOAT32
            values = (
                values.astype(np.float32).astype(float) if is_cast else _ARITHMETIC[symbol](values, constant)
            )
        return values

    def enclose(self, ranges: Ranges) -> Range:
        """Return sure bounds on the feature. They are infinite wherever a step may raise or overflow."""
        is_single = any(leaf.is_encoded or leaf.column.dtype is not None for leaf in self.leaves)
        if self.source is None:
            start = self.span if self.is_encoded else ranges[self.column]
        else:
            given = [each.enclose(ranges) for each in self.source.inputs]
            is_known = all(each.bounded for each in given)
            start = self.source.enclose(given, is_single) if self.source.enclose and is_known else ANY_FLOAT
        lo, hi, rounding = float(start.lo), float(start.hi), _SINGLE_ROUNDING * is_single
        for symbol, constant in (("+", 0.0), *self.operations):  # the first stands for a cast
            if not max(-lo, hi) < LARGEST_FEATURE:
                return ANY_FLOAT
            lo, hi = _ARITHMETIC[symbol]([lo, hi], constant).tolist()
            is_zero = lo == hi == constant == 0  # which is exact in any type
            shift = 0.0 if is_zero else abs(constant) * (symbol == "+") + 1e-30
            lo, hi = lo - rounding * (abs(lo) + shift), hi + rounding * (abs(hi) + shift)
        is_missing = start.nan or self.is_flag
        if is_missing and self.filler is not None:
            slack = 64 * rounding * (abs(self.filler) + self._reach)
            lo, hi, is_missing = min(lo, self.filler - slack), max(hi, self.filler + slack), False
        return Range(lo, hi, is_missing) if max(-lo, hi) < LARGEST_FEATURE else ANY_FLOAT

    @cached_property
    def _reach(self) -> float:
        """The sum of the sizes of all shifts, in the units of the feature, which scales their rounding."""
        size = 0.0
        for symbol, constant in self.operations:
            size = float(_ARITHMETIC[symbol](size, abs(constant))) if symbol in "+*/" else size
        return size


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
        # A step can raise on a feature that never reaches the estimator, so these are kept on the way.
        self.checked: list[Feature] = []  # what a step has validated
        self.computed: list[Feature] = []  # what `compute` has made
        self.lost: list[Feature] = []  # what could not be followed further
        self.has_computed_tables = False  # whether a table has passed a step that may raise on an entry

    def follow(self, step: Any, features: list[Feature]) -> list[Feature]:
        """Return the features that come out of a step, or none if the step is not supported."""
        if step is None or (isinstance(step, str) and step == "passthrough"):
            return features
        try:
            return self._follow_step(step, features, self)
        except Unsupported as what:
            self.unsupported.append(str(what))
            self.lost += features
            return []

    def follow_chain(self, steps: Iterable[Any], features: list[Feature]) -> list[Feature]:
        """Return the features that come out of one step after another, or none if one is not supported."""
        for step in steps:
            known = len(self.unsupported)
            features = self.follow(step, features)
            if len(self.unsupported) > known:
                self.lost += features
                return []
        return features

    def compute(
        self, inputs: Iterable[Feature], enclose: Enclosure | None = None, is_exact: bool = True
    ) -> Feature:
        """Return a feature that is some function of these, and of nothing else."""
        source = Computation(given := tuple(inputs), enclose, is_exact)
        feature = Feature(given[0].column, source=source)
        if feature.is_exact and all(
            leaf.is_encoded and leaf.column is feature.column for leaf in feature.leaves
        ):
            # A function of one category is one more table.
            self.has_computed_tables = True
            return Feature(feature.column, is_encoded=True, span=feature.enclose({}))
        self.computed.append(feature)
        return feature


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
        replace(
            feature,
            operations=(*feature.operations, (symbol, constant)),
            filler=None if feature.filler is None else float(_ARITHMETIC[symbol](feature.filler, constant)),
        )
        for feature, constant in zip(features, constants.tolist(), strict=True)
    ]


def mark_encoded(feature: Feature, categories: Any, span: Range = ANY_FLOAT) -> Feature:
    """Return the feature marked as encoded. The first encoder to meet it gives its column categories."""
    column = feature.column
    if not feature.is_encoded:
        if not feature.is_raw:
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
    return Feature(column, is_encoded=True, span=span)


def in_bins(feature: Feature, tops: Floats, walk: Preprocessing, dtype: Any = float) -> Feature:
    """Return a feature that depends only on how many of the `tops` this one is above.

    It is rounded to `dtype` before it is compared.
    """
    column, span = feature.column, Range(0.0, float(max(len(tops), 1)))
    if feature.source or feature.is_encoded or feature.is_flag or column.dtype is not None:
        wider = Range(-0.01, span.hi + 0.01)  # the result may be in float32, in which a scaler then rounds
        return walk.compute([feature], lambda given, _: ANY_FLOAT if given[0].nan else wider)
    walk.checked.append(feature)
    edges = last_at_most(feature, lambda values: values.astype(dtype).astype(float), tops)
    bins = BinnedColumn(column.name, inputs=(column,), edges=np.unique(edges[np.isfinite(edges)]).tolist())
    bins.add_categories(range(len(bins.edges) + 1))
    return Feature(bins, is_encoded=True, span=span)


def last_at_most(feature: Feature, cast: Callable[[Floats], Floats], thresholds: Floats) -> Floats:
    """Return, for each threshold, the highest input at which the cast feature is at most that.

    The cast must never reverse an order. Doubles are ordered as their bits are, taken as integers with a
    sign, so 64 halvings find the input exactly.
    """

    def function(values: Floats) -> Floats:
        return cast(feature.computed(values))

    def double(rank: Ints) -> Floats:
        sizes: Floats = np.abs(rank).view(float)
        return np.copysign(sizes, rank)

    limit = np.float64(feature.column.limit).view(np.int64)
    lo, hi = np.full(len(thresholds), -limit), np.full(len(thresholds), limit)
    never, always = function(double(lo)) > thresholds, function(double(hi)) <= thresholds
    for _ in range(64):
        middle = (lo >> 1) + (hi >> 1) + (lo & hi & 1)
        holds = function(double(middle)) <= thresholds
        lo, hi = np.where(holds, middle, lo), np.where(holds, hi, middle)
    return np.where(never, -np.inf, np.where(always, np.inf, double(lo)))
