"""Finds the row of column names below any titles, and matches names that differ in case or spacing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from verifair.runtime.errors import VerifairError
from verifair.tables.dates import looks_like_a_date
from verifair.tables.grid import Grid
from verifair.tables.missing_markers import is_marker
from verifair.tables.numbers import amount_in

SAMPLE_ROWS = 200  # how many of the first rows are sampled to learn the layout of a file


class HeaderHints(NamedTuple):
    """What is known of the column names before a file is opened.

    An anchor is a name that the header is likely to hold, such as the secret. `columns` gives all the names,
    from `--columns`, for a file that has no header.
    """

    anchors: frozenset[str] = frozenset()
    columns: tuple[str, ...] = ()


def name_key(name: str) -> str:
    """Return a key that is the same for names that differ only in case, spacing, dashes and underscores."""
    visible = "".join(c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    return re.sub(r"[\s_-]+", "_", visible.strip().casefold())


def words_in(name: str) -> list[str]:
    """Return the words of a name in lower case: `applicant.AgeYears` has three."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def contains_anchor(row: Sequence[str], anchors: Collection[str]) -> bool:
    """Return whether a row holds one of the anchors, or the last part of a dotted one."""
    wanted = {name_key(form) for anchor in anchors for form in (anchor, anchor.rpartition(".")[2])}
    return not wanted.isdisjoint(map(name_key, row))


def header_position(rows: Sequence[Sequence[str]], anchors: Collection[str]) -> int | None:
    """Return the index of the header: the first row that is about as full as the data, or None.

    A row that holds an anchor is preferred.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    counts = Counter(count for count in filled if count)
    if not counts:
        return None
    usual = max(counts, key=lambda count: (counts[count] * count, count))
    full = [position for position, count in enumerate(filled) if 2 * count > usual]
    named = [position for position in full if contains_anchor(rows[position], anchors)]
    return (named or full)[0]


def with_checked_header(grid: Grid, names: HeaderHints) -> Grid:
    """Return the grid, after checking that no data was taken for the header, and no header for data."""
    if names.columns:
        require_a_name_for_each_column(grid.name, grid.cells.shape[1], names)
        return _without_own_header(grid) if len(grid.cells) else grid
    if _is_header_data(grid, names.anchors):
        raise VerifairError(
            "missing-column",
            f"{grid.name} has no header: its first row looks like data",
            f"add a header, or name its {len(grid.headers)} columns, as in --columns sex,age,income",
        )
    return grid


def require_a_name_for_each_column(name: str, width: int, names: HeaderHints) -> None:
    if width != len(names.columns):
        message = f"--columns gives {len(names.columns)} names, and {name} has {width} columns"
        raise VerifairError("bad-option", message, "give one name for each column, in their order")


def _is_header_data(grid: Grid, anchors: Collection[str]) -> bool:
    """Return whether the row that was taken for the header is like the rows below it."""
    filled = {position: text.strip() for position, text in enumerate(grid.headers) if text.strip()}
    if list(filled.values()) == [str(number) for number in range(len(filled))]:
        return False  # pandas writes these for columns that have no names
    below = grid.cells.iloc[:SAMPLE_ROWS]
    odd = [text for position, text in filled.items() if not _could_be_data(text, below.iloc[:, position])]
    if contains_anchor(odd, anchors):
        return False
    has_a_title = any(
        _is_title_above_figures(text, below.iloc[:, position]) for position, text in filled.items()
    )
    return len(odd) < len(filled) and not has_a_title


def _without_own_header(grid: Grid) -> Grid:
    """Return a grid that `--columns` names, without a first row that repeats those names.

    It is an error if the first row looks like any other header.
    """
    first, below = [str(cell).strip() for cell in grid.cells.iloc[0]], grid.cells.iloc[1:]
    if list(map(name_key, first)) == list(map(name_key, grid.headers)):
        return grid.without(np.arange(len(grid.cells)) == 0).with_inferred_types()
    columns = [(text, below.iloc[:, position]) for position, text in enumerate(first) if text]
    odd = [(text, cells) for text, cells in columns if not _could_be_data(text, cells)]
    is_header = (
        (len(first) > 2 and first == [str(number) for number in range(len(first))] and not grid.is_typed)
        or contains_anchor([text for text, _ in odd], grid.headers)
        or any(_is_title_above_figures(text, cells.iloc[:SAMPLE_ROWS]) for text, cells in odd)
        or (len(odd) == len(columns) and any(2 * cells.nunique() <= len(cells) > 0 for _, cells in odd))
    )
    if is_header:
        raise VerifairError(
            "bad-data",
            f"{grid.name}, {grid.place(0)}: this looks like a header or a title, and not like a person",
            "--columns is for a file that has no header; leave it out, or remove that row",
        )
    return grid


def _is_figure(text: str) -> bool:
    return amount_in(text) is not None or looks_like_a_date(text)


def _could_be_data(text: str, cells: Iterable[object]) -> bool:
    """Return whether a cell could be one of a column's values."""
    return _is_figure(text) or is_marker(text) or any(str(cell).strip() == text for cell in cells)


def _is_title_above_figures(text: str, cells: Iterable[object]) -> bool:
    """Return whether a cell is a word that stands above numbers or dates."""
    given = [each for each in (str(cell).strip() for cell in cells) if not is_marker(each)]
    return bool(given) and not _could_be_data(text, ()) and all(map(_is_figure, given))
