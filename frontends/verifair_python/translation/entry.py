"""Gets from a target to the real function that it means."""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from verifair.ir.terms.builder import Terms
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import deep_recursion
from verifair_python.codebase.codebase import Codebase
from verifair_python.codebase.finding import is_installed
from verifair_python.library.standard.warning_filters import note_filters_of
from verifair_python.loading.locate import Location, locate
from verifair_python.loading.sources import Sources
from verifair_python.syntax.source import Source, read_source
from verifair_python.translation.picking import Picked, owner_of, picked, reading_of
from verifair_python.translation.real_runs import under

_MAX_READINGS = 8

Result = TypeVar("Result")


def read(target: Any, terms: Terms, secrets: Sequence[str], use: Callable[[Picked], Result]) -> Result:
    """`use` runs with room to follow deeply nested code, and again if it needs a module that was left out."""
    location = locate(os.fspath(target)) if isinstance(target, str | os.PathLike) else None
    source = location and read_source(location.path)  # under the usual limit, which guards the parser's stack
    try:
        with deep_recursion:
            if location and source:
                return _read_source(location, source, terms, secrets, use)
            codebase = Codebase()
            note_filters_of(target, codebase)
            with under(codebase.decimal_context):
                return use(reading_of(target.__name__, target, codebase, [], owner_of(target)))
    except RecursionError:
        raise VerifairError("too-large", "the program is nested too deeply to follow") from None


def _read_source(
    location: Location, source: Source, terms: Terms, secrets: Sequence[str], use: Callable[[Picked], Result]
) -> Result:
    wanted: set[str] = set()
    first: VerifairError | None = None
    for _ in range(_MAX_READINGS):
        codebase = Sources(location, wanted, terms.deadline)
        try:
            with under(codebase.decimal_context):
                module = codebase.load_target(source)
                return use(picked(module, location.function, secrets, codebase, terms))
        except VerifairError as error:
            first, last = first or error, error
            if codebase.escapes.blocking <= wanted:
                break
            wanted = wanted | codebase.escapes.blocking
    assert first is not None
    if last.span and first.span and is_installed(last.span.file) and not is_installed(first.span.file):
        # The user can change only their own line.
        last.message, last.span = f"{last.message} (in {last.file}:{last.line})", first.span
    raise last
