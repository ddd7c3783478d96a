"""A classifier with the rows that it was trained on, which is all that a generator may look at."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from verifair.ir.terms.arrays import Bools, Floats

BATCH_SIZE = 64  # queries that a generator searches together, which bounds its memory


@dataclass
class FittedModel:
    """A classifier with the rows that it was trained on."""

    model: Any
    rows: Floats
    labels: Bools
    seed: int
    seconds: float  # the time limit of each call of the exact generator
    is_short_of_time: bool = False  # whether the exact generator left some cost unproved

    def accepts(self, points: Floats) -> Bools:
        """Return whether the model predicts the favorable class for each point along the last axis."""
        flat = points.reshape(-1, points.shape[-1])
        predicted = self.model.predict(flat) if len(flat) else np.zeros(0)
        return np.reshape(predicted == 1, points.shape[:-1])

    @cached_property
    def is_accepted(self) -> Bools:
        """Whether the model accepts each training row."""
        return self.accepts(self.rows)

    @cached_property
    def true_positives(self) -> NDArray[np.intp]:
        """The indices of the training rows that are labeled favorable and are accepted."""
        return np.flatnonzero(self.labels & self.is_accepted)


def nearest_rows(rows: Floats, queries: Floats, count: int, *, norm: int) -> Floats:
    """Return up to `count` of the rows for each query, nearest first, as (queries, count, features)."""
    search = NearestNeighbors(n_neighbors=min(count, len(rows)), p=norm).fit(rows)
    neighbors: NDArray[np.intp] = search.kneighbors(queries, return_distance=False)
    return rows[neighbors]
