"""Runs candidates through the real program. Nothing is shown or claimed that the real program contradicts."""

from typing import Any

from verifair.ir.evaluate import Evaluator
from verifair.ir.limits import TooLarge
from verifair.ir.plain import comparable, predicted
from verifair.ir.term import Assignment, cone
from verifair.ir.values import terms_in
from verifair.results.check import Outcome, Witness
from verifair.solve.candidates import Candidates
from verifair.targets.subject import Subject

_SPOT_CHECK_WORK = 20_000  # operator evaluations


def replay_pair(subject: Subject, people: tuple[Assignment, Assignment]) -> Witness | None:
    return replay_people(subject, *map(subject.person, people))


def replay_people(subject: Subject, first: dict[str, Any], second: dict[str, Any]) -> Witness | None:
    """The two people with their real outcomes, if the real conditions say that they are to be compared."""
    try:
        admitted = subject.is_eligible(first) and subject.is_eligible(second)
        if subject.given:
            admitted = admitted and comparable(subject.given.on(first)) == comparable(
                subject.given.on(second)
            )
        if subject.advantage:
            admitted = admitted and not subject.advantage.on(first) and bool(subject.advantage.on(second))
        return Witness((first, second), (subject.replay(first), subject.replay(second))) if admitted else None
    except Exception:
        return None


def is_violation(subject: Subject, first: Outcome, second: Outcome) -> bool:
    if first.raised or second.raised:
        if subject.settings.ignore_exceptions:
            return False
        return first.raised is None if subject.advantage else first.raised is not second.raised
    if comparable(first.returned) == comparable(second.returned):
        return False
    return not (subject.advantage and second.returned > first.returned)


def mispredicted(subject: Subject, people: tuple[Assignment, ...]) -> dict[str, Any] | None:
    """Spot-checks the translation on these people and a few more. Gives one on whom it is wrong."""
    roots = [subject.eligible, subject.cut, subject.raised, subject.has_outcome, *terms_in(subject.outcome)]
    evaluate, candidates = Evaluator(roots), Candidates(cone(roots), subject.settings.seed)
    draws = min(12, _SPOT_CHECK_WORK // (evaluate.size + len(subject.variables)))
    if subject.program.is_probed:
        people, draws = people[:1], 0
    drawn = [{variable: candidates.draw(variable) for variable in subject.variables} for _ in range(draws)]
    for assignment in (*people, *drawn):
        try:
            known = evaluate(assignment)
        except TooLarge:
            continue
        if known[subject.eligible] and (known[subject.has_outcome] or known[subject.raised]):
            person, number = subject.person(assignment), known[subject.raised]
            real = subject.replay(person)
            if number:
                agrees = real.raised is subject.program.behavior.exceptions[number - 1]
            else:
                agrees = real.raised is None and comparable(real.returned) == predicted(
                    subject.outcome, known
                )
            if not agrees and not subject.program.unprovable:  # what is only called may raise anything
                return person
    return None
