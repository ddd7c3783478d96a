"""A model made of layers of weighted sums with ReLU between them. A linear model has one layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from verifair.ir.models.scorer import ArgumentBoxes, ScoreBounds, Scorer
from verifair.ir.terms.arrays import Bools, Floats
from verifair.ir.terms.ranges import Range

_FEATURE_ROUNDINGS = 64  # more than any chain of scalers that is accepted, in the library and here
_ROUNDING = 2.0**-51  # four times the relative error of one operation on doubles
_UNDERFLOW = 1e-300  # more than all the products of one sum can lose to underflow


class NetworkInput(NamedTuple):
    """One input of the first layer, as a function of one argument of the model.

    It is `slope * x + offset` for a number, `missing` for NaN, and `table[x]` for a category. Scalers,
    imputers and encoders are folded into these.
    """

    argument: int
    slope: float = 0.0
    offset: float = 0.0
    missing: float = 0.0
    table: tuple[float, ...] | None = None
    offset_size: float = 0.0  # the sum of the sizes of all that went into the offset, or into an entry

    def values(self, column: Floats) -> Floats:
        """Return the feature's value for each value of its argument."""
        if self.table is not None:
            return np.array(self.table).take(column.astype(int))
        return np.where(np.isnan(column), self.missing, self.slope * column + self.offset)

    def size(self, argument: Range) -> float:
        """Return a bound on the size of the numbers that go into the feature, which scales its rounding."""
        if self.table is not None:
            return max(self.offset_size, *map(abs, self.table))
        line = abs(self.slope) * argument.magnitude if self.slope else 0.0
        return float(max(line + self.offset_size, abs(self.missing)))

    def bounds(self, lo: Floats, hi: Floats, nan: Bools) -> tuple[Floats, Floats]:
        """Return bounds on the feature's exact value, for each of some intervals of its argument."""
        if self.table is not None:
            # `reduceat` works from each index up to the next, so every other result is that of an interval.
            first, last = (end.clip(0, len(self.table) - 1).astype(int) for end in (lo, hi))
            table, edges = np.array([*self.table, 0.0]), np.stack([first, last + 1], axis=1).ravel()
            return np.minimum.reduceat(table, edges)[::2], np.maximum.reduceat(table, edges)[::2]
        with np.errstate(all="ignore"):
            ends = self.slope * np.stack([lo, hi]) if self.slope else np.zeros((2, len(lo)))
            slack = 2 * _ROUNDING * (np.abs(ends).max(axis=0) + abs(self.offset)) + _UNDERFLOW
            low = np.where(lo <= hi, ends.min(axis=0) + self.offset - slack, np.inf)
            high = np.where(lo <= hi, ends.max(axis=0) + self.offset + slack, -np.inf)
        return (
            np.where(nan, np.minimum(low, self.missing), low),
            np.where(nan, np.maximum(high, self.missing), high),
        )


class Layer(NamedTuple):
    """An affine map: `inputs @ weights + bias`."""

    weights: Floats  # inputs by outputs
    bias: Floats
    # An SVM's weights are themselves sums, which the library computes anew for each person.
    sizes: Floats | None = None
    summands: int = 0
    bias_sizes: Floats | None = None  # likewise, for a bias into which several steps were folded


@dataclass(frozen=True, eq=False)
class Network(Scorer):
    """A feed-forward network. Its scores are the units of the last layer, which has no ReLU."""

    features: list[NetworkInput]
    layers: list[Layer]
    single: bool = False  # whether the library may compute in float32

    has_fixed_order = False

    @property
    def width(self) -> int:
        return len(self.layers[-1].bias)

    def error(self, arguments: Sequence[Range]) -> float:
        """Return how far computed scores may be from the exact ones, whatever the order of each sum.

        A sum of n products is off by at most about n roundings of the sum of their sizes, and ReLU passes an
        error on without enlarging it. There is no bound where a sum may overflow, since even a weight of 0
        makes NaN of an infinity.
        """
        rounding, largest = (2.0**-22, 1e38) if self.single else (_ROUNDING, 1e307)
        size = np.array([feature.size(arguments[feature.argument]) for feature in self.features])
        error = size * rounding * _FEATURE_ROUNDINGS
        with np.errstate(all="ignore"):
            for weights, bias, sizes, summands, bias_sizes in self.layers:
                sizes = np.abs(weights) if sizes is None else sizes
                size = size @ sizes + (np.abs(bias) if bias_sizes is None else bias_sizes)
                error = error @ sizes + (len(weights) + summands + 4) * rounding * size + 1e-30
                size = size + error
                if not (size < largest).all():
                    return np.inf
        return float(np.nan_to_num(error, nan=np.inf, posinf=np.inf).max())

    def scores(self, columns: Sequence[Floats]) -> Floats:
        signal = np.zeros((max(map(len, columns), default=1), len(self.features)))
        for place, feature in enumerate(self.features):
            signal[:, place] = feature.values(columns[feature.argument])
        for depth, layer in enumerate(self.layers):
            signal = (np.maximum(signal, 0) if depth else signal) @ layer.weights + layer.bias
        return signal

    def exact_bounds(self, boxes: ArgumentBoxes) -> ScoreBounds:
        lo, hi = self._feature_bounds(boxes)
        widths = np.zeros(boxes.lo.shape)
        with np.errstate(all="ignore"):
            np.add.at(widths, [each.argument for each in self.features], ((hi - lo) * self._influence).T)
        return ScoreBounds(*self._propagate(lo, hi, None)[-1], widths.argmax(axis=0))

    def layer_bounds(
        self, boxes: ArgumentBoxes, first: tuple[Floats, Floats] | None = None
    ) -> list[tuple[Floats, Floats]]:
        """Return, for each layer, bounds on the exact value of its units before ReLU, as boxes by units.

        The last pair is `exact_bounds`. An encoding for a solver needs the others, to tell which units are
        always on or always off. `first` gives any bounds on the first layer that the caller already has.
        """
        return self._propagate(*self._feature_bounds(boxes), first)

    def _feature_bounds(self, boxes: ArgumentBoxes) -> tuple[Floats, Floats]:
        lo, hi = np.empty((2, boxes.lo.shape[1], len(self.features)))
        for place, feature in enumerate(self.features):
            lo[:, place], hi[:, place] = feature.bounds(*(part[feature.argument] for part in boxes))
        return lo, hi

    def _propagate(
        self, lo: Floats, hi: Floats, first: tuple[Floats, Floats] | None
    ) -> list[tuple[Floats, Floats]]:
        """Carry bounds on the features through the layers, by interval arithmetic.

        A weighted sum is lowest where each input with a positive weight is lowest and each other is highest,
        and ReLU is monotone. We compute those sums in doubles. In any order, a sum of n products and a bias
        is off by at most about n + 2 roundings of the sum of their sizes, and the slack is over four times
        that. An infinity or an overflow may give NaN, which becomes no bound at all.
        """
        found: list[tuple[Floats, Floats]] = []
        with np.errstate(all="ignore"):
            for weights, bias, *_ in self.layers:
                if found:
                    lo, hi = np.maximum(lo, 0), np.maximum(hi, 0)
                up, down = np.maximum(weights, 0), np.minimum(weights, 0)
                size = np.maximum(-lo, hi) @ np.abs(weights) + np.abs(bias)
                slack = (len(weights) + 4) * _ROUNDING * size + _UNDERFLOW
                lo, hi = lo @ up + hi @ down + bias - slack, hi @ up + lo @ down + bias + slack
                known = first if first is not None and not found else (-np.inf, np.inf)
                lo, hi = np.fmax(lo, known[0]), np.fmin(hi, known[1])  # these two pass over NaN
                found.append((lo, hi))
        return found

    @cached_property
    def _influence(self) -> Floats:
        """For each feature, how far a change of 1 in it can move the scores in all."""
        influence: Floats = np.ones(self.width)
        for layer in reversed(self.layers):
            influence = np.abs(layer.weights) @ influence
        return influence
