"""What a method says about a condition."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from verifair.ir.term import Assignment


class Answer(NamedTuple):
    """`found` comes with an input on which the condition was evaluated. `impossible` is a proof."""

    status: Literal["found", "impossible", "unknown"]
    method: str  # for `unknown`, the reason
    assignment: Assignment | None = None


GIVEN_UP = Answer("unknown", "")  # by one method, which leaves the reason to the others
Method = Callable[[float], Answer | None]  # given seconds; None asks for more
