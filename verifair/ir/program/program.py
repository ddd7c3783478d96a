"""What a frontend gives to the analyses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from verifair.ir.program.inputs import Input
from verifair.ir.program.population import Population
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term
from verifair.ir.values.decimal_context import DEFAULT_CONTEXT
from verifair.ir.values.symbolic import Value
from verifair.runtime.errors import Span
from verifair.runtime.notes import Assumption, Reason


@dataclass(frozen=True, eq=False)
class Cutoff:
    """A place where the translation stopped following the program."""

    reason: str
    span: Span | None

    def __str__(self) -> str:
        return self.reason + (f" ({self.span.file}:{self.span.line})" if self.span else "")


class Path(NamedTuple):
    """The inputs that get to some place. No term is built for it until it is needed."""

    taken: tuple[Term, ...]
    avoided: tuple[Term, ...]


@dataclass(frozen=True)
class Behavior:
    """How a piece of code ends, on every input. It raises, is cut off, or else gives its result."""

    result: Value
    raised: Term  # 0, or one more than the index of the exception's class
    exceptions: tuple[type[BaseException], ...]
    cutoffs: tuple[tuple[Term, Cutoff], ...]
    paths: tuple[Path, ...] = ()  # to the two sides of its branches


class Extra(NamedTuple):
    """Something beside the result that `--outcome` may read, such as a model's probability."""

    value: Value
    run: Callable[[Mapping[str, object]], object]


class SideEffect(NamedTuple):
    """Something that a caller can read and that is not compared. No secret may be under its terms."""

    terms: tuple[Term, ...]
    reason: Reason
    is_of_an_exception: bool


@dataclass(frozen=True)
class Program:
    name: str
    span: Span | None
    terms: Terms
    inputs: tuple[Input, ...]
    behavior: Behavior
    requires: Term  # what the source assumes of its inputs, beyond their domains
    assumptions: tuple[Assumption, ...]
    run: Callable[[Mapping[str, object]], object] | None  # the real thing, on inputs by name, if there is one
    population: Population | None = None  # for a target that brings its own
    secrets: tuple[str, ...] = ()  # likewise
    extras: Mapping[str, Extra] = field(default_factory=dict)
    runner: str = "in CPython"  # how a person is replayed
    unprovable: Reason | None = None  # why nothing may be proved, as where a model is only called
    hidden_code: Reason | None = None  # a line that turns on the secret, and that only a guess hides
    hypothetical: Reason | None = None  # for a reading that cannot be run: what to say if it is violated
    side_effects: tuple[SideEffect, ...] = ()
    edges: Mapping[str, tuple[object, ...]] = field(default_factory=dict)  # values just outside each guess
    widened: frozenset[str] = frozenset()  # inputs that also have values which their source does not give
    ignored: frozenset[str] = frozenset()  # inputs that its text never mentions
    # Whether its cutoffs are met only by added values, and all code past them was read for the others.
    is_read_whole: bool = False
    known_texts: frozenset[str] = frozenset()  # that the target holds, such as a model's categories
    is_probed: bool = False  # whether its frontend has already compared it with the real thing
    unread: tuple[str, ...] = ()  # inputs that are columns of the data, which the program does not take
    categorical: frozenset[str] = frozenset()  # inputs whose numbers are only labels
    decimal_context: tuple[int, str] = DEFAULT_CONTEXT  # under which its caller would go on computing
