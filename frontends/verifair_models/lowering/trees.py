"""Turns a library's splits on features into exact tests on the model's own columns.

Scaling and the cast to float32 never reverse an order, so each split is `value <= threshold` for one double,
which bisection finds. No rounding is then left to reason about.
"""

import collections
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verifair.ir.models.ensemble import Ensemble, Hole, Test
from verifair.ir.terms.arrays import Bools, Floats, Ints
from verifair.runtime.notes import Assumption
from verifair_models.lowering.features import Feature
from verifair_models.lowering.last_step import LastStep
from verifair_models.lowering.lowered import LoweredTrees
from verifair_models.lowering.tables import FeatureTable
from verifair_models.model.columns import INPUT_LIMIT
from verifair_models.model.model import Links, Lowered, Unsupported

_MANY_MEMBERS = 64  # of a test on categories, beyond which it lists the smaller side


_TELLING_SPLITS = 30  # on one column; if training had gaps there, some would send them with the minority

Cast = Callable[[Floats], Floats]  # it must never reverse an order


def unchanged(values: Floats) -> Floats:
    """Return the values as they are, which is the cast of a library that compares doubles."""
    return values


def to_float32(values: Floats) -> Floats:
    """Return the values rounded to float32, as doubles."""
    return values.astype(np.float32).astype(float)


def set_bits(words: Iterable[int]) -> frozenset[int]:
    """Return the positions of the set bits in an array of 32-bit words, as `{0, 2}` for `[5]`."""
    return frozenset(
        32 * place + bit for place, word in enumerate(map(int, words)) for bit in range(32) if word >> bit & 1
    )


@dataclass
class Tree:
    """One decision tree, as arrays over its nodes with the root first.

    A feature that is at most the threshold goes left. An adapter whose library goes left on `<` gives the
    double below each threshold.
    """

    feature: Ints
    threshold: Floats
    left: Ints  # negative at a leaf
    right: Ints
    missing_left: Bools | Ints  # whether a missing value goes left
    values: Floats  # a row for each node: all the scores, or only that of `score`
    score: int | None = None  # the one score to which the tree adds, if it is only one
    members: dict[int, frozenset[int]] = field(default_factory=dict)  # by node, the categories that go left
    zero_is_missing: Bools | bool = False
    # By node, whether the way of a missing value can only have been learned from some in training.
    saw_missing: Bools | bool = False


@dataclass
class Forest(LastStep):
    """A sum of trees, with the library's ways of reading a feature and of adding the leaves up."""

    trees: list[Tree]
    base: Floats  # the scores before any tree is added
    links: Links
    cast: Cast = unchanged  # what happens to a feature before it is compared with a threshold
    divisor: int = 1  # of the sum, for a forest that averages
    single: bool = False  # whether the leaves are added in float32
    casts_sparse: bool = True  # whether the cast applies to a sparse matrix too
    sparse_is_missing: bool = False  # whether the zeros that a sparse matrix leaves out count as missing
    marker: float | None = None  # a number that is taken for missing in every feature
    marker_cast: Cast = unchanged  # what happens to a feature before it is compared with the marker, or zero
    assumptions: tuple[Assumption, ...] = ()
    # Whether missing values go to the larger child by default, so a learned direction can look like none.
    follows_majority: bool = False

    def note_missing_values(self, features: list[Feature], is_sparse: bool) -> None:
        if not self.trees:
            raise Unsupported("a model with no trees")
        lacks_zeros = (
            is_sparse and self.sparse_is_missing
        )  # then it is zeros that the trees have learned from
        if lacks_zeros and self.marker:
            raise Unsupported(f"a model with missing={self.marker:g} on a sparse matrix")
        if not lacks_zeros:
            learned = [tree.feature[np.broadcast_to(tree.saw_missing, len(tree.left))] for tree in self.trees]
            for place in np.unique(np.concatenate(learned)).tolist():
                features[place].column.saw_missing = True
        if self.follows_majority:  # so a few splits that show nothing do not rule gaps out
            splits = collections.Counter(
                np.concatenate([t.feature[t.left >= 0] for t in self.trees]).tolist()
            )
            for place, count in splits.items():
                if count < _TELLING_SPLITS and features[place].column.kind != "category":
                    features[place].column.saw_missing = True
        if self.marker is not None and self.marker.is_integer():
            for column in (feature.column for feature in features if feature.column.holds_codes):
                column.add_categories([int(self.marker)])  # it does not go where other codes do
                column.placeholders += (int(self.marker),)

    def onto_columns(self, tables: list[FeatureTable], is_sparse: bool) -> Lowered:
        return _lower(self, tables, is_sparse)


def _lower(forest: Forest, tables: list[FeatureTable], is_sparse: bool) -> LoweredTrees:
    """Return the forest with each distinct split turned into one test on a column."""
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
    # A column of `splits` has the five keys of one distinct split.
    splits, split_of = _distinct([key[inner] for key in keys])
    arguments = list(dict.fromkeys(tables[int(place)].feature.column for place in np.unique(splits[0])))
    tests: dict[Test, int] = {}
    numbers = np.zeros(splits.shape[1], int)
    lowering = _SplitLowering(tables, forest, is_sparse, splits)
    categories_by_number, are_mirrored = list(sets), np.zeros(splits.shape[1], bool)
    places = {column: place for place, column in enumerate(arguments)}
    for number, (place, cut, goes_left, zero, listed) in enumerate(splits.T.tolist()):
        table = tables[int(place)]
        test, are_mirrored[number] = lowering.test(
            number, table, cut, bool(goes_left), bool(zero), categories_by_number[int(listed)]
        )
        numbers[number] = tests.setdefault(test._replace(argument=places[table.feature.column]), len(tests))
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
    return LoweredTrees(ensemble, arguments)


def _distinct(keys: list[NDArray[Any]]) -> tuple[Floats, Ints]:
    """Return the distinct columns of the stacked keys, and for each column its position among them."""
    stacked = np.array(keys, float)
    order = np.lexsort(stacked[::-1])
    is_new = np.ones(len(order), bool)
    is_new[1:] = (stacked[:, order[1:]] != stacked[:, order[:-1]]).any(axis=0)
    positions = np.empty(len(order), int)
    positions[order] = is_new.cumsum() - 1
    return stacked[:, order[is_new]], positions


class _SplitLowering:
    """Turns splits into tests. It finds the thresholds of all numeric splits at once, which is faster."""

    def __init__(self, tables: list[FeatureTable], forest: Forest, is_sparse: bool, splits: Floats) -> None:
        cast = self._cast = unchanged if is_sparse and not forest.casts_sparse else forest.cast
        self._marker_cast = forest.marker_cast
        self._marker = forest.marker or 0.0
        self._thresholds = np.zeros(splits.shape[1])
        self._zeros: dict[
            object, tuple[float, float]
        ] = {}  # where a feature is the marker, by its operations
        alike = defaultdict(list)
        for place, table in enumerate(tables):
            if not table.is_category:
                alike[table.feature.operations].append(place)
        for operations, places in alike.items():
            if (chosen := np.isin(splits[0], places)).any():
                feature = tables[places[0]].feature
                self._thresholds[chosen] = _last_at_most(feature, cast, splits[1, chosen])
                if splits[3, chosen].any():
                    ends = np.array([math.nextafter(self._marker, -math.inf), self._marker])
                    lo, hi = _last_at_most(feature, self._marker_cast, ends).tolist()
                    self._zeros[operations] = lo, hi

    def test(
        self,
        number: int,
        table: FeatureTable,
        threshold: float,
        missing_left: bool,
        zero_is_missing: bool,
        members: frozenset[int] | None,
    ) -> tuple[Test, bool]:
        """Return the test, and whether it sends left those who go right at the split."""

        def goes_left(values: Floats) -> Bools:
            cast = self._cast(values)
            is_missing = np.isnan(values) | (zero_is_missing & (self._marker_cast(values) == self._marker))
            below = cast <= threshold if members is None else np.isin(np.trunc(cast), list(members))
            return np.where(is_missing, missing_left, below)

        if table.is_category:  # of thousands of categories, a split on one sends all the others left
            sides = goes_left(table.by_code)
            is_mirrored = sides.sum() > max(_MANY_MEMBERS, len(sides) / 2)
            return Test(0, 0.0, False, frozenset(np.flatnonzero(sides != is_mirrored).tolist())), is_mirrored
        hole = Hole(*self._zeros[table.feature.operations], missing_left) if zero_is_missing else None
        if not math.isnan(table.missing):
            missing_left = bool(goes_left(np.array([table.missing]))[0])
        threshold = float(self._thresholds[number])
        hole = hole if hole and hole.matters_at(threshold) else None
        return Test(0, threshold, missing_left, None, hole), False


def _last_at_most(feature: Feature, cast: Cast, thresholds: Floats) -> Floats:
    """Return, for each threshold, the highest input at which the cast feature is at most that.

    Doubles are ordered as their bits are, taken as integers with a sign, so 64 halvings find it exactly.
    """

    def function(values: Floats) -> Floats:
        return cast(feature.computed(values))

    def double(rank: Ints) -> Floats:
        sizes: Floats = np.abs(rank).view(float)
        return np.copysign(sizes, rank)

    limit = np.float64(INPUT_LIMIT).view(np.int64)
    lo, hi = np.full(len(thresholds), -limit), np.full(len(thresholds), limit)
    never, always = function(double(lo)) > thresholds, function(double(hi)) <= thresholds
    for _ in range(64):
        middle = (lo >> 1) + (hi >> 1) + (lo & hi & 1)
        holds = function(double(middle)) <= thresholds
        lo, hi = np.where(holds, middle, lo), np.where(holds, hi, middle)
    return np.where(never, -np.inf, np.where(always, np.inf, double(lo)))
