"""Measures on the rows of the data. Every figure is a count, and so exact for those rows."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verifair.count.probability import final_probability
from verifair.fairness import notes
from verifair.fairness import result as results
from verifair.fairness.labels import read_labels, settle_direction
from verifair.fairness.metrics import PARITY, GroupShares, Share, extreme_of, lowest_impact_ratio
from verifair.fairness.reference import Key, choose_reference, empty_reference_error, reference_levels
from verifair.fairness.result import MeasureResult
from verifair.fairness.review_result import ErrorCount, Swap
from verifair.fairness.row_counts import Rate, counter_for
from verifair.fairness.row_outcomes import AffectedRows, RowOutcomes
from verifair.fairness.row_scores import RowScores
from verifair.fairness.swaps import count_swaps
from verifair.fairness.versus import reference_notes, small_group_warnings, versus_on_rows
from verifair.ir.program.inputs import Input
from verifair.options.concerns import FigureOptions
from verifair.results.bounds import ONE, ZERO, Bounds, exactly
from verifair.results.common import PopulationSource
from verifair.results.estimate import Estimate, estimate_of
from verifair.results.serialization import group_name
from verifair.results.verdicts import worst
from verifair.runtime.deadline import Exhausted
from verifair.runtime.notes import Assumption, Caveat, Reason
from verifair.spec.requirements import read_requirement
from verifair.tables.column import Categories
from verifair.tables.table import Table
from verifair.targets.favorable import favorable_note
from verifair.targets.rows import RowValues
from verifair.targets.subject import Subject

_ERROR_METRICS = [
    f"{name}_{kind}" for name in ("equal_opportunity", "equalized_odds") for kind in ("difference", "ratio")
]
_METHOD = "counting rows"


def _share(rate: Rate, risk: float | None = None) -> Share:
    """Return a rate as a share. With a risk, it is that of the population that the rows were drawn from."""
    if rate.share is None:
        return Share(final_probability(ZERO), final_probability(ZERO), final_probability(ZERO), 0)
    bounds = exactly(rate.share, _METHOD) if risk is None else rate.sampling_bounds(risk)
    return Share(final_probability(bounds), final_probability(ONE - bounds), final_probability(ONE), 0)


def joint_codes(groupings: Iterable[Categories]) -> NDArray[np.intp]:
    """Return the number of each row's combination of levels, in the order of `itertools.product`."""
    codes = np.zeros(1, np.intp)
    for values in groupings:
        codes = codes * len(values.levels) + values.codes
    return codes


@dataclasses.dataclass
class Tally:
    """The counts for one choice of secrets, over all counted rows or in one stratum."""

    groups: list[dict[str, Any]]
    rates: list[list[Rate]]  # selection rates by group; with labels, then true and false positive rates
    spread: Share | None
    tries_each_group: bool
    missing: Rate
    strata: list[tuple[Any, "Tally"]] = dataclasses.field(default_factory=list)
    reference: Key | None = None  # the levels that `--reference` names
    swaps: tuple[Swap, ...] = ()
    members: tuple[NDArray[np.intp], NDArray[np.bool_]] | None = (
        None  # each row's group, and whether it counts
    )

    def reference_place(self, by_size: bool = False) -> int | None:
        """Return the place of the reference among the groups, or None if there is none here."""
        if self.reference is None:
            return None
        rates = [None if rate.share is None else float(rate.share) for rate in self.rates[0]]
        sizes = [rate.total or None for rate in self.rates[0]]
        return choose_reference(self.groups, self.reference, sizes if by_size else rates)

    def figures(self, among: int = 0, risk: float | None = None) -> GroupShares:
        """Return the shares for `rates[among]`. With a risk, they bound the population behind the rows."""
        shares = [_share(rate, risk) for rate in self.rates[among]]
        strata = [(value, stratum.figures(among, risk)) for value, stratum in self.strata]
        rates = list(zip(self.groups, shares, strict=True))
        return GroupShares(rates, self.spread, None, self.tries_each_group, strata, self.reference)

    def metrics(self, for_requirements: bool = False) -> dict[str, Bounds | None]:
        """Return bounds on each metric by name. With labels, equal opportunity and odds are among them."""
        every = self.figures().metrics(for_requirements)
        found = {name: every[name] for name in (*PARITY, "spread", "vulnerability")}
        if self.reference is not None or for_requirements:
            found["impact_ratio"] = every["impact_ratio"]
        if len(self.rates) > 1:
            sides = [self.figures(among).metrics(for_requirements) for among in (1, 2)]
            for kind, pick in (("difference", max), ("ratio", min)):
                one, other = (side[f"parity_{kind}"] for side in sides)
                found[f"equal_opportunity_{kind}"] = one
                found[f"equalized_odds_{kind}"] = one and other and extreme_of(pick, [one, other])
        return found


class RowMeasurement:
    """The metrics on the rows of a table. The constructor runs and counts the rows, and `result` reports.

    If the subject is that of `scores`, there is no favorable outcome, and the result has only means.
    """

    def __init__(
        self,
        subject: Subject,
        table: Table,
        options: FigureOptions,
        seed: int,
        locates_rows: bool,
        scores: RowScores | None = None,
    ) -> None:
        self.options, self._locates_rows = options, locates_rows
        self.subject, self.request, self.table = subject, subject.request, table
        label = self.request.records.label
        metrics = [*PARITY, "impact_ratio", "spread", "vulnerability"]
        metrics += [*([] if label is None else _ERROR_METRICS), "raises"]
        is_gated = self.request.reading.is_gated
        self.requirements = [read_requirement(text, metrics, is_gated) for text in self.options.require]
        self.has_rates = scores is None or scores.subject is not subject
        rows = RowValues(subject.program, table) if scores is None or self.has_rates else scores.rows
        rows.require_inside()
        labels = None if label is None else read_labels(subject, table, label)
        outcomes = self.outcomes = RowOutcomes(subject, rows, self.has_rates)
        self.labels = labels and settle_direction(labels, subject, outcomes.favorable, outcomes.eligible)
        self.counter, self._counting_notes = counter_for(subject, table)
        self.warnings: list[Caveat] = []
        self.regions: tuple[results.Region, ...] = ()
        self._stopped: Reason | None = None
        secrets = subject.secrets
        self.joint = self._tally(secrets)
        self.by_secret = {secret.name: self._tally([secret]) for secret in secrets if len(secrets) > 1}
        if not self._stopped and self.has_rates:
            self.warnings += self.outcomes.replay.check_every_row(seed)
        self._means = None
        if scores:
            from verifair.fairness.means import ScoreComparison  # imports SciPy

            scored = RowOutcomes(scores.subject, scores.rows, False) if self.has_rates else outcomes
            replay = dataclasses.replace(scored.replay, scores=scores.values)
            replay.spot_check()
            self.warnings += [] if self._stopped else replay.check_every_row(seed)
            self._means = ScoreComparison(
                subject, table, scores.values, self.counter, outcomes.eligible, options.confidence
            )
        unstratified = [self.joint, *self.by_secret.values()]
        intervals = sum(len(top.groups) * (1 + len(top.strata)) for top in unstratified)
        # The intervals share the risk evenly (Bonferroni), so that they all hold together.
        self._risk = (1 - self.options.confidence) / intervals

    def _tally(self, secrets: list[Input]) -> Tally:
        outcomes, given = self.outcomes, self.subject.given
        without_secret = outcomes.rows_without_group(secrets)
        counted = outcomes.eligible & ~without_secret
        groupings = outcomes.groupings(secrets, counted)
        overall, within = self._affected(secrets) if self.has_rates else (None, None)
        if overall and self._locates_rows and secrets == self.subject.secrets:
            from verifair.fairness.row_regions import find_row_regions  # imports scikit-learn

            self.regions = find_row_regions(outcomes.rows, self.subject, counted, overall.rows)
        is_plain = list(groupings) == [secret.name for secret in secrets]
        found = self._count(groupings, counted, outcomes.eligible & without_secret, overall, is_plain)
        if found.reference is not None and found.reference_place() is None:
            raise empty_reference_error(self.subject)
        if overall and is_plain and found.members and overall.rows.any():
            found.swaps = count_swaps(found.groups, overall.runs, *found.members, self.counter)
        if given:
            strata = outcomes.levels_of(given, counted)
            nobody = np.zeros(len(counted), bool)
            for code, level in enumerate(strata.levels):
                in_stratum = counted & (strata.codes == code)
                found.strata.append((level, self._count(groupings, in_stratum, nobody, within, is_plain)))
        return found

    def _affected(self, secrets: list[Input]) -> list[AffectedRows | None]:
        """Return the affected rows, overall and within strata. If there is no spread, warn of the reason."""
        program = self.subject.program
        if self.request.records.decision is not None:
            why = "decisions that were already made cannot be made again for another group"
        elif self._stopped:
            why = self._stopped
        elif unread := [secret.name for secret in secrets if secret.name in program.unread]:
            why = f"{program.name} does not take {unread[0]}, though other inputs may track it"
        else:
            try:
                found = list(self.outcomes.affected(secrets))
            except Exhausted as stop:
                why = self._stopped = stop.reason
                self.subject.terms.deadline.lift()  # what is left to do is counting
            else:
                if found[0]:
                    return found
                why = notes.NO_SPREAD
        self.warnings.append(Caveat("no-spread", f"there is no spread: {why}"))
        return [None, None]

    def _count(
        self,
        groupings: dict[str, Categories],
        counted: NDArray[np.bool_],
        without_secret: NDArray[np.bool_],
        affected: AffectedRows | None,
        is_plain: bool,
        favorable: NDArray[np.bool_] | None = None,
    ) -> Tally:
        """Return the tally of the counted rows. `is_plain` says that no `--group` forms the groups."""
        favorable = self.outcomes.favorable if favorable is None else favorable
        codes = joint_codes(groupings.values())
        combinations = itertools.product(*(values.levels for values in groupings.values()))
        groups = [dict(zip(groupings, levels, strict=True)) for levels in combinations]
        subsets = [counted]
        if self.labels:
            subsets += [counted & self.labels.is_positive, counted & self.labels.is_negative]
        rates = [self.counter.rates(favorable, rows, codes, len(groups)) for rows in subsets]
        spread = affected and _share(self.counter.rate(affected.rows, counted))
        tries_each_group = is_plain and bool(affected and affected.on_everybody)
        missing = self.counter.rate(favorable, without_secret)
        reference = reference_levels(self.subject, groups)
        return Tally(
            groups, rates, spread, tries_each_group, missing, reference=reference, members=(codes, counted)
        )

    def recount(self, favorable: NDArray[np.bool_], among: NDArray[np.bool_]) -> Tally:
        """Return the tally of some rows under other decisions, which no secret can change."""
        counted, groupings, strata = self.layout
        nobody = np.zeros(len(among), bool)
        unaffected, is_plain = AffectedRows(nobody, True, {}), not self.subject.groups
        found = self._count(groupings, counted & among, nobody, unaffected, is_plain, favorable)
        for code, level in enumerate(strata.levels if strata else ()):
            assert strata is not None
            if (in_stratum := counted & among & (strata.codes == code)).any():
                tally = self._count(groupings, in_stratum, nobody, unaffected, is_plain, favorable)
                found.strata.append((level, tally))
        return found

    @functools.cached_property
    def layout(self) -> tuple[NDArray[np.bool_], dict[str, Categories], Categories | None]:
        """The rows that are in a group of all the secrets together, their groupings, and their strata."""
        outcomes, secrets, given = self.outcomes, self.subject.secrets, self.subject.given
        counted = outcomes.eligible & ~outcomes.rows_without_group(secrets)
        return counted, outcomes.groupings(secrets, counted), given and outcomes.levels_of(given, counted)

    def _estimate(self, bounds: Bounds | None) -> Estimate | None:
        return estimate_of(bounds, self.options.confidence)

    def _interval(self, bounds: Bounds | None, observed: Bounds | None) -> Estimate | None:
        """Return a sampling interval whose point value is the observed figure."""
        interval = self._estimate(bounds)
        return dataclasses.replace(interval, value=float(observed.lo)) if interval and observed else None

    def _error_count(self, rate: Rate) -> ErrorCount:
        """Each group has two error rates, whose intervals hold together apart from those of the rates."""
        interval = self._interval(_share(rate, self._risk / 2).bounds, _share(rate).bounds)
        return ErrorCount(rate.selected, rate.total, interval)

    def _to_figures(self, tally: Tally, is_stratum: bool = False) -> results.Figures:
        place = tally.reference_place(by_size=not self.has_rates)
        if self.has_rates:
            figures = self._rate_figures(tally, place)
        else:
            sizes = zip(tally.groups, tally.rates[0], strict=True)
            groups = tuple(results.Group(secret, None, total=rate.total) for secret, rate in sizes)
            missing = results.Missing(0, tally.missing.total)
            figures = results.Figures(groups=groups, missing=missing, has_rates=False)
        if self._means and tally.members:
            figures = self._means.added_to(figures, *tally.members, place, is_stratum)
        strata = (results.stratum_of(value, self._to_figures(each, True)) for value, each in tally.strata)
        reference = None if place is None else tally.groups[place]
        return dataclasses.replace(figures, strata=tuple(strata), reference=reference)

    def _rate_figures(self, tally: Tally, place: int | None) -> results.Figures:
        metrics, sampled = tally.metrics(), tally.figures(risk=self._risk)
        groups = []
        for number, (secret, share) in enumerate(sampled.rates):
            rate, *error_rates = (_share(rates[number]).bounds for rates in tally.rates)
            counted = tally.rates[0][number]
            true_positives, false_positives = map(self._estimate, error_rates or (None, None))
            right, wrong = [self._error_count(rates[number]) for rates in tally.rates[1:]] or (None, None)
            versus = None
            if place is not None and place != number and counted.total:
                base, confidence = tally.rates[0][place], self.options.confidence
                versus = versus_on_rows(counted, base, confidence, self.counter.is_weighted)
            groups.append(
                results.Group(
                    secret,
                    self._estimate(rate),
                    counted.selected,
                    counted.total,
                    self._interval(share.bounds, rate),
                    true_positives,
                    false_positives,
                    float(counted.weight) if self.counter.is_weighted else None,
                    right,
                    wrong,
                    versus=versus,
                )
            )
        intervals = {name: self._interval(sampled.metrics()[name], metrics[name]) for name in PARITY}
        # Evidence of format 1 does not have this figure.
        missing_rate = _share(tally.missing).bounds if self.request.reading.is_gated else None
        estimates: dict[str, Any] = {name: self._estimate(bounds) for name, bounds in metrics.items()}
        return results.Figures(
            groups=tuple(groups),
            swaps=tally.swaps,
            missing=results.Missing(tally.missing.selected, tally.missing.total),
            missing_rate=self._estimate(missing_rate),
            sampling_intervals={name: interval for name, interval in intervals.items() if interval},
            is_labeled=self.labels is not None,
            **estimates,
        )

    def result(self) -> MeasureResult:
        subject, request, outcomes = self.subject, self.request, self.outcomes
        raises = _share(self.counter.rate(outcomes.raises, outcomes.eligible)).bounds
        figures = self.joint.metrics(for_requirements=True) | {"raises": raises}
        joint = self._to_figures(self.joint)
        by_secret = {name: self._to_figures(tally) for name, tally in self.by_secret.items()}
        is_required = any("impact_ratio" in each.metrics for each in self.requirements)
        if self.has_rates and (request.review.reference or is_required):
            tables = [tally.figures() for tally in (self.joint, *self.by_secret.values())]
            figures["impact_ratio"] = lowest_impact_ratio(tables, for_requirements=True)
            joint = dataclasses.replace(joint, impact_ratio=self._estimate(lowest_impact_ratio(tables)))
        is_named_whole = len(request.review.reference) == len(subject.secrets)
        verdicts = tuple(
            results.RequirementResult(each.text, each.verdict(figures)) for each in self.requirements
        )
        verdict = worst(each.verdict for each in verdicts)
        if verdict == "holds":
            subject.doubt_constant_rows(outcomes.rows)
        required = (name for each in self.requirements for name in each.metrics)
        reason = notes.undefined_reason(required, figures) or notes.UNDEFINED_IN_STRATUM
        return MeasureResult(
            **vars(joint),
            verdict=verdict,
            function=subject.program.name,
            secrets=tuple(secret.name for secret in subject.secrets),
            reason=(self._stopped or reason) if verdict == "unknown" else None,
            requirements=verdicts,
            population=PopulationSource("data", self.table.name, self.table.people),
            by_secret=by_secret,
            raises=self._estimate(raises),
            regions=self.regions,
            assumptions=(*self._assumptions(), *reference_notes(joint, is_named_whole)),
            warnings=(*dict.fromkeys(self._warnings()), *small_group_warnings(joint)),
            domains=subject.domains(),
            conditioned_on=request.scope.given,
            score=request.review.score if self._means else None,
            controls=tuple(request.review.control),
        )

    def _assumptions(self) -> Iterator[Assumption]:
        yield Assumption("population", f"the people are the {self.table.size:,} rows of {self.table.name}")
        yield from self._counting_notes
        yield from self.subject.assumptions()
        if self.has_rates:
            yield favorable_note(self.request.roles.outcome)
        if self._means:
            yield from self._means.assumptions()
        if self.labels:
            yield Assumption("label", f"the true outcome is favorable where {self.labels.meaning} (--label)")
        draws = "rows" if self.table.frequencies is None else "people"
        what = f"the sampling intervals, which hold together at {self.options.confidence * 100:g}% confidence"
        if not self.has_rates:
            what = f"the intervals, each of which has {self.options.confidence * 100:g}% confidence"
        elif self._means or self.request.review.reference:
            what += ", and for those of comparisons, which have it one by one"
        yield Assumption("independent-rows", f"for {what}, {draws} are independent draws")

    def _warnings(self) -> Iterator[Caveat]:
        tally, labels = self.joint, self.labels
        yield from (*self.table.notes, *self.outcomes.notes, *self.warnings)
        if self._means:
            yield from self._means.warnings()
        for item, column in self.outcomes.rows.columns.items():
            if item not in self.subject.secrets and (count := np.count_nonzero(column.missing)):
                value = column.value(int(column.missing.argmax()))
                passed = f", and is {value} there" if self.request.records.decision is None else ""
                sentence = f"{item.name} is missing in {count:,} of the rows{passed}"
                yield Caveat("missing-values", sentence, item.name)
        consequences = (
            "is in {}, so parity is",
            "in {} has a favorable true outcome, so true positive rates are",
            "in {} has an unfavorable true outcome, so false positive rates are",
        )
        for number, (rates, consequence) in enumerate(zip(tally.rates, consequences, strict=False)):
            empty = [
                group_name(group)
                for group, rate, among_all in zip(tally.groups, rates, tally.rates[0], strict=True)
                if not rate.total and (number == 0 or among_all.total > 0)
            ]
            if empty:
                names = "; ".join(empty[:6])
                yield Caveat("empty-group", f"nobody {consequence.format(names)} among the other groups")
        if labels and (unlabeled := self.outcomes.eligible & ~labels.is_positive & ~labels.is_negative).any():
            fact = f"{unlabeled.sum():,} rows have no label"
            yield Caveat("missing-labels", f"{fact}, and count only toward the rates and the spread")
        if self.subject.given_reads_a_secret:
            yield notes.GIVEN_READS_A_SECRET
