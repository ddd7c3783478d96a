"""Whether a model treats an explainer's queries differently from real rows."""

import functools
from typing import Any

import numpy as np
from sklearn.base import clone

from verifair.explain.knncad import KNNCAD
from verifair.explain.queried import Queried
from verifair.explain.result import Signal

# `benchmarks/explain.py` gives the rates of alarms at these.
GAP_THRESHOLD = 0.35
SWAP_THRESHOLD = 0.2
QUERIES = 1500
_PROBED = 400
_DRAWS = 20
_MAX_FITTED, _MAX_HELD_OUT = 3000, 1000


class Detection:
    def __init__(self, model: Queried, seed: int, weights: Any = "learned") -> None:
        self.model, self.random = model, np.random.default_rng(seed)
        rows, order = model.features.one_hot(model.features.rows), self.random.permutation(len(model.decided))
        held_out, fitted = np.split(order, [min(len(order) // 4, _MAX_HELD_OUT)])
        self.held_out = rows[held_out], model.decided[held_out]
        self._fitted = rows[fitted[:_MAX_FITTED]], model.decided[fitted[:_MAX_FITTED]]
        self.detector = KNNCAD(weights=weights, random_state=seed).fit(*self._fitted)

    @functools.cached_property
    def _filter(self) -> Any:
        """Editing suits the defense. It would widen the gap of an honest model."""
        return clone(self.detector).set_params(edit=True).fit(*self._fitted)

    def _decided(self, queries: Any) -> tuple[Any, Any]:
        return self.model.features.one_hot(queries), self.model.decisions(queries)

    def score(self, queries: Any) -> Any:
        return self._filter.score_samples(*self._decided(queries))

    def signals(self, queries: Any) -> tuple[dict[str, Signal], tuple[str, str]]:
        """Also the columns that lose and that gain the most influence among the queries."""
        queries, features = self.random.permutation(queries)[:QUERIES], self.model.features
        gap = self.detector.gap(*self.held_out, *self._decided(queries))
        rise = self._influence(queries) - self._influence(self.random.choice(features.rows, _PROBED))
        # Far from the data an honest model can be more or less sensitive all over. A scaffold trades columns.
        swap = min(rise.max(), -rise.min())
        signals = {"gap": Signal(gap, GAP_THRESHOLD), "swap": Signal(max(float(swap), 0.0), SWAP_THRESHOLD)}
        return signals, (features.names[rise.argmin()], features.names[rise.argmax()])

    def _influence(self, rows: Any) -> Any:
        """For each column, how often a decision changes when it takes another value from the real rows."""
        real, rows = self.model.features.rows, rows[:_PROBED]
        count, width = rows.shape
        changed = np.repeat(rows[None], width + 1, axis=0)
        for place in range(width):
            draws = self.random.choice(real[:, place], (_DRAWS, count))
            changed[place, :, place] = draws[(draws != rows[:, place]).argmax(axis=0), np.arange(count)]
        decisions = self.model.decisions(changed.reshape(-1, width)).reshape(width + 1, count)
        return (decisions[:-1] != decisions[-1]).mean(axis=1)
