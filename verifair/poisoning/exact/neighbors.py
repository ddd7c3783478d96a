"""The exact cost of recourse for one nearest neighbor in L2, where each cell is a polyhedron."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from verifair.poisoning.exact.active_set import Dual, Multipliers
from verifair.poisoning.exact.instance import Instance, Point, as_text, dot, minus
from verifair.runtime.deadline import Deadline

_WORTH_FLOATS = 12  # unfavorable points


class Nearest(NamedTuple):
    cost: Fraction | None  # squared under L2
    point: Point | None  # a nearest one of the favorable region's closure
    is_unique: bool
    certificate: dict[str, Any]


def sides(instance: Instance, is_poisoned: bool) -> tuple[dict[int, Point], dict[int, Point]]:
    """The favorable points that have a cell, and the unfavorable ones, by their index."""
    points, labels = instance.training(is_poisoned)
    rivals = {index: point for index, point in enumerate(points) if not labels[index]}
    covered = set(rivals.values()) if instance.ties == "unfavorable" else set()
    return {
        index: point for index, point in enumerate(points) if labels[index] and point not in covered
    }, rivals


class _Cell:
    """With the query as the origin: the steps `d` with `(q - p) . d <= (q . q - p . p) / 2`."""

    def __init__(self, own: Point, rivals: dict[int, Point], squares: dict[int, Fraction]) -> None:
        self.own, self.rivals, self.squares, self.square = own, rivals, squares, dot(own, own)

    def _wall(self, index: int) -> tuple[Point, Fraction]:
        """Its normal, and by how much the query is beyond it."""
        return minus(self.rivals[index], self.own), (self.square - self.squares[index]) / 2

    def bound(self, multipliers: Multipliers) -> Fraction:
        """No point of the cell is nearer, by weak duality."""
        walls = [(weight, *self._wall(index)) for index, weight in multipliers.items()]
        step = [sum(weight * normal[axis] for weight, normal, _ in walls) for axis in range(len(self.own))]
        return Fraction(2 * sum(weight * beyond for weight, _, beyond in walls) - dot(step, step))

    def projection(self, start: Multipliers, deadline: Deadline) -> tuple[Point, Multipliers]:
        indexes = list(self.rivals)
        normals, beyond = zip(*map(self._wall, indexes), strict=True)
        dual = Dual(normals, beyond, deadline)
        found = dual.solve({indexes.index(index): weight for index, weight in start.items()})
        return tuple(-number for number in dual.combination(found)), {
            indexes[i]: weight for i, weight in found.items()
        }


def _in_floats(own: Any, rivals: Any, indexes: list[int]) -> Multipliers:
    """Near the true multipliers, by Lawson and Hanson's reduction to least squares. Any would be sound."""
    from scipy.optimize import nnls

    beyond = (own @ own - (rivals**2).sum(axis=1)) / 2
    try:
        shares = nnls(np.vstack([(rivals - own).T, beyond]), np.eye(len(own) + 1)[-1])[0]
    except (RuntimeError, ValueError):
        return {}
    with np.errstate(all="ignore"):
        weights = shares / (1 - beyond @ shares)
    return {
        indexes[i]: Fraction(f"{weights[i]:.9g}")
        for i in np.flatnonzero(np.isfinite(weights) & (weights > 0))
    }


def nearest_in_l2(instance: Instance, is_poisoned: bool, query: Point, deadline: Deadline) -> Nearest:
    owners, rivals = (
        {index: minus(point, query) for index, point in side.items()} for side in sides(instance, is_poisoned)
    )
    if not owners:
        return Nearest(None, None, False, {})
    squares, floats = (
        {index: dot(point, point) for index, point in rivals.items()},
        np.array(list(rivals.values()), float),
    )
    cells = {index: _Cell(point, rivals, squares) for index, point in owners.items()}
    multipliers, bounds = {}, {}
    for index, cell in cells.items():
        deadline.check()
        multipliers[index] = (
            _in_floats(np.array(cell.own, float), floats, list(rivals)) if len(rivals) > _WORTH_FLOATS else {}
        )
        bounds[index] = cell.bound(multipliers[index])
    steps: dict[int, Point] = {}
    cost = None
    for index in sorted(cells, key=bounds.__getitem__):
        if cost is None or bounds[index] <= cost:
            steps[index], multipliers[index] = cells[index].projection(multipliers[index], deadline)
            cost = min(dot(step, step) for step in steps.values())
    winners = {index: step for index, step in steps.items() if dot(step, step) == cost}
    owner = next(iter(winners))
    point = tuple(start + step for start, step in zip(query, winners[owner], strict=True))
    by_cell = {
        str(index): {str(rival): str(weight) for rival, weight in each.items()}
        for index, each in multipliers.items()
    }
    return Nearest(
        cost,
        point,
        len(set(winners.values())) == 1,
        {"point": as_text(point), "owner": owner, "cells": by_cell},
    )
