"""Finds the row of column names below any titles, and matches names as people vary them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

LOOKED_AT = 200  # rows


def folded(name: str) -> str:
    """The same for names that differ only in case, spacing, dashes and underscores."""
    visible = "".join(c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    return re.sub(r"[\s_-]+", "_", visible.strip().casefold())


def names_an_anchor(row: Sequence[str], anchors: Collection[str]) -> bool:
    wanted = {folded(form) for anchor in anchors for form in (anchor, anchor.rpartition(".")[2])}
    return not wanted.isdisjoint(map(folded, row))


def header_position(rows: Sequence[Sequence[str]], anchors: Collection[str]) -> int | None:
    """The first row that is about as full as the data. One that names an anchor, such as the secret, wins."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    counts = Counter(count for count in filled if count)
    if not counts:
        return None
    usual = max(counts, key=lambda count: (counts[count] * count, count))
    full = [position for position, count in enumerate(filled) if 2 * count > usual]
    named = [position for position in full if names_an_anchor(rows[position], anchors)]
    return (named or full)[0]
