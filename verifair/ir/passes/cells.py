"""Cuts the domain of a variable into cells, within which the terms cannot tell its values apart."""

import math
from collections import defaultdict
from typing import Any

from verifair.ir.terms import ops
from verifair.ir.terms.term import Term


def thresholds(order: list[Term], only: bool = True) -> dict[Term, list[Any]]:
    """The constants that each variable is compared with: by default, if it is used in no other way."""
    found: dict[Term, list[Any]] = defaultdict(list)
    computed_with = {order[-1]}
    for term in order:
        for index, argument in enumerate(term.args):
            if argument.op is ops.VAR:
                if term.op in ops.COMPARISONS and term.args[1 - index].is_const:
                    found[argument].append(term.args[1 - index].value)
                else:
                    computed_with.add(argument)
    return {variable: marks for variable, marks in found.items() if not (only and variable in computed_with)}


def cells(variable: Term, marks: list[Any]) -> list[tuple[Any, Any]]:
    """The first and last number of each cell: every mark on its own, and each stretch between two."""

    def beside(value: Any, step: int) -> Any:
        return value + step if variable.sort is int else math.nextafter(value, step * math.inf)

    found, start = [], variable.range.lo
    for mark in sorted({mark for mark in marks if variable.range.spans(mark)}):
        found += [(start, beside(mark, -1))] * (start < mark) + [(mark, mark)]
        start = beside(mark, 1)
    return found + [(start, variable.range.hi)] * (start <= variable.range.hi)


def representatives(variable: Term, marks: list[Any]) -> list[Any]:
    """One value from each cell, for a variable that does not list its values."""
    if variable.sort is str:
        return [*dict.fromkeys(marks), "other" + "_" * max(map(len, marks)) * ("other" in marks)]
    inside = [
        lo if lo != -math.inf or variable.sort is float else min(hi, 0) for lo, hi in cells(variable, marks)
    ]
    return inside + [math.nan] * variable.range.nan
