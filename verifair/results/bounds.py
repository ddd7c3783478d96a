"""Interval arithmetic on probabilities, and on the metrics that are computed from them."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Bounds:
    """An interval from `lo` to `hi` that holds a value, with the `methods` that found it.

    If it is `sure`, it certainly holds the value. Otherwise it does so with the confidence of the whole
    report.
    """

    lo: Fraction
    hi: Fraction
    sure: bool = True
    methods: frozenset[str] = frozenset()

    @property
    def width(self) -> Fraction:
        return self.hi - self.lo

    @property
    def is_exact(self) -> bool:
        return self.sure and self.lo == self.hi

    def derived(self, lo: Fraction, hi: Fraction, *others: "Bounds") -> "Bounds":
        """Return the bounds `lo` to `hi`, which are sure only if these bounds and all the others are."""
        sure = self.sure and all(other.sure for other in others)
        return Bounds(lo, hi, sure, self.methods.union(*(other.methods for other in others)))

    def __add__(self, other: "Bounds") -> "Bounds":
        return self.derived(self.lo + other.lo, self.hi + other.hi, other)

    def __sub__(self, other: "Bounds") -> "Bounds":
        return self.derived(self.lo - other.hi, self.hi - other.lo, other)

    def __mul__(self, other: "Bounds") -> "Bounds":
        corners = [one * two for one in {self.lo, self.hi} for two in {other.lo, other.hi}]
        return self.derived(min(corners), max(corners), other)

    def widened(self, error: float) -> "Bounds":
        """Return bounds on a probability that differs from this one by at most `error`."""
        return self.derived(self.lo - Fraction(error), self.hi + Fraction(error)).clipped() if error else self

    def clipped(self) -> "Bounds":
        """Return the bounds with both ends moved into the range from 0 to 1."""
        return self.derived(min(max(self.lo, ZERO.lo), ONE.lo), max(min(self.hi, ONE.lo), ZERO.lo))

    def narrowed(self, other: "Bounds") -> "Bounds":
        """Return the intersection of two bounds on the same value.

        Bounds that are not sure can be disjoint. Then `other` is returned, unless only these bounds are sure.
        """
        lo, hi = max(self.lo, other.lo), min(self.hi, other.hi)
        if lo > hi:
            return self if self.sure and not other.sure else other
        if (lo, hi) == (other.lo, other.hi):
            return other
        return self if (lo, hi) == (self.lo, self.hi) else self.derived(lo, hi, other)


def exactly(value: Fraction | int, method: str | None = None) -> Bounds:
    """Return the bounds of a value that is known exactly."""
    return Bounds(Fraction(value), Fraction(value), True, frozenset([method] if method else []))


ZERO, ONE = exactly(0), exactly(1)
ANY_PROBABILITY = Bounds(Fraction(0), Fraction(1))
