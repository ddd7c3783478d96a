"""Writes short terms as Python expressions over the inputs' names."""

import math
from collections.abc import Sequence
from typing import Any

from verifair.ir.program.domains import literal
from verifair.ir.program.inputs import Input
from verifair.ir.terms import ops
from verifair.ir.terms.term import Term, cone, possible_values
from verifair.ir.values.symbolic import Atom

_MAX_LENGTH = 56
_MAX_TERMS = 40
_INFIX = {ops.MUL: "*", ops.FMUL: "*", ops.FDIV: "/", ops.RATIO: "/", ops.FLOORDIV: "//", ops.MOD: "%"}
_RELATIONS = {ops.LE: "<=", ops.FLE: "<=", ops.FLT: "<", ops.EQ: "=="}
_CALLS = {ops.FABS: "abs", ops.ROUND: "round", ops.FLOOR: "floor", ops.FSQRT: "sqrt"}


class Wording:
    def __init__(self, inputs: Sequence[Input]) -> None:
        self._selectors = {item.selector: item for item in inputs if not item.selector.is_const}
        self._names = {variable: item.name for item in inputs for variable in item.variables}

    def of(self, subject: Term) -> str | None:
        """None if it is too long or too odd to be worth reading."""
        if subject in self._selectors:
            return self._names[subject]
        order = cone([subject])
        texts: dict[Term, str] = {}
        for term in order if len(order) <= _MAX_TERMS else ():
            text = self._text(term, texts)
            if text is None or len(text) > _MAX_LENGTH:
                return None
            texts[term] = text
        return texts.get(subject)

    def _text(self, term: Term, texts: dict[Term, str]) -> str | None:
        if not term.args:
            return (
                literal(term.value)
                if term.is_const
                else None
                if term in self._selectors
                else self._names.get(term)
            )
        plain = [texts[argument] for argument in term.args]
        grouped = [f"({text})" if " " in text else text for text in plain]
        if term.op in (ops.ADD, ops.FADD):
            return " + ".join(plain).replace("+ -", "- ")
        if term.op in (ops.MUL, ops.FMUL) and term.args[1].is_const:
            return f"-{grouped[0]}" if term.args[1].value == -1 else f"{plain[1]} * {grouped[0]}"
        if term.op in _INFIX:
            return f" {_INFIX[term.op]} ".join(grouped)
        if term.op in _RELATIONS and term.args[0].sort is not bool:
            return f" {_RELATIONS[term.op]} ".join(plain)
        if term.op in _CALLS:
            return f"{_CALLS[term.op]}({plain[0]})"
        return {ops.TO_FLOAT: plain[0], ops.FNEG: f"-{grouped[0]}"}.get(term.op)

    def categories(self, subject: Term, marks: list[Any]) -> list[Any] | None:
        """Its values, if they have no order. None among them stands for every string that is not named."""
        if subject.sort in (bool, str) or subject in self._selectors:
            return list(possible_values(subject, 10**6) or [*dict.fromkeys(marks), None])
        return None

    def among(self, subject: Term, values: list[Any], negated: bool) -> str:
        name = self.of(subject) or ""
        if subject.sort is bool:
            return (
                ""
                if len(values) == 2
                else name
                if values[0]
                else f"not ({name})"
                if " " in name
                else f"not {name}"
            )
        if item := self._selectors.get(subject):
            options = [item.options[value] for value in values]
            if not all(isinstance(option, Atom) for option in options):
                options, negated = [option for option in item.options if option not in options], True
            values = [option.obj if isinstance(option, Atom) else ... for option in options]
        if values == [None]:
            return f"{name} is {'not ' * negated}None"
        if len(values) == 1:
            return f"{name} {'!=' if negated else '=='} {literal(values[0])}"
        return f"{name} {'not ' * negated}in {{{', '.join(map(literal, values))}}}" if values else ""

    def between(self, subject: Term, lo: Any, hi: Any, marks: list[Any]) -> str:
        name = self.of(subject)
        if lo == hi:
            return f"{name} == {lo!r}"
        if subject.sort is int:
            lower, upper = (lo, "<="), (None if hi is None else hi + 1, "<")
        else:  # an end is a constant of the program, or the double beside one
            lower = (lo, "<=") if lo is None or lo in marks else (math.nextafter(lo, -math.inf), "<")
            upper = (hi, "<=") if hi is None or hi in marks else (math.nextafter(hi, math.inf), "<")
        if hi is None:
            return f"{name} {lower[1].replace('<', '>')} {lower[0]!r}"
        return f"{'' if lo is None else f'{lower[0]!r} {lower[1]} '}{name} {upper[1]} {upper[0]!r}"
