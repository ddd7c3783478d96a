"""Gives a function its columns in the dtypes in which `--data` stores them, or refuses those dtypes."""

import dataclasses
import math
from collections.abc import Mapping
from datetime import date
from typing import Any

from verifair.calling.contract import Contract, Leaf, RowForm, Shape, with_shapes
from verifair.frontend.protocol import Rows
from verifair.ir.program.domains import DATES, Absence, Domain, SteppedRange, listing
from verifair.ir.program.inputs import Input
from verifair.runtime.errors import unsupported
from verifair_python.signature.widening import has_numbers

_MODELED_DTYPES = ("bool", "int64", "float64", "object", "str", "category", "datetime64")
_GAP = listing([math.nan])
_WHOLE_FLOAT = r"\s*[-+]?\d+\.0*\s*"
# The types of the values that each nullable dtype can hold. The data's 0 and 1 may be read as bools.
_NULLABLE: dict[str, set[type]] = {
    "Int64": {bool, int},
    "Float64": {bool, int, float},
    "boolean": {bool},
    "string": {str},
}


def expected_in_frame(data: Rows, name: str, hinted: Domain | None) -> Domain | None:
    """Return the values to read a column of a frame as, given those that the code suggests.

    A frame holds what pandas has made of the data, whatever the code would like.
    """
    dtype = data.dtype(name)
    if dtype is None:  # `read_csv` takes a text such as NA for a gap
        return hinted | _GAP if hinted and hinted.wide_sorts == {str} else hinted
    _refuse_odd_values(data, name)
    held = _values_held(data, name)
    if held in ("date", "datetime64"):
        return DATES | _GAP
    return None if held == "categorical" or (held == "string" and hinted and has_numbers(hinted)) else hinted


def _values_held(data: Rows, name: str) -> str:
    """Return pandas' word for the values of a column, such as "string" or "decimal"."""
    from pandas.api.types import infer_dtype

    return str(infer_dtype(data.series(name)))


def _refuse_odd_values(data: Rows, name: str) -> None:
    """Refuse a column of durations, decimals or times of day, which would be read as something else."""
    held, cells = _values_held(data, name), data.series(name)
    if held == "datetime64" and (cells.dt.tz or (cells.dropna() != cells.dropna().dt.normalize()).any()):
        what, hint = (
            "a time of day or a time zone",
            "keep only the day, with `.dt.tz_localize(None).dt.normalize()`",
        )
    elif held in ("timedelta64", "timedelta"):
        what, hint = "a duration", "pass the function its number of days, from `.dt.days`"
    elif held == "decimal":
        what, hint = "a `Decimal`", "if the function gets the column as floats, convert the data to those"
    else:
        return
    raise unsupported(f"{what} in a frame, as `{name}` has in the data,", hint)


def _stored_dtype(data: Rows, leaf: Leaf, domain: Domain) -> Any:
    """Return the dtype of a column in the data, or None if the input's values imply it or do not fit it."""
    import numpy as np
    import pandas as pd

    cells, dtype = data.series(leaf.name), data.dtype(leaf.name)
    present = [each for each in domain.listed if each not in (None, Absence.absent) and each == each]
    stepped = (part.kind for part in domain.parts if isinstance(part, SteppedRange))
    sorts = {*domain.wide_sorts, *stepped, *map(type, present)}
    if sorts == {int}:
        # A text such as 1.0 makes floats of a file's column. A gap does too, which the models cover.
        is_written_so = (
            dtype is None and cells.drop_duplicates().astype(str).str.fullmatch(_WHOLE_FLOAT).any()
        )
        if math.nan not in domain and (dtype == np.float64 or is_written_so):
            return np.dtype(float)
    if dtype is None or leaf.column_type == "ndarray":
        return None
    if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
        known = dtype.categories.tolist()
        if domain.wide_sorts or {*sorts, *map(type, known)} not in ({str}, {int}, {float}):
            raise unsupported(
                f"a value of `{leaf.name}` that does not fit `category`, its dtype in the data,",
                f"list its values with --domain {leaf.name}=SPEC, or convert the column",
            )
        return pd.CategoricalDtype(list(dict.fromkeys([*known, *present])))
    if dtype.kind == "M" and sorts == {date}:
        return np.dtype("datetime64[ns]")
    has_none = dtype.name == "object" and np.equal(cells.to_numpy(), None).any()  # type: ignore[call-overload]
    return dtype if has_none and sorts == {str} else None


def with_stored_dtypes(contract: Contract, inputs: Mapping[str, Input], data: Rows | None) -> Contract:
    """Return the contract in which a Series or a frame has the dtypes of the data's columns."""
    forms = contract.cell_forms()

    def marked(shape: Shape) -> Shape:
        is_in_pandas = forms.get(shape.name, RowForm.PLAIN) is not RowForm.PLAIN
        if not (data and is_in_pandas and isinstance(shape, Leaf) and shape.name in inputs):
            return shape
        dtype, domain = data.dtype(shape.name), inputs[shape.name].domain
        if dtype is None or dtype.name not in _NULLABLE or shape.column_type == "ndarray":
            is_a_column = forms[shape.name] is RowForm.FRAME and data.find(shape.name)
            return (
                dataclasses.replace(shape, stored_dtype=_stored_dtype(data, shape, domain))
                if is_a_column
                else shape
            )
        present = (each for each in domain.listed if each not in (None, Absence.absent) and each == each)
        if not {*domain.wide_sorts, *map(type, present)} <= _NULLABLE[dtype.name]:
            raise unsupported(
                f"a value of `{shape.name}` that does not fit `{dtype.name}`, its dtype in the data,",
                f"give its values with --domain {shape.name}=SPEC, or convert the column",
            )
        return dataclasses.replace(shape, nullable_dtype=dtype)

    return with_shapes(contract, marked) if data and forms else contract


def check_stored_dtypes(contract: Contract, data: Rows | None) -> None:
    """Refuse a column that the data stores in a dtype which computes unlike the one that is modeled.

    An `int8` wraps around, and categories compare by their own order.
    """
    forms = contract.cell_forms()
    found = {name: data.dtype(name) for name in forms} if data else {}
    nullable = {leaf.name for leaf in contract.leaves() if leaf.nullable_dtype is not None}
    odd = {
        name: word
        for name, dtype in found.items()
        if dtype is not None and name not in nullable and (word := _odd(dtype))
    }
    for name, word in odd.items():
        # A row takes the dtype that its columns have in common, which is a usual one if any of them is.
        # Only `pd.NA` stays what it is.
        is_kept = forms[name] is RowForm.SERIES and len(odd) == len(found) and "category" not in word
        has_na = (
            forms[name] is not RowForm.PLAIN
            and type(getattr(found[name], "na_value", 0)).__name__ == "NAType"
        )
        if forms[name] is RowForm.FRAME or is_kept or has_na:
            raise unsupported(
                f"the dtype `{word}`, which `{name}` has in the data,",
                "if the function gets the column as 64-bit numbers or as text, convert the data to that",
            )


def _odd(dtype: Any) -> str | None:
    """Return the name of a dtype, unless it is one that is modeled."""
    if getattr(dtype, "ordered", False):
        return "ordered category"
    is_modeled = dtype.name.partition("[")[0] in _MODELED_DTYPES and "pyarrow" not in dtype.name
    return None if is_modeled else str(dtype.name)
