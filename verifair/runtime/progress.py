"""The callback through which long work reports the name of its current stage."""

from collections.abc import Callable

Progress = Callable[[str], None]


def quiet(stage: str) -> None:
    """Ignore the stage. This is the callback of a caller that shows no progress."""
