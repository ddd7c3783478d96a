"""What can be told of a class by looking at it: its fields, and how its instances compare."""

import dataclasses
import types
from typing import Any


def is_pydantic(cls: type) -> bool:
    return any(base.__name__ == "BaseModel" and base.__module__ == "pydantic.main" for base in cls.__mro__)


def field_names(cls: Any) -> list[str] | None:
    """For a dataclass or a pydantic model, which as outcomes compare by their fields."""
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
    """Whether `dataclass` wrote the method."""
    return isinstance(function, types.FunctionType) and function.__code__.co_qualname.startswith(
        "__create_fn__"
    )


def compares_by_identity(cls: type) -> bool:
    return cls is type(None) or all("__eq__" not in vars(base) for base in cls.__mro__[:-1])


def equals_only_records(cls: type) -> bool:
    """Whether `==` and `!=` are Python's, a dataclass's or pydantic's, so that it equals no plain value."""
    return all(
        is_generated(method) or base.__module__ == "pydantic.main"
        for base in cls.__mro__[:-1]
        for name, method in vars(base).items()
        if name in ("__eq__", "__ne__")
    )
