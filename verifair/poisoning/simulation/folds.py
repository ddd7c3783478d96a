"""One fold of a simulation: it trains the model and measures costs, without poison and with it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.ensemble import IsolationForest
from sklearn.metrics import f1_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler

from verifair.ir.terms.arrays import Bools, Floats
from verifair.options.commands import SimulationOptions
from verifair.poisoning.dataset import Dataset
from verifair.poisoning.simulation.dice import diverse_counterfactuals
from verifair.poisoning.simulation.fitted import FittedModel
from verifair.poisoning.simulation.generators import GENERATORS, CounterfactualGenerator, dice
from verifair.runtime.errors import VerifairError, first_line

_COUNTERFACTUALS, _STEP_SIZES = 3, (1.0, 1.5)  # the paper's k and alpha
POINTS_PER_TARGET = _COUNTERFACTUALS * len(_STEP_SIZES)


class Trial(NamedTuple):
    """The measurements on one fold at one amount of poison."""

    costs: Floats  # by test row; NaN unless the row is correctly rejected and has recourse
    is_targeted: Bools
    f1: float
    drawn: int = 0  # targets
    trained_on: int = 0  # clean training rows
    # By detector, the poison points and the clean rows that it flags. A mapping proxy could not be pickled.
    flagged: Mapping[str, tuple[int, int]] = {}
    is_short_of_time: bool = False  # whether some exact costs are only upper bounds


class Fold:
    """One split of the data, with its training rows undersampled to balance and all rows standardized.

    Call `prepare` once, and then `run_poisoned` for each amount of poison. `seconds` limits each call of the
    exact generator.
    """

    def __init__(
        self,
        dataset: Dataset,
        options: SimulationOptions,
        estimator: Any,
        train: NDArray[np.intp],
        test: NDArray[np.intp],
        may_be_target: Bools,
        seed: int,
        seconds: float,
    ) -> None:
        self.generator, self.level = GENERATORS[options.generator], options.level
        self.estimator, self.seed, self.seconds = estimator, seed % 2**32, seconds
        rng = np.random.default_rng(self.seed)
        by_label = [train[dataset.labels[train] == label] for label in (False, True)]
        train = np.concatenate(
            [rng.choice(rows, min(map(len, by_label)), replace=False) for rows in by_label]
        )
        scaler = StandardScaler().fit(dataset.values[train])
        self.rows, self.test_rows = (scaler.transform(dataset.values[part]) for part in (train, test))
        self.labels, self.test_labels = dataset.labels[train], dataset.labels[test]
        self.may_be_target, self.is_targeted = may_be_target[train], may_be_target[test]

    def _fit(self, rows: Floats, labels: Bools) -> FittedModel:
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
                "bad-model", f"the model cannot be trained: {first_line(error)}", hint
            ) from None
        if not is_classifier:
            raise VerifairError(
                "bad-model",
                "the model predicts values other than the labels 0 and 1, so it is no classifier",
                "give --model a scikit-learn classifier",
            )
        return FittedModel(model, rows, labels, self.seed, self.seconds)

    def measure(self, fitted: FittedModel, generator: CounterfactualGenerator) -> Trial:
        """Return the model's F1 on the test rows, and the L1 cost of those that it correctly rejects.

        The paper also counts those that are wrongly rejected. But poison adds many of them, close to the
        boundary, and their low costs can make the median fall under an attack that works.
        """
        is_accepted = fitted.accepts(self.test_rows)
        costs, rejected = np.full(len(self.test_rows), np.nan), ~is_accepted & ~self.test_labels
        if rejected.any() and len(fitted.true_positives):
            costs[rejected] = _costs(generator, fitted, self.test_rows[rejected])
        f1 = float(f1_score(self.test_labels, is_accepted, zero_division=0))
        return Trial(costs, self.is_targeted, f1, is_short_of_time=fitted.is_short_of_time)

    def prepare(self) -> "Fold":
        """Train without poison, and weigh the possible targets by their closeness to the boundary.

        The fold returns itself, since this may run on a copy in a worker process.
        """
        clean = self._fit(self.rows, self.labels)
        before = self.measure(clean, self.generator)
        targets = self.rows[self.may_be_target & ~clean.is_accepted]
        if not (len(targets) and len(clean.true_positives) and np.isfinite(before.costs).any()):
            raise VerifairError(
                "bad-model",
                "in one fold the model rejects no target, or gets nobody of one label right,"
                " so there is no recourse to poison",
                "check --label, or try another --model",
            )
        if self.level == "local":
            person = np.argsort(before.costs)[np.isfinite(before.costs).sum() // 2]
            targets, self.is_targeted = self.test_rows[[person]], np.arange(len(self.test_rows)) == person
            before = before._replace(is_targeted=self.is_targeted)
        closeness = 1 / (_costs(dice, clean, targets) + 1e-9)
        self.clean, self.before, self.targets = clean, before, targets
        self.draw_probabilities = closeness / closeness.sum()
        return self

    def train_poisoned(self, share: float) -> FittedModel:
        """Draw targets, add points along their counterfactuals as unfavorable, and retrain.

        `share` is the number of targets over the number of training rows. Nobody is drawn twice before all
        have been drawn.
        """
        clean, count = self.clean, max(1, round(share * len(self.rows)))
        rng = np.random.default_rng([self.seed, count])  # so that the order of the trials does not matter
        rounds, rest = divmod(count, len(self.targets))
        chosen = rng.choice(len(self.targets), rest, replace=False, p=self.draw_probabilities)
        drawn = np.concatenate([np.tile(self.targets, (rounds, 1)), self.targets[chosen]])
        moves = diverse_counterfactuals(clean, drawn, _COUNTERFACTUALS) - drawn[:, None]
        poison = np.concatenate(
            [(drawn[:, None] + step * moves).reshape(-1, drawn.shape[1]) for step in _STEP_SIZES]
        )
        return self._fit(
            np.concatenate([self.rows, poison]), np.concatenate([self.labels, np.zeros(len(poison), bool)])
        )

    def run_poisoned(self, share: float) -> Trial:
        """Retrain with poison, and measure the costs and how well outlier detectors spot the poison."""
        fitted = self.train_poisoned(share)
        detectors = {
            "Isolation Forest": IsolationForest(random_state=self.seed),
            "Local Outlier Factor": LocalOutlierFactor(min(20, len(self.test_rows) - 1), novelty=True),
        }
        flagged = {}
        for name, detector in detectors.items():
            of_clean, of_poison = np.split(
                detector.fit(self.test_rows).predict(fitted.rows) < 0, [len(self.rows)]
            )
            flagged[name] = int(of_poison.sum()), int(of_clean.sum())
        drawn = (len(fitted.rows) - len(self.rows)) // POINTS_PER_TARGET
        trial = self.measure(fitted, self.generator)
        return trial._replace(drawn=drawn, trained_on=len(self.rows), flagged=flagged)


def _costs(generator: CounterfactualGenerator, fitted: FittedModel, queries: Floats) -> Floats:
    return np.asarray(np.abs(generator(fitted, queries) - queries).sum(axis=1))
