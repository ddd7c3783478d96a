"""Works out what a skipped module-level statement could have changed, so that reading it is refused.

A skipped statement reaches the module's objects only through the names that it mentions, and through the
names that the functions and classes so reached mention in turn. Code from other modules may call or change
whatever it is handed, then or during any later skipped statement. It is assumed not to use reflection.
"""

import ast
import enum
import gc
import types
from collections.abc import Iterator
from typing import Any, TypeAlias

from verifair.errors import VerifairError
from verifair_python.bindings import bindings, parameters
from verifair_python.code_index import CodeIndex
from verifair_python.runtime import Skipped

# A name with what is done to it before anything else sees it: `T[k].rate` is ("T", "[]", "rate").
_Use: TypeAlias = tuple[str, ...]

_ITEM = "[]"
_READING_METHODS = {"get", "items", "keys", "values", "copy", "index", "count"}
_READING_BUILTINS = {"len", "sum", "min", "max", "sorted", "list", "tuple", "enumerate", "zip", "print"}
_REFLECTIVE_NAMES = {"globals", "locals", "vars", "exec", "eval", "setattr", "delattr", "__builtins__"}
_REFLECTIVE_ATTRIBUTES = {
    *("__dict__", "__globals__", "__code__", "__defaults__", "__kwdefaults__", "__closure__", "__builtins__"),
    *("__setattr__", "__delattr__", "__subclasses__", "f_globals", "f_locals", "modules", "_member_map_"),
}


class Escapes:
    def __init__(self, index: CodeIndex) -> None:
        self._index = index
        self._objects: dict[int, tuple[object, Skipped]] = {}
        self._attributes: dict[str, Skipped] = {}
        self._star_import: Skipped | None = None
        self._uses: dict[_Use, None] = {}  # by all the code that has escaped so far
        self._rebound: set[str] = set()
        self._escaped_code: set[ast.AST] = set()

    def refusal(self, subject: str, skipped: Skipped) -> VerifairError:
        message = (
            f"{subject} line {skipped.span.line} of {skipped.span.file}, which is not run: {skipped.reason}"
        )
        return VerifairError(
            "skipped-statement", message, "pass in what the function needs, or define it by constants"
        )

    def check_object(self, obj: object) -> None:
        if id(obj) in self._objects:
            raise self.refusal(f"this `{type(obj).__name__}` may be changed by", self._objects[id(obj)][1])

    def check_attribute(self, name: str) -> None:
        """For an attribute of a class, module or enum member."""
        if name in self._attributes:
            raise self.refusal(f"`{name}` may be set by", self._attributes[name])

    def check_builtin(self, name: str) -> None:
        self.check_attribute(name)
        if self._star_import:
            raise self.refusal(f"`{name}` may come from", self._star_import)

    def skip(self, node: ast.AST, skipped: Skipped, namespace: dict[str, Any]) -> None:
        """Marks all that the code could change, now that it will not be run."""
        self._escape(node, skipped, namespace)
        seen: set[int] = set()
        followed: set[_Use] = set()
        while fresh := [use for use in self._uses if use not in followed]:
            followed.update(fresh)
            for name, *steps in fresh:
                if name in namespace:
                    for obj in _exposed(namespace[name], steps):
                        self._expose(obj, skipped, namespace, seen)
        bound = {*bindings([node]).local, *self._rebound}
        if "*" in bound:
            self._star_import = skipped
            bound = {name for name in namespace if not name.startswith("__")}
        namespace.update(dict.fromkeys(bound, skipped))

    def _escape(self, code: ast.AST, skipped: Skipped, namespace: dict[str, Any]) -> None:
        if code in self._escaped_code:
            return
        self._escaped_code.add(code)
        parents = {child: node for node in ast.walk(code) for child in ast.iter_child_nodes(node)}
        own = {p.arg for p in parameters(code.args)} if isinstance(code, ast.FunctionDef) else set()
        for node in ast.walk(code):
            if isinstance(node, ast.Global):
                self._rebound.update(node.names)
            elif isinstance(node, ast.Name) and node.id not in own:
                _refuse_reflection(node.id, _REFLECTIVE_NAMES, skipped)
                if isinstance(node.ctx, ast.Load) or isinstance(parents.get(node), ast.AugAssign):
                    self._uses[node.id, *_steps(node, parents, namespace)] = None
            elif isinstance(node, ast.Attribute):
                _refuse_reflection(node.attr, _REFLECTIVE_ATTRIBUTES, skipped)
                if not isinstance(node.ctx, ast.Load):
                    _refuse_reflection(
                        node.attr, {node.attr} if node.attr.startswith("__") else set(), skipped
                    )
                    if not _initializes_self(node, parents):
                        self._attributes.setdefault(node.attr, skipped)
            elif isinstance(node, ast.alias):
                _refuse_reflection(node.name, _REFLECTIVE_NAMES | {"modules"}, skipped)
        if any(
            isinstance(node, ast.Global) for node in parents
        ):  # a parameter's name may be global further in
            self._uses.update(dict.fromkeys((name,) for name in own))

    def _expose(self, root: object, skipped: Skipped, namespace: dict[str, Any], seen: set[int]) -> None:
        pending = [root]
        while pending:
            obj = pending.pop()
            if id(obj) in seen or obj is namespace or isinstance(obj, types.ModuleType | Skipped):
                continue
            seen.add(id(obj))
            if isinstance(obj, types.FunctionType):
                pending += [obj.__defaults__, obj.__kwdefaults__, *gc.get_referents(*obj.__closure__ or ())]
                if self._index.has(obj.__code__):
                    node = self._index.find(obj.__code__, namespace)[1]
                    self._escape(node, skipped, namespace)
                    if any(isinstance(part, ast.Nonlocal) for part in ast.walk(node)):
                        self._objects |= {id(cell): (cell, skipped) for cell in obj.__closure__ or ()}
            elif isinstance(obj, type):
                if str(obj.__module__).startswith(TARGET_MODULE):
                    pending += [*vars(obj).values(), *obj.__bases__]
            else:
                if not isinstance(obj, tuple | frozenset | enum.Enum | int | float | str):
                    self._objects.setdefault(id(obj), (obj, skipped))
                pending += gc.get_referents(obj)


TARGET_MODULE = "verifair_target"  # the start of `__module__` for the classes of a source target


def _refuse_reflection(name: str, reflective: set[str], skipped: Skipped) -> None:
    if name in reflective:
        message = f"this cannot be run ({skipped.reason}), or skipped, since `{name}` could change anything"
        raise VerifairError(
            "skipped-statement", message, 'move it under `if __name__ == "__main__":`', skipped.span
        )


def _initializes_self(target: ast.Attribute, parents: dict[ast.AST, ast.AST]) -> bool:
    """`self.x = ...` in `__init__` sets an attribute of an instance, and so of no class or module."""
    node: ast.AST | None = target
    while node is not None and not isinstance(node, ast.FunctionDef):
        node = parents.get(node)
    if node is None or node.name not in ("__init__", "__post_init__") or not node.args.args:
        return False
    return isinstance(target.value, ast.Name) and target.value.id == node.args.args[0].arg


def _steps(node: ast.AST, parents: dict[ast.AST, ast.AST], namespace: dict[str, Any]) -> Iterator[str]:
    while True:
        parent = parents.get(node)
        if isinstance(parent, ast.Subscript | ast.Attribute) and parent.value is node:
            if not isinstance(parent.ctx, ast.Load):
                return
            yield parent.attr if isinstance(parent, ast.Attribute) else _ITEM
            if isinstance(parent, ast.Subscript) and isinstance(parent.slice, ast.Slice):
                return
            node = parent
            continue
        reads_items = (
            isinstance(parent, ast.Compare | ast.FormattedValue)
            or (isinstance(parent, ast.For | ast.comprehension) and parent.iter is node)
            or (
                isinstance(parent, ast.Call)
                and isinstance(parent.func, ast.Name)
                and parent.func.id in _READING_BUILTINS.difference(namespace)
                and node in parent.args
            )
        )
        yield from [_ITEM] * reads_items
        return


def _exposed(obj: Any, steps: list[str]) -> list[object]:
    """The objects that code gets hold of, after it takes the steps from `obj`."""
    if not steps:
        return [obj]
    if type(obj) in (list, tuple, set, frozenset, dict):
        inside = [*obj, *obj.values()] if isinstance(obj, dict) else list(obj)
        if steps[0] == _ITEM:
            return [found for item in inside for found in _exposed(item, steps[1:])]
        return inside if steps[0] in _READING_METHODS else [obj]
    fields = getattr(obj, "__dict__", {})
    if (
        not isinstance(obj, type)
        and steps[0] in fields
        and not hasattr(getattr(type(obj), steps[0], 0), "__get__")
    ):
        return _exposed(fields[steps[0]], steps[1:])
    return [obj]
