"""The defense of KernelSHAP: a copy of a scaffold in which the real rows overrule its anomalous answers.

The published defense drops the anomalous queries. Those that are left are the ones on which the decoy agrees
with the hidden rule, so the two still cannot be told apart. Here such a query stays, with the answer that its
real neighbors get. Nothing in this module knows which column is the secret.
"""

import numpy as np

from verifair.explain.flips import flipped_rows
from verifair.explain.knncad import KNNCAD
from verifair.explain.queried import ExplainedModel
from verifair.ir.terms.arrays import Bools, Floats
from verifair.runtime.deadline import Deadline

_MAX_SCORE = 0.25  # at which the other decision would reach the 0.75 that the paper asks of a query
_MIN_REFERENCE_ROWS, _MAX_REFERENCE_ROWS = 50, 3000


class CorrectedModel:
    """A function that answers as the model does, except where KNN-CAD finds the decision anomalous.

    `decoy` is the column that gains influence on queries, if one does. `groups` holds the real rows to which
    a query is compared, in one matrix for each decision.
    """

    def __init__(self, model: ExplainedModel, decoy: int | None, seed: int, deadline: Deadline) -> None:
        self.model = model
        chosen = np.random.default_rng(seed).permutation(len(model.decided))[:_MAX_REFERENCE_ROWS]
        rows, decided = model.features.rows[chosen], model.decided[chosen]
        if decoy is not None:
            # A scaffold takes some real rows for queries, and these would teach the detector that the
            # decoy's decisions are normal. They lie in clusters, so their neighbors do not outvote them.
            is_kept = ~flipped_rows(model, rows, decided, [decoy], deadline)[0]
            if is_kept.sum() >= _MIN_REFERENCE_ROWS and 0 < decided[is_kept].mean() < 1:
                rows, decided = rows[is_kept], decided[is_kept]
        self._detector = KNNCAD(edit=True, random_state=seed).fit(model.features.one_hot(rows), decided)
        self.groups = [rows[decided == decision] for decision in np.unique(decided)]
        self._mean_answers = [model.probabilities(group).mean() for group in self.groups]

    def _is_anomalous(self, queries: Floats, decisions: Bools) -> Bools:
        return self._detector.score_samples(self.model.features.one_hot(queries), decisions) <= _MAX_SCORE

    def overrules(self, queries: Floats) -> Bools:
        """Return whether the model's answer to each query is replaced."""
        return self._is_anomalous(queries, self.model.decisions(queries))

    def __call__(self, queries: Floats) -> Floats:
        answers, decisions = self.model.probabilities_and_decisions(queries)
        opposite = np.where(decisions, self._mean_answers[0], self._mean_answers[-1])
        return np.where(self._is_anomalous(queries, decisions), opposite, answers)
