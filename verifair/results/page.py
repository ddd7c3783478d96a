"""Text for a person to read, with styles that a terminal may apply. Users' text can never act as markup."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from verifair.runtime.errors import Span, VerifairError

Piece: TypeAlias = str | tuple[str, str]  # text, or text with a Rich style

VERDICT_STYLES = {
    **dict.fromkeys(("proved", "holds"), "bold green"),
    **dict.fromkeys(("violated", "fails"), "bold red"),
    "unknown": "bold yellow",
    "measured": "bold",
}

_SOURCE_WIDTH = 110
_LABEL_WIDTH = 10


def printable(text: str) -> str:
    """Spells out control characters, which could move the cursor or reorder what is shown."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]} ... {text[-(limit // 3 - 5) :]}"


class Page:
    def __init__(self) -> None:
        self.lines: list[list[tuple[str, str]]] = []

    def __str__(self) -> str:
        return "\n".join("".join(text for text, _ in line).rstrip() for line in self.lines)

    def add(self, *pieces: Piece) -> None:
        styled = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
        self.lines.append([(printable(text), style) for text, style in styled])

    def table(self, rows: Sequence[Sequence[Piece]]) -> None:
        cells = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
        sizes = [[width(printable(text)) for text, _ in row] for row in cells]
        widths = [max(row[i] for row in sizes if i < len(row)) for i in range(max(map(len, sizes)))]
        for row, row_sizes in zip(cells, sizes, strict=True):
            padded = [
                (cell, " " * (room - size + 3))
                for cell, size, room in zip(row, row_sizes, widths, strict=False)
            ]
            self.add("  ", *[piece for both in padded for piece in both][:-1])

    def listed(self, label: str, entries: Iterable[str]) -> None:
        for index, entry in enumerate(entries):
            self.add((("" if index else label).ljust(_LABEL_WIDTH), "bold"), entry)

    def source(self, span: Span) -> None:
        """The line, with carets under the span. A long line is cut down to the part around it."""
        skipped = max(0, span.start - _SOURCE_WIDTH // 2) if len(span.text) > _SOURCE_WIDTH else 0
        window = span.text[skipped : skipped + _SOURCE_WIDTH]
        start, end = span.start - skipped, span.end - skipped
        before, marked, after = (
            printable(p.replace("\t", "    ")) for p in (window[:start], window[start:end], window[end:])
        )
        margin = " " * len(str(span.line))
        self.add((f"{margin}--> ", "blue"), f"{span.file}:{span.line}")
        self.add((f"{margin} |", "blue"))
        self.add((f"{span.line} | ", "blue"), before + marked + after)
        if end > start:
            self.add((f"{margin} | ", "blue"), " " * width(before), ("^" * max(1, width(marked)), "bold red"))


def error_page(error: VerifairError) -> Page:
    page = Page()
    page.add((f"error[{error.code}]", "bold red"), f": {error.message}")
    if error.span:
        page.source(error.span)
    if error.hint:
        page.add(("help: ", "bold"), error.hint)
    return page
