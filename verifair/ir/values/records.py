"""Inspects real record classes, such as dataclasses, for their fields and for how they compare."""

import dataclasses
import types
from typing import Any


def is_pydantic(cls: type) -> bool:
    """Return whether the class is a pydantic model, without importing pydantic."""
    return any(base.__name__ == "BaseModel" and base.__module__ == "pydantic.main" for base in cls.__mro__)


def field_names(cls: Any) -> list[str] | None:
    """Return the field names of a dataclass or pydantic model, or None for any other class."""
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(cls.model_fields) if is_pydantic(cls) else None


def attributes_of(record: Any) -> dict[str, Any] | None:
    """Return the fields of a dataclass or a pydantic model, and any other attribute that was set on it."""
    if (names := field_names(type(record))) is None:
        return None
    slots = [
        name
        for base in type(record).__mro__
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
        and not name.startswith("__")
        and hasattr(record, name)
    ]
    others = [*getattr(record, "__dict__", ()), *slots]
    return {name: getattr(record, name) for name in (*names, *others)}


def is_generated(function: object) -> bool:
    """Return whether `dataclass` generated the method."""
    return isinstance(function, types.FunctionType) and function.__code__.co_qualname.startswith(
        "__create_fn__"
    )


def compares_by_identity(cls: type) -> bool:
    return cls is type(None) or all("__eq__" not in vars(base) for base in cls.__mro__[:-1])


def equals_only_records(cls: type) -> bool:
    """Return whether `==` and `!=` come from `object`, `dataclass` or pydantic.

    An instance of such a class never equals a plain value such as a number.
    """
    return all(
        is_generated(method) or base.__module__ == "pydantic.main"
        for base in cls.__mro__[:-1]
        for name, method in vars(base).items()
        if name in ("__eq__", "__ne__")
    )
