"""The distributions of continuous draws. A draw is a real number, rounded to a double.

Every other variable is uniform over its values. A weighted choice is a uniform integer, with a range of
values for each option.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from verifair.ir.terms.term import Term

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_CDF_ERROR = 2e-15  # bounds the rounding error in one value of a distribution function


@dataclass(frozen=True)
class Normal:
    mean: float
    deviation: float

    @property
    def ends(self) -> tuple[float, float]:
        """The range to integrate over. Less than 1e-300 of the mass lies outside, which `error` covers."""
        return self.mean - 40 * self.deviation, self.mean + 40 * self.deviation

    @property
    def error(self) -> float:
        """A bound on the error of `cdf`, including the mass that rounding carries across its argument."""
        return _CDF_ERROR + 2 * math.ulp(max(map(abs, self.ends))) / self.deviation

    def cdf(self, value: float) -> float:
        return math.erfc((self.mean - value) / self.deviation / math.sqrt(2)) / 2

    def sample(self, generator: np.random.Generator, count: int) -> NDArray[np.float64]:
        return generator.normal(self.mean, self.deviation, count)


@dataclass(frozen=True)
class Histogram:
    """A histogram, uniform within each bar. A bar is its two ends and its share, and the shares sum to 1."""

    bars: tuple[tuple[float, float, float], ...]

    @property
    def ends(self) -> tuple[float, float]:
        return min(bar[0] for bar in self.bars), max(bar[1] for bar in self.bars)

    @property
    def error(self) -> float:
        density = sum(share / (hi - lo) for lo, hi, share in self.bars)
        return _CDF_ERROR * len(self.bars) + 2 * math.ulp(max(map(abs, self.ends))) * density

    def cdf(self, value: float) -> float:
        return sum(share * min(1.0, max(0.0, (value - lo) / (hi - lo))) for lo, hi, share in self.bars)

    def sample(self, generator: np.random.Generator, count: int) -> NDArray[np.float64]:
        import numpy as np

        lows, highs, shares = np.array(self.bars).T
        bar = (
            np.searchsorted(shares.cumsum()[:-1], generator.random(count), "right") if len(shares) > 1 else 0
        )
        drawn = lows[bar] + (highs - lows)[bar] * generator.random(count)
        return np.asarray(np.minimum(drawn, highs[bar]))


Distribution: TypeAlias = Normal | Histogram
Distributions: TypeAlias = Mapping[Term, Distribution]


def uniform(lo: float, hi: float) -> Histogram:
    return Histogram(((lo, hi, 1.0),))
