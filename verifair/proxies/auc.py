"""Measures how well a value tells the group from the reference, as an AUC on held-out people.

The AUC is the chance that a member of the group is ranked above a member of the reference. The ranking is
always learned on other people than it is judged on, so that a name or an ID gets 0.5, and not 1.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from verifair.ir.terms.arrays import Floats
from verifair.proxies.features import Coded
from verifair.proxies.members import Members
from verifair.proxies.result import Interval

FOLDS = 4
_BINS = (6, 24)
_PRIOR = 4.0  # people, of the overall mix, that are added to each value
_PEOPLE_PER_VALUE = 4  # with fewer, a number is not tried as a label


class HeldOutAuc(NamedTuple):
    """How well one value tells the group, among people on whom its ranking was not learned."""

    auc: float
    is_by_label: bool  # whether the ranking treats each value on its own, as it must for a postal code


@dataclass(frozen=True, eq=False)
class Sample:
    """People of the group and of the reference, in folds. The mean weight of each side is 1."""

    rows: NDArray[np.intp]
    is_member: NDArray[np.bool_]
    weights: Floats
    folds: NDArray[np.intp]
    sizes: tuple[float, float]  # the effective sizes of the two sides

    @classmethod
    def of(cls, group: Members, reference: Members, at_most: int, generator: np.random.Generator) -> "Sample":
        own, other = sides = [side.sample(at_most, generator) for side in (group, reference)]
        return cls(
            np.concatenate([own.rows, other.rows]),
            np.arange(own.people + other.people) < own.people,
            np.concatenate([side.weights / side.weights.mean() for side in sides]),
            np.concatenate([np.arange(side.people) % FOLDS for side in sides]),
            (own.effective_size, other.effective_size),
        )

    def counts(self, codes: NDArray[np.intp]) -> Floats:
        """Return the weight of the people with each code, as folds by (reference, group) by codes."""
        size = int(codes.max()) + 1
        cells = (2 * self.folds + self.is_member) * size + codes
        return np.asarray(np.bincount(cells, self.weights, 2 * FOLDS * size), float).reshape(FOLDS, 2, size)

    def ranking(self, values: Coded) -> HeldOutAuc:
        """Return how well these values tell the group.

        A number is tried by its order, in bins, and as a label. For each fold, the others choose the way.
        """
        counts = self.counts(values.codes)
        rankers = list(_rankers(counts, values.ordered))
        aucs, by_label = [], 0
        for fold in range(FOLDS):
            tried = [0.0]
            if len(rankers) > 1:  # of the three training folds, two teach each ranker and one judges it
                tried = [
                    ranker.auc([(fold + 2) % FOLDS, (fold + 3) % FOLDS], (fold + 1) % FOLDS)
                    for ranker in rankers
                ]
            best = rankers[int(np.argmax(tried))]
            aucs.append(best.auc([other for other in range(FOLDS) if other != fold], fold))
            by_label += best.counts is counts and not best.is_monotone
        return HeldOutAuc(sum(aucs) / FOLDS, 2 * by_label > FOLDS)

    def auc_of(self, scores: Floats, among: NDArray[np.bool_]) -> float:
        """Return the AUC of scores that were learned on other people. `among` marks those who have them."""
        ranks = np.unique(scores, return_inverse=True)[1]
        cells, size = self.is_member[among] * (ranks.max() + 1) + ranks, int(ranks.max()) + 1
        return _auc_in_order(np.bincount(cells, self.weights[among], 2 * size).astype(float).reshape(2, size))

    def interval(self, auc: float, risk: float) -> Interval:
        """Return the true AUCs that could give this one, by Hanley and McNeil's variance at each."""
        own, other = self.sizes
        squared, half = NormalDist().inv_cdf(1 - risk / 2) ** 2, (own + other) / 2 - 1

        def end(far: float) -> float:
            """Return the end of the interval on the side of `far`, by bisection."""
            near = auc
            for _ in range(30):
                true = (near + far) / 2
                variance = true * (1 - true) * (1 + half * ((1 - true) / (2 - true) + true / (1 + true)))
                near, far = (
                    (true, far) if (auc - true) ** 2 <= squared * variance / own / other else (near, true)
                )
            return far

        return Interval(math.floor(end(0.0) * 1e4) / 1e4, math.ceil(end(1.0) * 1e4) / 1e4)


class _Ranker(NamedTuple):
    """One way to rank: by the order of the codes, or else by the group's share among those with each code."""

    counts: Floats
    is_monotone: bool = False

    def auc(self, training: list[int], held_out: int) -> float:
        known, judged = self.counts[training].sum(axis=0), self.counts[held_out]
        if self.is_monotone:
            return _auc_in_order(judged if _auc_in_order(known) >= 0.5 else judged[:, ::-1])
        ranks = np.unique(group_shares(known), return_inverse=True)[1]
        return _auc_in_order(np.array([np.bincount(ranks, side) for side in judged]))


def _rankers(counts: Floats, is_ordered: bool) -> Iterator[_Ranker]:
    totals = counts.sum(axis=(0, 1))
    if is_ordered and len(totals) > 2:
        yield _Ranker(counts, is_monotone=True)
        for bins in (bins for bins in _BINS if bins < len(totals)):
            starts = np.unique(quantile_bins(totals, bins), return_index=True)[1]
            yield _Ranker(np.add.reduceat(counts, starts, axis=2))
    if not is_ordered or len(totals) <= max(2, totals.sum() / _PEOPLE_PER_VALUE):
        yield _Ranker(counts)


def quantile_bins(totals: NDArray[Any], bins: int) -> NDArray[np.intp]:
    """Return a bin for each code, given how many people have it, so that the bins are about equally full."""
    middles = (totals.cumsum() - totals / 2) / totals.sum()
    return np.asarray((middles * bins).astype(np.intp).clip(0, bins - 1))


def group_shares(counts: Floats) -> Floats:
    """Return the group's share among the people with each code, shrunk toward its share among all."""
    return np.asarray((counts[1] + _PRIOR * counts[1].sum() / counts.sum()) / (counts.sum(axis=0) + _PRIOR))


def _auc_in_order(counts: Floats) -> float:
    """Return the AUC of the codes themselves, in which a tie counts half."""
    other, own = counts
    return float((own * (other.cumsum() - other / 2)).sum() / own.sum() / other.sum())
