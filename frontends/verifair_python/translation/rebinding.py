"""Finds, from the text alone, the ways in which a name may come to mean another function than its `def`."""

import ast
from collections.abc import Collection, Iterator, Sequence

from verifair_python.syntax.bindings import bound_by, name_of
from verifair_python.translation.writes import names_in

ANY_NAME = "*"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def indirect_bindings(statement: ast.AST) -> Iterator[str]:
    """Yield the names that a statement binds without spelling them as its target, or else `ANY_NAME`."""
    match statement:
        case ast.ImportFrom(names=[ast.alias("*")]) | ast.Expr(ast.Call(ast.Name("exec"))):
            yield ANY_NAME
        case ast.Expr(ast.Call(ast.Name("setattr"), [_, ast.Constant(str(name)), _])):
            yield name
        case ast.Expr(ast.Call(ast.Name("setattr"), [owner, _, _])) if _is_module(owner):
            yield ANY_NAME
        case ast.Expr(ast.Call(ast.Attribute(table, "update"), args, keywords)) if _holds_globals(table):
            yield from (each.arg or ANY_NAME for each in keywords)
            yield from (ANY_NAME for _ in args)
        case ast.Assign([ast.Subscript(table, key)]) if _holds_globals(table):
            yield str(key.value) if isinstance(key, ast.Constant) else ANY_NAME
        case ast.Assign([ast.Attribute(function, "__code__")]):
            yield name_of(function) or ANY_NAME
        case ast.Assign([ast.Attribute(owner, name)]) if _is_module(owner):
            yield name
        case ast.Delete([ast.Attribute(_, name)]):  # which uncovers the method of a base class
            yield name


def _is_module(node: ast.expr) -> bool:
    return isinstance(node, ast.Subscript) and name_of(node.value) == "modules"


def _holds_globals(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name("globals" | "vars"), []):
            return True
        case ast.Attribute(owner, "__dict__") | ast.Call(ast.Name("vars"), [owner]):
            return _is_module(owner)
    return False


def makers_of(definition: ast.AST) -> Iterator[ast.expr]:
    """Yield what has a say in a definition besides its body: its base classes, and its decorators as calls.

    Of `@app.route(...)`, only `route(...)` is kept. Much code changes `app`, and that replaces no function.
    """
    yield from getattr(definition, "bases", ())
    for decorator in getattr(definition, "decorator_list", ()):
        match decorator:
            case ast.Call(ast.Name()):
                yield decorator
            case ast.Call(ast.Attribute(attr=name), args, keywords):
                yield ast.Call(ast.Name(name, ast.Load()), args, keywords)
            case ast.Name(name) | ast.Attribute(attr=name):
                yield ast.Call(ast.Name(name, ast.Load()), [], [])


def is_rebound(modules: Sequence[ast.Module], names: Collection[str]) -> bool:
    """Return whether one of these globals or methods may be bound in another way than by a definition."""
    nodes = [node for module in modules for node in ast.walk(module)]
    statements = [each for node in nodes if isinstance(node, ast.Module | ast.ClassDef) for each in node.body]
    functions = {each.name for each in statements if isinstance(each, ast.FunctionDef)}
    bound = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    inner = set(nodes).difference(statements)
    bound.update(name for node in inner for name in indirect_bindings(node))
    sources: dict[str, set[str]] = {}  # the other names on which the meaning of each one rests
    for statement in statements:
        if isinstance(statement, ast.ImportFrom):
            for each in statement.names:
                sources.setdefault(bound_by(each), set()).add(each.name)
        elif isinstance(statement, _DEFINITIONS):
            for maker in makers_of(statement):
                sources.setdefault(statement.name, set()).update(used := set(names_in(maker)))
                if isinstance(maker, ast.IfExp) or used & functions:
                    bound.add(statement.name)
        else:
            bound.update(_bound_in(statement))
    bound.update(
        node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    )
    reached = [ANY_NAME, *names]
    for name in reached:
        reached += sources.pop(name, ())
    return not bound.isdisjoint(reached)


def _bound_in(node: ast.AST) -> Iterator[str]:
    yield from indirect_bindings(node)
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield bound_by(node)
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bound_in(child)
