"""LIME's weights for one row, from the `lime` package, with or without the defense."""

from collections.abc import Callable
from typing import Any

import numpy as np

from verifair.explain.features import Features
from verifair.runtime.errors import require_extra
from verifair.runtime.host import ignored_warnings

SAMPLES = 5000
_GOOD_SCORE = 0.9
_MAX_ROUNDS = 6


class Lime:
    def __init__(
        self,
        features: Features,
        chances: Callable[[Any], Any],
        seed: int,
        score: Callable[[Any], Any] | None = None,
    ) -> None:
        """With `score`, only queries that score as real rows do are used."""
        explainer = require_extra("lime.lime_tabular", "explain", "--explainer lime").LimeTabularExplainer
        self.explainer = explainer(
            features.rows,
            mode="regression",
            categorical_features=features.categorical,
            discretize_continuous=False,
            feature_selection="none",
            random_state=seed,
        )
        self.features, self.chances, self.score, self.is_starved = features, chances, score, False
        if score:
            # The package has no hook for its sampler, and has not changed since 2020.
            self._draw = self.explainer._LimeTabularExplainer__data_inverse
            self.explainer._LimeTabularExplainer__data_inverse = self._draw_normal

    def _draw_normal(self, row: Any, count: int) -> tuple[Any, Any]:
        """The first of each draw is the row itself."""
        assert self.score is not None
        kept: list[tuple[Any, Any]] = []
        for _ in range(_MAX_ROUNDS):
            coded, queries = self._draw(row, count)
            # Among a scaffold's queries, those that survive are just those on which the decoy agrees with the
            # secret. Real rows tell the two apart, so every second candidate is one.
            real = self.features.rows[
                self.explainer.random_state.randint(len(self.features.rows), size=count // 2)
            ]
            coded[1::2], queries[1::2], levels = real, real, self.features.categorical
            coded[1::2, levels] = real[:, levels] == row[levels]
            is_kept = self.score(queries) >= _GOOD_SCORE
            is_kept[0] = not kept
            kept.append((coded[is_kept], queries[is_kept]))
            if sum(len(part) for part, _ in kept) >= count:
                break
        coded, queries = (np.concatenate(parts)[:count] for parts in zip(*kept, strict=True))
        self.is_starved = len(coded) <= 2 * len(row)
        return coded, queries

    def weights(self, row: Any) -> Any:
        """None if the defense left too few queries to tell."""
        with ignored_warnings():  # its regression complains of too few
            found = self.explainer.explain_instance(
                row, self.chances, num_features=len(row), num_samples=SAMPLES
            )
        return None if self.is_starved else np.array([weight for _, weight in sorted(found.local_exp[1])])
