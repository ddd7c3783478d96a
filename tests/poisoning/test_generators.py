"""The counterfactual generators of `poisoning simulate`, each against an independent answer."""

import itertools

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from verifair.poisoning.simulation.dice import diverse_counterfactuals
from verifair.poisoning.simulation.fitted import FittedModel
from verifair.poisoning.simulation.generators import GENERATORS, dice, face, nearest, proto


class Rule:
    """A classifier without probabilities, which accepts where `rule` holds."""

    def __init__(self, rule):
        self.predict = lambda points: rule(points).astype(int)


def by_rule(rule, rows):
    rows = np.array(rows, float)
    return FittedModel(Rule(rule), rows, rule(rows), 0, 30)


def noisy_plane(count, width):
    """Return a model that gets some rows wrong, and new points that it rejects."""
    random = np.random.default_rng(0)
    rows, points = random.normal(size=(2, count, width))
    labels = rows.sum(axis=1) + random.normal(size=count) > 0
    fitted = FittedModel(LogisticRegression().fit(rows, labels.astype(int)), rows, labels, 0, 30)
    return fitted, points[~fitted.accepts(points)]


def costs(points, queries):
    return abs(points - queries).sum(axis=-1)


def test_every_generator_wins_and_none_beats_the_exact_one():
    fitted, queries = noisy_plane(150, 3)
    found = {name: generator(fitted, queries[:6]) for name, generator in GENERATORS.items()}
    for points in found.values():
        assert fitted.accepts(points).all()
        assert (costs(found["exact"], queries[:6]) <= costs(points, queries[:6]) + 1e-4).all()


@pytest.mark.parametrize("generator", [nearest, dice, face, proto])
@pytest.mark.parametrize("rows", [[[1, 0]], [[1, 0], [1, 0], [-1, 0], [-1, 0]]])
def test_few_rows_with_a_constant_column_are_enough(generator, rows):
    fitted = by_rule(lambda points: points[:, 0] >= 1, rows)
    assert generator(fitted, np.array([[-1.0, 0]])).tolist() == [[1, 0]]


def test_nearest_is_the_closest_true_positive():
    fitted, queries = noisy_plane(150, 3)
    rows = fitted.rows[fitted.labels & (fitted.model.predict(fitted.rows) == 1)]
    assert (nearest(fitted, queries) == rows[cdist(queries, rows, "cityblock").argmin(axis=1)]).all()


def test_dice_comes_close_to_the_least_loss_on_a_grid():
    grid = np.array(list(itertools.product(range(4), repeat=4)), float)
    fitted = by_rule(
        lambda points: points @ [1, 2, 3, 4] > 16, np.random.default_rng(0).permutation(grid)[:60]
    )
    queries, accepted = grid[~fitted.accepts(grid)], grid[fitted.accepts(grid)]

    def least_losses(points):
        changes = abs(points - queries[:, None])
        return (changes.sum(axis=2) / 3 + (changes > 0).sum(axis=2)).min(axis=1)

    best, found = least_losses(accepted), least_losses(dice(fitted, queries)[:, None])
    of_rows = least_losses(fitted.rows[fitted.labels])
    assert (best <= found + 1e-9).all() and (found <= of_rows + 1e-9).all()
    assert np.isclose(found, best).mean() > 0.75 > 0.4 > np.isclose(of_rows, best).mean()


def test_dice_beats_the_nearest_row_among_many_columns():
    random = np.random.default_rng(0)
    rows, points = (random.random((2, 200, 60)) < 0.2).astype(float)
    fitted = by_rule(lambda points: points.sum(axis=1) > 12, rows)
    queries = points[~fitted.accepts(points)]
    found = dice(fitted, queries)
    assert fitted.accepts(found).all() and set(found.ravel()) == {0, 1}
    assert (costs(found, queries) < costs(nearest(fitted, queries), queries)).mean() > 0.5


def test_diverse_counterfactuals_are_farther_from_each_other_than_from_the_query():
    fitted, queries = noisy_plane(200, 10)
    found = diverse_counterfactuals(fitted, queries, 3)
    assert fitted.accepts(found).all() and (found[:, 0] == dice(fitted, queries)).all()
    for earlier, later in itertools.combinations(range(3), 2):
        is_repeated = (found[:, later] == found[:, 0]).all(axis=1)
        is_apart = costs(found[:, later], found[:, earlier]) >= costs(found[:, later], queries)
        assert (is_apart | is_repeated).all() and is_apart.mean() > 0.5


def test_face_ends_the_shortest_path_to_a_confident_row():
    fitted, queries = noisy_plane(400, 2)
    is_correct = fitted.model.predict(fitted.rows) == fitted.labels
    rows, graph = fitted.rows[is_correct], nx.Graph()
    for row, distances in enumerate(cdist(rows, rows)):
        graph.add_weighted_edges_from((row, other, distances[other]) for other in distances.argsort()[1:51])
    ends = set(np.flatnonzero(fitted.model.predict_proba(rows)[:, 1] >= 0.8))
    hops = []
    for query, found in zip(queries[:12], face(fitted, queries), strict=False):
        distances = np.linalg.norm(rows - query, axis=1)
        graph.add_weighted_edges_from(
            ("query", other, distances[other]) for other in distances.argsort()[:50]
        )
        _, path = nx.multi_source_dijkstra(graph, ends, "query")
        graph.remove_node("query")
        assert (found == rows[path[0]]).all()
        hops.append(len(path) - 1)
    assert max(hops) > 1


def test_face_finds_nothing_across_a_gap_in_the_data():
    cloud = np.random.default_rng(0).normal(size=(60, 2))
    fitted = by_rule(lambda points: points[:, 0] > 50, [*cloud, *(cloud + 100)])
    assert np.isnan(face(fitted, np.zeros((1, 2)))).all()


def test_face_settles_for_the_most_confident_row():
    rows = np.array([[-2.0], [-1], [1], [2]])
    labels = rows[:, 0] > 0
    fitted = FittedModel(LogisticRegression(C=0.01).fit(rows, labels.astype(int)), rows, labels, 0, 30)
    assert face(fitted, rows[:1]).tolist() == [[2]]


def test_proto_agrees_with_alibi():
    """These are the answers of alibi 0.9.4's `CounterfactualProto`, with the settings of Artelt et al."""
    rows = [[2, 1.5, -1], [-1, 2.5, 0.5], [3, -0.5, 0], [-3, -3, 3], [0, -1, 1]]
    queries = np.array([[0, -1, 1], [-2, 0, 0], [1, -2, -1], [-1, 1, 2], [0.5, -0.5, 0.5]])
    theirs = [
        [2.651, -0.824, 0.329],
        [-2, 1.845, 0],
        [2.869, -1.79, -0.863],
        [-1, 1.865, 2],
        [2.656, -0.5, 0.324],
    ]
    fitted = by_rule(lambda points: points @ [1, 2, -1] > 0, rows)
    assert proto(fitted, queries) == pytest.approx(np.array(theirs), abs=0.01)


def test_proto_comes_near_the_minimum_of_its_objective():
    """Only points near the prototype are accepted. Shrinking by 0.1 at a rate of 0.01 weighs L1 by 10."""
    query, prototype = np.array([0, 0, 0.0]), np.array([1, -2, 0.03])
    least = minimize(
        lambda point: ((point - query) ** 2 + 10 * abs(point - query) + 100 * (point - prototype) ** 2).sum(),
        prototype,
        method="Powell",
    ).x
    radius = abs(least - prototype).max() + 0.01
    fitted = by_rule(lambda points: abs(points - prototype).max(axis=1) < radius, [prototype, [-9, 9, 0]])
    [found] = proto(fitted, query[None])
    assert found == pytest.approx(least, abs=0.011) and found[2] == 0
