"""Moves a witness toward ordinary, round values, while it stays a witness."""

import itertools
from typing import Any

from verifair.ir.passes.evaluate import Predicate
from verifair.ir.terms.term import Assignment, Term, models_in
from verifair.runtime.deadline import Deadline
from verifair.solve.search.candidates import allows, completed, ordinary, roundings, significant_digits

_MAX_WORK = 400_000  # operator evaluations
_SMALL = (0, 1, 2, 5, 10, 20, 50, 100, 1000, 10**4, 10**5, 10**6, -1, -10)


def shrink(goal: Term, witness: Assignment, deadline: Deadline) -> Assignment:
    """Variables that the goal does not read are dropped, and so get ordinary values."""
    predicate = Predicate(goal)
    point = completed(witness, predicate.variables)
    tries, has_models = _MAX_WORK // predicate.size, bool(models_in(goal))
    for _ in range(3):
        before = point
        for variable in predicate.variables:
            values = _nicer(variable, point[variable])
            if has_models and len(values) > 1 and deadline.remaining():
                values = _first_that_works(goal, point, variable, values)
            for value in values:
                tries -= 1
                if tries < 0 or not deadline.remaining():
                    return point
                if predicate.holds(attempt := {**point, variable: value}):
                    point = attempt
                    break
        if point is before:
            break
    return point


def _first_that_works(goal: Term, point: Assignment, variable: Term, values: list[Any]) -> list[Any]:
    """A model is asked about all the values at once, since each call of it is slow."""
    from verifair.ir.passes.vectorized import column, evaluate_columns

    columns = {
        v: column(values if v is variable else [value] * len(values), v.sort) for v, value in point.items()
    }
    return list(itertools.compress(values, evaluate_columns(goal, columns, Deadline())))[:1]


def _nicer(variable: Term, current: Any) -> list[Any]:
    """Values that are nicer than the current one, the nicest first."""
    usual = ordinary(variable)
    if variable.range.choices is not None:
        return list(variable.range.choices[: [*map(repr, variable.range.choices)].index(repr(current))][:8])
    if current == usual or variable.sort in (bool, str):
        return [] if current == usual else [usual]

    def oddness(value: Any) -> tuple[bool, bool, int, Any]:
        extreme = value != 0 and not 1e-4 < abs(value) < 1e9
        return extreme, value < 0, significant_digits(value), abs(value - usual)

    values = [usual, *map(variable.sort, _SMALL), *roundings(current), *roundings(-current)]
    nicer = {value for value in values if allows(variable, value) and oddness(value) < oddness(current)}
    return sorted(nicer, key=lambda value: (value != usual, oddness(value), value))
