"""Numbers as people write them: with a decimal point or comma, and with or without thousands marks."""

import re
from collections.abc import Iterable
from typing import Literal

Mark = Literal[".", ","]

_SPACES = " '\u2019\u00a0\u2009\u202f"  # each groups thousands somewhere
_MINUS = "\u2212"


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    return re.compile(
        rf"[-+{_MINUS}]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?", re.ASCII
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PLAIN = {
    mark: str.maketrans({mark: ".", _MINUS: "-"} | dict.fromkeys(other + _SPACES))
    for mark, other in (".,", ",.")
}
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


def number_in(text: str, mark: Mark) -> int | float | None:
    if not _PATTERNS[mark].fullmatch(text):
        return float(text) if _INFINITE.fullmatch(text) else None
    plain = text.translate(_TO_PLAIN[mark])
    return int(plain) if plain.lstrip("+-").isdigit() and len(plain) < 300 else float(plain)


def is_number(text: str) -> bool:
    return number_in(text, ".") is not None or number_in(text, ",") is not None


def telling(texts: Iterable[str]) -> dict[Mark, str]:
    """For each decimal mark, a number that can be read only with it."""
    found: dict[Mark, str] = {}
    for text in texts:
        if "." in text or "," in text:
            point, comma = (pattern.fullmatch(text) for pattern in _PATTERNS.values())
            if bool(point) != bool(comma):
                found.setdefault("." if point else ",", text)
    return found
