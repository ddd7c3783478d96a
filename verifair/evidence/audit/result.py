"""The result of `audit`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from verifair.fairness.result import MeasureResult
from verifair.prove.result import CheckResult
from verifair.proxies.result import ProxiesResult
from verifair.recourse.result import RecourseResult
from verifair.report.records import EvidenceRecord, ending_of
from verifair.report.sentences.finding import finding
from verifair.report.words.outcomes import OutcomeWords
from verifair.results.base import Result
from verifair.results.page import Page, verdict_page
from verifair.results.serialization import envelope
from verifair.results.verdicts import worst
from verifair.runtime.notes import Reason


@dataclass(frozen=True, repr=False)
class AuditResult(Result):
    """The result of `audit`. It is true only if every check is proved and every requirement holds."""

    verdict: Literal["proved", "holds", "violated", "fails", "unknown"] | None
    checks: tuple[CheckResult, ...] = ()
    selection: MeasureResult | None = None  # the rates of the favorable outcome
    scoring: MeasureResult | None = None  # the rates of a score above its median
    recourse: RecourseResult | None = None
    limits: tuple[str, ...] = ()  # what was left out, and why
    report: str = ""  # the paths of the two files
    evidence: str = ""
    proxies: tuple[ProxiesResult, ...] = ()  # for each secret
    exhibits: tuple[EvidenceRecord, ...] = field(default=(), compare=False)  # `results` in the JSON
    words: OutcomeWords = field(default_factory=OutcomeWords, compare=False)

    @property
    def finding(self) -> str:
        return " ".join(statement.text for statement in finding(self.exhibits, self.words))

    def __bool__(self) -> bool:
        if self.verdict is None:
            raise TypeError("this audit has no verdict; pass require=..., as in 'parity_ratio >= 0.8'")
        return self.verdict in ("proved", "holds")

    def _page(self) -> Page:
        statements = finding(self.exhibits, self.words)
        # The lesser facts about rates are many, and the report has them beside their tables.
        first, *rest = (
            each.text for each in statements if not each.is_detail or each.topic in ("errors", "basis")
        )
        page = verdict_page(self.verdict, first)
        page.add()
        page.listed("also", rest)
        reasons = [each["reason"] for each in self.exhibits if each["reason"]]
        if self.recourse is not None and not self.recourse.is_settled:
            reasons.append("the recourse of some rows is not settled; raise --timeout, or pick --rows")
        page.listed("reason", dict.fromkeys(reasons))
        page.listed("left out", self.limits)
        page.listed("warning", dict.fromkeys(text for each in self.exhibits for text in each["warnings"]))
        files = [f"{self.report}, which lists every assumption", f"{self.evidence}, for `verifair verify`"]
        page.listed("wrote", files)
        return page

    def _report(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("verdict", "finding", "report", "evidence", "limits")}
        return envelope("audit") | own | {"results": self.exhibits}


@dataclass(frozen=True, repr=False)
class StoppedAudit(AuditResult):
    """An audit that was stopped, so that it has no results and wrote no files."""

    reason: Reason = field(kw_only=True)

    @property
    def finding(self) -> str:
        return "The audit was stopped, and wrote no files."

    def _page(self) -> Page:
        page = verdict_page("unknown", self.finding)
        page.add()
        page.listed("reason", [self.reason])
        return page

    def _report(self) -> dict[str, Any]:
        return super()._report() | {"reason": self.reason}


def verdict_of(results: Sequence[EvidenceRecord]) -> Any:
    """Return the worst verdict of an audit's results. An unsettled recourse counts as `unknown`."""
    return worst(map(ending_of, results))
