"""Tells which file an option names."""

import os

Path = str | os.PathLike[str]


def file_in(given: object) -> tuple[str, str] | None:
    """The file that it names, and what follows that."""
    text = os.fspath(given) if isinstance(given, str | os.PathLike) else ""
    return next(
        ((path, text[len(path) :]) for path in (text, text.rpartition(":")[0]) if os.path.isfile(path)), None
    )
