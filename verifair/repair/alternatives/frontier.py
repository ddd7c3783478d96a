"""The trade between accuracy and parity that a search found, as figures, as text and as a picture."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from verifair.files import pictures
from verifair.results.page import Page, Piece
from verifair.results.serialization import group_name, jsonable

_WIDTH, _HEIGHT = 56, 9  # of the chart, in characters
_MAX_GROUP_COLUMNS = 4  # with more groups, the text gives the rates of two models only
_MARKS = {"original": "o", "chosen": "*", "alternative": "."}
_STYLES = {"original": "bold red", "chosen": "bold green", "alternative": ""}


@dataclass(frozen=True)
class GroupRate:
    """The share of a group's held-out rows that get the favorable outcome. It is None if there are none."""

    secret: dict[str, Any]
    rate: float | None


@dataclass(frozen=True)
class FrontierPoint:
    """One model on the held-out rows. `role` is "original", "chosen" or "alternative"."""

    role: str
    accuracy: float
    selected: float
    parity_ratio: float | None
    metrics: dict[str, float | None]  # those that the requirements read
    meets: bool  # whether the requirements hold on these rows
    groups: tuple[GroupRate, ...]

    def report(self) -> dict[str, Any]:
        """Return the point as it appears in the JSON."""
        groups = [{"secret": jsonable(each.secret), "rate": each.rate} for each in self.groups]
        return vars(self) | {"groups": groups}


def _axis(points: Sequence[FrontierPoint]) -> tuple[str, list[tuple[float, FrontierPoint]]]:
    """Return the first metric that varies, and each point that has it with its value."""
    names = [name for name in points[0].metrics if name.endswith(("_ratio", "_difference"))]
    values = ((point.metrics[names[0]] if names else point.parity_ratio, point) for point in points)
    return (*names, "parity_ratio")[0], [(value, point) for value, point in values if value is not None]


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def add_frontier(page: Page, points: Sequence[FrontierPoint]) -> None:
    """Add the table of the frontier, and its chart."""
    groups = [group_name(group.secret) for group in points[0].groups]
    shown = len(groups) if len(groups) <= _MAX_GROUP_COLUMNS else 0
    rows: list[list[Piece]] = [["", *points[0].metrics, "accuracy", "selected", *groups[:shown], ""]]
    for point in points:
        figures = ("-" if value is None else f"{value:.3f}" for value in point.metrics.values())
        shares = [point.accuracy, point.selected, *(group.rate for group in point.groups[:shown])]
        role = "" if point.role == "alternative" else point.role
        rows.append(
            [(role, _STYLES[point.role]), *figures, *map(_share, shares), "meets it" if point.meets else ""]
        )
    page.table(rows)
    if not shown:
        named = [point for point in points if point.role != "alternative"]
        rates = zip(groups, *([_share(group.rate) for group in point.groups] for point in named), strict=True)
        page.add()
        page.table([["selected", *(point.role for point in named)], *rates])
    _add_chart(page, points)


def _add_chart(page: Page, points: Sequence[FrontierPoint]) -> None:
    name, placed = _axis(points)
    across, up = [value for value, _ in placed], [point.accuracy for _, point in placed]
    if len(set(across)) < 2:
        return
    left, right, low, high = min(across), max(across), min(up), max(up)
    cells: list[list[Piece]] = [[" "] * _WIDTH for _ in range(_HEIGHT)]
    for value, point in sorted(placed, key=lambda each: each[1].role != "alternative"):
        row = round((high - point.accuracy) / ((high - low) or 1) * (_HEIGHT - 1))
        cells[row][round((value - left) / (right - left) * (_WIDTH - 1))] = (
            _MARKS[point.role],
            _STYLES[point.role],
        )
    page.add()
    page.add("  accuracy")
    for row, pieces in enumerate(cells):
        label = {0: _share(high), _HEIGHT - 1: _share(low)}.get(row, "")
        page.add(f"{label:>9} |", *pieces)
    page.add(f"{'+':>11}{'-' * _WIDTH}")
    page.add(f"{'':11}{left:.2f}{name:^{_WIDTH - 8}}{right:.2f}")
    roles = {point.role for _, point in placed}
    page.add(" " * 11 + "   ".join(f"{mark} {role}" for role, mark in _MARKS.items() if role in roles))


def draw_frontier(points: Sequence[FrontierPoint], path: str | os.PathLike[str]) -> None:
    """Write the chart as a picture."""
    name, placed = _axis(points)
    figure = pictures.new_figure(6, 4)
    axes = figure.subplots()
    looks: dict[str, dict[str, Any]] = {
        "alternative": {"color": "gray", "marker": "."},
        "original": {"color": pictures.ORANGE, "marker": "o", "linestyle": ""},
        "chosen": {"color": pictures.BLUE, "marker": "*", "markersize": 14, "linestyle": ""},
    }
    for role, look in looks.items():
        if own := sorted((value, 100 * point.accuracy) for value, point in placed if point.role == role):
            axes.plot(*zip(*own, strict=True), label=role, **look)
    axes.set(
        xlabel=name.replace("_", " "), ylabel="accuracy (%)", title="On rows that the search did not see"
    )
    axes.legend()
    pictures.save(figure, path)
