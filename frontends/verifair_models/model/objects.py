"""Finds the objects that a model is made of, however deeply it wraps them."""

import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

_PLAIN = (str, bytes, bytearray, int, float, complex, type(None), np.generic)
_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType, types.BuiltinFunctionType)


def objects_in(root: object) -> Iterator[Any]:
    """Yield the root and every object that its attributes and containers hold, each once, outermost first.

    Functions, classes and modules are yielded, but not looked into.
    """
    pending, seen = [root], {id(root)}
    for current in pending:  # it grows meanwhile
        yield current
        for inner in _held_by(current):
            if not isinstance(inner, _PLAIN) and id(inner) not in seen:
                seen.add(id(inner))
                pending.append(inner)


def library_of(obj: object) -> str:
    """Return the top-level package that defines an object's class, or the function or class itself."""
    owner = obj if isinstance(obj, _CODE) else type(obj)
    return str(getattr(owner, "__module__", "")).partition(".")[0]


def _held_by(obj: Any) -> Iterable[Any]:
    pandas = sys.modules.get("pandas")
    if isinstance(obj, _CODE):
        return ()
    if library_of(obj) == "pandas":  # fairlearn keeps its estimators in a series
        return _held_by(obj.to_numpy()) if pandas and isinstance(obj, pandas.Series) else ()
    if isinstance(obj, np.ndarray):
        return obj.ravel().tolist() if obj.dtype == object else ()
    if isinstance(obj, dict):
        return list(obj.values())
    if isinstance(obj, list | tuple | set | frozenset):
        return obj
    return list(getattr(obj, "__dict__", {}).values())
