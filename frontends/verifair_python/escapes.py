"""Works out what a skipped module-level statement could have changed, so that reading it is refused.

A skipped statement reaches the module's objects only through the names that it mentions, and through the
names that the functions and classes so reached mention in turn. Code from other modules may call or change
whatever it is handed, then or during any later skipped statement. It is assumed not to use reflection.
"""

import ast
import gc
import types
from typing import Any

from verifair.errors import VerifairError
from verifair_python.bindings import bindings
from verifair_python.code_index import CodeIndex
from verifair_python.mentions import CALL, ITEM, Use, mentions_in
from verifair_python.runtime import Skipped

TARGET_MODULE = "verifair_target"  # the start of `__module__` for the classes of a source target

# These attributes of a class only describe it, and name other classes without handing them over.
_DESCRIPTIVE = {"__annotations__", "__dataclass_fields__", "__dict__", "__weakref__", "__orig_bases__"}
_READING_METHODS = {"get", "items", "keys", "values", "copy", "index", "count"}


class Escapes:
    def __init__(self, index: CodeIndex) -> None:
        self._index = index
        self._objects: dict[int, tuple[object, Skipped]] = {}
        self._attributes: dict[str, Skipped] = {}
        self._reaches_unnamed = False  # escaped code may hold a class or module that it does not name
        self._star_import: Skipped | None = None
        self._uses: dict[Use, None] = {}  # by all the code that has escaped so far
        self._rebound: set[str] = set()
        self._escaped_code: set[ast.AST] = set()

    def refusal(self, subject: str, skipped: Skipped) -> VerifairError:
        message = (
            f"{subject} line {skipped.span.line} of {skipped.span.file}, which is not run: {skipped.reason}"
        )
        hint = "pass in what the function needs, or define it by constants"
        return VerifairError("skipped-statement", message, hint)

    def check_object(self, obj: object) -> None:
        if id(obj) in self._objects:
            name = obj.__name__ if isinstance(obj, type | types.ModuleType) else type(obj).__name__
            raise self.refusal(f"this `{name}` may be changed by", self._objects[id(obj)][1])

    def check_attribute(self, owner: object, name: str) -> None:
        """For an attribute that is looked up in a class, module or enum member."""
        for obj in owner.__mro__ if isinstance(owner, type) else [owner]:
            self.check_object(obj)
        if self._reaches_unnamed and name in self._attributes:
            raise self.refusal(f"`{name}` may be set by", self._attributes[name])

    def check_builtin(self, name: str) -> None:
        self.check_attribute(None, name)
        if self._star_import:
            raise self.refusal(f"`{name}` may come from", self._star_import)

    def skip(self, node: ast.AST, skipped: Skipped, namespace: dict[str, Any]) -> None:
        """Marks all that the code could change, now that it will not be run."""
        self._escape(node, skipped, namespace)
        seen: set[tuple[int, bool]] = set()
        followed: set[Use] = set()
        while fresh := [use for use in self._uses if use not in followed]:
            followed.update(fresh)
            for name, *steps in fresh:
                if name in namespace:
                    self._expose(_reached(namespace[name], steps), skipped, namespace, seen)
        bound = {*bindings([node]).local, *self._rebound}
        if "*" in bound:
            self._star_import = skipped
            bound = {name for name in namespace if not name.startswith("__")}
        namespace.update(dict.fromkeys(bound, skipped))

    def _escape(self, code: ast.AST, skipped: Skipped, namespace: dict[str, Any]) -> None:
        if code in self._escaped_code:
            return
        self._escaped_code.add(code)
        found = mentions_in(code, namespace)
        if found.reflection:
            message = (
                f"this cannot be run ({skipped.reason}), or skipped, since `{found.reflection}` could change"
                " anything"
            )
            hint = 'move it under `if __name__ == "__main__":`'
            raise VerifairError("skipped-statement", message, hint, skipped.span)
        self._uses |= found.uses
        self._rebound |= found.rebound
        self._attributes = dict.fromkeys(found.stored_attributes, skipped) | self._attributes
        self._reaches_unnamed |= found.reaches_unnamed

    def _expose(
        self,
        pending: list[tuple[object, bool]],
        skipped: Skipped,
        namespace: dict[str, Any],
        seen: set[tuple[int, bool]],
    ) -> None:
        """Each object comes with whether the code holds it, or only uses it: calls it, or has an instance."""
        while pending:
            obj, held = pending.pop()
            if (id(obj), held) in seen or obj is namespace or isinstance(obj, Skipped):
                continue
            seen.add((id(obj), held))
            if isinstance(obj, types.FunctionType):
                captured = gc.get_referents(*obj.__closure__ or ())
                pending += [(part, True) for part in (obj.__defaults__, obj.__kwdefaults__, *captured)]
                if self._index.has(obj.__code__):
                    node = self._index.find(obj.__code__, namespace)[1]
                    self._escape(node, skipped, namespace)
                    if any(isinstance(part, ast.Nonlocal) for part in ast.walk(node)):
                        self._objects |= {id(cell): (cell, skipped) for cell in obj.__closure__ or ()}
                continue
            if isinstance(obj, type):
                if (
                    not str(obj.__module__).startswith(TARGET_MODULE)
                    and obj.__module__ != namespace["__name__"]
                ):
                    continue
                pending += [(part, True) for name, part in vars(obj).items() if name not in _DESCRIPTIVE]
                pending += [(base, False) for base in obj.__bases__]
                pending += [
                    (field.default_factory, False)
                    for field in vars(obj).get("__dataclass_fields__", {}).values()
                ]
            elif not isinstance(obj, types.ModuleType | types.BuiltinFunctionType) or _is_bound_to_data(obj):
                own_class = getattr(obj, "__objclass__", type(obj))
                pending += [(part, part is not own_class and part is not type(obj)) for part in _parts(obj)]
            if held and type(obj) not in (tuple, frozenset, int, float, str, bool, type(None)):
                self._objects.setdefault(id(obj), (obj, skipped))


def _is_bound_to_data(obj: object) -> bool:
    return isinstance(obj, types.BuiltinFunctionType) and not isinstance(obj.__self__, types.ModuleType)


def _parts(obj: object) -> list[object]:
    own = getattr(obj, "__dict__", None)
    parts = [part for part in gc.get_referents(obj) if part is not own]
    return [*parts, *own.values()] if isinstance(own, dict) else parts


def _reached(obj: Any, steps: list[str]) -> list[tuple[object, bool]]:
    """The objects that code gets to by taking the steps from `obj`, and whether it then holds them."""
    if not steps:
        return [(obj, True)]
    if type(obj) in (list, tuple, set, frozenset, dict):
        inside = [*obj, *obj.values()] if isinstance(obj, dict) else list(obj)
        if steps[0] == ITEM:
            return [found for item in inside for found in _reached(item, steps[1:])]
        return [(item, True) for item in inside] if steps[0] in _READING_METHODS else [(obj, True)]
    if isinstance(obj, type | types.ModuleType):
        return [(obj, False)]
    fields = getattr(obj, "__dict__", {})
    if steps[0] != CALL and steps[0] in fields and not hasattr(getattr(type(obj), steps[0], 0), "__get__"):
        return _reached(fields[steps[0]], steps[1:])
    return [(obj, True)]
