"""The decimal contexts that are modeled: any precision and rounding, with the usual limits and traps."""

import decimal

DEFAULT_CONTEXT = (28, decimal.ROUND_HALF_EVEN)
TRAPS = (decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow)


def context_with(precision: int, rounding: str) -> decimal.Context:
    return decimal.Context(precision, rounding, -999_999, 999_999, 1, 0, [], list(TRAPS))


def is_modeled(context: decimal.Context) -> bool:
    usual = context_with(context.prec, context.rounding)
    return all(
        getattr(context, name) == getattr(usual, name)
        for name in ("traps", "Emin", "Emax", "clamp", "capitals")
    )


def context_note(precision: int, rounding: str) -> str:
    return f"Decimal computes with {precision} digits and {rounding}"
