"""Runs the paper's poisoning algorithm under cross-validation, to measure how robust recourse is."""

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

from verifair.ir.terms.arrays import Bools
from verifair.options.commands import SimulationOptions
from verifair.poisoning.dataset import Dataset, read_dataset
from verifair.poisoning.simulation.folds import Fold, Trial
from verifair.poisoning.simulation.result import SimulationResult
from verifair.poisoning.simulation.summary import summarize_step
from verifair.results.serialization import short_text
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
MODELS: dict[str, Callable[[], Any]] = {
    "svc": LinearSVC,
    "forest": lambda: RandomForestClassifier(10, max_depth=7),
    "mlp": lambda: MLPClassifier((128, 32)),
}


def simulate(options: SimulationOptions, progress: Progress = quiet) -> SimulationResult:
    """Return the median cost of recourse without poison, and at each share of people targeted."""
    shares = _sorted_shares(options)
    _check_group_options(options)
    end = time.time() + options.timeout  # the one clock that processes share
    dataset = read_dataset(
        options.data, options.table_options, options.label, (options.secret,) if options.secret else ()
    )
    if min(dataset.labels.sum(), (~dataset.labels).sum()) < 2 * FOLDS or len(dataset.labels) > _MAX_ROWS:
        raise VerifairError(
            "bad-data",
            f"a simulation needs at least {2 * FOLDS} rows of each label, and at most {_MAX_ROWS:,} in all",
            f"the data has {len(dataset.labels):,} rows, of which {dataset.labels.sum():,} are favorable",
        )
    may_be_target, who = possible_targets(dataset, options)
    folds = _run_folds(dataset, options, shares, may_be_target, end, progress)
    notes = []
    if any(trial.is_short_of_time for trials in folds for trial in trials):
        notes.append(Caveat("short-of-time", "some exact costs are only upper bounds; raise --timeout"))
    steps = tuple(
        summarize_step(share, [trials[0] for trials in folds], [trials[place] for trials in folds])
        for place, share in enumerate(shares if folds else (), 1)
    )
    cost = "costs are L1 distances between standardized rows; each fold is undersampled to balance"
    assumptions = [*dataset.notes, Assumption("cost", cost)]
    if options.secret:
        assumptions.append(Assumption("secret-is-no-feature", f"{options.secret} is not given to the model"))
    reason = None
    if len(folds) < FOLDS:
        reason = Reason(
            "timeout", f"the time limit ran out after {len(folds)} of {FOLDS} folds; raise --timeout"
        )
    warnings = tuple(dict.fromkeys([*dataset.table.notes, *notes]))
    name, generator, level = target_name(options.model), options.generator, options.level
    return SimulationResult(name, generator, level, who, steps, tuple(assumptions), warnings, reason)


def split_into_folds(
    dataset: Dataset, options: SimulationOptions, estimator: Any, may_be_target: Bools, seconds: float
) -> list[Fold]:
    """Return the folds of the cross-validation, each with a seed of its own."""
    splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=options.seed % 2**32)
    return [
        Fold(dataset, options, estimator, train, test, may_be_target, seed, seconds)
        for seed, (train, test) in enumerate(
            splitter.split(dataset.values, dataset.labels), options.seed * FOLDS
        )
    ]


def _run_folds(
    dataset: Dataset,
    options: SimulationOptions,
    shares: list[float],
    may_be_target: Bools,
    end: float,
    progress: Progress,
) -> list[list[Trial]]:
    """Return the trials of each fold that finished in time: one without poison, then one for each share."""
    estimator = _load_model(options)
    # A job limits the threads of its whole process, which would slow the other threads of a program.
    with workers(options.jobs, options.scheduler, may_run_here=threading.active_count() == 1) as pool:
        seconds = options.timeout * 0.8 * min(pool.count, FOLDS) / FOLDS / (len(shares) + 1)
        folds = split_into_folds(dataset, options, estimator, may_be_target, seconds)
        progress("training without poison")
        ready = list(pool.run(_run_before, [(end, Fold.prepare, fold) for fold in folds], options.timeout))
        tasks = [(end, Fold.run_poisoned, fold, share) for fold in ready if fold for share in shares]
        done = []
        for trial in pool.run(_run_before, tasks, options.timeout):
            done.append(trial)
            progress(f"{len(done)} of {len(tasks)} poisoned models")
    after = iter(done)
    trials = [[fold.before, *itertools.islice(after, len(shares))] for fold in ready if fold]
    return [each for each in trials if all(each)]


def _run_before(end: float, work: Callable[..., Any], *arguments: Any) -> Any:
    """Return the result of the work, or None if the time is already up."""
    if time.time() >= end:
        return None
    # The number of threads changes the order of sums, and workers differ in it.
    with threadpool_limits(1), ignored_warnings():
        return work(*arguments)


def _sorted_shares(options: SimulationOptions) -> list[float]:
    shares: list[Any] = list(options.share) if isinstance(options.share, list | tuple) else [options.share]
    if not shares or not all(isinstance(share, int | float) and 0 < share <= 1 for share in shares):
        raise VerifairError("bad-option", "--share must be above 0 and at most 1", "write 10% as 0.1")
    return sorted(set(shares))


def _check_group_options(options: SimulationOptions) -> None:
    if options.level == "group" and not options.secret:
        raise VerifairError("bad-option", "--level group needs to know the groups", "add --secret NAME")
    if options.group and options.level != "group":
        raise VerifairError("bad-option", "--group applies only at --level group", "add --level group")


def _load_model(options: SimulationOptions) -> Any:
    if isinstance(options.model, str) and options.model in MODELS:
        return MODELS[options.model]()
    given = load_estimator(options.model, options.trust)
    if given is None or not (hasattr(given, "get_params") and hasattr(given, "fit")):
        raise VerifairError(
            "bad-option", f"--model must be one of {', '.join(MODELS)}, or a scikit-learn classifier"
        )
    return given


def possible_targets(dataset: Dataset, options: SimulationOptions) -> tuple[Bools, str]:
    """Return which rows may be drawn as targets, and a description of them."""
    if options.level != "group":
        who = "everybody" if options.level == "global" else "in each fold, the rejected person of median cost"
        return np.ones(len(dataset.labels), bool), who
    assert options.secret is not None
    column = dataset.table.column(options.secret).as_categories()
    if options.group is None and len(column.levels) > 10:
        raise VerifairError(
            "too-many-groups",
            f"{options.secret} has {len(column.levels)} values",
            f"say who is poisoned, as in --group '{options.secret} >= 40'",
        )
    condition = options.group and read_condition("--group", options.group, [options.secret], ())
    chosen = [
        bool(checked_value(condition, {options.secret: level})) if condition else level is column.levels[0]
        for level in column.levels
    ]
    if len(set(chosen)) < 2:
        raise VerifairError(
            "bad-option",
            "the poisoned group must be some of the people and not all;"
            f" {options.secret} holds {', '.join(map(short_text, column.levels[:6]))}",
        )
    who = options.group or f"{options.secret} == {short_text(column.levels[0])}"
    return np.array(chosen)[column.codes], who
