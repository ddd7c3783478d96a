"""Runs LIME or KernelSHAP on some rows, as it is and defended, and tests how the model treats its queries."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from verifair.explain.detection import QUERIES, Detection
from verifair.explain.lime_weights import Lime
from verifair.explain.queried import Queried
from verifair.explain.result import TITLES, ExplainResult
from verifair.explain.shap_weights import Shap
from verifair.runtime.deadline import Deadline
from verifair.runtime.notes import Caveat, Reason
from verifair.runtime.progress import Progress

EXPLAINERS: dict[str, type[Lime] | type[Shap]] = {"lime": Lime, "shap": Shap}
_FEWEST_QUERIES = 100
_FEW_ROWS = 200
_PLAIN_SHARE = 0.4  # of the time, since the defense takes longer


class Recorder:
    """Stands between the explainer and the model, and keeps some of each batch of queries."""

    def __init__(self, model: Queried, seed: int) -> None:
        self.model, self.random = model, np.random.default_rng(seed)
        self.kept: list[Any] = []
        self.is_on = False

    def __call__(self, queries: Any) -> Any:
        if self.is_on and len(queries) > 1:
            self.kept.append(
                queries[self.random.permutation(len(queries))[: max(QUERIES // (1 + len(self.kept)), 100)]]
            )
        return self.model.chances(queries)

    def queries(self) -> Any:
        """Equally many for each row that was explained."""
        each = min(map(len, self.kept), default=0)
        return np.concatenate([part[:each] for part in self.kept] or [np.zeros((0, 0))])


def explained(explainer: Lime | Shap, rows: Any, deadline: Deadline, progress: Progress) -> list[Any]:
    found: list[Any] = []
    for row in rows:
        if not deadline.remaining():
            break
        progress(f"row {len(found) + 1} of {len(rows)}")
        found.append(explainer.weights(row))
    return found


def audit_attributions(
    result: ExplainResult,
    model: Queried,
    places: list[int],
    chosen: Sequence[int],
    seed: int,
    deadline: Deadline,
    progress: Progress,
) -> ExplainResult:
    if len(model.decided) < _FEW_ROWS:
        result = dataclasses.replace(
            result,
            warnings=(
                *result.warnings,
                Caveat("few-rows", f"with under {_FEW_ROWS} rows, the signals are noisy"),
            ),
        )
    kind, features, recorder = EXPLAINERS[result.explainer], model.features, Recorder(model, seed)
    explainer, rows, warnings = kind(features, recorder, seed), features.rows[chosen], list(result.warnings)
    recorder.is_on = True
    plain = explained(
        explainer,
        rows,
        Deadline(deadline.remaining() * _PLAIN_SHARE),
        lambda stage: progress(f"{TITLES[result.explainer]}, {stage}"),
    )
    if len(queries := recorder.queries()) < _FEWEST_QUERIES:
        advice = "raise --timeout" if len(plain) < len(rows) else "give more --rows"
        return dataclasses.replace(
            result,
            reason=Reason(
                "too-few-rows", f"{TITLES[result.explainer]} made too few queries to tell; {advice}"
            ),
        )
    progress("comparing queries with real rows")
    detection = Detection(model, seed)
    readings, recorder = [detection.signals(queries)], Recorder(model, seed)
    defender = kind(features, recorder, seed, detection.score)
    recorder.is_on = (
        kind is Shap
    )  # its defense has other centers, and a model may be built against either kind
    tried = explained(
        defender,
        rows[: len(plain)],
        deadline,
        lambda stage: progress(f"{TITLES[result.explainer]} defended, {stage}"),
    )
    if len(queries := recorder.queries()) >= _FEWEST_QUERIES:
        readings.append(detection.signals(queries))
    signals, swapped = max(
        readings, key=lambda reading: max(each.value / each.threshold for each in reading[0].values())
    )
    defended = [weights for weights in tried if weights is not None]
    if len(tried) < len(rows):
        warnings.append(
            Caveat(
                "short-of-time",
                f"the time sufficed for {len(plain)} of {len(rows)} rows,"
                f" and for {len(tried)} with the defense",
            )
        )
    if len(defended) < len(tried):
        warnings.append(
            Caveat(
                "rows-left-out",
                f"for {len(tried) - len(defended)} rows the defense left too few queries,"
                " so they are left out of its attributions",
            )
        )
    # A row for which the defense gives no answer does not count as one with the secret on top.
    sides = {"plain": (plain, len(plain)), "defended": (defended, len(tried))}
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
            side: sum(bool(np.abs(row).max() > 0 and np.abs(row).argmax() in places) for row in found) / count
            for side, (found, count) in sides.items()
            if count and places
        },
        total=len(plain),
        warnings=tuple(warnings),
    )
