"""Which real classes behave as the interpreter assumes, and looking into them without running them."""

import abc
import dataclasses
import enum
import types
import typing
from typing import Any

from verifair.errors import unsupported

MISSING = object()

_NEUTRAL_BASES = (object, typing.Generic, abc.ABC)
_INSTANCE_HOOKS = ("__new__", "__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__del__")
_TEXT_HOOKS = ("__str__", "__repr__", "__format__")


def lookup(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), MISSING)


def is_generated(function: object) -> bool:
    """Whether `dataclass` wrote the method."""
    return isinstance(function, types.FunctionType) and function.__code__.co_qualname.startswith(
        "__create_fn__"
    )


def is_named_tuple(cls: type) -> bool:
    if not (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        return False
    generated = str(cls.__new__.__module__).startswith("namedtuple_")
    overridden = any(type(lookup(cls, name)).__name__ != "_tuplegetter" for name in cls._fields)
    return generated and not overridden and not own_operators(cls)


def is_plain_class(cls: type) -> bool:
    """Whether its instances are just their attributes."""
    return type(cls) is type and all(
        hook not in vars(base) or is_generated(vars(base)[hook])
        for base in cls.__mro__
        if base not in _NEUTRAL_BASES
        for hook in _INSTANCE_HOOKS
    )


def written_methods(cls: type) -> set[str]:
    """The special methods that the user's code defines."""
    return {
        name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if name.startswith("__")
        and isinstance(member, types.FunctionType)
        and not is_generated(member)
        and member.__globals__.get("__name__")
        not in ("enum", "collections", "dataclasses", "reprlib", "typing")
    }


def own_operators(cls: type) -> set[str]:
    constructors = ("__init__", "__new_member__") if issubclass(cls, enum.Enum) else ()
    return written_methods(cls).difference(_TEXT_HOOKS, constructors)


def has_own_text(cls: type) -> bool:
    return not written_methods(cls).isdisjoint(_TEXT_HOOKS)


def check_enum(cls: type[enum.Enum]) -> None:
    """Refuses an enum whose members are not simply a fixed set of constants."""
    mixed_in: Any = getattr(cls, "_member_type_", object)
    hashes_alike = mixed_in is object or cls.__hash__ is mixed_in.__hash__
    ordinary = type(cls) is enum.EnumType and mixed_in in (object, int, float, str) and hashes_alike
    if issubclass(cls, enum.Flag) or not ordinary:
        raise unsupported(f"the kind of enum that `{cls.__name__}` is")
    if operators := own_operators(cls):
        raise unsupported(f"an enum that defines `{min(operators)}`")


def compared_fields(cls: type) -> list[str] | None:
    """The fields by which `==` compares instances, or None if it goes by identity."""
    if lookup(cls, "__ne__") is not object.__ne__:
        raise unsupported(f"comparing instances of `{cls.__name__}`, which defines `__ne__`,")
    owner = next(base for base in cls.__mro__ if "__eq__" in vars(base))
    if owner is object:
        return None
    if not is_generated(vars(owner)["__eq__"]):
        raise unsupported(f"comparing instances of `{cls.__name__}`, which defines `__eq__`,")
    return [field.name for field in dataclasses.fields(owner) if field.compare]


def instance_fields(instance: object) -> dict[str, object]:
    found = dict(getattr(instance, "__dict__", {}))
    for base in type(instance).__mro__:
        for name, member in vars(base).items():
            if isinstance(member, types.MemberDescriptorType) and hasattr(instance, name):
                found[name] = member.__get__(instance)
    return found
