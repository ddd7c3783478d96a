"""Tells a check from which two groups to take its pair, so that the pair is typical of the effect."""

from collections.abc import Mapping, Sequence
from typing import Any

from verifair.fairness.result import Figures, MeasureResult
from verifair.ir.program.domains import literal
from verifair.report.figures.breakdowns import figures_for
from verifair.report.figures.swaps import typical_sides
from verifair.report.records import EvidenceRecord
from verifair.results.serialization import jsonable


def typical_conditions(
    measured: MeasureResult, record: EvidenceRecord, secrets: Sequence[str], bands: Sequence[str]
) -> tuple[str, str] | None:
    """Return a condition for the person who fares worse, and one for the other. `bands` are `--group`."""
    if not record["groups"] or (stored := figures_for(record, secrets)) is None:
        return None
    if (sides := typical_sides(stored)) is None:
        return None
    worse, better = (live_key(figures_by(measured, secrets), side) for side in sides)
    return _condition(worse, bands), _condition(better, bands)


def figures_by(measured: MeasureResult, secrets: Sequence[str]) -> Figures:
    """Return the figures by one secret, or by all of them."""
    return measured if tuple(secrets) == measured.secrets else measured.by_secret[secrets[0]]


def live_key(figures: Figures, stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the real values of the group that a record names, in which an enum's member is only a name."""
    return next(group.secret for group in figures.groups if jsonable(dict(group.secret)) == stored)


def _condition(key: Mapping[str, Any], bands: Sequence[str]) -> str:
    operands = {name: f"({name})" if name in bands else f"`{name}`" for name in key}
    return " and ".join(f"{operands[name]} == {literal(level)}" for name, level in key.items())
