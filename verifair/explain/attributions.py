"""Audits LIME or KernelSHAP: explains some rows with and without the defense, and tests for a scaffold.

A scaffold is a model that recognizes an explainer's queries, and decides them by a harmless rule. The defense
trusts only the queries on which the model decides as it does on the real rows nearby.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from verifair.explain.correction import CorrectedModel
from verifair.explain.detection import QUERIES, ScaffoldDetector
from verifair.explain.lime_weights import LimeExplainer
from verifair.explain.queried import ExplainedModel
from verifair.explain.result import EXPLAINER_TITLES, ExplainResult, Signal
from verifair.explain.shap_weights import ShapExplainer, background, grouped_background
from verifair.ir.terms.arrays import Floats
from verifair.runtime.deadline import Deadline
from verifair.runtime.notes import Caveat, Reason
from verifair.runtime.progress import Progress

_Explainer = LimeExplainer | ShapExplainer
ATTRIBUTION_EXPLAINERS: dict[str, type[_Explainer]] = {"lime": LimeExplainer, "shap": ShapExplainer}
_MIN_QUERIES = 100
_FEW_ROWS = 200
_PLAIN_SHARE = 0.4  # of the time is for the plain explainer, since the defense takes longer


class QueryRecorder:
    """The model as an explainer calls it. While `is_on`, it keeps a sample of each batch of queries."""

    def __init__(self, model: ExplainedModel, seed: int) -> None:
        self.model, self.random = model, np.random.default_rng(seed)
        self.kept: list[Floats] = []
        self.is_on = False

    def __call__(self, queries: Floats) -> Floats:
        if self.is_on and len(queries) > 1:
            self.kept.append(
                queries[self.random.permutation(len(queries))[: max(QUERIES // (1 + len(self.kept)), 100)]]
            )
        return np.asarray(self.model.probabilities(queries))

    def queries(self) -> Floats:
        """Return the recorded queries, equally many for each row that was explained."""
        each = min(map(len, self.kept), default=0)
        return np.concatenate([part[:each] for part in self.kept] or [np.zeros((0, 0))])


def _strength(signals: Mapping[str, Signal]) -> float:
    return max(signal.value / signal.threshold for signal in signals.values())


def _raises_alarm(signals: Mapping[str, Signal]) -> bool:
    return _strength(signals) >= 1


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
    features, rows, warnings = model.features, model.features.rows[chosen], list(result.warnings)
    explainer_type, title = ATTRIBUTION_EXPLAINERS[result.explainer], EXPLAINER_TITLES[result.explainer]
    if len(model.decided) < _FEW_ROWS:
        warnings.append(Caveat("few-rows", f"with under {_FEW_ROWS} rows, the signals are noisy"))

    def explain_rows(explainer: _Explainer, count: int, limit: Deadline, stage: str) -> list[Any]:
        """Return the attributions of as many rows as time allows. One is None if the defense gave none."""
        found: list[Any] = []
        while len(found) < count and limit.remaining():
            progress(f"{stage}, row {len(found) + 1} of {count}")
            found.append(explainer.weights(rows[len(found)]))
        return found

    recorder = QueryRecorder(model, seed)
    explainer = explainer_type(features, recorder, seed)
    recorder.is_on = True
    plain = explain_rows(explainer, len(rows), Deadline(deadline.remaining() * _PLAIN_SHARE), title)
    if len(queries := recorder.queries()) < _MIN_QUERIES:
        advice = "raise --timeout" if len(plain) < len(rows) else "give more --rows"
        reason = Reason("too-few-rows", f"{title} made too few queries to tell; {advice}")
        return dataclasses.replace(result, reason=reason, warnings=tuple(warnings))
    progress("comparing queries with real rows")
    detection = ScaffoldDetector(model, seed)
    signals, swapped = detection.signals(queries)
    if explainer_type is ShapExplainer and not _raises_alarm(signals):
        # A scaffold may be built against the centers of standardized rows instead.
        recorder = QueryRecorder(model, seed)
        explainer = ShapExplainer(features, recorder, seed, background(features.rows, standardized=True))
        recorder.is_on = True
        count = len(explain_rows(explainer, len(plain), Deadline(deadline.remaining() / 2), f"{title} again"))
        if len(queries := recorder.queries()) >= _MIN_QUERIES:
            signals, swapped = max(
                (signals, swapped), detection.signals(queries), key=lambda found: _strength(found[0])
            )
        elif count < len(plain):
            reason = Reason("too-few-rows", f"{title} made too few queries to tell; raise --timeout")
            return dataclasses.replace(result, reason=reason, warnings=tuple(warnings))
    has_decoy = signals["swap"].value >= signals["swap"].threshold
    if not _raises_alarm(signals):
        # On an honest model, the defense would only trade true answers for the guesses of neighbors.
        attempts = plain
    elif explainer_type is LimeExplainer:
        explainer = LimeExplainer(features, model.probabilities, seed, detection.score)
        attempts = explain_rows(explainer, len(plain), deadline, f"{title} defended")
    else:
        decoy = features.names.index(swapped[1]) if has_decoy else None
        corrected = CorrectedModel(model, decoy, seed, Deadline(deadline.remaining() / 3))
        explainer = ShapExplainer(features, corrected, seed, grouped_background(corrected.groups))
        attempts = explain_rows(explainer, len(plain), deadline, f"{title} defended")
        if overruled := int(corrected.overrules(rows)[: len(attempts)].sum()):
            warnings.append(
                Caveat(
                    "decision-overruled",
                    f"in {overruled} of the {len(attempts)} rows explained, {model.name} decides otherwise"
                    " than in the real rows nearby; the defended weights explain the decision of those"
                    " neighbors, and not the row's own",
                )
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
    attributions: dict[str, dict[str, float]] = {"plain": {}, "defended": {}}
    secret_on_top = {}
    # A row for which the defense gives no answer does not count as one with the secret on top.
    for side, found, count in (("plain", plain, len(plain)), ("defended", defended, len(attempts))):
        sizes = np.abs(found)
        if found:
            means = dict(zip(features.names, sizes.mean(axis=0).tolist(), strict=True))
            attributions[side] = dict.fromkeys(features.all_names, 0.0) | means
        if count and secret_columns:
            on_top = sum(bool(row.max() > 0 and row.argmax() in secret_columns) for row in sizes)
            secret_on_top[side] = on_top / count
    return dataclasses.replace(
        result,
        detected=_raises_alarm(signals),
        signals=signals,
        swapped=swapped if has_decoy else None,
        attributions=attributions,
        secret_on_top=secret_on_top,
        total=len(plain),
        warnings=tuple(warnings),
    )
