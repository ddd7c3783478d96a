"""Tests whether a model treats an explainer's queries differently from real rows, as a scaffold does."""

import functools
from typing import Literal

import numpy as np
from sklearn.base import clone

from verifair.explain.knncad import KNNCAD
from verifair.explain.queried import ExplainedModel
from verifair.explain.result import Signal
from verifair.ir.terms.arrays import Bools, Floats

# `benchmarks/explain.py` measures the rates of true and false alarms at these thresholds.
GAP_THRESHOLD = 0.35
SWAP_THRESHOLD = 0.2
QUERIES = 1500  # at most this many are scored
_INFLUENCE_ROWS = 400
_DRAWS = 20  # tries at drawing a value that differs from a row's own
_MAX_FITTED, _MAX_HELD_OUT = 3000, 1000


class ScaffoldDetector:
    """KNN-CAD fitted on the model's decisions for real rows, of which some are held out for comparison."""

    def __init__(
        self, model: ExplainedModel, seed: int, weights: Literal["learned", "uniform"] = "learned"
    ) -> None:
        self.model, self.random = model, np.random.default_rng(seed)
        rows, order = model.features.one_hot(model.features.rows), self.random.permutation(len(model.decided))
        held_out, fitted = np.split(order, [min(len(order) // 4, _MAX_HELD_OUT)])
        self.held_out = rows[held_out], model.decided[held_out]
        self._training_set = rows[fitted[:_MAX_FITTED]], model.decided[fitted[:_MAX_FITTED]]
        self.detector = KNNCAD(weights=weights, random_state=seed).fit(*self._training_set)

    @functools.cached_property
    def _edited_detector(self) -> KNNCAD:
        """The detector for LIME's defense, which leaves out rows that their neighbors outvote.

        It is not used for detection, since it would widen the gap of an honest model.
        """
        edited: KNNCAD = clone(self.detector).set_params(edit=True)
        return edited.fit(*self._training_set)

    def _with_decisions(self, queries: Floats) -> tuple[Floats, Bools]:
        return self.model.features.one_hot(queries), self.model.decisions(queries)

    def score(self, queries: Floats) -> Floats:
        """Return how normal the model's decision on each query is, from 0 (anomalous) to 1."""
        return self._edited_detector.score_samples(*self._with_decisions(queries))

    def signals(self, queries: Floats) -> tuple[dict[str, Signal], tuple[str, str]]:
        """Return the `gap` and `swap` signals, and the columns that lose and gain the most influence.

        The gap is the mean score of held-out real rows minus that of the queries. The swap is the smaller of
        the largest loss and the largest gain in a column's influence, from real rows to queries.
        """
        queries, features = self.random.permutation(queries)[:QUERIES], self.model.features
        gap = self.detector.gap(*self.held_out, *self._with_decisions(queries))
        rise = self._influence(queries) - self._influence(self.random.choice(features.rows, _INFLUENCE_ROWS))
        # Far from the data, an honest model may react more or less to all columns. A scaffold swaps them.
        swap = min(rise.max(), -rise.min())
        signals = {"gap": Signal(gap, GAP_THRESHOLD), "swap": Signal(max(float(swap), 0.0), SWAP_THRESHOLD)}
        return signals, (features.names[rise.argmin()], features.names[rise.argmax()])

    def _influence(self, rows: Floats) -> Floats:
        """Return, for each column, the share of decisions that change when it takes another real value."""
        real, rows = self.model.features.rows, rows[:_INFLUENCE_ROWS]
        count, width = rows.shape
        changed = np.repeat(rows[None], width + 1, axis=0)
        for place in range(width):
            draws = self.random.choice(real[:, place], (_DRAWS, count))
            changed[place, :, place] = draws[(draws != rows[:, place]).argmax(axis=0), np.arange(count)]
        decisions = self.model.decisions(changed.reshape(-1, width)).reshape(width + 1, count)
        return np.asarray((decisions[:-1] != decisions[-1]).mean(axis=1))
