"""Measures on rows whose group is only probable, as when it is inferred from a surname and a place."""

import dataclasses
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from verifair.count.probability import final_probability
from verifair.fairness import notes
from verifair.fairness import result as results
from verifair.fairness.membership_bounds import rate_bounds, rounding_of
from verifair.fairness.membership_columns import read_memberships
from verifair.fairness.metrics import PARITY, GroupShares, Share
from verifair.fairness.reference import level_named, secret_named
from verifair.fairness.result import MeasureResult
from verifair.fairness.row_counts import counter_for
from verifair.fairness.row_outcomes import RowOutcomes
from verifair.fairness.versus import with_bounded_versus
from verifair.ir.program.inputs import matching_names
from verifair.options.concerns import FigureOptions
from verifair.results.bounds import ONE, ZERO, Bounds, exactly
from verifair.results.common import PopulationSource
from verifair.results.estimate import Estimate, estimate_of
from verifair.results.verdicts import worst
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption, Caveat, Reason
from verifair.spec.requirements import read_requirement
from verifair.tables.table import Table
from verifair.targets.favorable import favorable_note
from verifair.targets.rows import RowValues
from verifair.targets.subject import Subject

_METHOD = "bounds on probable membership"
_UNDECIDED = Reason(
    "inside-interval",
    "the probabilities of membership fit both a pass and a failure; only better knowledge of the groups can"
    " settle it",
)


class _ProbableRate(NamedTuple):
    """One group's rate of the favorable outcome. Both figures are None where nobody can be in the group."""

    weighted: Bounds | None  # each row counts by its probability of being in the group
    bounds: Bounds | None  # over every assignment of groups that fits the probabilities
    selected: int
    total: int

    def group(self, key: dict[str, Any], confidence: float) -> results.Group:
        return results.Group(
            key, _estimate(self.bounds, self.weighted, confidence), self.selected, self.total
        )


def _rates_by_group(
    chances: dict[str, NDArray[np.float64]],
    counted: NDArray[np.bool_],
    selected: NDArray[np.bool_],
    people: NDArray[Any],
    weights: NDArray[Any],
    confidence: float,
) -> dict[str, _ProbableRate]:
    """Return each group's rate. `selected`, `people` and `weights` have an entry for each counted row."""
    risk, rounding = (1 - confidence) / len(chances), rounding_of(np.concatenate(list(chances.values())))
    rates = {}
    for name, column in chances.items():
        members = people * column[counted]
        weighted = bounds = None
        if (mass := members * weights).any():
            value = min(float(mass[selected].sum() / mass.sum()), 1)
            low, high = rate_bounds(column[counted], selected, people, weights, risk, rounding)
            bounds = Bounds(
                Fraction(min(low, value)), Fraction(max(high, value)), False, frozenset([_METHOD])
            )
            weighted = exactly(Fraction(value))
        rates[name] = _ProbableRate(weighted, bounds, round(members[selected].sum()), round(members.sum()))
    return rates


def _share(bounds: Bounds | None) -> Share:
    parts = (ZERO, ZERO, ZERO) if bounds is None else (bounds, ONE - bounds, ONE)
    with_event, without_event, among = map(final_probability, parts)
    return Share(with_event, without_event, among, 0)


def _shares(secret: str, rates: dict[str, Bounds | None], reference: dict[str, Any] | None) -> GroupShares:
    shares = [({secret: name}, _share(rate)) for name, rate in rates.items()]
    return GroupShares(shares, None, None, False, reference=reference)


def _require_blind(subject: Subject, secret: str) -> None:
    """Refuse a target that takes the secret and would be run on its default, as if all were of one group."""
    defaults = [note.about for note in subject.assumptions() if note.code == "keeps-default" and note.about]
    if taken := matching_names(secret.casefold(), map(str.casefold, defaults)):
        message = (
            f"{subject.program.name} takes `{taken[0]}`, and with --membership no row has a value for it"
        )
        hint = "measure its past decisions with --decision, or use `verifair check` to see if it matters"
        raise VerifairError("bad-option", message, hint)


def measure_probable(subject: Subject, table: Table, options: FigureOptions, seed: int) -> MeasureResult:
    """Return the weighted rates with their bounds. The subject has no secret, since no row has one."""
    request, confidence = subject.request, options.confidence
    ((secret, pattern),) = request.review.membership.items()
    _require_blind(subject, secret)
    known = [*PARITY, "impact_ratio", "raises"]
    requirements = [read_requirement(text, known, True) for text in options.require]
    chances = read_memberships(table, request)
    reference = None
    for name, text in request.review.reference.items():
        reference = {secret_named(name, [secret]): level_named(secret, text, list(chances))}
    rows = RowValues(subject.program, table)
    rows.require_inside()
    outcomes = RowOutcomes(subject, rows)
    counter, counting_notes = counter_for(subject, table)
    is_unknown = np.isnan(next(iter(chances.values())))
    if not (counted := outcomes.eligible & ~is_unknown).any():
        message = f"there is nobody to measure: no row of {table.name} has probabilities in {pattern}"
        raise VerifairError("no-pair", message, "check the columns")
    people, weights = (column[counted] for column in counter.people_and_weights(table.size))
    rates = _rates_by_group(chances, counted, outcomes.favorable[counted], people, weights, confidence)
    if reference and rates[reference[secret]].weighted is None:
        message = f"nobody is in the reference group, {secret}={reference[secret]}"
        raise VerifairError("bad-option", message, "name another group")
    bounds = {name: rate.bounds for name, rate in rates.items()}
    weighted = _shares(secret, {name: rate.weighted for name, rate in rates.items()}, reference).metrics()
    bounded = _shares(secret, bounds, reference).metrics()
    names = [*PARITY]
    if reference or any("impact_ratio" in each.metrics for each in requirements):
        names.append("impact_ratio")
    estimates: dict[str, Any] = {name: _estimate(bounded[name], weighted[name], confidence) for name in names}
    missing = counter.rate(outcomes.favorable, outcomes.eligible & is_unknown)
    figures = results.Figures(
        groups=tuple(rate.group({secret: name}, confidence) for name, rate in rates.items()),
        missing=results.Missing(missing.selected, missing.total),
        missing_rate=None
        if missing.share is None
        else estimate_of(exactly(missing.share, "counting rows"), 1),
        is_probable=True,
        **estimates,
    )
    raises = exactly(counter.rate(outcomes.raises, outcomes.eligible).share or 0, "counting rows")
    judged = _shares(secret, bounds, reference).metrics(for_requirements=True) | {"raises": raises}
    verdicts = tuple(results.RequirementResult(each.text, each.verdict(judged)) for each in requirements)
    if (verdict := worst(each.verdict for each in verdicts)) == "holds":
        subject.doubt_constant_rows(rows)
    undefined = notes.undefined_reason((name for each in requirements for name in each.metrics), weighted)
    return MeasureResult(
        **vars(with_bounded_versus(figures, list(bounds.values()), reference, confidence)),
        verdict=verdict,
        function=subject.program.name,
        secrets=(secret,),
        reason=(undefined or _UNDECIDED) if verdict == "unknown" else None,
        requirements=verdicts,
        population=PopulationSource("data", table.name, table.people),
        raises=estimate_of(raises, 1),
        assumptions=(
            Assumption("population", f"the people are the {table.size:,} rows of {table.name}"),
            *counting_notes,
            *subject.assumptions(),
            favorable_note(request.roles.outcome),
            Assumption(
                "calibrated",
                f"the probabilities in {pattern} are calibrated for these rows, and each person's"
                f" {secret} is an independent draw from them",
            ),
        ),
        warnings=(
            *dict.fromkeys([*table.notes, *outcomes.notes, *outcomes.replay.check_every_row(seed)]),
            Caveat(
                "weighted-estimate",
                f"the weighted figures understate a gap if {secret} bears on the outcome beyond what the"
                " probabilities were computed from; requirements are judged on the bounds",
            ),
        ),
        domains=subject.domains(),
    )


def _estimate(bounds: Bounds | None, value: Bounds | None, confidence: float) -> Estimate | None:
    found = estimate_of(bounds, confidence)
    return None if found is None or value is None else dataclasses.replace(found, value=float(value.lo))
