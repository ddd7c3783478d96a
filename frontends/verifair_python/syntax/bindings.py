"""Finds the names that a piece of syntax binds."""

import ast
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

FunctionNode: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Bindings(NamedTuple):
    """The variables of a body of code, and what it does that affects how long they live."""

    local: tuple[str, ...]
    declared_global: frozenset[str]
    captures: bool  # whether a closure or generator may read these variables after the code has ended
    suspends: ast.AST | None  # a `yield` or `await`


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    """Return all the parameters of a function, in the order of its signature."""
    listed = [
        *arguments.posonlyargs,
        *arguments.args,
        arguments.vararg,
        *arguments.kwonlyargs,
        arguments.kwarg,
    ]
    return [parameter for parameter in listed if parameter]


def function_bindings(node: FunctionNode) -> Bindings:
    body = [node.body] if isinstance(node, ast.Lambda) else node.body
    found = bindings(body, [parameter.arg for parameter in parameters(node.args)])
    return found._replace(suspends=node) if isinstance(node, ast.AsyncFunctionDef) else found


def bindings(body: Iterable[ast.AST], given: Iterable[str] = ()) -> Bindings:
    """Return what a body binds, with the names in `given`. Nested functions and classes are not entered."""
    names = dict.fromkeys(given)
    declared: dict[type, set[str]] = {ast.Global: set(), ast.Nonlocal: set()}
    captures, suspends = False, None
    pending = list(body)
    while pending:
        node = pending.pop()
        inside = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name):
            names.update({} if isinstance(node.ctx, ast.Load) else {node.id: None})
        elif isinstance(node, ast.Global | ast.Nonlocal):
            declared[type(node)].update(node.names)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef):
            own = {node.body} if isinstance(node, ast.Lambda) else set(node.body)
            inside = [child for child in inside if child not in own]
        elif isinstance(node, ast.comprehension):
            inside = [node.iter, *node.ifs]
        elif isinstance(node, ast.Yield | ast.YieldFrom | ast.Await):
            suspends = node
        if isinstance(node, ast.alias):
            names[node.asname or node.name.partition(".")[0]] = None
        elif isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
            names[name] = None  # of a definition, an `except ... as` or a pattern
        captures |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.GeneratorExp)
        pending += inside
    outer = declared[ast.Global] | declared[ast.Nonlocal]
    return Bindings(
        tuple(n for n in names if n not in outer), frozenset(declared[ast.Global]), captures, suspends
    )
