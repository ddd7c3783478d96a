"""One column with its meaning settled."""

import math
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from verifair.ir.program.domains import AnyText, Domain, Interval, Listed, Stepped, listing, union
from verifair.ir.terms.limits import EXACT_INTEGERS

SHARED_BY = 5  # rows; a rarer value may single somebody out, and is not quoted
_MAX_LISTED = 5_000  # texts; with more, the domain is every string


def is_missing(value: Any) -> bool:
    return value is None or bool(value != value)


def in_order(value: Any) -> tuple[int, Any]:
    """A key that sorts values of any kinds, with the missing ones last."""
    if is_missing(value):
        return 3, 0
    if isinstance(value, int | float | Decimal):
        return 0, value
    if isinstance(value, str | date):
        return 1, value if isinstance(value, str) else value.isoformat()
    return 2, 0


@dataclass(eq=False)
class Categories:
    codes: Any  # for each row, its position among the levels
    levels: list[Any]

    @cached_property
    def domain(self) -> Domain:
        """The levels themselves, or a range for dates, decimals and integers as long as account numbers."""
        given = [level for level in self.levels if not is_missing(level)]
        gaps = Listed(tuple(level for level in self.levels if is_missing(level)))
        kinds = set(map(type, given))
        if kinds == {date}:
            return union([Stepped(date, given[0].toordinal(), given[-1].toordinal()), gaps])
        if kinds == {Decimal} and len(exponents := {level.as_tuple().exponent for level in given}) == 1:
            whole = Stepped(Decimal, places=-exponents.pop())
            lo, hi = (int(whole.count(level)) for level in (given[0], given[-1]))
            return union([Stepped(Decimal, lo, hi, whole.places), gaps])
        if kinds == {int} and max(-given[0], given[-1]) > EXACT_INTEGERS:
            return union([Interval(int, given[0], given[-1]), gaps])
        if len(self.levels) > _MAX_LISTED and any(type(level) is str for level in self.levels):
            return union([AnyText(), Listed(tuple(level for level in self.levels if type(level) is not str))])
        return listing(self.levels)

    @property
    def missing(self) -> Any:
        return np.array([is_missing(level) for level in self.levels])[self.codes]

    def value(self, row: int) -> Any:
        return self.levels[self.codes[row]]

    def as_categories(self) -> "Categories":
        return self


def categories(codes: Any, values: list[Any]) -> Categories:
    """With equal values merged, and sorted. Every value must be in some row."""
    distinct = {(type(value), repr(value)): value for value in values}
    keys = sorted(distinct, key=lambda key: in_order(distinct[key]))
    positions = {key: position for position, key in enumerate(keys)}
    moved = np.array([positions[type(value), repr(value)] for value in values], np.intp)
    return Categories(moved[codes], [distinct[key] for key in keys])


@dataclass(eq=False)
class Numbers:
    values: Any  # int64, or float64 with NaN for what is missing
    sort: type
    absent: Any = math.nan  # what a missing value is to the program

    @cached_property
    def domain(self) -> Domain:
        lo, hi, odd = self.values.min(), self.values.max(), []
        if not np.isfinite([lo, hi]).all():
            finite = self.values[np.isfinite(self.values)]
            lo, hi = (finite.min(), finite.max()) if len(finite) else (1, 0)
            odd = [end for end in (-math.inf, math.inf) if (self.values == end).any()]
            if self.missing.any():
                odd.append(self.absent)
        return union([Interval(self.sort, self.sort(lo), self.sort(hi)), Listed(tuple(odd))])

    @property
    def missing(self) -> Any:
        return self.values != self.values

    def plain(self, number: Any) -> Any:
        return (
            self.absent if number != number else self.sort(number) if math.isfinite(number) else float(number)
        )

    def value(self, row: int) -> Any:
        return self.plain(self.values[row])

    def as_categories(self) -> Categories:
        codes, distinct = pd.factorize(self.values, use_na_sentinel=False)
        return categories(codes, [self.plain(number) for number in distinct.tolist()])


def numbers(values: Any, as_floats: bool, absent: Any) -> Numbers:
    """Whole numbers are integers however they were stored, since a missing value turns them into floats."""
    if values.dtype.kind in "iub" and not as_floats and (values.dtype != np.uint64 or values.max() < 2**63):
        return Numbers(values.astype(np.int64, copy=False), int, absent)
    values = values.astype(float, copy=False)
    is_whole = not as_floats and not ((np.floor(values) < values) | (np.abs(values) > EXACT_INTEGERS)).any()
    return Numbers(values, int if is_whole else float, absent)


Column = Categories | Numbers
