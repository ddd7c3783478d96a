"""Reading and changing what lists, dicts and sets hold."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import NONE, Entry, Items, Table, Value, holds_for, is_atom, type_of
from verifair.runtime.errors import unsupported
from verifair.semantics import containers, operators
from verifair.semantics.equality import plain
from verifair.semantics.machine import Cell
from verifair.semantics.positions import hits
from verifair.semantics.pure import Pure, call_pure
from verifair_python.interpreter import overloads
from verifair_python.library.builtins import splitting, type_expressions
from verifair_python.library.numpy import scalars as numpy_scalars
from verifair_python.library.pandas import rows as pandas_rows
from verifair_python.objects import iteration
from verifair_python.objects.kinds import Array, Pieces, Visit, held

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter


def append(run: Interpreter, cell: Any, entries: tuple[Entry, ...]) -> None:
    content: Any = run.heap.read(cell)
    run.heap.write(cell, containers.joined(list, content.entries, entries))


def extend(run: Interpreter, cell: Cell, iterable: Value) -> None:
    def apply(source: Value) -> None:
        if iteration.is_lazy(run, source):  # it may read the list as it grows
            iteration.check_length_hint(run, source)
            iteration.feeder(run, source)(lambda item: append(run, cell, (Entry(run.terms.true, item),)))
        else:
            append(run, cell, iteration.collect(run, source))

    run.machine.cases(iterable, apply)


def item(run: Interpreter, container: Value, key: Value) -> Value:
    if type_expressions.is_type(container):
        return type_expressions.subscripted(run, container, key)
    if overloads.is_defined(run, container, "__getitem__"):
        return run.machine.cases(
            container,
            lambda option: overloads.called(run, option, "__getitem__", key) or item(run, option, key),
        )

    def apply(whole: Value) -> Value:
        if pieces := held(whole, Pieces):
            return splitting.item(run, pieces, key)
        if (
            (array := held(whole, Array))
            and array.dtype
            and not array.is_table
            and holds_for(run.terms, numpy_scalars.unwrapped(run, key), _is_integer) is run.terms.true
        ):
            return containers.item_at(
                run.machine, iteration.of_array(run, array), containers.as_index(run.machine, key)
            )
        is_dict = isinstance(whole, Table) and whole.cls is dict
        if not (isinstance(whole, Term) and whole.sort is str) or operators.is_text(key):
            run.guesses.used_as(whole, dict, operators.is_text(key))
        if is_dict:
            run.guesses.met(key, whole)
            run.probes.compared(key, whole)
        wanted = run.heap.key(numpy_scalars.as_key(run, key)) if is_dict else run.heap.content(key)
        return operators.subscript(run.machine, whole, wanted)

    return run.machine.cases(run.heap.content(container), apply)


def _is_integer(value: Value) -> bool:
    return isinstance(value, Term) and value.sort is int


def sliced(run: Interpreter, container: Value, bounds: list[Value]) -> Value:
    machine = run.machine

    def apply(chosen: list[Value]) -> Value:
        whole, *bounds = (plain(run.terms, value) for value in chosen)
        if not (isinstance(whole, Items) or operators.is_text(whole)):
            raise unsupported(f"slicing a `{type_of(whole).__name__}`")
        ends = [None if is_atom(bound, None) else containers.as_index(machine, bound) for bound in bounds]
        if isinstance(whole, Items):
            return run.heap.own(containers.sliced(machine, whole, *ends))
        raises = (ValueError,) if ends[2] else ()
        cut = Pure("slice" + "_by_step" * bool(raises), lambda text, *ends: text[slice(*ends)], str, raises)
        return call_pure(machine, cut, [whole, *(end or NONE for end in ends)])

    return machine.all_cases([run.heap.content(container), *bounds], apply)


def change_item(run: Interpreter, container: Value, key: Value, value: Value | None) -> None:
    """Stores the value under the key, or with None, deletes the key."""
    machine, heap = run.machine, run.heap

    def apply(target: Value) -> None:
        content, cell = plain(run.terms, heap.content(target)), held(target, Cell)
        if own := overloads.method(run, target, "__setitem__" if value else "__delitem__"):
            run.call(own, [key, value] if value else [key])
        elif cell and isinstance(content, Items):
            index = containers.as_index(machine, heap.content(key))
            if value is None:
                remove_at(run, cell, index)
            else:
                heap.write(cell, containers.with_item_at(machine, content, index, value))
        elif cell and isinstance(content, Table) and content.cls is dict:
            if value is None:
                machine.throw_if(run.terms.not_(discard(run, cell, key)), KeyError)
            else:
                stored = pandas_rows.as_stored(run, target, value)
                heap.write(cell, containers.with_key(machine, content, heap.key(key), stored))
        else:
            operators.mismatch(
                machine, "changing an item", lambda sample: operator.setitem(sample, 0, 0), content
            )

    machine.cases(container, apply)


def remove_at(run: Interpreter, cell: Cell, index: Term) -> None:
    content: Any = run.heap.read(cell)
    found = hits(run.terms, content.entries, containers.checked_index(run.machine, content, index))
    run.heap.write(cell, containers.without(run.machine, content, dict(enumerate(found))))


def discard(run: Interpreter, cell: Cell, key: Value) -> Term:
    """Removes the key from a dict or set, and tells where it was there."""
    table: Any = run.heap.read(cell)
    containers.lookup(run.machine, table, run.heap.key(key))  # an input then learns of the key
    found = containers.matches(run.machine, table, run.heap.key(key))
    run.heap.removals[cell] = run.heap.removals.get(cell, 0) + 1
    run.heap.write(cell, containers.without(run.machine, table, found))
    return run.terms.or_(*found.values())


def dict_entries(run: Interpreter, value: Value) -> tuple[Entry, ...]:
    def apply(content: Value) -> Value:
        if not (isinstance(content, Table) and content.cls is dict):
            raise unsupported(f"a `{type_of(content).__name__}` in place of a dict")
        return content

    table = run.machine.cases(run.heap.content(value), apply)
    assert isinstance(table, Table)
    return table.entries


def set_of(run: Interpreter, cls: type, entries: Iterable[Entry]) -> Table:
    def member(entry: Entry) -> Entry:
        if isinstance(entry.value, Term):
            return Entry(entry.guard, NONE, entry.value)
        return Entry(entry.guard, NONE, run.machine.branch(entry.guard, lambda: run.heap.key(entry.value)))

    return containers.updated(run.machine, Table(cls, ()), map(member, entries))


def table_from(run: Interpreter, cls: type, feed: Callable[[Visit], None]) -> Table:
    """A dict from pairs or a set from members, each stored before the next is computed."""
    cell = run.machine.new_cell(Table(cls, ()))

    def visit(item: Value) -> None:
        key, value = iteration.unpack(run, item, 2) if cls is dict else (item, NONE)
        key = run.heap.key(key)
        assert isinstance(cell.value, Table)
        run.machine.write(cell, containers.with_key(run.machine, cell.value, key, value))

    feed(visit)
    assert isinstance(cell.value, Table)
    return cell.value
