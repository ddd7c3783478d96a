"""The built-in functions on single values."""

from __future__ import annotations

import decimal
from typing import TYPE_CHECKING, Any

from verifair.ir.values.boxed import is_decimal
from verifair.ir.values.symbolic import (
    NONE,
    Value,
    alternatives,
    is_atom,
    items,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import decimals, numbers, operators
from verifair.semantics.pure import Pure, call_pure
from verifair_python.interpreter import operations, overloads
from verifair_python.library.builtins import formatting, string_methods
from verifair_python.library.numpy import scalars as numpy_scalars
from verifair_python.library.pandas import rows as pandas_rows

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter
    from verifair_python.library import Model


def _converter(sort: type) -> Model:
    def model(run: Interpreter, value: Value | None = None, /) -> Value:
        machine = run.machine

        def convert(option: Any) -> Value:
            if operators.is_text(option):
                return call_pure(machine, Pure(sort.__name__, sort, sort, (ValueError,)), [option])
            if is_decimal(option):
                return (
                    decimals.to_float(machine, option)
                    if sort is float
                    else decimals.to_integer(machine, option, decimal.ROUND_DOWN)
                )
            if own := overloads.called(run, option, name := f"__{sort.__name__}__"):
                return overloads.giving(run, own, sort, name)  # type: ignore[no-any-return]
            if not operators.is_number(option):
                operators.mismatch(machine, f"`{sort.__name__}`", sort, run.heap.content(option))
            return (
                numbers.to_integer(machine, option, "trunc")
                if sort is int
                else numbers.as_float(machine, option)
            )

        return (
            operators.on_each(machine, numpy_scalars.unwrapped(run, value), convert)
            if value
            else run.terms.const(sort())
        )

    return model


def _round(run: Interpreter, /, number: Value, ndigits: Value = NONE) -> Value:
    if overloads.is_defined(run, number, "__round__"):

        def apply(chosen: list[Value]) -> Value:
            option, digits = chosen
            given = [] if is_atom(digits, None) else [digits]
            return overloads.called(run, option, "__round__", *given) or _round(run, option, digits)

        return run.machine.all_cases([number, ndigits], apply)
    if pandas_rows.has_column(run, number):
        places = run.terms.const(0) if is_atom(ndigits, None) else ndigits
        return pandas_rows.on_cells(run, [number], lambda cell: _round(run, cell, places))
    return operators.rounded(run.machine, run.heap.content(number), ndigits)


def _divmod(run: Interpreter, left: Value, right: Value, /) -> Value:
    if any(is_decimal(option) for side in (left, right) for _, option in alternatives(run.terms, side)):
        raise unsupported("`divmod` on a Decimal", "use `//` and `%`")
    if pandas_rows.has_column(run, left, right):
        return items(
            run.terms, tuple, [pandas_rows.binary(run, symbol, left, right) for symbol in ("//", "%")]
        )
    parts = [
        operators.binary(run.machine, s, run.heap.content(left), run.heap.content(right)) for s in ("//", "%")
    ]
    return items(run.terms, tuple, parts)


MODELS: dict[object, Model] = {
    abs: lambda run, value, /: operations.unary(run, "abs", value),
    bool: lambda run, value=NONE, /: run.truth(value),
    int: _converter(int),
    float: _converter(float),
    round: _round,
    divmod: _divmod,
    pow: lambda run, /, base, exp: operations.binary(run, "**", base, exp),
    str: lambda run, value=None, /: formatting.converted(run, value, str) if value else run.terms.const(""),
    repr: lambda run, value, /: formatting.converted(run, value, repr),
    format: lambda run, value, spec=None, /: formatting.formatted(run, value, spec or run.terms.const("")),
    ord: lambda run, value, /: string_methods.on_plain_data(run, Pure("ord", ord, int), [value]),
    chr: lambda run, value, /: string_methods.on_plain_data(run, Pure("chr", chr, str), [value]),
}
