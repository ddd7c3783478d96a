"""Recognizes the words and numbers that people write in place of a missing value.

A marker is a text such as `NA` or `?`. A sentinel is a number such as -1 or 999.
"""

import re
from collections.abc import Sequence

from verifair.tables.numbers import number_in

_MARKERS = frozenset(["", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "\\n"])
GROUP_NAMES = frozenset(["none", "na"])  # markers that also name groups: no religion, or Native American
ZEROS = frozenset(["-", "--", "none"])  # markers that also stand for a zero, as in accounts

_ANSWER = r"(say|answer|state|disclose|identify|self\sidentify|respond|specify|report|share|provide)"
_UNSTATED = re.compile(
    rf"""
    unknown | unk | missing | blank | undisclosed | unspecified | unreported | unstated | undeclared
    | unanswered | unavailable | withheld | declined? | refused? | refusal | no \s (answer|response|data)
    | (do \s not|don'?t) \s know
    | ((information|data) \s )? not \s
      (known|stated|specified|disclosed|provided|reported|given|recorded|available|answered|collected)
      (\s by \s .*)?
    | (i \s )? (declined?|declines|refused?) \s to \s {_ANSWER}
    | (i \s )? (would \s )? (prefer|prefers|preferred|choose|chose|rather) \s not \s (to \s )? {_ANSWER}
    | (i \s )? (do \s not|don'?t|did \s not) \s ((wish|want) \s to \s )? {_ANSWER}
    """,
    re.VERBOSE,
)
_SENTINEL = re.compile(r"-1|-9+|-?9+[78]|-9+0|-[78]+|9+")


def text_key(text: str) -> str:
    """Return a key that is the same for texts that differ only in case and spacing."""
    return " ".join(text.split()).casefold()


def is_marker(text: str) -> bool:
    """Return whether a text is a usual way to write that a value is missing."""
    return text_key(text) in _MARKERS


def is_unstated(text: str) -> bool:
    """Return whether a text says that somebody's group is not known, as `Decline to state` does."""
    plain = text_key(re.sub(r"[_\-().]", " ", text).replace("\u2019", "'"))
    return all(_UNSTATED.fullmatch(part.strip()) for part in re.split(r"/| or ", plain))


def sentinels_in(distinct: Sequence[float], is_age: bool) -> list[float]:
    """Return the numbers, such as -1 and 999, that lie apart from a column's others and may mean "missing".

    `distinct` holds the column's finite numbers in order. A negative sentinel counts only if no ordinary
    number is negative, and a positive one only if it is at least three times every ordinary number.
    """
    ends = dict.fromkeys([*distinct[:3], *distinct[-3:]])
    found = [number for number in ends if number % 1 == 0 and _SENTINEL.fullmatch(str(int(number)))]
    while len(distinct) - len(found) >= (1 if is_age else 2):
        lowest = next(number for number in distinct if number not in found)
        highest = next(number for number in reversed(distinct) if number not in found)
        apart = [number for number in found if number < 0 <= lowest or number >= 3 * max(highest, 1)]
        if apart == found:
            return found
        found = apart
    # Too few numbers are left to judge by, so the one that is nearest to zero is taken as ordinary.
    return sorted(found, key=abs)[1:] if len(distinct) > 2 else []


class DeclaredMissing:
    """The values of `--missing`. A text matches in any case, and a number however it is written."""

    def __init__(self, given: Sequence[str]) -> None:
        self.texts = {text_key(text) for text in given}
        self.numbers = [number for text in given if (number := number_in(text.strip(), ".")) is not None]

    def __contains__(self, cell: object) -> bool:
        if not self.texts or isinstance(cell, bool):
            return False
        if isinstance(cell, str):
            return text_key(cell) in self.texts or number_in(cell.strip(), ".") in self.numbers
        return cell in self.numbers
