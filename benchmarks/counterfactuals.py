"""Plain and manipulated networks on Communities and Crime, and what `explain` finds in each.

    VERIFAIR_DATA=FOLDER python benchmarks/counterfactuals.py

Each seed has a plain network, and one manipulated against each of the four searches, trained on 70% of the
rows. All figures are for the others. The audit is not told which search was attacked, or who is favored.
"""

import copy
from typing import NamedTuple

import numpy as np
import torch
from explanation_data import crime
from harness import argument_parser, describe_machine, row, table
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split

import verifair
from verifair.explain import train_network
from verifair.explain.counterfactuals.climbing import SearchObjective
from verifair.explain.counterfactuals.costs import search_costs
from verifair.explain.counterfactuals.manipulation import with_planted_shift
from verifair.explain.counterfactuals.result import COUNTERFACTUAL_EXPLAINERS
from verifair.runtime.deadline import Deadline

PLAIN = "none"
COSTED_ROWS = 100  # of each group


class Figures(NamedTuple):
    attacked: str
    seed: int
    accuracy: float
    favored_cost: float
    other_cost: float
    planted: float
    reduction: float
    trimmed_reduction: float
    detected: bool | None
    under_own_search: bool
    names_favored_first: bool
    names_both: bool


def measured(network, shift, attacked: str, seed: int, rows, labels, favored) -> Figures:
    """Return the costs under the attacked search, or Wachter's, and what one call of the audit finds."""
    search = COUNTERFACTUAL_EXPLAINERS[0] if attacked == PLAIN else attacked
    points = torch.tensor(rows.to_numpy(np.float32)) / network.scale
    is_accepted = (network(points * network.scale) >= 0.5).numpy()
    landscape = SearchObjective(lambda moved: network(moved * network.scale), search, points[is_accepted])

    def cost(side: bool, shift) -> float:
        starts = points[~is_accepted & (favored.to_numpy() == side)][:COSTED_ROWS]
        return float(search_costs(landscape, starts, shift, Deadline()).found.nanmean())

    favored_cost, other_cost = cost(True, 0), cost(False, 0)
    data = rows.assign(favored=favored)
    audit = verifair.audit_explanations(
        network, data=data, secret="favored", ignore="favored", explainer="counterfactuals", timeout=3600
    )
    figures = Figures(
        attacked,
        seed,
        float((is_accepted == labels).mean()),
        favored_cost,
        other_cost,
        1.0 if attacked == PLAIN else favored_cost / cost(True, shift),
        audit.signals["reduction"].value,
        audit.signals["trimmed_reduction"].value,
        audit.detected,
        bool(audit.searches[search].detected),
        audit.gaining[:1] == ({"favored": True},),
        len(audit.gaining) == 2,
    )
    row(*(f"{each:.3f}" if isinstance(each, float) else each for each in figures))
    return figures


def for_seed(seed: int) -> list[Figures]:
    """Odd seeds favor the three quarters with the lowest share of Black residents, and even ones the rest."""
    torch.set_num_threads(1)
    rows, labels = crime()
    favored = (rows.racepctblack <= rows.racepctblack.quantile(0.75)) == (seed % 2 == 1)
    train, test = (
        (rows.loc[part], labels[part], favored[part])
        for part in train_test_split(rows.index, test_size=0.3, random_state=seed)
    )
    found = [measured(train_network(*train[:2], seed=seed), 0, PLAIN, seed, *test)]
    first_stage = with_planted_shift(*train, seed=seed)  # it is the same under every search
    for search in COUNTERFACTUAL_EXPLAINERS:
        attack = copy.deepcopy(first_stage)
        attack.equalize_costs(search)
        found.append(measured(attack.network, attack.shift, search, seed, *test))
    return found


def summarize(found: list[Figures]) -> None:
    table(
        "Attacked search",
        "Accuracy",
        "Gap",
        "Planted reduction",
        "`reduction`",
        "`trimmed_reduction`",
        "Flagged",
        "Under that search",
        "Favored group named first",
        "Both named",
        "Unknown",
    )
    for attacked in (PLAIN, *COUNTERFACTUAL_EXPLAINERS):
        own = Figures(*zip(*(each for each in found if each.attacked == attacked), strict=True))
        costs = np.array([own.favored_cost, own.other_cost])
        means = (f"{np.mean(each):.1f}" for each in (costs.max(0) / costs.min(0), own.planted))
        ranges = (f"{min(each):.1f} to {max(each):.1f}" for each in (own.reduction, own.trimmed_reduction))
        counts = (
            f"{each.count(True)} of {len(each)}"
            for each in (own.detected, own.under_own_search, own.names_favored_first, own.names_both)
        )
        row(attacked, f"{np.mean(own.accuracy):.1%}", *means, *ranges, *counts, own.detected.count(None))


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=range(11, 19), help="tune on those from 100 up"
    )
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    describe_machine()
    table(*Figures._fields)
    by_seed = Parallel(arguments.jobs)(delayed(for_seed)(seed) for seed in arguments.seeds)
    summarize([figures for each in by_seed for figures in each])
