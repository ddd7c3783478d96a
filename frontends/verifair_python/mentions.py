"""What a piece of code that will not be run mentions, going by its syntax alone."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from verifair_python.bindings import parameters

# A name with what is done to it before anything else sees it: `T[k].rate` is ("T", ITEM, "rate").
Use: TypeAlias = tuple[str, ...]
ITEM = "[]"
CALL = "()"  # also a class that is only named, as a base, in an annotation or in `isinstance`

# Importing these runs none of the user's code, and the interpreter knows which of their members are safe.
TRUSTED_MODULES = frozenset(
    {"__future__", "abc", "annotated_types", "collections", "collections.abc", "dataclasses", "enum"}
    | {"functools", "math", "random", "typing"}
)

_READING_BUILTINS = {"len", "sum", "min", "max", "sorted", "list", "tuple", "enumerate", "print"}
_REFLECTIVE_NAMES = {
    *("globals", "locals", "vars", "exec", "eval", "setattr", "delattr"),
    *("__builtins__", "__import__", "import_module"),
}
_REFLECTIVE_ATTRIBUTES = {
    *("__dict__", "__globals__", "__code__", "__defaults__", "__kwdefaults__", "__closure__", "__builtins__"),
    *("__setattr__", "__delattr__", "__subclasses__", "f_globals", "f_locals", "modules", "_member_map_"),
    *("import_module", "setattr"),
}
_WAYS_TO_A_CLASS = {"type", "classmethod", "__class__", "__mro__", "__base__", "__bases__", "mro", "getattr"}


@dataclass
class Mentions:
    uses: dict[Use, None] = field(default_factory=dict)
    rebound: set[str] = field(default_factory=set)  # by `global`
    stored_attributes: set[str] = field(default_factory=set)
    reaches_unnamed: bool = False
    reflection: str | None = None


def mentions_in(code: ast.AST, namespace: dict[str, Any]) -> Mentions:
    found = Mentions()
    parents = {child: node for node in ast.walk(code) for child in ast.iter_child_nodes(node)}
    found.rebound = {name for node in ast.walk(code) if isinstance(node, ast.Global) for name in node.names}
    local = _parameter_uses(code) if not found.rebound else set()
    for node in ast.walk(code):
        if isinstance(node, ast.Name) and node not in local:
            word, reflective = node.id, node.id in _REFLECTIVE_NAMES
            if isinstance(node.ctx, ast.Load) or isinstance(parents.get(node), ast.AugAssign):
                found.uses[node.id, *_steps(node, parents, namespace)] = None
        elif isinstance(node, ast.Attribute):
            stores = not isinstance(node.ctx, ast.Load)
            found.stored_attributes.update([node.attr] * stores)
            word = node.attr
            reflective = word in _REFLECTIVE_ATTRIBUTES or (
                stores and word.startswith("_") and word.endswith("_")
            )
        elif isinstance(node, ast.alias | ast.ImportFrom):
            word = (node.name if isinstance(node, ast.alias) else node.module) or ""
            is_module = not isinstance(parents.get(node), ast.ImportFrom)
            is_itself = is_module and word in (namespace["__name__"], "__main__")
            reflective = is_itself or word in _REFLECTIVE_NAMES or word == "modules"
            found.reaches_unnamed |= isinstance(node, ast.alias) and word in TRUSTED_MODULES | {"builtins"}
        else:
            continue
        found.reaches_unnamed |= word in _WAYS_TO_A_CLASS
        found.reflection = found.reflection or (word if reflective else None)
    return found


def _parameter_uses(code: ast.AST) -> set[ast.AST]:
    """In a function's body, and not in its defaults, a parameter hides the global of the same name."""
    if not isinstance(code, ast.FunctionDef):
        return set()
    names = {parameter.arg for parameter in parameters(code.args)}
    return {
        n for statement in code.body for n in ast.walk(statement) if isinstance(n, ast.Name) and n.id in names
    }


def _steps(node: ast.AST, parents: dict[ast.AST, ast.AST], namespace: dict[str, Any]) -> Iterator[str]:
    while isinstance(parent := parents.get(node), ast.Subscript | ast.Attribute) and parent.value is node:
        if not isinstance(parent.ctx, ast.Load):
            return
        yield parent.attr if isinstance(parent, ast.Attribute) else ITEM
        if isinstance(parent, ast.Subscript) and isinstance(parent.slice, ast.Slice):
            return
        node = parent
    builtin = None
    if isinstance(parent, ast.Call) and isinstance(parent.func, ast.Name) and parent.func.id not in namespace:
        builtin = parent.func.id
    if (isinstance(parent, ast.Call) and (node is parent.func or builtin == "isinstance")) or node in (
        getattr(parent, "annotation", None),
        getattr(parent, "returns", None),
        *getattr(parent, "bases", ()),
    ):
        yield CALL
    elif (
        isinstance(parent, ast.Compare | ast.FormattedValue)
        or (isinstance(parent, ast.For | ast.comprehension) and parent.iter is node)
        # With several arguments, `min` gives one of them back.
        or (isinstance(parent, ast.Call) and builtin in _READING_BUILTINS and parent.args == [node])
    ):
        yield ITEM
