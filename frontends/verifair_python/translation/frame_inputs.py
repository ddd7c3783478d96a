"""Finds out that an unannotated parameter is a data frame, a row of one, or a column.

Such a parameter is first read as a dict or a plain object. Code such as `df.loc[mask]` or `df["a"].fillna(0)`
cannot work on one, so the function is then read again with pandas' types.
"""

import copy
import importlib.util
from collections.abc import Callable

from verifair.frontend.protocol import LoadContext
from verifair.ir.values.symbolic import is_atom
from verifair.runtime.errors import ReadsOtherRows, UnknownKeys, VerifairError
from verifair_python.objects.inferred_types import InferredTypes
from verifair_python.objects.probes import Probes
from verifair_python.translation.attempt import Translation
from verifair_python.translation.readings import CallReading, Discoveries

# A plain reading takes these for fields of a record.
_OF_FRAMES = {"loc", "iloc", "at", "iat", "columns", "index", "values", "shape", "empty"}
_OF_COLUMNS = {"values", "str", "dt", "cat", "iloc", "loc"}
_USUAL_NAMES = ("df", "frame")


def in_frames_if_needed(
    translate: Callable[[CallReading], Translation], known: Discoveries, context: LoadContext
) -> Translation:
    """Return the first translation, in which rows are pandas' if the code cannot work on Python's own.

    If nothing works, the failure is that of the reading which got furthest.
    """
    plain = _attempt(translate)
    rows = [name for name in known.rows if name not in known.words]
    columns = [name for name in known.columns if name not in known.words]
    if not (rows or columns) or not _is_pandas_installed():
        return _result(plain)
    if isinstance(plain, VerifairError) and plain.code == "missing-domain" and not rows:
        raise plain
    is_named_so = any(part in name for name in rows for part in _USUAL_NAMES)
    if isinstance(plain, UnknownKeys) and not is_named_so:
        raise plain  # a dict would work, if only its keys were known
    if isinstance(plain, Translation) and not _has_pandas_fields(known.inferred, [*rows, *columns]):
        crashes = {AttributeError, TypeError} & set(plain.behavior.exceptions)
        only_writes = is_atom(plain.behavior.result, None) and bool(
            plain.side_effects.found(plain.behavior, (), context)
        )
        if not only_writes and (not crashes or _can_return(plain, context)):
            return plain
    first, failure, reach = copy.copy(known), plain, len(known.probes.visited)
    readings = [("DataFrame", rows), ("Series", rows), ("column", columns)]
    if _are_inputs(columns, context):
        readings.insert(0, readings.pop())
    for word, names in (reading for reading in readings if reading[1]):
        known.words = {**first.words, **dict.fromkeys(names, word)}
        known.inferred, known.probes = InferredTypes(), Probes()
        other = _attempt(translate)
        if isinstance(other, Translation):
            has_result = not is_atom(other.behavior.result, None)
            if has_result and _can_return(other, context) and not known.probes.needs_single_values:
                return other
        elif failure is plain and word != "Series" and not known.probes.needs_single_values:
            is_telling = is_named_so or isinstance(other, ReadsOtherRows)
            if len(known.probes.visited) + is_telling > reach or (
                is_telling and isinstance(plain, Translation)
            ):
                failure = other
    known.words, known.inferred, known.probes = first.words, first.inferred, first.probes
    return translate(CallReading()) if isinstance(failure, Translation) else _result(failure)


def _are_inputs(names: list[str], context: LoadContext) -> bool:
    """Return whether the user or the data has one of these as the name of a single input."""
    return any(name in context.secrets or (context.rows and context.rows.find(name)) for name in names)


def _attempt(translate: Callable[[CallReading], Translation]) -> Translation | VerifairError:
    try:
        return translate(CallReading())
    except VerifairError as error:
        return error


def _result(ending: Translation | VerifairError) -> Translation:
    if isinstance(ending, VerifairError):
        raise ending
    return ending


def _is_pandas_installed() -> bool:
    return importlib.util.find_spec("pandas") is not None


def _can_return(done: Translation, context: LoadContext) -> bool:
    returns = done.terms.eq(done.behavior.raised, 0)
    return bool(returns.value) if returns.is_const else context.possible(returns)


def _has_pandas_fields(inferred: InferredTypes, rows: list[str]) -> bool:
    """Return whether the plain reading has found a field such as `df.loc` or `df["a"].values`."""
    nested = inferred.containers
    return any(
        (key in _OF_FRAMES and f"{row}.{key}" in nested)
        or key in ("str", "dt")
        or not _OF_COLUMNS.isdisjoint(inferred.keys[f"{row}.{key}"])
        for row in rows
        for key in list(inferred.keys[row])
    )
