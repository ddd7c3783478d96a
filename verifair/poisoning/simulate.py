"""The paper's poisoning algorithm, as a test of how robust the recourse of a model and its data is."""

import itertools
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from verifair.options.settings import one_of
from verifair.poisoning.dataset import Labeled, read_labeled
from verifair.poisoning.folds import POINTS_PER_TARGET, Fold, Plan, Run
from verifair.poisoning.generators import GENERATORS
from verifair.poisoning.simulation_result import Detection, SimulationResult, Step, Summary
from verifair.results.encoding import shown
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import ignored_warnings
from verifair.runtime.jobs import workers
from verifair.runtime.notes import Assumption, Caveat, Reason
from verifair.runtime.progress import Progress, quiet
from verifair.spec.concrete import checked_value
from verifair.spec.conditions import read_condition
from verifair.targets.frontends import load_estimator, target_name

FOLDS = 5
_MAX_ROWS = 20_000
_MODELS: dict[str, Callable[[], Any]] = {
    "svc": LinearSVC,
    "forest": lambda: RandomForestClassifier(10, max_depth=7),
    "mlp": lambda: MLPClassifier((128, 32)),
}


def simulate(data: object, label: str | None, plan: Plan, progress: Progress = quiet) -> SimulationResult:
    _check(plan)
    end = time.time() + plan.timeout  # the one clock that processes share
    found = read_labeled(data, label, (plan.secret,) if plan.secret else ())
    if min(found.labels.sum(), (~found.labels).sum()) < 2 * FOLDS or len(found.labels) > _MAX_ROWS:
        raise VerifairError(
            "bad-data",
            f"a simulation needs at least {2 * FOLDS} rows of each label, and at most {_MAX_ROWS:,} in all",
        )
    members, who = _targets(found, plan)
    folds = _runs(found, plan, members, end, progress)
    notes = []
    if any(run.is_short_of_time for runs in folds for run in runs):
        notes.append(Caveat("short-of-time", "some exact costs are only upper bounds; raise --timeout"))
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
        Assumption("cost", "each fold is undersampled to balance and standardized, and costs are in L1"),
        *[Assumption("secret-is-no-feature", f"{plan.secret} is no feature")] * bool(plan.secret),
    ]
    reason = (
        None
        if len(folds) == FOLDS
        else Reason("timeout", f"the time limit ran out after {len(folds)} of {FOLDS} folds; raise --timeout")
    )
    return SimulationResult(
        target_name(plan.model),
        plan.generator,
        plan.level,
        who,
        tuple(steps),
        tuple(assumptions),
        tuple(dict.fromkeys([*found.table.notes, *notes])),
        reason,
    )


def _runs(found: Labeled, plan: Plan, members: Any, end: float, progress: Progress) -> list[list[Run]]:
    """For each fold that was finished in time, its run without poison and then at each share."""
    estimator = _estimator(plan)
    splits = StratifiedKFold(FOLDS, shuffle=True, random_state=plan.seed % 2**32).split(
        found.values, found.labels
    )
    # A job limits the threads of its whole process, which would slow the other threads of a program.
    with workers(plan.jobs, plan.scheduler, may_run_here=threading.active_count() == 1) as pool:
        seconds = plan.timeout * 0.8 * min(pool.count, FOLDS) / FOLDS / (len(plan.shares) + 1)
        folds = [
            Fold(found, plan, estimator, train, test, members, plan.seed * FOLDS + number, seconds)
            for number, (train, test) in enumerate(splits)
        ]
        progress("training without poison")
        ready = list(pool.run(_in_time, [(end, Fold.prepared, fold) for fold in folds], plan.timeout))
        cells = [(end, Fold.poisoned, fold, share) for fold in ready if fold for share in plan.shares]
        done = []
        for cell in pool.run(_in_time, cells, plan.timeout):
            done.append(cell)
            progress(f"{len(done)} of {len(cells)} poisoned models")
    after = iter(done)
    runs = [[fold.before, *itertools.islice(after, len(plan.shares))] for fold in ready if fold]
    return [each for each in runs if all(each)]


def _in_time(end: float, work: Callable[..., Any], *arguments: Any) -> Any:
    """Return the result of the work, or None if the time is already up."""
    if time.time() >= end:
        return None
    # The number of threads changes the order of sums, and workers differ in it.
    with threadpool_limits(1), ignored_warnings():
        return work(*arguments)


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
    chosen = [
        bool(checked_value(condition, {plan.secret: level})) if condition else level is column.levels[0]
        for level in column.levels
    ]
    if len(set(chosen)) < 2:
        raise VerifairError(
            "bad-option",
            "the poisoned group must be some of the people and not all;"
            f" {plan.secret} holds {', '.join(map(shown, column.levels[:6]))}",
        )
    return np.array(chosen)[column.codes], plan.group or f"{plan.secret} == {shown(column.levels[0])}"


def _summary(runs: list[Run]) -> Summary:
    """The medians are over the test rows of all folds."""
    costs, is_targeted = (np.concatenate(parts) for parts in zip(*(run[:2] for run in runs), strict=True))
    medians = [
        float(np.median(part)) if len(part := costs[np.isfinite(costs) & (is_targeted == wanted)]) else None
        for wanted in (True, False)
    ]
    return Summary(medians[0], medians[1], float(np.mean([run.f1 for run in runs])))


def _step(share: float, before: list[Run], after: list[Run]) -> Step:
    drawn, clean = sum(run.drawn for run in after), sum(run.trained_on for run in after)
    added, detection = drawn * POINTS_PER_TARGET, {}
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
