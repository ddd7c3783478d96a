"""Records the random draws of a population, so that one call in its source is one draw for everybody."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from verifair.ir.program.distributions import Distribution
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Atom, Choice, Value, one_of
from verifair.runtime.errors import Span, unsupported
from verifair.semantics.machine import Cell, Machine
from verifair_python.objects.kinds import BoundMethod, held


class Draws:
    """The distribution of each variable drawn so far, and the call stacks at which they were drawn."""

    def __init__(self, machine: Machine) -> None:
        self.laws: dict[Term, Distribution] = {}
        self._machine = machine
        self._calls: list[tuple[Span, ...]] = []
        self._places: dict[object, Cell] = {}  # how many draws the current path has seen there
        self._made: Counter[object] = Counter()

    @property
    def count(self) -> int:
        return self._made.total()

    @contextlib.contextmanager
    def inside(self, call: tuple[Span, ...]) -> Iterator[None]:
        """Put a call on the stack that identifies the place of a draw."""
        self._calls.append(call)
        try:
            yield
        finally:
            self._calls.pop()

    def add(self) -> None:
        """Count a draw at the current call stack.

        It is refused if this path has not seen the last draw there. The machine is then running another case
        of the same call, and one draw in the source would become several.
        """
        terms = self._machine.terms
        place = tuple(self._calls)
        seen = self._places.setdefault(place, Cell(terms.const(0)))
        assert isinstance(seen.value, Term)
        if seen.value.range.hi < self._made[place]:
            hint = "look up its parameters first, and then draw once"
            raise unsupported("a draw in a call whose step or property depends on another draw", hint)
        self._made[place] += 1
        self._machine.write(seen, terms.const(self._made[place]))


def as_one_call(terms: Terms, function: Value) -> Value:
    """Return the callee with alternatives that are one method of several objects merged into one.

    The call then runs once, on a choice of receivers, so a draw inside it happens once.
    """
    if not isinstance(function, Choice):
        return function
    alike: dict[object, list[tuple[Term, Value]]] = {}
    for guard, option in function.alternatives:
        method = held(option, BoundMethod)
        alike.setdefault(id(held(method.function)) if method else option, []).append((guard, option))

    def joined(options: list[tuple[Term, Value]]) -> Value:
        if len(options) == 1:
            return options[0][1]
        receivers = one_of(terms, [(guard, held(option).receiver) for guard, option in options])
        return Atom(BoundMethod(held(options[0][1]).function, receivers))

    return one_of(
        terms, [(terms.or_(*(guard for guard, _ in each)), joined(each)) for each in alike.values()]
    )
