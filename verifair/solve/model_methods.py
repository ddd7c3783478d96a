"""The methods that the decider tries on a condition that reads trained models."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from verifair.ir.models.ensemble import Ensemble
from verifair.ir.passes.evaluate import Predicate
from verifair.ir.terms.term import Term, models_in, variables
from verifair.solve.answer import GIVEN_UP, Answer, Procedure, ruled_out
from verifair.solve.cubes import depends_on_sum_order, reads_model
from verifair.solve.networks.exact_scores import Relaxation
from verifair.solve.search.candidates import fill_missing_inputs
from verifair.solve.search.random_trials import wide_search
from verifair.solve.trees.search import TreeSearch

if TYPE_CHECKING:
    from verifair.solve.decide import Decider

_FEW_ROWS, _MANY_ROWS = 256, 8192


def model_methods(decider: "Decider", goal: Term) -> Iterator[Procedure]:
    """Yield the methods to try on a goal that reads models, cheapest first."""
    terms = decider.terms

    def search(rows: int, seconds: float) -> Answer:
        point = (
            wide_search(goal, decider.seed, terms.deadline, rows) if "search" in decider.techniques else None
        )
        return GIVEN_UP if point is None else Answer("found", "search", point)

    has_trees = reads_model(goal, Ensemble)
    if has_trees:
        yield functools.partial(search, _FEW_ROWS)
        decider.progress("bounding the trees")
        yield TreeSearch(terms, goal, lambda rest: decider.find(rest, rounds=2))
    if models_in(goal):
        yield functools.partial(search, _MANY_ROWS)
    if not depends_on_sum_order(goal):  # evaluation shows only one order, and so would prove nothing
        yield from decider.methods(goal)
    elif not has_trees:
        for tight in (False, True):
            for method in decider.methods(Relaxation(terms, tight).rewrite(goal), goal):
                yield _with_witness_check(method, goal, proves=not tight)


def _with_witness_check(method: Procedure, goal: Term, proves: bool) -> Procedure:
    """Wrap a method that works on a rewritten goal, so that its answers hold of the real one.

    A witness is kept only if the real goal holds on it, and `impossible` only if `proves` says that the
    rewritten goal admits every real run.
    """

    def checked(seconds: float) -> Answer | None:
        answer = method(seconds)
        if answer is None or answer.status == "unknown":
            return answer
        if answer.assignment is None:
            method_name = f"{answer.method}, for every order of the sums"
            return ruled_out("network-relaxation", method_name) if proves else GIVEN_UP
        point = fill_missing_inputs(answer.assignment, variables([goal]))
        return answer._replace(assignment=point) if Predicate(goal).holds(point) else GIVEN_UP

    return checked
