"""Models of the `__init__` of built-in base classes, which a user's class calls through `super`."""

from typing import Any

from verifair.ir.values.symbolic import Entry, Record, Value
from verifair.runtime.errors import unsupported
from verifair.semantics import containers
from verifair.semantics.machine import Cell
from verifair_python.objects.kinds import held
from verifair_python.objects.registry import register_models
from verifair_python.objects.run import Run


def _initialize_object(run: Run, instance: Value, /, *args: Value, **keywords: Value) -> None:
    if args or keywords:
        raise unsupported(
            "giving arguments to `object.__init__`", "call `super().__init__()` without arguments"
        )


def _initialize_exception(run: Run, instance: Value, /, *args: Value) -> None:
    record: Any = run.heap.content(instance)
    if not (isinstance(record, Record) and issubclass(record.cls, BaseException)):
        raise unsupported("an exception's `__init__` on an object that is not an exception")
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

register_models(
    {
        object.__init__: _initialize_object,
        **{
            vars(cls)["__init__"]: _initialize_exception
            for cls in _EXCEPTION_BASES
            if "__init__" in vars(cls)
        },
    }
)
