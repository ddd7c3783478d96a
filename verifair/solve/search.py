"""Looks for an input that meets a condition by trying many. Finding none shows nothing."""

from verifair.deadline import Deadline
from verifair.ir.evaluate import Predicate
from verifair.ir.limits import TooLarge
from verifair.ir.term import Assignment, Term, cone
from verifair.solve.candidates import Candidates, completed

_QUICK_WORK = 25_000  # operator evaluations
_WIDE_WORK = 20_000_000
_POOL = 256


def quick_search(goal: Term, seed: int) -> Assignment | None:
    """A few inputs, one at a time. It ends most searches before NumPy is imported."""
    predicate = Predicate(goal)
    candidates = Candidates(cone([goal]), seed)
    point = completed({}, predicate.variables)
    for _ in range(max(3, min(400, _QUICK_WORK // predicate.size))):
        if predicate.holds(point):
            return point
        point = {variable: candidates.draw(variable) for variable in predicate.variables}
    return None


def wide_search(goal: Term, seed: int, deadline: Deadline) -> Assignment | None:
    """Thousands of inputs at once, each variable drawn from a pool of its own."""
    import numpy as np

    from verifair.ir.vectorized import column, evaluate_columns

    predicate = Predicate(goal)
    candidates = Candidates(cone([goal]), seed)
    generator = np.random.default_rng(abs(seed))
    rows = max(256, min(8192, _WIDE_WORK // predicate.size))
    pool_size = max(16, min(_POOL, 20_000 // max(1, len(predicate.variables))))
    columns = {}
    for variable in predicate.variables:
        pool = column([candidates.draw(variable) for _ in range(pool_size)], variable.sort)
        columns[variable] = pool[generator.integers(0, pool_size, rows)]
    try:
        found = np.flatnonzero(evaluate_columns(goal, columns, deadline))
    except TooLarge:
        return None
    return {variable: values.item(found[0]) for variable, values in columns.items()} if len(found) else None


def search_near(goal: Term, start: Assignment, seed: int) -> Assignment | None:
    """Tries a solver's near miss with one variable changed at a time."""
    predicate = Predicate(goal)
    candidates = Candidates(cone([goal]), seed)
    point = start = completed(start, predicate.variables)
    for _ in range(max(1, min(200, _QUICK_WORK // predicate.size))):
        if predicate.holds(point):
            return point
        if start:
            variable = candidates.random.choice(predicate.variables)
            point = {**start, variable: candidates.nudge(variable, start[variable])}
    return None
