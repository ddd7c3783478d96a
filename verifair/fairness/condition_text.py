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


class ConditionWriter:
    def __init__(self, inputs: Sequence[Input]) -> None:
        self._selectors = {item.selector: item for item in inputs if not item.selector.is_const}
        self._names = {variable: item.name for item in inputs for variable in item.variables}

    def expression(self, operand: Term) -> str | None:
        """Return a term as text, as in `debt / income`, or None if it has no short, plain spelling."""
        if operand in self._selectors:
            return self._names[operand]
        order = cone([operand])
        texts: dict[Term, str] = {}
        for term in order if len(order) <= _MAX_TERMS else ():
            text = self._text(term, texts)
            if text is None or len(text) > _MAX_LENGTH:
                return None
            texts[term] = text
        return texts.get(operand)

    def _text(self, term: Term, texts: dict[Term, str]) -> str | None:
        if term.is_const:
            return literal(term.value)
        if not term.args:
            return None if term in self._selectors else self._names.get(term)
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

    def categories(self, operand: Term, cuts: list[Any]) -> list[Any] | None:
        """Return the operand's values if they have no order, and otherwise None.

        In the list, None stands for every string that is not among `cuts`.
        """
        if operand.sort in (bool, str) or operand in self._selectors:
            return list(possible_values(operand, 10**6) or [*dict.fromkeys(cuts), None])
        return None

    def membership(self, operand: Term, values: list[Any], negated: bool) -> str:
        """Return a condition such as `state in {"NY", "NJ"}`, or "" if it always holds."""
        name = self.expression(operand) or ""
        if operand.sort is bool:
            if len(values) == 2:
                return ""
            negation = f"not ({name})" if " " in name else f"not {name}"
            return name if values[0] else negation
        if item := self._selectors.get(operand):
            options = [item.options[value] for value in values]
            if not all(isinstance(option, Atom) for option in options):
                options, negated = [option for option in item.options if option not in options], True
            values = [option.obj if isinstance(option, Atom) else ... for option in options]
        negation = "not " if negated else ""
        if values == [None]:
            return f"{name} is {negation}None"
        if len(values) == 1:
            return f"{name} {'!=' if negated else '=='} {literal(values[0])}"
        return f"{name} {negation}in {{{', '.join(map(literal, values))}}}" if values else ""

    def interval(self, operand: Term, lo: Any, hi: Any, cuts: list[Any]) -> str:
        """Return a condition such as `18 <= age < 40`. Both ends are included, and None leaves one open."""
        name = self.expression(operand)
        if lo == hi:
            return f"{name} == {lo!r}"
        if operand.sort is int:
            lower, upper = (lo, "<="), (None if hi is None else hi + 1, "<")
        else:  # an end is a constant of the program, or the double beside one
            lower = (lo, "<=") if lo is None or lo in cuts else (math.nextafter(lo, -math.inf), "<")
            upper = (hi, "<=") if hi is None or hi in cuts else (math.nextafter(hi, math.inf), "<")
        if hi is None:
            return f"{name} {lower[1].replace('<', '>')} {lower[0]!r}"
        return f"{'' if lo is None else f'{lower[0]!r} {lower[1]} '}{name} {upper[1]} {upper[0]!r}"
