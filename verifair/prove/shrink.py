"""Moves a witness toward ordinary, round values, while it stays a witness."""

import itertools
from typing import Any

from verifair.ir.passes.evaluate import Predicate
from verifair.ir.terms.term import Assignment, Term, models_in
from verifair.runtime.deadline import Deadline
from verifair.solve.search.candidates import (
    default_value,
    fill_missing_inputs,
    is_in_domain,
    roundings,
    significant_digits,
)

_MAX_WORK = 400_000  # operator evaluations
_SMALL = (0, 1, 2, 5, 10, 20, 50, 100, 1000, 10**4, 10**5, 10**6, -1, -10)


def shrink(goal: Term, witness: Assignment, deadline: Deadline) -> Assignment:
    """Return a simpler input that still meets the goal, without the variables that the goal does not read."""
    predicate = Predicate(goal)
    point = fill_missing_inputs(witness, predicate.variables)
    tries, has_models = _MAX_WORK // predicate.size, bool(models_in(goal))
    for _ in range(3):
        before = point
        for variable in predicate.variables:
            values = _simpler_values(variable, point[variable])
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
    """Return the first value that meets the goal, as a list of at most one.

    All values are tried in one batch, since each call of a model is slow.
    """
    from verifair.ir.passes.vectorized import column, evaluate_columns

    columns = {
        v: column(values if v is variable else [value] * len(values), v.sort) for v, value in point.items()
    }
    return list(itertools.compress(values, evaluate_columns(goal, columns, Deadline())))[:1]


def _simpler_values(variable: Term, current: Any) -> list[Any]:
    """Return the values that are simpler than the current one, simplest first."""
    usual = default_value(variable)
    if variable.range.choices is not None:
        return list(variable.range.choices[: [*map(repr, variable.range.choices)].index(repr(current))][:8])
    if current == usual or variable.sort in (bool, str):
        return [] if current == usual else [usual]

    def complexity(value: Any) -> tuple[bool, bool, int, Any]:
        extreme = value != 0 and not 1e-4 < abs(value) < 1e9
        return extreme, value < 0, significant_digits(value), abs(value - usual)

    values = [usual, *map(variable.sort, _SMALL), *roundings(current), *roundings(-current)]
    simpler = {
        value for value in values if is_in_domain(variable, value) and complexity(value) < complexity(current)
    }
    return sorted(simpler, key=lambda value: (value != usual, complexity(value), value))
