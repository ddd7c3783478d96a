"""The surroundings in which CPython runs the user's code."""

import contextlib
import decimal
import logging
import warnings
from collections.abc import Iterator

from verifair_python.modules.trusted import Sink


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """A log message is then never formatted, so the `__str__` methods that were not read do not run."""
    before = logging.root.manager.disable
    logging.disable(2**31)
    try:
        with (
            contextlib.redirect_stdout(Sink()),
            contextlib.redirect_stderr(Sink()),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        logging.disable(before)


@contextlib.contextmanager
def under(context: decimal.Context) -> Iterator[None]:
    """The context itself and not a copy, so that a module can set its precision."""
    before = decimal.getcontext()
    decimal.setcontext(context)
    try:
        yield
    finally:
        decimal.setcontext(before)
