"""The call contract of a Python function: how its arguments are made of named inputs.

A frontend works the contract out. The translation and the runner then each build the arguments from it, with
no code in common, so that a wrong idea in one of them does not confirm itself.
"""

import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from verifair.ir.program.domains import Domain
from verifair.ir.program.inputs import DomainSource
from verifair.runtime.errors import Span


class Row:
    """An argument whose attributes are found from use."""


class RowForm(enum.Enum):
    """What a caller passes for a row. The value is how a result describes it."""

    PLAIN = "a dict or an object"
    SERIES = "a pandas Series of NumPy numbers"  # as `iloc` gives it, or `apply` on a frame of one type
    FLOAT_SERIES = "a pandas Series of floats"  # as `apply` gives it, if some column has fractions
    OBJECT_SERIES = "a pandas Series of Python numbers"  # as `apply` gives it, if some column has text
    FRAME = "a pandas data frame"

    @property
    def has_numpy_cells(self) -> bool:
        return self in (RowForm.SERIES, RowForm.FLOAT_SERIES, RowForm.FRAME)


@dataclass(frozen=True)
class Leaf:
    """One input. Without a domain, `why_none` says why."""

    name: str
    span: Span
    domain: Domain | None
    source: DomainSource = DomainSource.ANNOTATION
    checks: tuple[object, ...] = ()  # the constraints of its annotation that a domain cannot express
    has_default: bool = False  # and so can be left out of the call
    default: tuple[object, ...] = ()  # empty, or the default alone if that is in the domain
    has_hints: bool = True  # whether anything in the source speaks for the domain
    is_sure: bool = True  # whether that is more than a test of its truth
    pattern: str = ""  # its name, with `*` for each place in a list
    why_none: str = ""
    hint: str | None = None  # how to give it a domain


@dataclass(frozen=True)
class Compound:
    """A record, which its class builds from the fields. A row is one whose fields are found from use."""

    name: str
    cls: type
    fields: dict[Any, "Shape"]
    has_default: bool = False
    forms: tuple[RowForm, ...] = ()  # for a row, those that callers may use; the first is this contract's
    only_on_request: bool = False  # with a default, it keeps that unless the user names a part of it

    @property
    def is_open(self) -> bool:
        return bool(self.forms)

    @property
    def form(self) -> RowForm:
        return self.forms[0] if self.forms else RowForm.PLAIN


@dataclass(frozen=True)
class Listing:
    """The first `length` items, in a list, a tuple or an `Iterator`."""

    name: str
    classes: tuple[type, ...]  # those that callers may use; the first is this contract's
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
    """Yield the shape and all its parts."""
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
class Contract:
    """The shape of each parameter of a function."""

    shapes: dict[str, Shape]
    positional: int  # how many of the first parameters cannot be passed by name
    in_order: tuple[str, ...]  # the parameters that can be passed by position
    wrapped: bool  # these are the parameters of a function inside a wrapper that takes anything
    span: Span

    def parts(self) -> list[Shape]:
        return [part for shape in self.shapes.values() for part in within(shape)]

    def leaves(self) -> list[Leaf]:
        return [part for part in self.parts() if isinstance(part, Leaf)]

    def open_records(self) -> list[Compound]:
        return [part for part in self.parts() if isinstance(part, Compound) and part.is_open]


def with_shapes(contract: Contract, change: Callable[[Shape], Shape]) -> Contract:
    """Return the contract with each shape changed, from the inside out."""

    def changed(shape: Shape) -> Shape:
        if isinstance(shape, Compound):
            shape = replace(shape, fields={key: changed(part) for key, part in shape.fields.items()})
        elif isinstance(shape, Listing):
            shape = replace(shape, items=tuple(map(changed, shape.items)))
        elif isinstance(shape, Maybe):
            shape = replace(shape, shape=changed(shape.shape))
        return change(shape)

    return replace(contract, shapes={name: changed(each) for name, each in contract.shapes.items()})
