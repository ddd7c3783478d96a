"""Models of the pandas functions that rules call on single values and on columns."""

import math

from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed, is_decimal
from verifair.ir.values.symbolic import Atom, Value
from verifair.runtime.errors import unsupported
from verifair.semantics import decimals, numbers
from verifair.semantics.boxed_types import unboxed
from verifair_python.objects.registry import Model, elementwise, probing, register_models
from verifair_python.objects.run import Run


def _is_missing(wanted: bool) -> Model:
    """Return the model of `isna` if `wanted` is true, and otherwise that of `notna`."""

    def apply(run: Run, value: Value) -> Term:
        value = unboxed(value)
        if isinstance(value, Term):
            return numbers.is_nan(run.terms, value)
        if isinstance(value, Boxed):
            decimals.check_not_signaling(run.machine, value)
            return decimals.is_nan(run.terms, value) if is_decimal(value) else run.terms.false
        if not (isinstance(value, Atom) and (value.obj is None or hasattr(type(value.obj), "_member_map_"))):
            raise unsupported("`isna` on anything but a single value", "test each item on its own")
        return run.terms.const(value.obj is None)

    return lambda run, value, /: run.machine.cases(
        value, lambda option: run.terms.eq(apply(run, option), wanted)
    )


register_models(
    {
        f"pandas.{name}": elementwise(probing(_is_missing(name == "isna"), math.nan, None))
        for name in ("isna", "notna")
    }
)
