"""The time limit of one command."""

import math
import time

from verifair.runtime.notes import Reason

# The analyses stop by themselves at the timeout, and get this much more to close with what they have found.
_GRACE_SECONDS = 5.0
_GRACE_SHARE = 0.1


class Exhausted(Exception):
    """Raised when a limit on time or size is reached. The verdict is then `unknown`."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


class Deadline:
    """A time limit that starts when it is made. Long loops call `check` to stay within it."""

    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def remaining(self) -> float:
        """Return the seconds that are left, or 0."""
        return max(0.0, self._end - time.monotonic())

    def lift(self) -> None:
        """Remove the limit, so that an analysis can finish reporting what it has found."""
        self._end = math.inf

    def check(self) -> None:
        """Raise `Exhausted` if the time is up."""
        if time.monotonic() >= self._end:
            sentence = f"the time limit of {self.seconds:g} s ran out; raise --timeout or narrow --domain"
            raise Exhausted(Reason("timeout", sentence))


def hard_limit(timeout: float) -> float:
    """Return the seconds after which work that has not noticed its timeout is stopped from outside."""
    return timeout * (1 + _GRACE_SHARE) + _GRACE_SECONDS


def overrun(timeout: float) -> Reason:
    """Return the reason to give where work was stopped at its hard limit."""
    return Reason(
        "timeout",
        f"the time limit of {timeout:g} s ran out in a step that had to be stopped, such as reading data"
        " or a call of the target; raise --timeout",
    )
