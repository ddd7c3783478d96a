"""Calls that record or draw what was decided: a file that is written, a database, a plot, a request's id.

Such a call is not run, in the translation or in a replay. It gives an `Ignored` value, on which further calls
are ignored too. A branch or an outcome that needs such a value is refused. These libraries change no data
that they are given, so all that remains is whether a call raises and what it stores. `IgnoredOutputs` records
both.
"""

import builtins
import csv
import dataclasses
import enum
import json
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Items,
    Record,
    SymbolicDict,
    Value,
    is_atom,
    items,
    options_of,
    walk,
)
from verifair.runtime.errors import Span, VerifairError, unsupported
from verifair.semantics.machine import Cell
from verifair_python.codebase.trusted import trust
from verifair_python.objects import classes
from verifair_python.objects.handlers import TypeHandler, handler_of, handles
from verifair_python.objects.kinds import (
    UNKNOWN_TEXT,
    Computed,
    ContextManager,
    Foreign,
    Ignored,
    Keywords,
    Slice,
    TrainedModel,
    held,
)
from verifair_python.objects.registry import models
from verifair_python.objects.run import Run

trust("uuid")

_TABLES = ("ndarray", "DataFrame", "Index", "Series")
_NEW_ID = Atom(Ignored(can_fail=False))
_WRITTEN_FILE = Atom(Ignored(can_fail=False, is_store=True))
# A handler of any built-in class below `Exception` may be the one that catches a failure.
_FAILURES = [cls for cls in vars(builtins).values() if isinstance(cls, type) and issubclass(cls, Exception)]


@dataclass
class IgnoredOutputs:
    """The ignored calls of one run.

    With `do_fail`, each call inside a `try` may raise on any input, and a written file may or may not exist.
    """

    do_fail: bool = False
    stores: list[Span] = field(default_factory=list)  # the calls that may write to a file or a database
    filters: list[Term] = field(default_factory=list)  # each decides whether a row of a frame is stored
    places: dict[Span, None] = field(default_factory=dict)
    caught: list[Span] = field(default_factory=list)  # the calls whose failure the program may catch
    uncaught: int = 0  # the first so many terms of `given` may decide whether one of the others raises
    has_unseen_data: bool = False  # whether one of those gets an object whose terms are not listed
    given: list[Term] = field(default_factory=list)  # all that any of the calls depends on, in a `try` too
    is_given_unseen: bool = False
    computed: list[Term] = field(default_factory=list)  # all that the `Computed` values depend on
    computes_unseen: bool = False
    refusal: VerifairError | None = None  # of the first call that has no model, in case its result is needed


def _ignore(run: Run, receiver: Value, given: Iterable[Value]) -> Value:
    """Record a call on an ignored value with these arguments, and return its result."""
    if run.heap.vetting:
        raise unsupported("an output at the top level")  # CPython would run it
    outputs, machine = run.state(IgnoredOutputs), run.machine
    outputs.places |= dict.fromkeys(run.terms.here[:1])
    terms, is_whole = _terms_in(run, given)
    if held(receiver).is_store:
        outputs.stores += run.terms.here[:1]
    if not held(receiver).can_fail:
        return receiver
    # A library keeps what it is given, as a figure does, so an earlier call's data can make this one fail.
    outputs.given += [*terms, *machine.conditions]
    outputs.is_given_unseen |= not is_whole
    if not machine.is_handling:
        outputs.uncaught = len(outputs.given)
        outputs.has_unseen_data |= outputs.is_given_unseen
        return _another(receiver)
    outputs.caught += run.terms.here[:1]
    if outputs.do_fail:
        fails = run.terms.variable(f"output {len(outputs.caught)} fails", int, Range(0, len(_FAILURES)))
        for number, cls in enumerate(_FAILURES, 1):
            machine.throw_if(run.terms.eq(fails, number), cls)
    return _another(receiver)


def _another(value: Value) -> Value:
    """Return a new value of the same kind, so that a choice between two results keeps its condition."""
    return Atom(dataclasses.replace(held(value))) if held(value).can_fail else value


def computed(run: Run, given: Sequence[Value], refusal: VerifairError | None = None) -> Value:
    """Record a computation that changes nothing, and return its result."""
    outputs, parts = run.state(IgnoredOutputs), parts_of(run, given)
    inside = [held(part, Ignored) for part in parts]
    if any(each and (each.is_store or not each.can_fail) for each in inside):
        raise refusal or unsupported("computing with what a database, a file or a new id gives")
    if any(map(_may_have_own_methods, parts)):
        raise refusal or unsupported("giving anything but data to a computation that is not modeled")
    refusal = refusal or unsupported("computing with what a plot gives")
    refusal.span = refusal.span or next(iter(run.terms.here), None)
    outputs.refusal = outputs.refusal or refusal
    terms, is_whole = _terms_in(run, given)
    is_real = all(isinstance(each, Computed) and each.is_real for each in inside if each)
    outputs.computed += [*terms, *run.machine.conditions, *([] if is_real else outputs.given)]
    outputs.computes_unseen |= not is_whole or (outputs.is_given_unseen and not is_real)
    return _ignore(run, Atom(Computed(is_real=is_real, sources=tuple(given))), given)


def _may_have_own_methods(value: Value) -> bool:
    """Return whether NumPy could run the user's code through it: `np.cumprod(x)` calls `x.cumprod()`."""
    if isinstance(value, Items | SymbolicDict | Record):
        return value.cls not in (list, tuple, dict)
    if held(value, Foreign) is not None and held(value, (Ignored, Slice)) is None:
        return getattr(handler_of(value).class_of(value), "__name__", "") not in _TABLES
    return held(value, (TrainedModel, enum.Enum)) is not None


def parts_of(run: Run, values: Iterable[Value]) -> list[Value]:
    """Return the values and all that they hold, through references and in arrays of a fixed size."""
    found: dict[Value, None] = {}
    pending = list(values)
    while pending:
        for part in (part for part in walk(pending.pop()) if part not in found):
            found[part] = None
            if cell := held(part, Cell):
                pending.append(run.heap.read(cell))
            elif _is_small_array(part):
                pending.append(held(part).storage.value)
            elif result := held(part, Computed):  # a later change of a source may show in it
                pending += result.sources
            elif (piece := held(part, Slice)) is not None:
                pending += [piece.start, piece.stop, piece.step]
    return list(found)


def _is_small_array(value: Value) -> bool:
    return isinstance(getattr(held(value, Foreign), "storage", None), Cell) and (
        getattr(held(value), "people", value) is None
    )


def _terms_in(run: Run, values: Iterable[Value]) -> tuple[list[Term], bool]:
    """Return the terms in some data, and whether those are all. Refuse code, which the library could call."""
    parts, is_whole = parts_of(run, values), True
    for part in parts:
        if isinstance(part, Record) and classes.user_special_methods(part.cls) - {"__init__"}:
            raise unsupported("passing an instance with special methods to a call that is ignored")
        if held(part, Foreign) is not None:
            is_whole &= held(part, (Ignored, Slice)) is not None or _is_small_array(part)
        elif isinstance(part, Atom) and not (
            is_atom(part, None) or held(part, (Cell, TrainedModel)) or _is_plain(part)
        ):
            raise unsupported("passing a function or an iterator to a call that is ignored")
    return [part for part in parts if isinstance(part, Term)], is_whole


def _is_plain(value: Atom) -> bool:
    return handler_of(value).is_printable or type(type(value.obj)).__name__ == "EnumType"


@models(uuid.uuid1, uuid.uuid4)
def _new_id(run: Run, /) -> Value:
    return _ignore(run, _NEW_ID, [])


@models(csv.writer, csv.DictWriter)
def _csv_writer(run: Run, file: Value, /, *args: Value, **keywords: Value) -> Value:
    if held(file, Ignored) is None:
        raise unsupported("a CSV writer on anything but a file that the function opens")
    return _ignore(run, file, [*args, *keywords.values()])


@models(json.dump)
def _json_dump(run: Run, data: Value, file: Value, /, **keywords: Value) -> None:
    if held(file, Ignored) is None:
        raise unsupported("`json.dump` to anything but a file that the function opens")
    _ignore(run, file, [run.call(run.heap.lift(json.dumps), [data], keywords)])  # which may raise


@handles(Ignored)
class _IgnoredHandler(TypeHandler):
    priority = 100
    is_printable = True

    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        if name == "catch":
            raise unsupported("loguru's `catch`, which swallows exceptions,", "use `try`")
        return UNKNOWN_TEXT if name == "hex" else _another(value)

    def binary(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        is_plain = all(held(each, Ignored) or isinstance(each, Term) for each in options_of(left, right))
        return computed(run, [left, right]) if is_plain and symbol in ("+", "-", "*", "/") else None

    def in_place(self, run: Run, symbol: str, value: Value, operand: Value) -> Value:
        raise unsupported("changing what an ignored call gives")

    def set_attribute(self, run: Run, value: Value, name: str, new: Value) -> bool:
        _ignore(run, value, [new])
        return True

    def call(self, run: Run, value: Value, args: list[Value], keywords: Keywords) -> Value | None:
        return _ignore(run, value, [*args, *keywords.values()])

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        return _ignore(run, value, [key])

    def items(self, run: Run, value: Value, needed: int | None = None) -> Items | None:
        is_unpacked_in_two = needed == 3  # as in `figure, axes = plt.subplots()`
        return items(run.terms, tuple, [_another(value), _another(value)]) if is_unpacked_in_two else None

    def context_manager(self, run: Run, value: Value) -> ContextManager | None:
        return ContextManager(lambda: value, lambda exception: NONE)

    def to_text(self, run: Run, value: Any, convert: Callable[[Any], str]) -> Value | None:
        return UNKNOWN_TEXT

    def format(self, run: Run, value: Any, spec: str) -> Value | None:
        return UNKNOWN_TEXT

    def truth(self, run: Run, value: Value) -> Term | None:
        refuse_to_inspect(value)
        return None


def refuse_to_inspect(*values: Value) -> None:
    """Raise an error if a value may come from an ignored call, since the real one could be anything."""
    if any(held(option, Ignored) is not None for option in options_of(*values)):
        raise unsupported("deciding by what a database, a plot or a new id gives", "pass that value in")


def open_for_writing(run: Run, path: str) -> Value:
    """Return the file that `open` gives in a mode that only writes."""
    file = _ignore(run, _WRITTEN_FILE, [])
    run.codebase.outside.note_written(path)
    return file
