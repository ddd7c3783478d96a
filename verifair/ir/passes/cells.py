"""Cuts the domain of a variable into cells, within which no comparison can tell its values apart.

If `age` is only read by `age <= 30`, then all ages below 30 act alike, and so do all above it.
"""

import math
from collections import defaultdict
from typing import Any

from verifair.ir.terms import ops
from verifair.ir.terms.term import Term


def thresholds(order: list[Term], only: bool = True) -> dict[Term, list[Any]]:
    """Return the constants that each variable is compared with, among the terms of a cone.

    With `only`, a variable that is also used in any other way is left out.
    """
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
    """Return the first and last number of each cell: every mark on its own, and each gap between two.

    For an integer in 0..9 with the mark 4, that is `[(0, 3), (4, 4), (5, 9)]`.
    """

    def beside(value: Any, step: int) -> Any:
        return value + step if variable.sort is int else math.nextafter(value, step * math.inf)

    found, start = [], variable.range.lo
    for mark in sorted({mark for mark in marks if variable.range.spans(mark)}):
        if start < mark:
            found.append((start, beside(mark, -1)))
        found.append((mark, mark))
        start = beside(mark, 1)
    if start <= variable.range.hi:
        found.append((start, variable.range.hi))
    return found


def representatives(variable: Term, marks: list[Any]) -> list[Any]:
    """Return one value from each cell, for a variable that does not list its values."""
    if variable.sort is str:
        unlike_any = "other" + "_" * max(map(len, marks)) if "other" in marks else "other"
        return [*dict.fromkeys(marks), unlike_any]
    inside = [
        lo if lo != -math.inf or variable.sort is float else min(hi, 0) for lo, hi in cells(variable, marks)
    ]
    return [*inside, math.nan] if variable.range.nan else inside
