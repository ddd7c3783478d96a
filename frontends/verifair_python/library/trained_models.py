"""Calling a trained model from a rule: building its one row, and picking from what it returns."""

from __future__ import annotations

import ast
import sys
from typing import TYPE_CHECKING, Any

from verifair.ir.values.boxed import is_numpy
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Items,
    Table,
    Value,
    is_atom,
    is_constant,
    is_scalar,
    items,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import numbers, operators
from verifair_python.library.numpy import scalars as numpy_scalars
from verifair_python.objects.kinds import Array, Frame, ModeledMethod, Scope, Trained, held

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter
    from verifair_python.library import Model

_ONE_ROW = "build one row, as in pandas.DataFrame([{...}]) or [[...]]"


def model_of(real: object) -> Model | None:
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy and (real is numpy.array or real is numpy.asarray):
        return _array
    return _frame if pandas and real is pandas.DataFrame else None


def attribute(run: Interpreter, owner: Value, name: str) -> Value | None:
    if trained := held(owner, Trained):
        if name in ("predict", "predict_proba", "decision_function"):
            return Atom(ModeledMethod(name, lambda run, table, /: _predict(run, trained, name, table)))
        if name == "feature_names_in_" and hasattr(trained.real, name):
            return Atom(
                Array(
                    [run.terms.const(str(each)) for each in trained.real.feature_names_in_],
                    sys.modules["numpy"].object_,
                )
            )
    if is_numpy(owner) and name == "item":
        return Atom(ModeledMethod(name, lambda run: numpy_scalars.unwrapped(run, owner)))
    if (array := held(owner, Array)) and name in _ARRAY_METHODS:
        return Atom(ModeledMethod(name, lambda run, /, *args: _ARRAY_METHODS[name](run, array, *args)))
    return None


def _listed(run: Interpreter, value: Value) -> list[Value] | None:
    if (array := held(value, Array)) and not array.is_table:
        return list(array.cells)
    content = run.heap.content(value)
    return (
        [entry.value for entry in content.entries]
        if isinstance(content, Items) and content.definite
        else None
    )


def _cells(values: list[Value] | None) -> list[Value]:
    if values is None or not all(map(is_scalar, values)):
        raise unsupported("a table of anything but one row of fixed length", _ONE_ROW)
    return values


def _names(values: list[Value] | None) -> list[str]:
    names = [value.value for value in values or () if is_constant(value, str)]
    if values is None or len(set(names)) != len(values):
        raise unsupported("column names that are not fixed, distinct strings")
    return names


def _only(values: list[Value] | None) -> Value:
    if values is None or len(values) != 1:
        raise unsupported("a table of anything but one row", _ONE_ROW)
    return values[0]


def _by_name(run: Interpreter, value: Value) -> dict[str, Value] | None:
    table = run.heap.content(value)
    if not (
        isinstance(table, Table)
        and table.cls is dict
        and all(entry.guard.is_const for entry in table.entries)
    ):
        return None
    return dict(
        zip(
            _names([entry.key for entry in table.entries]),
            (entry.value for entry in table.entries),
            strict=True,
        )
    )


def _frame(run: Interpreter, /, data: Value, index: Value = NONE, columns: Value = NONE) -> Value:
    names = None if is_atom(columns, None) else _names(_listed(run, columns))
    if not is_atom(index, None):
        _only(_listed(run, index))
    if (by_column := _by_name(run, data)) is not None:
        row = {
            name: cell
            if not is_atom(index, None) and _listed(run, cell) is None
            else _only(_listed(run, cell))
            for name, cell in by_column.items()
        }
    elif (by_name := _by_name(run, only := _only(_listed(run, data)))) is not None:
        row = by_name
    elif (
        names is not None
        and getattr(run.heap.content(only), "cls", None) in (list, tuple)
        and len(cells := _cells(_listed(run, only))) == len(names)
    ):
        row = dict(zip(names, cells, strict=True))
    else:
        raise unsupported("a data frame without a name for each column", _ONE_ROW)
    _cells(list(row.values()))
    return _selected(Frame(row), names or list(row))


def _selected(frame: Frame, names: list[str]) -> Value:
    if absent := [name for name in names if name not in frame.row]:
        raise unsupported(f"selecting `{absent[0]}`, which the row does not have,")
    return Atom(Frame({name: frame.row[name] for name in names}))


def _array(run: Interpreter, values: Value, /, dtype: Value = NONE) -> Value:
    """Only for a model to read: nothing is picked from it, so its type is left open."""
    outer = _listed(run, values)
    inner = _listed(run, outer[0]) if outer and len(outer) == 1 else None
    cells = _cells(outer if inner is None else inner)
    if held(dtype) in (float, sys.modules["numpy"].float64) and all(map(operators.is_number, cells)):
        cells = [numbers.as_float(run.machine, operators.as_term(cell)) for cell in cells]
    elif not is_atom(dtype, None):
        raise unsupported("an array of this `dtype`", "leave it out")
    return Atom(Array(cells, None, is_table=inner is not None))


def _predict(run: Interpreter, trained: Trained, method: str, table: Value) -> Value:
    def apply(option: Value) -> Value:
        if frame := held(option, Frame):
            row, names = list(frame.row.values()), list(frame.row)
        elif (array := held(option, Array)) and array.is_table and array.dtype is None:
            row, names = array.cells, None
        else:
            row, names = _cells(_listed(run, _only(_listed(run, option)))), None
        try:
            values, dtype = trained.predictor.call(run.machine, method, row, names)
        finally:  # the call may have raised for everybody
            for value, categories in trained.predictor.category_inputs:
                run.probes.encoded(value, categories)
        return Atom(
            Array(list(values), dtype, is_table=True) if isinstance(values, list) else Array([values], dtype)
        )

    return run.machine.cases(table, apply)


def subscript(run: Interpreter, container: Value, node: ast.expr, scope: Scope) -> Value:
    if frame := held(container, Frame):
        chosen = run.evaluate(node, scope)
        if getattr(run.heap.content(chosen), "cls", list) is not list:
            raise unsupported("indexing a data frame with anything but a list of names")
        return _selected(frame, _names(_listed(run, chosen)))
    array = held(container, Array)
    parts = node.elts if isinstance(node, ast.Tuple) else [node]
    keys: list[Any] = [
        slice(None) if ast.unparse(part) == ":" else run.evaluate(part, scope) for part in parts
    ]
    if (
        array.dtype is None
        or len(keys) > 1 + array.is_table
        or not all(isinstance(key, slice) or is_constant(key, int) for key in keys)
    ):
        raise unsupported("indexing an array with anything but fixed integers and `:`")
    numpy = sys.modules["numpy"]
    places = numpy.arange(len(array.cells)).reshape((1, -1) if array.is_table else -1)
    try:
        picked = places[tuple(key if isinstance(key, slice) else key.value for key in keys)]
    except IndexError:
        run.machine.throw(IndexError)
    cells = [array.cells[place] for place in picked.ravel().tolist()]
    return (
        Atom(Array(cells, array.dtype, picked.ndim == 2))
        if picked.ndim
        else numpy_scalars.wrapped(cells[0], array.dtype)
    )


def _reshape(run: Interpreter, array: Array, *shape: Value) -> Value:
    if [getattr(size, "value", None) for size in shape] not in ([1, -1], [1, len(array.cells)]):
        raise unsupported("reshaping to anything but one row")
    return Atom(Array(array.cells, array.dtype, is_table=True))


def _item(run: Interpreter, array: Array, *args: Value) -> Value:
    if args or array.dtype is None or len(array.cells) != 1:
        raise unsupported("`item` on anything but a prediction of one value")
    return array.cells[0]


def _to_list(run: Interpreter, array: Array, *args: Value) -> Value:
    if args or array.dtype is None:
        raise unsupported("`tolist` on anything but a prediction")
    row = run.heap.new(items(run.terms, list, array.cells))
    return run.heap.new(items(run.terms, list, [row])) if array.is_table else row


_ARRAY_METHODS = {"reshape": _reshape, "item": _item, "tolist": _to_list}
