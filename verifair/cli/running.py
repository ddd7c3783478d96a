"""Runs the analysis of a command under its time limit, and prints how it ended.

The command itself only reads options, waits and writes. The analysis runs in a worker, so the command can
still answer when the analysis is stuck in native code, crashes, or is killed for its memory.
"""

import contextlib
import functools
import math
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from verifair.cli import output
from verifair.results.base import Result
from verifair.results.page import Page
from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import as_reported
from verifair.runtime.interrupts import call_within
from verifair.runtime.notes import Reason
from verifair.runtime.processes import Worker
from verifair.runtime.progress import Progress

_Result = TypeVar("_Result")

# A result, and the word in `output.STATUS` that gives its exit status.
Answer = tuple[Result, str | None]


def answer(
    analysis: Callable[..., Answer],
    unfinished: Callable[[dict[str, Any], Reason], Result] | None,
    format: str,
    **given: Any,
) -> int:
    """Print the result of `analysis(progress, **given)`, and return the exit status.

    `unfinished` makes the result to print if the analysis is stopped. A command with no timeout has none.
    """
    try:
        content, ending = call(functools.partial(_rendered, analysis, format, given), given.get("timeout"))
    except Exhausted as stop:
        if unfinished is None:
            raise
        content, ending = output.rendered(unfinished(given, stop.reason), format), "unknown"
    output.show(content)
    return output.STATUS[ending]


def call(work: Callable[[Progress], _Result], timeout: float | None) -> _Result:
    """Return what the work returns. Raises `Exhausted` if it is stopped, and else only `VerifairError`."""
    worker = click.get_current_context().find_object(Worker)
    # The analysis refuses a timeout that is not above 0, and must get the time to say so.
    seconds = timeout if timeout is not None and timeout > 0 else math.inf
    with output.progress(timeout) as progress:
        if worker is not None:
            return worker.call(work, seconds, progress)
        try:
            with contextlib.redirect_stdout(sys.stderr):  # what a target prints must not mix with the result
                return call_within(seconds, functools.partial(work, progress))
        except Exhausted:
            raise
        except Exception as error:
            raise as_reported(error) from None


def _rendered(
    analysis: Callable[..., Answer], format: str, given: dict[str, Any], progress: Progress
) -> tuple[Page | str, str | None]:
    """Return the result as text, since it may hold objects whose classes exist only in the worker."""
    result, ending = analysis(progress, **given)
    return output.rendered(result, format), ending
