"""Writes values, shares, ratios and amounts. Intervals are rounded outward."""

import math
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from typing import Any

from verifair.results.estimate import Estimate, describe_estimate, estimate_from, interval_text
from verifair.results.serialization import short_text

FOUR_FIFTHS = Fraction(4, 5)


def plain_text(value: Any) -> str:
    """Return a value for display. Text is quoted only if it is empty, or has spaces at an end."""
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "missing"}[value]
    return value if isinstance(value, str) and value and value == value.strip() else short_text(value)


def people_text(count: int) -> str:
    """Return "1 person" or "1,200 people"."""
    return f"{count:,} {'person' if count == 1 else 'people'}"


def ratio_text(ratio: Any) -> str:
    """Return three decimals, which never pass for 0, four fifths or 1 unless the ratio is just that."""
    if 0 < ratio < 0.001:
        return f"{float(ratio):.1e}"
    if 0.799 < ratio < FOUR_FIFTHS:
        return "0.799"
    return "0.999" if 0.999 < ratio < 1 else f"{float(ratio):.3f}"


def ratio_interval(lower: float, upper: float | None) -> str:
    """Return the interval of a ratio with two decimals, rounded outward."""
    least = f"{math.floor(round(100 * lower, 9)) / 100:.2f}"
    return f"{least} or more" if upper is None else f"{least} to {math.ceil(round(100 * upper, 9)) / 100:.2f}"


def amount_text(number: float, signed: bool = False) -> str:
    """Return a price or a score with three significant digits, and all of its whole part."""
    text = f"{abs(number):,.0f}" if 99.95 <= abs(number) < 1e15 else f"{abs(number):.3g}"
    return ("\N{MINUS SIGN}" if number < 0 else "+" if signed and number else "") + text


def amount_interval(estimate: Mapping[str, Any], signed: bool = False) -> str:
    """Return the interval of a price or a score, rounded outward."""
    ends = []
    for end, rounding in ((estimate["lower"], ROUND_FLOOR), (estimate["upper"], ROUND_CEILING)):
        digits = max(3, len(f"{abs(end):.0f}"))
        ends.append(amount_text(float(Context(digits, rounding).create_decimal(repr(end))), signed))
    return " to ".join(ends)


def share_text(share: float) -> str:
    """Return a share as a percentage, which is 0% or 100% only if the share is."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def share_interval(estimate: Mapping[str, Any]) -> str:
    """Return the interval of a share, rounded outward to a tenth of a percent, or finer if it is small."""
    if estimate["upper"] < 0.01:
        return interval_text(Estimate(0, estimate["lower"], estimate["upper"], None, 1, ""), True, 2)
    ends = math.floor(round(1000 * estimate["lower"], 9)), math.ceil(round(1000 * estimate["upper"], 9))
    return " to ".join(f"{end / 10:g}%" for end in ends)


def estimate_text(estimate: Mapping[str, Any]) -> str:
    """Return a share for a sentence, with its guarantee unless it is exact."""
    figure, guarantee = describe_estimate(estimate_from(dict(estimate)))
    return figure if estimate["exact"] else f"about {figure} ({guarantee})"
