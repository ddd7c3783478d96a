"""Solves, in fractions, the dual that both an SVM and a projection on a polyhedron have.

It minimizes |sum(a * g)|^2 / 2 - sum(a * c) for 0 <= a <= cap, and with signs, for sum(a * sign) = 0.
The method is a primal active set. A start from floats usually leaves it one or two steps.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from verifair.poisoning.exact.instance import Point, dot
from verifair.runtime.deadline import Deadline

Multipliers = dict[int, Fraction]  # those that are not zero
_GREEDY_STEPS = 2000  # after which the first violation is taken, which cannot cycle


class Unbounded(Exception):
    """The primal has no solution."""


@dataclass
class Dual:
    vectors: Sequence[Point]
    gains: Sequence[Fraction]
    deadline: Deadline
    signs: Sequence[int] | None = None
    cap: Fraction | None = None

    def __post_init__(self) -> None:
        self._scales = [math.lcm(*(number.denominator for number in vector)) for vector in self.vectors]
        self._whole = [
            [int(number * scale) for number in vector]
            for vector, scale in zip(self.vectors, self._scales, strict=True)
        ]

    def combination(self, multipliers: Multipliers) -> Point:
        return tuple(
            sum((weight * self.vectors[i][axis] for i, weight in multipliers.items()), Fraction(0))
            for axis in range(len(self.vectors[0]))
        )

    def gradients(self, multipliers: Multipliers, indexes: Sequence[int]) -> list[Fraction]:
        combined = self.combination(multipliers)
        scale = math.lcm(*(number.denominator for number in combined))
        whole = [int(number * scale) for number in combined]
        return [
            Fraction(dot(self._whole[i], whole), scale * self._scales[i]) - self.gains[i] for i in indexes
        ]

    def solve(self, start: Multipliers) -> Multipliers:
        """The start must be feasible."""
        found = dict(start)
        free = [index for index, value in found.items() if value != self.cap]
        for steps in itertools.count():
            self.deadline.check()
            if (offset := self._descend(found, free)) is None:
                continue
            gradients = self.gradients(found, range(len(self.vectors)))
            if self.signs and not free:
                (low, one), (high, other) = self.offsets(found, gradients)
                if low <= high:
                    break
                free += [one, other]
                continue
            violations = {}
            for index, gradient in enumerate(gradients):
                slope = gradient + (offset * self.signs[index] if self.signs else 0)
                if slope and (slope > 0) == (index in found):
                    violations[index] = abs(slope)
            if not violations:
                break
            free.append(
                max(violations, key=violations.__getitem__) if steps < _GREEDY_STEPS else min(violations)
            )
        return found

    def offsets(
        self, multipliers: Multipliers, gradients: list[Fraction]
    ) -> tuple[tuple[Fraction, int], tuple[Fraction, int]]:
        """The least and the most that the multiplier of the equation can be, with the index that says so."""
        assert self.signs is not None
        lows, highs = [], []
        for index, (gradient, sign) in enumerate(zip(gradients, self.signs, strict=True)):
            can_rise, can_fall = multipliers.get(index, 0) != self.cap, index in multipliers
            lows += [(-sign * gradient, index)] * (can_rise if sign > 0 else can_fall)
            highs += [(-sign * gradient, index)] * (can_fall if sign > 0 else can_rise)
        return max(lows), min(highs)

    def _descend(self, found: Multipliers, free: list[int]) -> Fraction | None:
        """Moves to the optimum of the free ones. Gives the equation's multiplier, unless a bound stops it."""
        matrix = [
            [Fraction(dot(self._whole[i], self._whole[j]), self._scales[i] * self._scales[j]) for j in free]
            for i in free
        ]
        right = [-gradient for gradient in self.gradients(found, free)]
        if self.signs and free:
            signs = [Fraction(self.signs[index]) for index in free]
            matrix = [*([*row, sign] for row, sign in zip(matrix, signs, strict=True)), [*signs, Fraction(0)]]
            right.append(Fraction(0))
        direction, is_solution = _solved(matrix, right)
        rooms = [
            (((0 if way < 0 else self.cap or 0) - found.get(index, 0)) / way, index)
            for index, way in zip(free, direction, strict=False)
            if way < 0 or (way > 0 and self.cap is not None)
        ]
        if not rooms and not is_solution:
            raise Unbounded
        is_stopped = bool(rooms) and (not is_solution or min(rooms)[0] < 1)
        for index, way in zip(free, direction, strict=False):
            found[index] = found.get(index, 0) + way * (min(rooms)[0] if is_stopped else 1)
            if not found[index]:
                del found[index]
        if is_stopped:
            free.remove(min(rooms)[1])
            return None
        return direction[-1] if self.signs and free else Fraction(0)


def _solved(matrix: list[list[Fraction]], right: list[Fraction]) -> tuple[list[Fraction], bool]:
    """A solution of a symmetric system, or else a vector that it maps to zero, on the side of `right`."""
    size = len(right)
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    pivots: list[int] = []
    for column in range(size):
        if (place := next((r for r in range(len(pivots), size) if rows[r][column]), None)) is None:
            continue
        pivot = rows.pop(place)
        pivot = [value / pivot[column] for value in pivot]
        rows = [
            [a - row[column] * b for a, b in zip(row, pivot, strict=True)] if row[column] else row
            for row in rows
        ]
        rows.insert(len(pivots), pivot)
        pivots.append(column)
    by_column = dict(zip(pivots, rows, strict=False))
    for loose in (column for column in range(size) if column not in by_column):
        null = [-by_column[c][loose] if c in by_column else Fraction(c == loose) for c in range(size)]
        if side := dot(null, right):
            return [value if side > 0 else -value for value in null], False
    return [by_column[column][-1] if column in by_column else Fraction(0) for column in range(size)], True
