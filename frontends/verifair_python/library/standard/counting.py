"""Models of `collections.defaultdict` and `Counter`: dicts that have an answer for a missing key."""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from verifair.ir.program.interface import Container
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import NONE, Atom, Entry, Items, SymbolicDict, Value, is_atom, walk
from verifair.runtime.errors import unsupported
from verifair.semantics import containers
from verifair.semantics.machine import Cell
from verifair_python.library.builtins.iterables import dict_from
from verifair_python.objects import contents, iteration
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.heap import Heap
from verifair_python.objects.kinds import BuiltinMethod, Foreign, ModeledMethod, SharedCell, held
from verifair_python.objects.registry import call_method, models
from verifair_python.objects.run import Run

_AS_FOR_A_DICT = ("get", "keys", "values", "items", "setdefault", "clear")
_EMPTY = Items(tuple, ())


class _Fresh(Cell):
    """A `defaultdict` or `Counter` that the run has made. A `Counter` has no factory."""

    __slots__ = ("factory",)
    factory: Value | None


class _Shared(SharedCell):
    """One that outlives the run."""

    __slots__ = ("factory",)
    factory: Value | None


@dataclass
class _LookupTable(Foreign):
    """A `defaultdict` that outlives the call. Reading a missing key adds it, so nothing else is offered.

    Its factory can change nothing that outlives the call, so a key has the same value whoever asked first.
    """

    table: _Shared


_LookupTable.__name__ = "module-level defaultdict"  # the name that messages show


def _new(run: Run, factory: Value | None, content: Value) -> Atom:
    run.machine.write(cell := _Fresh(), content)
    cell.factory = factory
    return Atom(cell)


@models(defaultdict)
def _defaultdict(run: Run, factory: Value, source: Value = _EMPTY, /, **named: Value) -> Value:
    if run.truth(run.call(Atom(callable), [factory])) is not run.terms.true:
        raise unsupported("a `defaultdict` without a function as its factory", "use a plain dict")
    return _new(run, factory, dict_from(run, source, **named))


@models(Counter)
def _counter(run: Run, source: Value = _EMPTY, /, **named: Value) -> Value:
    content = run.heap.content(source)
    if isinstance(content, SymbolicDict) and content.cls is dict:
        counter = _new(run, None, dict_from(run, source))
    else:
        _count(run, source, counter=(counter := _new(run, None, SymbolicDict(dict, ()))))
    if named:
        _count(run, run.heap.new(dict_from(run, **named)), counter=counter)
    return counter


def _count(run: Run, source: Value, /, *, counter: Value) -> None:
    """Do what `counter.update(source)` does."""

    def add(key: Value, count: Value) -> None:
        if not (isinstance(count, Term) and count.sort in (int, float)) or count is run.terms.const(-0.0):
            raise unsupported("a count that is not a number")
        run.set_item(counter, key, run.binary("+", count, run.get_item(counter, key)))

    def apply(option: Value) -> None:
        content = run.heap.content(option)
        if isinstance(content, SymbolicDict) and content.cls is dict:
            containers.check_closed(content)
            for guard, count, key in content.entries:
                run.machine.when(guard, functools.partial(add, key, count))
        elif not is_atom(option, None):
            iteration.feeder(run, option)(lambda key: add(key, run.terms.const(1)))

    run.machine.cases(source, apply)


def _most_common(run: Run, n: Value = NONE, *, counter: Atom) -> Value:
    pairs = call_method(run, BuiltinMethod(counter, dict, "items"), [], {})
    key = Atom(ModeledMethod("a count", lambda run, pair: run.get_item(pair, run.terms.const(1))))
    ranked: Any = run.heap.content(run.call(Atom(sorted), [pairs], {"key": key, "reverse": run.terms.true}))
    if not is_atom(n, None):
        count = containers.as_index(run.machine, n)
        stop = run.terms.ite(run.terms.lt(count, 0), run.terms.const(0), count)
        ranked = containers.sliced(run.machine, ranked, None, stop)
    return run.heap.new(ranked)


def _total(run: Run, *, counter: Atom) -> Value:
    return run.call(Atom(sum), [call_method(run, BuiltinMethod(counter, dict, "values"), [], {})])


def _pop(run: Run, key: Value, /, *default: Value, table: Value) -> Value:
    if not default:  # `pop` never asks the factory
        run.machine.throw_if(run.compare("not in", key, table), KeyError)
    return call_method(run, BuiltinMethod(table, dict, "pop"), [key, *default], {})


@handles(_Fresh, _Shared, defaultdict, Counter)
class _Handler(TypeHandler):
    def lift(self, heap: Heap, real: Any) -> Value | None:
        if type(real) is not Counter and (type(real) is not defaultdict or real.default_factory is None):
            return None

        def load() -> Value:
            heap.escapes.check_object(real)
            pairs = ((heap.key(heap.lift(key)), heap.lift(value)) for key, value in real.items())
            return SymbolicDict(dict, tuple(Entry(heap.terms.true, value, key) for key, value in pairs))

        cell = _Shared(f"a module-level or enclosing `{type(real).__name__}`", load)
        cell.factory = heap.lift(real.default_factory) if isinstance(real, defaultdict) else None
        return Atom(_LookupTable(cell) if cell.factory and not heap.vetting else cell)

    def class_of(self, value: Value) -> type | None:
        return (defaultdict if cell.factory else Counter) if (cell := held(value, Cell)) else None

    def container(self, value: Value) -> Container | None:
        if not (cell := held(value, Cell)):
            return None
        name = getattr(held(cell.factory, type), "__name__", "a function") if cell.factory else None
        return Container(f"a defaultdict of {name}" if name else "a Counter")

    def as_result(self, heap: Heap, value: Value) -> None:
        factory = getattr(held(value, _Fresh), "factory", None)
        if factory and not held(factory, type):  # a caller reads its answer for every missing key
            raise unsupported(
                "returning a `defaultdict` whose factory is not a class", "return `dict(table)`"
            )

    def has_own_equality_inside(self, value: Value) -> bool:
        return self.class_of(value) is Counter  # a count of 0 equals a missing one

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        if not (cell := held(value, Cell)):
            return None

        def missing() -> Value:
            if cell.factory is None:
                return run.terms.const(0)
            run.set_item(value, key, made := run.call(cell.factory))
            return made

        return _item_or(run, cell, key, missing)

    def delete_item(self, run: Run, value: Value, key: Value) -> bool:
        if is_counter := self.class_of(value) is Counter:
            contents.discard(run, held(value), key)
        return is_counter

    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        if not (cell := held(value, Cell)):
            return None
        own: dict[str, Any] = {
            "copy": lambda run: _new(run, cell.factory, run.heap.read(cell)),
            "pop": functools.partial(_pop, table=value),
        }
        if cell.factory is None:
            counting: dict[str, Any] = {"update": _count, "most_common": _most_common, "total": _total}
            own |= {each: functools.partial(model, counter=value) for each, model in counting.items()}
        if name in own:
            return Atom(ModeledMethod(name, own[name]))
        if name not in (*_AS_FOR_A_DICT, "update"):
            raise unsupported(f"`{name}` of a `defaultdict` or a `Counter`")
        return Atom(BuiltinMethod(value, dict, name))

    def unary(self, run: Run, symbol: str, operand: Value) -> Value:
        raise unsupported(f"`{symbol}` on a `defaultdict` or a `Counter`", "convert it with dict() first")

    def binary(self, run: Run, symbol: str, left: Value, right: Value) -> Value:
        return self.unary(run, symbol, left)

    def in_place(self, run: Run, symbol: str, value: Value, operand: Value) -> Value:
        return self.unary(run, symbol, value)

    def compare(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        return None if symbol in ("==", "!=") else self.unary(run, symbol, left)


def _item_or(run: Run, cell: Cell, key: Value, missing: Any) -> Value:
    content = run.heap.read(cell)
    return run.machine.branch(run.compare("in", key, content), lambda: run.get_item(content, key), missing)


@handles(_LookupTable)
class _LookupTableHandler(TypeHandler):
    def class_of(self, value: Value) -> type:
        return defaultdict

    def item(self, run: Run, value: Value, key: Value) -> Value:
        table = held(value).table

        def missing() -> Value:
            made = run.call(table.factory)
            content = run.heap.content(made)
            if any(held(part, Cell) and not held(part, SharedCell) for part in walk(content)):
                raise unsupported("a module-level `defaultdict` whose factory makes nested containers")
            is_new = held(made, Cell) and not held(made, SharedCell)  # the table keeps it from now on
            if is_new and type(held(made)) is not Cell:
                raise unsupported("a module-level `defaultdict` whose factory makes another")
            return Atom(SharedCell(table.description, lambda: content)) if is_new else made

        if run.draws:
            raise unsupported("a module-level `defaultdict` in a population", "use `get` on a plain dict")
        return _item_or(run, table, key, missing)
