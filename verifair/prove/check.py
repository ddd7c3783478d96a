"""Decides noninterference, from the target to the result."""

import contextlib
import copy
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from verifair.calling.gate import Gate
from verifair.calling.guesses import GuessLog
from verifair.files.cache import parsing_once
from verifair.ir.program.population import Population
from verifair.ir.program.program import Program
from verifair.ir.terms.limits import TooLarge
from verifair.ir.terms.term import Assignment, Term, cone, models_in
from verifair.ir.values.symbolic import terms_in
from verifair.options.commands import CheckOptions
from verifair.options.request import Request
from verifair.prove import amounts, obstacles, statements, vacuity
from verifair.prove.coded_decisions import refuse_hidden_decisions
from verifair.prove.edges import try_edges
from verifair.prove.flow import flow_between
from verifair.prove.largest import with_largest_effect
from verifair.prove.margin import Margin, effect_size
from verifair.prove.other_versions import check_with_other_versions
from verifair.prove.proxies import behind_population, with_paths
from verifair.prove.replay import is_violation, replay_pair
from verifair.prove.result import CheckResult
from verifair.prove.self_composition import SelfComposition
from verifair.prove.short_lists import check_with_short_lists
from verifair.prove.shrink import shrink
from verifair.prove.spot_check import check_rows, spot_check
from verifair.prove.suspect_domains import made_up_refusal, suspect_domain_warnings
from verifair.prove.withholding import Withholder
from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import Undecided, VerifairError, disagreement
from verifair.runtime.notes import Assumption, Caveat, Reason, UnknownFunction
from verifair.runtime.progress import Progress, quiet
from verifair.solve.answer import Answer
from verifair.solve.decide import ALL_TECHNIQUES, Decider, Technique
from verifair.solve.proofs import Proof
from verifair.solve.resources import Resources, open_resources
from verifair.targets.absent_secrets import absence_notes
from verifair.targets.copies import refuse_copies_of_secrets
from verifair.targets.frontends import target_name
from verifair.targets.load import load_data, load_target
from verifair.targets.people import People
from verifair.targets.subject import Subject, secrets_of

if TYPE_CHECKING:
    from verifair.tables.table import Table
    from verifair.targets.rows import RowValues

_MAX_REPLAYS = 8
_MAX_TYPICAL = 40  # pairs that are compared with the rows, to find one that resembles none

_Decide = Callable[["Check"], CheckResult]
_Load = Callable[[object, Request, Decider, "Table | None"], tuple[Subject, Population | None]]


def run_check(options: CheckOptions, progress: Progress = quiet) -> CheckResult:
    """Carry out the command `check`."""
    with open_resources(options.timeout, options.seed, options.jobs) as resources:
        check = functools.partial(check_with, resources, options.target, progress=progress)
        with_lists = functools.partial(check_with_short_lists, check)
        return check_with_other_versions(with_lists, Request.of(options))


@parsing_once()
def check_with(
    resources: Resources,
    target: object,
    request: Request,
    techniques: frozenset[Technique] = ALL_TECHNIQUES,
    progress: Progress = quiet,
    load: _Load | None = None,
) -> CheckResult:
    """Check the target through the gate, which repeats the check for each reading of the guesses.

    `techniques` limits how the main question is decided. Side questions, such as vacuity, use them all.
    `load` takes the place of `load_subject`.
    """

    def on_one_reading(guesses: GuessLog, decide: _Decide = Check.decide) -> CheckResult:
        asked = request.with_guesses(guesses)
        return _check_once(
            resources.decider(progress), target, asked, techniques, decide, load or load_subject
        )

    if not request.reading.is_gated:
        return on_one_reading(request.reading.guesses)
    result = Gate(
        on_one_reading, lambda result: f"it is {result.verdict}", _as_unknown, _with_wider_domains
    ).result()
    if request.comparison.largest:
        return with_largest_effect(result, on_one_reading, request)
    return result


def _with_wider_domains(narrow: CheckResult, wide: CheckResult) -> CheckResult:
    """Return the proof on the wide domains, with the narrow one's more ordinary example."""
    return dataclasses.replace(
        narrow, domains=wide.domains, assumptions=wide.assumptions, method=wide.method, proof=wide.proof
    )


def _as_unknown(result: CheckResult, reason: Reason) -> CheckResult:
    return dataclasses.replace(
        result, verdict="unknown", method="none", reason=reason, example=None, proof=None
    )


def _check_once(
    decider: Decider,
    target: object,
    request: Request,
    techniques: frozenset[Technique],
    decide: _Decide,
    load: _Load,
) -> CheckResult:
    """Return the result on one reading of the guesses. Reaching a limit makes it `unknown`."""
    result = CheckResult.undecided(
        target_name(target), request.secrets, request.roles.outcome, request.comparison
    )
    try:
        decider.progress("reading the program")
        table = load_data(request)
        subject, population = load(target, request, decider, table)
        rows = _row_values(subject.program, table) if table and not population else None
        result = _with_context(result, subject, table)
        decider.progress("comparing two runs")
        withholder = Withholder(subject, table) if table and subject.privacy.is_needed else None
        result = decide(Check(subject, result, decider, decider.limited_to(techniques), rows, withholder))
        if population:
            result = with_paths(result, population, request.scope.allow)
        return _with_values_withheld(result, withholder) if withholder else result
    except (Exhausted, Undecided, TooLarge) as stop:
        return dataclasses.replace(result, reason=stop.reason)


def load_subject(
    target: object, request: Request, decider: Decider, table: "Table | None"
) -> tuple[Subject, Population | None]:
    """Return the subject of a check, and its population if it has one.

    With a population, the program's inputs are computed from the population's draws.
    """
    if table is None:
        program, population = load_target(target, request, decider)
    else:
        from verifair.targets.coverage import load_covering_rows  # imports NumPy

        program, population = load_covering_rows(target, request, decider, table)
    if program.run is None and not program.hypothetical:
        message = f"{target} cannot be run, so no witness could be replayed"
        raise VerifairError("unsupported-target", message, "use `verifair measure`")
    if notes := absence_notes(program, request, table):
        program = dataclasses.replace(program, assumptions=(*program.assumptions, *notes))
    if table and request.reading.is_gated:
        refuse_copies_of_secrets(program, request.secrets, table)
    if population:
        secrets = secrets_of(program, request)
        people = People(program, secrets, population, decider.possible, measured=False)
        program = behind_population(people, secrets, request.scope.allow)
    return Subject(program, request), population


def _with_values_withheld(result: CheckResult, withholder: Withholder) -> CheckResult:
    witness, example = (
        pair and withholder.withhold_private(pair) for pair in (result.witness, result.example)
    )
    return dataclasses.replace(result, witness=witness, example=example)


def _row_values(program: Program, table: "Table") -> "RowValues | None":
    """Return the rows as inputs of the program, or None, with a warning, if a column is absent."""
    from verifair.targets.rows import RowValues  # imports NumPy

    if absent := [item.name for item in program.inputs if not table.has(item.name)]:
        sentence = f"{table.name} has no column `{absent[0]}`, so none of its rows can be a witness"
        table.notes.append(Caveat("rows-unused", sentence))
        return None
    return RowValues(program, table)


def _with_context(result: CheckResult, subject: Subject, table: "Table | None") -> CheckResult:
    """Return the result with the names, domains, assumptions and warnings of this subject."""
    request, program = subject.request, subject.program
    return dataclasses.replace(
        result,
        function=program.name,
        secrets=tuple(secret.name for secret in subject.secrets),
        assumptions=tuple(_assumptions(subject)),
        domains=subject.domains(),
        warnings=(*(table.notes if table else ()), *_warnings(subject)),
        reading=tuple(guess.key for guess in request.reading.guesses.reversed),
        runner=program.runner,
        place=program.span,
        data=table.name if table else None,
        data_size=table.size if table else 0,
    )


def _assumptions(subject: Subject) -> Iterator[Assumption]:
    given, comparison = subject.request.scope.given, subject.request.comparison
    yield from subject.assumptions()
    if given is not None:
        compared = f"only people with the same value of {given} are compared"
        yield Assumption("given", f"{compared} (--given)", compared)
    if comparison.never_worse is not None:
        order = "a higher outcome is the favorable one, and raising is lowest"
        yield Assumption("never-worse", f"{order} (--never-worse)")
    if comparison.ignore_exceptions:
        compared = "runs that raise are not compared"
        yield Assumption("ignore-exceptions", f"{compared} (--ignore-exceptions)", compared)
    yield from amounts.assumptions(subject)


def _warnings(subject: Subject) -> Iterator[Caveat]:
    if subject.given_reads_a_secret:
        cause = "--given reads the secret, so people on different sides of it are never compared"
        yield Caveat("given-reads-secret", f"{cause}, and this says nothing about parity")
    if isinstance(subject.outcome, Term) and subject.outcome.is_const:
        yield Caveat("constant-outcome", f"the outcome is {subject.outcome!r} for everybody who gets one")
    yield from amounts.warnings(subject)


@dataclasses.dataclass
class Check:
    """One check of a loaded subject. `result` already holds all that does not depend on the verdict."""

    subject: Subject
    result: CheckResult
    decider: Decider
    main_decider: Decider
    rows: "RowValues | None"
    withholder: Withholder | None

    def __post_init__(self) -> None:
        self.terms, self.composition = self.subject.terms, SelfComposition(self.subject)

    def with_margin(self, margin: Margin) -> "Check":
        """Return the same check, with another margin in place of the user's."""
        other = copy.copy(self)
        other.composition = self.composition.with_margin(margin)
        return other

    def decide(self) -> CheckResult:
        """Return a `violated` or `proved` result, or raise `Undecided`. A replayed witness settles it."""
        subject, composition = self.subject, self.composition
        cut_off = self.terms.and_(subject.eligible, subject.cut)
        if subject.program.hypothetical:
            obstacles.rule_out_violations(composition, self.main_decider)
            statements.record(composition, is_complete=not obstacles.never_reads_the_secrets(subject))
            return dataclasses.replace(self.result, verdict="proved")
        ignores_secrets = obstacles.never_reads_the_secrets(subject)
        if "dependence" in self.main_decider.techniques and (ignores_secrets or self._is_independent()):
            answer: Proof | Answer = Proof.by("dependence")
        else:
            violation = composition.violation()
            if (found := self._likely_witness(violation)) is not None:
                return found

            def rounds() -> float:
                # Where a proof is out of reach anyway, a witness is worth only so much of a search.
                return 2 if self.decider.find(cut_off, rounds=1).status == "found" else float("inf")

            answer = self.main_decider.refute(violation, lambda: composition.cases(violation), rounds)
            if isinstance(answer, Answer) and answer.assignment is not None:
                result = self._confirm_violation(violation, answer.assignment, answer.method)
                return self._between_real_groups(violation, result)
        result = self.accept(answer)
        refuse_hidden_decisions(composition, self.decider)
        return result

    def accept(self, answer: Proof | Answer) -> CheckResult:
        """Return the `proved` result for a search that found no witness, or raise `Undecided` or an error.

        A proof must be free of vacuity and of obstacles, and agree with the real program.
        """
        subject, composition = self.subject, self.composition
        ignores_secrets = obstacles.never_reads_the_secrets(subject)
        vacuity.check_conditions(subject, self.decider)
        amounts.refuse_labels(subject)
        obstacle = subject.program.unprovable
        if obstacle and not (isinstance(obstacle, UnknownFunction) and self._is_independent()):
            raise Undecided(Reason(obstacle.code, f"no witness was found, and {obstacle}"))
        vacuity.check_pairs(composition, self.decider)
        may_stop_early = ignores_secrets or (subject.program.is_read_whole and self._is_independent())
        may_stop_early = may_stop_early and self.decider.possible(
            self.terms.and_(subject.eligible, subject.returns)
        )
        if not may_stop_early:
            vacuity.require_complete(subject, self.decider)
        example = vacuity.returning_pair(composition, self.decider)
        if not isinstance(answer, Proof):
            raise Undecided(answer.reason)
        guesses = subject.request.reading.guesses
        if not obstacles.outcome_reads_a_secret(subject):
            guesses.drop_guesses_ignoring({secret.name for secret in subject.secrets})
        if ignores_secrets:
            guesses.drop_caller_guesses()
        else:
            obstacles.check_nothing_is_hidden(subject)
        statements.record(composition, is_complete=not may_stop_early)
        return self._confirm_proof(example, answer)

    def _is_independent(self) -> bool:
        """Return whether no secret occurs in the terms that are compared."""
        subject = self.subject
        raised = [] if subject.request.comparison.ignore_exceptions else [subject.raised]
        return set(subject.secret_variables).isdisjoint(cone([*terms_in(subject.outcome), *raised]))

    def _confirm_violation(self, violation: Term, found: Assignment, method: str) -> CheckResult:
        """Shrink and replay a solver's candidate. Raise `Undecided` if it does not replay."""
        for point in (shrink(violation, found, self.terms.deadline), found):
            if (result := self.replay_candidate(self.composition.people(point), method)) is not None:
                return result
        if models_in(violation):  # alone, a row may be summed in another order than in a batch
            sentence = "the only witness found lies within the model's rounding, and did not replay"
            raise Undecided(Reason("model-rounding", sentence))
        raise Undecided(disagreement("a candidate witness did not replay"))

    def _between_real_groups(self, violation: Term, result: CheckResult) -> CheckResult:
        """Return a better witness than one in which the code only turns away a text that was made up.

        If none is found, the result stands, with advice on how to leave such texts out.
        """
        assert result.witness is not None
        if not (found := made_up_refusal(self.subject, violation, result.witness)):
            return result
        name, number = found
        others = self.composition.both(self.terms.not_(self.terms.eq(self.subject.raised, number)))
        with contextlib.suppress(Exhausted, Undecided, TooLarge):
            answer = self.main_decider.find(narrowed := self.terms.and_(violation, others), rounds=2)
            if answer.assignment is not None:
                return self._confirm_violation(narrowed, answer.assignment, answer.method)
        sentence = f"the witness only shows that a made-up {name} is turned away"
        example = f"""--domain '{name}={{"A", "B"}}'"""
        advice = Caveat("suspect-domain", f"{sentence}; list the real groups, as in {example}")
        return dataclasses.replace(result, warnings=(*result.warnings, advice))

    def _likely_witness(self, violation: Term) -> CheckResult | None:
        """Look for a witness among the people of the data, or between the groups that an audit asks for."""
        if sides := self.subject.request.reading.typical_sides:
            violation = self.terms.and_(violation, self.composition.favoring_second(sides))
        if (found := self._find_among_rows(violation)) is not None:
            constructed = self._construct_witness(violation)
            return found if constructed is None else constructed
        if not sides:
            return None
        if (constructed := self._construct_witness(violation)) is not None:
            return constructed
        answer = self.main_decider.find(violation, rounds=2)
        if answer.assignment is None:
            raise Undecided(Reason("limit-reached", "no witness was found between the typical groups"))
        return self._confirm_violation(violation, answer.assignment, answer.method)

    def _construct_witness(self, violation: Term) -> CheckResult | None:
        """Look for a witness that is not a row, to show in place of one that is.

        Return None if rows may be shown, or if none is found.
        """
        if self.rows is None or (withholder := self.withholder) is None:
            return None
        from verifair.prove.typical_witnesses import typical_pairs

        def exposure(people: tuple[Assignment, Assignment]) -> tuple[int, bool]:
            self.terms.deadline.check()
            return withholder.exposure((self.subject.person(people[0]), self.subject.person(people[1])))

        with contextlib.suppress(Exhausted, Undecided, TooLarge):
            ranked, pairs = [], typical_pairs(self.composition, violation, self.rows, self.decider.seed)
            for people in itertools.islice(pairs, _MAX_TYPICAL):
                ranked.append((exposure(people), people))
                if not any(ranked[-1][0]):
                    break
            for _, people in sorted(ranked, key=lambda entry: entry[0])[:_MAX_REPLAYS]:
                if (result := self.replay_candidate(people, "search among typical people")) is not None:
                    return result
            answer = self.main_decider.find(violation, lambda: self.composition.cases(violation), rounds=2)
            if answer.assignment is not None:
                return self._confirm_violation(violation, answer.assignment, answer.method)
        return None

    def _find_among_rows(self, violation: Term) -> CheckResult | None:
        if self.rows is None:
            return None
        from verifair.prove.row_witnesses import row_pairs

        self.decider.progress("trying the rows")
        pairs = row_pairs(self.composition, violation, self.rows)
        for people, numbers in itertools.islice(pairs, _MAX_REPLAYS):
            if (result := self.replay_candidate(people, "search among the rows", numbers)) is not None:
                return result
        return None

    def replay_candidate(
        self,
        people: tuple[Assignment, Assignment],
        method: str,
        rows: tuple[int | None, int | None] = (None, None),
    ) -> CheckResult | None:
        """Return a `violated` result if the real program treats the two people differently."""
        subject = self.subject
        witness = replay_pair(subject, people)
        if witness is None or not is_violation(subject, *witness.outcomes):
            return None
        raised = any(outcome.raised for outcome in witness.outcomes)
        roots = [subject.raised] if raised else terms_in(subject.outcome)
        flow, highlights = flow_between(self.terms, subject.secret_variables, roots, people)
        witness = dataclasses.replace(
            witness, flow=flow, highlights=highlights, rows=rows, size=effect_size(*witness.outcomes)
        )
        warnings = (*self.result.warnings, *amounts.witness_warnings(self.composition.margin, witness))
        return dataclasses.replace(
            self.result, verdict="violated", method=method, witness=witness, warnings=warnings
        )

    def _confirm_proof(self, found: Assignment, proof: Proof) -> CheckResult:
        """Test a proof against the real program, and return the `proved` result."""
        people = self.composition.people(found)
        example = replay_pair(self.subject, people)
        if example is None or is_violation(self.subject, *example.outcomes, self.composition.margin):
            raise Undecided(disagreement("the example pair of the proof did not replay"))
        self.subject.refuse_constant_condition(self.subject.secret_variables)
        tried = spot_check(self.subject, self.decider, people)
        if self.rows is not None:
            check_rows(self.subject, self.rows, self.decider.seed)
            if not self._is_independent():  # or else it holds under any cutoff and preparation
                self.subject.doubt_constant_rows(self.rows)
        if self.subject.request.reading.is_gated:
            try_edges(self.subject, tried, self.composition.margin)
        warnings = (*self.result.warnings, *suspect_domain_warnings(self.subject, tried))
        return dataclasses.replace(
            self.result, verdict="proved", method=str(proof), proof=proof, example=example, warnings=warnings
        )
