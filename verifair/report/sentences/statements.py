"""One sentence of an audit's finding, with the question that it answers."""

from enum import IntEnum
from typing import Literal, NamedTuple

Topic = Literal[
    "requirements",
    "rates",
    "errors",
    "scoring",
    "scores",
    "attribute",
    "proxies",
    "recourse",
    "alternative",
    "basis",
]


class Rank(IntEnum):
    """How much a sentence is needed on the report's first page. One that is left off goes to its section."""

    MAIN = 0
    SECOND = 1
    THIRD = 2
    DETAIL = 3  # it is never there


class Statement(NamedTuple):
    """One or two sentences. The topic says under which question of the report they stand."""

    topic: Topic
    text: str
    rank: Rank = Rank.MAIN

    @property
    def is_detail(self) -> bool:
        return self.rank is Rank.DETAIL
