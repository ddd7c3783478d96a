"""Layers of weighted sums with ReLU between them. A linear model has one layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from verifair.ir.terms.ranges import Range

_FEATURE_ROUNDINGS = 64  # more than any chain of scalers that is accepted, in the library and here


class Feature(NamedTuple):
    """One input of the first layer: a line in an argument, or an entry of a table by category."""

    argument: int
    slope: float = 0.0
    offset: float = 0.0
    missing: float = 0.0
    table: tuple[float, ...] | None = None
    offset_size: float = 0.0  # the sum of the sizes of all that went into the offset, or into an entry

    def values(self, column: Any) -> Any:
        if self.table is not None:
            return np.array(self.table)[column.astype(int)]
        return np.where(np.isnan(column), self.missing, self.slope * column + self.offset)

    def size(self, argument: Range) -> float:
        if self.table is not None:
            return max(self.offset_size, *map(abs, self.table))
        line = abs(self.slope) * argument.magnitude if self.slope else 0.0
        return float(max(line + self.offset_size, abs(self.missing)))

    def ends(self, argument: Range) -> tuple[float, float]:
        points = np.array([argument.lo, argument.hi] + [np.nan] * argument.nan)
        reached = self.values(points if self.table is None else np.arange(argument.lo, argument.hi + 1))
        return reached.min(), reached.max()


class Layer(NamedTuple):
    weights: Any  # inputs by outputs
    bias: Any
    # An SVM's weights are themselves sums, which the library computes anew for each person.
    sizes: Any = None
    summands: int = 0


@dataclass(frozen=True, eq=False)
class Network:
    features: list[Feature]
    layers: list[Layer]
    single: bool = False  # whether the library may compute in float32

    @property
    def width(self) -> int:
        return len(self.layers[-1].bias)

    def error(self, arguments: Sequence[Range]) -> float:
        """How far computed scores may be from the exact ones, whatever the order of each sum.

        A sum of n products is off by at most about n roundings of the sum of their sizes, and ReLU passes
        an error on without enlarging it.
        """
        rounding = 2.0**-22 if self.single else 2.0**-51
        size = np.array([feature.size(arguments[feature.argument]) for feature in self.features])
        error = size * rounding * _FEATURE_ROUNDINGS
        with np.errstate(all="ignore"):
            for weights, bias, sizes, summands in self.layers:
                sizes = np.abs(weights) if sizes is None else sizes
                size = size @ sizes + np.abs(bias)
                error = error @ sizes + (len(weights) + summands + 4) * rounding * size + 1e-30
                size = size + error
        return float(np.nan_to_num(error, nan=np.inf, posinf=np.inf).max())

    def scores(self, columns: Sequence[Any]) -> Any:
        signal = np.zeros((max(map(len, columns), default=1), len(self.features)))
        for place, feature in enumerate(self.features):
            signal[:, place] = feature.values(columns[feature.argument])
        for depth, layer in enumerate(self.layers):
            signal = (np.maximum(signal, 0) if depth else signal) @ layer.weights + layer.bias
        return signal
