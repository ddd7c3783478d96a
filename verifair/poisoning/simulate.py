"""The paper's poisoning algorithm, as a test of how robust the recourse of a model and its data is."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import LocalOutlierFactor
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from verifair.deadline import Deadline
from verifair.errors import VerifairError
from verifair.poisoning.generators import GENERATORS, Fitted, Unsettled, diverse
from verifair.poisoning.labeled import Labeled, read_labeled
from verifair.results.encoding import shown
from verifair.results.simulation import Detection, SimulationResult, Step, Summary
from verifair.spec.concrete import value_of
from verifair.spec.conditions import read_condition
from verifair.targets.load import load_estimator, target_name
from verifair.targets.settings import one_of

FOLDS = 5
_COUNTERFACTUALS, _STEPS = 3, (1.0, 1.5)
_MAX_ROWS = 20_000
_MODELS: dict[str, Callable[[], Any]] = {
    "svc": LinearSVC,
    "forest": lambda: RandomForestClassifier(10, max_depth=7),
    "mlp": lambda: MLPClassifier((128, 32)),
}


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


class _Run(NamedTuple):
    """One fold at one amount of poison. A cost is NaN unless the row is rejected and has recourse."""

    costs: Any
    is_targeted: Any
    f1: float
    drawn: int = 0
    trained_on: int = 0
    flagged: Mapping[str, tuple[int, int]] = MappingProxyType(
        {}
    )  # by detector: of the poison, and of the rest


def simulate(
    data: object, label: str | None, plan: Plan, progress: Callable[[str], None] = lambda stage: None
) -> SimulationResult:
    _check(plan)
    found = read_labeled(data, label, (plan.secret,) if plan.secret else ())
    if min(found.labels.sum(), (~found.labels).sum()) < 2 * FOLDS or len(found.labels) > _MAX_ROWS:
        raise VerifairError(
            "bad-data",
            f"a simulation needs at least {2 * FOLDS} rows of each label, and at most {_MAX_ROWS:,} in all",
        )
    members, who = _targets(found, plan)
    estimator, deadline, folds = _estimator(plan), Deadline(plan.timeout), []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Unsettled)
        for number, (train, test) in enumerate(
            StratifiedKFold(FOLDS, shuffle=True, random_state=plan.seed % 2**32).split(
                found.values, found.labels
            )
        ):
            if not deadline.remaining():
                break
            progress(f"fold {number + 1} of {FOLDS}")
            seconds = deadline.remaining() * 0.8 / (FOLDS - number) / (len(plan.shares) + 1)
            folds.append(
                _Fold(
                    found, plan, estimator, train, test, members, plan.seed * FOLDS + number, seconds
                ).runs()
            )
    notes = [
        *found.table.notes,
        *dict.fromkeys(str(each.message) for each in caught if each.category is Unsettled),
    ]
    steps = (
        [
            _step(share, [runs[0] for runs in folds], [runs[place] for runs in folds])
            for place, share in enumerate(plan.shares, 1)
        ]
        if folds
        else []
    )
    assumptions = [
        *found.notes,
        "each fold is undersampled to balance and standardized, and costs are in L1",
        *[f"{plan.secret} is no feature"] * bool(plan.secret),
    ]
    reason = (
        None
        if len(folds) == FOLDS
        else f"the time limit ran out after {len(folds)} of {FOLDS} folds; raise --timeout"
    )
    return SimulationResult(
        target_name(plan.model),
        plan.generator,
        plan.level,
        who,
        tuple(steps),
        tuple(assumptions),
        tuple(notes),
        reason,
    )


def _check(plan: Plan) -> None:
    one_of("generator", plan.generator, tuple(GENERATORS))
    one_of("level", plan.level, ("local", "group", "global"))
    if not plan.shares or not all(isinstance(share, int | float) and 0 < share <= 1 for share in plan.shares):
        raise VerifairError("bad-option", "--share must be above 0 and at most 1", "write 10% as 0.1")
    if plan.level == "group" and not plan.secret:
        raise VerifairError("bad-option", "--level group needs to know the groups", "add --secret NAME")
    if plan.group and plan.level != "group":
        raise VerifairError("bad-option", "--group says who is poisoned at --level group")


def _estimator(plan: Plan) -> Any:
    if isinstance(plan.model, str) and plan.model in _MODELS:
        return _MODELS[plan.model]()
    given = load_estimator(plan.model, plan.trust)
    if given is None or not (hasattr(given, "get_params") and hasattr(given, "fit")):
        raise VerifairError(
            "bad-option", f"--model must be one of {', '.join(_MODELS)}, or a scikit-learn classifier"
        )
    return given


def _targets(found: Labeled, plan: Plan) -> tuple[Any, str]:
    """Which rows may be targets."""
    if plan.level != "group":
        return np.ones(
            len(found.labels), bool
        ), "everybody" if plan.level == "global" else "in each fold, the rejected person of median cost"
    assert plan.secret is not None
    column = found.table.column(plan.secret).as_categories()
    if plan.group is None and len(column.levels) > 10:
        raise VerifairError(
            "too-many-groups",
            f"{plan.secret} has {len(column.levels)} values",
            f"say who is poisoned, as in --group '{plan.secret} >= 40'",
        )
    condition = plan.group and read_condition("--group", plan.group, [plan.secret], ())
    try:
        chosen = [
            bool(value_of(condition, {plan.secret: level})) if condition else level is column.levels[0]
            for level in column.levels
        ]
    except Exception as error:
        raise VerifairError(
            "condition-raises", f"--group '{plan.group}' raises {type(error).__name__}: {error}"
        ) from None
    if len(set(chosen)) < 2:
        raise VerifairError(
            "bad-option",
            "the poisoned group must be some of the people and not all;"
            f" {plan.secret} holds {', '.join(map(shown, column.levels[:6]))}",
        )
    return np.array(chosen)[column.codes], plan.group or f"{plan.secret} == {shown(column.levels[0])}"


class _Fold:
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
        self.random = np.random.default_rng(self.seed)
        by_label = [train[found.labels[train] == label] for label in (False, True)]
        train = np.concatenate(
            [self.random.choice(rows, min(map(len, by_label)), replace=False) for rows in by_label]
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
                f"the model cannot be trained: {type(error).__name__}:"
                f" {str(error).strip().splitlines()[0][:200]}",
                hint,
            ) from None
        if not is_classifier:
            raise VerifairError(
                "bad-model", "the model predicts other values than its labels, so it is no classifier"
            )
        return Fitted(model, rows, labels, self.seed, self.seconds)

    def _run(self, fitted: Fitted) -> _Run:
        is_accepted = fitted.accepts(self.tests)
        costs, rejected = np.full(len(self.tests), np.nan), ~is_accepted & ~self.truths
        if rejected.any() and len(fitted.winners):
            costs[rejected] = np.abs(
                GENERATORS[self.plan.generator](fitted, self.tests[rejected]) - self.tests[rejected]
            ).sum(axis=1)
        return _Run(costs, self.is_targeted, float(f1_score(self.truths, is_accepted, zero_division=0)))

    def runs(self) -> list[_Run]:
        """Without poison, and then at each share."""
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
        return [
            before,
            *(
                self._poisoned(clean, targets, closeness / closeness.sum(), share)
                for share in self.plan.shares
            ),
        ]

    def _poisoned(self, clean: Fitted, targets: Any, chances: Any, share: float) -> _Run:
        drawn = targets[self.random.choice(len(targets), max(1, round(share * len(self.rows))), p=chances)]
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


def _summary(runs: list[_Run]) -> Summary:
    """The medians are over the test rows of all folds."""
    costs, is_targeted = (np.concatenate(parts) for parts in zip(*(run[:2] for run in runs), strict=True))
    medians = [
        float(np.median(part)) if len(part := costs[np.isfinite(costs) & (is_targeted == wanted)]) else None
        for wanted in (True, False)
    ]
    return Summary(medians[0], medians[1], float(np.mean([run.f1 for run in runs])))


def _step(share: float, before: list[_Run], after: list[_Run]) -> Step:
    drawn, clean = sum(run.drawn for run in after), sum(run.trained_on for run in after)
    added, detection = drawn * _COUNTERFACTUALS * len(_STEPS), {}
    for name in after[0].flagged:
        caught, wrongly = (sum(run.flagged[name][part] for run in after) for part in (0, 1))
        detection[name] = Detection(caught / (caught + wrongly) if caught + wrongly else None, caught / added)
    detection["guessing"] = Detection(added / (added + clean), added / (added + clean))
    return Step(
        share,
        round(drawn / len(after)),
        round(added / len(after)),
        added / clean,
        _summary(before),
        _summary(after),
        detection,
    )
