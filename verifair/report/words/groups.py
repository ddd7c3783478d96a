"""Names the groups and the strata of a measurement, and orders the bands of a numeric secret."""

from collections.abc import Mapping
from typing import Any

from verifair.report.words.conditions import (
    Bound,
    ConditionText,
    is_empty,
    lowest,
    range_words,
)
from verifair.report.words.values import plain_text


def _group_parts(secret: Mapping[str, Any]) -> list[str | list[Bound]]:
    """Return words for each secret of a group. The bands of one amount are gathered as its bounds."""
    parts: dict[tuple[bool, str], Any] = {}
    for name, value in secret.items():
        condition = ConditionText(name, {}) if isinstance(value, bool) else None
        if condition and condition.root and condition.is_test:
            if bounds := condition.bounds(condition.root, value):
                parts.setdefault((True, bounds[0].subject), []).extend(bounds)
            else:
                parts[False, name] = condition.words(condition.root, value)
        elif isinstance(value, str):
            parts[False, name] = plain_text(value)
        else:
            parts[False, name] = f"{name}: {'unknown' if value is None else plain_text(value)}"
    return list(parts.values())


def group_words(secret: Mapping[str, Any]) -> str:
    """Return the name of a group, such as "F, age under 25" for `{"sex": "F", "age < 25": True}`."""
    return ", ".join(
        part if isinstance(part, str) else f"{part[0].subject} {range_words(part)}"
        for part in _group_parts(secret)
    )


def stratum_words(expression: str, value: Any) -> str:
    """Return words such as "dept is sales", for the people who have one value of `--given`."""
    condition = ConditionText(expression, {})
    if condition.root and condition.is_test and isinstance(value, bool):
        return condition.words(condition.root, value)
    return f"{expression.replace('`', '')} is {plain_text(value)}"


def band_order(secret: Mapping[str, Any]) -> list[float]:
    """Return the lower end of each band that a group is in, by which groups can be sorted."""
    return [lowest(part) for part in _group_parts(secret) if not isinstance(part, str)]


def is_possible(secret: Mapping[str, Any]) -> bool:
    """Return whether anybody could be in a group. Nobody is both under 25 and over 45."""
    return not any(is_empty(part) for part in _group_parts(secret) if not isinstance(part, str))
