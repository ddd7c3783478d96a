"""Rounds the bounds that come from data outward, so that they do not reveal anybody's own value."""

import math
import sys
from datetime import date
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

from verifair.ir.program.domains import Domain, Interval, Part, SteppedRange, union

_DIGITS = 2
_YEARS = range(1800, 2201)
_CODES = range(-999, 1000)
_MAX_CODES = 20


def round_outward(domain: Domain, expected: Domain | None) -> Domain:
    """Return the domain with each range rounded outward, to two significant digits or to whole years.

    No bound is moved across zero, or across a bound of `expected` that the data respects.
    """
    limits = expected.parts if expected else ()
    return union(
        _widened(part, limits) if isinstance(part, Interval | SteppedRange) else part for part in domain.parts
    )


def _widened(part: Interval | SteppedRange, limits: tuple[Part, ...]) -> Part:
    lo, hi = _rounded_ends(part)
    for limit in limits:
        is_alike = type(limit) is type(part) and getattr(limit, "places", 0) == getattr(part, "places", 0)
        if is_alike and isinstance(limit, Interval | SteppedRange):
            lo = max(lo, limit.lo) if limit.lo <= part.lo else lo
            hi = min(hi, limit.hi) if part.hi <= limit.hi else hi
    if isinstance(part, SteppedRange):
        return SteppedRange(part.kind, lo, hi, part.places)
    return Interval(part.sort).narrowed(lo, hi)


def _rounded_ends(part: Interval | SteppedRange) -> tuple[Any, Any]:
    lo, hi = part.lo, part.hi
    if isinstance(part, SteppedRange) and part.kind is date:
        return date(part.at(lo).year, 1, 1).toordinal(), date(part.at(hi).year, 12, 31).toordinal()
    if isinstance(part, Interval) and part.sort is float:
        low, high = float(_rounded(lo, ROUND_FLOOR)), float(_rounded(hi, ROUND_CEILING))
        return max(low, -sys.float_info.max), min(high, sys.float_info.max)
    if isinstance(part, Interval) and lo in _CODES and hi in _CODES and hi - lo < _MAX_CODES:
        return lo, hi  # a wider range would add categories that do not exist
    if isinstance(part, Interval) and lo in _YEARS and hi in _YEARS:
        return lo // 10 * 10, math.ceil(hi / 10) * 10  # two digits would leave only the century
    return int(_rounded(lo, ROUND_FLOOR)), int(_rounded(hi, ROUND_CEILING))


def _rounded(number: int | float, direction: str) -> Decimal:
    # Rounding the printed digits keeps 0.1 as it is. Converting back is monotone, so no value falls outside.
    return Context(_DIGITS, direction).create_decimal(repr(number))
