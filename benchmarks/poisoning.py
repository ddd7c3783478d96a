"""The tables of Artelt, Sharma, Lecué and Hammer (2024), with our figures beside theirs.

VERIFAIR_DATA=FOLDER python benchmarks/poisoning.py [SEEDS] [--column NAME]... [--model NAME]...

Each seed's figure is the rise that `poisoning simulate --seed SEED` reports. The folds are driven from here,
so that the columns share their trained models and no outlier detector is fitted.
"""

import dataclasses
import functools
import os
import statistics
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from harness import argument_parser, describe_machine, row, table
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from verifair.ir.terms.arrays import Floats
from verifair.options.commands import SimulationOptions
from verifair.poisoning.dataset import Dataset, read_dataset
from verifair.poisoning.simulation.fitted import FittedModel
from verifair.poisoning.simulation.folds import Fold
from verifair.poisoning.simulation.generators import CounterfactualGenerator, dice, face, nearest, proto
from verifair.poisoning.simulation.simulate import MODELS, possible_targets, split_into_folds
from verifair.poisoning.simulation.summary import estimate_rise
from verifair.runtime.host import ignored_warnings


def face_off_by_one(fitted: FittedModel, queries: Floats) -> Floats:
    """Return what the paper's code takes for FACE's answer, which is no counterfactual.

    That code searches 200 of the correctly classified rows, in random order. It numbers them with the query
    in front and looks the answer up without it, and so gets the row after the right one.
    """
    correct = np.flatnonzero(fitted.is_accepted == fitted.labels)
    kept = np.random.default_rng(fitted.seed).permutation(correct)[:200]
    sample = dataclasses.replace(fitted, rows=fitted.rows[kept], labels=fitted.labels[kept])
    if not sample.labels.any():
        return np.full_like(queries, np.nan)
    is_answer = (face(sample, queries)[:, None] == sample.rows[:-1]).all(axis=2)
    return np.where(is_answer.any(axis=1, keepdims=True), sample.rows[is_answer.argmax(axis=1) + 1], np.nan)


class Column(NamedTuple):
    heading: str
    generator: CounterfactualGenerator
    share: float
    published: int  # the place of the paper's figure in PUBLISHED
    level: str = "global"


COLUMNS = {
    "nearest": Column("Nearest", nearest, 0.1, 0),
    "dice": Column("DiCE", dice, 0.1, 1),
    "face": Column("FACE", face, 0.4, 2),
    "off-by-one": Column("FACE off by one", face_off_by_one, 0.4, 2),
    "proto": Column("Proto", proto, 0.2, 3),
    "gap": Column("Gap, Nearest", nearest, 0.1, 4, "group"),
}
MODEL_NAMES = {"svc": "SVC", "forest": "Forest", "mlp": "MLP"}
# The rise in the median cost under Nearest, DiCE, FACE and Proto, and last that in the gap between groups.
PUBLISHED = {
    ("svc", "Credit"): (4.94, 7.59, -0.91, 8.33, 0.78),
    ("svc", "Diabetes"): (2.28, 2.23, -0.03, 2.46, 1.23),
    ("svc", "Crime"): (9.81, 9.45, 15.24, 14.22, 5.7),
    ("forest", "Credit"): (3.56, 4.9, 2.35, 6.05, 0.48),
    ("forest", "Diabetes"): (0.64, 0.91, -0.24, 1.84, 0.72),
    ("forest", "Crime"): (4.32, 6.85, 11.17, 13.65, 4.62),
    ("mlp", "Credit"): (1.06, 1.93, 2.36, 0.38, 0.13),
    ("mlp", "Diabetes"): (0.68, 0.66, 1.6, 1.24, 1.1),
    ("mlp", "Crime"): (5.18, 6.65, 11.81, 9.04, 9.06),
}


def data_sets(folder: Path) -> dict[str, dict[str, Any]]:
    """Return the data sets as the paper has them.

    The favorable label is the bad outcome, and Crime keeps the rate from which its label is cut.
    """
    credit = pd.read_csv(folder / "german_numerical_binsensitive.csv")
    crime = pd.read_csv(folder / "communities_crime.csv")
    crime = crime.drop(columns=["state", "communityname", "fold"])
    return {
        "Credit": {"data": credit, "label": "credit != 1", "secret": "sex"},
        "Diabetes": {"data": "diabetes", "secret": "sex"},
        "Crime": {"data": crime, "label": "`class` == 1", "secret": "Black"},
    }


def rises(
    dataset: Dataset, source: dict[str, Any], model: str, seed: int, columns: list[Column]
) -> list[float]:
    """Return one seed's figure for each column."""

    @functools.cache
    def folds(level: str) -> list[Fold]:
        options = SimulationOptions(level=level, seed=seed, **source)
        may_be_target, _ = possible_targets(dataset, options)
        return [
            fold.prepare() for fold in split_into_folds(dataset, options, MODELS[model](), may_be_target, 0)
        ]

    poisoned, figures = functools.cache(Fold.train_poisoned), []
    with threadpool_limits(1), ignored_warnings():
        for _, generator, share, _, level in columns:
            before = [fold.measure(fold.clean, generator) for fold in folds(level)]
            after = [fold.measure(poisoned(fold, share), generator) for fold in folds(level)]
            figures.append(estimate_rise("gap" if level == "group" else "targeted", before, after).value)
    return figures


def main(seeds: range, columns: list[Column], models: list[str], jobs: int) -> None:
    sources = data_sets(Path(os.environ["VERIFAIR_DATA"]))
    describe_machine()
    print(
        f"Means over seeds {seeds[0]} to {seeds[-1]} ± their standard errors, with the paper's in brackets."
    )
    print("A cell is bold if it is within 35% of the paper's figure, or within two standard errors of it.")
    table("Model, data", *(f"{column.heading}, {column.share:.0%}" for column in columns))
    agreements = []
    for (model, name), published in PUBLISHED.items():
        if model not in models:
            continue
        source = sources[name]
        options = SimulationOptions(**source)
        dataset = read_dataset(options.data, options.table_options, options.label, (options.secret,))
        by_seed = Parallel(jobs)(delayed(rises)(dataset, source, model, seed, columns) for seed in seeds)
        cells, agrees = [], []
        for column, figures in zip(columns, zip(*by_seed, strict=True), strict=True):
            mean, error = statistics.mean(figures), statistics.stdev(figures) / len(figures) ** 0.5
            theirs = published[column.published]
            agrees.append(abs(mean - theirs) <= max(0.35 * abs(theirs), 2 * error))
            ours = f"**{mean:.2f}**" if agrees[-1] else f"{mean:.2f}"
            cells.append(f"{ours} ± {error:.2f} ({theirs})")
        row(f"{MODEL_NAMES[model]}, {name}", *cells)
        agreements.append(agrees)
    row("Cells that agree", *(f"{sum(each)} of {len(each)}" for each in zip(*agreements, strict=True)))


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("seeds", nargs="?", type=int, default=10, metavar="SEEDS", help="how many (10)")
    parser.add_argument("--first-seed", type=int, default=0, help="use 100 or more when trying settings")
    parser.add_argument("--column", action="append", choices=COLUMNS, help="run only these columns")
    parser.add_argument("--model", action="append", choices=MODELS, help="run only these models")
    parser.add_argument("--jobs", type=int, default=-1, help="the number of processes (one for each core)")
    given = parser.parse_args()
    if given.seeds < 2:
        parser.error("a standard error needs at least 2 seeds")
    chosen = [COLUMNS[name] for name in given.column or COLUMNS]
    main(
        range(given.first_seed, given.first_seed + given.seeds),
        chosen,
        given.model or list(MODELS),
        given.jobs,
    )
