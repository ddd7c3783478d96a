"""Computes impact ratios as New York City's Local Law 144 defines them, from the groups of a record."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from verifair.results.estimate import estimate_from

_SMALL_SHARE = Fraction(2, 100)  # of the data; the law lets a category under it be left out of the ratios
FOUR_FIFTHS = Fraction(4, 5)

Group = Mapping[str, Any]


class Impact(NamedTuple):
    """One category's impact ratio, with its sampling interval. The reference has the highest rate."""

    is_small: bool
    is_reference: bool = False
    ratio: Fraction | None = None
    interval: tuple[float, float] | None = None


def rate_of(group: Group) -> Fraction:
    """Return the exact rate of a group that has people. With weights, it is not `selected / total`."""
    exact = estimate_from(group["rate"]).exact
    assert exact is not None
    return exact


def people_in(figures: Mapping[str, Any]) -> int:
    """Return the number of people in one table, with those whose category is unknown."""
    return int(sum(group["total"] for group in figures["groups"]) + figures["missing"]["total"])


def impacts(groups: Sequence[Group], size: int) -> list[Impact]:
    """Return each category's rate over the highest rate, where `size` is the number of people.

    A category under 2% of them gets no ratio, and is never the reference.
    """
    kept = [
        place for place, group in enumerate(groups) if group["rate"] and group["total"] >= _SMALL_SHARE * size
    ]
    found = [Impact(is_small=place not in kept) for place in range(len(groups))]
    highest = max((rate_of(groups[place]) for place in kept), default=0)
    if not highest or len(kept) < 2:
        return found
    for place in kept:
        # The true ratio is this rate over the highest of the others, or 1 if that is more. The groups'
        # intervals hold together, so bounds that are derived from them hold too.
        own = groups[place]["sampling_interval"]
        others = [groups[other]["sampling_interval"] for other in kept if other != place]
        least, most = (max(other[end] for other in others) for end in ("lower", "upper"))
        interval = min(1.0, own["lower"] / most), min(1.0, own["upper"] / least) if least else 1.0
        ratio = rate_of(groups[place]) / highest
        found[place] = Impact(False, ratio == 1, ratio, interval)
    return found
