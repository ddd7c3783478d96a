"""Dates, as far as ages need them."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

from verifair.ir.terms import ops
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed, date_of_ordinal
from verifair.ir.values.symbolic import Atom, Value, holds_for
from verifair.runtime.errors import unsupported
from verifair.runtime.notes import Assumption
from verifair.semantics import containers, dates, numbers, operators
from verifair.semantics.pure import Pure, call_pure
from verifair_python.library.builtins import formatting
from verifair_python.objects.kinds import Elapsed, Method, ModeledMethod, held

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter
    from verifair_python.library import Model

_SAMPLES = (date(1950, 6, 15), date(1990, 1, 1), date(2012, 2, 29))  # as text, for a search to try


def _date(run: Interpreter, /, year: Value, month: Value, day: Value) -> Value:
    return dates.made(
        run.machine,
        *(containers.as_index(run.machine, run.heap.content(part)) for part in (year, month, day)),
    )


def _duration(run: Interpreter, /, days: Value | None = None, *, weeks: Value | None = None) -> Value:
    terms, total = run.terms, run.terms.const(0)
    for count, length in ((days, 1), (weeks, 7)):
        if (
            count
            and holds_for(terms, count, lambda part: isinstance(part, Term) and part.sort is int)
            is not terms.true
        ):
            raise unsupported("a `timedelta` of anything but whole days or weeks")
        total = (
            terms.add(total, terms.mul(containers.as_index(run.machine, count), length)) if count else total
        )
    return dates.duration(run.machine, total)


def _now(run: Interpreter) -> Atom:
    """Only its date can be read."""
    now = datetime.datetime.now()
    run.terms.assumptions[Assumption("today", f"today is {now.date()}")] = None
    return Atom(now)


def _today(run: Interpreter) -> Value:
    return _day_of(run, _now(run).obj)


def _day_of(run: Interpreter, now: datetime.datetime) -> Value:
    return date_of_ordinal(run.terms, run.other_day) if run.other_day else run.heap.lift(now.date())


def _from_ordinal(run: Interpreter, number: Value, /) -> Value:
    terms, ordinal = run.terms, containers.as_index(run.machine, number)
    run.machine.give_up_if(terms.le(2**31, numbers.absolute(terms, ordinal)), "a date's ordinal can overflow")
    run.machine.throw_if(terms.or_(terms.lt(ordinal, 1), terms.lt(date.max.toordinal(), ordinal)), ValueError)
    return date_of_ordinal(terms, ordinal)


def _from_text(run: Interpreter, text: Value, /) -> Value:
    def apply(option: Value) -> Value:
        if not operators.is_text(option):
            operators.mismatch(run.machine, "`date.fromisoformat`", date.fromisoformat, option)
        pure = Pure(
            "date.fromisoformat",
            lambda spelled: date.fromisoformat(spelled).toordinal(),
            int,
            (ValueError,),
            samples=tuple(map(str, _SAMPLES)),
        )
        return date_of_ordinal(
            run.terms,
            operators.as_term(call_pure(run.machine, pure, [option])),
        )

    return run.machine.cases(text, apply)


def _parsed(run: Interpreter, text: Value, form: Value, /) -> Value:
    layout = form.value if isinstance(form, Term) and form.is_const else None
    directives = re.findall("%(.?)", layout) if isinstance(layout, str) else [""]
    if not (
        isinstance(layout, str) and set(directives) <= set("Ymdy") and len(set(directives)) == len(directives)
    ):
        raise unsupported("`strptime` with anything but a fixed format of %Y, %m and %d")

    def apply(option: Value) -> Value:
        if not operators.is_text(option):
            operators.mismatch(
                run.machine, "`strptime`", lambda sample: datetime.datetime.strptime(sample, "%Y"), option
            )
        pure = Pure(
            f"strptime {layout}",
            lambda spelled: datetime.datetime.strptime(spelled, layout).toordinal(),
            int,
            (ValueError,),
            samples=tuple(day.strftime(layout) for day in _SAMPLES),
        )
        return dates.as_class(
            datetime.datetime,
            date_of_ordinal(run.terms, operators.as_term(call_pure(run.machine, pure, [option]))),
        )

    return run.machine.cases(text, apply)


def elapsed(run: Interpreter, now: datetime.datetime, start: Value) -> Value:
    if now.tzinfo or not (isinstance(start, Boxed) and start.cls is datetime.datetime):
        raise unsupported("`-` on these times", "compute with dates")
    return Atom(Elapsed(run.terms.sub(run.other_day or run.terms.const(now.toordinal()), start.terms[0])))


def _replace(run: Interpreter, day: Boxed, /, **changes: Value) -> Value:
    parts: dict[str, Any] = {name: dates.part_of(day, name) for name in ("year", "month", "day")}
    if not changes.keys() <= parts.keys():
        raise unsupported("`replace` with anything but a year, month or day")
    return dates.as_class(day.cls, _date(run, **parts | changes))


def _strftime(run: Interpreter, day: Boxed, form: Value) -> Value:
    return form if form is run.terms.const("") else formatting.formatted(run, day, form)


def _weekday(run: Interpreter, day: Boxed) -> Term:
    return run.terms.apply(ops.MOD, run.terms.add(day.terms[0], 6), run.terms.const(7))


_OF_CLASSES: dict[tuple[object, str], Model] = {
    (date, "today"): _today,
    (date, "fromordinal"): _from_ordinal,
    (date, "fromisoformat"): _from_text,
    (datetime.datetime, "now"): _now,
    (datetime.datetime, "strptime"): _parsed,
    (datetime.datetime, "today"): _now,
}
_OF_DATES: dict[str, Callable[..., Value]] = {
    "replace": _replace,
    "weekday": _weekday,
    "isoweekday": lambda run, day: run.terms.add(_weekday(run, day), 1),
    "toordinal": lambda run, day: day.terms[0],
    "isoformat": lambda run, day: formatting.converted(run, day, str),
    "strftime": _strftime,
}


def attribute(run: Interpreter, owner: Value, name: str) -> Value | None:
    if (cls := held(owner, type)) and (model := _OF_CLASSES.get((cls, name))):
        return Atom(ModeledMethod(name, model))
    if type(moment := held(owner)) is datetime.datetime and name in ("year", "month", "day", "date"):
        day = _day_of(run, moment)
        return dates.part_of(day, name) or Atom(ModeledMethod(name, lambda run: day))
    if isinstance(owner, Boxed) and owner.cls is timedelta and name == "total_seconds":
        seconds = run.terms.mul(owner.terms[0], 86_400)
        return Atom(ModeledMethod(name, lambda run: numbers.as_float(run.machine, seconds)))
    if (span := held(owner, Elapsed)) and name == "days":
        return span.days  # type: ignore[no-any-return]
    if isinstance(owner, Boxed) and owner.cls is datetime.datetime and name == "date":
        return Atom(ModeledMethod(name, lambda run: dates.as_class(date, owner)))
    if (
        isinstance(owner, Boxed)
        and issubclass(owner.cls, date)
        and name in _OF_DATES
        and (name != "isoformat" or owner.cls is date)
    ):
        return Atom(Method(Atom(ModeledMethod(name, _OF_DATES[name])), owner))
    return dates.part_of(owner, name)


MODELS: dict[object, Model] = {
    date: _date,
    timedelta: _duration,
    datetime.datetime: lambda run, /, year, month, day: dates.as_class(
        datetime.datetime, _date(run, year, month, day)
    ),
}
