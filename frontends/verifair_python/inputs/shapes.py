"""How a function's arguments are made of named inputs."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from verifair.errors import Span
from verifair.ir.domains import Domain
from verifair.ir.inputs import DomainSource

OTHER_KEY = "other_key"  # stands for the keys that are never read, where the truth of the dict is taken


class Row:
    """An argument whose attributes are found from use."""


@dataclass(frozen=True)
class Leaf:
    """One input. Without a domain, `why_none` says why."""

    name: str
    span: Span
    domain: Domain | None
    source: DomainSource = DomainSource.ANNOTATION
    checks: tuple[object, ...] = ()
    has_default: bool = False  # and so can be left out of the call
    default: tuple[object, ...] = ()  # its value, if that is in the domain
    has_hints: bool = True  # whether anything in the source speaks for the domain
    is_sure: bool = True  # whether that is more than a test of its truth
    pattern: str = ""  # its name, with `*` for each place in a list
    why_none: str = ""
    hint: str | None = None  # how to give it a domain


@dataclass(frozen=True)
class Compound:
    """A record, which its class builds from the fields. An open one may have more."""

    name: str
    cls: type
    fields: dict[Any, "Shape"]
    has_default: bool = False
    is_open: bool = False
    only_on_request: bool = False  # with a default, it keeps that unless the user names a part of it


@dataclass(frozen=True)
class Listing:
    """A list or tuple of the first `length` items."""

    name: str
    cls: type
    length: Leaf
    items: tuple["Shape", ...]
    has_default: bool = False


@dataclass(frozen=True)
class Maybe:
    """A record or list that may be None or absent. `given` is True, or else what stands in its place."""

    name: str
    given: Leaf
    shape: "Shape"
    has_default: bool = False


Shape: TypeAlias = Leaf | Compound | Listing | Maybe


def within(shape: Shape) -> Iterator[Shape]:
    """It and all its parts."""
    yield shape
    if isinstance(shape, Compound):
        parts = tuple(shape.fields.values())
    elif isinstance(shape, Listing):
        parts = (shape.length, *shape.items)
    else:
        parts = (shape.given, shape.shape) if isinstance(shape, Maybe) else ()
    for part in parts:
        yield from within(part)


@dataclass(frozen=True)
class Signature:
    shapes: dict[str, Shape]
    positional: int  # how many of the first parameters cannot be passed by name
    in_order: tuple[str, ...]  # the parameters that can be passed by position
    wrapped: bool  # these are the parameters of a function inside a wrapper that takes anything
    span: Span
    node: ast.AST  # of the function that has the parameters

    def parts(self) -> list[Shape]:
        return [part for shape in self.shapes.values() for part in within(shape)]

    def leaves(self) -> list[Leaf]:
        return [part for part in self.parts() if isinstance(part, Leaf)]

    def open_records(self) -> list[Compound]:
        return [part for part in self.parts() if isinstance(part, Compound) and part.is_open]
