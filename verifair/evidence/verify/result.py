"""The result of `verify`."""

from dataclasses import dataclass
from typing import Any

from verifair.results.base import Result
from verifair.results.page import VERDICT_STYLES, Page
from verifair.results.serialization import envelope
from verifair.results.verdicts import Verdict
from verifair.runtime.notes import Caveat, Reason

_HEADLINES = {"proved": "reproduced", "violated": "not reproduced", "unknown": "unknown"}


@dataclass(frozen=True, repr=False)
class VerifyResult(Result):
    """The result of `verify`. It is true if all claims were reproduced, whatever their verdicts."""

    verdict: Verdict
    file: str
    checked: tuple[str, ...] = ()  # what was derived again, and how
    unchecked: tuple[str, ...] = ()
    reason: Reason | None = None
    warnings: tuple[Caveat, ...] = ()  # where what was reproduced says less than it seems to

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def _page(self) -> Page:
        page = Page()
        page.add((_HEADLINES[self.verdict], VERDICT_STYLES[self.verdict]), (f": {self.file}", "bold"))
        page.listed("reason", filter(None, [self.reason]))
        page.listed("warning", self.warnings)
        page.listed("checked", self.checked)
        page.listed("left out", self.unchecked)
        return page

    def _report(self) -> dict[str, Any]:
        return envelope("verify") | vars(self)
