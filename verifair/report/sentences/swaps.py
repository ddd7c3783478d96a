"""States whom a change of the secret favors."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from verifair.fairness.small_groups import FEW_PEOPLE
from verifair.report.figures.breakdowns import breakdowns
from verifair.report.figures.swaps import by_favor, main_swap
from verifair.report.records import EvidenceRecord
from verifair.report.sentences.statements import Rank, Statement
from verifair.report.words.groups import group_words
from verifair.report.words.values import people_text, share_text


def direction_statements(measure: EvidenceRecord) -> Iterator[Statement]:
    """Yield, for each secret, how often a swap of the two main groups changes the outcome, and for whom."""
    for name, figures in breakdowns(measure)[: len(measure["secrets"])]:
        if directions := figures.get("directions"):
            yield Statement("attribute", _direction_sentence(name, directions), Rank.SECOND)
        if (swap := main_swap(figures)) is None:
            continue
        worse, better = by_favor(swap)
        one, other = (f"“{group_words(side['secret'])}”" for side in (worse, better))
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
            group = f"“{group_words(smaller['secret'])}”, a group of only {people_text(smaller['total'])}"
            sentence = (
                f"The largest effect, on {share_text(largest['changed'])} of outcomes, involves {group}."
            )
            yield Statement("attribute", sentence, Rank.SECOND)


def _direction_sentence(name: str, directions: Sequence[Mapping[str, Any]]) -> str:
    favored, other = (f"“{group_words(directions[0][side])}”" for side in ("favored", "other"))
    if len(directions) == 1:
        return f"Where {name} changes the outcome, it is always in favor of {favored}, against {other}."
    share = share_text(directions[0]["share"]["value"])
    return (
        f"A change of {name} most often favors {favored} over {other}, which it does for {share} of people."
    )
