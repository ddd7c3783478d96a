"""Lays out the bar charts of a report. The template draws them."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from verifair.report.figures.breakdowns import single_breakdowns
from verifair.report.figures.impact import Impact, impacts_of, range_of, rate_of, reference_of
from verifair.report.records import EvidenceRecord
from verifair.report.words.values import FOUR_FIFTHS

_AXIS_ENDS = (0.001, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)
_BARS_ON_FIRST_PAGE = 9
_PANELS_ON_FIRST_PAGE = 3


class Panel(NamedTuple):
    """The bars of one secret's groups."""

    name: str
    bars: list[Impact]
    line: float | None  # four fifths of the reference's rate
    left_out: int = 0  # groups that have no bar, for lack of room


class Chart(NamedTuple):
    """Panels that share one axis."""

    panels: list[Panel]
    end: float  # the rate at which the axis ends


def chart_of(figures: Mapping[str, Any]) -> Chart:
    """Return the chart of all groups of one table, with the highest rate first."""
    return _chart([_panel("", figures, len(figures["groups"]))])


def first_chart(measure: EvidenceRecord) -> Chart:
    """Return the chart of the first page. It has a panel for each secret, and no more bars than fit."""
    tables = single_breakdowns(measure)[:_PANELS_ON_FIRST_PAGE]
    room, panels = _BARS_ON_FIRST_PAGE, {}
    by_size = sorted(tables, key=lambda table: len(table[1]["groups"]))
    for done, (name, figures) in enumerate(by_size):
        panels[name] = _panel(name, figures, room // (len(tables) - done))
        room -= len(panels[name].bars)
    return _chart([panels[name] for name, _ in tables])


def _panel(name: str, figures: Mapping[str, Any], room: int) -> Panel:
    """Return a panel with at most `room` bars: the reference, and the groups most surely behind."""
    found = [each for each in impacts_of(figures) if each.group["rate"]]
    kept = sorted(found, key=lambda each: (not each.is_reference, range_of(each.group)["upper"]))[:room]
    bars = sorted(kept, key=lambda each: (not each.is_reference, -rate_of(each.group)))
    if reference := reference_of(found):
        highest = rate_of(reference.group)
    else:
        highest = max((rate_of(each.group) for each in found), default=Fraction(0))
    return Panel(name, bars, float(FOUR_FIFTHS * highest) or None, len(found) - len(kept))


def _chart(panels: Sequence[Panel]) -> Chart:
    """Return the panels on an axis that ends low enough for rare outcomes to show."""
    highest = max((range_of(bar.group)["upper"] for panel in panels for bar in panel.bars), default=1)
    return Chart(list(panels), next((end for end in _AXIS_ENDS if highest <= end), 1.0))
