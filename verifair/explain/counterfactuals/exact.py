"""Computes the optimal cost of recourse, to show beside the cost that an explainer's search finds."""

import statistics
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import nn

from verifair.ir.terms.arrays import Floats
from verifair.options.commands import RecourseOptions
from verifair.recourse.person import has_timed_out
from verifair.recourse.run import run_recourse


def exact_costs(
    estimator: Any,
    columns: Mapping[str, NDArray[Any]],
    scales: Floats,
    groups: list[list[int]],
    outcome: str | None,
    seconds: float,
) -> tuple[list[float | None], str | None]:
    """Return each group's mean optimal cost, and the reason if that of some group is None.

    `groups` lists the row indices of each. As in the explainer's search, every column may move by any real
    amount: the domains reach 1,000 scales beyond the data.
    """
    if isinstance(estimator, nn.Module):
        estimator = as_estimator(estimator, list(columns))
        if estimator is None:
            return [None] * len(groups), "it is known only for a plain stack of linear layers and ReLUs"
    frame = pd.DataFrame(columns).astype(float) / scales
    lows, highs = frame.min() - 1000, frame.max() + 1000
    domains = {name: f"{float(lows[name])!r}..{float(highs[name])!r}" for name in frame}
    wanted = tuple(dict.fromkeys(row for rows in groups for row in rows))
    options = RecourseOptions(
        _on_scaled_columns(estimator, frame, scales),
        data=frame,
        domain=domains,
        outcome=outcome,
        rows=wanted or None,
        scale="none",
        timeout=max(seconds, 0.01),
    )
    answers = {answer.row: answer for answer in run_recourse(options).rows}
    costs = [
        [answers[row].cost or 0.0 for row in rows if row in answers and answers[row].status == "optimal"]
        for rows in groups
    ]
    found = [
        statistics.fmean(each) if len(each) == len(rows) else None
        for each, rows in zip(costs, groups, strict=True)
    ]
    reasons = (answer.reason for answer in answers.values() if answer.reason and not has_timed_out(answer))
    return found, next(reasons, "the time ran out; raise --timeout") if None in found else None


def _on_scaled_columns(estimator: Any, frame: pd.DataFrame, scales: Floats) -> Any:
    """Return the estimator behind a step that multiplies each column by its scale."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler(with_mean=False).fit(frame)
    scaler.scale_ = 1 / scales
    scaler.set_output(transform="pandas" if hasattr(estimator, "feature_names_in_") else "default")
    return make_pipeline(scaler, estimator)


def as_estimator(module: nn.Module, names: list[str]) -> Any:
    """Return a stack of linear layers and ReLUs with one output as an `MLPClassifier`, or else None."""
    from sklearn.neural_network import MLPClassifier

    layers: list[Any] = list(module) if type(module) is nn.Sequential else []
    layers = layers[:-1] if layers and type(layers[-1]) is nn.Sigmoid else layers
    kinds = [nn.Linear, nn.ReLU] * (len(layers) // 2) + [nn.Linear]
    if (
        list(map(type, layers)) != kinds
        or layers[-1].out_features != 1
        or any(layer.bias is None for layer in layers[::2])
    ):
        return None
    found = MLPClassifier([layer.out_features for layer in layers[:-1:2]])
    found.partial_fit(np.zeros((2, len(names))), [0, 1], classes=[0, 1])
    found.coefs_ = [layer.weight.detach().cpu().double().numpy().T for layer in layers[::2]]
    found.intercepts_ = [layer.bias.detach().cpu().double().numpy() for layer in layers[::2]]
    found.feature_names_in_ = np.array(names, object)
    return found
