"""The link from a model's scores to one of its outputs: a class, a probability or a predicted number."""

import itertools
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from verifair.ir.models.formulas import Formula, enclose_formulas, last_score_below
from verifair.ir.models.scorer import Scorer
from verifair.ir.terms.arrays import Bools, Floats

# class: the position of the highest score, or with one score, whether it is positive
# vote: the class that wins the most pairs, with one score for each pair
# formula: what a composed model makes of its members' scores, within the bounds of `Output.formulas`
# other: some function of the scores
Link = Literal["class", "vote", "identity", "logistic", "probit", "exp", "softmax", "formula", "other"]


class ScoreInequality(NamedTuple):
    """A lower bound on `weights @ scores` that decides some fact about an output, up to rounding.

    Where the fact holds, the sum is at least `needed`. Where the sum is above `enough`, this part of the fact
    holds. Between the two, only `predict` can tell.
    """

    weights: Floats
    needed: float
    enough: float


Disjunction = list[list[ScoreInequality]]  # it holds if all the inequalities of one inner list do


class Origin(NamedTuple):
    """Where an output comes from, by which those of two models can be found to be the same."""

    recipe: str  # equal for two outputs that the same code of one library makes of their scores
    estimator: object


@dataclass(frozen=True, eq=False)
class Output:
    """One output of a model. Without a scorer, nothing is known of it but what `predict` returns."""

    scorer: Scorer | None
    link: Link
    index: int = 0  # of the score
    factor: float = 1.0  # by which the score is multiplied before a logistic link
    # For the link "formula", that of the number. A class has one for each, which is at least 0 where that
    # class is predicted, and at most 0 where it is not.
    formulas: tuple[Formula, ...] = ()
    varies_with_batch: bool = False  # whether the link may round a row differently when it has company
    is_drawn: bool = False  # whether the model draws it at random
    origin: Origin | None = None

    @property
    def scores_read(self) -> list[int]:
        """The positions of the scores that `enclose` and `enclose_class` may read."""
        if self.link != "formula":
            return list(range(self._width))
        return sorted({index for formula in self.formulas for index in formula.scores_read})

    @property
    def _width(self) -> int:
        assert self.scorer is not None
        return self.scorer.width

    @property
    def _tolerance(self) -> float:
        """A bound on the error of the library's link function."""
        assert self.scorer is not None
        return (2.0**-21 if self.scorer.single else 2.0**-49) * (self._width + 1)

    @property
    def is_monotone(self) -> bool:
        """Whether the output moves one way with each score, rounding included."""
        return self.link in ("identity", "logistic", "exp") or (self.link == "class" and self._width == 1)

    @property
    def depends_on_sum_order(self) -> bool:
        """Whether the library may add in any order, so that one call does not tell how another rounds."""
        return self.varies_with_batch or (self.scorer is not None and not self.scorer.has_fixed_order)

    def unit(self, index: int | None = None) -> Floats:
        """Return the weights that pick out one score, by default this output's own."""
        return np.eye(1, self._width, self.index if index is None else index).ravel()

    def conditions_for_class(self, chosen: int) -> Disjunction:
        """Return the inequalities on the scores under which the model predicts the class `chosen`."""
        if self.link == "formula":
            return self._formula_beyond(self.formulas[chosen], 0.0, 1)
        margin = 4 * self._tolerance * max(1, 1 / abs(self.factor))  # a class may come from probabilities
        if self._width == 1:
            return [[ScoreInequality(self.unit(0) * (1 if chosen else -1), -margin, margin)]]
        if self.link == "class":
            rivals = (rival for rival in range(self._width) if rival != chosen)
            return [
                [ScoreInequality(self.unit(chosen) - self.unit(rival), -margin, margin) for rival in rivals]
            ]
        pairs = list(itertools.combinations(range(math.isqrt(2 * self._width) + 1), 2))
        return [
            [
                ScoreInequality(self.unit(place) * (-1 if second else 1), -margin, margin)
                for place, second in enumerate(won)
            ]
            for won in itertools.product((0, 1), repeat=len(pairs))
            if np.bincount([pair[second] for pair, second in zip(pairs, won, strict=True)]).argmax() == chosen
        ]

    def conditions_beyond(self, cutoff: float, sign: int) -> Disjunction:
        """Return the inequalities under which the output is above `cutoff`, or below it if `sign` is -1."""
        if self.link == "formula":
            return self._formula_beyond(self.formulas[0], cutoff, sign)
        low, high = (self._inverse(cutoff, way) for way in (-1, 1))
        needed, enough = (low, high) if sign > 0 else (-high, -low)
        if self.link == "other":
            return [[]]
        if self.link != "softmax":
            return [[ScoreInequality(self.unit() * sign * math.copysign(1, self.factor), needed, enough)]]
        leads = [self.unit() - self.unit(rival) for rival in range(self._width) if rival != self.index]
        if sign > 0:
            return [[ScoreInequality(lead, needed, math.inf) for lead in leads]]
        return [[ScoreInequality(-lead, needed - math.log(len(leads)) - 1e-9, math.inf)] for lead in leads]

    def score_gap(self, gap: float, lo: float, hi: float) -> float:
        """Return how far apart two scores must be for one output to lead another, in `lo..hi`, by `gap`.

        For softmax the scores are log odds. `_inverse` errs outward, so it bounds both scores. The difference
        of those bounds is constant for the identity, falls for `exp`, and for a sigmoid is convex and least
        where the two outputs lie evenly around one half.
        """
        if self.link == "identity":
            return gap
        is_sigmoid = self.link in ("logistic", "probit", "softmax")
        if not (is_sigmoid or self.link == "exp") or gap <= 8 * self._tolerance:
            return -math.inf
        lower = min(max((1 - gap) / 2, lo), hi) if is_sigmoid else min(hi, 1e300)
        needed = self._inverse(math.nextafter(lower + gap, -math.inf), -1) - self._inverse(lower, 1)
        return -math.inf if math.isnan(needed) else min(needed, 1e300) * (1 - 1e-9) - 1e-12

    def _formula_beyond(self, formula: Formula, cutoff: float, sign: int) -> Disjunction:
        """Return the inequality under which a formula of one score is beyond a cutoff, if there is one."""
        for way in (1, -1) if len(formula.scores_read) == 1 else ():
            if (needed := last_score_below(formula, self._width, way, cutoff, sign)) > -math.inf:
                enough = -last_score_below(formula, self._width, -way, cutoff, -sign)
                return [[ScoreInequality(way * self.unit(*formula.scores_read), needed, enough)]]
        return [[]]

    def _inverse(self, value: float, way: int) -> float:
        """Return the score at which the link gives `value`, erring down if `way` is -1 and up if it is 1."""
        if self.link == "identity":
            return value
        if self.link == "exp":
            value += way * 1e-30  # it may underflow
            return -math.inf if value <= 0 else math.log(value) + way * 4 * self._tolerance
        value += way * 2 * self._tolerance
        if self.link == "probit" and 0 < value < 1:
            return NormalDist().inv_cdf(value)
        odds = -math.inf if value <= 0 else math.inf if value >= 1 else math.log(value / (1 - value))
        return odds / abs(self.factor)

    def enclose_class(self, lo: Floats, hi: Floats, classes: int) -> tuple[Floats, Floats]:
        """Return the first and the last class that may be predicted, given bounds on the library's scores."""
        is_possible = self.possible_classes(lo, hi, classes)
        return is_possible.argmax(axis=0) * 1.0, classes - 1.0 - is_possible[::-1].argmax(axis=0)

    def possible_classes(self, lo: Floats, hi: Floats, classes: int) -> Bools:
        """Return whether each class may be predicted, as classes by boxes.

        A class is ruled out only where each way to it has an inequality that even the best scores fail.
        """
        if self.link == "formula":
            return enclose_formulas(self.formulas, lo, hi)[1].T >= 0
        is_possible = np.zeros((classes, len(lo)), bool)
        for chosen in range(classes):
            for sides in self.conditions_for_class(chosen):
                fails = np.zeros(len(lo), bool)
                for weights, needed, _ in sides:
                    read = weights != 0
                    fails |= np.where(weights > 0, hi, lo)[:, read] @ weights[read] < needed
                is_possible[chosen] |= ~fails
        return is_possible

    def enclose(self, lo: Floats, hi: Floats) -> tuple[Floats, Floats]:
        """Return bounds on a numeric output, given a row of bounds on the library's scores for each box."""
        if self.link == "formula":
            low, high = enclose_formulas(self.formulas, lo, hi)
            return low[:, 0], high[:, 0]
        low, high, tolerance = lo[:, self.index], hi[:, self.index], self._tolerance
        with np.errstate(all="ignore"):
            if self.link == "identity":
                return low, high
            if self.link == "exp":
                return np.exp(low - tolerance) - 1e-30, np.exp(high + tolerance) + 1e-30
            if self.link == "logistic":
                ends = np.sort([1 / (1 + np.exp(-self.factor * end)) for end in (low, high)], axis=0)
            elif self.link == "probit":
                ends = np.vectorize(NormalDist().cdf, otypes=[float])([low, high])
            elif self.link == "softmax":
                leads = np.delete([hi - low[:, None], lo - high[:, None]], self.index, axis=2)  # of rivals
                ends = 1 / (1 + np.exp(leads).sum(axis=2))
            else:
                return np.full(len(low), -np.inf), np.full(len(low), np.inf)
        return ends[0] - tolerance, ends[1] + tolerance
