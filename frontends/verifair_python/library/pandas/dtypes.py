"""What code can ask about a column's dtype. A question is answered if each possible dtype answers alike."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import is_numpy
from verifair.ir.values.symbolic import NONE, Atom, Items, Value, is_atom, options_of
from verifair.runtime.errors import ReadsOtherRows, unsupported
from verifair.semantics import operators
from verifair_python.library.pandas import cells, frames, kept_cells, methods, nullable, other_rows
from verifair_python.library.pandas.cells import Looseness
from verifair_python.library.pandas.columns import Column, column_of
from verifair_python.library.pandas.frames import Frame
from verifair_python.library.pandas.methods import OF_COLUMNS, OF_FRAMES
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.kinds import UNKNOWN_TEXT, Foreign, held
from verifair_python.objects.registry import Model, register_models
from verifair_python.objects.run import Run


def _samples(run: Run, column: Column) -> list[Any]:
    """Return a Series of each dtype that the column may have, or none if those are not known."""
    series, options = cells.pandas().Series, options_of(column.cell)
    if kept_cells.kept_in(column.cell):
        sort = nullable.masked(run, column).present.sort
        sorts = (int, float) if column.least_looseness else (sort,)
        return [series([each()], dtype=dtype) for each in sorts for dtype in nullable.real_dtypes(each)]
    if column.categories is not None:
        return [series(column.categories, dtype="category")] if column.categories else []
    if cells.sorts_in(column.cell) == {str} and (not column.index.is_alone or len(options) == 1):
        # In pandas 3 text has a dtype of its own, unless the caller or `astype` has made objects of it.
        is_inferred = column.index.is_alone and not column.looseness
        return [series(["a"], dtype=each) for each in ((None,) if is_inferred else (None, object))]
    if cells.sorts_in(column.cell) == {datetime} and not column.looseness:
        return [series([0], dtype=f"datetime64[{unit}]") for unit in ("s", "us", "ns")]
    if column.looseness is Looseness.OBJECTS or not all(map(is_numpy, options)):
        return []
    own = [getattr(option, "cls", None) for option in options]
    return [series([1], dtype=each) for each in (*own, *(("int64", "float64") if column.looseness else ()))]


def _answer(run: Run, column: Column, question: Callable[[Any], object], may_vary: bool = True) -> Term:
    """Return the answer. If it `may_vary`, a proof covers text both as objects and in pandas 3's `str`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            answers = [bool(question(sample)) for sample in _samples(run, column)]
    except (TypeError, ValueError) as error:
        run.machine.throw(type(error))
    if len(set(answers)) == 1:
        return run.terms.const(answers[0])
    refusal = unsupported(
        f"asking for the dtype of `{column.name}`, which other rows or the source of the frame decide,",
        "name the columns instead, or ask `pd.api.types.is_numeric_dtype`",
        ReadsOtherRows,
    )
    if not (answers and may_vary and cells.sorts_in(column.cell) == {str}):
        raise refusal
    return run.terms.eq(other_rows.other_dtype(run, refusal), answers[0])  # a replay passes text as objects


@dataclass
class _Dtype(Foreign):
    column: Column


OF_COLUMNS.property("dtype", "dtypes")(lambda run, value: Atom(_Dtype(held(value).read(only_moves=True))))


@handles(_Dtype)
class _DtypeHandler(TypeHandler):
    def compare(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        own, other = (left, right) if held(left, _Dtype) else (right, left)
        if (
            symbol in operators.ORDER
            or not held(own, _Dtype)
            or not isinstance(wanted := methods.option(other, None), str | type)
        ):
            return None
        return run.terms.eq(_answer(run, held(own).column, lambda each: each.dtype == wanted), symbol == "==")

    def to_text(self, run: Run, value: Value, convert: Callable[[Any], str]) -> Value:
        return UNKNOWN_TEXT


def _test(name: str) -> Model:
    def model(run: Run, value: Value, /) -> Term:
        column = held(value).column if held(value, _Dtype) else column_of(run, value, only_moves=True)
        if not column:
            raise unsupported(f"`{name}` on anything but a column", "pass a column or its dtype")
        test = getattr(cells.pandas().api.types, name)
        return _answer(run, column, lambda each: test(each.dtype if held(value, _Dtype) else each))

    return model


_KINDS = ("numeric", "bool", "integer", "float", "object", "string", "datetime64_any")
register_models({f"pandas.api.types.is_{kind}_dtype": _test(f"is_{kind}_dtype") for kind in _KINDS})


@OF_FRAMES.method("select_dtypes")
def _select_dtypes(run: Run, frame: Frame, /, include: Value = NONE, exclude: Value = NONE) -> Value:
    def listed(value: Value) -> list[Any]:
        is_list = isinstance(run.heap.content(value), Items)
        given = frames.listed(run, value) if is_list else [] if is_atom(value, None) else [value]
        return [methods.option(each, None) for each in given]

    def is_chosen(sample: Any) -> object:
        return sample.to_frame().select_dtypes(listed(include), listed(exclude)).shape[1]

    found = frames.fixed_columns(run, frame, only_moves=True)
    return frames.select(
        run,
        frame,
        [name for name, each in found.items() if _answer(run, each, is_chosen, may_vary=False).value],
    )
