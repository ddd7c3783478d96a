"""The `__init__` of built-in base classes, which the classes of a user call through `super`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from verifair.ir.values.symbolic import (
    Entry,
    Record,
    Value,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import containers
from verifair.semantics.machine import Cell
from verifair_python.objects.kinds import (
    held,
)

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter


def _initialize_object(run: Interpreter, instance: Value, /, *args: Value, **keywords: Value) -> None:
    if args or keywords:
        raise unsupported("giving arguments to `object.__init__`")


def _initialize_exception(run: Interpreter, instance: Value, /, *args: Value) -> None:
    record: Any = run.heap.content(instance)
    if not (isinstance(record, Record) and issubclass(record.cls, BaseException)):
        raise unsupported("an exception's `__init__` on anything else")
    run.heap.write(
        held(instance, Cell),
        Record(
            record.cls,
            {
                **record.fields,
                "args": containers.joined(tuple, tuple(Entry(run.terms.true, part) for part in args)),
            },
        ),
    )


_EXCEPTION_BASES = (
    BaseException,
    Exception,
    ValueError,
    TypeError,
    KeyError,
    LookupError,
    IndexError,
    ArithmeticError,
    RuntimeError,
    NotImplementedError,
    AssertionError,
    ZeroDivisionError,
    OverflowError,
)

MODELS: dict[object, Any] = {
    object.__init__: _initialize_object,
    **{vars(cls)["__init__"]: _initialize_exception for cls in _EXCEPTION_BASES if "__init__" in vars(cls)},
}
