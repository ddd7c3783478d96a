"""Audits LIME or KernelSHAP: explains some rows with and without the defense, and tests for a scaffold.

A scaffold is a model that recognizes an explainer's queries, and decides them by a harmless rule. The defense
keeps only the queries on which the model decides as it does on the real rows nearby.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verifair.explain.detection import QUERIES, ScaffoldDetector
from verifair.explain.lime_weights import LimeExplainer
from verifair.explain.queried import ExplainedModel
from verifair.explain.result import EXPLAINER_TITLES, ExplainResult
from verifair.explain.shap_weights import ShapExplainer
from verifair.runtime.deadline import Deadline
from verifair.runtime.notes import Caveat, Reason
from verifair.runtime.progress import Progress

ATTRIBUTION_EXPLAINERS: dict[str, type[LimeExplainer] | type[ShapExplainer]] = {
    "lime": LimeExplainer,
    "shap": ShapExplainer,
}
_MIN_QUERIES = 100
_FEW_ROWS = 200
_PLAIN_SHARE = 0.4  # of the time is for the plain explainer, since the defense takes longer


class QueryRecorder:
    """The model as an explainer calls it. While `is_on`, it keeps a sample of each batch of queries."""

    def __init__(self, model: ExplainedModel, seed: int) -> None:
        self.model, self.random = model, np.random.default_rng(seed)
        self.kept: list[NDArray[np.float64]] = []
        self.is_on = False

    def __call__(self, queries: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.is_on and len(queries) > 1:
            self.kept.append(
                queries[self.random.permutation(len(queries))[: max(QUERIES // (1 + len(self.kept)), 100)]]
            )
        return np.asarray(self.model.probabilities(queries))

    def queries(self) -> NDArray[np.float64]:
        """Return the recorded queries, equally many for each row that was explained."""
        each = min(map(len, self.kept), default=0)
        return np.concatenate([part[:each] for part in self.kept] or [np.zeros((0, 0))])


def _explain_rows(
    explainer: LimeExplainer | ShapExplainer,
    rows: NDArray[np.float64],
    deadline: Deadline,
    progress: Progress,
) -> list[Any]:
    """Return the attributions of as many rows as time allows. One is None if the defense gave none."""
    found: list[Any] = []
    for row in rows:
        if not deadline.remaining():
            break
        progress(f"row {len(found) + 1} of {len(rows)}")
        found.append(explainer.weights(row))
    return found


def audit_attributions(
    result: ExplainResult,
    model: ExplainedModel,
    secret_columns: list[int],
    chosen: Sequence[int],
    seed: int,
    deadline: Deadline,
    progress: Progress,
) -> ExplainResult:
    """Return `result` with the signals, the attributions and `detected` filled in.

    `secret_columns` and `chosen` are indexes of the columns and of the rows in `model.features.rows`.
    """
    if len(model.decided) < _FEW_ROWS:
        result = dataclasses.replace(
            result,
            warnings=(
                *result.warnings,
                Caveat("few-rows", f"with under {_FEW_ROWS} rows, the signals are noisy"),
            ),
        )
    explainer_type, features, recorder = (
        ATTRIBUTION_EXPLAINERS[result.explainer],
        model.features,
        QueryRecorder(model, seed),
    )
    explainer, rows, warnings = (
        explainer_type(features, recorder, seed),
        features.rows[chosen],
        list(result.warnings),
    )
    recorder.is_on = True
    plain = _explain_rows(
        explainer,
        rows,
        Deadline(deadline.remaining() * _PLAIN_SHARE),
        lambda stage: progress(f"{EXPLAINER_TITLES[result.explainer]}, {stage}"),
    )
    if len(queries := recorder.queries()) < _MIN_QUERIES:
        advice = "raise --timeout" if len(plain) < len(rows) else "give more --rows"
        return dataclasses.replace(
            result,
            reason=Reason(
                "too-few-rows", f"{EXPLAINER_TITLES[result.explainer]} made too few queries to tell; {advice}"
            ),
        )
    progress("comparing queries with real rows")
    detection = ScaffoldDetector(model, seed)
    measurements, recorder = [detection.signals(queries)], QueryRecorder(model, seed)
    defender = explainer_type(features, recorder, seed, detection.score)
    # KernelSHAP's defense uses other k-means centers, and a scaffold may be built against either set.
    recorder.is_on = explainer_type is ShapExplainer
    attempts = _explain_rows(
        defender,
        rows[: len(plain)],
        deadline,
        lambda stage: progress(f"{EXPLAINER_TITLES[result.explainer]} defended, {stage}"),
    )
    if len(queries := recorder.queries()) >= _MIN_QUERIES:
        measurements.append(detection.signals(queries))
    signals, swapped = max(
        measurements,
        key=lambda measurement: max(each.value / each.threshold for each in measurement[0].values()),
    )
    defended = [weights for weights in attempts if weights is not None]
    if len(attempts) < len(rows):
        warnings.append(
            Caveat(
                "short-of-time",
                f"there was time to explain {len(plain)} of {len(rows)} rows,"
                f" and {len(attempts)} with the defense; raise --timeout for more",
            )
        )
    if len(defended) < len(attempts):
        warnings.append(
            Caveat(
                "rows-left-out",
                f"for {len(attempts) - len(defended)} rows the defense left too few queries,"
                " so they are left out of its attributions",
            )
        )
    # A row for which the defense gives no answer does not count as one with the secret on top.
    sides = {"plain": (plain, len(plain)), "defended": (defended, len(attempts))}
    return dataclasses.replace(
        result,
        detected=any(signal.value >= signal.threshold for signal in signals.values()),
        signals=signals,
        swapped=swapped if signals["swap"].value >= signals["swap"].threshold else None,
        attributions={
            side: dict.fromkeys(features.all_names, 0.0)
            | dict(zip(features.names, np.abs(found).mean(axis=0).tolist(), strict=True))
            if found
            else {}
            for side, (found, _) in sides.items()
        },
        secret_on_top={
            side: sum(bool(np.abs(row).max() > 0 and np.abs(row).argmax() in secret_columns) for row in found)
            / count
            for side, (found, count) in sides.items()
            if count and secret_columns
        },
        total=len(plain),
        warnings=tuple(warnings),
    )
