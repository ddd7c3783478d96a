"""Reads the source lines that a result quotes."""

import linecache
import os


def source_lines(file: str) -> list[str]:
    """Return the lines of a file as it is now, or of a notebook's cell."""
    # The cache goes by name, and the same relative name may have meant another file before.
    name = os.path.abspath(file) if os.path.isfile(file) else file
    linecache.checkcache(name)
    return [line.rstrip("\n") for line in linecache.getlines(name)]
