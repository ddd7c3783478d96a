"""The results of the commands that write files, when they were stopped before they could."""

from dataclasses import dataclass, field
from typing import Any

from verifair.evidence.audit_result import AuditResult
from verifair.explain.images.result import TrainImagesResult
from verifair.results.page import VERDICT_STYLES, Page
from verifair.runtime.notes import Reason


@dataclass(frozen=True, repr=False)
class StoppedAudit(AuditResult):
    """An audit that has no results, and wrote no files."""

    reason: Reason = field(kw_only=True)

    @property
    def finding(self) -> str:
        return "The audit was stopped, and wrote no files."

    def _page(self) -> Page:
        return _stopped_page(self.finding, self.reason)

    def _report(self) -> dict[str, Any]:
        return super()._report() | {"reason": self.reason}


@dataclass(frozen=True, repr=False)
class StoppedTraining(TrainImagesResult):
    """Training that could not save a checkpoint in time."""

    reason: Reason = field(kw_only=True)

    @property
    def is_finished(self) -> bool:
        return False

    def _page(self) -> Page:
        finding = "Training was stopped. The same command goes on from the last checkpoint."
        return _stopped_page(finding, self.reason)


def _stopped_page(finding: str, reason: Reason) -> Page:
    page = Page()
    page.add(("unknown", VERDICT_STYLES["unknown"]), (f": {finding}", "bold"))
    page.add()
    page.listed("reason", [reason])
    return page
