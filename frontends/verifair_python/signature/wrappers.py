"""Looks through the decorators of a function, to find whose parameters are the inputs."""

import gc
import inspect
import types
from typing import Any

from verifair_python.codebase.code_index import is_library


def wrapped_by(function: types.FunctionType) -> types.FunctionType | None:
    """What `functools.wraps` names, or else the one function in its closure."""
    if not hasattr(function, "__wrapped__"):
        inside = [
            part
            for part in gc.get_referents(*function.__closure__ or ())
            if isinstance(part, types.FunctionType)
        ]
        return inside[0] if len(inside) == 1 and not is_library(inside[0]) else None
    return function.__wrapped__ if isinstance(function.__wrapped__, types.FunctionType) else None


def takes_anything(function: types.FunctionType) -> bool:
    return bool(function.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS))


def real_parameters(function: Any) -> list[inspect.Parameter]:
    """Those of its code. `inspect.signature` would believe `__signature__` and `__wrapped__`."""
    bare = types.FunctionType(function.__code__, {}, None, function.__defaults__, function.__closure__)
    bare.__kwdefaults__ = function.__kwdefaults__
    return list(inspect.signature(bare).parameters.values())
