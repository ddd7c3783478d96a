"""Short text for exact costs and points."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from verifair.results.page import shortened

MAX_SHOWN = 12
_SHORT = 14  # characters of a fraction


def cost_text(cost: Fraction | None, is_squared: bool) -> str:
    if cost is None:
        return "no recourse"
    root = Fraction(math.isqrt(cost.numerator), math.isqrt(cost.denominator))
    if is_squared and root**2 != cost:
        return f"sqrt({cost})" if len(str(cost)) <= _SHORT else f"{math.sqrt(cost):.6g}..."
    return _number(root if is_squared else cost)


def _number(number: Fraction) -> str:
    if 10**6 % number.denominator == 0 and number.denominator > 4:
        return f"{float(number):.12g}"
    return str(number) if len(str(number)) <= _SHORT else f"{float(number):.6g}..."


def point_text(point: Sequence[Any]) -> str:
    return shortened(f"({', '.join(_number(Fraction(number)) for number in point)})", 60)


def points_text(points: Sequence[Sequence[Any]]) -> str:
    return (
        " ".join(map(point_text, points[:MAX_SHOWN]))
        + (f" and {len(points) - MAX_SHOWN} more" if len(points) > MAX_SHOWN else "")
        or "none"
    )
