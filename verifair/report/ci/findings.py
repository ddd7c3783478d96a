"""The findings of a batch of checks, and their summary as text and as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from verifair.compare.result import CompareResult, headline_of
from verifair.fairness.result import MeasureResult, topic_of
from verifair.prove.result import CheckResult, claim_of
from verifair.repair.result import RepairResult, repair_headline
from verifair.results.estimate import describe_amount
from verifair.results.page import VERDICT_STYLES, Page
from verifair.results.serialization import dumps, envelope
from verifair.results.verdicts import Ending
from verifair.runtime.errors import Span


@dataclass(frozen=True)
class Finding:
    """How one check of a batch ended, as plain data that can be sent from the process that ran it."""

    name: str
    ending: Ending
    summary: str
    page: Page
    report: dict[str, Any]  # its JSON
    seconds: float
    places: tuple[Span, ...] = ()  # where an alert could be shown, the best place first
    flow: tuple[Span, ...] = ()  # the lines that carry the secret to the outcome
    people: str = ""  # the witness, as a table

    @property
    def has_passed(self) -> bool:
        return self.ending in ("proved", "holds", "measured")


def summary_of(result: CheckResult | MeasureResult | CompareResult | RepairResult) -> str:
    """Return what a result is about, in the words that follow its verdict."""
    if isinstance(result, RepairResult):
        return repair_headline(result)
    if isinstance(result, CompareResult):
        return headline_of(result)
    if not isinstance(result, CheckResult):
        return topic_of(result)
    effect = result.largest_effect
    return claim_of(result) + (f"; the largest effect is {describe_amount(effect)}" if effect else "")


def batch_json(findings: Sequence[Finding]) -> str:
    """Return the JSON of all checks, each with its name."""
    return dumps(envelope("check") | {"results": [{"name": each.name} | each.report for each in findings]})


def batch_page(findings: Sequence[Finding]) -> Page:
    """Return a page with the full output of each check that did not pass, and then a line for every check."""
    page = Page()
    for finding in (each for each in findings if not each.has_passed):
        page.add((f"--- {finding.name}", "bold"))
        page.lines += finding.page.lines
        page.add()
    page.table([[(each.ending, VERDICT_STYLES.get(each.ending, "bold red")), each.name] for each in findings])
    page.add()
    passed = [each for each in findings if each.has_passed]
    page.listed("assuming", (f"{each.name}: {'; '.join(each.report['assumptions'])}" for each in passed))
    page.listed("warning", (f"{each.name}: {text}" for each in passed for text in each.report["warnings"]))
    page.add((tally_of(findings), "bold"))
    return page


def tally_of(findings: Sequence[Finding]) -> str:
    """Return a line such as "2 of 3 checks passed"."""
    return f"{sum(each.has_passed for each in findings)} of {len(findings)} checks passed"
