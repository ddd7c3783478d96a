"""Calls a Python function as its owner does, from the contract alone and with no code of the translation."""

import collections.abc
import contextvars
import decimal
import importlib
import inspect
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, cast

from verifair.calling.contract import (
    Contract,
    Leaf,
    OptionalShape,
    RecordShape,
    Row,
    RowForm,
    SequenceShape,
    Shape,
)
from verifair.calling.event_loop import run_coroutine
from verifair.ir.program.domains import Absence
from verifair.ir.values.plain import with_parts
from verifair.runtime.host import muted


@dataclass(frozen=True)
class Runner:
    """Runs the function on one person, whose inputs are given by name."""

    contract: Contract
    function: Callable[..., object]
    decimal_context: decimal.Context = field(default_factory=decimal.getcontext)

    def __call__(self, person: Mapping[str, object]) -> object:
        # Running in a copy of the context discards whatever the function does to the decimal context.
        return contextvars.copy_context().run(self._run, person)

    def _run(self, person: Mapping[str, object]) -> object:
        decimal.setcontext(self.decimal_context.copy())
        with muted():
            keywords = _fields(self.contract.shapes, person)
            given = dict(keywords)
            args = [keywords.pop(name) for name in self.contract.in_order[: self.contract.positional]]
            result = self.function(*args, **keywords)
            if inspect.iscoroutine(result):
                result = run_coroutine(result)
        if result is None and self.contract.changed_frame:
            name, columns = self.contract.changed_frame
            result = given[name][[column for column in given[name] if column in columns]]
        return _without_arrays(
            without_pandas(result, self.contract.has_columns) if "pandas" in sys.modules else result
        )


def _fields(shapes: Mapping[Any, Shape], person: Mapping[str, Any]) -> dict[Any, Any]:
    """Return the arguments of a call or the fields of a record, without those that keep their defaults."""
    built = {
        key: _build(shape, person)
        for key, shape in shapes.items()
        if not isinstance(shape, Leaf) or shape.name in person
    }
    return {key: part for key, part in built.items() if part is not Absence.absent}


def _build(shape: Shape, person: Mapping[str, Any]) -> Any:
    """Return the real value that has this shape for one person."""
    if isinstance(shape, Leaf) and shape.column_type:
        return _column(shape, person[shape.name])
    if isinstance(shape, Leaf):
        value = person[shape.name]
        if shape.nullable_dtype is not None and (value is None or value != value):
            return importlib.import_module("pandas").NA
        if shape.is_timestamp and type(value) is date:
            return importlib.import_module("pandas").Timestamp(value)
        if shape.is_numpy and type(value) in (bool, int, float):
            return importlib.import_module("numpy").array(value)[()]
        return str(value) if shape.is_text and value not in (None, Absence.absent) else value
    if isinstance(shape, OptionalShape):
        given = person[shape.given.name]
        return _build(shape.shape, person) if given is True else given
    if isinstance(shape, SequenceShape):
        items = [_build(item, person) for item in shape.items[: person[shape.length.name]]]
        return iter(items) if shape.classes[0] is collections.abc.Iterator else shape.classes[0](items)
    return _build_record(shape, _fields(shape.fields, person))


def _column(leaf: Leaf, cell: object) -> Any:
    """Return the array or Series of one person."""
    import numpy as np
    import pandas as pd

    if leaf.column_dtype is not None:
        series = pd.Series([None if pd.isna(cell) else cell], dtype=leaf.column_dtype)
        return series if leaf.column_type == "Series" else series.to_numpy(copy=True)
    array = np.array([cell], None if type(cell) in (bool, int, float) and not leaf.has_text else object)
    return pd.Series(array, dtype=array.dtype) if leaf.column_type == "Series" else array


def _build_record(shape: RecordShape, fields: dict[Any, Any]) -> Any:
    """Return the real record or row that has these fields."""
    if shape.form is not RowForm.PLAIN:
        return _pandas_row(shape, fields)
    if shape.cls is Row:
        vars(row := Row()).update(fields)
        return row
    if shape.cls in (dict, tuple):
        return fields if shape.cls is dict else tuple(fields.values())
    return shape.cls(**fields)


def _pandas_row(shape: RecordShape, cells: dict[Any, Any]) -> Any:
    import numpy as np
    import pandas as pd

    def is_number(cell: object) -> bool:
        return type(cell) in (bool, int, float)

    form = shape.form
    if form is RowForm.FRAME:
        leaves = {key: replace(cast(Leaf, shape.fields[key]), column_type="Series") for key in cells}
        columns = {key: _column(leaves[key], cell) for key, cell in cells.items()}
        return pd.DataFrame(columns, index=pd.RangeIndex(1))
    if form is RowForm.FLOAT_SERIES and all(map(is_number, cells.values())):
        return pd.Series(cells, dtype=float)
    if form is not RowForm.OBJECT_SERIES:
        dtype = float if form is RowForm.FLOAT_SERIES else None
        cells = {key: np.array(cell, dtype)[()] if is_number(cell) else cell for key, cell in cells.items()}
    return pd.Series(list(cells.values()), list(cells), dtype=object)


def without_pandas(result: Any, is_for_a_frame: bool) -> Any:
    """Return a result for one person in plain types: a column becomes its one cell, and a row a dict."""
    pandas = sys.modules["pandas"]

    def cell_of(column: Any) -> Any:
        if not len(column):
            return Absence.absent  # a filter has dropped the row
        cell = column.iloc[0] if isinstance(column, pandas.Series) else column[0]
        if cell is None or cell is pandas.NA or cell is pandas.NaT:
            return math.nan
        if isinstance(cell, pandas.Timestamp | pandas.Timedelta):
            return cell.to_pydatetime() if isinstance(cell, pandas.Timestamp) else cell.to_pytimedelta()
        return cell

    if isinstance(result, pandas.DataFrame) and len(result) <= 1:
        return {name: cell_of(column) for name, column in result.items()}
    is_array = isinstance(result, sys.modules["numpy"].ndarray | pandas.Categorical)
    if is_for_a_frame and is_array and result.shape[:1] in ((0,), (1,)):
        return cell_of(result)
    if isinstance(result, pandas.Series):
        has_named_index = result.index.name is not None  # as `set_index` makes it
        is_column = len(result) <= 1 and (
            has_named_index or not any(isinstance(label, str) for label in result.index)
        )
        return cell_of(result) if is_column else dict(result.items())
    return with_parts(result, lambda part: without_pandas(part, is_for_a_frame))


def _without_arrays(result: Any) -> Any:
    """Return the result with each NumPy array in it as nested lists of its cells."""
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return result
    if type(result) is numpy.ndarray:
        return [_without_arrays(row) for row in result] if result.ndim else result[()]
    return with_parts(result, _without_arrays)
