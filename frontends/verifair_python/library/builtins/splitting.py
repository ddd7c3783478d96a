"""Splitting free text. Each piece, and how many there are, is an opaque function of the text."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Atom, Entry, Items, NotConstant, Value, constant, items, present
from verifair.runtime.errors import unsupported
from verifair.semantics import containers, operators
from verifair.semantics.pure import Pure, call_pure
from verifair_python.objects.kinds import Pieces

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter

MAX_PIECES = 8  # that a loop goes over
_MAX_SAMPLE_LENGTH = 16


def split(run: Interpreter, name: str, text: Term, args: tuple[Value, ...]) -> Value:
    try:
        fixed = [constant(argument) for argument in args]
        getattr("", name)(*fixed)
    except (NotConstant, TypeError, ValueError):
        raise unsupported(f"`{name}` on free text with these arguments") from None
    separator = fixed[0] if fixed and name != "splitlines" else None
    known = [
        each for each in run.terms.texts() if (separator or " ") in each and len(each) < _MAX_SAMPLE_LENGTH
    ]
    pieces = Pieces(
        text,
        f"str.{name}{fixed}",
        lambda whole: getattr(whole, name)(*fixed),
        separator is not None,
        (f"a{separator or ' '}b", *known[:20]),
    )
    if "partition" in name:
        return items(run.terms, tuple, [_piece(run, pieces, run.terms.const(index)) for index in range(3)])
    return Atom(pieces)


def _of(
    run: Interpreter, pieces: Pieces, name: str, read: Callable[..., Any], sort: type, *more: Value
) -> Term:
    def on_text(text: str, *rest: Any) -> Any:
        return read(pieces.split(text), *rest)

    pure = Pure(
        f"{pieces.name}.{name}",
        on_text,
        sort,
        (),
        (lambda *_: Range(0)) if sort is int else None,
        pieces.samples,
    )
    return operators.as_term(call_pure(run.machine, pure, [pieces.text, *more]))


def count(run: Interpreter, pieces: Pieces) -> Term:
    return _of(run, pieces, "count", len, int)


def _piece(run: Interpreter, pieces: Pieces, index: Term) -> Term:
    return _of(
        run,
        pieces,
        "piece",
        lambda parts, at: parts[at] if -len(parts) <= at < len(parts) else "",
        str,
        index,
    )


def item(run: Interpreter, pieces: Pieces, key: Value) -> Value:
    terms, index, size = run.terms, containers.as_index(run.machine, key), count(run, pieces)
    is_always_there = pieces.is_never_empty and index.is_const and index.value in (0, -1)
    if not is_always_there:
        run.machine.throw_if(
            terms.or_(terms.le(size, index), terms.lt(terms.add(index, size), 0)), IndexError
        )
    return _piece(run, pieces, index)


def has(run: Interpreter, pieces: Pieces, wanted: Value) -> Value:
    return run.machine.cases(
        wanted,
        lambda part: (
            _of(run, pieces, "has", list.__contains__, bool, part) if operators.is_text(part) else _refuse()
        ),
    )


def _refuse() -> Value:
    raise unsupported("looking for anything but a string in split text")


def first(run: Interpreter, pieces: Pieces, at_most: int) -> Items:
    terms, size = run.terms, count(run, pieces)
    return Items(
        tuple,
        present(
            Entry(terms.lt(index, size), _piece(run, pieces, terms.const(index))) for index in range(at_most)
        ),
    )


def every(run: Interpreter, pieces: Pieces) -> Items:
    run.machine.give_up_if(
        run.terms.lt(MAX_PIECES, count(run, pieces)), f"a text can split into more than {MAX_PIECES} pieces"
    )
    return first(run, pieces, MAX_PIECES)
