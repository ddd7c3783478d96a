"""Pools the trials of all folds into the figures that a simulation reports."""

from typing import Literal

import numpy as np

from verifair.poisoning.simulation.folds import POINTS_PER_TARGET, Trial
from verifair.poisoning.simulation.result import CostRise, CostSummary, DetectorScore, PoisonStep


def _summarize(trials: list[Trial]) -> CostSummary:
    """Return the median costs over the test rows of all folds together, and the folds' mean F1."""
    costs = np.concatenate([trial.costs for trial in trials])
    is_targeted = np.concatenate([trial.is_targeted for trial in trials])
    medians = [
        float(np.median(part)) if len(part := costs[np.isfinite(costs) & (is_targeted == wanted)]) else None
        for wanted in (True, False)
    ]
    return CostSummary(medians[0], medians[1], float(np.mean([trial.f1 for trial in trials])))


def summarize_step(share: float, before: list[Trial], after: list[Trial]) -> PoisonStep:
    """Return the effect of one amount of poison, given each fold's trial without it and with it."""
    drawn, clean = sum(trial.drawn for trial in after), sum(trial.trained_on for trial in after)
    added, detection = drawn * POINTS_PER_TARGET, {}
    for name in after[0].flagged:
        caught, false_alarms = (sum(trial.flagged[name][part] for trial in after) for part in (0, 1))
        detection[name] = DetectorScore(
            caught / (caught + false_alarms) if caught + false_alarms else None, caught / added
        )
    detection["guessing"] = DetectorScore(added / (added + clean), added / (added + clean))
    targets, points = round(drawn / len(after)), round(added / len(after))
    summaries = _summarize(before), _summarize(after)
    rise, gap_rise = (estimate_rise(figure, before, after) for figure in ("targeted", "gap"))
    return PoisonStep(share, targets, points, added / clean, *summaries, detection, rise, gap_rise)


def estimate_rise(
    figure: Literal["targeted", "gap"], before: list[Trial], after: list[Trial]
) -> CostRise | None:
    """Return how far the poison raises a figure, or None if it is undefined without poison or with it.

    The standard error is the jackknife's: it comes from the rises with one fold left out at a time.
    """

    def rise_without(fold: int | None) -> float:
        kept = [place for place in range(len(before)) if place != fold]
        old, new = (
            getattr(_summarize([trials[place] for place in kept]), figure) for trials in (before, after)
        )
        return np.nan if old is None or new is None else float(new - old)

    value, count = rise_without(None), len(before)
    if np.isnan(value):
        return None
    error = (
        np.sqrt((count - 1) * np.var([rise_without(fold) for fold in range(count)])) if count > 1 else np.nan
    )
    return CostRise(value, None if np.isnan(error) else float(error))
