"""What a target's callers rely on, apart from the names of its inputs and the values of its outcome.

Two targets can agree on every person and still not replace each other: one reads `row["age"]` and the other
`row.age`, or one returns a Series and the other an array. `compare` finds that from their interfaces.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

Ways = frozenset[str]  # each in words for a message, such as "the key 'age' of a dict"


class Container(NamedTuple):
    """What holds an outcome, in words such as "a Series"."""

    words: str
    is_reordered: bool = False  # whether its rows were sorted or regrouped


class Positions(NamedTuple):
    """The names that a caller may give by position. The first `required` have no default."""

    names: tuple[str, ...]
    required: int
    keyword_only: tuple[str, ...] = ()


@dataclass(frozen=True)
class Interface:
    """How a target is called. Those of one `kind`, such as two models, are expected to be called alike."""

    kind: str
    calls: Ways = frozenset()  # as "a plain call", or "POST /score"
    inputs: Mapping[str, Ways] = field(default_factory=dict)  # where a caller may put each, by its name
    # The parameters under "", and the fields of each record under its name.
    positions: Mapping[str, Positions] = field(default_factory=dict)
    # For each part of the result whose container the outcome does not show, such as an array: what it may be.
    containers: Mapping[str, frozenset[Container]] = field(default_factory=dict)
    frames: tuple[str, ...] = ()  # the parameters that are known to be data frames

    @property
    def reorders_rows(self) -> bool:
        return any(each.is_reordered for options in self.containers.values() for each in options)
