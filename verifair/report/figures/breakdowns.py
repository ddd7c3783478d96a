"""Lists the tables of a measurement: one by each secret, and one by their intersection."""

from collections.abc import Mapping, Sequence
from typing import Any

from verifair.report.records import EvidenceRecord
from verifair.report.words.conditions import join_words


def breakdowns(measure: EvidenceRecord) -> list[tuple[str, Mapping[str, Any]]]:
    """Return the figures of each secret and then of their intersection, each with its name."""
    whole = join_words(measure["secrets"], "and") + (" together" if measure["by_secret"] else "")
    return [*measure["by_secret"].items(), (whole, measure)]


def single_breakdowns(measure: EvidenceRecord) -> list[tuple[str, Mapping[str, Any]]]:
    """Return the figures of each secret without their intersection, or the only table if there is one."""
    return breakdowns(measure)[:-1] or breakdowns(measure)


def figures_for(measure: EvidenceRecord, secrets: Sequence[str]) -> Mapping[str, Any] | None:
    """Return the figures of a measurement that are by just these secrets."""
    if list(secrets) == measure["secrets"]:
        return measure
    figures: Mapping[str, Any] | None = measure["by_secret"].get(secrets[0]) if len(secrets) == 1 else None
    return figures
