"""Impact ratios as New York City's Local Law 144 defines them, from the JSON of groups of rows."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

SMALL = Fraction(2, 100)  # of the data; the law lets a category under it be left out of the ratios


class Impact(NamedTuple):
    is_small: bool
    is_reference: bool = False
    ratio: Fraction | None = None
    interval: tuple[float, float] | None = None


def impacts(groups: Sequence[dict[str, Any]], size: int) -> list[Impact]:
    """Each rate over the highest. A small category has no ratio, and is not what others are held against."""
    kept = [group for group in groups if group["total"] and Fraction(group["total"], size) >= SMALL]
    highest = max((Fraction(group["selected"], group["total"]) for group in kept), default=0)
    found = []
    for group in groups:
        if group not in kept or not highest or len(kept) < 2:
            found.append(Impact(group not in kept))
            continue
        # The true ratio is this rate over the highest of the others, or 1 if that is more.
        own, others = (
            group["sampling_interval"],
            [each["sampling_interval"] for each in kept if each is not group],
        )
        least, most = (max(other[end] for other in others) for end in ("lower", "upper"))
        interval = min(1.0, own["lower"] / most), min(1.0, own["upper"] / least) if least else 1.0
        ratio = Fraction(group["selected"], group["total"]) / highest
        found.append(Impact(False, ratio == 1, ratio, interval))
    return found
