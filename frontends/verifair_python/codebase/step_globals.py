"""Checks that a script leaves alone the settings which the steps of its pickled pipeline read.

Unpickling really imports the steps' modules, while the script works on copies of them that were read from
source. So a change that the script makes, as in `features.LIMIT = 3`, would not be seen in the steps.
Nor would one through another name, so the script may only read a list or the like that a step uses.
"""

import ast
import logging
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from verifair.files.cache import parse_cached
from verifair.runtime.errors import unsupported
from verifair_python.codebase.codebase import Codebase
from verifair_python.codebase.finding import is_installed
from verifair_python.syntax.source import Source

_CODE = (types.FunctionType, type, property, staticmethod, classmethod)


class _Setting(NamedTuple):
    """A global or a class attribute of the user's."""

    file: str
    value: object


def check_step_globals(function: Any, codebase: Codebase) -> None:
    """Raise an error if code that was read may rebind or change a name in the modules of a step."""
    if codebase.is_live:
        return
    settings = _settings(function)
    used = _used_names(function, settings)
    for source in (each for each in codebase.sources() if not is_installed(each.path)):
        is_home = any(each.file == source.path for own in settings.values() for each in own)
        _check_source(source, settings, used, is_home)


def _check_source(source: Source, settings: dict[str, list[_Setting]], used: set[str], is_home: bool) -> None:
    """Check one module. Its walks are shared by all the steps, and by all readings of the guesses."""
    tree, own = source.tree, frozenset(used) if is_home else None
    aliases = parse_cached(tree, "aliases", lambda: _aliases(tree))
    for node, name, is_rebound in parse_cached(tree, "changes", lambda: list(_changes(tree))):
        for file, value in settings.get(aliases.get(name, name), ()):
            # The real import has run a module's own top level too.
            is_done = file == source.path and node in tree.body
            if (is_rebound or hasattr(value, "__setitem__") or isinstance(value, set)) and not is_done:
                raise unsupported(f"a step whose `{name}` may be changed by {source.name}:{node.lineno}")
    for parent, part in parse_cached(tree, ("outside steps", own), lambda: list(_outside_steps(tree, own))):
        name = part.id if isinstance(part, ast.Name) else part.attr
        name, place = aliases.get(name, name), f"{source.name}:{part.lineno}"
        values = [each.value for each in settings.get(name, ()) if name in used]
        if any(_is_mutable(value) and not _only_reads(parent, part, value) for value in values):
            raise unsupported(f"a step whose `{name}` may be changed by {place}")
        if _is_reflection(parent, name, tree):
            raise unsupported(f"a step whose settings may be changed by `{name}` at {place}")


def _aliases(tree: ast.Module) -> dict[str, str]:
    return {node.asname: node.name for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}


def _settings(function: Any) -> dict[str, list[_Setting]]:
    """Return each name in the user's modules and classes that a step can reach."""
    found: dict[str, list[_Setting]] = {}
    owner = getattr(function, "__self__", None)
    pending, seen = [getattr(function, "__func__", function), *type(owner).__mro__], set()
    for each in pending:  # it grows meanwhile
        members = each.__globals__ if isinstance(each, types.FunctionType) else vars(each)
        home = sys.modules.get(str(members.get("__module__", members.get("__name__"))))
        file = members.get("__file__") or getattr(home, "__file__", "" if home else "?")
        is_own = file and not is_installed(file) and not file.startswith(sys.base_prefix)
        if id(members) in seen or id(each) in seen or not is_own:
            continue
        seen |= {id(each), *([] if isinstance(each, type) else [id(members)])}
        for name, value in members.items():
            if not name.startswith("__"):
                found.setdefault(name, []).append(_Setting(file, value))
                if isinstance(value, types.FunctionType | types.ModuleType | type):
                    pending.append(value)
    return found


def _used_names(function: Any, settings: dict[str, list[_Setting]]) -> set[str]:
    """Return the names in a step's code, and in that of the user's functions and classes which it names."""
    used = {function.__name__}
    pending = [function, *type(getattr(function, "__self__", None)).__mro__]
    for each in pending:  # it grows meanwhile
        code = getattr(getattr(each, "__func__", getattr(each, "fget", each)), "__code__", each)
        if isinstance(each, types.FunctionType) and (wrapped := vars(each).get("__wrapped__")):
            pending.append(wrapped)
        if isinstance(code, type):
            used.add(code.__name__)
            special = (value for name, value in vars(code).items() if name.startswith("__"))  # called unnamed
            pending += [value for value in special if isinstance(value, types.FunctionType)]
        elif isinstance(code, types.CodeType):
            names = {*code.co_names, *(text for text in code.co_consts if type(text) is str)} - used
            used |= names
            pending += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
            values = (one.value for name in names for one in settings.get(name, ()))
            pending += [value for value in values if isinstance(value, _CODE)]
    return used


def _outside_steps(
    tree: ast.Module, used: frozenset[str] | None
) -> Iterator[tuple[ast.AST, ast.Name | ast.Attribute]]:
    """Yield each name with the node that holds it. `used` is given for a module of the steps.

    There the steps' own code is left out, since it is translated, and so is the top level, which has run.
    """
    roots: list[ast.AST] = [tree]
    if used is not None:
        definitions = (n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef))
        own = [n for n in ast.walk(tree) if isinstance(n, ast.ClassDef | ast.FunctionDef) and n.name in used]
        inside = {part for each in own for part in ast.walk(each)}
        roots = [node for node in definitions if node not in inside]
    for parent in (node for root in roots for node in ast.walk(root)):
        for part in ast.iter_child_nodes(parent):
            if isinstance(part, ast.Name | ast.Attribute) and isinstance(part.ctx, ast.Load):
                yield parent, part


def _is_mutable(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_mutable, value))
    has_state = hasattr(value, "__setitem__") or hasattr(value, "__dict__") or isinstance(value, set)
    return has_state and not (
        callable(value) or isinstance(value, (*_CODE, logging.Logger, types.ModuleType))
    )


def _only_reads(parent: ast.AST, part: ast.AST, value: Any) -> bool:
    """Return whether this use of a container hands over neither it nor anything in it that can change."""
    if type(value) not in (list, set, dict):
        return False
    if any(map(_is_mutable, value.values() if type(value) is dict else value)):
        return False
    if isinstance(parent, ast.Subscript):
        return part is parent.slice or isinstance(parent.ctx, ast.Load)
    if isinstance(parent, ast.keyword):
        return parent.arg == "columns"
    if isinstance(parent, ast.Attribute):
        return parent.attr in ("get", "items", "keys", "values", "copy", "index")
    return isinstance(parent, ast.For | ast.comprehension | ast.Compare | ast.BinOp | ast.Starred)


def _is_reflection(parent: ast.AST, name: str, tree: ast.Module) -> bool:
    """Return whether this is a call that can reach a member of a module without spelling out its name."""
    if not isinstance(parent, ast.Call) or name not in ("setattr", "delattr", "getattr", "vars", "globals"):
        return False
    roots = list(_path(parent.args[0]))[-1:] if parent.args else []
    if name in ("getattr", "vars"):
        return any((n.asname or n.name) in roots for n in ast.walk(tree) if isinstance(n, ast.alias))
    return roots != ["self"]


def _changes(tree: ast.Module) -> Iterator[tuple[ast.stmt, str, bool]]:
    """Yield each statement that may change something, its name, and whether it rebinds that name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Global):
            yield from ((node, name, True) for name in node.names)
        elif isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Delete):
            for part in ast.walk(node):
                is_stored = not isinstance(getattr(part, "ctx", ast.Load()), ast.Load)
                if isinstance(part, ast.Attribute) and is_stored and ast.unparse(part.value) != "self":
                    yield node, part.attr, True
                elif is_stored and (isinstance(node, ast.AugAssign) or not isinstance(part, ast.Name)):
                    yield from ((node, name, False) for name in _path(part))
            if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
                yield from ((node, name, False) for name in _path(call.func))


def _path(node: ast.AST) -> Iterator[str]:
    """Yield the names on the way to a value, such as `b` and `a` for `a.b[0]`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            yield node.attr
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id
