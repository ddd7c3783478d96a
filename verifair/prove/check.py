"""Decides noninterference, from the target to the result."""

import dataclasses
from collections.abc import Callable

from verifair.deadline import Deadline, Exhausted
from verifair.errors import VerifairError
from verifair.ir.builder import Terms
from verifair.ir.limits import TooLarge
from verifair.ir.term import Assignment, Term, cone
from verifair.ir.values import terms_in
from verifair.prove import vacuity
from verifair.prove.flow import flow_between
from verifair.prove.pair import Pair
from verifair.prove.proxies import behind_population, with_paths
from verifair.prove.replay import is_violation, mispredicted, replay_pair
from verifair.prove.shrink import shrink
from verifair.prove.vacuity import FAULT, Undecided
from verifair.results.check import CheckResult
from verifair.solve.decide import ALL_STEPS, Answer, Decider, Step
from verifair.solve.process import SolverProcess
from verifair.targets.load import load_target
from verifair.targets.people import People
from verifair.targets.settings import Settings
from verifair.targets.subject import Subject, secrets_of


def run_check(
    target: object, settings: Settings, progress: Callable[[str], None] = lambda stage: None
) -> CheckResult:
    with SolverProcess() as solver:
        return check_with(solver, target, settings, progress=progress)


def check_with(
    solver: SolverProcess,
    target: object,
    settings: Settings,
    steps: frozenset[Step] = ALL_STEPS,
    progress: Callable[[str], None] = lambda stage: None,
) -> CheckResult:
    """`steps` limits how the main question is decided. Side questions, such as vacuity, use them all."""
    terms = Terms(Deadline(settings.timeout))
    decider = Decider(terms, solver, settings.seed, progress=progress)
    name = getattr(target, "__name__", str(target))
    result = CheckResult("unknown", name, settings.secrets, "none", settings.outcome, settings.never_worse)
    try:
        progress("reading the program")
        program, population = load_target(target, settings, decider)
        if program.run is None:
            message = f"{target} cannot be run, so no witness could be replayed"
            raise VerifairError("unsupported-target", message, "use `verifair measure`")
        if population:
            secrets = secrets_of(program, settings)
            people = People(program, secrets, population, decider.possible, measured=False)
            program = behind_population(people, secrets, settings.allow)
        subject = Subject(program, settings)
        result = _described(result, subject)
        progress("comparing two runs")
        main = Decider(terms, solver, settings.seed, steps, progress)
        result = _Check(subject, result, decider, main).decide()
        return with_paths(result, population, settings.allow) if population else result
    except (Exhausted, Undecided) as stop:
        return dataclasses.replace(result, reason=str(stop))
    except TooLarge as limit:
        return dataclasses.replace(result, reason=f"on some inputs the program {limit}; narrow --domain")


def _described(result: CheckResult, subject: Subject) -> CheckResult:
    settings, program = subject.settings, subject.program
    assumptions, warnings = subject.assumptions(), []
    if settings.given is not None:
        assumptions.append(f"only people with the same value of {settings.given} are compared (--given)")
    if settings.never_worse is not None:
        assumptions.append("a higher outcome is the favorable one, and raising is lowest (--never-worse)")
    if settings.ignore_exceptions:
        assumptions.append("runs that raise are not compared (--ignore-exceptions)")
    if subject.given_reads_a_secret:
        warnings.append(
            "--given reads the secret, so people on different sides of it are never compared,"
            " and this says nothing about parity"
        )
    if isinstance(subject.outcome, Term) and subject.outcome.is_const:
        warnings.append(f"the outcome is {subject.outcome!r} for everybody who gets one")
    return dataclasses.replace(
        result,
        function=program.name,
        secrets=tuple(secret.name for secret in subject.secrets),
        assumptions=tuple(assumptions),
        domains=subject.domains(),
        warnings=tuple(warnings),
    )


class _Check:
    def __init__(self, subject: Subject, result: CheckResult, decider: Decider, main: Decider) -> None:
        self.subject = subject
        self.terms = subject.terms
        self.result = result
        self.decider = decider
        self.main = main
        self.pair = Pair(subject)

    def decide(self) -> CheckResult:
        subject, pair = self.subject, self.pair
        cut_off = self.terms.and_(subject.eligible, subject.cut)
        if "dependence" in self.main.steps and self._is_independent():
            answer = Answer("impossible", "dependence")
        else:
            violation = pair.violation()
            # Where a proof is out of reach anyway, a witness is worth only so much of a search.
            rounds = 2 if self.decider.find(cut_off, rounds=1).status == "found" else float("inf")
            answer = self.main.find(violation, lambda: pair.cases(violation), rounds)
            if answer.assignment is not None:
                return self._violated(violation, answer.assignment, answer.method)
        vacuity.check_conditions(subject, self.decider)
        vacuity.check_pairs(pair, self.decider)
        vacuity.require_complete(subject, self.decider)
        example = vacuity.returning_pair(pair, self.decider)
        if answer.status == "unknown":
            raise Undecided(answer.method)
        return self._proved(example, answer.method)

    def _is_independent(self) -> bool:
        subject = self.subject
        roots = terms_in(subject.outcome) + ([] if subject.settings.ignore_exceptions else [subject.raised])
        return set(subject.secret_variables).isdisjoint(cone(roots))

    def _violated(self, violation: Term, found: Assignment, method: str) -> CheckResult:
        subject = self.subject
        people = self.pair.people(shrink(violation, found, self.terms.deadline))
        witness = replay_pair(subject, people)
        if witness is None or not is_violation(subject, *witness.outcomes):
            raise Undecided(f"a candidate witness did not replay; {FAULT}")
        raised = any(outcome.raised for outcome in witness.outcomes)
        roots = [subject.raised] if raised else terms_in(subject.outcome)
        flow = flow_between(self.terms, subject.secret_variables, roots, people)
        witness = dataclasses.replace(witness, flow=flow.lines, highlights=flow.highlights)
        return dataclasses.replace(self.result, verdict="violated", method=method, witness=witness)

    def _proved(self, found: Assignment, method: str) -> CheckResult:
        people = self.pair.people(found)
        example = replay_pair(self.subject, people)
        if example is None or is_violation(self.subject, *example.outcomes):
            raise Undecided(f"the pair that should bear out the proof did not replay; {FAULT}")
        if (person := mispredicted(self.subject, people)) is not None:
            raise Undecided(f"the translation disagrees with the real program on {person}; {FAULT}")
        return dataclasses.replace(self.result, verdict="proved", method=method, example=example)
