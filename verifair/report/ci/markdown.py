"""Writes findings as Markdown, for a comment on a pull request.

It lays out the same page that the terminal shows, so any result can be a comment. All text is escaped, since
names and values come from the user's code and data.
"""

import html
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from verifair.report.ci.findings import Finding, tally_of
from verifair.results.blocks import Listing, Quotation, Table, blocks_of
from verifair.results.page import Entry, Line, Page, Row, printable, shortened

_MAX_LENGTH = 60_000  # GitHub refuses a comment of more than 65,536 characters
_MAX_ROWS = 25
_MAX_TEXT = 600
_FOLDED_LABELS = ("assuming", "flow", "proved by")  # a reviewer looks at these only when in doubt
_LEFT_OUT = "The rest is too long for a comment. The log of the run has it all."

# A phrase in backticks, a word, or any other character. A code span in a table cannot hold `\` or `|`.
_TOKEN = re.compile(r"`(?P<quoted>[^`|\\ ](?:[^`|\\]*[^`|\\ ])?)`|(?P<word>[^`|\\ ]+)|.")
# Hosts make links, mentions, emoji and formulas of such words even when they are escaped, but not in code.
_ACTIVE_WORD = re.compile(r"[@#$]|://|www\.|GH-\d|:[\w+-]+:", re.IGNORECASE)
# An underscore inside a word is no markup.
_SPECIAL = re.compile(r"(?P<markup>[*\[\]<>&~]|(?<![^\W_])_|_(?![^\W_]))|[`|\\]")
_BLOCK_START = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[-+=])")


def markdown(findings: Sequence[Finding]) -> str:
    """Return one comment on all the findings. Of several, those that passed are folded away."""
    if len(findings) == 1:
        return _within_limit(_blocks(findings[0].page))
    rows = [["verdict", "check"], *([each.ending, _text(each.name)] for each in findings)]
    blocks = [f"## {tally_of(findings)}", _table(rows)]
    for finding in (each for each in findings if not each.has_passed):
        blocks += _blocks(finding.page, finding.name)
    for finding in (each for each in findings if each.has_passed):
        summary = f"{finding.ending}: <code>{html.escape(printable(finding.name))}</code>"
        blocks.append(_folded(summary, _blocks(finding.page)))
    return _within_limit(blocks)


def _within_limit(blocks: Sequence[str]) -> str:
    """Join as many whole blocks as fit into a comment."""
    lengths = itertools.accumulate(len(block) + 2 for block in blocks)
    kept = [block for block, length in zip(blocks, lengths, strict=True) if length <= _MAX_LENGTH]
    return "\n\n".join(kept if len(kept) == len(blocks) else [*kept, _LEFT_OUT])


def _blocks(page: Page, name: str = "") -> list[str]:
    """Return the page as blocks of Markdown, with its first line as the heading."""
    headline, *rest = page.lines
    is_folded = [isinstance(line, Entry) and line.label in _FOLDED_LABELS for line in rest]
    shown = [line for line, folded in zip(rest, is_folded, strict=True) if not folded]
    blocks = [f"### {_text(str(headline))}", *([f"Check: {_text(name)}"] if name else []), *_body(shown)]
    if any(is_folded):
        blocks.append(_folded("Assumptions and method", list(_body(itertools.compress(rest, is_folded)))))
    return blocks


def _body(lines: Iterable[Line]) -> Iterator[str]:
    for block in blocks_of(lines):
        if isinstance(block, Table):
            cells = list(_abridged(block.rows))
            yield _table(cells if block.has_headings else [[], *cells])  # Markdown needs a row of headings
        elif isinstance(block, Listing):
            yield "\n".join(f"- **{each.label}:** {_text(each.text)}" for each in block.entries)
        else:
            yield _fenced(str(block)) if isinstance(block, Quotation) else _paragraph(block)


def _paragraph(line: Line) -> str:
    text = _BLOCK_START.sub(r"\1\\\2", _text(str(line).strip()))
    return f"**{text}**" if text and all(style == "bold" for _, style in line) else text


def _abridged(rows: Sequence[Row]) -> Iterator[list[str]]:
    """Yield the rows as escaped cells. Of a long table, only the first and the emphasized ones are kept."""
    places = enumerate(rows)
    for is_kept, group in itertools.groupby(places, lambda each: each[0] < _MAX_ROWS or _is_bold(each[1])):
        run = [row for _, row in group]
        if is_kept or len(run) == 1:
            yield from ([_text(text) for text, _ in row.cells] for row in run)
        else:
            yield [f"({len(run)} more rows)"]


def _is_bold(row: Row) -> bool:
    return any("bold" in style for _, style in row.cells)


def _table(rows: Sequence[Sequence[str]]) -> str:
    """Return a table of escaped cells, whose first row has the headings."""
    count = max(map(len, rows))
    head, *body = ([*row, *[""] * (count - len(row))] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * count, *body))


def _fenced(source: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", source)), default=0))
    return f"{fence}text\n{source}\n{fence}"


def _folded(summary: str, blocks: Sequence[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *blocks, "</details>"])


def _text(text: str) -> str:
    """Return Markdown that shows the text as it is. A phrase in backticks becomes code."""
    parts = []
    tokens = _TOKEN.finditer(printable(shortened(text, _MAX_TEXT)))
    for is_code, group in itertools.groupby(tokens, _is_code):
        content = "".join(token["quoted"] or token[0] for token in group)
        parts.append(f"`{content}`" if is_code else _SPECIAL.sub(_escape, content))
    return "".join(parts)


def _is_code(token: re.Match[str]) -> bool:
    return bool(token["quoted"] or _ACTIVE_WORD.search(token["word"] or ""))


def _escape(match: re.Match[str]) -> str:
    """Escape a character. One that could also end a cell or a code span is written as its number."""
    return f"\\{match[0]}" if match["markup"] else f"&#{ord(match[0])};"
