"""A `Program`: what a frontend makes of a target, and all that the analyses know about it."""

import ast
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from verifair.ir.program.inputs import Input
from verifair.ir.program.interface import Interface
from verifair.ir.program.population import Population
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term, variables
from verifair.ir.values.decimal_context import DEFAULT_CONTEXT
from verifair.ir.values.symbolic import Value
from verifair.runtime.errors import Span
from verifair.runtime.notes import Assumption, Reason


@dataclass(frozen=True, eq=False)
class Cutoff:
    """A place where the translation stopped following the program, such as the bound on a loop."""

    reason: str
    span: Span | None

    def __str__(self) -> str:
        return self.reason + (f" ({self.span.file}:{self.span.line})" if self.span else "")


class PathCondition(NamedTuple):
    """The inputs that reach some place: those that meet every `taken` condition and no `avoided` one.

    The conjunction is built only when it is needed.
    """

    taken: tuple[Term, ...]
    avoided: tuple[Term, ...]


@dataclass(frozen=True)
class Behavior:
    """How a piece of code ends on every input: it raises, is cut off, or gives its result."""

    result: Value
    raised: Term  # 0 for no exception, or else 1 + the index of its class in `exceptions`
    exceptions: tuple[type[BaseException], ...]
    cutoffs: tuple[tuple[Term, Cutoff], ...]  # each with the condition under which it is reached
    paths: tuple[PathCondition, ...] = ()  # to both sides of each branch, so that a spot check can cover them


class ExtraOutput(NamedTuple):
    """A value besides the result that `--outcome` may read, such as a model's probability."""

    value: Value
    run: Callable[[Mapping[str, object]], object]


class SideEffect(NamedTuple):
    """Something that a caller can see but that is not compared. A secret under `terms` blocks a proof."""

    terms: tuple[Term, ...]
    reason: Reason
    is_of_an_exception: bool
    constant: object = None  # if the caller always sees the same, a value that is equal only for the same


class InputPlace(NamedTuple):
    """Where a function is given an input: as a parameter, or as one `field` of it beside `others`."""

    parameter: str
    field: object = None
    others: tuple[object, ...] = ()


class FunctionText(NamedTuple):
    """The text of a function, with the places of the inputs that it never mentions, or only logs."""

    function: ast.AST
    logging_calls: Collection[ast.Call]
    places: Mapping[str, tuple[InputPlace, ...]]


@dataclass(frozen=True)
class Program:
    """A translated target: its inputs, its behavior on them, and what a verdict about it rests on."""

    name: str
    span: Span | None
    terms: Terms
    inputs: tuple[Input, ...]
    behavior: Behavior
    requires: Term  # what the source assumes of its inputs, beyond their domains
    assumptions: tuple[Assumption, ...]
    run: Callable[[Mapping[str, object]], object] | None  # runs the real target on named inputs
    population: Population | None = None  # if the target defines its own
    secrets: tuple[str, ...] = ()  # if the target names its own
    extras: Mapping[str, ExtraOutput] = field(default_factory=dict)
    absent_extras: Mapping[str, str] = field(default_factory=dict)  # why it lacks some that others have
    runner: str = "in CPython"  # says where `run` runs, as in "replayed in CPython"
    unprovable: Reason | None = None  # why nothing may be proved, as for a black box
    hidden_code: Reason | None = None  # where the secret meets a value that a guess holds fixed
    unknown_surroundings: Reason | None = None  # a guess, as about a setting, on which figures rest too
    hypothetical: Reason | None = None  # if this reading cannot be run, what to say in place of a violation
    side_effects: tuple[SideEffect, ...] = ()
    edges: Mapping[str, tuple[object, ...]] = field(default_factory=dict)  # values just outside each guess
    widened: frozenset[str] = frozenset()  # inputs with more values than their `DomainSource` gives
    text: FunctionText | None = None  # if the source shows that some inputs are never read
    # Whether this is a wider or less likely reading with cutoffs, and no unreached code involves a secret.
    is_read_whole: bool = False
    known_texts: frozenset[str] = frozenset()  # texts in the target, such as a model's categories
    is_probed: bool = False  # whether the frontend has already compared it with the real target
    unread: tuple[str, ...] = ()  # inputs added from the data's columns, which the target does not take
    categorical: frozenset[str] = frozenset()  # inputs whose numbers are only labels
    # For each input that the target takes encoded: the value of each dummy column, given one of the input.
    dummy_columns: Mapping[str, Callable[[object], dict[str, Any]]] = field(default_factory=dict)
    decimal_context: tuple[int, str] = DEFAULT_CONTEXT  # the precision and rounding that its caller uses
    parameters: tuple[str, ...] = ()  # of a function, with those that hold no input since they are not read
    interface: Interface | None = None

    @property
    def ignored(self) -> frozenset[str]:
        """The inputs that the source never mentions, or only logs."""
        return frozenset(self.text.places if self.text else ())

    def inputs_in(self, roots: list[Term]) -> list[Input]:
        """Return the inputs that these terms read, in the program's order."""
        read = set(variables(roots))
        return [item for item in self.inputs if not read.isdisjoint(item.variables)]
