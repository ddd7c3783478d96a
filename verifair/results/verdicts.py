"""How a question can end, and which ending outranks which."""

from collections.abc import Iterable
from typing import Any, Literal

Verdict = Literal["proved", "violated", "unknown"]
RequirementVerdict = Literal["holds", "fails", "unknown"]
Ending = Literal["fault", "error", "violated", "fails", "unknown", "proved", "holds", "measured"]


_WORST_FIRST: tuple[Ending, ...] = ("fault", "error", "violated", "fails", "unknown", "proved", "holds")


def worst(endings: Iterable[str | None]) -> Any:
    """None if none of them is a verdict."""
    seen = set(endings)
    return next((ending for ending in _WORST_FIRST if ending in seen), None)
