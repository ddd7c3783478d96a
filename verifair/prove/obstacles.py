"""Checks that the secret cannot act outside the translated terms, where a proof would not see it."""

from verifair.ir.terms.term import cone, variables
from verifair.ir.values.symbolic import terms_in
from verifair.prove import vacuity
from verifair.prove.self_composition import SelfComposition
from verifair.runtime.errors import Undecided
from verifair.runtime.notes import Reason
from verifair.solve.decide import Decider
from verifair.targets.subject import Subject


def never_reads_the_secrets(subject: Subject) -> bool:
    """Return whether neither the text of the program nor `--outcome` mentions a secret.

    The outcome is then the same for both people, even past a place where the run is no longer followed.
    """
    names = {secret.name for secret in subject.secrets}
    return names <= subject.program.ignored and not outcome_reads_a_secret(subject)


def outcome_reads_a_secret(subject: Subject) -> bool:
    """Return whether `--outcome` mentions a secret."""
    reads = subject.measured.condition.reads if subject.measured is not None else ()
    return any(secret.name in reads for secret in subject.secrets)


def check_nothing_is_hidden(subject: Subject) -> None:
    """Raise `Undecided` if the secret may act in code that a guess hides, or through a side effect."""
    program, request = subject.program, subject.request
    if not request.reading.is_gated:
        return
    effect = _unseen_effect(subject, request.comparison.ignore_exceptions)
    if reason := program.hidden_code or _stored_decision(subject) or effect:
        raise Undecided(reason)


def _unseen_effect(subject: Subject, ignores_exceptions: bool) -> Reason | None:
    """Return why nothing passes, if the secret reaches something that is seen and not compared."""
    has_outcome = subject.request.roles.outcome is not None
    for effect in subject.program.side_effects:
        is_waived = ignores_exceptions if effect.is_of_an_exception else has_outcome
        if not is_waived and not set(subject.secret_variables).isdisjoint(cone(effect.terms)):
            return effect.reason
    return None


def _stored_decision(subject: Subject) -> Reason | None:
    """Return why nothing passes, if the program's real decision may be what it stores.

    An `--outcome` says that the decision is in the result. That is not believed of a part of the result that
    is the same for everybody, as is the "ok" beside the id of a new record.
    """
    outcome, secrets = subject.request.roles.outcome, set(subject.secret_variables)
    for effect in subject.program.side_effects:
        if effect.reason.code == "stored-decision" and outcome != "result":
            is_constant = not variables(terms_in(subject.outcome))
            if is_constant or (outcome is None and not secrets.isdisjoint(cone(effect.terms))):
                return effect.reason
    return None


def obstacle_to_requirements(subject: Subject, ignores_exceptions: bool = True) -> Reason | None:
    """Return why no requirement may hold: the surroundings are a guess, or the decision may lie elsewhere.

    No rate reads the attributes of an exception, so by default those do not count.
    """
    effect = _unseen_effect(subject, ignores_exceptions)
    return subject.program.unknown_surroundings or _stored_decision(subject) or effect


def rule_out_violations(composition: SelfComposition, decider: Decider) -> None:
    """Raise `Undecided` unless a hypothetical reading is free of violations.

    Such a reading cannot be run, so a candidate cannot be replayed and never gives `violated`.
    """
    subject, violation = composition.subject, composition.violation()
    assert subject.program.hypothetical is not None
    if never_reads_the_secrets(subject):
        return
    answer = decider.find(violation, lambda: composition.cases(violation))
    if answer.status != "impossible":
        raise Undecided(subject.program.hypothetical if answer.status == "found" else answer.reason)
    vacuity.require_complete(subject, decider)
