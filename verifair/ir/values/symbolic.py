"""Python values whose parts are terms, and how two of them merge where control flow joins."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from verifair.ir.terms.builder import Terms
from verifair.ir.terms.limits import MAX_UNFOLDED, TooLarge
from verifair.ir.terms.term import Term
from verifair.ir.values import boxed
from verifair.ir.values.boxed import Boxed


@dataclass(frozen=True, eq=False, slots=True)
class Atom:
    """One known object, taken whole: None, an enum member, a class, or a frontend's reference."""

    obj: Any


class Entry(NamedTuple):
    """An item that is in its container only where its guard holds."""

    guard: Term
    value: Value
    key: Value = Atom(None)


@dataclass(frozen=True, eq=False, slots=True)
class Items:
    """A list or tuple. Guarded entries let 40 conditional appends be 40 entries, not 2**40 lists."""

    cls: type
    entries: tuple[Entry, ...]

    @property
    def definite(self) -> bool:
        return all(entry.guard.is_const for entry in self.entries)


@dataclass(eq=False, slots=True)
class Table:
    """A dict, or a set as its keys. Entries with equal keys never hold together."""

    cls: type
    entries: tuple[Entry, ...]
    positions: dict[Hashable, tuple[int, ...]] | None = field(default=None, repr=False)  # a cache, by key


@dataclass(frozen=True, eq=False, slots=True)
class Record:
    """An instance of a class."""

    cls: type
    fields: Mapping[str, Value]


@dataclass(frozen=True, eq=False, slots=True)
class Choice:
    """Values of different shapes, such as an int or None. Exactly one guard holds wherever it is read."""

    alternatives: tuple[tuple[Term, Value], ...]


Value: TypeAlias = Term | Atom | Items | Table | Record | Boxed | Choice

NONE = Atom(None)
UNBOUND = Atom(object())  # a variable or field that has no value


@dataclass
class OpenKeys:
    """The key of an entry that stands for all that an input dict may have beyond its known keys."""

    name: str
    ask: Callable[[Any, bool], None]  # told of each key that is looked up, and whether it may be missing


def is_open(entry: Entry) -> bool:
    return isinstance(entry.key, Atom) and isinstance(entry.key.obj, OpenKeys)


def is_atom(value: Value, obj: object) -> bool:
    return isinstance(value, Atom) and value.obj is obj


def scalar_or_atom(terms: Terms, obj: Any) -> Value:
    return terms.const(obj) if type(obj) in (bool, int, float, str) else boxed.lifted(terms, obj) or Atom(obj)


def items(terms: Terms, cls: type, values: Iterable[Value]) -> Items:
    return Items(cls, tuple(Entry(terms.true, value) for value in values))


def present(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    """Drops the entries that are never there, so that a constant guard is always true."""
    return tuple(entry for entry in entries if entry.guard.value is not False)


def alternatives(terms: Terms, value: Value) -> tuple[tuple[Term, Value], ...]:
    return value.alternatives if isinstance(value, Choice) else ((terms.true, value),)


def is_scalar(value: Value) -> bool:
    options = [option for _, option in value.alternatives] if isinstance(value, Choice) else [value]
    return all(isinstance(option, Term | Atom) for option in options)


def is_constant(value: object, sort: type) -> TypeGuard[Term]:
    return isinstance(value, Term) and value.is_const and value.sort is sort


def is_unbound(terms: Terms, value: Value) -> Term:
    return holds_for(terms, value, lambda option: option is UNBOUND)


def holds_for(terms: Terms, value: Value, test: Callable[[Value], bool]) -> Term:
    """Where the value is one of the alternatives that pass the test."""
    options = alternatives(terms, value)
    passing = [guard for guard, option in options if test(option)]
    return terms.true if len(passing) == len(options) else terms.or_(*passing)


def one_of(terms: Terms, options: Iterable[tuple[Term, Value]]) -> Value:
    """The value that is each option under its guard. The guards exclude each other."""
    by_shape: dict[Hashable, tuple[Term, Value]] = {}
    for outer, option in options:
        for inner, value in alternatives(terms, option):
            guard, shape = terms.and_(outer, inner), _shape(value)
            if shape in by_shape:
                before, earlier = by_shape[shape]
                guard, value = terms.or_(before, guard), merge(terms, guard, value, earlier)
            by_shape[shape] = guard, value
    return _choice(list(by_shape.values()))


def _choice(options: list[tuple[Term, Value]]) -> Value:
    possible = [option for option in options if option[0].value is not False] or options[:1]
    return possible[0][1] if len(possible) == 1 else Choice(tuple(possible))


def _shape(value: Value) -> Hashable:
    """Values of one shape merge part by part; others stay apart in a `Choice`."""
    assert not isinstance(value, Choice)
    if isinstance(value, Term):
        return value.sort
    return id(value.obj) if isinstance(value, Atom) else (type(value), value.cls)


def merge(terms: Terms, condition: Term, then: Value, otherwise: Value) -> Value:
    """The value that is `then` where the condition holds, and `otherwise` elsewhere."""
    if then is otherwise or condition is terms.true:
        return then
    if condition is terms.false:
        return otherwise
    if isinstance(then, Term) and isinstance(otherwise, Term) and then.sort is otherwise.sort:
        return terms.ite(condition, then, otherwise)
    terms.tick()
    left, right = (
        {_shape(option): (guard, option) for guard, option in alternatives(terms, side)}
        for side in (then, otherwise)
    )
    options = []
    for shape in left | right:
        (guard, value), (other_guard, other) = (
            side.get(shape, (terms.false, None)) for side in (left, right)
        )
        both = _merge_alike(terms, condition, value, other) if value and other else value or other
        assert both is not None
        options.append((terms.ite(condition, guard, other_guard), both))
    return _choice(options)


def _merge_alike(terms: Terms, condition: Term, then: Value, otherwise: Any) -> Value:
    if then is otherwise or isinstance(then, Atom):
        return then
    if isinstance(then, Term):
        return terms.ite(condition, then, otherwise)
    if isinstance(then, Boxed):
        return boxed.merged(terms, condition, then, otherwise)
    if isinstance(then, Record):
        sides = then.fields, otherwise.fields
        names = {**sides[0], **sides[1]}
        if list(sides[0]) != list(sides[1]):
            terms.reordered.add(then.cls)
        merged = {
            name: one
            if (one := sides[0].get(name, UNBOUND)) is (other := sides[1].get(name, UNBOUND))
            else merge(terms, condition, one, other)
            for name in names
        }
        return Record(then.cls, merged)
    assert isinstance(then, Items | Table)
    return type(then)(then.cls, _merge_entries(terms, condition, then.entries, otherwise.entries))


def _merge_entries(
    terms: Terms, condition: Term, left: tuple[Entry, ...], right: tuple[Entry, ...]
) -> tuple[Entry, ...]:
    """Pairs entries up while their keys agree. Each side's order is kept, since iteration shows it."""
    merged = []
    for one, other in zip(left, right, strict=False):
        if one is other:
            merged.append(one)
        elif one.key is other.key:
            guard = terms.ite(condition, one.guard, other.guard)
            merged.append(Entry(guard, merge(terms, condition, one.value, other.value), one.key))
        else:
            break
    paired = len(merged)
    for side, rest in ((condition, left[paired:]), (terms.not_(condition), right[paired:])):
        merged += present(entry._replace(guard=terms.and_(side, entry.guard)) for entry in rest)
    return tuple(merged)


def parts(value: Value) -> list[Value]:
    """The values and guards directly inside a value."""
    if isinstance(value, Items | Table):
        return [part for entry in value.entries for part in entry]
    if isinstance(value, Record):
        return list(value.fields.values())
    if isinstance(value, Boxed):
        return list(value.terms)
    if isinstance(value, Choice):
        return [part for alternative in value.alternatives for part in alternative]
    return []


def walk(value: Value) -> list[Value]:
    """The value and all that is inside it, each once."""
    seen = {value: None}
    pending = [value]
    while pending:
        fresh = [part for part in dict.fromkeys(parts(pending.pop())) if part not in seen]
        seen.update(dict.fromkeys(fresh))
        pending += fresh
    return list(seen)


def checked_unfolded(value: Value) -> None:
    """CPython compares, hashes and prints a shared part once for each way to reach it."""
    sizes: dict[Value, int] = {}

    def size(part: Value) -> int:
        if isinstance(part, Term | Atom):
            return 1
        if part not in sizes:
            sizes[part] = sum(map(size, parts(part)))
        return sizes[part]

    if size(value) > MAX_UNFOLDED:
        raise TooLarge(f"builds a value of more than {MAX_UNFOLDED:,} parts")


def terms_in(value: Value) -> list[Term]:
    return [part for part in walk(value) if isinstance(part, Term)]


def is_same(left: Value, right: Value) -> bool:
    """Whether two values are built alike from the same terms."""
    if isinstance(left, Term) or type(left) is not type(right):
        return left is right
    alike = isinstance(left, Choice) or _shape(left) == _shape(right)
    alike = alike and list(getattr(left, "fields", ())) == list(getattr(right, "fields", ()))
    return alike and len(parts(left)) == len(parts(right)) and all(map(is_same, parts(left), parts(right)))


def map_parts(value: Value, change: Callable[[Value], Any]) -> Value:
    """A value of the same form, with each direct part changed."""
    if isinstance(value, Items | Table):
        return type(value)(value.cls, present(Entry(*map(change, entry)) for entry in value.entries))
    if isinstance(value, Record):
        return Record(value.cls, {name: change(part) for name, part in value.fields.items()})
    if isinstance(value, Boxed):
        return Boxed(value.cls, tuple(map(change, value.terms)), value.form)
    if isinstance(value, Choice):
        return _choice([(change(guard), change(option)) for guard, option in value.alternatives])
    return value


def replace_terms(value: Value, new: Mapping[Term, Term]) -> Value:
    done: dict[Value, Value] = {}

    def change(part: Value) -> Value:
        if part not in done:
            done[part] = new[part] if isinstance(part, Term) else map_parts(part, change)
        return done[part]

    return change(value)


class NotConstant(Exception):
    """The value depends on an input."""


def constant(value: Value) -> Any:
    """The Python object that a value is on every input."""
    if isinstance(value, Atom):
        return value.obj
    if isinstance(value, Term) and value.is_const:
        return value.value
    if isinstance(value, Boxed):
        return boxed.real_of(value, [constant(term) for term in value.terms])
    if isinstance(value, Items) and value.definite:
        build = getattr(value.cls, "_make", value.cls)
        return build([constant(entry.value) for entry in value.entries])
    raise NotConstant


def type_of(value: Value) -> type:
    assert not isinstance(value, Choice)
    if isinstance(value, Term):
        return value.sort
    return type(value.obj) if isinstance(value, Atom) else value.cls


def keyed_by_name(terms: Terms, fields: Mapping[str, Value]) -> Table:
    return Table(dict, tuple(Entry(terms.true, part, terms.const(name)) for name, part in fields.items()))
