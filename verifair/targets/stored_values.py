"""Turns a value that was written as JSON back into a value of its input."""

import contextlib
from datetime import date
from decimal import Decimal
from typing import Any

from verifair.ir.program.inputs import Input
from verifair.results.serialization import jsonable


def restore_value(item: Input, written: Any) -> Any:
    """Return the value in the input's domain whose JSON is `written`, or raise `ValueError`."""
    candidates = [*item.domain.listed, written]
    for read in (float, Decimal, date.fromisoformat) if isinstance(written, str) else ():
        with contextlib.suppress(ValueError, ArithmeticError):
            candidates.append(read(written))
    for value in candidates:
        with contextlib.suppress(TypeError):  # the exponent of a decimal NaN is no number
            if repr(jsonable(value)) == repr(written) and value in item.domain:
                return value
    raise ValueError(f"{item.name} is {written!r}, which is not in {item.domain}")
