"""A model as a function that PyTorch can differentiate, or as one that exact recourse can read."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from verifair.errors import VerifairError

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

    real = outputs(torch.tensor(np.asarray(rows, float)))
    if real.min() >= 0 and real.max() <= 1 and (real.shape[1] == 1 or (real.sum(1) - 1).abs().max() < 1e-3):
        return lambda points: outputs(points)[..., -1]
    return lambda points: (
        found.sigmoid()[..., 0] if (found := outputs(points)).shape[-1] == 1 else found.softmax(-1)[..., 1]
    )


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
