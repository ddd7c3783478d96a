"""Models of the built-in and standard-library functions that a program may call.

A model takes the interpreter and then the arguments, and its signature says which forms it covers.
"""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from verifair.ir.values.symbolic import NONE, Value
from verifair.runtime.errors import VerifairError
from verifair_python.objects.kinds import BuiltinMethod, Keywords

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter

Model = Callable[..., Value | None]


@functools.cache
def _module(name: str) -> Any:
    """They import the interpreter's parts, which import this."""
    return importlib.import_module(f"{__name__}.{name}")


@functools.cache
def _models() -> dict[int, Model]:
    names = (
        *(f"builtins.{name}" for name in ("initializers", "iterables", "reflection", "scalars")),
        *(
            f"standard.{name}"
            for name in (
                "caches",
                "dates",
                "copies",
                "decimal_contexts",
                "decimal_numbers",
                "declarations",
                "random_draws",
                "functional",
                "mathematics",
                "output",
                "regular_expressions",
                "replacing",
                "type_hints",
            )
        ),
    )
    return {id(real): model for name in names for real, model in _module(name).MODELS.items()}


def model_of(real: object) -> Model | None:
    optional = ("trained_models", "numpy.functions", "pydantic.model_classes")
    return _models().get(id(real)) or next(
        filter(None, (_module(name).model_of(real) for name in optional)), None
    )


def attribute(run: Interpreter, owner: Value, name: str) -> Value | None:
    """Of an object of a library's class."""
    names = (
        "standard.dates",
        "standard.decimal_contexts",
        "standard.output",
        "trained_models",
        "standard.regular_expressions",
        "standard.replacing",
    )
    return next(filter(None, (_module(each).attribute(run, owner, name) for each in names)), None)


def call_model(run: Interpreter, model: Model, name: str, args: list[Value], keywords: Keywords) -> Value:
    try:
        _signature(model).bind(run, *args, **keywords)
    except TypeError:
        raise VerifairError("unsupported-call", f"`{name}` with these arguments is not supported") from None
    return model(run, *args, **keywords) or NONE


_signature = functools.lru_cache(maxsize=512)(inspect.signature)


def call_method(run: Interpreter, method: BuiltinMethod, args: list[Value], keywords: Keywords) -> Value:
    from verifair_python.library.builtins import container_methods, string_methods

    name = f"{method.cls.__name__}.{method.name}"
    model = (
        string_methods.METHODS.get(method.name)
        if method.cls is str
        else container_methods.METHODS.get((method.cls, method.name))
    )
    if model is None:
        raise VerifairError(
            "unsupported-call", f"`{name}` is not supported", "docs/python-subset.md lists what is"
        )
    return call_model(run, model, name, [method.receiver, *args], keywords)
