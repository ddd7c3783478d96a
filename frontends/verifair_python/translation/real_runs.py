"""The surroundings in which CPython runs the user's code."""

import contextlib
import decimal
from collections.abc import Iterator


@contextlib.contextmanager
def under(context: decimal.Context) -> Iterator[None]:
    """The context itself and not a copy, so that a module can set its precision."""
    before = decimal.getcontext()
    decimal.setcontext(context)
    try:
        yield
    finally:
        decimal.setcontext(before)
