"""Tells a model that draws at random from one whose result is a function of the row.

Two runs of a random model differ by chance, which would pass for an effect of the secret. Such a model may
draw only for some people, and only now and then, so no single test at the start would do. Every batch that an
analysis relies on is run again, and small ones many times over.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verifair.ir.terms.arrays import Ints
from verifair_models.model.columns import Cells

_THOROUGH_BATCHES = 3  # the first ones, which get more of each test
_ROWS = {True: 50_000, False: 2_000}  # in the repetition of a batch, by whether it is thorough
_CALLS = {True: 100, False: 1}
_SECONDS = 0.25  # for each test beyond a single repetition
_FEW_ROWS = 16


class RepeatCheck:
    """Runs the batches of one method of a model again, to see whether they give the same outputs."""

    def __init__(self, run: Callable[[list[Cells]], NDArray[Any]]) -> None:
        self._run, self._batches = run, 0
        self._random = np.random.default_rng(0)

    def agree(self, cells: list[Cells], outputs: NDArray[Any]) -> bool:
        """Return whether the rows, as an array for each column, get these outputs again."""
        is_thorough, count = self._batches < _THOROUGH_BATCHES, len(outputs)
        self._batches += 1

        def run(rows: Ints) -> NDArray[Any]:
            return self._run([values[rows] for values in cells])

        # In another order, since a model that seeds its generator anew draws the same for the same position.
        copies, end = 1, time.monotonic() + _SECONDS
        while True:
            rows = self._random.permutation(np.tile(np.arange(count), copies))
            started = time.monotonic()
            if not _are_close(run(rows), outputs[rows], 1e-4):
                return False
            seconds, copies = time.monotonic() - started, copies * 8
            if copies * count > _ROWS[is_thorough] or time.monotonic() + 8 * seconds > end:
                break
        # A few rows alone, for a model that draws once in a call, or that looks at the other rows.
        rows, end = rows[:_FEW_ROWS], time.monotonic() + _SECONDS
        alone = run(rows)
        for _ in range(_CALLS[is_thorough]):
            if time.monotonic() < end and not _are_close(run(rows), alone, 1e-12):
                return False
        return _are_close(alone, outputs[rows], 1e-4)


def _are_close(one: NDArray[Any], other: NDArray[Any], tolerance: float) -> bool:
    """Return whether outputs agree but for rounding, since another batch may be summed in another order."""
    if one.dtype.kind != "f":
        return bool((one == other).all())
    scale = np.abs(other[np.isfinite(other)]).max(initial=0)
    return bool(np.allclose(one, other, tolerance, tolerance * max(scale, 0.01), equal_nan=True))
