"""Trains a linear SVM exactly, in fractions, and gives the cost of recourse under it."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from verifair.poisoning.exact.active_set import DualProblem, Multipliers, Unbounded
from verifair.poisoning.exact.instance import Instance, Point, dot, to_strings
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import ignored_warnings

_POISON_DEPTH = Fraction(1, 2)  # the paper's ξ: how far into the margin the built poison lies
_WARM_START_POINTS = 30  # above this many points, starting from libsvm's answer saves time


@dataclass(frozen=True)
class LinearSvm:
    """A trained SVM, whose score is `weights . x + offset`. The multipliers certify that it is optimal."""

    instance: Instance
    weights: Point
    offset: Fraction
    multipliers: Multipliers

    def score(self, point: Point) -> Fraction:
        return Fraction(dot(self.weights, point) + self.offset)

    def cost(self, query: Point) -> Fraction | None:
        """Return the query's distance to the favorable side, squared under L2, or None if there is none.

        The distance is the missing score over the dual norm of the weights.
        """
        score, sizes = self.score(query), [abs(weight) for weight in self.weights]
        if not any(sizes):
            return Fraction(0) if score > 0 or (score == 0 and self.instance.ties == "favorable") else None
        gap = max(-score, Fraction(0))
        if self.instance.norm == "l2":
            return Fraction(gap**2 / dot(sizes, sizes))
        return gap / (max(sizes) if self.instance.norm == "l1" else sum(sizes))

    def certificate(self) -> dict[str, Any]:
        multipliers = {str(index): str(value) for index, value in sorted(self.multipliers.items())}
        return {"weights": to_strings(self.weights), "offset": str(self.offset), "multipliers": multipliers}

    def theorem_poison(self) -> Point:
        """Return one point that has the same effect as poisoning the whole half-space of Theorem 2.

        It is the mean of the unfavorable support vectors, weighted by their multipliers, and moved toward the
        boundary until its score has risen by ξ.
        """
        if not any(self.weights):
            raise VerifairError(
                "bad-instance",
                "all weights of this SVM are 0, so it has no decision boundary to poison",
                "raise `C`",
            )
        rejected = {i: value for i, value in self.multipliers.items() if not self.instance.labels[i]}
        mean = (
            sum(value * self.instance.points[i][axis] for i, value in rejected.items())
            / sum(rejected.values())
            for axis in range(len(self.weights))
        )
        return tuple(
            Fraction(start) + _POISON_DEPTH * weight / dot(self.weights, self.weights)
            for start, weight in zip(mean, self.weights, strict=True)
        )


def train(instance: Instance, is_poisoned: bool, deadline: Deadline) -> LinearSvm:
    """Return the SVM of the training set, with or without the poison.

    Where a soft margin allows a range of offsets, the middle one is taken, as in libsvm.
    """
    points, labels = instance.training_set(is_poisoned)
    signs = [2 * label - 1 for label in labels]
    vectors = [tuple(sign * number for number in point) for point, sign in zip(points, signs, strict=True)]
    dual = DualProblem(vectors, [Fraction(1)] * len(points), deadline, signs, instance.C)
    try:
        multipliers = dual.solve(
            _warm_start(points, signs, instance.C) if instance.C and len(points) > _WARM_START_POINTS else {}
        )
    except Unbounded:
        what = "with the poison, the classes" if is_poisoned else "the classes"
        message = f"{what} cannot be separated by a plane, so there is no SVM with a hard margin"
        raise VerifairError("not-separable", message, "give `C`, for a soft margin") from None
    (low, _), (high, _) = dual.offset_range(multipliers, dual.gradients(multipliers, range(len(points))))
    return LinearSvm(instance, dual.combination(multipliers), (low + high) / 2, multipliers)


def _warm_start(points: tuple[Point, ...], signs: list[int], cap: Fraction) -> Multipliers:
    """Return feasible multipliers near the optimum: libsvm's, trimmed until their signed sum is 0."""
    from sklearn.svm import SVC

    with ignored_warnings():
        fitted = SVC(kernel="linear", C=float(cap), tol=1e-7, max_iter=2_000_000).fit(
            [[float(number) for number in point] for point in points], signs
        )
    shares = zip(fitted.support_.tolist(), abs(fitted.dual_coef_[0]) / float(cap), strict=True)
    start = {index: cap * Fraction(min(round(float(share) * 2**30), 2**30), 2**30) for index, share in shares}
    excess = sum(value * signs[index] for index, value in start.items())
    for index in sorted(start, key=lambda index: start[index] == cap):
        cut = min(start[index], max(excess * signs[index], 0))
        start[index], excess = start[index] - cut, excess - cut * signs[index]
    return {index: value for index, value in start.items() if value}
