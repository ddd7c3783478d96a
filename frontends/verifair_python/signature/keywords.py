"""Finds the keywords that a function reads from its `**kwargs`, which are then inputs like its parameters."""

import ast
import inspect
from collections import defaultdict
from typing import Any, NamedTuple

from verifair_python.syntax.source import Source

_REQUIRED = inspect.Parameter.empty


class Keyword(NamedTuple):
    reads: list[ast.expr]  # the expressions that give its value
    default: Any  # the one constant that every read falls back on, or else `inspect.Parameter.empty`
    is_optional: bool  # whether leaving it out differs from passing any value


def keywords_read(
    source: Source, function: ast.AST, name: str, is_wrapper: bool = False
) -> dict[str, Keyword] | None:
    """Return each keyword that is read, or None if the dict is used other than by constant keys.

    A wrapper passes the dict on, so only the keywords that it pops are its own.
    """
    reads: dict[str, list[ast.expr]] = defaultdict(list)
    defaults: dict[str, dict[str, Any]] = defaultdict(dict)  # by their text, which tells 1 from True
    for node in ast.walk(function):
        if not (isinstance(node, ast.Name) and node.id == name):
            continue
        parent = source.parents[node]
        use = source.parents[parent] if isinstance(parent, ast.Attribute) else parent
        if is_wrapper and getattr(parent, "attr", None) != "pop":
            continue
        match use:
            case ast.Subscript(slice=ast.Constant(str(key)), ctx=ast.Load()) if use is parent:
                default: Any = _REQUIRED
            case ast.Call(
                ast.Attribute(attr="get" | "pop" as method), [ast.Constant(str(key)), *rest], []
            ) if use.func is parent:
                default = getattr(rest[0], "value", ...) if rest else None if method == "get" else _REQUIRED
                default = default if not rest or isinstance(rest[0], ast.Constant) else ...
            case ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()]) if use is parent:
                default = ...
            case _ if is_wrapper:
                continue
            case _:
                return None
        reads[key] += [] if isinstance(use, ast.Compare) else [use]
        defaults[key][repr(default)] = default
    is_guarded = any(isinstance(node, ast.Try | ast.With) for node in ast.walk(function))
    found = {}
    for key, nodes in reads.items():
        default, *others = defaults[key].values()
        is_optional = bool(others) or default is ... or (default is _REQUIRED and is_guarded)
        found[key] = Keyword(nodes, _REQUIRED if is_optional else default, is_optional)
    return found
