"""Making and unwrapping NumPy's scalars. Their operators are in `verifair.semantics.numpy_scalars`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed, is_numpy
from verifair.ir.values.symbolic import Value, alternatives, is_atom
from verifair.semantics import operators

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter


def wrapped(value: Value, dtype: type) -> Value:
    """An array of objects gives the objects themselves."""
    return value if dtype.__name__ == "object_" else Boxed(dtype, (operators.as_term(value),))


def is_among(run: Interpreter, *values: Value) -> bool:
    return any(
        is_numpy(option)
        for value in values
        if not isinstance(value, Term)
        for _, option in alternatives(run.terms, value)
    )


def unwrapped(run: Interpreter, value: Value) -> Value:
    """Return the value as `.item()` gives it."""
    if not is_among(run, value):
        return value
    return run.machine.cases(value, lambda option: option.terms[0] if is_numpy(option) else option)


def as_key(run: Interpreter, value: Value) -> Value:
    """Return what to look up in a dict or set. A NumPy scalar hashes as the equal Python value does."""
    is_narrow = any(
        is_numpy(option) and option.cls.__name__ in ("float16", "float32")
        for _, option in alternatives(run.terms, value)
    )
    return value if is_narrow else unwrapped(run, value)


def compare(run: Interpreter, symbol: str, left: Value, right: Value) -> Value:
    """Return the result of a comparison, which is a NumPy bool where a side is a NumPy number."""

    def apply(sides: list[Value]) -> Value:
        holds = operators.compare(run.machine, symbol, *map(run.heap.snapshot, sides))
        numbers = [side for side in sides if is_numpy(side) and side.terms[0].sort is not str]
        if numbers and not any(is_atom(side, None) for side in sides):  # NumPy leaves that one to Python
            return Boxed(sys.modules["numpy"].bool_, (holds,))
        return holds

    return run.machine.all_cases([left, right], apply)
