"""One training set with its poison and its queries, in exact fractions."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

Point = tuple[Fraction, ...]


@dataclass(frozen=True)
class Instance:
    model: str
    norm: str
    ties: str
    points: tuple[Point, ...]
    labels: tuple[int, ...]
    queries: tuple[Point, ...]
    poison: tuple[Point, ...] | None = None  # None: the theorem's own is to be built
    C: Fraction | None = None

    def training(self, is_poisoned: bool) -> tuple[tuple[Point, ...], tuple[int, ...]]:
        added = (self.poison or ()) if is_poisoned else ()
        return self.points + added, self.labels + (0,) * len(added)

    def as_json(self) -> dict[str, Any]:
        lists = {
            name: [as_text(point) for point in getattr(self, name) or ()]
            for name in ("points", "poison", "queries")
        }
        settings = {name: getattr(self, name) for name in ("model", "norm", "ties")} | (
            {"C": str(self.C)} if self.C else {}
        )
        return settings | {"labels": list(self.labels)} | lists


def as_text(point: Sequence[Fraction]) -> list[str]:
    return [str(number) for number in point]


def dot(left: Sequence[Any], right: Sequence[Any]) -> Any:
    return sum(a * b for a, b in zip(left, right, strict=True))


def minus(left: Sequence[Fraction], right: Sequence[Fraction]) -> Point:
    return tuple(a - b for a, b in zip(left, right, strict=True))
