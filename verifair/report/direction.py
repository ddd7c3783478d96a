"""Says whom a change of the secret favors, and which pair of people is typical of that."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from verifair.fairness.small_groups import FEW_PEOPLE
from verifair.report.impact import has_counts, rate_of
from verifair.report.rate_sentences import breakdowns, headline_pair
from verifair.report.records import EvidenceRecord
from verifair.report.statements import Rank, Statement
from verifair.report.wording import category_name, people_text, share_text

Swap = Mapping[str, Any]
Key = Mapping[str, Any]  # a group's level of each secret or band


def figures_for(measure: EvidenceRecord, secrets: Sequence[str]) -> Mapping[str, Any] | None:
    """Return the figures of a measurement that are by just these secrets."""
    if list(secrets) == measure["secrets"]:
        return measure
    figures: Mapping[str, Any] | None = measure["by_secret"].get(secrets[0]) if len(secrets) == 1 else None
    return figures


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


def direction_statements(measure: EvidenceRecord) -> Iterator[Statement]:
    """Yield, for each secret, how often a swap of the two main groups changes the outcome, and for whom."""
    for name, figures in breakdowns(measure)[: len(measure["secrets"])]:
        if directions := figures.get("directions"):
            yield Statement("attribute", _direction_sentence(name, directions), Rank.SECOND)
        if (swap := main_swap(figures)) is None:
            continue
        worse, better = by_favor(swap)
        one, other = (f"“{category_name(side['secret'])}”" for side in (worse, better))
        whom = f"always in favor of {other}"
        if worse["favored"]:
            most, fewest = people_text(better["favored"]), worse["favored"]
            whom = f"in favor of {other} for {most}, and of {one} for {fewest:,}"
        sentence = (
            f"A change between {one} and {other} changes {share_text(swap['changed'])} of outcomes, {whom}."
        )
        if len(figures["groups"]) == 2:  # the share is the spread, which has its own sentence
            sentence = f"Where {name} changes the outcome, it is {whom}."
        yield Statement("attribute", sentence, Rank.SECOND)
        largest = max(figures["swaps"], key=lambda each: each["changed"])
        smaller = min(by_favor(largest), key=lambda side: side["total"])
        if largest["changed"] > 2 * swap["changed"] and smaller["total"] < FEW_PEOPLE:
            group = f"“{category_name(smaller['secret'])}”, a group of only {people_text(smaller['total'])}"
            sentence = (
                f"The largest effect, on {share_text(largest['changed'])} of outcomes, involves {group}."
            )
            yield Statement("attribute", sentence, Rank.SECOND)


def _direction_sentence(name: str, directions: Sequence[Mapping[str, Any]]) -> str:
    favored, other = (f"“{category_name(directions[0][side])}”" for side in ("favored", "other"))
    if len(directions) == 1:
        return f"Where {name} changes the outcome, it is always in favor of {favored}, against {other}."
    share = share_text(directions[0]["share"]["value"])
    return (
        f"A change of {name} most often favors {favored} over {other}, which it does for {share} of people."
    )
