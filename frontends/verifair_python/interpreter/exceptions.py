"""Exceptions: making, raising and catching them.

What travels to a handler is a `Record` of the class. It holds the instance only if the program made one.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING

from verifair.ir.values.symbolic import (
    NONE,
    UNBOUND,
    Items,
    NotConstant,
    Record,
    Value,
    constant,
    is_atom,
    items,
)
from verifair.runtime.errors import unsupported
from verifair.semantics.machine import Body, Label
from verifair_python.interpreter import instances, overloads
from verifair_python.library.builtins import formatting
from verifair_python.objects import classes
from verifair_python.objects.kinds import UNKNOWN_TEXT, Keywords, Scope, held

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter

_ODD = (StopIteration, UnicodeError, BaseExceptionGroup, SyntaxError, KeyboardInterrupt, GeneratorExit)


def made(run: Interpreter, cls: type, args: list[Value], keywords: Keywords) -> Value | None:
    is_odd = issubclass(cls, _ODD) or (
        issubclass(cls, OSError) and (len(args) > 1 or "__init__" in classes.written_methods(cls))
    )
    if is_odd or not classes.has_plain_instances(cls):
        return None
    instance = run.heap.new(Record(cls, {"args": items(run.terms, tuple, args)}))
    if overloads.method(run, instance, "__init__"):
        instances.initialize(run, instance, cls, args, keywords)
    elif keywords:
        return None
    return instance


def message(run: Interpreter, record: Record) -> Value:
    """`str` of an exception that has no `__str__` of its own."""
    args = record.fields.get("args")
    if not (isinstance(args, Items) and args.definite and len(args.entries) < 2) or issubclass(
        record.cls, ImportError
    ):
        return UNKNOWN_TEXT
    convert = repr if issubclass(record.cls, KeyError) else str
    return formatting.converted(run, args.entries[0].value, convert) if args.entries else run.terms.const("")


def raise_statement(run: Interpreter, node: ast.Raise, scope: Scope) -> None:
    machine = run.machine
    if node.exc is None:
        if not scope.handling:
            raise unsupported("a bare `raise` outside an `except` block")
        machine.leave(machine.handler, scope.handling[-1])
    raised = run.evaluate(node.exc, scope)
    cause = run.evaluate(node.cause, scope) if node.cause else NONE

    exception = machine.cases(raised, lambda option: travelling(run, option))
    if not is_atom(cause, None):
        machine.cases(cause, lambda option: travelling(run, option))
    machine.leave(machine.handler, exception)


def travelling(run: Interpreter, value: Value) -> Record:
    value = run.call(value) if issubclass(held(value, type) or object, BaseException) else value
    cls = overloads.instance_class(run, value)
    if not (cls and issubclass(cls, BaseException)):
        raise unsupported("raising anything but an exception")
    if isinstance(record := run.heap.content(value), Record) and record.fields.keys() != {"args"}:
        run.raised.append((record, run.machine.conditions))
    return Record(cls, {"instance": value} if run.machine.is_handling else {})


def instance_of(run: Interpreter, exception: Record) -> Value:
    given = exception.fields.get("instance", UNBOUND)
    return run.machine.cases(
        given, lambda option: run.heap.new(Record(exception.cls, {})) if option is UNBOUND else option
    )


def attempt(
    run: Interpreter,
    body: Body,
    handle: Callable[[Record], Value | None],
    otherwise: Callable[[Value], Value | None] = lambda value: value,
) -> Value:
    """Gives each exception of the body to `handle`, and its value to `otherwise`."""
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


def except_for(run: Interpreter, body: Body, kinds: type | tuple[type, ...], instead: Body) -> Value:
    machine = run.machine
    return attempt(
        run,
        body,
        lambda raised: instead() if issubclass(raised.cls, kinds) else machine.leave(machine.handler, raised),
    )


def try_except(run: Interpreter, node: ast.Try, scope: Scope) -> None:
    def body() -> None:
        with run.probes.trying(node.handlers):
            run.execute(node.body, scope)

    attempt(
        run,
        body,
        lambda raised: _handle(run, node.handlers, raised, scope),
        lambda _: run.execute(node.orelse, scope),
    )


def _handle(run: Interpreter, handlers: list[ast.ExceptHandler], exception: Record, scope: Scope) -> None:
    matching = (
        h
        for h in handlers
        if h.type is None or issubclass(exception.cls, classes_in(run.evaluate(h.type, scope)))
    )
    handler = next(matching, None)
    if handler is None:
        run.machine.leave(run.machine.handler, exception)
    if handler.name:
        # Python unbinds the name on every way out of the block. That can only be seen from outside it.
        nodes = set(ast.walk(scope.function or handler))
        blocks = [node for node in nodes if isinstance(node, ast.ExceptHandler) and node.name == handler.name]
        outside = nodes.difference(*map(ast.walk, blocks))
        nested = any(inner is not block and inner in blocks for block in blocks for inner in ast.walk(block))
        if nested or any(isinstance(node, ast.Name) and node.id == handler.name for node in outside):
            raise unsupported(f"using `{handler.name}` both in `except ... as` and outside it")
        exception = Record(exception.cls, {"instance": instance_of(run, exception)})
        run.store(handler.name, exception.fields["instance"], scope)
    scope.handling.append(exception)
    try:
        run.execute(handler.body, scope)
    finally:
        scope.handling.pop()
    if handler.name:
        run.store(handler.name, UNBOUND, scope)


def classes_in(value: Value) -> tuple[type, ...]:
    try:
        real = constant(value)
    except NotConstant:
        real = None
    listed = real if isinstance(real, tuple) else (real,)
    if not all(type(cls) is type and issubclass(cls, BaseException) for cls in listed):
        raise unsupported("catching anything but fixed exception classes")
    return listed
