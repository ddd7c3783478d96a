"""What is known of the cheapest change, as the search goes on."""

import math

from verifair.ir.passes.evaluate import Predicate
from verifair.ir.terms.term import Assignment
from verifair.recourse.problem import Problem
from verifair.runtime.notes import Reason
from verifair.solve.cubes import depends_on_sum_order

# Among doubles there is always one more just below, and a model's rounding hides the last digits.
TOLERANCE = 1e-5


class Bracket:
    """Nothing costs less than `lower`, and `best` is an answer that costs `upper`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.best: Assignment | None = None
        self.lower, self.upper = 0.0, math.inf
        self.method = "search"
        self.reason: Reason | None = None
        self._goal = Predicate(problem.goal)
        has_floats = any(
            mutable.variable.sort is float or float in map(type, mutable.values or ())
            for mutable in problem.levers
        )
        self._tolerance = TOLERANCE if has_floats or depends_on_sum_order(problem.goal) else 1e-13

    @property
    def slack(self) -> float:
        return self._tolerance * max(self.upper, 0.1) if self.best is not None else 0.0

    @property
    def is_settled(self) -> bool:
        return self.lower >= self.upper - self.slack

    def offer(self, point: Assignment, is_checked: bool = False) -> bool:
        """Whether the point meets the goal. It is kept if it is also the cheapest so far."""
        start = self.problem.start
        point = {variable: point.get(variable, own) for variable, own in start.items()}
        if not all(variable.range.spans(value) for variable, value in point.items()):
            return False
        if not (is_checked or self._goal.holds(point)):
            return False
        if (cost := self.problem.cost(point)) < self.upper:
            self.best, self.upper = point, cost
        return True

    def rule_out(self, below: float, method: str) -> None:
        if below > self.lower:
            self.lower, self.method = below, method
