"""Makes the tables that New York City's rules ask of a bias audit (6 RCNY 5-301 and 5-303)."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from verifair.fairness.small_groups import SMALL_SHARE
from verifair.report.figures.breakdowns import breakdowns
from verifair.report.figures.impact import Impact, impacts_against_highest, listed_groups, people_in
from verifair.report.records import EvidenceRecord

# The facts that the published summary needs, and that only the auditor can give, by their names in --about.
SUMMARY_FACTS = ("Auditor", "Source of the data", "In use since")
EXCLUSION = "Reason for exclusion"


class LawTable(NamedTuple):
    """The categories of one secret, or of the intersection of both."""

    name: str
    rows: list[Impact]
    unknown: int  # the people who were assessed, and whose category is not known


def fact(about: Mapping[str, str], name: str) -> str | None:
    """Return a fact of `--about`, whose name may be in any case."""
    return next((text for key, text in about.items() if key.casefold() == name.casefold()), None)


def law_tables(measure: EvidenceRecord, about: Mapping[str, str]) -> list[LawTable]:
    """Return the table of each secret, and of their intersection.

    The rule compares with the highest rate, whatever `--reference` says. It lets a category under 2% be left
    out only with the auditor's reason, so without one, all categories count.
    """
    least_share = SMALL_SHARE if fact(about, EXCLUSION) else Fraction(0)
    return [_table(name, figures, least_share) for name, figures in breakdowns(measure)]


def _table(name: str, figures: Mapping[str, Any], least_share: Fraction) -> LawTable:
    rows = impacts_against_highest(listed_groups(figures), people_in(figures), least_share)
    if all(row.is_small for row in rows):  # to leave them all out would leave no table
        rows = [row._replace(is_small=False) for row in rows]
    return LawTable(name, rows, figures["missing"]["total"])
