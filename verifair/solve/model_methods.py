"""The methods that the decider tries on a condition that reads trained models."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from verifair.ir.models.composition import Composition
from verifair.ir.models.ensemble import Ensemble
from verifair.ir.models.network import Network
from verifair.ir.passes.evaluate import Predicate
from verifair.ir.terms.term import Assignment, Term, models_in, variables
from verifair.solve.answer import GIVEN_UP, Answer, Procedure, ruled_out
from verifair.solve.compositions import some_member_differs, within_bounds
from verifair.solve.cubes import depends_on_sum_order, has_opaque_features, output_of, reads_model
from verifair.solve.networks.cases import score_cases
from verifair.solve.networks.exact_scores import Relaxation
from verifair.solve.networks.gradient_search import GradientSearch
from verifair.solve.networks.refutation import NetworkSearch
from verifair.solve.proofs import MethodCode
from verifair.solve.search.boundaries import BoundarySearch
from verifair.solve.search.candidates import fill_missing_inputs
from verifair.solve.search.intervals import IntervalSearch
from verifair.solve.search.random_trials import wide_search
from verifair.solve.trees.search import TreeSearch

if TYPE_CHECKING:
    from verifair.solve.decide import Decider

_FIRST_ROWS, _FEW_ROWS, _MANY_ROWS = 32, 256, 8192
_ANY_ORDER = "{}, for every order of the sums"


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
    is_only_called = any(output_of(term).scorer is None for term in models_in(goal))
    # Each row on which such a model or a step raises costs a call of its own.
    if is_only_called or has_opaque_features(goal):
        yield functools.partial(search, _FIRST_ROWS)
    if models_in(goal):
        yield functools.partial(search, _MANY_ROWS)
    gradients = None
    if reads_model(goal, Network) and "search" in decider.techniques:
        gradients = GradientSearch(terms, goal, score_cases(terms, goal), decider.seed)
        yield gradients.first_round
    if reads_model(goal, Network) and "arithmetic" in decider.techniques:
        yield NetworkSearch(decider, goal)
    has_members = reads_model(goal, Composition)
    if (has_members or is_only_called or has_opaque_features(goal)) and "search" in decider.techniques:
        yield BoundarySearch(goal, decider.seed, terms.deadline)
    if not depends_on_sum_order(goal):  # evaluation shows only one order, and so would prove nothing
        yield from decider.methods(goal)
    elif has_members:
        yield from _composition_methods(decider, goal)
    elif not has_trees:
        for tight in (False, True):
            for method in decider.methods(Relaxation(terms, tight).rewrite(goal), goal):
                yield _with_witness_check(method, goal, None if tight else "network-relaxation", _ANY_ORDER)
    if gradients:
        yield gradients


def leaves_one_row(goal: Term, fixed: Assignment) -> bool:
    """Return whether fixing these variables fixes every input of a model that may add in any order.

    The call would then become the constant that one order gives, and a batch may be added in another.
    """
    calls = (term for term in models_in(goal) if depends_on_sum_order(term))
    return any(all(variable in fixed for variable in variables([call])) for call in calls)


def _composition_methods(decider: "Decider", goal: Term) -> Iterator[Procedure]:
    """Yield the methods for a goal that reads a composed model whose members are not all trees."""
    terms = decider.terms
    if (weaker := some_member_differs(terms, goal)) is not None and reads_model(weaker, Ensemble):
        trees = TreeSearch(terms, weaker, lambda rest: decider.find(rest, rounds=2))
        yield _with_witness_check(trees, goal, "member-bounds", "{}, for each member")
    if not depends_on_sum_order(bounded := within_bounds(terms, goal)):
        for method in decider.limited_to(decider.techniques & {"enumeration"}).methods(bounded, goal):
            yield _with_witness_check(method, goal, "member-bounds", _ANY_ORDER)
    yield _with_witness_check(IntervalSearch(terms, goal), goal, "member-bounds", _ANY_ORDER)


def _with_witness_check(method: Procedure, goal: Term, code: MethodCode | None, name: str) -> Procedure:
    """Wrap a method that works on a rewritten goal, so that its answers hold of the real one.

    A witness is kept only if the real goal holds on it, and `impossible` only if there is a `code` for the
    proof, which says that the rewritten goal admits every real run. `name` is formatted with the method's.
    """

    def checked(seconds: float) -> Answer | None:
        answer = method(seconds)
        if answer is None or answer.status == "unknown":
            return answer
        if answer.assignment is None:
            return ruled_out(code, name.format(answer.method)) if code else GIVEN_UP
        point = fill_missing_inputs(answer.assignment, variables([goal]))
        return answer._replace(assignment=point) if Predicate(goal).holds(point) else GIVEN_UP

    return checked
