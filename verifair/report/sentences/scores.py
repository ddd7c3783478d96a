"""States how the groups' average scores differ."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from verifair.report.figures.breakdowns import single_breakdowns
from verifair.report.records import EvidenceRecord
from verifair.report.sentences.statements import Rank, Statement
from verifair.report.words.conditions import join_words
from verifair.report.words.groups import group_words
from verifair.report.words.outcomes import OutcomeWords
from verifair.report.words.values import amount_interval, amount_text


def score_statements(measure: EvidenceRecord, words: OutcomeWords, is_first: bool) -> Iterator[Statement]:
    """Yield, for each secret, the group whose average score is surely furthest from that of the reference."""
    for name, figures in single_breakdowns(measure):
        compared = [
            group for group in figures["groups"] if (group.get("versus") or {}).get("mean_difference")
        ]
        if not compared:
            continue
        group = max(compared, key=lambda each: _distance_from_zero(each["versus"]["mean_difference"]))
        versus, names = (
            group["versus"],
            [group_words(key) for key in (group["secret"], figures["reference"])],
        )
        sentence = (
            f"By {name}, the average of {words.amount(measure['score'])} for “{names[0]}” differs from that"
            f" for “{names[1]}” by {_amount_with_interval(versus['mean_difference'])}"
        )
        if adjusted := versus["adjusted_difference"]:
            controls = join_words(measure["controls"], "and")
            sentence += f", and by {_amount_with_interval(adjusted)} after allowing for {controls}"
        doubt = " These are too few people to tell." if versus["too_few_scores"] else ""
        yield Statement("scores", f"{sentence}.{doubt}", Rank.SECOND if is_first else Rank.THIRD)


def _distance_from_zero(interval: Mapping[str, Any]) -> float:
    """Return how far an interval stays from 0. It is negative for one that holds 0."""
    return float(max(interval["lower"], -(math.inf if interval["upper"] is None else interval["upper"])))


def _amount_with_interval(estimate: Mapping[str, Any]) -> str:
    value = amount_text(estimate["value"], signed=True)
    if estimate["upper"] is None:
        return value
    return f"{value} (interval {amount_interval(estimate, signed=True)})"
