"""`def`, `lambda` and `class`."""

from __future__ import annotations

import abc
import ast
import dataclasses
import enum
import typing
from typing import TYPE_CHECKING

from verifair.errors import VerifairError, unsupported
from verifair.ir.values import Atom, Value
from verifair_python import classes
from verifair_python.bindings import FunctionNode, parameters
from verifair_python.library.declarations import check_inert
from verifair_python.runtime import Declaration, Function, Scope, held

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter

_CLASS_DECORATORS = (dataclasses.dataclass, enum.unique, typing.final)
_CLASS_STATEMENTS = (ast.Assign, ast.AnnAssign, ast.FunctionDef, ast.AsyncFunctionDef, ast.Expr, ast.Pass)
# CPython calls these while it creates a class, which would run code that was never vetted.
_CREATION_HOOKS = {"__init_subclass__", "__class_getitem__", "__set_name__", "__get__", "__prepare__"}
_ENUM_HOOKS = {"__new__", "__init__", "_generate_next_value_", "__hash__", "__eq__", "__setattr__"}


def function(run: Interpreter, node: FunctionNode, scope: Scope) -> Function:
    if getattr(node, "type_params", None):
        raise unsupported("a function with type parameters")
    arguments = node.args
    positional = [*arguments.posonlyargs, *arguments.args]
    pairs = [
        *zip(positional[len(positional) - len(arguments.defaults) :], arguments.defaults, strict=True),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    defaults = {parameter.arg: run.evaluate(default, scope) for parameter, default in pairs if default}
    if not isinstance(node, ast.Lambda):
        for hint in [*(parameter.annotation for parameter in parameters(arguments)), node.returns]:
            if hint:
                annotation(run, hint, scope)
    return Function(node, scope, defaults)


def define(run: Interpreter, node: ast.FunctionDef | ast.AsyncFunctionDef, scope: Scope) -> None:
    decorators = [run.evaluate(decorator, scope) for decorator in node.decorator_list]
    value: Value = Atom(function(run, node, scope))
    for decorator in reversed(decorators):
        value = run.call(decorator, [value])
    run.store(node.name, value, scope)


def annotation(run: Interpreter, node: ast.expr, scope: Scope) -> None:
    """Evaluates an annotation for its effects. At module level, one that cannot be read is set aside."""
    if scope.postponed_annotations:
        return
    here = run.terms.here
    try:
        run.evaluate(node, scope)
    except VerifairError:
        if run.unread_annotations is None or run.stack:
            raise
        run.unread_annotations.add(node)
        run.terms.here = here


def vet_class(run: Interpreter, node: ast.ClassDef, scope: Scope) -> None:
    """Makes sure that CPython can create the class without running any code that was not vetted."""
    if node not in scope.source.tree.body:
        raise VerifairError("unsupported-syntax", "a class inside a function or block is not supported")
    for decorator in (run.evaluate(part, scope) for part in node.decorator_list):
        declared = held(decorator, Declaration)
        if not any(known is (declared.by if declared else held(decorator)) for known in _CLASS_DECORATORS):
            raise unsupported("this class decorator")
    bases = [held(run.evaluate(base, scope)) for base in node.bases]
    for keyword in node.keywords:
        run.evaluate(keyword.value, scope)
    if any(keyword.arg != "total" for keyword in node.keywords) or getattr(node, "type_params", None):
        raise unsupported("a metaclass, class keyword or type parameter")
    if not all(map(_is_quiet_base, bases)):
        raise unsupported("this base class")
    body = scope.child({})
    body.is_class = True
    for statement in node.body:
        if not isinstance(statement, _CLASS_STATEMENTS):
            raise unsupported(f"`{type(statement).__name__.lower()}` in a class body")
        run.execute([statement], body)
    is_enum = any(isinstance(base, enum.EnumType) for base in bases)
    inherited = {name for base in bases if is_enum for name in classes.written_methods(base)}
    if hooks := (_CREATION_HOOKS | (_ENUM_HOOKS if is_enum else set())) & {*body.cells, *inherited}:
        raise unsupported(f"a class that defines `{min(hooks)}`")
    for cell in body.cells.values():
        check_inert(run, cell.value)


def _is_quiet_base(base: object) -> bool:
    if base is typing.NamedTuple or base is typing.TypedDict or base is abc.ABC:
        return True
    return isinstance(base, type) and (
        type(base) in (type, enum.EnumType, abc.ABCMeta) or typing.is_typeddict(base)
    )
