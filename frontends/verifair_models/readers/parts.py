"""What the readers give: trees or layers, in terms of the features that the estimator itself takes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from verifair.ir.models.network import Layer
from verifair.runtime.notes import Assumption
from verifair_models.model.model import Links


@dataclass
class Tree:
    """Arrays over the nodes, root first. A feature that is at most the threshold goes left."""

    feature: Any
    threshold: Any
    left: Any  # negative at a leaf
    right: Any
    missing_left: Any
    values: Any  # a row for each node: all the scores, or only that of `score`
    score: int | None = None
    members: dict[int, frozenset[int]] = field(default_factory=dict)  # by node, the categories that go left
    zero_is_missing: Any = False
    # By node, whether the way of a missing value can only have been learned from some in training.
    saw_missing: Any = False


@dataclass
class Forest:
    trees: list[Tree]
    base: Any
    links: Links
    cast: Literal["float32", "flush", "none"]  # what happens to a feature before it is compared
    divisor: int = 1
    single: bool = False
    sparse_is_missing: bool = False
    marker: float | None = None  # a number that is taken for missing in every feature
    assumptions: tuple[Assumption, ...] = ()
    # Whether missing values go to the larger child by default, so a learned direction can look like none.
    follows_majority: bool = False


@dataclass
class Layers:
    layers: list[Layer]
    links: Links
    single: bool


Reader = Callable[[Any], Forest | Layers]


def set_bits(words: Any) -> frozenset[int]:
    return frozenset(
        32 * place + bit for place, word in enumerate(map(int, words)) for bit in range(32) if word >> bit & 1
    )
