"""Diverse counterfactuals by genetic search, after DiCE (Mothilal, Sharma and Tan, 2020).

The population starts as the accepted training rows that are nearest to the query. A child takes each feature
from one of two fit parents, or mutates it to that of a random training row. Mutating to a value that the
column really holds is what lets children beat their parents among many columns: one that is drawn evenly from
the column's range is nearly always far off, and the search then returns the rows that it began with.
"""

import numpy as np

from verifair.ir.terms.arrays import Floats
from verifair.poisoning.simulation.fitted import BATCH_SIZE, FittedModel, nearest_rows

_POPULATION, _GENERATIONS, _MUTATION_RATE = 30, 4, 0.2


def diverse_counterfactuals(fitted: FittedModel, queries: Floats, count: int) -> Floats:
    """Return `count` accepted points for each query, the fittest first, as (queries, count, features).

    Each later one is the fittest that is at least as far from the earlier ones as from the query. Where the
    search has met no such point, the first is repeated.
    """
    rng, ranges = np.random.default_rng(fitted.seed), np.ptp(fitted.rows, axis=0)
    weights = 1 / np.where(ranges > 0, ranges, np.inf)
    accepted, found = fitted.rows[fitted.is_accepted], []
    for start in range(0, len(queries), BATCH_SIZE):
        batch = queries[start : start + BATCH_SIZE]
        founders = nearest_rows(accepted, batch, _POPULATION, norm=2)
        # The last generation has drawn together, so the founders are where diversity is found.
        candidates = np.hstack([_evolve(fitted, batch, founders, weights, rng), founders])
        found.append(_pick_diverse(batch, candidates, weights, count))
    return np.concatenate(found)


def _losses(queries: Floats, points: Floats, weights: Floats) -> Floats:
    """Return DiCE's loss for each query's points: the sum of the weighted changes, plus their number."""
    changes = np.abs(points - queries[:, None])
    return np.asarray(changes @ weights + np.count_nonzero(changes, axis=2))


def _evolve(
    fitted: FittedModel, queries: Floats, population: Floats, weights: Floats, rng: np.random.Generator
) -> Floats:
    """Return the last generation for each query. A child that the model rejects never survives."""
    everyone, (_, size, width) = np.arange(len(queries))[:, None], population.shape
    losses = _losses(queries, population, weights)
    for _ in range(_GENERATIONS):
        fitter_half = np.argsort(losses, axis=1, kind="stable")[:, : max(1, size // 2)]
        mothers, fathers = (
            population[everyone, fitter_half[everyone, ranks]]
            for ranks in rng.integers(0, fitter_half.shape[1], (2, len(queries), size))
        )
        draws = rng.random(population.shape)
        children = np.where(draws < (1 + _MUTATION_RATE) / 2, mothers, fathers)
        genes = np.flatnonzero(draws < _MUTATION_RATE)
        children.flat[genes] = fitted.rows[rng.integers(0, len(fitted.rows), len(genes)), genes % width]
        child_losses = np.where(fitted.accepts(children), _losses(queries, children, weights), np.inf)
        population, losses = np.hstack([population, children]), np.hstack([losses, child_losses])
        survivors = np.argsort(losses, axis=1, kind="stable")[:, :size]
        population, losses = population[everyone, survivors], losses[everyone, survivors]
    return population


def _pick_diverse(queries: Floats, candidates: Floats, weights: Floats, count: int) -> Floats:
    """Return `count` of each query's candidates, of which the first must be the fittest."""
    losses, costs = _losses(queries, candidates, weights), np.abs(candidates - queries[:, None]).sum(axis=2)
    picked = [candidates[:, 0]]
    while len(picked) < count:
        losses[np.abs(candidates - picked[-1][:, None]).sum(axis=2) < costs] = np.inf
        picked.append(candidates[np.arange(len(queries)), losses.argmin(axis=1)])
    return np.stack(picked, axis=1)
