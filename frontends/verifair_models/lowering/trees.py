"""Turns a library's splits on features into exact tests on the model's own columns.

Scaling and the cast to float32 never reverse an order, so each split is `value <= threshold` for one double,
which bisection finds. No rounding is then left to reason about.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verifair.ir.models.ensemble import Ensemble, Hole, Test
from verifair.ir.terms.arrays import Bools, Floats, Ints
from verifair.runtime.notes import Assumption
from verifair_models.lowering.features import Feature, last_at_most
from verifair_models.lowering.last_step import LastStep
from verifair_models.lowering.lowered import LoweredTrees
from verifair_models.lowering.tables import FeatureTable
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
        lacks_zeros = is_sparse and self.sparse_is_missing  # then the trees have learned from zeros
        if lacks_zeros and self.marker:
            raise Unsupported(f"a model with missing={self.marker:g} on a sparse matrix")
        if not lacks_zeros:
            learned = [tree.feature[tree.saw_missing].ravel() for tree in self.trees]
            for place in np.unique(np.concatenate(learned)).tolist():
                features[place].column.saw_missing = True
        if self.follows_majority:  # so a few splits that show nothing do not rule gaps out
            splits = np.bincount(np.concatenate([tree.feature[tree.left >= 0] for tree in self.trees]))
            for place, count in enumerate(splits.tolist()):
                if 0 < count < _TELLING_SPLITS and features[place].column.kind != "category":
                    column = features[place].column
                    column.are_gaps_unshown, column.saw_missing = not column.saw_missing, True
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
    zero_is_missing = np.zeros(len(left), bool)
    sets: dict[frozenset[int] | None, int] = {None: 0}
    members = np.zeros(len(left))
    values = np.zeros((len(left), len(forest.base)))
    for root, tree in zip(roots.tolist(), trees, strict=True):
        scores = slice(None) if tree.score is None else slice(tree.score, tree.score + 1)
        values[root : root + len(tree.left), scores] = tree.values
        zero_is_missing[root : root + len(tree.left)] = tree.zero_is_missing
        for node, categories in tree.members.items():
            members[root + node], threshold[root + node] = sets.setdefault(categories, len(sets)), 0
    values[inner] = 0
    if not (np.isfinite(values).all() and np.isfinite(forest.base).all()) or np.isnan(threshold[inner]).any():
        raise Unsupported("a tree with a value that is not a number")
    zero_is_missing |= (is_sparse and forest.sparse_is_missing) or forest.marker is not None
    keys = [feature, threshold, missing_left, zero_is_missing, members]
    # A column of `splits` has the five keys of one distinct split.
    splits, split_of = _distinct([key[inner] for key in keys])
    arguments = list(dict.fromkeys(tables[int(place)].feature.column for place in np.unique(splits[0])))
    places = {column: place for place, column in enumerate(arguments)}
    tests: dict[Test, int] = {}
    numbers, are_mirrored = np.zeros(splits.shape[1], int), np.zeros(splits.shape[1], bool)
    cast = unchanged if is_sparse and not forest.casts_sparse else forest.cast
    lacks_zeros = is_sparse and forest.sparse_is_missing and forest.marker is None
    made = _tests(forest, cast, tables, splits, list(sets), lacks_zeros)
    for number, (table, test, is_mirrored) in enumerate(made):
        numbers[number] = tests.setdefault(test._replace(argument=places[table.feature.column]), len(tests))
        are_mirrored[number] = is_mirrored
    test_of = np.full(len(left), -1)
    test_of[inner] = numbers[split_of]
    mirrored = inner[are_mirrored[split_of]]
    left[mirrored], right[mirrored] = right[mirrored], left[mirrored]
    offsets = np.repeat(roots, sizes)
    nodes = test_of, left + offsets, right + offsets, values
    ensemble = Ensemble(list(tests), roots, *nodes, forest.base, forest.divisor, forest.single)
    return LoweredTrees(ensemble, arguments)


def _distinct(keys: list[NDArray[Any]]) -> tuple[Floats, Ints]:
    """Return the distinct columns of the stacked keys, and for each column its position among them."""
    positions, count = np.zeros(len(keys[0]), int), min(1, len(keys[0]))
    for key in (key for key in keys if (key != key[:1]).any()):
        values, ranks = np.unique(key, return_inverse=True)
        taken, positions = np.unique(positions * len(values) + ranks, return_inverse=True)
        count = len(taken)
    examples = np.zeros(count, int)
    examples[positions] = np.arange(len(positions))
    return np.array([key[examples] for key in keys], float), positions


def _tests(
    forest: Forest,
    cast: Cast,
    tables: list[FeatureTable],
    splits: Floats,
    sets: list[frozenset[int] | None],
    lacks_zeros: bool,
) -> Iterator[tuple[FeatureTable, Test, bool]]:
    """Yield each split's feature, its test, and whether that sends left those who go right at the split.

    With `lacks_zeros`, what a sparse matrix has left out is missing, and a zero that it holds is not.
    """
    marker = forest.marker or 0.0
    thresholds = np.zeros(splits.shape[1])
    holes: dict[int, list[float]] = {}  # by feature, where it is the marker
    alike = defaultdict(list)  # features with the same operations are bisected at once, which is faster
    for place, table in enumerate(tables):
        if not table.is_category:
            alike[table.feature.operations, table.feature.sparse_from, table.feature.column.limit].append(
                place
            )
    for places in alike.values():
        if (chosen := np.isin(splits[0], places)).any():
            feature = tables[places[0]].feature
            thresholds[chosen] = last_at_most(feature, cast, splits[1, chosen])
            if splits[3, chosen].any():
                ends = np.array([math.nextafter(marker, -math.inf), marker])
                if lacks_zeros:
                    feature = replace(feature, operations=feature.operations[: feature.sparse_from])
                holes |= dict.fromkeys(places, last_at_most(feature, forest.marker_cast, ends).tolist())

    def goes_left(values: Floats, split: list[float]) -> Bools:
        _, cut, missing_left, zero_is_missing, number = split
        is_missing = np.isnan(values) | (bool(zero_is_missing) & (forest.marker_cast(values) == marker))
        members = sets[int(number)]
        below = cast(values) <= cut if members is None else np.isin(np.trunc(cast(values)), list(members))
        return np.where(is_missing, bool(missing_left), below)

    for split, threshold in zip(splits.T.tolist(), thresholds.tolist(), strict=True):
        table, missing_left, zero_is_missing, hole = tables[int(split[0])], bool(split[2]), split[3], None
        if table.is_category:  # of thousands of categories, a split on one sends all the others left
            sides = goes_left(table.by_code, split)
            is_mirrored = sides.sum() > max(_MANY_MEMBERS, len(sides) / 2)
            members = frozenset(np.flatnonzero(sides != is_mirrored).tolist())
            yield table, Test(0, 0.0, False, members), is_mirrored
            continue
        if zero_is_missing:
            above, up_to = holes[int(split[0])]
            hole = Hole(above, up_to, missing_left)
        if not math.isnan(table.missing):
            missing_left = bool(goes_left(np.array([table.missing]), split)[0])
        hole = hole if hole and hole.matters_at(threshold) else None
        yield table, Test(0, threshold, missing_left, None, hole), False
