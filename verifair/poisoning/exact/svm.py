"""A linear SVM, trained exactly."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from verifair.poisoning.exact.active_set import Dual, Multipliers, Unbounded
from verifair.poisoning.exact.instance import Instance, Point, as_text, dot
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import ignored_warnings

DEPTH = Fraction(1, 2)  # how far into the margin the theorem's own poison goes
_WORTH_A_START = 30  # points


@dataclass(frozen=True)
class Plane:
    instance: Instance
    weights: Point
    offset: Fraction
    multipliers: Multipliers

    def score(self, point: Point) -> Fraction:
        return Fraction(dot(self.weights, point) + self.offset)

    def cost(self, query: Point) -> Fraction | None:
        """Squared under L2."""
        score, sizes = self.score(query), [abs(weight) for weight in self.weights]
        if not any(sizes):
            return Fraction(0) if score > 0 or (score == 0 and self.instance.ties == "favorable") else None
        gap = max(-score, Fraction(0))
        if self.instance.norm == "l2":
            return Fraction(gap**2 / dot(sizes, sizes))
        return gap / (max(sizes) if self.instance.norm == "l1" else sum(sizes))

    def certificate(self) -> dict[str, Any]:
        multipliers = {str(index): str(value) for index, value in sorted(self.multipliers.items())}
        return {"weights": as_text(self.weights), "offset": str(self.offset), "multipliers": multipliers}

    def own_poison(self) -> Point:
        """One point with the effect of the theorem's half-space: the support vectors' mean, moved inward."""
        if not any(self.weights):
            raise VerifairError("bad-instance", "this SVM has no boundary to poison", "raise `C`")
        rejected = {i: value for i, value in self.multipliers.items() if not self.instance.labels[i]}
        mean = (
            sum(value * self.instance.points[i][axis] for i, value in rejected.items())
            / sum(rejected.values())
            for axis in range(len(self.weights))
        )
        return tuple(
            Fraction(start) + DEPTH * weight / dot(self.weights, self.weights)
            for start, weight in zip(mean, self.weights, strict=True)
        )


def train(instance: Instance, is_poisoned: bool, deadline: Deadline) -> Plane:
    """Where a soft margin leaves the offset open, it is the middle of its range, as in libsvm."""
    points, labels = instance.training(is_poisoned)
    signs = [2 * label - 1 for label in labels]
    vectors = [tuple(sign * number for number in point) for point, sign in zip(points, signs, strict=True)]
    dual = Dual(vectors, [Fraction(1)] * len(points), deadline, signs, instance.C)
    try:
        multipliers = dual.solve(
            _start(points, signs, instance.C) if instance.C and len(points) > _WORTH_A_START else {}
        )
    except Unbounded:
        what = "with the poison, the classes" if is_poisoned else "the classes"
        message = f"{what} cannot be separated by a plane, so there is no SVM with a hard margin"
        raise VerifairError("not-separable", message, "give `C`, for a soft margin") from None
    (low, _), (high, _) = dual.offsets(multipliers, dual.gradients(multipliers, range(len(points))))
    return Plane(instance, dual.combination(multipliers), (low + high) / 2, multipliers)


def _start(points: tuple[Point, ...], signs: list[int], cap: Fraction) -> Multipliers:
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
