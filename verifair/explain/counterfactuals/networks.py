"""A model as a function that PyTorch can differentiate."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from verifair.explain.logits import to_chances
from verifair.explain.seeding import WeightsFrom
from verifair.runtime.errors import VerifairError

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "logistic": nn.Sigmoid,
    "identity": nn.Identity,
}
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


def chance_function(module: Any, rows: Any) -> Callable[[Tensor], Tensor]:
    """The module may give one or two columns, of probabilities or of logits. The real rows tell which."""
    module = copy.deepcopy(module).cpu().eval().requires_grad_(False)
    kind = next((parameter.dtype for parameter in module.parameters()), torch.float32)

    def outputs(points: Tensor) -> Tensor:
        found: Tensor = module(points.reshape(-1, points.shape[-1]).to(kind))
        if found.shape not in [(points[..., 0].numel(), *rest) for rest in ((), (1,), (2,))]:
            message = f"the network gives the shape {tuple(found.shape)} for {points[..., 0].numel():,} rows"
            raise VerifairError("bad-model", message, "it must give one or two numbers for each row")
        return found.reshape(*points.shape[:-1], -1).to(points.dtype)

    chances = to_chances(outputs(torch.tensor(np.asarray(rows, float))))
    return lambda points: chances(outputs(points))[..., 1]


def on_columns(module: Any) -> Callable[[str, Mapping[str, Any]], Any]:
    """The module as `predict` and `predict_proba`. The first call must be on real rows."""
    chance = None

    def call(method: str, columns: Mapping[str, Any]) -> Any:
        nonlocal chance
        rows = np.column_stack(list(columns.values())).astype(float)
        chance = chance or chance_function(module, rows)
        found = chance(torch.tensor(rows)).numpy()
        return (found >= 0.5).astype(int) if method == "predict" else np.stack([1 - found, found], axis=1)

    return call


def _linear(weights: Any, biases: Any) -> nn.Linear:
    with WeightsFrom(torch.Generator()):
        layer = nn.Linear(weights.shape[0], weights.shape[1], dtype=torch.float64)
    layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(biases)})
    return layer


def as_module(estimator: Any, width: int) -> nn.Module | None:
    """Of a linear model or an MLP of two classes, after any scalers: the second class's chance."""
    *steps, last = [step for _, step in estimator.steps] if hasattr(estimator, "steps") else [estimator]
    if len(getattr(last, "classes_", ())) != 2 or any(type(step).__name__ not in _SCALERS for step in steps):
        return None
    layers: list[nn.Module] = []
    for step in steps:
        zero, one = step.transform(np.array([np.zeros(width), np.ones(width)]))
        layers.append(_linear(np.diag(one - zero), zero))
    if type(last).__name__ == "MLPClassifier":
        for weights, biases in zip(last.coefs_, last.intercepts_, strict=True):
            layers += [_linear(weights, biases), _ACTIVATIONS[last.activation]()]
        return nn.Sequential(*layers[:-1], nn.Sigmoid())
    is_linear = hasattr(last, "coef_") and hasattr(last, "intercept_")
    return (
        nn.Sequential(
            *layers, _linear(np.asarray(last.coef_).reshape(1, -1).T, np.ravel(last.intercept_)), nn.Sigmoid()
        )
        if is_linear
        else None
    )
