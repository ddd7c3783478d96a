"""Picks the groups and the inputs that a report shows of the proxies of one secret."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from verifair.report.records import EvidenceRecord
from verifair.report.words.conditions import condition_words
from verifair.report.words.values import amount_text

_MAX_DETAILED = 3  # groups of one secret that get a table of their inputs
_MAX_INPUTS = 8
_MAX_TELLING = 2  # inputs that are listed because they tell the group, however small their part

Figures = Mapping[str, Any]


class InputRows(NamedTuple):
    """The inputs that a table lists, and how many others there are, with the sum of their parts."""

    shown: list[Figures]
    others: int
    others_gap: float


def gap_text(result: EvidenceRecord, gap: float, signed: bool = True) -> str:
    """Return a gap in percentage points, or in the units of the score."""
    if result["score"] is not None:
        return amount_text(gap, signed)
    points = round(100 * gap, 1)
    return ("\N{MINUS SIGN}" if points < 0 else "+" if signed and points else "") + f"{abs(points):.1f}"


def auc_interval_text(interval: Figures) -> str:
    """Return the interval of an AUC in percent, rounded outward."""
    return f"{math.floor(100 * interval['lower'])}% to {math.ceil(100 * interval['upper'])}%"


def detailed_groups(result: EvidenceRecord) -> list[Figures]:
    """Return the groups whose inputs are listed: those behind, by their gap and their size together."""

    def urgency(group: Figures) -> tuple[bool, float]:
        return group["gap"] < 0, abs(group["gap"]) * math.sqrt(group["total"])

    explained = [group for group in result["groups"] if group["inputs"] and group["gap"] is not None]
    return sorted(explained, key=urgency, reverse=True)[:_MAX_DETAILED]


def main_driver(group: Figures) -> Figures | None:
    """Return the input with the largest part in the gap's own direction, if any has one."""
    parts = [each for each in group["inputs"] if (each["gap"] or 0) * (group["gap"] or 0) > 0]
    return max(parts, key=lambda each: abs(each["gap"]), default=None)


def most_telling(group: Figures) -> list[Figures]:
    """Return the inputs, other than the secret, that tell the group better than chance, the best first."""
    inputs = [each for each in group["inputs"] if not each["is_secret"] and is_beyond_chance(each)]
    return sorted(inputs, key=lambda each: -each["auc"])


def is_beyond_chance(figures: Figures) -> bool:
    return bool(figures["auc_interval"] and figures["auc_interval"]["lower"] > 0.5)


def input_rows(group: Figures) -> InputRows:
    """Return the inputs with the largest parts, and those that tell the group best."""
    inputs: Sequence[Figures] = group["inputs"]
    names = dict.fromkeys(each["name"] for each in (*most_telling(group)[:_MAX_TELLING], *inputs))
    kept = list(names)[: _MAX_INPUTS + (len(inputs) == _MAX_INPUTS + 1)]
    rest = [each["gap"] or 0 for each in inputs if each["name"] not in kept]
    return InputRows([each for each in inputs if each["name"] in kept], len(rest), math.fsum(rest))


def use_text(use: Figures) -> str:
    """Return a model's split in words. An expression of a program stays as it is written."""
    return condition_words(use["source"]) if use["kind"] == "split" else str(use["source"])
