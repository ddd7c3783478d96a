"""What a frontend gives to the analyses, and what it is given to work with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from verifair.errors import Span
from verifair.ir.builder import Terms
from verifair.ir.domains import Domain
from verifair.ir.inputs import Input
from verifair.ir.population import Population
from verifair.ir.term import Term
from verifair.ir.values import Value


@dataclass(frozen=True, eq=False)
class Cutoff:
    """A place where the translation stopped following the program."""

    reason: str
    span: Span | None

    def __str__(self) -> str:
        return self.reason + (f" ({self.span.file}:{self.span.line})" if self.span else "")


@dataclass(frozen=True)
class Behavior:
    """How a piece of code ends, on every input. It raises, is cut off, or else gives its result."""

    result: Value
    raised: Term  # 0, or one more than the index of the exception's class
    exceptions: tuple[type[BaseException], ...]
    cutoffs: tuple[tuple[Term, Cutoff], ...]


@dataclass(frozen=True)
class Program:
    name: str
    span: Span | None
    terms: Terms
    inputs: tuple[Input, ...]
    behavior: Behavior
    requires: Term  # what the source assumes of its inputs, beyond their domains
    assumptions: tuple[str, ...]
    run: Callable[[Mapping[str, object]], object] | None  # the real thing, on inputs by name, if there is one
    population: Population | None = None  # for a target that brings its own
    secrets: tuple[str, ...] = ()  # likewise


@dataclass(frozen=True)
class LoadContext:
    terms: Terms
    secrets: tuple[str, ...]  # as the user named them
    domains: Mapping[str, Callable[[Domain | None], Domain]]  # overrides, given what the source declares
    possible: Callable[[Term], bool]  # false only for a condition that no input meets
    drawn: Mapping[str, Callable[[], Domain]] = field(
        default_factory=dict
    )  # by the population, if there is one


class Frontend(Protocol):
    def accepts(self, target: object) -> bool: ...

    def load(self, target: object, context: LoadContext) -> Program: ...

    def load_population(self, target: object, context: LoadContext, allowed: tuple[str, ...]) -> Population:
        """The secrets and the allowed variables get mechanisms."""
