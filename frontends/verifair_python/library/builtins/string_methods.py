"""The methods of strings. They are computed for categories, and opaque for free text."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from verifair.ir.terms.limits import FEW_VALUES, checked_length
from verifair.ir.terms.term import Term, possible_values
from verifair.ir.values.symbolic import Atom, Choice, Items, Value, holds_for, merge, walk
from verifair.runtime.errors import unsupported
from verifair.semantics import operators
from verifair.semantics.pure import Pure, call_pure
from verifair_python.library.builtins import formatting, splitting
from verifair_python.objects import classes, iteration

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter
    from verifair_python.library import Model


def is_plain_data(value: Value) -> bool:
    if isinstance(value, Atom):
        return value.obj is None or (
            isinstance(value.obj, enum.Enum) and not classes.has_own_text(type(value.obj))
        )
    return isinstance(value, Term | Choice) or (isinstance(value, Items) and value.cls in (list, tuple))


def on_plain_data(run: Interpreter, pure: Pure, args: list[Value]) -> Value:
    copies = [run.heap.snapshot(argument) for argument in args]
    for copy in copies:
        if not all(map(is_plain_data, walk(copy))):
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


def _join(run: Interpreter, separator: Any, iterable: Value, /) -> Value:
    machine, terms = run.machine, run.terms
    whole: Value = terms.const("")
    started = terms.false

    def as_text(value: Value) -> Value:
        if not formatting.may_be_text(run, value):
            operators.mismatch(machine, "`join`", lambda sample: "".join([sample]), value)
        return value

    for guard, item, _ in iteration.collect(run, iterable):
        part = operators.on_each(
            machine, merge(terms, guard, run.heap.content(item), terms.const("")), as_text
        )
        piece = formatting.concatenated(run, [terms.ite(started, separator, terms.const("")), part])
        whole = merge(terms, guard, formatting.concatenated(run, [whole, piece]), whole)
        started = terms.or_(started, guard)
    return whole


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    if isinstance(old, str) and isinstance(new, str):
        checked_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new, count)


def _narrow(width: Any) -> Any:
    checked_length(width if isinstance(width, int) else 0)
    return width


def _padding(name: str) -> Callable[..., Any]:
    return lambda text, width, *fill: getattr(text, name)(_narrow(width), *fill)


def _method(name: str, sort: type | None, fewest: int, most: int, function: Any = None) -> Model:
    def model(run: Interpreter, text: Value, /, *args: Value) -> Value:
        if sort is None and isinstance(text, Term) and not possible_values(text, FEW_VALUES):
            return splitting.split(run, name, text, args)
        # With the right number of strings, none of these can raise.
        safe = (
            sort is not None
            and fewest <= len(args) <= most
            and all(_is_text(run, part) for argument in args for part in _options(name, argument))
        )
        pure = (
            Pure(f"str.{name}", function or getattr(str, name), sort, ())
            if safe
            else Pure(f"str.{name}?", function or getattr(str, name), sort)
        )
        return on_plain_data(run, pure, [text, *args])

    return model


def _options(name: str, argument: Value) -> list[Value]:
    takes_several = name in ("startswith", "endswith") and isinstance(argument, Items) and argument.definite
    return [entry.value for entry in argument.entries] if takes_several else [argument]  # type: ignore[union-attr]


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
    "zfill": _method("zfill", str, 0, -1, lambda text, width: text.zfill(_narrow(width))),
    **{name: _method(name, str, 0, -1, _padding(name)) for name in ("ljust", "rjust", "center")},
    "format": lambda run, /, *args, **keywords: formatting.by_fields(run, *args, **keywords),
    "join": _join,
}
