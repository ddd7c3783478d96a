"""The mark that stands for a module-level statement that was not run."""

from dataclasses import dataclass

from verifair.runtime.errors import Span


@dataclass(frozen=True)
class Skipped:
    """A module-level statement that was not run. It also stands in the module for each name it may bind."""

    span: Span
    reason: str
    module: str | None = None  # one that could be read to get further
    origin: str | None = None  # the module that is not read, if that is the reason
