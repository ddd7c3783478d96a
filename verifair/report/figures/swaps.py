"""Picks the two groups whose swap a report describes, and from which its two people come."""

from collections.abc import Mapping, Sequence
from typing import Any

from verifair.report.figures.impact import has_counts, headline_pair, rate_of

Swap = Mapping[str, Any]
Key = Mapping[str, Any]  # a group's level of each secret or band


def by_favor(swap: Swap) -> list[Mapping[str, Any]]:
    """Return the two sides of a swap, with the one that it favors less first."""
    return sorted((swap["first"], swap["second"]), key=lambda side: side["favored"])


def main_swap(figures: Mapping[str, Any]) -> Swap | None:
    """Return the swap between the groups that the finding compares, or else between the largest."""
    swaps: Sequence[Swap] = figures.get("swaps", ())
    named = [each.group["secret"] for each in headline_pair(figures) or ()]
    between = (swap for swap in swaps if all(side["secret"] in named for side in by_favor(swap)))
    return next(between, swaps[0] if swaps else None)


def typical_sides(figures: Mapping[str, Any]) -> tuple[Key, Key] | None:
    """Return the group of the person who fares worse in a typical pair, and that of the other person."""
    if swap := main_swap(figures):
        worse, better = by_favor(swap)
        return worse["secret"], better["secret"]
    if directions := figures.get("directions"):
        return directions[0]["other"], directions[0]["favored"]
    pair = headline_pair(figures) if has_counts(figures) else None
    groups = (
        [each.group for each in pair] if pair else [group for group in figures["groups"] if group["rate"]]
    )
    if len(set(map(rate_of, groups))) < 2:
        return None
    return min(groups, key=rate_of)["secret"], max(groups, key=rate_of)["secret"]
