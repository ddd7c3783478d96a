"""One training set with its poison and its queries, and arithmetic on points in exact fractions."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

Point = tuple[Fraction, ...]


@dataclass(frozen=True)
class Instance:
    """The input of `poisoning check`. Label 1 is favorable, and a query is a person who seeks recourse."""

    model: str
    norm: str
    ties: str
    points: tuple[Point, ...]
    labels: tuple[int, ...]
    queries: tuple[Point, ...]
    poison: tuple[Point, ...] | None = None  # None means that it is to be built as in the theorem
    C: Fraction | None = None  # the weight of an SVM's hinge loss, or None for a hard margin

    def training_set(self, is_poisoned: bool) -> tuple[tuple[Point, ...], tuple[int, ...]]:
        """Return the points and their labels. If it is poisoned, the poison comes last, with label 0."""
        added = (self.poison or ()) if is_poisoned else ()
        return self.points + added, self.labels + (0,) * len(added)

    def as_json(self) -> dict[str, Any]:
        lists = {
            name: [to_strings(point) for point in getattr(self, name) or ()]
            for name in ("points", "poison", "queries")
        }
        settings = {name: getattr(self, name) for name in ("model", "norm", "ties")} | (
            {"C": str(self.C)} if self.C else {}
        )
        return settings | {"labels": list(self.labels)} | lists


def to_strings(point: Sequence[Fraction]) -> list[str]:
    return [str(number) for number in point]


def dot(left: Sequence[Any], right: Sequence[Any]) -> Any:
    return sum(a * b for a, b in zip(left, right, strict=True))


def subtract(left: Sequence[Fraction], right: Sequence[Fraction]) -> Point:
    return tuple(a - b for a, b in zip(left, right, strict=True))
