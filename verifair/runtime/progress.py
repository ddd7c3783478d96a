"""How long work names its current stage."""

from collections.abc import Callable

Progress = Callable[[str], None]


def quiet(stage: str) -> None:
    """For a caller who shows none."""
