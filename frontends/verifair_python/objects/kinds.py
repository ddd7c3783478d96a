"""The things of a running Python program that are not plain data. Each travels inside an `Atom`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from verifair.frontend.protocol import Predictor
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Atom, Record, Value
from verifair.semantics.machine import Cell, Label
from verifair_python.syntax.bindings import FunctionNode
from verifair_python.syntax.source import Source

Visit: TypeAlias = Callable[[Value], object]
Keywords: TypeAlias = dict[str, Value]

OPEN_FIELDS = ""  # the field in which an input whose attributes are found from use keeps its `OpenKeys`


class Shared(Cell):
    """State that exists before the call and outlives it. Its content is read from CPython on first use."""

    __slots__ = ("description", "is_new", "load", "owner")

    def __init__(
        self, description: str, load: Callable[[], Value], owner: int = 0, is_new: bool = False
    ) -> None:
        super().__init__()
        self.is_new = is_new  # a global that is not bound yet
        self.owner = owner  # for a global, the identity of its namespace
        self.description = description
        self.load: Callable[[], Value] | None = load


@dataclass(eq=False)
class Scope:
    """The variables of one call, comprehension or class body, and where to look for other names."""

    source: Source
    globals: dict[str, Any]
    postponed_annotations: bool = False
    parent: Scope | None = None
    cells: dict[str, Cell] = field(default_factory=dict)
    declared_global: frozenset[str] = frozenset()
    is_class: bool = False
    is_model: bool = False  # the body of a pydantic model
    function: FunctionNode | None = None
    returned: Label | None = None
    loops: list[tuple[Label, Label]] = field(default_factory=list)  # where `break` and `continue` go
    handling: list[Value] = field(default_factory=list)  # the exceptions that a bare `raise` raises again
    yields: Visit | None = None  # in a generator, who gets its items

    def child(self, cells: dict[str, Cell]) -> Scope:
        enclosing = self.parent if self.is_class else self
        return Scope(self.source, self.globals, self.postponed_annotations, enclosing, cells)


@dataclass(eq=False)
class Function:
    node: FunctionNode
    scope: Scope
    defaults: dict[str, Value]
    annotations: dict[str, Value] | None = None  # where all could be evaluated


@dataclass(eq=False)
class Iterator:
    """A generator expression, `map`, `zip` or the like: it hands each item in turn to a visitor."""

    feed: Callable[[Visit], None]
    used: Cell


# The classes below define `==`, so the interpreter refuses to compare them rather than going by identity.


@dataclass
class Method:
    function: Value
    receiver: Value


@dataclass
class BuiltinMethod:
    receiver: Value
    cls: type
    name: str


@dataclass
class IntegerRange:
    start: Term
    stop: Term
    step: int


@dataclass
class View:
    """The keys, values or items of a dict."""

    table: Cell
    part: str


@dataclass
class Manager:
    """A modeled context manager. `exit` is told of the exception, if any, and says whether to swallow it."""

    enter: Callable[[], Value]
    exit: Callable[[Record | None], Value]


@dataclass
class Super:
    after: type
    receiver: Value


@dataclass(eq=False)  # a union hashes what is in its annotations
class Declaration:
    """What `field()`, `property` and the like give while a module is vetted. CPython makes the real one."""

    by: object


@dataclass
class ModeledMethod:
    name: str
    model: Callable[..., Value | None]


@dataclass
class Trained:
    real: Any
    predictor: Predictor


class Foreign:
    """What no operator may take at face value."""

    def __bool__(self) -> bool:
        return True  # having the method makes the interpreter refuse to take its truth


@dataclass
class _UnknownText(Foreign):
    """A string that is not modeled, such as a built-in exception's message. It can only be passed along."""


@dataclass
class Unmodeled(Foreign):
    """A part of a modeled object that nothing can be done with."""


UNKNOWN_TEXT = Atom(_UnknownText())
_UnknownText.__name__ = "text that is not modeled"  # as messages name it


def held(value: Value, cls: type | tuple[type, ...] = object) -> Any:
    """The object in an atom if it is of the class, and otherwise None."""
    return value.obj if isinstance(value, Atom) and isinstance(value.obj, cls) else None
