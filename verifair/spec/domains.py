"""Turns the SPEC of `--domain` into a domain."""

import enum
import math
from typing import Any

from verifair.ir.program.domains import PLAIN, Absence, Domain, Interval, Listed, Part, Stepped, union
from verifair.runtime.errors import VerifairError, suggestion
from verifair.spec import stepped, syntax
from verifair.spec.syntax import Tree

_KINDS = {sort.__name__: domain.parts for sort, domain in PLAIN.items()} | {"None": (Listed((None,)),)}
_WORDS: dict[str, object] = {**syntax.CONSTANTS, "nan": math.nan, "inf": math.inf, "absent": Absence.absent}


def read_domain(name: str, spec: str, declared: Domain | None) -> Domain:
    """`declared` is what the source says. It tells which enum is meant, and whether `0..9` means floats."""
    reader = _Reader(f"--domain {name}={spec}", declared or Domain(()))
    if any(
        isinstance(part, Stepped) for part in (declared.parts if declared else ())
    ) or stepped.is_plainly_stepped(spec):
        return stepped.read_stepped(reader.where, spec)
    tree = syntax.parse(spec, "domain", reader.where)
    return union(part for child in syntax.children(tree) for part in reader.parts(child))


class _Reader:
    def __init__(self, where: str, declared: Domain) -> None:
        self.where = where
        sorts = {part.sort for part in declared.parts if isinstance(part, Interval)}
        self._floats = float in sorts and int not in sorts
        self._may_be_absent = Absence.absent in declared.listed
        enums = {
            type(value): None
            for value in declared.listed
            if isinstance(value, enum.Enum) and value is not Absence.absent
        }
        self._members = {name: member for cls in enums for name, member in cls.__members__.items()}

    def parts(self, tree: Tree) -> tuple[Part, ...]:
        if tree.data == "kind":
            word = str(tree.children[0])
            if word not in _KINDS:
                hint = "for single values, use braces, as in {" + word + "}"
                raise VerifairError(
                    "bad-expression", f"{self.where}: unknown type{suggestion(word, _KINDS)}", hint
                )
            return _KINDS[word]
        part = (
            self._interval(tree)
            if tree.data == "interval"
            else Listed(tuple(map(self._member, syntax.children(tree))))
        )
        if not union([part]).parts:
            raise VerifairError(
                "empty-domain", f"{self.where}: no value lies in it", "the low end comes first"
            )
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
        if tree.data == "signed":
            number = self._signed(tree)
            by_value = [
                m for m in self._members.values() if type(m.value) is type(number) and m.value == number
            ]
            return (
                by_value[0] if by_value else float(number) if self._floats and abs(number) < 1e308 else number
            )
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
