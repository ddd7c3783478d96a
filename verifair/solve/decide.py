"""Decides whether any input meets a condition, by the cheapest method that can tell."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, get_args

from verifair.ir.passes.evaluate import Predicate
from verifair.ir.passes.linear import normalize
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.limits import TooLarge
from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import Assignment, Term, cone, models_in, variables
from verifair.runtime.deadline import Deadline, Exhausted
from verifair.runtime.notes import Reason
from verifair.runtime.progress import Progress, quiet
from verifair.semantics.binding import substitute
from verifair.semantics.large_tables import expand_lookups
from verifair.solve.answer import GIVEN_UP, Answer, Procedure, ruled_out, undecided
from verifair.solve.chains import split_long_chain
from verifair.solve.proofs import CaseProof, MethodCode, Proof
from verifair.solve.search.candidates import fill_missing_inputs, is_in_domain
from verifair.solve.search.exhaustive import enumerate_inputs, enumeration_cost
from verifair.solve.search.random_trials import quick_search, search_near, wide_search
from verifair.solve.smt.bits import bit_precise_query
from verifair.solve.smt.process import SolverProcess
from verifair.solve.smt.query import Query
from verifair.solve.split import is_hard, is_nonlinear, split_small_variables

Technique = Literal["dependence", "search", "composition", "arithmetic", "enumeration", "bits"]
Rounds = float | Callable[[], float]
ALL_TECHNIQUES: frozenset[Technique] = frozenset(get_args(Technique))

_CHEAP_ENUMERATION = 1e8  # nanoseconds: less than starting a solver
_FIRST_TURN_SECONDS = 2.0  # for each method; each later round gives four times as much
_QUICK_FOR_Z3 = 60  # terms
_SLOW_FOR_Z3 = 1000  # terms; a table of dicts or objects still takes some for each row
_LARGE_GOAL, _FEW_INPUTS = 2000, 64
_CLAMP = 2**31
_MAX_MODEL_CASES = 12  # each is set up on its own, so beyond this the secret stays a variable


class Case(NamedTuple):
    """One case of a condition: the variables that are fixed, and the goal that remains."""

    fixed: Assignment
    goal: Term


@dataclass
class _OpenCase:
    """A case that is not decided yet, with the methods left to try and the reasons why others gave up."""

    case: Case
    methods: list[Procedure]
    reasons: list[Reason] = field(default_factory=list)


@dataclass(eq=False)
class Decider:
    """Decides conditions on the terms of one translation. `Resources.decider` makes one.

    `techniques` limits the methods, so that tests can check each on its own.
    """

    terms: Terms
    solver: SolverProcess
    seed: int = 0
    techniques: frozenset[Technique] = ALL_TECHNIQUES
    progress: Progress = quiet
    jobs: int = 1  # as for `--jobs`: the threads that bound networks
    expects_witness: bool = False  # whether a goal that comes with cases is more likely met than not

    def limited_to(self, techniques: frozenset[Technique]) -> "Decider":
        """Return a decider on the same terms that uses only these techniques."""
        return replace(self, techniques=techniques)

    def possible(self, goal: Term) -> bool:
        """Return False if a short attempt proves that no input meets the goal, and True otherwise."""
        return self.find(goal, rounds=1).status != "impossible"

    def find(
        self, goal: Term, cases: Callable[[], Sequence[Case]] | None = None, rounds: float = math.inf
    ) -> Answer:
        """Decide the goal as `refute` does, and return a proof as an `impossible` answer."""
        ending = self.refute(goal, cases, rounds)
        return Answer("impossible", str(ending)) if isinstance(ending, Proof) else ending

    def refute(
        self, goal: Term, cases: Callable[[], Sequence[Case]] | None = None, rounds: Rounds = math.inf
    ) -> Proof | Answer:
        """Return a proof that no input meets the goal, or else an answer that is `found` or `unknown`.

        `cases` may split the goal into easier ones, of which one can be met if the goal can. `rounds` limits
        how many turns each method gets. If it is a function, it is called only once a second turn is needed.
        """
        if goal.is_const:
            return Answer("found", "simplification", {}) if goal.value else Proof.by("simplification")
        if models_in(goal):
            return self._refute_with_models(goal, cases, rounds)
        if "search" in self.techniques and (point := quick_search(goal, self.seed)) is not None:
            return Answer("found", "search", point)
        if self.expects_witness and cases and (point := self._search_large_cases(cases())) is not None:
            return Answer("found", "search", point)
        left = self._simplify_cases(goal, cases)
        if not left:
            return Proof.by("self-composition")
        pending = [_OpenCase(case, list(self.methods(case.goal))) for case in left]
        costly = [entry for entry in pending if enumeration_cost(entry.case.goal) > _CHEAP_ENUMERATION]
        if costly:
            self.solver.start()  # it loads while the search runs, or the query is encoded
        if costly and "search" in self.techniques:
            if "arithmetic" in self.techniques and _is_quick_for_z3(goal):
                for entry in costly:  # z3 answers sooner than the search can import NumPy
                    search = functools.partial(self._wide_search, entry.case.goal)
                    entry.methods.insert(_quick_query_count(entry.case.goal), search)
            elif (answer := self._wide_search(goal)) is not GIVEN_UP:
                return answer
        return self._solve(pending, rounds)

    def _search_large_cases(self, cases: Sequence[Case]) -> Assignment | None:
        """Try a few inputs on each case that is too large for the quick search, and slow to simplify."""
        for fixed, goal in cases if "search" in self.techniques else ():
            if len(cone([goal])) > _LARGE_GOAL:
                point = wide_search(goal, self.seed, self.terms.deadline, _FEW_INPUTS)
                if point:
                    return point | fixed
        return None

    def _wide_search(self, goal: Term, seconds: float = math.inf) -> Answer:
        self.progress("searching")
        point = wide_search(goal, self.seed, self.terms.deadline)
        return Answer("found", "search", point) if point else GIVEN_UP

    def _refute_with_models(
        self, goal: Term, cases: Callable[[], Sequence[Case]] | None, rounds: Rounds
    ) -> Proof | Answer:
        from verifair.solve.model_methods import leaves_one_row, model_methods  # imports NumPy

        listed = {case.goal: case for case in (cases() if cases else ())}
        few = list(listed.values())
        if not 0 < len(few) <= _MAX_MODEL_CASES or leaves_one_row(goal, few[0].fixed):
            few = [Case({}, goal)]
        few = [case._replace(goal=expand_lookups(self.terms, case.goal)) for case in few]
        left = [case for case in few if case.goal is not self.terms.false]
        if not left:
            return Proof.by("self-composition")
        return self._solve([_OpenCase(case, list(model_methods(self, case.goal))) for case in left], rounds)

    def _simplify_cases(self, goal: Term, cases: Callable[[], Sequence[Case]] | None) -> list[Case]:
        """Return the distinct cases that are still open after normalizing and splitting them."""
        if "composition" not in self.techniques:
            return [Case({}, goal)]
        left: dict[Term, Case] = {}
        try:
            distinct = {case.goal: case for case in (cases() if cases else [Case({}, goal)])}
            for fixed, part in distinct.values():
                part = normalize(self.terms, split_long_chain(self.terms, part))
                left.setdefault(part, Case(fixed, part))
            splits = [(case, split_small_variables(self.terms, case.goal)) for case in left.values()]
        except TooLarge:
            return [Case({}, goal)]
        # Keep a split only if it removes hard terms, since it makes the query larger.
        return [
            case._replace(goal=split) if _hard_term_count(split) < _hard_term_count(case.goal) else case
            for case, split in splits
            if split is not self.terms.false
        ]

    def _solve(self, pending: list[_OpenCase], rounds: Rounds) -> Proof | Answer:
        """Give every method on every case a turn, so that one hard case cannot starve an easy one."""
        seconds, reasons = _FIRST_TURN_SECONDS, []
        proofs: list[CaseProof] = []
        while pending and (callable(rounds) or rounds > 0):
            for entry in list(pending):
                if (answer := self._take_turn(entry, seconds)) is None:
                    continue
                if answer.assignment is not None:
                    return answer._replace(assignment=answer.assignment | entry.case.fixed)
                pending.remove(entry)
                if answer.status == "impossible":
                    assert answer.proof is not None
                    proofs.append(answer.proof)
                else:
                    reasons.append(answer.reason)
            if pending:
                seconds, rounds = seconds * 4, (rounds() if callable(rounds) else rounds) - 1
        if reasons or pending:
            return undecided(reasons[0] if reasons else GIVEN_UP.reason)
        return Proof(tuple(proofs))

    def _take_turn(self, entry: _OpenCase, seconds: float) -> Answer | None:
        """Run each of the case's methods for that long. Return None if some need another turn."""
        for method in list(entry.methods):
            try:
                self.terms.deadline.check()
                answer = method(seconds)
            except Exhausted as stop:
                raise Exhausted(_with_failures(stop.reason, entry)) from None
            if answer is None:
                continue
            if answer.status != "unknown":
                return answer
            entry.methods.remove(method)
            if answer is not GIVEN_UP:
                entry.reasons.append(answer.reason)
        return None if entry.methods else undecided(_undecided_reason(entry))

    def methods(self, goal: Term, stricter: Term | None = None) -> Iterator[Procedure]:
        """Yield the methods to try on a goal, cheapest first.

        If the goal is a relaxation of a `stricter` one, the solvers' candidates are tested on that.
        """
        if goal.is_const:
            found = Answer("found", "self-composition", {})
            yield lambda seconds: found if goal.value else ruled_out("self-composition", "self-composition")
            return
        cost = enumeration_cost(goal) if "enumeration" in self.techniques else math.inf
        if cost <= _CHEAP_ENUMERATION:
            yield self._enumeration(goal, 0)
        order, deadline = cone([goal]), self.terms.deadline
        has_lookups = any(term.op.lookup for term in order)
        is_opaque = any(term.op.opaque and not term.op.lookup for term in order)
        if "search" in self.techniques and stricter is None and is_opaque:
            yield self._genetic_search(goal)
        if "arithmetic" in self.techniques:
            if has_lookups and len(order) > _SLOW_FOR_Z3:
                yield _row_by_row(self.terms, goal)
            for nonlinear in (False, True) if any(map(is_nonlinear, order)) else (False,):
                encode = functools.partial(_arithmetic_query, goal, nonlinear, deadline)
                yield self._query("smt-arithmetic", stricter or goal, encode)
            if any(term.op.curve or (term.sort is float and is_nonlinear(term)) for term in order):
                yield _interval_search(self.terms, goal)
            if has_lookups and len(order) <= _SLOW_FOR_Z3:
                yield _row_by_row(self.terms, goal)
        if _CHEAP_ENUMERATION < cost < min(deadline.remaining(), 1e6) * 1e9:
            yield self._enumeration(goal, cost / 1e9)
        if has_lookups:
            yield self._with_tables_written_out(goal)
        elif "bits" in self.techniques and not models_in(stricter or goal):
            yield self._query("smt-bits", goal, lambda: bit_precise_query(goal, deadline))
            if any(v.sort is int and not v.range.bounded for v in variables([goal])):
                yield self._clamped_search(goal)

    def _with_tables_written_out(self, goal: Term) -> Procedure:
        """Return the last resort for a goal with lookups: every other method, on its slow and exact form."""

        @functools.cache
        def entry() -> _OpenCase:
            exact = normalize(self.terms, expand_lookups(self.terms, goal))
            return _OpenCase(Case({}, exact), list(self.methods(exact)))

        def method(seconds: float) -> Answer | None:
            try:
                return self._take_turn(entry(), seconds)
            except TooLarge as limit:
                return undecided(limit.reason)

        return method

    def _genetic_search(self, goal: Term) -> Procedure:
        from verifair.solve.search.genetic import GeneticSearch  # imports NumPy

        started = functools.cache(lambda: GeneticSearch(goal, self.seed, self.terms.deadline))
        return lambda seconds: started()(seconds)

    def _enumeration(self, goal: Term, expected_seconds: float) -> Procedure:
        def method(seconds: float) -> Answer | None:
            if expected_seconds > 2 * seconds:
                return None
            self.progress("trying every input")
            try:
                point = enumerate_inputs(goal, self.terms.deadline)
            except TooLarge as limit:
                return undecided(limit.reason)
            name = "exhaustive evaluation"
            return ruled_out("enumeration", name) if point is None else Answer("found", name, point)

        return method

    def _query(self, code: MethodCode, goal: Term, encode: Callable[[], Query]) -> Procedure:
        """Return a method that sends `encode()` to a solver, and tests its candidate on the goal."""
        encoded = functools.cache(encode)

        def method(seconds: float) -> Answer | None:
            self.solver.start()
            query = encoded()
            self.progress(f"solving with {query.method}")
            reply = self.solver.solve(query, min(seconds, self.terms.deadline.remaining()), self.seed)
            if reply.status == "unsat":
                return ruled_out(code, query.method)
            if reply.status == "out-of-memory":
                sentence = f"{query.solver} ran out of memory; narrow --domain"
                return undecided(Reason("out-of-memory", sentence))
            if reply.status in ("error", "crashed"):
                return undecided(Reason("solver-failed", f"{query.solver} failed: {reply.message}"))
            if reply.status == "unknown":
                gave_up = undecided(Reason("solver-failed", f"{query.solver} gave up"))
                return None if seconds < 1e5 else gave_up
            model = {v: value for v, value in query.assignment(reply.model).items() if is_in_domain(v, value)}
            point = fill_missing_inputs(model, variables([goal]))
            if Predicate(goal).holds(point):
                return Answer("found", query.method, point)
            near = search_near(goal, point, self.seed) if "search" in self.techniques else None
            return GIVEN_UP if near is None else Answer("found", query.method, near)

        return method

    def _clamped_search(self, goal: Term) -> Procedure:
        """Return a method that searches with the unbounded integers clamped to a range.

        Bit-vectors are exact there. It leaves values out, so it can find an input but never proves.
        """
        terms, narrow = self.terms, {}
        for variable in variables([goal]):
            lo, hi = variable.range[:2]
            if variable.sort is int and not variable.range.bounded:
                anchor = min(max(0, lo), hi)
                bounds = Range(max(lo, anchor - _CLAMP), min(hi, anchor + _CLAMP))
                narrow[variable] = terms.variable(variable.value, int, bounds)
        try:
            smaller = substitute(terms, goal, narrow)
        except TooLarge:
            return lambda seconds: GIVEN_UP
        query = self._query("smt-bits", smaller, lambda: bit_precise_query(smaller, terms.deadline))

        def method(seconds: float) -> Answer | None:
            answer = query(seconds)
            if answer is None or answer.assignment is None:
                return answer and GIVEN_UP
            point = fill_missing_inputs(answer.assignment, variables([smaller, *narrow.values()]))
            return answer._replace(assignment=point | {wide: point[small] for wide, small in narrow.items()})

        return method


def _built_on_first_turn(code: MethodCode, terms: Terms, build: Callable[[], Procedure]) -> Procedure:
    """Return a method that is set up only if it gets a turn, and whose proofs have this code."""
    built = functools.cache(build)

    def method(seconds: float) -> Answer | None:
        answer = built()(min(seconds, terms.deadline.remaining()))
        return ruled_out(code, answer.method) if answer and answer.status == "impossible" else answer

    return method


def _is_quick_for_z3(goal: Term) -> bool:
    """Return whether the first query is small. It leaves out what a product of unknown integers means."""
    order = cone([goal])
    hard = filter(is_hard, order)
    return len(order) <= _QUICK_FOR_Z3 and all(term.sort is int and is_nonlinear(term) for term in hard)


def _quick_query_count(goal: Term) -> int:
    """Return how many queries on a small goal are quick. The nonlinear one is, if it is in one unknown."""
    return 2 if len(variables(filter(is_nonlinear, cone([goal])))) == 1 else 1


def _arithmetic_query(goal: Term, nonlinear: bool, deadline: Deadline) -> Query:
    from verifair.solve.smt.reals import arithmetic_query  # imports pySMT

    return arithmetic_query(goal, nonlinear, deadline)


def _interval_search(terms: Terms, goal: Term) -> Procedure:
    from verifair.solve.search.intervals import IntervalSearch  # imports NumPy

    return _built_on_first_turn("intervals", terms, lambda: IntervalSearch(terms, goal))


def _row_by_row(terms: Terms, goal: Term) -> Procedure:
    from verifair.solve.search.lookups import row_by_row  # imports NumPy

    return _built_on_first_turn("table-rows", terms, lambda: row_by_row(terms, goal))


def _hard_term_count(goal: Term) -> int:
    return sum(is_hard(term) for term in cone([goal]))


def _with_failures(reason: Reason, entry: _OpenCase) -> Reason:
    """Return the reason for stopping, led by any solver failure, since more time may then not help."""
    for failure in entry.reasons:
        if failure.code in ("out-of-memory", "solver-failed"):
            return Reason(failure.code, f"{failure}; then {reason}")
    return reason


def _undecided_reason(entry: _OpenCase) -> Reason:
    if entry.reasons:
        return entry.reasons[0]
    if models_in(entry.case.goal):
        from verifair.solve.cubes import has_opaque_features  # imports NumPy

        if has_opaque_features(entry.case.goal):
            return Reason(
                "opaque-operation",
                "no witness was found, and a proof turns on the exact values of features that the solvers"
                " only bound, such as a projection or a product; narrow --domain, or use `measure --data`",
            )
        return Reason(
            "model-rounding",
            "the answer turns on how the model rounds, or on arithmetic with its output;"
            " narrow --domain, or compare the output with a cutoff",
        )
    names = (term.op.name for term in cone([entry.case.goal]) if term.op.opaque)
    opaque = sorted({name.removesuffix(".fails").partition(" {")[0] for name in names})
    if opaque:
        return Reason(
            "opaque-operation",
            f"the answer turns on what the solvers do not model ({', '.join(opaque[:5])});"
            " give their inputs a small --domain, so that every value can be tried",
        )
    return Reason(
        "rounding", "the answer turns on rounding or on very large integers; bound the inputs with --domain"
    )
