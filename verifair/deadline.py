"""The wall-clock budget of one command."""

import math
import time

from verifair.notes import Reason


class Exhausted(Exception):
    """Time or space ran out, so the verdict is `unknown`."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


class Deadline:
    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def lift(self) -> None:
        """Lets a little closing work run after time is up."""
        self._end = math.inf

    def check(self) -> None:
        if time.monotonic() >= self._end:
            sentence = f"the time limit of {self.seconds:g} s ran out; raise --timeout or narrow --domain"
            raise Exhausted(Reason("timeout", sentence))
