"""Operators on values that may be references: reads the heap, applies the operator, and stores the result."""

from __future__ import annotations

import ast
import datetime
import enum
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from verifair.errors import unsupported
from verifair.ir.semantics import containers, operators
from verifair.ir.semantics.equality import plain
from verifair.ir.semantics.machine import Cell
from verifair.ir.semantics.positions import hits
from verifair.ir.semantics.pure import Pure, call_pure
from verifair.ir.term import Term
from verifair.ir.values import NONE, Entry, Items, Record, Table, Value, holds_for, is_atom, type_of
from verifair_python import classes, iteration, special
from verifair_python.library import calendar, declarations, formatting, numpy_scalars, splitting
from verifair_python.runtime import Array, IntegerRange, Iterator, Pieces, View, Visit, held

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter

Operation = Callable[["Interpreter", str, Value, Value], Value]

SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.MatMult: "@",
    ast.USub: "-",
    ast.UAdd: "+",
    ast.Invert: "~",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}


def unary(run: Interpreter, symbol: str, operand: Value) -> Value:
    if special.classes_among(run, operand) or numpy_scalars.is_among(run, operand):
        return run.machine.cases(
            operand,
            lambda option: (
                special.called(run, option, special.UNARY[symbol]) or numpy_scalars.unary(run, symbol, option)
            ),
        )
    return operators.unary(run.machine, symbol, run.heap.content(operand))


def binary(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    heap = run.heap
    if symbol == "%" and operators.is_text(left):
        return formatting.interpolated(run, left, right)
    if not (isinstance(left, Term) and isinstance(right, Term)):
        if numpy_scalars.is_among(run, left, right):
            return numpy_scalars.binary(run, symbol, left, right)
        if special.classes_among(run, left, right):
            return _on_instances(run, symbol, left, right, special.binary, binary)
        if symbol == "|" and (declarations.is_type(left) or declarations.is_type(right)):
            return declarations.type_expression(run, operators.BINARY["|"], left, right)
        if symbol == "-" and held(left, datetime.datetime):
            return run.machine.cases(right, lambda start: calendar.elapsed(run, held(left), start))
        if symbol == "+" and formatting.may_be_unknown(run, left, right):
            return formatting.concatenated(run, [left, right])
    if symbol != "*" or not any(map(operators.is_text, (left, right))):
        run.guesses.met(left, right)
    return heap.own(operators.binary(run.machine, symbol, heap.content(left), heap.content(right)))


def _on_instances(
    run: Interpreter, symbol: str, left: Value, right: Value, own: Operation, usual: Operation
) -> Value:
    return run.machine.all_cases(
        [left, right], lambda pair: (own if special.classes_among(run, *pair) else usual)(run, symbol, *pair)
    )


def in_place(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    """`left += right`, which changes a list, dict or set for all who share it."""

    def apply(target: Value) -> Value:
        cell = held(target, Cell)
        content = run.heap.content(target)
        if isinstance(content, Record):
            return special.in_place(run, symbol, target, right)
        if not (cell and isinstance(content, Items | Table)):
            return binary(run, symbol, target, right)
        if symbol == "+" and isinstance(content, Items):
            if special.is_defined(run, right, "__radd__"):  # which Python tries first
                raise unsupported("`+=` on a list, with an instance that has `__radd__`", "use `extend`")
            extend(run, cell, right)
        elif symbol == "|" and content.cls is dict:
            assert isinstance(content, Table)
            run.heap.write(cell, containers.updated(run.machine, content, dict_entries(run, right)))
        else:
            run.heap.write(cell, operators.binary(run.machine, symbol, content, run.heap.content(right)))
        return target

    return run.machine.cases(left, apply)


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


def keyed(run: Interpreter, key: Value, item: Value) -> Value:
    """What `key=` makes of an item. It may be None for some inputs only."""
    return run.machine.cases(
        key, lambda function: item if is_atom(function, None) else run.call(function, [item])
    )


def compare(run: Interpreter, symbol: str, left: Value, right: Value) -> Term:
    """The truth of a comparison."""
    return run.truth(rich_compare(run, symbol, left, right))


def rich_compare(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    if symbol in ("is", "is not"):
        if (formatting.may_be_unknown(run, left) and formatting.may_be_text(run, right)) or (
            formatting.may_be_unknown(run, right) and formatting.may_be_text(run, left)
        ):
            raise unsupported("`is` between two strings", "compare with `==`")
        if all(holds_for(run.terms, side, run.heap.is_view) is not run.terms.false for side in (left, right)):
            raise unsupported("`is` between two `__dict__`s or read-only mappings")
        holds = operators.identical(run.machine, left, right)
        if holds is run.terms.false and (is_atom(left, None) or is_atom(right, None)):
            run.guesses.compared_with_none(right if is_atom(left, None) else left)
    elif symbol in ("in", "not in"):
        left = numpy_scalars.as_key(run, left)
        holds = operators.as_term(run.machine.cases(right, lambda container: _contains(run, container, left)))
    elif numpy_scalars.is_among(run, left, right):
        return numpy_scalars.compare(run, symbol, left, right)
    elif any(
        symbol not in ("==", "!=") or classes.own_operators(cls) & {"__eq__", "__ne__"}
        for cls in special.classes_among(run, left, right)
    ):
        return _on_instances(run, symbol, left, right, special.compare, rich_compare)
    else:
        run.guesses.met(left, right)
        return operators.compare(run.machine, symbol, run.heap.snapshot(left), run.heap.snapshot(right))
    return run.terms.not_(holds) if "not" in symbol else holds


def _contains(run: Interpreter, container: Value, wanted: Value) -> Value:
    machine, heap = run.machine, run.heap
    if own := special.called(run, container, "__contains__", wanted):
        return run.truth(own)
    if pieces := held(container, Pieces):
        return splitting.has(run, pieces, wanted)
    if steps := held(container, IntegerRange):
        return operators.on_each(machine, wanted, lambda number: iteration.in_range(run, steps, number))
    if members := held(container, enum.EnumType):
        if holds_for(run.terms, wanted, lambda option: not held(option, enum.Enum)) is not run.terms.false:
            raise unsupported(
                "looking for a plain value in an enum, which differs between versions of Python,"
            )
        return holds_for(run.terms, wanted, lambda option: held(option, members) is not None)
    if view := held(container, View):
        if view.part == "items":
            raise unsupported("`in` on a dict's items")
        container = (
            heap.read(view.table) if view.part == "keys" else Items(tuple, iteration.collect(run, container))
        )
    elif held(container, Iterator):
        raise unsupported("`in` on an iterator", "make it a list")
    run.guesses.used_as(container, str if operators.is_text(wanted) else list)
    run.guesses.met(wanted, content := heap.content(container))
    if isinstance(content, Table):
        return containers.lookup(machine, content, heap.key(wanted), may_miss=True)[0]
    return operators.contains(machine, heap.snapshot(container), heap.snapshot(wanted))


def item(run: Interpreter, container: Value, key: Value) -> Value:
    if declarations.is_type(container):
        return declarations.subscripted(run, container, key)
    if special.is_defined(run, container, "__getitem__"):
        return run.machine.cases(
            container,
            lambda option: special.called(run, option, "__getitem__", key) or item(run, option, key),
        )
    key = numpy_scalars.as_key(run, key)

    def apply(whole: Value) -> Value:
        if pieces := held(whole, Pieces):
            return splitting.item(run, pieces, key)
        if (
            (array := held(whole, Array))
            and array.dtype
            and not array.is_table
            and isinstance(key, Term)
            and key.sort is int
        ):
            return containers.item_at(
                run.machine, iteration.of_array(run, array), containers.as_index(run.machine, key)
            )
        is_dict = isinstance(whole, Table) and whole.cls is dict
        if not (isinstance(whole, Term) and whole.sort is str) or operators.is_text(key):
            run.guesses.used_as(whole, dict, operators.is_text(key))
        if is_dict:
            run.guesses.met(key, whole)
        return operators.subscript(
            run.machine, whole, run.heap.key(key) if is_dict else run.heap.content(key)
        )

    return run.machine.cases(run.heap.content(container), apply)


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
        if own := special.method(run, target, "__setitem__" if value else "__delitem__"):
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
                heap.write(cell, containers.with_key(machine, content, heap.key(key), value))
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
