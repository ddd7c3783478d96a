"""The result of `verify`."""

from dataclasses import dataclass
from typing import Any

from verifair.results.base import Result
from verifair.results.encoding import envelope
from verifair.results.page import VERDICT_STYLES, Page
from verifair.results.verdicts import Verdict
from verifair.runtime.notes import Caveat, Reason

_HEADLINES = {"proved": "reproduced", "violated": "not reproduced", "unknown": "unknown"}


@dataclass(frozen=True, repr=False)
class VerifyResult(Result):
    """True only if all that the file claims was reproduced, whatever the verdict in it."""

    verdict: Verdict
    file: str
    checked: tuple[str, ...] = ()  # what was derived again, and how
    unchecked: tuple[str, ...] = ()
    reason: Reason | None = None
    warnings: tuple[Caveat, ...] = ()  # where what was reproduced says less than it seems to

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def _page(self) -> Page:
        return _verify_page(self)

    def _report(self) -> dict[str, Any]:
        return envelope("verify") | vars(self)


def _verify_page(result: VerifyResult) -> Page:
    page = Page()
    page.add((_HEADLINES[result.verdict], VERDICT_STYLES[result.verdict]), (f": {result.file}", "bold"))
    page.listed("reason", filter(None, [result.reason]))
    page.listed("warning", result.warnings)
    page.listed("checked", result.checked)
    page.listed("left out", result.unchecked)
    return page
