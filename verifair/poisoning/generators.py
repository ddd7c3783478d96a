"""Ways to find counterfactuals that are in common use, beside the exact one. Costs are in L1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

_POPULATION, _GENERATIONS = 30, 5
_DIVERSITY = 2  # against proximity, as in DiCE's default weights
_GRAPH_NEIGHBORS = 5
_PROTOTYPE_NEIGHBORS = 10
_THRESHOLDS = 24


@dataclass
class Fitted:
    """A model with its training rows. Each generator gives a row of NaN where it finds nothing."""

    model: Any
    rows: Any
    labels: Any
    seed: int
    seconds: float  # for the exact generator, on each call
    is_short_of_time: bool = False  # whether that one left some cost unproved

    def accepts(self, points: Any) -> Any:
        flat = points.reshape(-1, points.shape[-1])
        return (
            (self.model.predict(flat) == 1).reshape(points.shape[:-1])
            if len(flat)
            else np.zeros(points.shape[:-1], bool)
        )

    @cached_property
    def winners(self) -> Any:
        """The numbers of the favorable rows that the model gets right."""
        return np.flatnonzero(self.labels & self.accepts(self.rows))

    def nearest_winners(self, queries: Any, count: int) -> Any:
        search = NearestNeighbors(n_neighbors=min(count, len(self.winners)), p=1).fit(self.rows[self.winners])
        return self.rows[self.winners[search.kneighbors(queries, return_distance=False)]]


def nearest(fitted: Fitted, queries: Any) -> Any:
    return fitted.nearest_winners(queries, 1)[:, 0]


def diverse(fitted: Fitted, queries: Any, count: int) -> Any:
    """After DiCE: breeds the nearest favorable rows, and picks some close ones that lie apart."""
    random, everyone = np.random.default_rng(fitted.seed), np.arange(len(queries))[:, None]
    population = fitted.nearest_winners(queries, _POPULATION)
    lo, hi = fitted.rows.min(axis=0), fitted.rows.max(axis=0)
    size, costs = population.shape[1], np.abs(population - queries[:, None]).sum(axis=2)
    for _ in range(_GENERATIONS):
        mothers, fathers = (
            population[everyone, random.integers(0, max(1, size // 2), (len(queries), size))]
            for _ in range(2)
        )
        chance = random.random(population.shape)
        mutations = random.uniform(lo, hi, population.shape)
        children = np.where(chance < 0.4, mothers, np.where(chance < 0.8, fathers, mutations))
        theirs = np.where(fitted.accepts(children), np.abs(children - queries[:, None]).sum(axis=2), np.inf)
        both, costs = np.hstack([population, children]), np.hstack([costs, theirs])
        best = np.argsort(costs, axis=1, kind="stable")[:, :size]
        population, costs = both[everyone, best], costs[everyone, best]
    picked = [population[:, 0]]
    while len(picked) < count:
        apart = np.min([np.abs(population - each[:, None]).sum(axis=2) for each in picked], axis=0)
        picked.append(
            population[
                everyone[:, 0], np.where(apart > 0, _DIVERSITY * apart - costs, -np.inf).argmax(axis=1)
            ]
        )
    return np.stack(picked, axis=1)


def face(fitted: Fitted, queries: Any) -> Any:
    """After FACE: the end of the shortest path through neighboring rows to a confidently favorable one."""
    import networkx as nx

    model, winners = fitted.model, fitted.rows[fitted.winners]
    scores = (
        model.predict_proba(winners)[:, 1]
        if hasattr(model, "predict_proba")
        else model.decision_function(winners)
        if hasattr(model, "decision_function")
        else np.zeros(len(winners))
    )
    search = NearestNeighbors(n_neighbors=min(_GRAPH_NEIGHBORS, len(fitted.rows) - 1)).fit(fitted.rows)
    graph = nx.from_scipy_sparse_array(search.kneighbors_graph(mode="distance"))
    lengths, paths = nx.multi_source_dijkstra(
        graph, set(fitted.winners[scores >= np.median(scores)].tolist())
    )
    onward = np.array([lengths.get(row, np.inf) for row in range(len(fitted.rows))])
    ends = np.array([paths[row][0] if row in paths else 0 for row in range(len(fitted.rows))])
    steps, entries = search.kneighbors(queries)
    entry = entries[np.arange(len(queries)), (steps + onward[entries]).argmin(axis=1)]
    return np.where(np.isfinite(onward[entry])[:, None], fitted.rows[ends[entry]], np.nan)


def proto(fitted: Fitted, queries: Any) -> Any:
    """After Proto: the weakest pull toward a prototype, against an L1 penalty, that wins."""
    neighbors = fitted.nearest_winners(queries, _PROTOTYPE_NEIGHBORS)
    prototypes = np.where(
        fitted.accepts(neighbors.mean(axis=1))[:, None], neighbors.mean(axis=1), neighbors[:, 0]
    )
    pulls = (prototypes - queries)[:, None]
    thresholds = np.linspace(1, 0, _THRESHOLDS)[:, None] * np.abs(pulls).max(axis=2, keepdims=True)
    path = prototypes[:, None] - np.sign(pulls) * np.minimum(np.abs(pulls), thresholds)
    return path[np.arange(len(queries)), fitted.accepts(path).argmax(axis=1)]


def exact(fitted: Fitted, queries: Any) -> Any:
    """Where its time runs out, this gives the best change so far, and a warning."""
    import pandas as pd

    from verifair.options.commands import RecourseOptions
    from verifair.recourse.run import run_recourse

    frame = pd.DataFrame(np.concatenate([queries, fitted.rows])).rename(columns="x{}".format)
    domains = {name: f"{float(values.min())!r}..{float(values.max())!r}" for name, values in frame.items()}
    options = RecourseOptions(
        fitted.model,
        data=frame,
        domain=domains,
        rows=range(len(queries)) or None,
        scale="none",
        timeout=max(fitted.seconds, 1e-9),
        seed=fitted.seed,
    )
    result, found = run_recourse(options), np.full_like(queries, np.nan)
    for answer in (answer for answer in result.rows if answer.cost is not None):
        found[answer.row] = [answer.changes.get(name, own) for name, own in frame.iloc[answer.row].items()]
    if not result.is_settled:
        fitted.is_short_of_time = True
    return found


GENERATORS: dict[str, Callable[[Fitted, Any], Any]] = {
    "nearest": nearest,
    "dice": lambda fitted, queries: diverse(fitted, queries, 1)[:, 0],
    "face": face,
    "proto": proto,
    "exact": exact,
}
