"""Describes how a function is called, and in which containers it returns its outcome."""

import collections.abc
import itertools
from collections.abc import Iterator, Mapping

from verifair.calling.contract import Contract, Leaf, OptionalShape, RecordShape, RowForm, Shape
from verifair.ir.program.interface import Container, Interface, Positions, Ways
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Items, Record, SymbolicDict, Value, options_of
from verifair_python.objects.handlers import handler_of
from verifair_python.objects.heap import Heap

KIND = "python"
WHOLE = "the result"
_COLUMNS = {"": "", "ndarray": "an array in ", "Series": "a Series in "}


def function_interface(contract: Contract, is_async: bool) -> Interface:
    """Return the interface of a function that is simply called. The name of a record's parameter is free."""
    places = {
        name: [f"the keyword `{name}`" if isinstance(shape, Leaf) else ""]
        for name, shape in contract.shapes.items()
    }
    unnamed = contract.in_order[: contract.positional]
    for name in contract.in_order:
        if isinstance(contract.shapes.get(name), Leaf):
            places[name] = [*(() if name in unnamed else places[name]), "the value at its position"]
    inputs = input_ways(contract, places)
    positions = {"": _positions(contract.in_order, contract.shapes)}
    for record in (part for part in contract.parts() if isinstance(part, RecordShape)):
        if names := getattr(record.cls, "__match_args__", ()):
            positions[record.name] = _positions(names, record.fields)
    return Interface(KIND, frozenset(["`await`" if is_async else "a plain call"]), inputs, positions)


def _positions(names: tuple[str, ...], shapes: Mapping[str, Shape]) -> Positions:
    required = itertools.takewhile(lambda name: name in shapes and not shapes[name].has_default, names)
    return Positions(names, len(list(required)), tuple(name for name in shapes if name not in names))


def input_ways(contract: Contract, places: Mapping[str, list[str]]) -> dict[str, Ways]:
    """Return where a caller may put each input, given the places of the contract's own parts."""
    return {
        name: frozenset(ways)
        for part in places.keys() & contract.shapes.keys()
        for name, ways in _ways(contract.shapes[part], places[part])
    }


def _ways(shape: Shape, places: list[str]) -> Iterator[tuple[str, list[str]]]:
    if isinstance(shape, Leaf):
        yield shape.name, [_COLUMNS[shape.column_type] + place for place in places]
    elif isinstance(shape, OptionalShape):
        yield from _ways(shape.shape, places)
    elif isinstance(shape, RecordShape):
        for key, part in shape.fields.items():
            yield from _ways(part, [_field(shape, key, place) for place in places])
    else:
        kinds = ["a sequence", *(["an iterator"] if collections.abc.Iterator in shape.classes else [])]
        for number, item in enumerate(shape.items):
            yield from _ways(
                item, [_within(f"item {number} of {kind}", at) for kind in kinds for at in places]
            )


def _field(record: RecordShape, key: object, place: str) -> str:
    if record.form is RowForm.FRAME:
        return _within(f"the column {key!r} of a data frame", place)
    if record.form is not RowForm.PLAIN:
        return _within(f"the entry {key!r} of a Series", place)
    if record.cls is dict:
        return f"the key {key!r} in {place or 'a dict'}"
    return _within(f"item {key} of a sequence" if record.cls is tuple else f"the attribute {key!r}", place)


def _within(part: str, place: str) -> str:
    return f"{part} in {place}" if place else part


def add_containers(found: dict[str, frozenset[Container]], heap: Heap, result: Value) -> None:
    """Add the libraries' containers in a result, of which the outcome shows only the plain contents."""
    pending, seen = [(WHOLE, result)], set[tuple[str, Value]]()
    while pending:
        place, value = pending.pop()
        # A reference can be a container too: that of a `defaultdict` leads to a plain dict.
        for option in (each for each in options_of(value, heap.content(value)) if (place, each) not in seen):
            seen.add((place, option))
            if container := handler_of(option).container(option):
                found[place] = found.get(place, frozenset()) | {container}
            else:
                inner = "result" if place == WHOLE else place
                pending += [(inner + step, part) for step, part in _parts(option)]


def _parts(value: Value) -> Iterator[tuple[str, Value]]:
    if isinstance(value, Record):
        yield from ((f".{name}", part) for name, part in value.fields.items())
    elif isinstance(value, Items):
        yield from ((f"[{number}]", entry.value) for number, entry in enumerate(value.entries))
    elif isinstance(value, SymbolicDict):
        for _, part, key in value.entries:
            yield f"[{key.value!r}]" if isinstance(key, Term) and key.is_const else "[...]", part
