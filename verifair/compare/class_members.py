"""Tells whether two versions of a class give a caller the same answers on the same fields.

Outcomes are compared field by field. A caller may also read `decision.approved`, a property whose cutoff has
moved, or catch an exception by its base. That code is never run here, so it must be the same on both sides,
and so must all that it refers to.
"""

import enum
import functools
import numbers
import sys
import types
from collections.abc import Iterator
from datetime import date, timedelta

from verifair.files.paths import is_library_file

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "model_post_init")  # their work is in the fields
_CONSTANTS = (numbers.Number, str, date, timedelta, enum.Enum, tuple, list, dict, set, frozenset)


def changed_part(old: type, new: type) -> str | None:
    """Return the words for a part of the old class that the new one lacks or has in another form, if any."""
    before, after = ({base.__name__ for base in cls.__mro__} for cls in (old, new))
    # An exception is caught by its bases. Otherwise only a library's count, as `str` does for an enum.
    if before != after if issubclass(old, BaseException) else _library_bases(old) != _library_bases(new):
        return "a base"
    earlier, members = _members(old), _members(new)
    for name, member in earlier.items():
        if name not in members or _outline(member, set()) != _outline(members[name], set()):
            return f"`{name}`"
    # A new method has no callers yet, unless Python itself calls it, as `if decision:` does `__bool__`.
    added = (name for name in members if name not in earlier and _is_special(name))
    return next((f"`{name}`" for name in added), None)


def _library_bases(cls: type) -> list[str]:
    return [base.__qualname__ for base in cls.__mro__[1:] if _is_of_a_library(base.__module__)]


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_of_a_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return is_library_file(file) if file else module in sys.builtin_module_names


def _is_machinery(name: str) -> bool:
    """Return whether Python or a library keeps its own records under a name, as in `_member_map_`."""
    return name.startswith("_") and (name.endswith("_") or name in ("_fields", "_field_defaults"))


def _members(cls: type) -> dict[str, object]:
    """Return the methods, properties and constants that the user's own code gives a class."""
    fields = {*getattr(cls, "__dataclass_fields__", ()), *getattr(cls, "__members__", ())}
    found: dict[str, object] = {}
    for base in (base for base in reversed(cls.__mro__) if not _is_of_a_library(base.__module__)):
        for name, member in vars(base).items():
            if isinstance(member, staticmethod | classmethod):
                member = member.__func__
            if isinstance(member, property | functools.cached_property):
                member = member.fget if isinstance(member, property) else member.func
            if isinstance(member, types.FunctionType):
                file = member.__code__.co_filename
                if name not in _CONSTRUCTORS and not file.startswith("<") and not is_library_file(file):
                    found[name] = member
            elif isinstance(member, _CONSTANTS) and name not in fields and not _is_machinery(name):
                found[name] = member
    return found


def _outline(value: object, seen: set[int], names: frozenset[str] = frozenset()) -> object:
    """Return a form of a value that is equal for two copies of it. `names` are those that the code uses."""
    if isinstance(value, dict):
        return [_outline(item, seen, names) for item in value.items()]
    if isinstance(value, list | tuple):
        return [_outline(item, seen, names) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, _outline(value.co_consts, seen)
    if isinstance(value, types.ModuleType):
        is_own = id(value) not in seen and (file := vars(value).get("__file__")) and not is_library_file(file)
        return _named(vars(value), names, seen | {id(value)}) if is_own else value.__name__
    if isinstance(value, types.FunctionType | type):
        if id(value) in seen or _is_of_a_library(value.__module__):
            return value.__qualname__
        seen.add(id(value))
        if isinstance(value, type):
            return _outline(_members(value) | dict(getattr(value, "__members__", {})), seen)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        own = value.__code__, value.__defaults__, value.__kwdefaults__, cells
        return _outline(own, seen), _named(value.__globals__, frozenset(_names_in(value.__code__)), seen)
    if type(value).__repr__ is object.__repr__ and id(value) not in seen:  # that would show its address
        return _outline((type(value), getattr(value, "__dict__", None)), seen | {id(value)}, names)
    return repr(value)


def _named(namespace: dict[str, object], names: frozenset[str], seen: set[int]) -> object:
    return [(name, _outline(namespace[name], seen, names)) for name in sorted(names & namespace.keys())]


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in (each for each in code.co_consts if isinstance(each, types.CodeType)):
        yield from _names_in(inner)
