"""Reads the domain that a type annotation gives."""

import dataclasses
import enum
import math
import operator
import types
import typing
from collections.abc import Callable
from typing import Any, NamedTuple

import annotated_types

from verifair.errors import VerifairError
from verifair.ir.domains import PLAIN, Domain, Interval, Listed, Part, listing, union
from verifair_python import classes

Resolve = Callable[[str], object]  # evaluates an annotation that is written as a string

_WRAPPERS = (typing.Final, typing.Required)


class Declared(NamedTuple):
    domain: Domain
    checks: tuple[object, ...] = ()  # constraints that a domain cannot express


def unwrapped(hint: Any, resolve: Resolve) -> Any:
    """The annotation without quotes, aliases and qualifiers."""
    for _ in range(50):
        if isinstance(hint, str | typing.ForwardRef):
            hint = resolve(hint if isinstance(hint, str) else hint.__forward_arg__)
        elif isinstance(hint, typing.NewType):
            hint = hint.__supertype__
        elif isinstance(hint, dataclasses.InitVar):
            hint = hint.type
        elif typing.get_origin(hint) in _WRAPPERS:
            hint = hint.__args__[0]
        elif type(hint).__name__ == "TypeAliasType":
            hint = hint.__value__
        else:
            return hint
    return Any  # an alias of itself gives no domain


def declared_by(hint: Any, resolve: Resolve) -> Declared | None:
    hint = unwrapped(hint, resolve)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is None or hint is type(None):
        return Declared(listing([None]))
    if isinstance(hint, type) and hint in PLAIN:
        return Declared(PLAIN[hint])
    if isinstance(hint, enum.EnumType):
        classes.check_enum(hint)  # type: ignore[arg-type]
        return Declared(listing(hint))
    if origin is typing.Literal and all(
        isinstance(v, int | float | str | enum.Enum | None) for v in arguments
    ):
        for member in arguments:
            if isinstance(member, enum.Enum):
                classes.check_enum(type(member))
        return Declared(listing(arguments))
    if origin in (typing.Union, types.UnionType):
        members = [declared_by(argument, resolve) for argument in arguments]
        known = [member for member in members if member]
        if len(known) < len(members):
            return None
        # A check on one member says nothing of the others, unless they are None, which checks pass over.
        others = [member for member in known if member.domain != listing([None])]
        domain = union(part for member in known for part in member.domain.parts)
        return Declared(domain, others[0].checks if len(others) == 1 else ())
    if origin is typing.Annotated and (inner := declared_by(arguments[0], resolve)):
        for constraint in _flattened(arguments[1:]):
            inner = _constrained(inner, constraint)
        return inner
    return None


def _flattened(metadata: tuple[object, ...]) -> list[object]:
    grouped = (annotated_types.Interval, annotated_types.Len)
    parts = [list(item) if isinstance(item, grouped) else [item] for item in metadata]
    return [part for group in parts for part in group]


def _constrained(declared: Declared, constraint: object) -> Declared:
    kind = type(constraint)
    if kind in (annotated_types.Ge, annotated_types.Gt, annotated_types.Le, annotated_types.Lt):
        name = kind.__name__.lower()
        bound = getattr(constraint, name)
        if type(bound) not in (int, float) or bound != bound:
            raise VerifairError(
                "missing-domain", f"the bound in `{constraint}` is not a number", "give a --domain"
            )
        return declared._replace(domain=union(_bounded(part, name, bound) for part in declared.domain.parts))
    checked = (
        annotated_types.MultipleOf,
        annotated_types.MinLen,
        annotated_types.MaxLen,
        annotated_types.Predicate,
    )
    return declared._replace(checks=(*declared.checks, constraint)) if kind in checked else declared


def _bounded(part: Part, name: str, bound: int | float) -> Part:
    if isinstance(part, Listed):
        compare = getattr(operator, name)
        return Listed(tuple(v for v in part.values if not isinstance(v, int | float) or compare(v, bound)))
    if not isinstance(part, Interval):
        return part
    lower = name.startswith("g")
    part = part.narrowed(lo=bound) if lower else part.narrowed(hi=bound)
    end = part.lo if lower else part.hi
    if name.endswith("t") and end == bound and abs(end) != math.inf:
        inside = (
            end + (1 if lower else -1)
            if part.sort is int
            else math.nextafter(end, math.inf if lower else -math.inf)
        )
        return part.narrowed(lo=inside) if lower else part.narrowed(hi=inside)
    return part


def record_fields(hint: Any, resolve: Resolve) -> tuple[type, dict[str, Any]] | None:
    """For a record type, the class that builds one, and its fields' annotations."""
    hint = unwrapped(hint, resolve)
    if typing.get_origin(hint) is typing.Annotated:
        return record_fields(hint.__origin__, resolve)
    if typing.get_origin(hint) is tuple and Ellipsis not in hint.__args__:
        return tuple, {str(index): part for index, part in enumerate(hint.__args__)}
    if not isinstance(hint, type):
        return None
    if typing.is_typeddict(hint):
        return (dict, dict(hint.__annotations__)) if not getattr(hint, "__optional_keys__", None) else None
    if classes.is_named_tuple(hint):
        hints = classes.lookup(hint, "__annotations__")
        return hint, {name: hints.get(name, Any) if isinstance(hints, dict) else Any for name in hint._fields}  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(hint) and classes.is_generated(
        initializer := classes.lookup(hint, "__init__")
    ):
        code = initializer.__code__
        names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
        return hint, {name: hint.__dataclass_fields__[name].type for name in names}
    return None
