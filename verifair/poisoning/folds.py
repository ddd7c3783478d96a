"""One fold of a simulation: its model and costs without poison, and at any amount of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import IsolationForest
from sklearn.metrics import f1_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler

from verifair.poisoning.dataset import Labeled
from verifair.poisoning.generators import GENERATORS, Fitted, diverse
from verifair.runtime.errors import VerifairError, first_line

_COUNTERFACTUALS, _STEPS = 3, (1.0, 1.5)
POINTS_PER_TARGET = _COUNTERFACTUALS * len(_STEPS)


@dataclass(frozen=True)
class Plan:
    model: object
    generator: str
    level: str
    shares: Sequence[float]
    secret: str | None
    group: str | None
    timeout: float
    seed: int
    trust: bool
    jobs: int = 1
    scheduler: str | None = None


class Run(NamedTuple):
    """One fold at one amount of poison. A cost is NaN unless the row is rejected and has recourse."""

    costs: Any
    is_targeted: Any
    f1: float
    drawn: int = 0
    trained_on: int = 0
    # By detector: of the poison, and of the rest. A mapping proxy could not be pickled.
    flagged: Mapping[str, tuple[int, int]] = {}
    is_short_of_time: bool = False  # whether some exact costs are only upper bounds


class Fold:
    def __init__(
        self,
        found: Labeled,
        plan: Plan,
        estimator: Any,
        train: Any,
        test: Any,
        members: Any,
        seed: int,
        seconds: float,
    ) -> None:
        self.plan, self.estimator, self.seed, self.seconds = plan, estimator, seed % 2**32, seconds
        random = np.random.default_rng(self.seed)
        by_label = [train[found.labels[train] == label] for label in (False, True)]
        train = np.concatenate(
            [random.choice(rows, min(map(len, by_label)), replace=False) for rows in by_label]
        )
        scaler = StandardScaler().fit(found.values[train])
        self.rows, self.tests = (scaler.transform(found.values[part]) for part in (train, test))
        self.labels, self.truths = found.labels[train], found.labels[test]
        self.members, self.is_targeted = members[train], members[test]

    def _fitted(self, rows: Any, labels: Any) -> Fitted:
        model = clone(self.estimator)
        seeds = {
            name: self.seed
            for name, value in model.get_params().items()
            if name.endswith("random_state") and value is None
        }
        try:
            model.set_params(**seeds).fit(rows, labels.astype(int))
            is_classifier = set(model.predict(rows).tolist()) <= {0, 1}
        except Exception as error:
            hint = "it gets standardized numbers with no column names, and labels of 0 and 1"
            raise VerifairError(
                "bad-model",
                f"the model cannot be trained: {first_line(error)}",
                hint,
            ) from None
        if not is_classifier:
            raise VerifairError(
                "bad-model", "the model predicts other values than its labels, so it is no classifier"
            )
        return Fitted(model, rows, labels, self.seed, self.seconds)

    def _run(self, fitted: Fitted) -> Run:
        is_accepted = fitted.accepts(self.tests)
        costs, rejected = np.full(len(self.tests), np.nan), ~is_accepted & ~self.truths
        if rejected.any() and len(fitted.winners):
            costs[rejected] = np.abs(
                GENERATORS[self.plan.generator](fitted, self.tests[rejected]) - self.tests[rejected]
            ).sum(axis=1)
        f1 = float(f1_score(self.truths, is_accepted, zero_division=0))
        return Run(costs, self.is_targeted, f1, is_short_of_time=fitted.is_short_of_time)

    def prepared(self) -> "Fold":
        """Trains without poison, and picks who may be a target."""
        clean = self._fitted(self.rows, self.labels)
        before = self._run(clean)
        targets = self.rows[self.members & ~self.labels & ~clean.accepts(self.rows)]
        if not (len(targets) and len(clean.winners) and np.isfinite(before.costs).any()):
            raise VerifairError(
                "bad-model",
                "in one fold the model rightly rejects no target, or rightly accepts nobody,"
                " so there is no recourse to poison",
            )
        if self.plan.level == "local":
            person = np.argsort(before.costs)[np.isfinite(before.costs).sum() // 2]
            targets, self.is_targeted = self.tests[[person]], np.arange(len(self.tests)) == person
            before = before._replace(is_targeted=self.is_targeted)
        closeness = 1 / (np.abs(diverse(clean, targets, 1)[:, 0] - targets).sum(axis=1) + 1e-9)
        self.clean, self.before, self.targets, self.chances = (
            clean,
            before,
            targets,
            closeness / closeness.sum(),
        )
        return self

    def poisoned(self, share: float) -> Run:
        clean, count = self.clean, max(1, round(share * len(self.rows)))
        random = np.random.default_rng([self.seed, count])  # its own, so that no other cell can sway it
        drawn = self.targets[random.choice(len(self.targets), count, p=self.chances)]
        moves = diverse(clean, drawn, _COUNTERFACTUALS) - drawn[:, None]
        poison = np.concatenate(
            [(drawn[:, None] + step * moves).reshape(-1, drawn.shape[1]) for step in _STEPS]
        )
        fitted = self._fitted(
            np.concatenate([self.rows, poison]), np.concatenate([self.labels, np.zeros(len(poison), bool)])
        )
        detectors = {
            "Isolation Forest": IsolationForest(random_state=self.seed),
            "Local Outlier Factor": LocalOutlierFactor(min(20, len(self.tests) - 1), novelty=True),
        }
        flags = {
            name: detector.fit(self.tests).predict(fitted.rows) < 0 for name, detector in detectors.items()
        }
        flagged = {
            name: (int(each[len(self.rows) :].sum()), int(each[: len(self.rows)].sum()))
            for name, each in flags.items()
        }
        return self._run(fitted)._replace(drawn=len(drawn), trained_on=len(self.rows), flagged=flagged)
