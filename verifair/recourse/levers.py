"""What one person can change, and what each change costs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from verifair.ir.builder import Terms
from verifair.ir.domains import AnyText
from verifair.ir.inputs import Input
from verifair.ir.ranges import Range
from verifair.ir.semantics.positions import pick
from verifair.ir.term import Term
from verifair.solve.candidates import completed
from verifair.tables.column import Column, Numbers, in_order, is_missing
from verifair.targets.rows import assignment_for
from verifair.targets.settings import Scale


@dataclass(frozen=True, eq=False)
class Lever:
    """One input as one variable: the number itself, or a position among `values`."""

    name: str
    variable: Term
    own: Any  # the variable's value for this person
    scale: float
    values: tuple[Any, ...] | None = None

    def value(self, position: Any) -> Any:
        return position if self.values is None else self.values[position]

    def position(self, value: Any) -> Any:
        """That of another person's value, or else this one's own."""
        if self.values is not None:
            return self.values.index(value) if value in self.values else self.own
        fits = type(value) in (int, float) and self.variable.range.spans(value)
        return self.variable.sort(value) if fits else self.own

    def distances(self, positions: Any) -> Any:
        """Between categories it is 1."""
        if self.values is None:
            return np.abs(np.asarray(positions, float) - self.own) / self.scale
        if not all(type(value) in (int, float) and math.isfinite(value) for value in self.values):
            return (np.asarray(positions) != self.own).astype(float)
        return (
            np.abs(np.array(self.values, float)[np.asarray(positions, int)] - self.values[self.own])
            / self.scale
        )


def scale_of(column: Column, scale: Scale) -> float:
    """A column with no spread by that measure falls back to its range, and then to 1."""
    if isinstance(column, Numbers):
        values = column.values.astype(float)
    else:
        values = np.array(
            [level if type(level) in (int, float) else np.nan for level in column.levels], float
        )[column.codes]
    values = values[np.isfinite(values)]
    if scale == "none" or not len(values):
        return 1.0
    deviation = float(np.median(np.abs(values - np.median(values)))) if scale == "mad" else 0.0
    return deviation or float(values.max() - values.min()) or 1.0


def lever_for(
    terms: Terms, item: Input, own: Any, scale: float, texts: Iterable[str]
) -> tuple[Lever | None, dict[Term, Term]]:
    """With what stands for each of the input's variables. `texts` are what free text may become.

    Nothing becomes missing, and a missing number stays so.
    """
    at_present = constants_for(terms, item, own)
    has_range = [
        o for o in item.options if isinstance(o, Term) and o.sort in (int, float) and not o.range.choices
    ]
    if has_range:
        variable = next(
            (option for option in has_range if option.sort is type(own) and option.range.spans(own)), None
        )
        if variable is None:
            return None, at_present
        return Lever(item.name, variable, own, scale), {
            v: c for v, c in at_present.items() if v is not variable
        }
    listed = [*item.domain.listed, *(texts if AnyText() in item.domain.parts else ())]
    if not listed:  # a range of one number
        return None, at_present
    distinct = {
        (type(value), repr(value)): value for value in [*(v for v in listed if not is_missing(v)), own]
    }
    values = tuple(sorted(distinct.values(), key=in_order))
    if len(values) < 2:
        return None, at_present
    position = terms.variable(item.name, int, Range(0, len(values) - 1))
    by_value = [
        (terms.eq(position, index), constants_for(terms, item, value)) for index, value in enumerate(values)
    ]
    chosen: dict[Term, Any] = {
        v: pick(terms, [(guard, constants[v]) for guard, constants in by_value]) for v in item.variables
    }
    return Lever(item.name, position, [value is own for value in values].index(True), scale, values), chosen


def constants_for(terms: Terms, item: Input, value: Any) -> dict[Term, Term]:
    known = completed(assignment_for(item, value) or {}, item.variables)
    return {variable: terms.const(each) for variable, each in known.items()}
