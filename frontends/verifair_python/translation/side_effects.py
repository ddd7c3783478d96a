"""Records what a call reveals besides its result: changed arguments, and the attributes of an exception.

A function that sets `application.rate = 5 if gender == "F" else 4` and returns None has the same result for
everybody. Neither kind of effect is compared, so one that depends on the secret must block a proof.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from verifair.frontend.protocol import LoadContext
from verifair.ir.program.inputs import Input
from verifair.ir.program.program import Behavior, SideEffect
from verifair.ir.terms.term import Term, variables
from verifair.ir.values.symbolic import Items, Record, SymbolicDict, Value, is_atom, is_same, walk
from verifair.runtime.notes import Reason
from verifair.semantics.boxed_types import unboxed
from verifair.semantics.machine import Cell
from verifair_python.objects.handlers import handler_of
from verifair_python.objects.kinds import SharedCell, held
from verifair_python.objects.unknown_texts import UnknownTexts
from verifair_python.translation.key_order import order_of_keys


class SideEffects:
    """Collects the side effects of one translation."""

    def __init__(self) -> None:
        self.texts = UnknownTexts()
        self.guards_of_defaults: list[Term] = []  # see `missing_keys`
        self._written: dict[Term, None] = {}
        self._written_parts: list[Value] = []
        self._before: dict[Cell | Value, dict[object, tuple[Value, ...]]] = {}
        self._hidden: set[Term] = set()
        self._given: set[Term] = set()  # the variables in the arguments
        self._normalized: list[
            tuple[list[Term], set[Term]]
        ] = []  # with the variables that each must not read
        # Each exception that a `raise` makes, with the tests that lead to it.
        self.raised: list[tuple[Record, list[Term]]] = []

    @contextlib.contextmanager
    def watching(self, arguments: list[Value], secrets: Collection[Input]) -> Iterator[None]:
        """Record what the code inside the block writes into the arguments.

        Overwriting a field that held the secret does not count, since code often normalizes it in place. It
        does count if the new value reads another input, as a score does.
        """
        cells = _cells(arguments)
        tables = [each for value in (*arguments, *(cell.value for cell in cells)) for each in walk(value)]
        self._before = {each: parts for each in (*cells, *tables) if (parts := _parts_of(each)) is not None}
        self._hidden = {variable for secret in secrets for variable in secret.variables}
        held_before = [part for parts in self._before.values() for each in parts.values() for part in each]
        self._given = set(variables(_terms([*arguments, *held_before])))
        yield
        changed = [part for each in self._before for new in self._changes(each).values() for part in new]
        fresh = [cell.value for cell in _cells(changed) if cell not in self._before]
        self._written |= dict.fromkeys(_terms([*changed, *fresh]))
        self._written_parts += _all_parts([*changed, *fresh])

    def _changes(self, holder: Cell | Value) -> dict[object, tuple[Value, ...]]:
        old, changes = self._before[holder], {}
        for key, new in (_parts_of(holder) or {}).items():
            if not _are_same(new, old.get(key)):
                own, written = _terms(old.get(key, ())), _terms(new)
                others = self._given.difference(variables(own))
                if self._hidden.isdisjoint(own) or not others.isdisjoint(variables(written)):
                    changes[key] = new
                else:
                    self._normalized.append((written, others))
        return changes

    def take_changed_frame(self, arguments: Mapping[str, Value]) -> tuple[str, list[object]] | None:
        """Return the one frame among the arguments that has changed so far, with the keys of those columns.

        The caller makes these the result, so they no longer count as a side effect.
        """
        found = {
            name: keys
            for name, each in arguments.items()
            if each in self._before
            and handler_of(each).contents(each) is None
            and (keys := [key for key in self._changes(each) if key is not None])  # None is for its rows
        }
        if len(found) != 1:
            return None
        ((name, keys),) = found.items()
        del self._before[arguments[name]]
        return name, list(keys)

    def trace_written(self, with_sources: Callable[[Iterable[Term]], list[Term]]) -> None:
        """Add what the written terms stand for, such as the cells that go into a column's mean."""
        for written, others in self._normalized:
            if not others.isdisjoint(variables(with_sources(written))):
                self._written |= dict.fromkeys(written)
        self._written = dict.fromkeys(with_sources(self._written))

    def found(
        self, behavior: Behavior, secrets: Collection[Term], context: LoadContext
    ) -> tuple[SideEffect, ...]:
        """Return the effects that could depend on an input, each with the reason to give if on a secret."""
        written = Reason(
            "changed-argument",
            "the function writes into its argument something that may depend on the secret;"
            " return that too, or add --outcome result to compare only what it returns",
        )
        in_texts = self.texts.behind(self._written_parts)
        effects = [SideEffect((*self._written, *in_texts), written, is_of_an_exception=False)]
        effects.append(order_of_keys(behavior.result, secrets, context))
        missing = Reason(
            "not-compared",
            "what a dict gives for a key that it lacks may depend on the secret, and is not compared;"
            " return `dict(table)`, or add --outcome result if callers read only the keys that it has",
        )
        effects.append(SideEffect(tuple(self.guards_of_defaults), missing, is_of_an_exception=False))
        by_class = defaultdict(list)
        for record, conditions in self.raised:
            if record.cls in behavior.exceptions:
                attributes = {key: tuple(walk(part)) for key, part in record.fields.items() if key != "args"}
                by_class[record.cls].append((attributes, conditions))
        # An exception's constants are kept, since those of another target may differ from them.
        raised = (_of_exception(cls, raises, self.texts) for cls, raises in by_class.items())
        return (*(effect for effect in effects if effect.terms), *raised)


def _of_exception(
    cls: type, raises: list[tuple[dict[str, tuple[Value, ...]], list[Term]]], texts: UnknownTexts
) -> SideEffect:
    """Return the effect of the attributes of one class, given those of each `raise` with its conditions."""
    parts = [part for each, _ in raises for values in each.values() for part in values]
    terms = [part for part in parts if isinstance(part, Term)] + texts.behind(parts)
    outlines = [{key: list(map(_outline, values)) for key, values in each.items()} for each, _ in raises]
    are_alike = all(outline == outlines[0] for outline in outlines)
    if not are_alike:
        terms += [condition for _, conditions in raises for condition in conditions]
    what = "the exit status" if cls is SystemExit else f"the attributes of a {cls.__name__}"
    reason = Reason(
        "exception-attributes",
        f"{what} may depend on the secret, and only the class of an exception is compared;"
        " return a result in place of raising, or add --ignore-exceptions",
    )
    is_plain = all(isinstance(part, Term | Items) or is_atom(part, None) for part in parts)
    constant = (cls.__qualname__, outlines[0]) if are_alike and is_plain and not variables(terms) else None
    return SideEffect(tuple(terms), reason, True, constant)


def _outline(part: Value) -> object:
    """Return what tells one part of a value from another, without the parts inside it."""
    if isinstance(part, Items) and part.definite:
        return part.cls, tuple(entry.value for entry in part.entries)
    return part


def _cells(values: Iterable[Value]) -> list[Cell]:
    """Return the objects that can be reached from the values, other than those of a module."""
    found: dict[Cell, None] = {}
    pending = list(values)
    while pending:
        for part in walk(pending.pop()):
            if (cell := held(part, Cell)) and not isinstance(cell, SharedCell) and cell not in found:
                found[cell] = None
                pending.append(cell.value)
    return list(found)


def _parts_of(holder: Cell | Value) -> dict[object, tuple[Value, ...]] | None:
    return _parts(holder.value) if isinstance(holder, Cell) else handler_of(holder).mutable_parts(holder)


def _are_same(new: tuple[Value, ...], old: tuple[Value, ...] | None) -> bool:
    """Return whether the parts are the same. A row's NumPy numbers may have become Python's."""
    return old is not None and (new == old or all(map(is_same, map(unboxed, new), map(unboxed, old))))


def _parts(content: Value) -> dict[object, tuple[Value, ...]]:
    """Return what an object holds, by attribute, key or position."""
    if isinstance(content, Record):
        return {name: (part,) for name, part in content.fields.items()}
    if isinstance(content, SymbolicDict):
        return {(entry.key, position): entry for position, entry in enumerate(content.entries)}
    return dict(enumerate(content.entries)) if isinstance(content, Items) else {}


def _all_parts(values: Iterable[Value]) -> list[Value]:
    """Return the values and all that is in them, with the cells of columns and frames."""
    parts = [part for value in values for part in walk(value)]
    columns = [cell for part in parts if (cell := handler_of(part).contents(part))]
    tables = [handler_of(part).mutable_parts(part) or {} for part in parts]
    columns += [each for table in tables for column in table.values() for each in column]
    return parts + [part for cell in columns for part in walk(cell)]


def _terms(values: Iterable[Value]) -> list[Term]:
    return [part for part in _all_parts(values) if isinstance(part, Term)]
