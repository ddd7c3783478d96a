"""KNN-CAD (Carmichael and Scheirer, 2023): whether a decision is odd beside those on real rows."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

_NEGLIGIBLE = 0.02  # of the largest weight
_ROWS_FOR_WEIGHTS = 1000


class KNNCAD(BaseEstimator):  # type: ignore[misc]
    """A conditional anomaly detector. Fit it on real rows, with the audited model's own decisions as `y`.

    A score is near 1 where the neighbors got the same decision, and near 0 where they got another. With
    `weights="learned"`, each column counts by how much the decisions on real rows turn on it. The paper's
    `"uniform"` weights lose the signal among many columns. `edit` leaves out the rows that their own
    neighbors outvote.
    """

    def __init__(
        self,
        n_neighbors: int = 15,
        *,
        contamination: float = 0.1,
        weights: Literal["learned", "uniform"] = "learned",
        edit: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.weights = weights
        self.edit = edit
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        if self.weights not in ("learned", "uniform"):
            raise ValueError(f"weights must be 'learned' or 'uniform', not {self.weights!r}")
        X, self.labels_ = validate_data(self, X, y, ensure_min_samples=self.n_neighbors + 1)
        self.scaler_ = StandardScaler().fit(X)
        self.weights_ = np.ones(X.shape[1])
        if self.weights == "learned" and len(set(self.labels_.tolist())) > 1:
            # With every column on offer at each split, a column's stand-ins get none of its weight.
            forest = RandomForestClassifier(
                10,
                max_depth=6,
                max_features=None,
                max_samples=min(len(X), _ROWS_FOR_WEIGHTS),
                random_state=self.random_state,
            )
            found = forest.fit(X, self.labels_).feature_importances_
            self.weights_ = (
                np.where(found >= _NEGLIGIBLE * found.max(), found / found.max(), 0)
                if found.any()
                else self.weights_
            )
        self.search_ = NearestNeighbors(n_neighbors=self.n_neighbors, p=1).fit(self._placed(X))
        if self.edit:
            # Wilson's editing. One stray decision would pull the score of all its neighborhoods to a half.
            is_usual = (
                self.labels_[self.search_.kneighbors(return_distance=False)] == self.labels_[:, None]
            ).mean(axis=1) > 0.5
            if is_usual.sum() > self.n_neighbors:
                self.search_, self.labels_ = (
                    self.search_.fit(self._placed(X[is_usual])),
                    self.labels_[is_usual],
                )
        self._own_scores: Any = None
        return self

    @property
    def offset_(self) -> float:
        """The `contamination` quantile of the training rows' scores, each left out of its own neighbors."""
        check_is_fitted(self)
        if self._own_scores is None:
            distances, neighbors = self.search_.kneighbors()
            self._own_scores = self._scores(distances, neighbors, self.labels_)
        return float(np.quantile(self._own_scores, self.contamination))

    def _placed(self, X: Any) -> Any:
        used = self.weights_ > 0
        return (X[:, used] - self.scaler_.mean_[used]) * (self.weights_ / self.scaler_.scale_)[used]

    def _scores(self, distances: Any, neighbors: Any, y: Any) -> Any:
        is_alike = self.labels_[neighbors] == y[:, None]
        alike, unlike = (np.where(side, distances, 0).max(axis=1) for side in (is_alike, ~is_alike))
        # Learned weights make many rows coincide, and then the vote is all that there is to go by.
        tied = is_alike.mean(axis=1) if self.weights == "learned" else np.ones(len(y))
        mixed = np.divide(unlike, alike + unlike, out=tied, where=alike + unlike > 0)
        return np.select([is_alike.all(axis=1), ~is_alike.any(axis=1)], [1.0, 0.0], mixed)

    def score_samples(self, X: Any, y: Any) -> Any:
        check_is_fitted(self)
        X, y = validate_data(self, X, reset=False), column_or_1d(y)
        check_consistent_length(X, y)
        # Queries often coincide in the columns that count.
        points, places = (
            np.unique(self._placed(X), axis=0, return_inverse=True)
            if (self.weights_ > 0).sum() == 1
            else (self._placed(X), slice(None))
        )
        distances, neighbors = self.search_.kneighbors(points)
        return self._scores(distances[places], neighbors[places], y)

    def decision_function(self, X: Any, y: Any) -> Any:
        """Negative for an anomaly."""
        return self.score_samples(X, y) - self.offset_

    def predict(self, X: Any, y: Any) -> Any:
        """-1 for an anomaly, and otherwise 1."""
        return np.where(self.decision_function(X, y) < 0, -1, 1)

    def gap(self, real: Any, real_y: Any, queries: Any, queries_y: Any) -> float:
        """By how much held-out real rows score higher than an explainer's queries, on average."""
        return float(self.score_samples(real, real_y).mean() - self.score_samples(queries, queries_y).mean())
