"""Response objects and HTTP errors, which FastAPI and Flask share, and the outcome that a response gives."""

import functools
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from verifair.calling.web.replies import Reply, http_error
from verifair.ir.terms import ops
from verifair.ir.terms.term import Term, possible_values
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Choice,
    Entry,
    Items,
    Record,
    SymbolicDict,
    Value,
    alternatives,
    is_atom,
    map_parts,
    merge,
    one_of,
    options_of,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import operators
from verifair.semantics.equality import enum_as_scalar, truth
from verifair.semantics.machine import Cell
from verifair_python.library.builtins import formatting
from verifair_python.library.web.serving import reveal_values
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.kinds import UNKNOWN_TEXT, Foreign, ModeledMethod, held
from verifair_python.objects.raising import RaisedExceptions, as_raised
from verifair_python.objects.registry import Model, finds_models
from verifair_python.objects.run import Run

_HEADERS = "a header or cookie of the reply"
_WITHOUT_BODY = (204, 205, 304)


@dataclass(eq=False)
class Response(Foreign):
    """A reply that is being made. Its body is plain data."""

    status: Cell
    body: Value
    headers: Cell  # holds a list of all that has been given as headers and cookies


@dataclass
class _Headers(Foreign):
    """The headers of a reply, which can be set but not read."""

    owner: Response


def response(run: Run, body: Value, status: Value | int = 200, headers: Value = NONE) -> Atom:
    code = run.heap.lift(status) if isinstance(status, int) else status
    made = Response(run.machine.new_cell(code), body, run.machine.new_cell(Items(list, ())))
    set_headers(made, run, headers)
    return Atom(made)


def set_headers(owner: Response, run: Run, /, *args: Value, **keywords: Value) -> None:
    given = [each for each in (*args, *keywords.values()) if not is_atom(each, None)]
    added = (Entry(run.terms.true, run.heap.snapshot(each, as_result=True)) for each in given)
    before: Any = owner.headers.value
    run.machine.write(owner.headers, Items(list, (*before.entries, *added)))


def text_body(run: Run, text: Value) -> Value:
    """Return the body of a reply with this text. An empty one is None."""

    def apply(option: Value) -> Value:
        if not (is_atom(option, None) or formatting.is_any_text(option)):
            raise unsupported("a reply whose body is not text", "return a string, or JSON")
        return (
            merge(run.terms, truth(run.terms, option), option, NONE) if operators.is_text(option) else option
        )

    return run.machine.cases(text, apply)


def _setter(owner: Response, name: str) -> Value:
    """Return a method that sets a header or a cookie. Its name counts too, as `delete_cookie` shows."""

    def call(run: Run, /, *args: Value, **keywords: Value) -> None:
        set_headers(owner, run, *map(run.terms.const, (name, *keywords)), *args, **keywords)

    return Atom(ModeledMethod(name, call))


@handles(Response)
class _ResponseHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        if name == "status_code":
            return run.heap.read(held(value).status)
        if name in ("set_cookie", "delete_cookie"):
            return _setter(held(value), name)
        return Atom(_Headers(held(value))) if name == "headers" else None

    def set_attribute(self, run: Run, value: Value, name: str, new: Value) -> bool:
        if name == "status_code":
            run.machine.write(held(value).status, new)
        return name == "status_code"


@handles(_Headers)
class _HeadersHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        return _setter(held(value).owner, name) if name in ("add", "append", "set", "update") else None

    def set_item(self, run: Run, value: Value, key: Value, new: Value) -> bool:
        set_headers(held(value).owner, run, key, new)
        return True


def _statuses_of(code: Term) -> list[int] | None:
    """Return all the values of a term, or None if they are many. A choice of 200 or 500 has only those."""
    found: set[int] = set()
    pending, seen = [code], set()
    while pending:
        if (part := pending.pop()) in seen:
            continue
        seen.add(part)
        if part.op is ops.ITE:
            pending += part.args[1:]
        elif values := possible_values(part, 500):
            found.update(values)
        else:
            return None
    return sorted(found)


def with_status(run: Run, status: Value, body: Callable[[int], Value | None]) -> Value:
    """Run the body on each status that the value can be."""

    def apply(option: Value) -> Value:
        code = enum_as_scalar(run.terms, option)
        if not (isinstance(code, Term) and code.sort is int and (codes := _statuses_of(code))):
            raise unsupported("a status that is not one of a few integers")
        return run.machine.for_each(code, codes, lambda known: body(known.value))

    return run.machine.cases(status, apply)


@functools.cache
def error_with_status(base: type, status: int) -> type:
    """Return a subclass of an `HTTPException` for one status, since only an exception's class is compared."""
    # The library's properties are hidden, so that the fields of the record are read in their place.
    hidden = dict.fromkeys(name for name in ("name", "description") if hasattr(base, name))
    return type(base.__name__, (base,), {"__module__": __name__, "modeled_status": status, **hidden})


def flask_error(run: Run, cls: Any, description: Value = NONE) -> Value:
    """Return an instance of one of the exceptions of werkzeug, which Flask is built on."""
    real, lift = cls(), run.heap.lift
    known = {"code": lift(real.code), "name": lift(real.name), "description": lift(real.description)}
    given = {} if is_atom(description, None) else {"description": run.heap.snapshot(description)}
    return run.heap.new(Record(error_with_status(cls, real.code), known | given))


def raise_from_flask(run: Run, cls: Any, description: Value = NONE) -> NoReturn:
    run.machine.leave(run.machine.handler, as_raised(run, flask_error(run, cls, description)))


@finds_models
def _text_of_an_error(real: object) -> Model | None:
    """Return the model of `__str__` for the `HTTPException` of either framework."""
    if not (isinstance(real, types.FunctionType) and real.__qualname__ == "HTTPException.__str__"):
        return None
    templates = {
        "werkzeug.exceptions": ("{} {}: {}", "code", "name", "description"),
        "starlette.exceptions": ("{}: {}", "status_code", "detail"),
    }
    if real.__module__ not in templates:
        return None
    template, *names = templates[real.__module__]
    return lambda run, error, /: formatting.format_fields(
        run, run.terms.const(template), *(run.get_attribute(error, name) for name in names)
    )


def outcome(run: Run, reply: Value, usual: int = 200, session: SymbolicDict | None = None) -> Value:
    """Return what the caller sees of a response, as `replies.outcome` defines it."""
    machine, terms, changes = run.machine, run.terms, session or SymbolicDict(dict, ())

    def ending(made: Response, status: int) -> Value:
        body = NONE if status in _WITHOUT_BODY else made.body
        if status >= 400:
            shown = Record(http_error(status), {"body": body, "session": changes})
            run.state(RaisedExceptions).records.append((shown, machine.conditions))
            machine.throw(http_error(status))
        whole = Record(Reply, {"status": terms.const(status), "body": body, "session": changes})
        is_plain = terms.not_(truth(terms, changes)) if status == usual else terms.false
        return without_unknown_text(run, merge(terms, is_plain, body, whole))

    def apply(option: Value) -> Value:
        if not (made := held(option, Response)):
            raise unsupported("a hook or middleware that returns anything but a response")
        return with_status(run, run.heap.read(made.status), functools.partial(ending, made))

    sent = machine.cases(reply, lambda option: held(option).headers.value if held(option, Response) else NONE)
    if any(isinstance(each, Items) and each.entries for each in options_of(sent)):
        reveal_values(run, _HEADERS, sent)
    return machine.cases(reply, apply)


def without_unknown_text(run: Run, value: Value) -> Value:
    """Return the plain data, having given up on the inputs for which it holds text that is not modeled."""
    terms = run.terms

    def known(part: Value, where: Term) -> Value:
        if part is UNKNOWN_TEXT:
            run.machine.give_up_if(
                where, "the answer shows text that is not modeled, such as an error's message"
            )
            return terms.const("")
        if isinstance(part, Choice):
            options = alternatives(terms, part)
            return one_of(terms, [(guard, known(each, terms.and_(where, guard))) for guard, each in options])
        if isinstance(part, Items | SymbolicDict):
            entries = (e._replace(value=known(e.value, terms.and_(where, e.guard))) for e in part.entries)
            return type(part)(part.cls, tuple(entries))
        return map_parts(part, lambda inner: known(inner, where))

    return known(value, terms.true)
