"""Models of the built-in and standard-library functions that a program may call.

A model takes the interpreter and then the arguments, and its signature says which forms it covers.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING

from verifair.errors import VerifairError
from verifair.ir.values import NONE, Value
from verifair_python.runtime import BuiltinMethod, Keywords

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter

Model = Callable[..., Value | None]


@functools.cache
def _models() -> dict[int, Model]:
    from verifair_python.library import declarations, draws, iterables, mathematics, scalars

    tables = (declarations.MODELS, draws.MODELS, iterables.MODELS, mathematics.MODELS, scalars.MODELS)
    return {id(real): model for table in tables for real, model in table.items()}


def model_of(real: object) -> Model | None:
    from verifair_python.library import predictions

    return _models().get(id(real)) or predictions.model_of(real)


def call_model(run: Interpreter, model: Model, name: str, args: list[Value], keywords: Keywords) -> Value:
    try:
        _signature(model).bind(run, *args, **keywords)
    except TypeError:
        raise VerifairError("unsupported-call", f"`{name}` with these arguments is not supported") from None
    return model(run, *args, **keywords) or NONE


_signature = functools.lru_cache(maxsize=512)(inspect.signature)


def call_method(run: Interpreter, method: BuiltinMethod, args: list[Value], keywords: Keywords) -> Value:
    from verifair_python.library import methods, text

    name = f"{method.cls.__name__}.{method.name}"
    model = (
        text.METHODS.get(method.name) if method.cls is str else methods.METHODS.get((method.cls, method.name))
    )
    if model is None:
        raise VerifairError(
            "unsupported-call", f"`{name}` is not supported", "docs/python-subset.md lists what is"
        )
    return call_model(run, model, name, [method.receiver, *args], keywords)
