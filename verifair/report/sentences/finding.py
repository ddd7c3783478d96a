"""Gathers the sentences that open an audit's report. They state only facts."""

from collections.abc import Iterator, Sequence

from verifair.report.figures.impact import has_counts
from verifair.report.records import EvidenceRecord, guess_notes, is_rates, row_count
from verifair.report.sentences.alternative import alternative_statements
from verifair.report.sentences.checks import (
    change_phrase,
    check_sentence,
    has_margin,
    largest_effect_sentences,
)
from verifair.report.sentences.proxies import proxy_statements
from verifair.report.sentences.rates import rate_statements
from verifair.report.sentences.recourse import recourse_statements
from verifair.report.sentences.scores import score_statements
from verifair.report.sentences.statements import Rank, Statement
from verifair.report.sentences.swaps import direction_statements
from verifair.report.words.conditions import join_words, requirement_words
from verifair.report.words.outcomes import OutcomeWords
from verifair.report.words.values import estimate_text

_BY_SEVERITY = ("violated", "unknown", "proved")
_REQUIREMENT_ENDINGS = {"fails": "is not met", "unknown": "could not be decided", "holds": "is met"}


def finding(results: Sequence[EvidenceRecord], words: OutcomeWords) -> list[Statement]:
    """Return the sentences that open an audit's report, the most serious first."""
    checks = [result for result in results if result["part"] == "check"]
    measures = list(filter(is_rates, results))
    found = list(_verdicts(checks, measures))
    found += [Statement("attribute", text) for text in largest_effect_sentences(checks)]
    for measure in measures:
        if measure is measures[0] and measure["groups"] and (spread := list(_spread(measure))):
            if has_margin(checks):
                spread.append("That counts every such change, also one that is too small to fail the check.")
            found.append(Statement("attribute", " ".join(spread), Rank.THIRD))
            found += direction_statements(measure)
        found += rate_statements(measure, words, is_first=measure is measures[0])
        found += score_statements(measure, words, is_first=measure is measures[0])
    found += [Statement("attribute", text) for text in _beyond_checks(checks, measures)]
    for result in results:
        if result["part"] == "proxies":
            is_first = not any(each.topic == "proxies" for each in found)
            found += proxy_statements(result, Rank.MAIN if is_first else Rank.SECOND)
        elif result["part"] == "recourse":
            found += recourse_statements(result)
        elif result["part"] == "alternative":
            found += alternative_statements(result, measures[0])
    found += [Statement("basis", _favorable_outcome(measure, words), Rank.DETAIL) for measure in measures]
    if any(guess_notes(result, "warnings") for result in results):
        found.append(Statement("basis", "Some of this turns on a guess, which the warnings name."))
    return found


def _verdicts(checks: Sequence[EvidenceRecord], measures: Sequence[EvidenceRecord]) -> Iterator[Statement]:
    required = [each for measure in measures for each in measure["requirements"]]
    for verdict, (ending, phrase) in zip(_BY_SEVERITY, _REQUIREMENT_ENDINGS.items(), strict=True):
        if alike := [check for check in checks if check["verdict"] == verdict]:
            yield Statement("attribute", check_sentence(alike))
        for each in required:
            if each["verdict"] == ending:
                sentence = f"The requirement that {requirement_words(each['text'])} {phrase}."
                yield Statement("requirements", sentence)


def _beyond_checks(checks: Sequence[EvidenceRecord], measures: Sequence[EvidenceRecord]) -> Iterator[str]:
    """Yield what is known of the secrets that have no check, and what a proof leaves open."""
    not_taken = measures[0].get("not_taken", []) if measures else []
    if not_taken:
        yield f"{measures[0]['function']} does not take {join_words(not_taken, 'or')} as an input."
    if not_taken or any(check["verdict"] == "proved" for check in checks):
        yield "That does not rule out other inputs that stand in for a protected attribute."
    covered = {*not_taken, *(name for check in checks for name in check["secrets"])}
    secrets = measures[0]["secrets"] if measures else []
    if untested := [name for name in secrets if not any(f".{name}".endswith(f".{each}") for each in covered)]:
        yield f"Whether {join_words(untested, 'or')} itself changes the outcome could not be tested."


def _favorable_outcome(measure: EvidenceRecord, words: OutcomeWords) -> str:
    """Return which outcome is taken as favorable. It must be said, since 1 is bad in many risk models."""
    if measure["part"] == "scoring":
        return f"A higher value of {words.amount(measure['score'])} is taken to be the better one."
    return f"The outcome is taken to be favorable where {words.definition}."


def _spread(measure: EvidenceRecord) -> Iterator[str]:
    """Yield for how many people the secrets change the outcome, together and one at a time."""
    spreads = {(name,): figures["spread"] for name, figures in measure["by_secret"].items()}
    spreads = {tuple(measure["secrets"]): measure["spread"]} | spreads
    known = [(secrets, spread) for secrets, spread in spreads.items() if spread]
    if not any(spread["upper"] > 0 for _, spread in known):
        return
    (secrets, spread), *alone = known
    people = "the assumed population"
    if has_counts(measure):
        name, size = measure["population"]["name"], measure["population"]["size"]
        people = f"the people in {name}"
        count = row_count(measure if measure["spread"] else measure["by_secret"][secrets[0]])
        if count < size:
            people = f"the {count:,} people who are counted in {name}"
    effect = "the outcome" if measure["part"] == "selection" else "whether the score is above the median"
    yield f"For {estimate_text(spread)} of {people}, {change_phrase(secrets)} changes {effect}."
    if alone:
        ((first,), share), *others = alone
        rest = "".join(f", and of {name} alone for {estimate_text(other)}" for (name,), other in others)
        yield f"A change of {first} alone does so for {estimate_text(share)}{rest}."
