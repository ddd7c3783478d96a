"""Guesses about a target or its data, each with the other reading that the gate must also try."""

import enum
from collections.abc import Iterable, Set
from dataclasses import dataclass


class Relation(enum.Enum):
    """How the other reading of a guess relates to the first reading."""

    WIDER = enum.auto()  # It includes the first: a number may also have a fraction.
    BESIDE = enum.auto()  # Some callers may do one and some the other: a row is a dict or a Series.
    INSTEAD = enum.auto()  # Only one of them is true: a religion of "None" is a group or a missing value.


@dataclass(frozen=True)
class Guess:
    """A question that the target and the options leave open, with its two ordinary answers.

    `first` and `other` are clauses that can follow "if", as in "each row is one person". `settle` tells the
    user which option answers the question. `key` names the guess from one run to the next and in stored
    evidence. None of them may hold a person's data.
    """

    key: str
    first: str
    other: str
    settle: str
    relation: Relation = Relation.INSTEAD
    # The verdicts that the other reading could overturn. None means all.
    verdicts: tuple[str | None, ...] | None = None
    ignored: frozenset[str] = frozenset()  # inputs that cannot reach the target's result on either reading


class GuessLog:
    """Tells one run of an analysis which reading of each guess to take, and records what was asked."""

    def __init__(self, reversed_keys: Iterable[str] = ()) -> None:
        self.reversed_keys = frozenset(reversed_keys)
        self.asked: dict[str, Guess] = {}

    def takes_other(self, guess: Guess) -> bool:
        """Record the guess, and return whether this run takes its other reading.

        Code that has to guess calls this and follows the answer. The gate then runs the analysis once for
        each answer. Ask only where the two readings really differ, since each question doubles the work.
        """
        self.asked.setdefault(guess.key, guess)
        return guess.key in self.reversed_keys

    def drop_caller_guesses(self) -> None:
        """Drop the guesses about what callers pass, once a proof is known to hold whatever that is."""
        self.asked = {key: guess for key, guess in self.asked.items() if guess.relation is Relation.INSTEAD}

    def drop_guesses_ignoring(self, secrets: Set[str]) -> None:
        """Drop the guesses on both of whose readings the target ignores all of these secrets."""
        self.asked = {key: guess for key, guess in self.asked.items() if not secrets <= guess.ignored}

    @property
    def reversed(self) -> list[Guess]:
        """The guesses whose other reading this run took."""
        return [guess for key, guess in self.asked.items() if key in self.reversed_keys]
