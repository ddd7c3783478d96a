"""Turns a library's splits on features into exact tests on the model's own columns.

Scaling and the cast to float32 never reverse an order, so each split is `value <= threshold` for one double,
which bisection finds. No rounding is then left to reason about.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from verifair.ir.models.ensemble import Ensemble, Hole, Test
from verifair_models.lowering.features import Feature
from verifair_models.lowering.tables import Image
from verifair_models.model.model import LIMIT, Column, Unsupported
from verifair_models.readers.parts import Forest

_FLUSHED = float(np.float32(1e-35))  # LightGBM takes anything up to this size for 0
_CASTS: dict[str, Callable[[Any], Any]] = {
    "float32": lambda values: values.astype(np.float32).astype(float),
    "flush": lambda values: np.where(np.abs(values) <= _FLUSHED, 0.0, values),
    "none": lambda values: values,
}
_MANY_MEMBERS = 64


def ensemble_of(forest: Forest, images: list[Image], is_sparse: bool) -> tuple[Ensemble, list[Column]]:
    """With the columns that are its arguments."""
    trees = forest.trees
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, feature, threshold, missing_left = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("left", "right", "feature", "threshold", "missing_left")
    )
    inner = np.flatnonzero(left >= 0)
    zero_is_missing = np.concatenate(
        [np.broadcast_to(t.zero_is_missing, n) for t, n in zip(trees, sizes, strict=True)]
    )
    sets: dict[frozenset[int] | None, int] = {None: 0}
    members = np.zeros(len(left))
    values = np.zeros((len(left), len(forest.base)))
    for root, tree in zip(roots.tolist(), trees, strict=True):
        scores = slice(None) if tree.score is None else slice(tree.score, tree.score + 1)
        values[root : root + len(tree.left), scores] = tree.values
        for node, categories in tree.members.items():
            members[root + node], threshold[root + node] = sets.setdefault(categories, len(sets)), 0
    values[inner] = 0
    if not (np.isfinite(values).all() and np.isfinite(forest.base).all()) or np.isnan(threshold[inner]).any():
        raise Unsupported("a tree with a value that is not a number")
    keys = [
        feature,
        threshold,
        missing_left,
        zero_is_missing | (is_sparse and forest.sparse_is_missing) | (forest.marker is not None),
        members,
    ]
    splits, split_of = _distinct([key[inner] for key in keys])
    arguments = list(dict.fromkeys(images[int(place)].feature.column for place in np.unique(splits[0])))
    tests: dict[Test, int] = {}
    numbers = np.zeros(splits.shape[1], int)
    cutter = _Cutter(images, forest, is_sparse, splits)
    categories_by_number, are_mirrored = list(sets), np.zeros(splits.shape[1], bool)
    places = {column: place for place, column in enumerate(arguments)}
    for number, (place, cut, goes_left, zero, listed) in enumerate(splits.T.tolist()):
        image = images[int(place)]
        test, are_mirrored[number] = cutter.test(
            number, image, cut, bool(goes_left), bool(zero), categories_by_number[int(listed)]
        )
        numbers[number] = tests.setdefault(test._replace(argument=places[image.feature.column]), len(tests))
    test_of = np.full(len(left), -1)
    test_of[inner] = numbers[split_of]
    mirrored = inner[are_mirrored[split_of]]
    left[mirrored], right[mirrored] = right[mirrored], left[mirrored]
    offsets = np.repeat(roots, sizes)
    ensemble = Ensemble(
        list(tests),
        roots,
        test_of,
        left + offsets,
        right + offsets,
        values,
        forest.base,
        forest.divisor,
        forest.single,
    )
    return ensemble, arguments


def _distinct(keys: list[Any]) -> tuple[Any, Any]:
    """The distinct columns of the keys, and for each column its position among them."""
    stacked = np.array(keys, float)
    order = np.lexsort(stacked[::-1])
    is_new = np.ones(len(order), bool)
    is_new[1:] = (stacked[:, order[1:]] != stacked[:, order[:-1]]).any(axis=0)
    positions = np.empty(len(order), int)
    positions[order] = is_new.cumsum() - 1
    return stacked[:, order[is_new]], positions


class _Cutter:
    def __init__(self, images: list[Image], forest: Forest, is_sparse: bool, splits: Any) -> None:
        # LightGBM flushes a dense matrix as it reads it, and a sparse one not at all.
        cast = self._cast = _CASTS["none" if forest.cast == "flush" and is_sparse else forest.cast]
        # LightGBM flushes before it looks for zeros, and XGBoost casts before it looks for its marker.
        # A sparse matrix has left its zeros out before any cast.
        self._as_stored = _CASTS[
            forest.cast if forest.cast == "flush" or forest.marker is not None else "none"
        ]
        self._marker = forest.marker or 0.0
        self._thresholds = np.zeros(splits.shape[1])
        self._zeros: dict[object, tuple[float, float]] = {}  # where a feature is the marker, by its steps
        alike = defaultdict(list)
        for place, image in enumerate(images):
            if not image.is_category:
                alike[image.feature.steps].append(place)
        for steps, places in alike.items():
            if (chosen := np.isin(splits[0], places)).any():
                feature = images[places[0]].feature
                self._thresholds[chosen] = _last_at_most(feature, cast, splits[1, chosen])
                if splits[3, chosen].any():
                    ends = np.array([math.nextafter(self._marker, -math.inf), self._marker])
                    lo, hi = _last_at_most(feature, self._as_stored, ends).tolist()
                    self._zeros[steps] = lo, hi

    def test(
        self,
        number: int,
        image: Image,
        threshold: float,
        missing_left: bool,
        zero_is_missing: bool,
        members: frozenset[int] | None,
    ) -> tuple[Test, bool]:
        """Return the test, and whether it sends left those who go right at the split."""

        def goes_left(values: Any) -> Any:
            cast = self._cast(values)
            is_missing = np.isnan(values) | (zero_is_missing & (self._as_stored(values) == self._marker))
            below = cast <= threshold if members is None else np.isin(np.trunc(cast), list(members))
            return np.where(is_missing, missing_left, below)

        if image.is_category:  # of thousands of categories, a split on one sends all the others left
            sides = goes_left(image.table)
            is_mirrored = sides.sum() > max(_MANY_MEMBERS, len(sides) / 2)
            return Test(0, 0.0, False, frozenset(np.flatnonzero(sides != is_mirrored).tolist())), is_mirrored
        hole = Hole(*self._zeros[image.feature.steps], missing_left) if zero_is_missing else None
        if not math.isnan(image.missing):
            missing_left = bool(goes_left(np.array([image.missing]))[0])
        threshold = float(self._thresholds[number])
        hole = hole if hole and hole.matters_at(threshold) else None
        return Test(0, threshold, missing_left, None, hole), False


def _last_at_most(feature: Feature, cast: Callable[[Any], Any], thresholds: Any) -> Any:
    """For each threshold, the last input at which the feature is at most that."""

    def function(values: Any) -> Any:
        return cast(feature.computed(values))

    def double(rank: Any) -> Any:
        return np.copysign(np.abs(rank).view(float), rank)

    limit = np.float64(LIMIT).view(np.int64)
    lo, hi = np.full(len(thresholds), -limit), np.full(len(thresholds), limit)
    never, always = function(double(lo)) > thresholds, function(double(hi)) <= thresholds
    for _ in range(64):
        middle = (lo >> 1) + (hi >> 1) + (lo & hi & 1)
        holds = function(double(middle)) <= thresholds
        lo, hi = np.where(holds, middle, lo), np.where(holds, hi, middle)
    return np.where(never, -np.inf, np.where(always, np.inf, double(lo)))
