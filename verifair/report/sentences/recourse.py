"""States how many rejected people have recourse, and why most are rejected."""

from collections.abc import Iterator

from verifair.report.records import EvidenceRecord
from verifair.report.sentences.statements import Rank, Statement
from verifair.report.words.conditions import join_words
from verifair.report.words.values import people_text


def recourse_statements(result: EvidenceRecord) -> Iterator[Statement]:
    """Yield how many rejected people could win by a change, and the commonest reason for a rejection."""
    total, rejected, impossible, unsettled = (
        sum(group[key] for group in result["groups"])
        for key in ("total", "rejected", "impossible", "unsettled")
    )
    if not rejected:
        return
    parts = [
        (rejected - impossible - unsettled, "the cheapest change that wins was found"),
        (impossible, "no allowed change wins"),
        (unsettled, "the search did not finish"),
    ]
    endings = join_words([f"for {count:,} {ending}" for count, ending in parts if count], "and")
    yield Statement("recourse", f"Of {people_text(total)} looked at, {rejected:,} are rejected: {endings}.")
    if first := max(result.get("common_reasons", ()), key=lambda each: each["first"], default=None):
        yield Statement(
            "recourse", f"The first reason for a rejection is most often {first['name']}.", Rank.SECOND
        )
