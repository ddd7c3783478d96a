"""The exact cost of recourse for one nearest neighbor in L1 or L-infinity, where cells are not convex.

Where ties are unfavorable, the cost is an infimum. A point then comes with a direction in which any small
enough step wins, and each distance is a pair: its value, and its slope along that direction.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import z3

from verifair.poisoning.exact.instance import Instance, Point, as_text, minus
from verifair.poisoning.exact.neighbors import Nearest, sides
from verifair.runtime.deadline import Deadline, Exhausted
from verifair.runtime.notes import Reason


def _distance(norm: str, point: Point, direction: Point, other: Point) -> tuple[Fraction, Fraction]:
    sizes = [
        max((gap, slope), (-gap, -slope)) for gap, slope in zip(minus(point, other), direction, strict=True)
    ]
    return max(sizes) if norm == "linf" else (sum(size[0] for size in sizes), sum(size[1] for size in sizes))  # type: ignore[return-value]


class _Cell:
    """Rivals are added only as an answer turns out to be nearer to them."""

    def __init__(
        self, instance: Instance, query: Point, own: Point, rivals: dict[int, Point], deadline: Deadline
    ) -> None:
        self.norm, self.is_open = instance.norm, instance.ties == "unfavorable"
        self.query, self.own, self.rivals, self.deadline = query, own, rivals, deadline
        self.context = z3.Context()
        self.point, self.direction = (
            [z3.Real(f"{name}{axis}", self.context) for axis in range(len(query))] for name in "zv"
        )
        self.still = (Fraction(0),) * len(query)
        self.used = [min(rivals, key=lambda index: _distance(self.norm, query, self.still, rivals[index]))]

    def _real(self, number: Fraction) -> Any:
        return z3.RealVal(str(number), self.context)

    def _below(self, low: Any, high: Any) -> Any:
        return (
            z3.Or(low[0] < high[0], z3.And(low[0] == high[0], low[1] < high[1]))
            if self.is_open
            else low[0] <= high[0]
        )

    def _larger(self, one: Any, other: Any) -> Any:
        return [z3.If(self._below(one, other), b, a) for a, b in zip(one, other, strict=True)]

    def _to(self, other: Point) -> Any:
        gaps = [(z - self._real(at), v) for z, v, at in zip(self.point, self.direction, other, strict=True)]
        whole, *rest = (self._larger(gap, (-gap[0], -gap[1])) for gap in gaps)
        for size in rest:
            whole = (
                self._larger(whole, size)
                if self.norm == "linf"
                else [a + b for a, b in zip(whole, size, strict=True)]
            )
        return whole

    def _find(self, make: Callable[[], Any]) -> tuple[Point, Point] | None:
        while True:
            solver = make()
            solver.set(timeout=max(1, int(min(self.deadline.remaining(), 1e6) * 1000)), ctrl_c=False)
            solver.add([self._below(self._to(self.own), self._to(self.rivals[index])) for index in self.used])
            if (status := solver.check()) == z3.unsat:
                return None
            self.deadline.check()
            if status != z3.sat:
                raise Exhausted(
                    Reason("solver-failed", "z3 gave up on a cell; raise --timeout, or use --norm l2")
                )
            point, direction = (
                tuple(Fraction(solver.model().eval(name, True).as_string()) for name in names)
                for names in (self.point, self.direction)
            )
            direction = direction if self.is_open else self.still
            distances = {
                index: _distance(self.norm, point, direction, rival) for index, rival in self.rivals.items()
            }
            nearest, own = (
                min(distances, key=distances.__getitem__),
                _distance(self.norm, point, direction, self.own),
            )
            if own < distances[nearest] or (own == distances[nearest] and not self.is_open):
                return point, direction
            self.used.append(nearest)

    def any_point(self, budget: Fraction, other_than: Point | None = None) -> tuple[Point, Point] | None:
        """Under the budget, or with a point to differ from, within it."""

        def make() -> Any:
            solver, cost = z3.Solver(ctx=self.context), self._to(self.query)[0]
            if other_than is None:
                solver.add(cost < self._real(budget))
            else:
                solver.add(
                    cost <= self._real(budget),
                    z3.Or([z != self._real(at) for z, at in zip(self.point, other_than, strict=True)]),
                )
            return solver

        return self._find(make)

    def nearest(self) -> tuple[Point, Point] | None:
        def make() -> Any:
            optimizer = z3.Optimize(ctx=self.context)
            optimizer.minimize(self._to(self.query)[0])
            return optimizer

        return self._find(make)


def nearest_in_polyhedral(instance: Instance, is_poisoned: bool, query: Point, deadline: Deadline) -> Nearest:
    """The optimizer only proposes. A plain solver must find nothing cheaper."""
    owners, rivals = sides(instance, is_poisoned)
    if not owners:
        return Nearest(None, None, False, {})

    def from_query(point: Point) -> Fraction:
        return _distance(instance.norm, point, (Fraction(0),) * len(query), query)[0]

    order, to_rival = (
        sorted(owners, key=lambda index: from_query(owners[index])),
        min(map(from_query, rivals.values())),
    )
    owner, best, cells = order[0], (owners[order[0]], (Fraction(0),) * len(query)), {}
    for index in order:
        if from_query(owners[index]) - to_rival > 2 * from_query(best[0]):  # by the triangle inequality
            break
        cell = cells[index] = _Cell(instance, query, owners[index], rivals, deadline)
        while cheaper := cell.any_point(from_query(best[0])):
            owner, best = (
                index,
                min(cheaper, cell.nearest() or cheaper, key=lambda found: from_query(found[0])),
            )
    cost = from_query(best[0])
    is_unique = is_poisoned or not any(cell.any_point(cost, best[0]) for cell in cells.values())
    certificate = {"point": as_text(best[0]), "direction": as_text(best[1]), "owner": owner}
    return Nearest(
        cost,
        best[0],
        is_unique,
        certificate | {"rivals": {str(index): cell.used for index, cell in cells.items()}},
    )
