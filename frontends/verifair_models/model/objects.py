"""Finds the objects that a model is made of, however deeply it wraps them."""

import dis
import functools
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


def package_of(obj: object) -> str:
    """Return the top-level package that defines an object's class, or the function or class itself."""
    owner = obj if isinstance(obj, _CODE) else type(obj)
    return str(getattr(owner, "__module__", "")).partition(".")[0]


def _held_by(obj: Any) -> Iterable[Any]:
    pandas = sys.modules.get("pandas")
    if isinstance(obj, _CODE):
        return ()
    if package_of(obj) == "pandas":  # some wrappers keep their estimators in a series
        return _held_by(obj.to_numpy()) if pandas and isinstance(obj, pandas.Series) else ()
    if isinstance(obj, np.ndarray):
        return obj.ravel().tolist() if obj.dtype == object else ()
    if isinstance(obj, functools.partial):
        return [obj.func, *obj.args, *obj.keywords.values(), *vars(obj).values()]
    if isinstance(obj, dict):
        return list(obj.values())
    if isinstance(obj, list | tuple | set | frozenset):
        return obj
    return list(getattr(obj, "__dict__", {}).values())


def is_patched(obj: object) -> bool:
    """Return whether an instance has its own function in the place of one of its class's methods."""
    return not isinstance(obj, type) and any(
        callable(attribute) and callable(getattr(type(obj), name, None))
        for name, attribute in getattr(obj, "__dict__", {}).items()
    )


def holds_patched_model(root: object) -> bool:
    """Return whether a model, or one inside it such as its booster, has a `predict` of the user's own."""
    return any(
        "predict" in name and callable(attribute) and hasattr(type(part), name)
        for part in objects_in(root)
        if not isinstance(part, _CODE)
        for name, attribute in getattr(part, "__dict__", {}).items()
    )


def works_in_place(root: object) -> bool:
    """Return whether some step in it is set to write into the table that it is given."""
    parts = list(objects_in(root))
    # A power transformer's scaler only gets what the transformer has made.
    inner = {id(vars(part).get("_scaler")) for part in parts if type(part).__name__ == "PowerTransformer"}
    return any(getattr(part, "copy", True) is False and id(part) not in inner for part in parts)


def class_names(obj: object) -> set[str]:
    """Return the names of an object's class and of all its base classes."""
    return {base.__name__ for base in type(obj).__mro__}


def instructions_in(code: types.CodeType) -> list[dis.Instruction]:
    """Return the instructions of a function, and then those of the functions and comprehensions inside it."""
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [*dis.get_instructions(code), *(step for each in inner for step in instructions_in(each))]
