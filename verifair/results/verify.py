"""The result of `verify`."""

from dataclasses import dataclass
from typing import Literal

from verifair.results.encoding import dumps, envelope
from verifair.results.page import VERDICT_STYLES, Page, Printed

_HEADLINES = {"proved": "reproduced", "violated": "not reproduced", "unknown": "unknown"}


@dataclass(frozen=True, repr=False)
class VerifyResult(Printed):
    """True only if all that the file claims was reproduced, whatever the verdict in it."""

    verdict: Literal["proved", "violated", "unknown"]
    file: str
    checked: tuple[str, ...] = ()  # what was derived again, and how
    unchecked: tuple[str, ...] = ()
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __repr__(self) -> str:
        return str(verify_page(self))

    def to_json(self) -> str:
        return dumps(envelope("verify") | vars(self))


def verify_page(result: VerifyResult) -> Page:
    page = Page()
    page.add((_HEADLINES[result.verdict], VERDICT_STYLES[result.verdict]), (f": {result.file}", "bold"))
    page.listed("reason", filter(None, [result.reason]))
    page.listed("checked", result.checked)
    page.listed("left out", result.unchecked)
    return page
