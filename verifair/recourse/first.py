"""A good first answer, which bounds the region that has to be searched, and a tidy last one."""

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from verifair.ir.passes.vectorized import column, evaluate_columns
from verifair.ir.terms.limits import TooLarge
from verifair.ir.terms.term import Assignment, Term
from verifair.recourse.bracket import Bracket
from verifair.recourse.levers import Lever

_NEIGHBORS = 24
_SHARES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
_ROUNDS = 4


def _try_all(bracket: Bracket, points: list[Assignment]) -> bool:
    """Whether one of them is a better answer. A model is asked about all at once."""
    problem, before = bracket.problem, bracket.upper
    if not points:
        return False
    columns = {
        lever.variable: column((point[lever.variable] for point in points), lever.variable.sort)
        for lever in problem.levers
    }
    try:
        met = np.broadcast_to(evaluate_columns(problem.goal, columns, problem.terms.deadline), len(points))
        costs = problem.costs(columns)
    except (TooLarge, OverflowError):
        return False
    if met.any():
        bracket.offer(points[int(np.where(met, costs, np.inf).argmin())], is_checked=True)
    return bracket.upper < before


def _part_way(lever: Lever, end: Any, share: float) -> Any:
    if lever.values is not None or share == 1:
        return end if share >= 0.5 else lever.own
    step = (end - lever.own) * share
    return lever.own + (round(step) if lever.variable.sort is int else step)


def _ends(lever: Lever) -> list[Any]:
    if lever.values is not None:
        return list(range(min(len(lever.values), 64)))
    reach = lever.variable.sort(math.ceil(2 * min(max(lever.scale, abs(lever.own)), 1e307)))
    ends = max(lever.variable.range.lo, lever.own - reach), min(lever.variable.range.hi, lever.own + reach)
    return [_part_way(lever, end, share) for end in ends for share in (0.01, 0.03, *_SHARES[1:], 1)]


def guess(bracket: Bracket, examples: Mapping[Term, Any]) -> None:
    """Tries each lever alone, and the way toward the nearest people who got the favorable outcome."""
    problem, start = bracket.problem, bracket.problem.start
    points = [
        start | {lever.variable: end} for lever in problem.levers for end in dict.fromkeys(_ends(lever))
    ]
    for row in np.argsort(problem.costs(examples))[:_NEIGHBORS]:
        points += [
            {
                lever.variable: _part_way(lever, examples[lever.variable].item(row), share)
                for lever in problem.levers
            }
            for share in (0.25, 0.5, 0.75, 1)
        ]
    _try_all(bracket, points)
    pull_back(bracket)


def pull_back(bracket: Bracket) -> None:
    """Undoes as much of the answer as it can do without."""
    for _ in range(_ROUNDS):
        if (best := bracket.best) is None:
            return
        moved = sorted(
            (lever for lever in bracket.problem.levers if best[lever.variable] != lever.own),
            key=lambda lever: float(lever.distances(best[lever.variable])),
        )
        groups = [*([lever] for lever in moved), *(moved[:count] for count in range(2, len(moved) + 1))]
        shares = _SHARES if len(moved) < 12 else _SHARES[::5]
        points = [
            best | {lever.variable: _part_way(lever, best[lever.variable], share) for lever in group}
            for group in groups
            for share in shares
        ]
        if not _try_all(bracket, points):
            return


def tidied(bracket: Bracket) -> list[Assignment]:
    """The answer with its doubles rounded outward, at almost no cost. The shortest comes first."""
    problem, best = bracket.problem, cast(dict[Term, Any], bracket.best)
    moved = [
        lever
        for lever in problem.levers
        if lever.variable.sort is float and best[lever.variable] != lever.own
    ]
    room = (min(bracket.lower, bracket.upper) if bracket.is_settled else bracket.upper) + bracket.slack
    found = []
    for digits in range(-3, 13) if moved else ():
        point = best | {lever.variable: _outward(lever, best[lever.variable], digits) for lever in moved}
        is_close = all(
            abs(point[lever.variable] - best[lever.variable]) < 1e-4 * lever.scale for lever in moved
        )
        if (
            is_close
            and all(lever.variable.range.spans(point[lever.variable]) for lever in moved)
            and problem.cost(point) <= room
        ):
            found.append(point)
    return [*found[:3], best]


def _outward(lever: Lever, value: Any, digits: int) -> float:
    nearest, way = round(value, digits), math.copysign(1, value - lever.own)
    return float(nearest if (nearest - value) * way >= 0 else round(nearest + way * 10.0**-digits, digits))
