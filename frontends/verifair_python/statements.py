"""Statements."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from verifair.errors import VerifairError, unsupported
from verifair.ir.semantics.machine import Label
from verifair.ir.term import Term
from verifair.ir.values import NONE, UNBOUND, Record, Value, constant, is_atom
from verifair_python import definitions, iteration, targets
from verifair_python.runtime import Scope, held

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter


def _passed_on(run: Interpreter, node: ast.expr, scope: Scope) -> Value:
    """Evaluates what a statement stores or returns. A mere copy is on the secret's path too."""
    value = run.evaluate(node, scope)
    if isinstance(value, Term) and not value.is_const and isinstance(node, ast.Name | ast.Attribute):
        run.terms.note(value)
    return value


def _assign(run: Interpreter, node: ast.Assign, scope: Scope) -> None:
    value = _passed_on(run, node.value, scope)
    for target in node.targets:
        targets.assign(run, target, value, scope)


def _annotated(run: Interpreter, node: ast.AnnAssign, scope: Scope) -> None:
    if node.value:
        targets.assign(run, node.target, _passed_on(run, node.value, scope), scope)
    elif not isinstance(node.target, ast.Name):
        raise unsupported("annotating an attribute or item without assigning to it")
    if scope.returned is None:  # a function does not evaluate the annotations of its variables
        definitions.annotation(run, node.annotation, scope)


def _return(run: Interpreter, node: ast.Return, scope: Scope) -> None:
    assert scope.returned is not None
    run.machine.leave(scope.returned, _passed_on(run, node.value, scope) if node.value else NONE)


def _if(run: Interpreter, node: ast.If, scope: Scope) -> None:
    test = run.test(node.test, scope)
    run.machine.branch(test, lambda: run.execute(node.body, scope), lambda: run.execute(node.orelse, scope))


def _loop(run: Interpreter, node: ast.For | ast.While, scope: Scope) -> None:
    machine, broke = run.machine, Label()
    continues = any(isinstance(part, ast.Continue) for part in ast.walk(node))

    def body() -> None:
        continued = Label()
        scope.loops.append((broke, continued))
        try:
            if continues:
                machine.catch(continued, lambda: run.execute(node.body, scope))
            else:
                run.execute(node.body, scope)
        finally:
            scope.loops.pop()
        run.terms.here = scope.source.site(node.iter if isinstance(node, ast.For) else node.test)

    def visit(item: Value) -> None:
        assert isinstance(node, ast.For)
        targets.assign(run, node.target, item, scope)
        body()

    def whole() -> None:
        if isinstance(node, ast.For):
            iteration.feeder(run, run.evaluate(node.iter, scope))(visit)
        else:
            run.terms.here = scope.source.site(node.test)
            iteration.repeat(run, lambda count: run.test(node.test, scope), lambda count: body())
        run.execute(node.orelse, scope)

    machine.catch(broke, whole)


def _assert(run: Interpreter, node: ast.Assert, scope: Scope) -> None:
    def fail() -> None:
        if node.msg:
            run.evaluate(node.msg, scope)
        run.machine.throw(AssertionError)

    run.machine.branch(run.test(node.test, scope), lambda: None, fail)


def _raise(run: Interpreter, node: ast.Raise, scope: Scope) -> None:
    machine = run.machine
    if node.exc is None:
        if not scope.handling:
            raise unsupported("a bare `raise` outside an `except` block")
        machine.leave(machine.handler, scope.handling[-1])
    raised = run.evaluate(node.exc, scope)
    cause = run.evaluate(node.cause, scope) if node.cause else NONE

    def instance(value: Value) -> Value:
        cls = held(value, type)
        value = run.call(value) if cls and issubclass(cls, BaseException) else value
        if not isinstance(value, Record):
            raise unsupported("raising anything but an exception")
        return value

    exception = machine.cases(raised, instance)
    if not is_atom(cause, None):
        machine.cases(cause, instance)
    machine.leave(machine.handler, exception)


def _try(run: Interpreter, node: ast.Try, scope: Scope) -> None:
    if node.finalbody:
        raise VerifairError(
            "unsupported-syntax", "`finally` is not supported", "repeat its code on both paths"
        )
    machine, caught = run.machine, Label()

    def guarded() -> None:
        outer, machine.handler = machine.handler, caught
        try:
            run.execute(node.body, scope)
        finally:
            machine.handler = outer

    def after(exception: Value) -> None:
        if isinstance(exception, Record):
            _handle(run, node.handlers, exception, scope)
        else:
            run.execute(node.orelse, scope)

    machine.cases(machine.catch(caught, guarded), after)


def _handle(run: Interpreter, handlers: list[ast.ExceptHandler], exception: Record, scope: Scope) -> None:
    matching = (
        h for h in handlers if h.type is None or issubclass(exception.cls, _caught(run, h.type, scope))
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
        run.store(handler.name, exception, scope)
    scope.handling.append(exception)
    try:
        run.execute(handler.body, scope)
    finally:
        scope.handling.pop()
    if handler.name:
        run.store(handler.name, UNBOUND, scope)


def _caught(run: Interpreter, node: ast.expr, scope: Scope) -> tuple[type, ...]:
    listed = [run.evaluate(part, scope) for part in (node.elts if isinstance(node, ast.Tuple) else [node])]
    if not all((cls := held(value, type)) and issubclass(cls, BaseException) for value in listed):
        raise unsupported("`except` with anything but exception classes, written out,")
    return tuple(map(constant, listed))


def _nothing(run: Interpreter, node: ast.stmt, scope: Scope) -> None:
    pass


RULES: dict[type, Callable[[Interpreter, Any, Scope], object]] = {
    ast.Expr: lambda run, node, scope: run.evaluate(node.value, scope),
    ast.Assign: _assign,
    ast.AnnAssign: _annotated,
    ast.AugAssign: lambda run, node, scope: targets.update(run, node, scope),
    ast.Delete: lambda run, node, scope: targets.delete(run, node, scope),
    ast.Return: _return,
    ast.If: _if,
    ast.For: _loop,
    ast.While: _loop,
    ast.Break: lambda run, node, scope: run.machine.leave(scope.loops[-1][0]),
    ast.Continue: lambda run, node, scope: run.machine.leave(scope.loops[-1][1]),
    ast.Assert: _assert,
    ast.Raise: _raise,
    ast.Try: _try,
    ast.FunctionDef: lambda run, node, scope: definitions.define(run, node, scope),
    ast.AsyncFunctionDef: lambda run, node, scope: definitions.define(run, node, scope),
    ast.ClassDef: lambda run, node, scope: definitions.vet_class(run, node, scope),
    ast.Pass: _nothing,
    ast.Global: _nothing,
    ast.Nonlocal: _nothing,
}
