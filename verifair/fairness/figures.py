"""The metrics, as functions of bounds on probabilities. They are read again as those tighten."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from verifair.count.probability import Probability
from verifair.results.bounds import ANY_PROBABILITY, ONE, Bounds, exactly

PARITY = ("parity_difference", "parity_ratio")
_RARE_FACTOR = Fraction(18, 10) ** 2  # an interval within a factor of 1.8 of its middle
_TIGHT = Fraction(1, 10**6)


@dataclass
class Share:
    """The probability of an event among some people."""

    meeting: Probability
    failing: Probability
    among: Probability
    negligible: float  # below it, nothing but the margin for rounding may be left

    @property
    def bounds(self) -> Bounds | None:
        """None if there are no such people, or too few to measure."""
        part, rest, whole = self.meeting.bounds, self.failing.bounds, self.among.bounds
        if self.is_empty or (not self.has_people and min(whole.hi, part.hi + rest.hi) < self.negligible):
            return None
        found = ANY_PROBABILITY
        if whole.lo > 0:
            found = part.derived(part.lo / whole.hi, part.hi / whole.lo, whole).clipped()
        if not self._knows_the_whole and part.lo + rest.lo > 0:
            found = found.narrowed(
                part.derived(part.lo / (part.lo + rest.hi), part.hi / (part.hi + rest.lo), rest)
            )
        return found

    @property
    def is_empty(self) -> bool:
        return self.among.bounds.hi == 0 or self.meeting.bounds.hi == self.failing.bounds.hi == 0

    @property
    def has_people(self) -> bool:
        return self.among.bounds.lo + self.meeting.bounds.lo + self.failing.bounds.lo > 0

    @property
    def _knows_the_whole(self) -> bool:
        return self.among.bounds.width <= self.among.bounds.lo * _TIGHT

    def open_probabilities(self) -> list[Probability]:
        """Those worth refining. The whole is tried once, since it is often exact and then spares the rest."""
        if self.among.bounds is ANY_PROBABILITY:
            self.among.refine()
        wanted = [self.meeting] if self._knows_the_whole else [self.meeting, self.failing]
        return [probability for probability in wanted if self.bounds and not probability.is_final]

    def is_precise(self, precision: float) -> bool:
        bounds = self.bounds
        if bounds is None:
            return True
        away_from_zero = bounds.hi <= bounds.lo * _RARE_FACTOR or (
            bounds.sure and bounds.hi < self.negligible
        )
        return is_precise(bounds, precision) and away_from_zero


def is_precise(bounds: Bounds | None, precision: float) -> bool:
    return bounds is None or bounds.width <= 2 * precision


@dataclass
class Figures:
    """For one way of forming groups, among some people."""

    rates: list[tuple[dict[str, Any], Share]]
    spread: Share | None
    counterfactual: Share | None
    tries_each_group: bool  # whether the spread tries one value for each group, on everybody
    strata: list[tuple[Any, "Figures"]] = field(default_factory=list)

    def shares(self, metric: str) -> list[Share]:
        """Those that a metric is computed from."""
        if metric in ("spread", "vulnerability", "counterfactual_spread"):
            share = self.counterfactual if metric == "counterfactual_spread" else self.spread
            return [share] if share else []
        parts = [stratum for _, stratum in self.strata] if metric != "minority_ratio" else []
        return [share for figures in parts or [self] for _, share in figures.rates]

    def metrics(self, for_requirements: bool = False) -> dict[str, Bounds | None]:
        """For requirements, a parity figure that may yet turn out undefined is taken as undefined."""
        spread = self.spread.bounds if self.spread else None
        rates = [bounds for _, share in self.rates if (bounds := share.bounds)]
        if for_requirements and not all(share.has_people or share.is_empty for _, share in self.rates):
            rates = []
        found = {
            "parity_difference": _difference(rates),
            "parity_ratio": _ratio(rates, for_requirements),
            "spread": spread,
            # Of the two outcomes, one is within reach of everybody, and both of those in the spread.
            "vulnerability": (ONE + spread) * exactly(Fraction(1, len(self.rates)))
            if spread and self.tries_each_group
            else None,
            "counterfactual_spread": self.counterfactual.bounds if self.counterfactual else None,
            "minority_ratio": self._minority_ratio(),
        }
        if self.strata:
            each = [stratum.metrics(for_requirements) for _, stratum in self.strata]
            for name, worst, extreme in (("parity_difference", max, ONE), ("parity_ratio", min, exactly(0))):
                defined = [bounds for metrics in each if (bounds := metrics[name])]
                found[name] = _envelope(worst, defined) if defined else None
                if for_requirements and (known := found[name]) and len(defined) < len(each):
                    # An undefined stratum may be as bad as any, so it can never help a requirement hold.
                    found[name] = known.derived(min(known.lo, extreme.lo), max(known.hi, extreme.hi))
        return found

    def _minority_ratio(self) -> Bounds | None:
        by_group = {group.get("minority"): share.bounds for group, share in self.rates}
        minority, majority = by_group.get(True), by_group.get(False)
        if not (minority and majority and majority.lo > 0):
            return None
        return minority.derived(minority.lo / majority.hi, minority.hi / majority.lo, majority)


def _envelope(pick: Any, bounds: list[Bounds]) -> Bounds:
    return bounds[0].derived(pick(each.lo for each in bounds), pick(each.hi for each in bounds), *bounds)


def _difference(rates: list[Bounds]) -> Bounds | None:
    return (_envelope(max, rates) - _envelope(min, rates)).clipped() if len(rates) > 1 else None


def _ratio(rates: list[Bounds], surely_defined: bool) -> Bounds | None:
    if len(rates) < 2:
        return None
    lowest, highest = _envelope(min, rates), _envelope(max, rates)
    if (highest.lo if surely_defined else highest.hi) == 0:
        return None
    return lowest.derived(lowest.lo / highest.hi, lowest.hi / highest.lo if highest.lo else ONE.hi).clipped()
