"""The true cost of recourse, beside which a search's cost is shown."""

import statistics
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from verifair.options.commands import RecourseOptions
from verifair.recourse.person import has_run_out
from verifair.recourse.run import run_recourse


def exact_costs(
    estimator: Any,
    columns: Mapping[str, Any],
    scales: Any,
    groups: list[list[int]],
    outcome: str | None,
    seconds: float,
) -> tuple[list[float | None], str | None]:
    """Each group's mean, on the same rows and with the same freedom as the search, and why any is missing."""
    if isinstance(estimator, torch.nn.Module):
        estimator = as_estimator(estimator, list(columns))
        if estimator is None:
            return [None] * len(groups), "it is known only for a plain stack of linear layers and ReLUs"
    frame = pd.DataFrame(columns).astype(float)
    reach = 1000 * scales
    domains = {
        name: f"{lo!r}..{hi!r}"
        for name, lo, hi in zip(
            frame, (frame.min() - reach).tolist(), (frame.max() + reach).tolist(), strict=True
        )
    }
    wanted = tuple(place for places in groups for place in places)
    asked = RecourseOptions(
        estimator,
        data=frame,
        domain=domains,
        outcome=outcome,
        rows=wanted or None,
        scale="mad",
        timeout=max(seconds, 0.01),
    )
    answers = {answer.row: answer for answer in run_recourse(asked).rows}
    costs = [
        [
            answers[place].cost or 0.0
            for place in places
            if place in answers and answers[place].status == "optimal"
        ]
        for places in groups
    ]
    found = [
        statistics.fmean(each) if len(each) == len(places) else None
        for each, places in zip(costs, groups, strict=True)
    ]
    reasons = (answer.reason for answer in answers.values() if answer.reason and not has_run_out(answer))
    return found, next(reasons, "the time ran out; raise --timeout") if None in found else None


def as_estimator(module: Any, names: list[str]) -> Any:
    """A plain stack of linear layers and ReLUs with one output, as scikit-learn's MLP. Otherwise None."""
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
