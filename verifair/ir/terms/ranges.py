"""Sure bounds on the value of a term, computed from those of its arguments."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from verifair.ir.terms import ops
from verifair.ir.terms.ops import Op, Scalar

INF = math.inf
_MAX_CHOICES = 64
_WIDEST = 1 << 2048  # beyond every double; wider bounds would only cost time


class Range(NamedTuple):
    """Bounds on a value: `lo <= value <= hi`, unless it is NaN. An unbounded integer has an infinite end."""

    lo: Any = -INF
    hi: Any = INF
    nan: bool = False
    choices: tuple[Any, ...] | None = None  # all the possible values, where they are known

    @property
    def bounded(self) -> bool:
        """Whether both ends are finite."""
        return bool(self.lo != -INF and self.hi != INF)

    @property
    def finite(self) -> bool:
        """Whether the value is never infinite and never NaN."""
        return self.bounded and not self.nan

    @property
    def magnitude(self) -> Any:
        """The largest absolute value."""
        return max(-self.lo, self.hi)

    def spans(self, number: Any) -> bool:
        """Return whether a number lies between the ends."""
        return bool(self.lo <= number <= self.hi)


ANY = Range()
ANY_FLOAT = Range(nan=True)


def of_values(values: tuple[Scalar, ...]) -> Range:
    """Return the range that holds just these values, which are of one sort."""
    if isinstance(values[0], str):
        return Range(choices=values)
    numbers = [value for value in values if value == value]
    return Range(min(numbers, default=-INF), max(numbers, default=INF), len(numbers) < len(values), values)


def of_application(op: Op, sort: type, arguments: list[Range]) -> Range:
    """Return the range of an operator's result, given the ranges of its arguments."""
    if sort is bool:
        return ANY
    if op is ops.ITE:
        return _union(sort, *arguments[1:])
    if not op.opaque:
        return _RULES[op](*arguments)
    return op.bounds(*arguments) if op.bounds else ANY_FLOAT if sort is float else ANY


def _union(sort: type, left: Range, right: Range) -> Range:
    for one, other in ((left, right), (right, left)) if sort is float else ():
        if one.nan and one.choices and len(one.choices) == 1:  # NaN alone has no ends
            return Range(other.lo, other.hi, True)
    if sort is not str:
        return Range(min(left.lo, right.lo), max(left.hi, right.hi), left.nan or right.nan)
    if left.choices is None or right.choices is None:
        return ANY
    choices = tuple(dict.fromkeys(left.choices + right.choices))
    return Range(choices=choices) if len(choices) <= _MAX_CHOICES else ANY


def _integers(lo: Any, hi: Any) -> Range:
    return Range(-INF if lo < -_WIDEST else min(lo, _WIDEST), INF if hi > _WIDEST else max(hi, -_WIDEST))


def _add(*parts: Range) -> Range:
    lows, highs = [part.lo for part in parts], [part.hi for part in parts]
    return _integers(-INF if -INF in lows else sum(lows), INF if INF in highs else sum(highs))


def _times(left: Any, right: Any) -> Any:
    """Return the product of two ends of integer ranges, where zero times infinity is zero."""
    if left == 0 or right == 0:
        return 0
    if isinstance(left, float) or isinstance(right, float):
        return INF if (left > 0) == (right > 0) else -INF
    return left * right


def _mul(left: Range, right: Range) -> Range:
    corners = [_times(a, b) for a in left[:2] for b in right[:2]]
    return _integers(min(corners), max(corners))


def _nonzero_ends(divisor: Range) -> list[Any]:
    """Return the divisors at which a quotient has its extremes. It is monotone on each side of zero."""
    return [end for end in (divisor.lo, -1, 1, divisor.hi) if end != 0 and divisor.spans(end)]


def _floor_quotient(left: Any, right: Any) -> Any:
    if isinstance(left, float):
        return _times(left, right)
    if isinstance(right, float):
        return -1 if _times(left, right) < 0 else 0
    return left // right


def _floordiv(left: Range, right: Range) -> Range:
    corners = [_floor_quotient(a, b) for a in left[:2] for b in _nonzero_ends(right)]
    if right.spans(0):
        corners.append(0)
    return _integers(min(corners), max(corners))


def _mod(left: Range, right: Range) -> Range:
    hi = max(0, right.hi - 1)
    return Range(min(0, right.lo + 1), min(hi, left.hi) if left.lo >= 0 else hi)


def _bitand(left: Range, right: Range) -> Range:
    if caps := [side.hi for side in (left, right) if side.lo >= 0]:
        return Range(0, min(caps))
    if not (left.bounded and right.bounded):
        return ANY
    size = 1 << max(left.magnitude, right.magnitude).bit_length()
    return Range(-size, size)


def _to_float(number: Range) -> Range:
    lo, hi = (end if isinstance(end, float) else ops.to_float(end) for end in number[:2])
    return Range(lo, hi)


def _ratio(left: Range, right: Range) -> Range:
    corners = [0.0] if right.spans(0) or not right.bounded else []
    for a in left[:2]:
        for b in _nonzero_ends(right):
            if isinstance(a, float):
                corners.append(_times(a, b))
            elif not isinstance(b, float):
                corners.append(ops.RATIO.meaning(a, b))
    return Range(min(corners), max(corners))


def _to_integer(rounding: Callable[[float], int]) -> Callable[[Range], Range]:
    def rule(number: Range) -> Range:
        largest = math.nextafter(INF, 0)
        lo, hi = (rounding(max(-largest, min(largest, end))) for end in number[:2])
        return Range(lo, hi) if number.finite else Range(min(lo, 0), max(hi, 0))

    return rule


def _corners(op: Op, left: Range, right: Range, nan: bool) -> Range:
    """Return the range of a float operation from its results at the corners.

    Rounding is monotone, so the rounded results at the corners bound the rounded results inside.
    """
    nan = nan or left.nan or right.nan
    corners = [op.meaning(a, b) for a in left[:2] for b in right[:2]]
    if any(corner != corner for corner in corners):
        nonnegative = left.lo >= 0 and right.lo >= 0
        return Range(0.0 if nonnegative else -INF, INF, True)
    return Range(min(corners), max(corners), nan)


def _fmul(left: Range, right: Range) -> Range:
    nan = (left.spans(0) and not right.bounded) or (right.spans(0) and not left.bounded)
    return _corners(ops.FMUL, left, right, nan)


def _fdiv(left: Range, right: Range) -> Range:
    if not right.spans(0):
        return _corners(ops.FDIV, left, right, False)
    nan = left.nan or right.nan or not (left.bounded or right.bounded)
    return Range(0.0 if left.lo >= 0 and right.lo >= 0 else -INF, INF, nan)


def _fabs(number: Range) -> Range:
    return Range(max(number.lo, -number.hi, 0.0), number.magnitude, number.nan)


_RULES: dict[Op, Callable[..., Range]] = {
    ops.ADD: _add,
    ops.MUL: _mul,
    ops.FLOORDIV: _floordiv,
    ops.MOD: _mod,
    ops.BITAND: _bitand,
    ops.TO_FLOAT: _to_float,
    ops.RATIO: _ratio,
    ops.FLOOR: _to_integer(math.floor),
    ops.ROUND: _to_integer(round),
    ops.FADD: lambda left, right: _corners(ops.FADD, left, right, False),
    ops.FMUL: _fmul,
    ops.FDIV: _fdiv,
    ops.FNEG: lambda number: Range(-number.hi, -number.lo, number.nan),
    ops.FABS: _fabs,
    ops.FSQRT: lambda number: Range(ops.FSQRT.meaning(number.lo), ops.FSQRT.meaning(number.hi), number.nan),
}
