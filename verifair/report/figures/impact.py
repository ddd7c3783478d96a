"""Compares each group with a reference: the one that was named, or the one with the highest rate."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from verifair.fairness.small_groups import FEW_PEOPLE, SMALL_SHARE
from verifair.report.figures.breakdowns import breakdowns
from verifair.report.records import EvidenceRecord
from verifair.report.words.groups import band_order, group_words, is_possible
from verifair.report.words.values import (
    FOUR_FIFTHS,
)
from verifair.results.estimate import estimate_from

_MANY_PEOPLE = 1000  # in smaller groups, an interval from under four fifths to parity is for lack of people

Group = Mapping[str, Any]
Standing = Literal["reference", "under", "not-under", "either-side", "too-few", "none"]


class Impact(NamedTuple):
    """One group's impact ratio, with its sampling interval. An interval may have no upper end."""

    group: Group
    is_small: bool
    is_reference: bool = False
    ratio: Fraction | None = None
    interval: tuple[float, float | None] | None = None
    reference_size: int = 0

    @property
    def name(self) -> str:
        return group_words(self.group["secret"])

    @property
    def is_probable(self) -> bool:
        """Whether its people are counted and its rate is still unsure, since their group is only probable."""
        return "total" in self.group and bool(self.group["rate"]) and not self.group["rate"]["exact"]

    @property
    def is_under(self) -> bool:
        """Whether the ratio in the data is under four fifths."""
        return self.ratio is not None and self.ratio < FOUR_FIFTHS

    @property
    def standing(self) -> Standing:
        """On which side of four fifths the whole interval lies, or why that cannot be told."""
        if self.is_reference or self.interval is None:
            return "reference" if self.is_reference else "none"
        lower, upper = self.interval
        if upper is not None and upper < 0.8:
            return "under"
        if lower >= 0.8:
            return "not-under"
        if self.is_probable:
            return "too-few"
        fewest = min(self.group.get("total", FEW_PEOPLE), self.reference_size)
        fits_parity = upper is None or upper >= 1
        return "too-few" if fewest < (_MANY_PEOPLE if fits_parity else FEW_PEOPLE) else "either-side"


def rate_of(group: Group) -> Fraction:
    """Return the rate of a group that has people. With weights, it is not `selected / total`."""
    rate = estimate_from(group["rate"])
    return Fraction(rate.value) if rate.exact is None else rate.exact


def range_of(group: Group) -> Mapping[str, Any]:
    """Return the sampling interval of a group's rate, or where there is none, the bounds on the rate."""
    interval: Mapping[str, Any] = group.get("sampling_interval") or group["rate"]
    return interval


def counts_behind(group: Group, rate: str) -> tuple[int, int] | None:
    """Return how many people one rate of a group counts, and of how many. `rate` is that rate's key."""
    counts = group if rate == "rate" else group.get(rate.replace("_rate", "s"), {})
    return (counts["selected"], counts["total"]) if counts.get("total") else None


def people_in(figures: Mapping[str, Any]) -> int:
    """Return the number of people in one table, with those whose group is unknown."""
    return int(sum(group["total"] for group in figures["groups"]) + figures["missing"]["total"])


def selected_in(figures: Mapping[str, Any]) -> int:
    """Return how many people of one table get the favorable outcome."""
    return int(sum(group["selected"] for group in figures["groups"]) + figures["missing"]["selected"])


def has_counts(figures: Mapping[str, Any]) -> bool:
    """Return whether the figures are of counted people, and not of an assumed population."""
    return "missing" in figures


def listed_groups(figures: Mapping[str, Any]) -> list[Group]:
    """Return the groups of one table, with bands in rising order and without the impossible ones."""
    groups = [group for group in figures["groups"] if group.get("total") or is_possible(group["secret"])]
    return sorted(groups, key=lambda group: band_order(group["secret"]))


def impacts_of(figures: Mapping[str, Any]) -> list[Impact]:
    """Return the impact ratios of one table."""
    groups = listed_groups(figures)
    size = people_in(figures) if has_counts(figures) else 0
    if "reference" in figures:
        return _against_named(groups, figures["reference"], size)
    if not has_counts(figures):
        return [Impact(group, is_small=False) for group in groups]
    return impacts_against_highest(groups, size)


def reference_of(found: Sequence[Impact]) -> Impact | None:
    """Return the group that the others are compared with, if there is one."""
    return next((each for each in found if each.is_reference), None)


def _against_named(groups: Sequence[Group], secret: Mapping[str, Any], size: int) -> list[Impact]:
    reference = next(group for group in groups if group["secret"] == secret)
    found = []
    for group in groups:
        impact = Impact(group, group.get("total", 0) < SMALL_SHARE * size, group is reference)
        if impact.is_reference and group["rate"] and rate_of(group):
            impact = impact._replace(ratio=Fraction(1))
        elif ratio := (group.get("versus") or {}).get("impact_ratio"):
            ends = ratio["lower"], ratio["upper"]
            impact = impact._replace(ratio=rate_of(group) / rate_of(reference), interval=ends)
        found.append(impact._replace(reference_size=reference.get("total", FEW_PEOPLE)))
    return found


def impacts_against_highest(
    groups: Sequence[Group], size: int, least_share: Fraction = SMALL_SHARE
) -> list[Impact]:
    """Return each group's rate over the highest rate, where `size` is the number of people.

    A group with less than `least_share` of them does not set the highest rate, unless all are as small.
    """
    found = [Impact(group, group["total"] < least_share * size) for group in groups]
    peopled = [place for place, group in enumerate(groups) if group["rate"]]
    large = (
        [place for place in peopled if not found[place].is_small]
        or [place for place in peopled if groups[place]["total"] >= FEW_PEOPLE]
        or peopled
    )
    top = max(large, key=lambda place: (rate_of(groups[place]), groups[place]["total"]), default=None)
    if top is None or len(peopled) < 2 or not (highest := rate_of(groups[top])):
        return found
    for place in peopled:
        # The true ratio is this rate over the highest of the others, or 1 if that is more and this group
        # could be the highest. The groups' intervals hold together, so bounds derived from them hold too.
        own = range_of(groups[place])
        others = [range_of(groups[other]) for other in large if other != place] or [own]
        least, most = (max(other[end] for other in others) for end in ("lower", "upper"))
        lower, upper = own["lower"] / most, own["upper"] / least if least else None
        if place in large:
            lower, upper = min(1.0, lower), 1.0 if upper is None else min(1.0, upper)
        ratio = rate_of(groups[place]) / highest
        found[place] = Impact(
            groups[place], found[place].is_small, place == top, ratio, (lower, upper), groups[top]["total"]
        )
    return found


def headline_pair(figures: Mapping[str, Any]) -> tuple[Impact, Impact] | None:
    """Return the group that the finding names as the worst off, and the one that it is compared with."""
    found = impacts_of(figures)
    if (reference := reference_of(found)) is None:
        return None
    others = [each for each in found if each.ratio is not None and not each.is_reference]
    if large := [each for each in others if not each.is_small]:
        return min(large, key=lambda each: rate_of(each.group)), reference
    # The lowest rate among small groups is mostly that of the smallest, so the surest case is taken.
    return (min(others, key=lambda each: range_of(each.group)["upper"]), reference) if others else None


def side_by_side(
    original: EvidenceRecord, other: EvidenceRecord
) -> Iterator[tuple[str, list[tuple[Impact, Impact | None]]]]:
    """Yield each table's name, and each of its groups under the original and under the alternative."""
    for (name, before), (_, after) in zip(breakdowns(original), breakdowns(other), strict=True):
        anew = {each.name: each for each in impacts_of(after)}
        yield name, [(each, anew.get(each.name)) for each in impacts_of(before)]
