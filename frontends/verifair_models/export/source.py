"""Constants as Python source. Whatever a name or a category holds, it stays text."""

import math
from collections.abc import Iterable
from typing import Any

WIDTH = 100


def quoted(text: str) -> str:
    escaped = (repr(character)[1:-1] if character != '"' else '\\"' for character in text)
    return '"' + "".join(escaped) + '"'


def constant(value: Any) -> str:
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else "-1e999" if value < 0 else "1e999"
    return repr(value)


def listed(values: Iterable[Any]) -> str:
    parts = [constant(value) for value in values]
    return f"({', '.join(parts)}{',' * (len(parts) == 1)})"


def wrapped(parts: Iterable[str], indent: str) -> list[str]:
    """The lines of a long list, each part with its comma."""
    lines: list[str] = []
    for part in parts:
        if lines and len(lines[-1]) + len(part) + 2 <= WIDTH:
            lines[-1] += f" {part},"
        else:
            lines.append(f"{indent}{part},")
    return lines
