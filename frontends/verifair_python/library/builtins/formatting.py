"""Models of the ways to turn values into text: `str`, `repr`, f-strings, `format` and `%`.

Text that is not modeled is `UNKNOWN_TEXT`. A rule can print it or pass it on, but cannot decide by it.
"""

import enum
import re
import string
from collections.abc import Callable, Iterable
from typing import Any

from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import LONG_INTEGERS, Boxed, real_of
from verifair.ir.values.symbolic import (
    Atom,
    Choice,
    Items,
    Record,
    Value,
    is_constant,
    options_of,
    terms_in,
    type_of,
    walk,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import numbers, operators
from verifair.semantics.equality import enum_as_scalar
from verifair.semantics.pure import Pure, call_total
from verifair_python.library.builtins.plain_data import is_plain_data, on_plain_data
from verifair_python.objects import classes
from verifair_python.objects.handlers import TypeHandler, handler_of
from verifair_python.objects.kinds import UNKNOWN_TEXT, DictView, IntegerRange, held
from verifair_python.objects.run import Run
from verifair_python.objects.unknown_texts import text_of

_INTERPOLATE = Pure("interpolate", lambda form, *parts: form % parts, str)
_PERCENT_FIELD = re.compile(r"%([%sr]|\+?0?(?:[1-9]\d?)?[di]|\+?0?(?:[1-9]\d?)?(?:\.\d\d?)?f)")


def is_any_text(value: Value) -> bool:
    """Return whether the value is a string, modeled or not."""
    return value is UNKNOWN_TEXT or operators.is_text(value)


def concatenated(run: Run, parts: Iterable[Value]) -> Value:
    """Return the parts joined into one string, which is unknown wherever a part is."""

    def pair(sides: list[Value]) -> Value:
        if not all(is_any_text(enum_as_scalar(run.terms, side)) for side in sides):
            raise unsupported(
                "`+` between text that is not modeled and anything but text",
                "convert the other operand first, with str()",
            )
        return text_of(run, *sides) if UNKNOWN_TEXT in sides else operators.binary(run.machine, "+", *sides)

    whole: Value = run.terms.const("")
    for part in parts:
        whole = run.machine.all_cases([whole, part], pair)
    return whole


def _call_text_method(run: Run, value: Value, names: tuple[str, ...], *args: Value) -> Value | None:
    """Call the first of these methods that the class defines. Return None unless the user wrote it."""
    cls = type_of(run.heap.content(value))
    name = next(
        name for name in names if name == names[-1] or classes.lookup(cls, name) is not getattr(object, name)
    )
    if isinstance(value, Term) or not classes.is_user_function(member := classes.lookup(cls, name)):
        return None
    run.escapes.check_attribute(cls, name)
    result = run.call(run.heap.lift(member), [value, *args])
    if not all(map(is_any_text, options_of(result))):
        raise unsupported(f"a `{name}` that may give anything but a string", "return a string on every path")
    return result


def structure_text(run: Run, value: Value, convert: Callable[[Any], str] = str) -> Value:
    """Return the text of a container or record: exact for plain constants, and otherwise unknown.

    A value is refused if printing it could run the user's code, whose effects would be missed.
    """
    view = held(value, DictView)
    whole = run.heap.snapshot(run.heap.read(view.table) if view else value, as_result=True)
    parts = walk(whole)
    for part in parts:
        if not isinstance(part, Choice) and classes.has_own_text(cls := type_of(part)):
            raise unsupported(
                f"printing a `{cls.__name__}`, which has its own text, inside a container or record",
                "convert it on its own first, with str()",
            )
        is_harmless = part is UNKNOWN_TEXT or handler_of(part).is_printable
        if not (is_harmless or isinstance(held(part), enum.Enum | type | IntegerRange | None)):
            raise unsupported(f"printing a `{type_of(part).__name__}`")
    _assume_printable(run, *parts)
    if view or not all(map(is_plain_data, parts)) or not all(term.is_const for term in terms_in(whole)):
        return text_of(run, whole)
    return on_plain_data(run, Pure(convert.__name__, convert, str, ()), [whole])


def _assume_printable(run: Run, *parts: Value) -> None:
    """Record the assumption that no unbounded int among the parts has more digits than CPython prints."""
    if any(isinstance(part, Term) and part.sort is int and not part.range.bounded for part in parts):
        run.terms.assumptions[LONG_INTEGERS] = None


def converted(run: Run, value: Value, convert: Callable[[Any], str]) -> Value:
    """Return `convert(value)`, where `convert` is `str`, `repr` or `ascii`."""

    def apply(option: Value) -> Value:
        if option is UNKNOWN_TEXT or (convert is str and operators.is_text(option)):
            return option
        if isinstance(option, Term):
            _assume_printable(run, option)
            return call_total(run.machine, convert.__name__, convert, str, option)
        if shown := handler_of(option).to_text(run, option, convert):
            return text_of(run, option) if shown is UNKNOWN_TEXT else shown
        methods = ("__str__", "__repr__") if convert is str else ("__repr__",)
        if own := _call_text_method(run, option, methods):
            return UNKNOWN_TEXT if convert is ascii else own
        record = run.heap.content(option)
        if isinstance(record, Record) and issubclass(record.cls, BaseException):
            structure_text(run, record.fields.get("args", UNKNOWN_TEXT))
            return _exception_message(run, record) if convert is str else UNKNOWN_TEXT
        return structure_text(run, option, convert)

    return run.machine.cases(value, apply)


def _template(value: Value) -> str:
    """Return a format string or format spec, which must be a constant."""
    if not is_constant(value, str):
        raise unsupported("a format that depends on an input", "write the format as a constant")
    operators.check_template(value.value)
    return str(value.value)


def formatted(run: Run, value: Value, spec: Value) -> Value:
    """Return `format(value, spec)`."""
    machine, form = run.machine, _template(spec)

    def apply(option: Value) -> Value:
        if option is UNKNOWN_TEXT:
            check_spec(run, "", form)
            return option
        if own := _call_text_method(run, option, ("__format__",), spec):
            return own
        if held(option, enum.Enum) and classes.has_own_text(cls := type(held(option))):
            if classes.lookup(cls, "__format__") is not enum.Enum.__format__:
                raise unsupported(f"formatting a `{cls.__name__}`")
            return formatted(run, converted(run, option, str), spec)
        if held(option, enum.Enum) or (isinstance(option, Term) and form.endswith(("c", "n"))):
            return on_plain_data(run, Pure("format", format, str), [option, spec])
        if shown := handler_of(option).format(run, option, form):
            return shown
        if not form:
            return converted(run, option, str)
        if not isinstance(option, Term):
            structure_text(run, option)
            machine.throw(TypeError)
        check_spec(run, option.sort(), form)
        if option.sort is int and form[-1] in "eEfFgG%":
            option = numbers.as_float(machine, option)
        _assume_printable(run, option)
        return call_total(machine, "format_valid", format, str, option, spec)

    return machine.cases(value, apply)


def interpolated(run: Run, template: Value, values: Value) -> Value:
    """Return `template % values`."""
    if "*" in (form := _template(template)):
        raise unsupported("`*` in a format", "write the width and precision as digits")
    pieces = _PERCENT_FIELD.split(form)
    fields = [field for field in pieces[1::2] if field != "%"]

    def apply(option: Value) -> Value:
        parts = [option]
        if isinstance(option, Items):
            if not option.definite:
                raise unsupported("`%` with a tuple whose length depends on an input", "use an f-string")
            parts = [entry.value for entry in option.entries]
        if len(parts) == len(fields) and "%" not in "".join(pieces[::2]):
            rest = iter(parts)
            texts = (
                _percent_field(run, piece, next(rest))
                if index % 2 and piece != "%"
                else run.terms.const(piece)
                for index, piece in enumerate(pieces)
            )
            return concatenated(run, texts)
        if not isinstance(option, Items) and not isinstance(run.heap.content(option), Term | Atom):
            raise unsupported("`%` with anything but a scalar or a tuple", "use an f-string")
        return on_plain_data(run, _INTERPOLATE, [template, *parts])

    return run.machine.cases(values, apply)


def _percent_field(run: Run, field: str, value: Value) -> Value:
    """Return the text of one `%` field. `field` is what follows the sign, such as ".2f"."""
    if field in ("s", "r"):
        return converted(run, value, str if field == "s" else repr)

    def apply(option: Value) -> Value:
        if not (operators.is_number(option) or isinstance(option, Boxed)):
            return on_plain_data(run, _INTERPOLATE, [run.terms.const(f"%{field}"), option])
        number = run.call(Atom(float if field[-1] == "f" else int), [option])
        return formatted(run, number, run.terms.const(field.replace("i", "d")))

    return run.machine.cases(value, apply)


def format_fields(run: Run, template: Value, /, *args: Value, **keywords: Value) -> Value:
    """Return `template.format(*args, **keywords)`."""
    try:
        fields = list(string.Formatter().parse(_template(template)))
    except ValueError:
        raise unsupported(
            "a malformed format", "match each brace, and double a brace that stands for itself"
        ) from None
    names = [name for _, name, _, _ in fields if name is not None]
    is_nested = any(
        "{" in (spec or "") or conversion not in (None, "s", "r", "a") for _, _, spec, conversion in fields
    )
    mixes_numbering = "" in names and any(map(str.isdecimal, names))
    if is_nested or mixes_numbering or not set("".join(names)).isdisjoint(".["):
        raise unsupported("a format with nested fields, attributes or items", "use an f-string")
    parts: list[Value] = []
    automatic = iter(range(len(names)))
    for literal, name, spec, conversion in fields:
        parts.append(run.terms.const(literal))
        if name is None:
            continue
        place = int(name) if name.isdecimal() else None if name else next(automatic)
        value = keywords.get(name) if place is None else dict(enumerate(args)).get(place)
        if value is None:
            run.machine.throw(KeyError if place is None else IndexError)
        parts.append(field(run, value, conversion, run.terms.const(spec or "")))
    return concatenated(run, parts)


def field(run: Run, value: Value, conversion: str | None, spec: Value) -> Value:
    """Return the text of the replacement field `{value!conversion:spec}`."""
    conversions: dict[str, Callable[[Any], str]] = {"s": str, "r": repr, "a": ascii}
    return formatted(run, converted(run, value, conversions[conversion]) if conversion else value, spec)


def _exception_message(run: Run, record: Record) -> Value:
    """Return `str(exception)` for an exception that has no `__str__` of its own."""
    args = record.fields.get("args")
    if (
        issubclass(record.cls, ImportError)
        or not (isinstance(args, Items) and args.definite)
        or args.entries[1:]
    ):
        return UNKNOWN_TEXT
    convert = repr if issubclass(record.cls, KeyError) else str
    return converted(run, args.entries[0].value, convert) if args.entries else run.terms.const("")


def check_spec(run: Run, sample: object, spec: str) -> None:
    """Raise what `format(sample, spec)` raises. A spec that is valid for one value is valid for its type."""
    try:
        format(sample, spec)
    except (ValueError, TypeError) as error:
        run.machine.throw(type(error))


class BoxedHandler(TypeHandler):
    """A handler of boxed values, whose text is an opaque function of their first term."""

    def real(self, value: Boxed, known: Any) -> Any:
        """Return the real object that `value` stands for when its first term equals `known`."""
        return real_of(value, [known])

    def opaque_text(
        self, run: Run, value: Boxed, name: str, show: Callable[[Any], str], setting: str | None = None
    ) -> Value:
        """Return the text that `show` gives, as an opaque function that `name` and `setting` identify."""
        name = f"{name} of {value.cls.__name__} {setting}"
        return call_total(run.machine, name, lambda known: show(self.real(value, known)), str, value.terms[0])

    def to_text(self, run: Run, value: Boxed, convert: Callable[[Any], str]) -> Value:
        return self.opaque_text(run, value, convert.__name__, convert)

    def format(self, run: Run, value: Boxed, spec: str) -> Value:
        return self.with_spec(run, value, spec) if spec else self.to_text(run, value, str)

    def with_spec(self, run: Run, value: Boxed, spec: str) -> Value:
        """Return `format(value, spec)` for a spec that is not empty."""
        check_spec(run, self.real(value, 1), spec)
        return self.opaque_text(run, value, f"format {spec}", lambda real: format(real, spec))
