"""The set of values that an input may take."""

import enum
import json
import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Interval:
    """Every int, or every finite double, between two ends that are included. An open end is infinite."""

    sort: type
    lo: Any = -math.inf
    hi: Any = math.inf

    def __str__(self) -> str:
        lo, hi = ("" if abs(end) == math.inf else repr(end) for end in (self.lo, self.hi))
        return f"{lo}..{hi}" if lo or hi else self.sort.__name__

    @property
    def ends(self) -> tuple[Any, Any]:
        if self.sort is int:
            return self.lo, self.hi
        return max(self.lo, -_LARGEST), min(self.hi, _LARGEST)

    def narrowed(self, lo: Any = -math.inf, hi: Any = math.inf) -> "Interval":
        """Only the values from `lo` to `hi`, which may be ints or floats."""
        return Interval(self.sort, max(self.lo, self._at_least(lo)), min(self.hi, -self._at_least(-hi) + 0))

    def _at_least(self, bound: Any) -> Any:
        if abs(bound) == math.inf:
            return bound
        if self.sort is int:
            return math.ceil(bound)
        nearest = float(max(-_LARGEST, min(_LARGEST, bound)))
        return nearest if nearest >= bound else math.nextafter(nearest, math.inf)


@dataclass(frozen=True)
class Listed:
    """Some constants: numbers, strings, bools, None or enum members."""

    values: tuple[Any, ...]

    def __str__(self) -> str:
        if self.values == (None,):
            return "None"
        if [*map(_identity, self.values)] == [(bool, False), (bool, True)]:
            return "bool"
        return "{" + ", ".join(map(literal, self.values)) + "}"


@dataclass(frozen=True)
class AnyText:
    def __str__(self) -> str:
        return "str"


@dataclass(frozen=True)
class Stepped:
    """Every date, or every decimal with so many places, between two ends. The ends count days or units."""

    kind: type
    lo: Any = -math.inf
    hi: Any = math.inf
    places: int = 0

    def __str__(self) -> str:
        lo, hi = ("" if abs(end) == math.inf else literal(self.at(end)) for end in self.ends)
        return f"{lo}..{hi}" if lo or hi else f"Decimal({self.places})"

    @property
    def ends(self) -> tuple[Any, Any]:
        return self.lo, self.hi

    def at(self, count: int) -> Any:
        return date.fromordinal(count) if self.kind is date else Decimal(f"{count}e-{self.places}")

    def count(self, value: Any) -> Fraction:
        return Fraction(value.toordinal()) if self.kind is date else Fraction(value) * 10**self.places


class Absence(enum.Enum):
    """The value of an optional key that a dict does not have."""

    absent = enum.auto()


Part: TypeAlias = Interval | Listed | AnyText | Stepped


@dataclass(frozen=True)
class Domain:
    """A union of parts. It prints as the SPEC that `--domain` takes."""

    parts: tuple[Part, ...]

    def __str__(self) -> str:
        return " | ".join(map(str, self.parts))

    def __or__(self, other: "Domain") -> "Domain":
        return union([*self.parts, *other.parts])

    def __contains__(self, value: object) -> bool:
        return any(_has(part, value) for part in self.parts)

    @property
    def listed(self) -> tuple[Any, ...]:
        return next((part.values for part in self.parts if isinstance(part, Listed)), ())

    @property
    def is_single(self) -> bool:
        if len(self.parts) != 1:
            return False
        (part,) = self.parts
        return len(self.listed) == 1 or (isinstance(part, Interval) and part.ends[0] == part.ends[1])


def _has(part: Part, value: Any) -> bool:
    if isinstance(part, Listed):
        return _identity(value) in map(_identity, part.values)
    if isinstance(part, AnyText):
        return type(value) is str
    if isinstance(part, Stepped):
        is_alike = type(value) is part.kind and (
            not isinstance(value, Decimal)
            or (value.as_tuple().exponent == -part.places and not (value.is_zero() and value.is_signed()))
        )
        return is_alike and bool(part.lo <= part.count(value) <= part.hi)
    return type(value) is part.sort and bool(part.ends[0] <= value <= part.ends[1])


def _identity(value: object) -> tuple[type, object]:
    """Keeps 1, 1.0 and True apart, as the program can."""
    return type(value), value.hex() if type(value) is float else value


def union(parts: Iterable[Part]) -> Domain:
    """The parts without the empty ones, and with all listed values in one, which comes last."""
    wide: dict[Part, None] = {}
    values: list[object] = []
    for part in parts:
        if isinstance(part, Listed):
            values += part.values
        elif isinstance(part, AnyText) or part.ends[0] <= part.ends[1]:
            wide[part] = None
    rest = {_identity(value): value for value in values if not any(_has(part, value) for part in wide)}
    return Domain((*wide, Listed(tuple(rest.values()))) if rest else tuple(wide))


def listing(values: Iterable[object]) -> Domain:
    return union([Listed(tuple(values))])


def literal(value: object) -> str:
    """A constant as users write it in a SPEC or a condition."""
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, Decimal):
        return (
            format(Decimal(value), "f")
            if value.is_finite() and abs(value.adjusted()) < 40
            else str(Decimal(value))
        )
    if isinstance(value, date | timedelta):
        return str(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


DECIMALS = Domain((Stepped(Decimal, places=2), Stepped(Decimal, places=28)))  # the first only reads better
DATES = Domain((Stepped(date, date(1900, 1, 1).toordinal(), date(2099, 12, 31).toordinal()),))
NUMBER = Domain((Interval(int), Interval(float)))
PLAIN: dict[type, Domain] = {
    bool: Domain((Listed((False, True)),)),
    int: Domain((Interval(int),)),
    float: Domain((Interval(float),)),
    str: Domain((AnyText(),)),
}
