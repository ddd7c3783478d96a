"""What a translation shows of the values that the code expects, beyond those of the domains.

Code that tests an input for None, NaN, a spelling such as "NA" or another type expects to get that value,
whatever its annotation says. Such values join the wider reading of the inputs. This also records which code
was never reached, since a guess may be all that keeps it out of reach.
"""

from __future__ import annotations

import ast
import contextlib
import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from verifair.ir.boxed import is_numpy
from verifair.ir.domains import PLAIN, Domain, listing
from verifair.ir.inputs import Input
from verifair.ir.semantics.machine import Cell, Machine
from verifair.ir.term import Term, variables
from verifair.ir.values import Items, Table, Value, is_atom, terms_in
from verifair_python.runtime import Column, Scope, held

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter
    from verifair_python.library import Model

_MISSING = {"", "-", ".", "?", "na", "n/a", "nan", "none", "null", "missing", "unknown"}
_BRANCHING = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.Match, ast.While, ast.For)
_MAX_MEMBERS = 500  # of a container that an input is looked for in


class Probes:
    """It lasts from one attempt at a translation to the next, so that what was found stays known."""

    def __init__(self) -> None:
        self.machine: Machine | None = None
        self.tested: dict[str, Domain] = defaultdict(lambda: Domain(()))  # values that the code tests for
        self.types: dict[str, set[type]] = defaultdict(set)  # classes that `isinstance` asks about
        self.inspected: set[str] = set()  # inputs whose type is asked for in any way
        self.containers: dict[object, str] = {}  # lists and guessed rows among the inputs, by their cells
        self.visited: dict[ast.AST, Scope] = {}
        # For a branch as it was first reached: the tests that lead to it, and the values of its names.
        self.surroundings: dict[ast.AST, tuple[list[Term], dict[str, Value]]] = {}
        self.read_in_try: dict[ast.ExceptHandler, set[str]] = defaultdict(set)
        self.needs_single_values = False  # whether the truth of a Series or data frame is taken
        self._owners: dict[Term, str] = {}
        self._open_handlers: list[ast.ExceptHandler] = []

    def start(self, inputs: Sequence[Input]) -> None:
        """Begin to watch one translation, on these inputs."""
        self._owners = {variable: item.name for item in inputs for variable in item.variables}
        self.visited, self.surroundings, self.containers = {}, {}, {}
        self.needs_single_values = False

    def visit(self, node: ast.AST, scope: Scope) -> None:
        if node in self.visited or not self._owners:
            return
        self.visited[node] = scope
        if isinstance(node, _BRANCHING) and self.machine:
            self.surroundings[node] = self.machine.conditions, _values_of_names(node, scope)

    def saw(self, value: Value) -> None:
        """An expression has this value."""
        for handler in self._open_handlers:
            self.read_in_try[handler].update(self._inputs_that_are(value))

    @contextlib.contextmanager
    def trying(self, handlers: list[ast.ExceptHandler]) -> Iterator[None]:
        before, self._open_handlers = self._open_handlers, [*self._open_handlers, *handlers]
        try:
            yield
        finally:
            self._open_handlers = before

    def expect(self, names: Collection[str], *values: object) -> None:
        for name in names:
            self.tested[name] |= listing(values)

    def asked_about(self, value: Value, *special: object) -> None:
        """The code asks whether the value is NaN, say. Any input under the value could make it so."""
        value = column.cell if (column := held(value, Column)) else value
        floats = [each for each in special if isinstance(each, float)]
        self.expect({self._owners[v] for v in variables(terms_in(value)) if v in self._owners}, *floats)
        self.expect(self._inputs_that_are(value), *special)

    def asked_type(self, value: Value, classes: Collection[type]) -> None:
        """The code asks for the type of the value, or whether it is one of the classes."""
        names = {*self._inputs_that_are(value), *filter(None, [self.containers.get(held(value, Cell))])}
        self.inspected |= names
        for name in names:
            self.types[name].update(cls for cls in classes if cls in PLAIN)
        if type(None) in classes:
            self.expect(names, None)

    def compared(self, left: Value, right: Value) -> None:
        """The two are compared, or the left one is looked for in the right one."""
        if left is right:  # as in `x != x`
            self.asked_about(left, float("nan"))
        for one, other in ((left, right), (right, left)):
            if names := self._inputs_that_are(one):
                self.expect(names, *_special_constants(other))

    def _inputs_that_are(self, value: Value) -> set[str]:
        if isinstance(value, Term):
            return {self._owners[value]} if value in self._owners else set()
        value = column.cell if (column := held(value, Column)) else value
        options = [option for _, option in getattr(value, "alternatives", [(None, value)])]
        bare = (option.terms[0] if is_numpy(option) else option for option in options)
        return {
            self._owners[option] for option in bare if isinstance(option, Term) and option in self._owners
        }


def _special_constants(value: Value) -> Iterator[Any]:
    """Yield the constants that stand for a missing or infinite value, in a value or among its members."""
    members = [value]
    if isinstance(value, Items | Table):
        members = [e.key if isinstance(value, Table) else e.value for e in value.entries[:_MAX_MEMBERS]]
    for member in members:
        if is_atom(member, None):
            yield None
        elif isinstance(member, Term) and member.is_const:
            constant: Any = member.value
            if constant.strip().lower() in _MISSING if member.sort is str else constant != constant:
                yield constant


def _values_of_names(node: ast.AST, scope: Scope) -> dict[str, Value]:
    names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    values: dict[str, Value] = {}
    current: Scope | None = scope
    while current is not None:
        values = {name: current.cells[name].value for name in names & current.cells.keys()} | values
        current = current.parent
    return values


def probing(model: Model, *special: object) -> Model:
    """Return the model of a function such as `isnan`, which tests its argument for the special values."""

    @functools.wraps(model)
    def call(run: Interpreter, value: Value, /) -> Value | None:
        run.probes.asked_about(value, *special)
        return model(run, value)

    return call
