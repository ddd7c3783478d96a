"""Sure bounds by splitting the space of draws into boxes, and evaluating the event on intervals.

Rounding is monotone, so doubles computed at the corners of a box bound those computed inside it. Each
evaluation also names the variable that is most to blame for a box being undecided, and where to cut it.
"""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from verifair.deadline import Deadline
from verifair.ir import ops
from verifair.ir.bounds import Bounds
from verifair.ir.laws import Laws, Normal
from verifair.ir.term import Term, cone

_BATCH = 2048
_SLACK = 1e-13  # relative; lets the same bounds hold over the reals, and for constants that are decimals
_TAIL = 8.0  # deviations; the mass beyond is within the error of the law
_RAW = np.inf  # in place of a cut: the term is a variable itself, so a threshold on it is the place to cut


class _Enclosure(NamedTuple):
    """Arrays over the boxes, or scalars. A condition is 0 to 0, 1 to 1, or undecided."""

    lo: Any
    hi: Any
    blame: Any = 0
    cut: Any = np.nan  # the last value of the lower half; NaN for the middle


def can_enclose(event: Term) -> bool:
    """Integers must be exact as doubles, and NaN has no place in an interval."""
    return all(
        not (term.range.nan or term.op.opaque or term.op is ops.BITAND)
        and (term.sort is not int or term.range.magnitude < 2**53)
        for term in cone([event])
    )


class Boxes:
    def __init__(self, event: Term, laws: Laws, deadline: Deadline) -> None:
        self._order = cone([event])
        self._variables = [term for term in self._order if term.op is ops.VAR]
        self._laws = [laws.get(variable) for variable in self._variables]
        self._deadline = deadline
        ends = np.array(
            [_first_ends(v, law) for v, law in zip(self._variables, self._laws, strict=True)], float
        )
        self._sizes = ends[:, 1] - ends[:, 0] + 1
        self._integer = np.array([law is None for law in self._laws])
        self._met = 0.0
        self._stuck = 0.0  # undecided, and too small to cut
        self._evaluated = 0
        # For each undecided box: its ends, its share of each variable, and what to cut next.
        self._open: list[Any] = []
        self._settle(ends[:, :1], ends[:, 1:], np.ones((len(ends), 1)))

    @property
    def bounds(self) -> Bounds:
        undecided = self._stuck + float(self._open[2].prod(axis=0).sum())
        share = Bounds(Fraction(self._met * (1 - 1e-9)), Fraction((self._met + undecided) * (1 + 1e-9)))
        error = 2 * self._evaluated * sum(law.error for law in self._laws if law)
        return Bounds(share.lo, share.hi, True, frozenset(["box splitting"])).widened(error).clipped()

    @property
    def is_finished(self) -> bool:
        return not len(self._open[3])

    def refine(self, rounds: int) -> None:
        for _ in range(rounds):
            if self.is_finished:
                return
            self._deadline.check()
            heaviest = np.argsort(-self._open[2].prod(axis=0), kind="stable")
            chosen = [array[..., heaviest[:_BATCH]] for array in self._open]
            self._open = [array[..., heaviest[_BATCH:]] for array in self._open]
            self._settle(*self._halves(*chosen))

    def _halves(self, lo: Any, hi: Any, shares: Any, blame: Any, cut: Any) -> tuple[Any, Any, Any]:
        boxes = np.arange(len(blame))
        first, last, integer = lo[blame, boxes], hi[blame, boxes], self._integer[blame]
        cut = np.where((first <= cut) & (cut < last), cut, first / 2 + last / 2)
        cut = np.where(integer, np.floor(cut), np.minimum(cut, np.nextafter(last, -np.inf)))
        after = np.where(integer, cut + 1, np.nextafter(cut, np.inf))
        halves = []
        for start, end in ((first, cut), (after, last)):
            half = lo.copy(), hi.copy(), shares.copy()
            half[0][blame, boxes], half[1][blame, boxes] = start, end
            half[2][blame, boxes] = self._shares(blame, start, end)
            halves.append(half)
        return tuple(np.concatenate(pair, axis=1) for pair in zip(*halves, strict=True))  # type: ignore[return-value]

    def _shares(self, variables: Any, start: Any, end: Any) -> Any:
        shares = (end - start + 1) / self._sizes[variables]
        for box in np.flatnonzero(~self._integer[variables]).tolist():
            law: Any = self._laws[variables[box]]
            shares[box] = max(0.0, law.cdf(float(end[box])) - law.cdf(float(start[box])))
        return shares

    def _settle(self, lo: Any, hi: Any, shares: Any) -> None:
        known = {v: _Enclosure(lo[index], hi[index], index, _RAW) for index, v in enumerate(self._variables)}
        with np.errstate(all="ignore"):
            for term in self._order:
                if term.is_const:
                    known[term] = _Enclosure(*[np.float64(term.value)] * 2)
                elif term.args:
                    known[term] = _enclose(term, [known[argument] for argument in term.args])
        mass = shares.prod(axis=0)
        surely, maybe, blame, cut = (np.broadcast_to(part, mass.shape) for part in known[self._order[-1]])
        boxes = np.arange(len(mass))
        undecided, divisible = surely < maybe, lo[blame, boxes] < hi[blame, boxes]
        self._evaluated += len(mass)
        self._met += float(mass[surely > 0].sum())
        self._stuck += float(mass[undecided & ~divisible].sum())
        kept = [array[..., undecided & divisible] for array in (lo, hi, shares, blame, cut)]
        self._open = (
            [np.concatenate(pair, axis=-1) for pair in zip(self._open, kept, strict=True)]
            if self._open
            else kept
        )


def _first_ends(variable: Term, law: object) -> tuple[Any, Any]:
    if isinstance(law, Normal):
        return law.mean - _TAIL * law.deviation, law.mean + _TAIL * law.deviation
    return variable.range.lo, variable.range.hi


def _either(first: Any, one: _Enclosure, other: _Enclosure) -> tuple[Any, Any]:
    return np.where(first, one.blame, other.blame), np.where(first, one.cut, other.cut)


def _enclose(term: Term, args: list[_Enclosure]) -> _Enclosure:
    op = term.op
    if op is ops.NOT:
        return args[0]._replace(lo=1 - args[0].hi, hi=1 - args[0].lo)
    if op in (ops.AND, ops.OR):
        (one, other), combine = args, np.minimum if op is ops.AND else np.maximum
        return _Enclosure(
            combine(one.lo, other.lo), combine(one.hi, other.hi), *_either(one.lo < one.hi, one, other)
        )
    if op is ops.ITE:
        test, then, otherwise = args
        holds, undecided = test.lo > 0, test.lo < test.hi
        taken = _Enclosure(*(np.where(holds, one, other) for one, other in zip(then, otherwise, strict=True)))
        lo, hi = (
            np.where(undecided, np.minimum(then.lo, otherwise.lo), taken.lo),
            np.where(undecided, np.maximum(then.hi, otherwise.hi), taken.hi),
        )
        return _Enclosure(lo, hi, *_either(undecided, test, taken))
    if op in ops.COMPARISONS:
        return _compared(term, *args)
    lo, hi = _ARITHMETIC[op](*args)
    if term.sort is float and op not in (ops.TO_FLOAT, ops.FNEG, ops.FABS):
        slack = np.where(lo < hi, _SLACK, 0.0)
        lo, hi = lo - np.abs(lo) * slack, hi + np.abs(hi) * slack
    if not (term.range.bounded and op in (ops.ADD, ops.FADD, ops.FNEG, ops.MUL, ops.FMUL)):
        # NaN means that the corners tell nothing, and the term's own range stands in.
        lo, hi = np.where(lo != lo, float(term.range.lo), lo), np.where(hi != hi, float(term.range.hi), hi)
    varying = [argument for argument, part in zip(args, term.args, strict=True) if not part.is_const]
    widest = functools.reduce(functools.partial(_wider, op not in (ops.ADD, ops.FADD)), varying)
    return _Enclosure(lo, hi, widest.blame, np.where(widest.cut == _RAW, np.nan, widest.cut))


def _wider(relative: bool, one: _Enclosure, other: _Enclosure) -> _Enclosure:
    sizes = [side.hi - side.lo for side in (one, other)]
    if relative:
        sizes = [
            size / (np.abs(side.lo) + np.abs(side.hi) + 1e-300)
            for size, side in zip(sizes, (one, other), strict=True)
        ]
    return _Enclosure(*(np.where(sizes[1] > sizes[0], b, a) for a, b in zip(one, other, strict=True)))


def _compared(term: Term, left: _Enclosure, right: _Enclosure) -> _Enclosure:
    if term.op is ops.EQ:
        surely, maybe = (
            (left.lo == right.hi) & (left.hi == right.lo),
            (left.lo <= right.hi) & (right.lo <= left.hi),
        )
    else:
        below = np.less if term.op is ops.FLT else np.less_equal
        surely, maybe = below(left.hi, right.lo), below(left.lo, right.hi)
    if term.args[1].is_const or term.args[0].is_const:
        subject, mark = (left, right.lo) if term.args[1].is_const else (right, left.lo)
        mark_goes_low = (term.op is not ops.FLT) == term.args[1].is_const
        if term.op is ops.EQ:
            mark_goes_low = mark < subject.hi
        place = np.where(mark_goes_low, mark, np.nextafter(mark, -np.inf))
    else:
        subject, place = _wider(False, left, right), np.nan
    return _Enclosure(
        surely * 1.0, maybe * 1.0, subject.blame, np.where(subject.cut == _RAW, place, subject.cut)
    )


def _at_corners(operation: Callable[[Any, Any], Any], divides: bool) -> Callable[..., tuple[Any, Any]]:
    def rule(left: _Enclosure, right: _Enclosure) -> tuple[Any, Any]:
        corners = [
            operation(a, b) for a in left[:2] for b in (right[:1] if right.lo is right.hi else right[:2])
        ]
        lo, hi = functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners)
        if not divides:
            return lo, hi
        by_zero, through_zero = (right.lo == 0) & (right.hi == 0), (right.lo <= 0) & (right.hi >= 0)
        lo, hi = (np.where(by_zero, 0.0, np.where(through_zero, np.nan, end)) for end in (lo, hi))
        return lo, hi

    return rule


def _remainder(left: _Enclosure, right: _Enclosure) -> tuple[Any, Any]:
    same_turn = (right.lo == right.hi) & ((right.lo == 0) | (left.lo // right.lo == left.hi // right.lo))
    lo, hi = (np.where(same_turn, np.where(right.lo == 0, 0.0, end % right.lo), np.nan) for end in left[:2])
    return lo, hi


def _sum(*parts: _Enclosure) -> tuple[Any, Any]:
    if len(parts) == 2:
        return parts[0].lo + parts[1].lo, parts[0].hi + parts[1].hi
    # Partial sums may pass 2**53, where doubles would round. Machine integers may wrap, and recover.
    lo, hi = (sum(np.asarray(part[end]).astype(np.int64) for part in parts) * 1.0 for end in (0, 1))
    return lo, hi


def _rounded(rounding: Callable[[Any], Any]) -> Callable[..., tuple[Any, Any]]:
    return lambda number: (rounding(number.lo), rounding(number.hi))


_ARITHMETIC: dict[ops.Op, Callable[..., tuple[Any, Any]]] = {
    ops.ADD: _sum,
    ops.FADD: _sum,
    ops.MUL: _at_corners(np.multiply, False),
    ops.FMUL: _at_corners(np.multiply, False),
    ops.FDIV: _at_corners(np.divide, True),
    ops.RATIO: _at_corners(np.divide, True),
    ops.FLOORDIV: _at_corners(np.floor_divide, True),
    ops.MOD: _remainder,
    ops.TO_FLOAT: lambda number: number[:2],
    ops.FLOOR: _rounded(np.floor),
    ops.ROUND: _rounded(np.rint),
    ops.FNEG: lambda number: (-number.hi, -number.lo),
    ops.FABS: lambda x: (np.maximum(np.maximum(x.lo, -x.hi), 0), np.maximum(-x.lo, x.hi)),
    ops.FSQRT: _rounded(lambda end: np.sqrt(np.maximum(end, 0))),
}
