"""Raising and catching exceptions on the machine.

An exception travels to its handler as a `Record` of its class. Its field "instance" holds the exception
object, if the program made one and a handler may see it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import (
    NONE,
    UNBOUND,
    Items,
    Record,
    Value,
    constant_or_none,
    items,
)
from verifair.runtime.errors import unsupported
from verifair.semantics.machine import Body, Label
from verifair_python.objects import special_methods
from verifair_python.objects.kinds import held
from verifair_python.objects.run import Run


@dataclass
class RaisedExceptions:
    """The exceptions that a run raised and that carry attributes, each with its branch conditions."""

    records: list[tuple[Record, list[Term]]] = field(default_factory=list)


def as_raised(run: Run, value: Value) -> Record:
    """Return the record that `raise value` sends to a handler. A class is instantiated first."""
    value = run.call(value) if issubclass(held(value, type) or object, BaseException) else value
    cls = special_methods.instance_class(run, value)
    if not (cls and issubclass(cls, BaseException)):
        raise unsupported("raising a value that is not an exception")
    if isinstance(record := run.heap.content(value), Record) and issubclass(cls, SystemExit):
        # Its argument is no mere message: it is the exit status, from which the caller learns the decision.
        record = Record(record.cls, {**record.fields, "code": record.fields.get("args", NONE)})
    if isinstance(record, Record) and record.fields.keys() != {"args"}:
        fields = {name: run.heap.snapshot(part, as_result=True) for name, part in record.fields.items()}
        run.state(RaisedExceptions).records.append((Record(record.cls, fields), run.machine.conditions))
    return Record(cls, {"instance": value} if run.machine.is_handling else {})


def instance_of(run: Run, exception: Record) -> Value:
    """Return the exception object for a raised record, making one if the program did not."""
    given = exception.fields.get("instance", UNBOUND)
    return run.machine.cases(
        given, lambda option: run.heap.new(Record(exception.cls, {})) if option is UNBOUND else option
    )


def attempt(
    run: Run,
    body: Body,
    handle: Callable[[Record], Value | None],
    otherwise: Callable[[Value], Value | None] = lambda value: value,
) -> Value:
    """Run the body, and pass each exception that it raises to `handle`, and its value to `otherwise`."""
    machine, caught = run.machine, Label()

    def guarded() -> Value | None:
        outer, machine.handler = machine.handler, caught
        try:
            return items(run.terms, tuple, [body() or NONE])  # one shape, whatever the value's
        finally:
            machine.handler = outer

    def after(ending: Value) -> Value | None:
        return otherwise(ending.entries[0].value) if isinstance(ending, Items) else handle(ending)  # type: ignore[arg-type]

    return machine.cases(machine.catch(caught, guarded), after)


def except_for(run: Run, body: Body, kinds: type | tuple[type, ...], instead: Body) -> Value:
    """Return the body's value, or that of `instead` where the body raises one of these kinds."""

    def handle(raised: Record) -> Value | None:
        return instead() if issubclass(raised.cls, kinds) else run.machine.leave(run.machine.handler, raised)

    return attempt(run, body, handle)


def classes_in(value: Value) -> tuple[type, ...]:
    """Return the exception classes that an `except` clause names."""
    real = constant_or_none(value)
    listed = real if isinstance(real, tuple) else (real,)
    if not all(type(cls) is type and issubclass(cls, BaseException) for cls in listed):
        raise unsupported("an `except` clause that does not name fixed exception classes")
    return listed
