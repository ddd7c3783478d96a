"""Measures who scores above the median, which is the scoring rate of Local Law 144.

The median comes from the same rows as the rates, so a sampling interval must allow for its error too. Half of
the risk goes to bounds on the population's median. A group's true rate then lies between its rate above the
upper bound and its rate above the lower one, and the other half of the risk goes to those.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from verifair.calling.guesses import Guess
from verifair.fairness.measure import measure_once, on_every_reading
from verifair.fairness.medians import EmpiricalDistribution
from verifair.fairness.result import Figures, Group, MeasureResult, unknown_figures
from verifair.fairness.row_counts import counter_for
from verifair.fairness.row_scores import read_scores, scored_request
from verifair.ir.terms.limits import TooLarge
from verifair.options.concerns import FigureOptions
from verifair.options.request import Request
from verifair.results.estimate import Estimate
from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import Undecided, VerifairError
from verifair.runtime.notes import Assumption, Reason
from verifair.solve.decide import Decider
from verifair.solve.resources import Resources

_Figures = TypeVar("_Figures", bound=Figures)
_ESTIMATED_MEDIAN = Assumption(
    "estimated-median", "the sampling intervals of scoring rates allow for the median's error"
)
_HIGHER_IS_BETTER = Guess(
    "higher-is-better",
    "a higher score is better",
    "a lower one is, as of a price",
    "in place of --score, give --outcome result if higher is better, or --outcome=-result if lower is",
)


class Scoring(NamedTuple):
    rates: MeasureResult
    median: float | None


def scoring_rates(
    resources: Resources,
    target: object,
    request: Request,
    options: FigureOptions,
    score: str,
    locates_rows: bool = False,
    may_be_a_price: bool = False,
) -> Scoring:
    """Return each group's rate of scoring above the median, with the median of the first reading.

    Each reading of what has to be guessed is measured against its own median. The result also has the
    groups' mean scores, unless some score is infinite. If it may be a price, requirements must also hold
    of those who are below the median.
    """
    request, expression = scored_request(request, score)
    medians: list[float | None] = []

    def on_one_reading(reading: Request) -> MeasureResult:
        is_in_doubt = may_be_a_price and options.require and reading.reading.is_gated
        is_price = is_in_doubt and reading.reading.guesses.takes_other(_HIGHER_IS_BETTER)
        signed = f"-({expression})" if is_price else expression
        rates, median = _score_once(resources, target, reading, options, signed, locates_rows)
        medians.append(median)
        return rates

    rates = on_every_reading(request, on_one_reading)
    # In a log, the expression is `result`, which elsewhere in the audit means the decision.
    return Scoring(dataclasses.replace(rates, score=rates.score and score), medians[0])


def _score_once(
    resources: Resources,
    target: object,
    request: Request,
    options: FigureOptions,
    score: str,
    locates_rows: bool,
) -> Scoring:
    def decider(share_of_time: float) -> Decider:
        return resources.within(round(resources.deadline.remaining() * share_of_time, 2)).decider()

    def above(cut: float, *, is_bound: bool) -> MeasureResult:
        """Return the rates above a cut. At a bound on the median, only their intervals are needed."""
        asked = request.with_outcome(f"({score}) > {cut!r}")
        if is_bound:
            asked = asked.without_label().with_review(score=None, control=(), reference=())
            intervals_only = dataclasses.replace(options, confidence=1 - risk, require=())
            # It gets a share of the time, since its spread may use up all that it gets.
            result = measure_once(decider(1 / 3), target, asked, intervals_only, locates_rows=False)
        else:
            asked = asked.with_review(score=score if has_means else None)
            result = measure_once(decider(1), target, asked, options, locates_rows)
        if not result.groups and result.reason:
            raise Undecided(result.reason)
        return result

    risk = (1 - options.confidence) / 2
    try:
        scores = _distribution(decider(1), target, request, score)
        if not math.isfinite(median := scores.median()):
            raise VerifairError(
                "bad-expression",
                f"the score `{score}` has no finite median",
                "give a score that is finite for most people",
            )
        has_means = scores.is_finite or bool(request.review.control)
        at_bounds = [above(scores.cut_above(end), is_bound=True) for end in scores.median_bounds(risk)]
        observed = above(scores.cut_above(scores.middle_values()[0]), is_bound=False)
    except (Exhausted, Undecided, TooLarge) as stop:
        reason = Reason(stop.reason.code, f"the scoring rates could not be measured: {stop.reason}")
        return Scoring(unknown_figures(score, request.secrets, options.require, reason), None)
    rates = _widen(observed, at_bounds[0], at_bounds[1])
    by_secret = {
        name: _widen(figures, at_bounds[0].by_secret[name], at_bounds[1].by_secret[name])
        for name, figures in observed.by_secret.items()
    }
    assumptions = (*rates.assumptions, _ESTIMATED_MEDIAN)
    return Scoring(dataclasses.replace(rates, by_secret=by_secret, assumptions=assumptions), median)


def _distribution(decider: Decider, target: object, request: Request, score: str) -> EmpiricalDistribution:
    """Return the scores of all rows that have one, whether or not their secret is known."""
    subject, rows, scores = read_scores(decider, target, request, score)
    table = rows.table
    counter, _ = counter_for(subject, table)
    is_scored = ~np.isnan(scores)
    if counter.rate(is_scored, is_scored).share is None:
        raise VerifairError(
            "bad-expression",
            f"the score `{score}` has no median on {table.name}",
            "give a score that is a number for most rows",
        )
    return EmpiricalDistribution(counter, scores, is_scored)


def _widen(observed: _Figures, at_low_median: Figures, at_high_median: Figures) -> _Figures:
    """Return the figures with intervals that reach from those at a high median to those at a low one."""
    groups = tuple(map(_widen_group, observed.groups, at_low_median.groups, at_high_median.groups))
    strata = tuple(map(_widen, observed.strata, at_low_median.strata, at_high_median.strata))
    ends = _parity_bounds([stratum.groups for stratum in strata] or [groups])
    intervals = {
        name: dataclasses.replace(interval, lower=ends[name][0], upper=ends[name][1])
        for name, interval in observed.sampling_intervals.items()
    }
    return dataclasses.replace(observed, groups=groups, strata=strata, sampling_intervals=intervals)


def _widen_group(observed: Group, at_low_median: Group, at_high_median: Group) -> Group:
    own, highest, lowest = (each.sampling_interval for each in (observed, at_low_median, at_high_median))
    if not (own and highest and lowest):
        return observed
    interval = dataclasses.replace(own, lower=lowest.lower, upper=highest.upper)
    return dataclasses.replace(observed, sampling_interval=interval)


def _parity_bounds(strata: Sequence[Sequence[Group]]) -> dict[str, tuple[float, float]]:
    """Return bounds on the parity figures of the worst stratum, from the intervals of its groups."""
    differences, ratios = [(0.0, 0.0)], [(1.0, 1.0)]
    for groups in strata:
        rates: list[Estimate] = [group.sampling_interval for group in groups if group.sampling_interval]
        if len(rates) < 2:
            continue
        lowest = min(rate.lower for rate in rates), min(rate.upper for rate in rates)
        highest = max(rate.lower for rate in rates), max(rate.upper for rate in rates)
        differences.append((highest[0] - lowest[1], highest[1] - lowest[0]))
        ratios.append((lowest[0] / highest[1], lowest[1] / highest[0] if highest[0] else 1.0))
    return {
        "parity_difference": (max(low for low, _ in differences), max(high for _, high in differences)),
        "parity_ratio": (min(low for low, _ in ratios), min(high for _, high in ratios)),
    }
