"""The counterfactual generators of a simulation: the exact one, and versions of those in common use.

Each takes rejected points, one in a row, and returns a point for each that the model accepts, or a row of NaN
if it finds none. Costs are L1 distances.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import dijkstra
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import gen_batches

from verifair.ir.terms.arrays import Floats
from verifair.poisoning.simulation.dice import diverse_counterfactuals
from verifair.poisoning.simulation.fitted import BATCH_SIZE, FittedModel, nearest_rows

CounterfactualGenerator = Callable[[FittedModel, Floats], Floats]

# The settings are those of the experiments of Artelt et al.
_GRAPH_NEIGHBORS, _CONFIDENCE = 50, 0.8
_BETA, _THETA, _LEARNING_RATE, _STEPS, _MAX_GRADIENT = 0.1, 100, 0.01, 100, 1000


def nearest(fitted: FittedModel, queries: Floats) -> Floats:
    """Return the closest training row that is labeled favorable and is accepted."""
    return nearest_rows(fitted.rows[fitted.true_positives], queries, 1, norm=1)[:, 0]


def dice(fitted: FittedModel, queries: Floats) -> Floats:
    """Return the fittest point of DiCE's genetic search."""
    return diverse_counterfactuals(fitted, queries, 1)[:, 0]


def face(fitted: FittedModel, queries: Floats) -> Floats:
    """Return the confidently accepted row with the shortest path, after FACE (Poyiadzi et al., 2020).

    The graph joins each correctly classified row, and the query, to its nearest neighbors among those rows.
    If the model is confident of no row, the paths end at those of which it is most confident.
    """
    is_correct = fitted.is_accepted == fitted.labels
    rows, ends = fitted.rows[is_correct], np.flatnonzero(fitted.labels[is_correct])
    if hasattr(fitted.model, "predict_proba"):
        confidence = fitted.model.predict_proba(rows[ends])[:, 1]
        ends = ends[confidence >= min(_CONFIDENCE, confidence.max())]
    if len(rows) == 1:
        return np.repeat(rows, len(queries), axis=0)
    search = NearestNeighbors(n_neighbors=min(_GRAPH_NEIGHBORS, len(rows) - 1)).fit(rows)
    graph = search.kneighbors_graph(mode="distance")
    remaining, _, end_of = dijkstra(graph, False, ends, return_predecessors=True, min_only=True)
    steps, entries = search.kneighbors(queries)
    end = end_of[entries[np.arange(len(queries)), (steps + remaining[entries]).argmin(axis=1)]]
    return np.where((end >= 0)[:, None], rows[end.clip(0)], np.nan)  # SciPy marks no path by a negative index


def proto(fitted: FittedModel, queries: Floats) -> Floats:
    """Return the best point of a descent toward a prototype, after Proto (Van Looveren and Klaise, 2021).

    The prototype p is the nearest accepted row. Each step follows the gradient of |d|² + theta |x + d - p|²
    in the change d, and then shrinks each feature's change by beta. Of the accepted points on the way, the
    one with the least |d|² + beta |d|₁ is returned, or else the prototype. The steps are long, so this is
    seldom the first point across the boundary. The method's term for the model's score is left out, since
    its weight is a hundredth of theta.
    """
    prototypes = nearest_rows(fitted.rows[fitted.is_accepted], queries, 1, norm=2)[:, 0]
    limits, found = (fitted.rows.min(), fitted.rows.max()), prototypes.copy()
    for batch in gen_batches(len(queries), BATCH_SIZE):
        paths = _descend(queries[batch], prototypes[batch], limits)
        sizes = np.abs(paths - queries[batch, None])
        distances = np.where(fitted.accepts(paths), (sizes * (sizes + _BETA)).sum(axis=2), np.inf)
        best = paths[np.arange(len(paths)), distances.argmin(axis=1)]
        found[batch] = np.where(np.isfinite(distances).any(axis=1, keepdims=True), best, prototypes[batch])
    return found


def _descend(queries: Floats, prototypes: Floats, limits: tuple[float, float]) -> Floats:
    """Return the points that Proto's descent visits, as (queries, steps, features)."""
    path = [queries]
    for step in range(_STEPS):
        gradient = 2 * (path[-1] - queries) + 2 * _THETA * (path[-1] - prototypes)
        rate = _LEARNING_RATE * np.sqrt(1 - step / _STEPS)
        changes = path[-1] - rate * gradient.clip(-_MAX_GRADIENT, _MAX_GRADIENT) - queries
        changes -= changes.clip(-_BETA, _BETA)
        path.append(np.where(changes == 0, queries, (queries + changes).clip(*limits)))
    return np.stack(path[1:], axis=1)


def exact(fitted: FittedModel, queries: Floats) -> Floats:
    """Return the cheapest counterfactuals. If time runs out, return the best so far and mark `fitted`."""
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


GENERATORS: dict[str, CounterfactualGenerator] = {
    "nearest": nearest,
    "dice": dice,
    "face": face,
    "proto": proto,
    "exact": exact,
}
