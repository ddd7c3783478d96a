"""Reads the SPEC of `--domain NAME=SPEC`, such as `18..70 | None`, as a `Domain`."""

import enum
import math
import re
from datetime import date
from decimal import Decimal
from typing import Any

from verifair.ir.program.domains import (
    DATES,
    DECIMALS,
    TYPE_DOMAINS,
    Absence,
    Domain,
    Interval,
    Listed,
    Part,
    SteppedRange,
    union,
)
from verifair.runtime.errors import VerifairError, suggestion
from verifair.spec import syntax
from verifair.spec.syntax import Tree

_KINDS = {sort.__name__: domain.parts for sort, domain in TYPE_DOMAINS.items()} | {"None": (Listed((None,)),)}
_WORDS: dict[str, object] = {**syntax.CONSTANTS, "nan": math.nan, "inf": math.inf, "absent": Absence.absent}
_STARTS_STEPPED = re.compile(r"\s*(Decimal\b|date\b|\{?\s*(\.\.)?\d{4}-\d\d-\d\d)")
_USUAL_PLACES = 2  # of decimals between ends that are written as whole numbers


def read_domain(name: str, spec: str, declared: Domain | None) -> Domain:
    """Return the domain that `spec` describes for the input `name`.

    `declared` is the domain that the target itself gives the input. It tells which enum a word belongs to,
    and whether `0..9` means ints, floats or decimals.
    """
    where, declared = f"--domain {name}={spec}", declared or Domain(())
    if _STARTS_STEPPED.match(spec) or any(isinstance(part, SteppedRange) for part in declared.parts):
        trees = syntax.children(syntax.parse(spec, "stepped", where))
        try:
            return union(part for tree in trees for part in _stepped_parts(tree))
        except ValueError as error:
            raise VerifairError("bad-expression", f"{where}: {error}", syntax.HINTS["stepped"]) from None
    reader, trees = _Reader(where, declared), syntax.children(syntax.parse(spec, "domain", where))
    return union(part for tree in trees for part in reader.parts(tree))


def _stepped_parts(tree: Any) -> tuple[Part, ...]:
    """Return the parts for one alternative in a domain of dates or decimals, or raise `ValueError`."""
    if tree.data == "kind":
        word, _, places = tree.children[0].removesuffix(")").partition("(")
        if places:
            return (SteppedRange(Decimal, places=int(places)),)
        return (DATES if word == "date" else DECIMALS).parts
    values = [token and _exact_value(token) for token in tree.children]
    if tree.data == "listed":
        return (Listed(tuple(values)),)
    (lo, hi), ends = values, [end for end in values if end is not None]
    kinds = set(map(type, ends))
    if kinds == {date}:
        return (SteppedRange(date, (lo or date.min).toordinal(), (hi or date.max).toordinal()),)
    if kinds != {Decimal}:
        raise ValueError("a range needs at least one end, and its ends must both be dates or both be numbers")
    whole = SteppedRange(Decimal, places=max(-end.as_tuple().exponent for end in ends) or _USUAL_PLACES)
    low = -math.inf if lo is None else int(whole.count(lo))
    high = math.inf if hi is None else int(whole.count(hi))
    return (SteppedRange(Decimal, low, high, whole.places),)


def _exact_value(token: Any) -> Any:
    if token.type == "DATE":
        return date.fromisoformat(token)
    return Decimal(token) if token.type == "DECIMAL" else _WORDS[token]


class _Reader:
    """Reads the alternatives of a domain that holds no dates or decimals."""

    def __init__(self, where: str, declared: Domain) -> None:
        self.where = where
        sorts = {part.sort for part in declared.parts if isinstance(part, Interval)}
        self._floats = float in sorts and int not in sorts
        self._may_be_absent = Absence.absent in declared.listed
        enums = {type(value): None for value in declared.listed if isinstance(value, enum.Enum)}
        enums.pop(Absence, None)
        self._members = {name: member for cls in enums for name, member in cls.__members__.items()}

    def parts(self, tree: Tree) -> tuple[Part, ...]:
        """Return the parts for one alternative: a type, a range, or a list of values."""
        if tree.data == "kind":
            word = str(tree.children[0])
            if word not in _KINDS:
                hint = "for single values, use braces, as in {" + word + "}"
                raise VerifairError(
                    "bad-expression", f"{self.where}: unknown type{suggestion(word, _KINDS)}", hint
                )
            return _KINDS[word]
        is_range = tree.data == "interval"
        part = self._interval(tree) if is_range else Listed(tuple(map(self._member, syntax.children(tree))))
        if not union([part]).parts:
            hint = "put the low end of a range first, or list a value"
            raise VerifairError("empty-domain", f"{self.where}: the domain is empty", hint)
        return (part,)

    def _interval(self, tree: Any) -> Interval:
        lo, hi = (end and self._signed(end) for end in tree.children)
        if lo is None and hi is None:
            raise VerifairError(
                "bad-expression", f"{self.where}: give at least one end", "or write int or float"
            )
        whole = Interval(float if self._floats or float in (type(lo), type(hi)) else int)
        return whole.narrowed(-math.inf if lo is None else lo, math.inf if hi is None else hi)

    def _signed(self, tree: Any) -> int | float:
        sign, digits = tree.children
        number = syntax.number(digits, self.where)
        return -number if sign == "-" else number

    def _member(self, tree: Tree) -> object:
        """Return one listed value. A bare word is a constant, an enum member, or else a string."""
        if tree.data == "signed":
            number = self._signed(tree)
            for member in self._members.values():
                if type(member.value) is type(number) and member.value == number:
                    return member
            return float(number) if self._floats and abs(number) < 1e308 else number
        if tree.data == "infinity":
            return -math.inf if tree.children[0] == "-" else math.inf
        if tree.data == "string":
            text = syntax.string(str(tree.children[0]), self.where)
            return self._enum_member(text) if self._members else text
        word = syntax.identifier(str(tree.children[-1]))
        if word in _WORDS and (word != "absent" or self._may_be_absent):
            return _WORDS[word]
        # A shell often strips the quotes from {"F","M"}.
        return self._enum_member(word) if self._members else ".".join(map(str, tree.children))

    def _enum_member(self, text: str) -> enum.Enum:
        by_value = {
            member.value: member for member in self._members.values() if isinstance(member.value, str)
        }
        known = by_value | self._members
        if text not in known:
            message = f"{self.where}: the enum has no member `{text}`{suggestion(text, self._members)}"
            raise VerifairError("unknown-name", message)
        return known[text]
