"""Reads the SPEC of a date or a decimal, in which the digits that are written matter."""

import math
import re
from datetime import date
from decimal import Decimal
from typing import Any

from verifair.ir.program.domains import DATES, DECIMALS, Absence, Domain, Listed, Part, Stepped, union
from verifair.runtime.errors import VerifairError

_DATE, _NUMBER = r"\d{4}-\d\d-\d\d", r"[-+]?\d[\d_]{0,60}(\.\d{1,60})?"
_WORDS = {"None": None, "absent": Absence.absent}
_USUAL_PLACES = 2


def is_plainly_stepped(spec: str) -> bool:
    return bool(re.match(rf"\s*(Decimal\b|date\b|\{{?\s*(\.\.)?{_DATE})", spec))


def read_stepped(where: str, spec: str) -> Domain:
    try:
        return union(part for text in spec.split("|") for part in _parts(text.strip()))
    except (ValueError, OverflowError):
        hint = "write it as in 0.00..5000.00, {9.99, 20}, Decimal(2) or 1950-01-01..2005-12-31"
        raise VerifairError("bad-expression", f"{where} is not a domain of dates or decimals", hint) from None


def _value(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if re.fullmatch(_DATE, text):
        return date.fromisoformat(text)
    if not re.fullmatch(_NUMBER, text):
        raise ValueError
    return Decimal(text)


def _parts(text: str) -> tuple[Part, ...]:
    if text in ("Decimal", "date"):
        return (DECIMALS if text == "Decimal" else DATES).parts
    if places := re.fullmatch(r"Decimal\((\d\d?)\)", text):
        return (Stepped(Decimal, places=int(places[1])),)
    if text in _WORDS or (text.startswith("{") and text.endswith("}")):
        return (Listed(tuple(_value(word.strip()) for word in text.strip("{}").split(","))),)
    lo, hi = (_value(end.strip()) if end.strip() else None for end in text.split(".."))
    given = [end for end in (lo, hi) if end is not None]
    if {type(end) for end in given} == {date}:
        return (Stepped(date, (lo or date.min).toordinal(), (hi or date.max).toordinal()),)
    if {type(end) for end in given} != {Decimal}:
        raise ValueError
    whole = Stepped(Decimal, places=max(-end.as_tuple().exponent for end in given) or _USUAL_PLACES)
    low, high = (
        sign * math.inf if end is None else int(whole.count(end)) for sign, end in ((-1, lo), (1, hi))
    )
    return (Stepped(Decimal, low, high, whole.places),)
