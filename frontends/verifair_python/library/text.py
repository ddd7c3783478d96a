"""Formatting, and the methods of strings. They are computed for categories, and opaque for free text."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from verifair.errors import unsupported
from verifair.ir.limits import checked_length
from verifair.ir.semantics import operators
from verifair.ir.semantics.pure import Pure, call_pure
from verifair.ir.term import Term
from verifair.ir.values import Atom, Choice, Items, Value, holds_for, merge, walk
from verifair_python import classes, iteration

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter
    from verifair_python.library import Model


def _is_plain_data(value: Value) -> bool:
    if isinstance(value, Atom):
        return value.obj is None or (
            isinstance(value.obj, enum.Enum) and not classes.has_own_text(type(value.obj))
        )
    return isinstance(value, Term | Choice) or (isinstance(value, Items) and value.cls in (list, tuple))


def on_plain_data(run: Interpreter, pure: Pure, args: list[Value]) -> Value:
    copies = [run.heap.snapshot(argument) for argument in args]
    for copy in copies:
        if not all(map(_is_plain_data, walk(copy))):
            raise unsupported(
                f"`{pure.name}` on anything but numbers, strings, None, enums, lists and tuples"
            )
        _check_size(copy)
    return run.heap.own(call_pure(run.machine, pure, copies))


def _check_size(value: Value) -> None:
    """Lists that share lists can print far longer than they are."""
    sizes: dict[Value, int] = {}

    def size(part: Value) -> int:
        if isinstance(part, Items) and part not in sizes:
            sizes[part] = sum(size(entry.value) for entry in part.entries)
        return sizes.get(part) or (len(str(part.value)) + 1 if isinstance(part, Term) else 1)

    checked_length(size(value))


def _may_be_too_long(value: Value) -> bool:
    """CPython refuses to print an int of over 4,300 digits, or to format one past 1e308 as a float."""
    return isinstance(value, Term) and value.sort is int and value.range.magnitude > 10**300


def converted(run: Interpreter, value: Value, convert: Callable[[Any], str]) -> Value:
    def apply(option: Value) -> Value:
        if convert is str and operators.is_text(option):
            return option
        raises = (ValueError,) if _may_be_too_long(option) else ()
        return on_plain_data(
            run, Pure(convert.__name__ + "_of_any_int" * bool(raises), convert, str, raises), [option]
        )

    return run.machine.cases(value, apply)


def _template(value: Value) -> str:
    if not (isinstance(value, Term) and value.is_const and value.sort is str):
        raise unsupported("a format that depends on an input")
    operators.checked_template(value.value)
    return str(value.value)


def formatted(run: Interpreter, value: Value, spec: Value) -> Value:
    text = _template(spec)

    def apply(option: Value) -> Value:
        if not text and isinstance(option, Term):
            return converted(run, option, str)
        pure = Pure("format", format, str)
        if isinstance(option, Term) and not _may_be_too_long(option) and "c" not in text:
            try:
                format(option.sort(), text)  # a spec that suits one value of the type suits them all
            except ValueError:
                run.machine.throw(ValueError)
            pure = Pure("format_valid", format, str, ())
        return on_plain_data(run, pure, [option, spec])

    return run.machine.cases(value, apply)


def interpolated(run: Interpreter, template: Value, values: Value) -> Value:
    """`template % values`."""
    if "*" in _template(template):
        raise unsupported("`*` in a format")

    def apply(option: Value) -> Value:
        parts = [option]
        if isinstance(option, Items):
            if not option.definite:
                raise unsupported("`%` with a tuple whose length depends on an input")
            parts = [entry.value for entry in option.entries]
        elif not isinstance(run.heap.content(option), Term | Atom):
            raise unsupported("`%` with anything but a scalar or a tuple")
        return on_plain_data(
            run, Pure("interpolate", lambda text, *parts: text % parts, str), [template, *parts]
        )

    return run.machine.cases(values, apply)


def _format(run: Interpreter, template: Value, /, *args: Value, **keywords: Value) -> Value:
    import string

    try:
        fields = list(string.Formatter().parse(_template(template)))
    except ValueError:
        raise unsupported("a malformed format") from None
    if any("{" in (spec or "") or not set(name or "").isdisjoint(".[") for _, name, spec, _ in fields):
        raise unsupported("a format with nested fields, attributes or items", "use an f-string")
    count, names = len(args), list(keywords)

    def apply(text: str, *values: object) -> str:
        return text.format(*values[:count], **dict(zip(names, values[count:], strict=True)))

    pure = Pure(f"str.format({', '.join(names)})", apply, str)
    return on_plain_data(run, pure, [template, *args, *keywords.values()])


def _join(run: Interpreter, separator: Any, iterable: Value, /) -> Value:
    machine, terms = run.machine, run.terms
    whole, started = terms.const(""), terms.false

    def as_text(value: Value) -> Value:
        if not operators.is_text(value):
            operators.mismatch(machine, "`join`", lambda sample: "".join([sample]), value)
        return value

    for guard, item, _ in iteration.collect(run, iterable):
        part = operators.on_each(
            machine, merge(terms, guard, run.heap.content(item), terms.const("")), as_text
        )
        piece = operators.concatenate(
            machine, terms.ite(started, separator, terms.const("")), operators.as_term(part)
        )
        whole = terms.ite(guard, operators.concatenate(machine, whole, piece), whole)
        started = terms.or_(started, guard)
    return whole


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    if isinstance(old, str) and isinstance(new, str):
        checked_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new, count)


def _method(name: str, sort: type | None, fewest: int, most: int, function: Any = None) -> Model:
    def model(run: Interpreter, text: Value, /, *args: Value) -> Value:
        # With the right number of strings, none of these can raise.
        safe = (
            sort is not None
            and fewest <= len(args) <= most
            and all(_is_text(run, argument) for argument in args)
        )
        pure = (
            Pure(f"str.{name}", function or getattr(str, name), sort, ())
            if safe
            else Pure(f"str.{name}?", function or getattr(str, name), sort)
        )
        return on_plain_data(run, pure, [text, *args])

    return model


def _is_text(run: Interpreter, value: Value) -> bool:
    return holds_for(run.terms, value, operators.is_text) is run.terms.true


_CASES = ("lower", "upper", "casefold", "title", "capitalize", "swapcase")
_TESTS = (
    "isalnum",
    "isalpha",
    "isascii",
    "isdecimal",
    "isdigit",
    "islower",
    "isnumeric",
    "isspace",
    "isupper",
)

METHODS: dict[str, Model] = {
    **{name: _method(name, str, 0, 0) for name in _CASES},
    **{name: _method(name, bool, 0, 0) for name in _TESTS},
    **{name: _method(name, str, 0, 1) for name in ("strip", "lstrip", "rstrip")},
    **{name: _method(name, str, 1, 1) for name in ("removeprefix", "removesuffix")},
    **{name: _method(name, bool, 1, 1) for name in ("startswith", "endswith")},
    **{name: _method(name, int, 1, 1) for name in ("count", "find", "rfind")},
    **{
        name: _method(name, None, 0, 0)
        for name in ("split", "rsplit", "partition", "rpartition", "splitlines")
    },
    "replace": _method("replace", str, 2, 2, _replace),
    "format": _format,
    "join": _join,
}
