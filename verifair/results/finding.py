"""How one check of a batch ended, as plain data that can leave the process that ran it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from verifair.errors import Span
from verifair.results.encoding import dumps, envelope
from verifair.results.page import VERDICT_STYLES, Page

Ending = Literal["fault", "error", "violated", "fails", "unknown", "proved", "holds", "measured"]
_WORST_FIRST: tuple[Ending, ...] = ("fault", "error", "violated", "fails", "unknown", "proved", "holds")


@dataclass(frozen=True)
class Finding:
    name: str
    ending: Ending
    summary: str
    page: Page
    report: dict[str, Any]  # its JSON
    seconds: float
    place: Span | None = None
    flow: tuple[Span, ...] = ()

    @property
    def has_passed(self) -> bool:
        return self.ending in ("proved", "holds", "measured")


def worst(endings: Iterable[str | None]) -> Any:
    """None if none of them is a verdict."""
    seen = set(endings)
    return next((ending for ending in _WORST_FIRST if ending in seen), None)


def batch_json(findings: Sequence[Finding]) -> str:
    return dumps(envelope("check") | {"results": [{"name": each.name} | each.report for each in findings]})


def batch_page(findings: Sequence[Finding]) -> Page:
    """What did not pass, in full, and then a line for each."""
    page = Page()
    for finding in (each for each in findings if not each.has_passed):
        page.add((f"--- {finding.name}", "bold"))
        page.lines += finding.page.lines
        page.add()
    page.table([[(each.ending, VERDICT_STYLES.get(each.ending, "bold red")), each.name] for each in findings])
    page.add()
    page.listed(
        "assuming",
        (f"{each.name}: {'; '.join(each.report['assumptions'])}" for each in findings if each.has_passed),
    )
    page.listed(
        "warning",
        (f"{each.name}: {text}" for each in findings if each.has_passed for text in each.report["warnings"]),
    )
    page.add((f"{sum(each.has_passed for each in findings)} of {len(findings)} checks passed", "bold"))
    return page
