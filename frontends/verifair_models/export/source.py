"""Writes constants as Python source. Whatever a name or a category holds, it never becomes code."""

import math
from collections.abc import Iterable
from typing import Any

WIDTH = 100


def quoted(text: str) -> str:
    """Return a string literal in double quotes."""
    escaped = (repr(character)[1:-1] if character != '"' else '\\"' for character in text)
    return '"' + "".join(escaped) + '"'


def constant(value: Any) -> str:
    """Return a literal that reads back as exactly this value."""
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else "-1e999" if value < 0 else "1e999"
    return repr(value)


def listed(values: Iterable[Any]) -> str:
    """Return the source of a tuple of these values."""
    return tuple_of([constant(value) for value in values])


def tuple_of(parts: list[str]) -> str:
    """Return the source of a tuple of these expressions."""
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"


def wrapped(parts: Iterable[str], indent: str) -> list[str]:
    """Return the lines of a long list, each part with its comma."""
    lines: list[str] = []
    for part in parts:
        if lines and len(lines[-1]) + len(part) + 2 <= WIDTH:
            lines[-1] += f" {part},"
        else:
            lines.append(f"{indent}{part},")
    return lines
