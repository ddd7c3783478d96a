"""Evaluates terms on one input, by the operators' own definitions."""

from collections.abc import Iterable, Mapping
from typing import Any

from verifair.ir.terms import ops
from verifair.ir.terms.limits import TooLarge
from verifair.ir.terms.ops import Scalar
from verifair.ir.terms.term import Term, cone

MODEL_COST = 3_000  # of one call of `predict`, in operators


class Evaluator:
    """Evaluates some terms again and again. `size` is the cost of one evaluation, in operators."""

    def __init__(self, roots: Iterable[Term]) -> None:
        order = cone(roots)
        self.size = len(order) + MODEL_COST * sum(term.op.model is not None for term in order)
        self.variables = [term for term in order if term.op is ops.VAR]
        self._constants = {term: term.value for term in order if term.is_const}
        self._steps = [(term, term.op.meaning, term.args) for term in order if term.args]

    def __call__(self, assignment: Mapping[Term, Scalar]) -> dict[Term, Any]:
        """Return the value of every term under the roots."""
        values = {**self._constants, **assignment}
        value_of = values.__getitem__
        for term, meaning, args in self._steps:
            values[term] = meaning(*map(value_of, args))
        return values


class Predicate(Evaluator):
    """An evaluator for one condition."""

    def __init__(self, condition: Term) -> None:
        super().__init__([condition])
        self.condition = condition

    def holds(self, assignment: Mapping[Term, Scalar]) -> bool:
        """Return whether the condition is true on an input, and False if a value grows too large."""
        try:
            return bool(self(assignment)[self.condition])
        except TooLarge:
            return False
