"""The verdicts, and which of them decides when several questions are reported together."""

from collections.abc import Iterable
from typing import Any, Literal

Verdict = Literal["proved", "violated", "unknown"]
RequirementVerdict = Literal["holds", "fails", "unknown"]
Ending = Literal["fault", "error", "violated", "fails", "unknown", "proved", "holds", "measured"]


_WORST_FIRST: tuple[Ending, ...] = ("fault", "error", "violated", "fails", "unknown", "proved", "holds")


def worst(endings: Iterable[str | None]) -> Any:
    """Return the worst of the endings, or None if there is no verdict or error among them."""
    seen = set(endings)
    return next((ending for ending in _WORST_FIRST if ending in seen), None)
