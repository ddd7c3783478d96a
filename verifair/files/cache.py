"""Caches parsed data, so that the gate can run an analysis many times and parse each file once."""

import contextlib
import os
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verifair.tables.grid import Grid

# Each grid is kept with its source, since the identity of a frame means something only while it lives.
_GRIDS: ContextVar["dict[Hashable, tuple[object, Grid]] | None"] = ContextVar("grids", default=None)


@contextlib.contextmanager
def parsing_once() -> Iterator[None]:
    """Within this block, each data file is parsed once. Nothing is kept after the outermost block."""
    outer = _GRIDS.get()
    token = _GRIDS.set({} if outer is None else outer)
    try:
        yield
    finally:
        _GRIDS.reset(token)


def cached_grid(source: object, how: Hashable, parse: Callable[[], "Grid"]) -> "Grid":
    """Return `parse()`, or its earlier result in this `parsing_once` block for the same source and `how`."""
    if (grids := _GRIDS.get()) is None:
        return parse()
    key = os.fspath(source) if isinstance(source, str | os.PathLike) else id(source), how
    if key not in grids:
        grids[key] = source, parse()
    return grids[key][1]
