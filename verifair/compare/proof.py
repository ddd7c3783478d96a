"""Proves that nobody's outcome changes or falls, by checking that the hidden input cannot cause it."""

import dataclasses
import functools
from typing import TYPE_CHECKING, NamedTuple

from verifair.compare.pair import OLD, TargetPair
from verifair.compare.question import HIGHER_IS_BETTER, Question
from verifair.compare.result import ComparedPerson, CompareResult
from verifair.ir.program.population import Population
from verifair.options.request import Request
from verifair.prove.check import check_with
from verifair.prove.other_versions import check_with_other_versions
from verifair.prove.proxies import behind_population
from verifair.prove.result import CheckResult, Witness
from verifair.prove.short_lists import check_with_short_lists
from verifair.runtime.errors import VerifairError
from verifair.runtime.progress import Progress
from verifair.solve.decide import Decider
from verifair.solve.resources import Resources
from verifair.targets.people import People
from verifair.targets.subject import Subject

if TYPE_CHECKING:
    from verifair.tables.table import Table


class ProofAttempt(NamedTuple):
    """A verdict, with the likeliest reading of the targets if they could be loaded, to count on."""

    result: CompareResult
    question: Question | None


def prove_unchanged(
    resources: Resources, pair: TargetPair, request: Request, blank: CompareResult, progress: Progress
) -> ProofAttempt:
    """Return `blank` with the verdict on whether anybody's outcome changes, or with `nobody_loses`, falls."""
    loaded: list[Question] = []

    def load(
        target: object, asked: Request, decider: Decider, table: "Table | None"
    ) -> tuple[Subject, Population | None]:
        decider.expects_witness = True  # most changes do change something
        question = Question(pair, asked, decider, table, is_to_prove=True)
        if not loaded or not asked.reading.guesses.reversed_keys:  # the likeliest reading reverses no guess
            loaded[:] = [question]
        return _subject_to_check(question, blank.nobody_loses), question.population

    check = functools.partial(check_with, resources, pair, progress=progress, load=load)
    checked = check_with_other_versions(functools.partial(check_with_short_lists, check), request)
    question = next(iter(loaded), None)
    return ProofAttempt(_as_comparison(checked, blank, question), question)


def _subject_to_check(question: Question, nobody_loses: bool) -> Subject:
    decider, program = question.decider, question.program
    order = question.order(decider.possible, is_needed=True) if nobody_loses else None
    if question.population:
        people = People(program, [], question.population, decider.possible, measured=False)
        program = behind_population(people, [], ())
    subject = question.subject(order, program) if order or question.population else question.plain
    if subject.assumed and not decider.possible(subject.eligible):
        cause = " and ".join(each.condition.where for each in subject.assumed)
        message = f"there is nobody to compare: no person meets {cause}"
        raise VerifairError("no-pair", message, "loosen the conditions, or widen --domain")
    return subject


def _as_comparison(checked: CheckResult, blank: CompareResult, question: Question | None) -> CompareResult:
    """Return the result of the check in the words of a comparison, which never mention the hidden input."""
    hidden = checked.secrets[0] if checked.domains else None
    assumptions = [
        HIGHER_IS_BETTER if note.code == "never-worse" else note
        for note in checked.assumptions
        if (note.code, note.about) != ("domain", hidden) and note.code != "shared-draws"
    ]
    return dataclasses.replace(
        blank,
        secrets=question.secrets if question else blank.secrets,
        verdict=checked.verdict,
        method=checked.method,
        reason=checked.reason,
        outcome=checked.outcome,
        witness=_one_person(checked.witness, hidden),
        example=_one_person(checked.example, hidden),
        largest_effect=checked.largest_effect,
        assumptions=tuple(assumptions),
        warnings=(*(question.warnings if question else ()), *checked.warnings),
        domains={name: domain for name, domain in checked.domains.items() if name != hidden},
        data=checked.data,
        place=checked.place,
        runner=checked.runner,
    )


def _one_person(pair: Witness | None, hidden: str | None) -> ComparedPerson | None:
    if pair is None or hidden is None:
        return None
    first, second = pair.outcomes
    person = {name: value for name, value in pair.inputs[0].items() if name != hidden}
    row = next((row for row in pair.rows if row is not None), None)
    outcomes = (first, second) if pair.inputs[0][hidden] == OLD else (second, first)
    return ComparedPerson(person, outcomes, row, dict(pair.withheld[0]))
