"""Computes KernelSHAP's values for one row with the `shap` package."""

import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from verifair.explain.features import Features, RowFunction
from verifair.ir.terms.arrays import Floats
from verifair.runtime.errors import require_extra
from verifair.runtime.host import ignored_warnings

_CENTERS = 10


def background(rows: Floats, standardized: bool = False, count: int = _CENTERS) -> Any:
    """Return KernelSHAP's background data: k-means centers, with each value moved to one that occurs."""
    shap = require_extra("shap", "explain", "--explainer shap")
    scale = np.where(standardized & (np.ptp(rows, axis=0) > 0), rows.std(axis=0), 1)
    found = shap.kmeans(rows / scale, min(count, len(np.unique(rows, axis=0))))
    found.data = np.array(
        [rows[np.abs(rows / scale - center).argmin(axis=0), np.arange(len(scale))] for center in found.data]
    )
    return found


def grouped_background(groups: Sequence[Floats]) -> Any:
    """Return background data with equally many centers from each group of rows, weighted by its size.

    A column gets no weight in a row with which all centers agree. With one group for each decision, the
    centers differ in the columns that decide.
    """
    parts = [background(rows, standardized=True, count=_CENTERS // len(groups)) for rows in groups]
    weights = np.concatenate([part.weights * len(rows) for part, rows in zip(parts, groups, strict=True)])
    found = parts[0]
    found.data, found.weights = np.vstack([part.data for part in parts]), weights / weights.sum()
    return found


class _PrivateNumPy:
    """NumPy with a generator of its own. `shap` draws from `np.random`, which all threads share."""

    def __init__(self) -> None:
        self.random = np.random.RandomState(0)

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


def _with_global(method: Any, name: str, value: object) -> Callable[..., Any]:
    """Return a copy of a bound method that sees another value under one of its module's names."""
    function = method.__func__
    copy = types.FunctionType(
        function.__code__,
        function.__globals__ | {name: value},
        None,
        function.__defaults__,
        function.__closure__,
    )
    return types.MethodType(copy, method.__self__)


class ShapExplainer:
    """KernelSHAP on the background data `centers`, or else on k-means centers of the real rows."""

    def __init__(self, features: Features, predict: RowFunction, seed: int, centers: Any = None) -> None:
        shap = require_extra("shap", "explain", "--explainer shap")
        self.explainer = shap.KernelExplainer(predict, centers or background(features.rows))
        self.random, self._numpy = np.random.default_rng(seed), _PrivateNumPy()
        self.explainer.explain = _with_global(self.explainer.explain, "np", self._numpy)

    def weights(self, row: Floats) -> Floats:
        """Return each column's SHAP value for the row."""
        self._numpy.random.seed(self.random.integers(2**32))
        with ignored_warnings():
            return np.asarray(self.explainer.shap_values(row, l1_reg=False, silent=True))
