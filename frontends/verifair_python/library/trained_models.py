"""Models of the members through which a rule uses a trained model, or a step such as a scaler."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from verifair.frontend.protocol import Prediction, Transformed
from verifair.frontend.steps import OddCell, StepTable
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import NONE, Atom, Value, is_atom, is_scalar, options_of, type_of
from verifair.runtime.errors import VerifairError, unsupported
from verifair.runtime.host import ignored_warnings
from verifair.semantics.boxed_types import each_unboxed
from verifair.semantics.numpy_scalars import kind_of
from verifair_python.library import fitting, unneeded
from verifair_python.library.files.constants import on_constants
from verifair_python.library.files.model_files import load_into
from verifair_python.library.numpy.arrays import (
    Array,
    fixed_items,
    is_column,
    model_row,
    new_array,
    row_cells,
    settled,
)
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.library.numpy.scalars import as_scalar
from verifair_python.library.pandas.cells import as_float, stored
from verifair_python.library.pandas.columns import Column, column_of, new_series, one_row
from verifair_python.library.pandas.frames import Frame, fixed_columns, frame_of_cells, named_cells
from verifair_python.library.pandas.other_rows import selects_another_row
from verifair_python.library.pandas.tables import people_of
from verifair_python.library.user_steps import UserSteps, expect_values
from verifair_python.objects import classes
from verifair_python.objects.handlers import TypeHandler, handles, unwrapped
from verifair_python.objects.inferred_types import InputsRevised
from verifair_python.objects.kinds import UNKNOWN_TEXT, Foreign, ModeledMethod, TrainedModel, held
from verifair_python.objects.registry import models
from verifair_python.objects.run import Run

_PREDICTING = ("predict", "predict_proba", "decision_function")
_TRANSFORMING = ("transform", "inverse_transform")
_DESCRIBING = ("get_feature_names_out", "get_booster", "get_support", "feature_name", "num_feature")
_LIBRARIES = ("sklearn", "xgboost", "lightgbm", "catboost", "imblearn")  # their properties only read
# These only compare each cell with thresholds, so they read a float32 as they read the double that equals it.
_TREES = ("xgboost.", "lightgbm.", "catboost.", "sklearn.tree.", "sklearn.ensemble._forest")
_NEED_A_ROW = ("sklearn.", "imblearn.", "lightgbm.")

Result = TypeVar("Result")


class _Row(NamedTuple):
    """The cells that a model is given for one person."""

    cells: list[Value]
    names: list[str] | None = None  # if they come in a frame
    people: Value | None = None  # if there is a row for each person, a column of those same people
    is_vector: bool = False


@dataclass
class _Sparse(Foreign):
    """The sparse matrix that a step gives for a row.

    A model may read it otherwise than the same numbers in an array, so the two are then taken as a pipeline.
    """

    step: TrainedModel
    given: _Row
    result: Transformed
    for_steps: tuple[UserSteps, StepTable] | None = None  # the row again, if the step has code of the user's


@dataclass
class _Matrix(Foreign):
    """An `xgboost.DMatrix`, which only a `Booster` reads."""

    row: _Row


@models("xgboost.DMatrix")
def _matrix(run: Run, /, data: Value, feature_names: Value = NONE) -> Value:
    def apply(table: Value) -> Value:
        row = _row_in(run, table)
        if is_atom(feature_names, None):
            return Atom(_Matrix(row))
        return on_constants(
            run, "DMatrix", lambda names: Atom(_Matrix(row._replace(names=list(names)))), [feature_names], {}
        )

    return run.machine.cases(data, apply)


def _check_matrix(real: Any, matrix: _Matrix | None) -> None:
    """Refuse a table that the model would not take. XGBoost's `Booster` alone wants a `DMatrix`."""
    is_booster = f"{type(real).__module__}.{type(real).__name__}" == "xgboost.core.Booster"
    if is_booster != bool(matrix) or (matrix and real.feature_names and not matrix.row.names):
        hint = (
            "give a `Booster` a `DMatrix` with the names of its columns, and any other model the table itself"
        )
        raise unsupported("calling a model with this kind of table", hint)


def _row_in(run: Run, table: Value, real: object = None) -> _Row:
    """Return the row that a table holds. `real` is what gets it, unless a `DMatrix` does."""
    if frame := held(table, Frame):
        boxed = [column.cell for column in fixed_columns(run, frame).values()]
        is_narrow = any(type_of(option).__name__ == "float32" for option in options_of(*boxed))
        if is_narrow and real is not None and not type(real).__module__.startswith(_TREES):
            raise unsupported("passing float32 to a model, which may then compute in it,", "use `float`")
        cells = named_cells(run, frame)
        return _Row(row_cells(list(cells.values())), list(cells), people_of(run, frame.index))
    return _Row(model_row(run, table), None, getattr(held(table, Array), "people", None))


def _check_has_rows(run: Run, real: object, row: _Row) -> None:
    """Raise as the model does if a filter has left no row, which other rows have a part in."""
    people = row.people and column_of(run, row.people)
    if not people or people.index.kept is run.terms.true or not type(real).__module__.startswith(_NEED_A_ROW):
        return
    has_rows = people.index.kept
    if not people.index.is_alone:
        has_rows = run.terms.or_(has_rows, selects_another_row(run))
    run.machine.throw_if(run.terms.not_(has_rows), ValueError)


def _labels_in(run: Run, vector: Value) -> _Row:
    """Return the labels that an encoder is given: a column of the people, or a sequence of fixed length."""
    cells = [unwrapped(vector)] if is_column(vector) else fixed_items(run, vector)
    labels = [each_unboxed(run.machine, cell) for cell in cells or ()]
    if not (labels and all(map(is_scalar, labels))):
        raise unsupported("encoding anything but a column or a list of labels", "write `transform([label])`")
    return _Row(labels, None, vector if is_column(vector) else None, is_vector=True)


def asking(run: Run, trained: TrainedModel, call: Callable[[], Result]) -> Result:
    """Return what a call of the predictor gives, and learn the categories of the inputs that it was given."""
    try:
        return call()
    finally:  # the call may have raised for everybody
        for value, categories in trained.predictor.category_inputs:
            expect_values(run, value, categories)


def _for_steps(run: Run, row: _Row, table: Value) -> tuple[UserSteps, StepTable]:
    """Return what runs the user's own steps of a pipeline, and the table that it is called with."""
    frame, people = held(table, Frame), row.people and column_of(run, row.people)
    if row.people and not people:
        raise unsupported("passing plain vectors to a pipeline with steps of your own", "build a frame")
    if not (frame or held(table, Array)):
        raise unsupported("passing a list to a pipeline with steps of your own", "build a frame or an array")
    index = frame.index if frame else people.index if people else one_row(run.terms)
    code = UserSteps(run, index)
    return code, code.read(table)._replace(is_shared=True, held=table)


def _predict_with_own_steps(
    run: Run, trained: TrainedModel, method: str, row: _Row, table: Value
) -> Prediction:
    """Return what a pipeline predicts. If its steps cannot be read, start over and only call it."""
    try:
        for_steps = getattr(held(table, _Sparse), "for_steps", None) or _for_steps(run, row, table)
        given, names, rest = trained.predictor.before_rest(*for_steps)
        model: TrainedModel = held(run.heap.lift(rest))
        return asking(run, model, lambda: model.predictor.call(run.machine, method, row_cells(given), names))
    except VerifairError as error:
        trained.predictor.only_call(error)
        raise InputsRevised from None


def _predict(trained: TrainedModel, method: str, run: Run, /, X: Value) -> Value:
    """Return the array that a method of the trained model gives for a table of one row."""

    def apply(table: Value) -> Value:
        if unknown := unneeded.of_a_model(run, table):
            return unknown
        model = trained
        if sparse := held(table, _Sparse):
            model, row = held(run.heap.lift(trained.predictor.after(sparse.step.real))), sparse.given
        else:
            row = matrix.row if (matrix := held(table, _Matrix)) else _row_in(run, table, trained.real)
        _check_matrix(trained.real, held(table, _Matrix))
        _check_has_rows(run, trained.real, row)
        if model.predictor.has_own_steps and not run.heap.vetting:
            values, dtype = _predict_with_own_steps(run, model, method, row, table)
        else:
            values, dtype = asking(
                run, model, lambda: model.predictor.call(run.machine, method, row.cells, row.names)
            )
        if (frame := held(table, Frame)) and type(trained.real).__module__.startswith("statsmodels."):
            assert not isinstance(values, list)  # it has no classes, and for a frame it gives a Series
            return new_series(run, Column(frame.index, stored(run, values)))
        cells, shape = (values, (1, len(values))) if isinstance(values, list) else ([values], (1,))
        return _array(run, list(cells), dtype, shape, row.people)

    return run.machine.cases(X, apply)


def _array(run: Run, cells: list[Value], dtype: type, shape: tuple[int, ...], people: Value | None) -> Value:
    scalars = cells if kind_of(dtype) == "O" else [as_scalar(cell, dtype) for cell in cells]
    return settled(run, new_array(run, scalars, dtype, shape, people))


def _transform(trained: TrainedModel, method: str, run: Run, /, X: Value) -> Value:
    def apply(table: Value) -> Value:
        if unknown := unneeded.of_a_model(run, table):
            return unknown
        takes_labels = hasattr(trained.real, "classes_") and not hasattr(trained.real, "n_features_in_")
        row = _labels_in(run, table) if takes_labels else _row_in(run, table, trained.real)
        if not takes_labels:
            _check_has_rows(run, trained.real, row)
        if method == "transform" and trained.predictor.has_own_steps:
            return _transform_with_own_steps(run, trained, row, table)
        call = functools.partial(trained.predictor.transform, run.machine, method)
        result = asking(run, trained, lambda: call(row.cells, row.names, row.is_vector))
        return Atom(_Sparse(trained, row, result)) if result.is_sparse else _dense(run, row, result)

    return run.machine.cases(X, apply)


def _transform_with_own_steps(run: Run, trained: TrainedModel, row: _Row, table: Value) -> Value:
    code, given = _for_steps(run, row, table)
    result = trained.predictor.through_steps(code, given)
    if not result.is_sparse:
        return result.held or code.build(result)
    plain = ((cell.plain or NONE) if isinstance(cell, OddCell) else cell for cell in result.cells)
    cells = [each_unboxed(run.machine, as_float(run, cell)) for cell in plain]
    dense = Transformed(cells, real_numpy().dtype(float), False, None, True)
    # A model that takes the matrix runs the steps again, on the row as it was.
    return Atom(_Sparse(trained, row, dense, (code, given._replace(held=None, is_shared=False))))


def _dense(run: Run, given: _Row, result: Transformed) -> Value:
    if result.names is not None:
        people = given.people and column_of(run, given.people)
        cells = dict(zip(result.names, result.values, strict=True))
        return frame_of_cells(run, cells, people.index if people else None)
    shape = (len(result.values),) if result.is_vector else (1, len(result.values))
    return _array(run, result.values, result.dtype.type, shape, given.people)


def _refit(value: Value, run: Run, data: Value, /) -> Value:
    if not fitting.refit(run, held(value).real, "fit", data):
        raise unsupported("training a model", "train it beforehand, and load it from a file")
    return value


def _is_of_a_library(cls: type) -> bool:
    return str(cls.__module__).partition(".")[0] in _LIBRARIES


def _describe(trained: TrainedModel, method: str, run: Run, /, *args: Value, **keywords: Value) -> Value:
    def body(*reals: Any, **named: Any) -> Value:
        try:
            return run.heap.lift(getattr(trained.real, method)(*reals, **named))
        except (AttributeError, TypeError, ValueError) as error:
            run.machine.throw(type(error))

    return on_constants(run, method, body, args, keywords)


@handles(TrainedModel)
class _TrainedHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        trained: TrainedModel = held(value)
        if id(trained.real) in run.state(fitting.Refitted).steps:
            raise unsupported("using a step in the statement that fits it", "fit it in one of its own")
        if name == "fit" and run.heap.vetting:
            return Atom(ModeledMethod(name, functools.partial(_refit, value)))
        cls, is_method = type(trained.real), name in (*_PREDICTING, *_TRANSFORMING)
        is_stored = (
            name in getattr(trained.real, "__dict__", ()) and classes.lookup(cls, name) is classes.MISSING
        )
        if name.startswith("_") or not (is_method or is_stored or _is_of_a_library(cls)):
            return None
        try:
            with ignored_warnings():
                member = getattr(trained.real, name)
        except AttributeError:
            run.machine.throw(AttributeError)
        except Exception:
            return None
        if is_method or name in _DESCRIBING:
            model = _predict if name in _PREDICTING else _transform if is_method else _describe
            return Atom(ModeledMethod(name, functools.partial(model, trained, name)))
        if name == "load_model":
            return Atom(ModeledMethod(name, lambda run, path, /: load_into(run, trained.real, path)))
        # Start-up code may change shared lists, and the real model would not follow `steps.pop(0)`.
        holds_parts = isinstance(member, list) and not all(isinstance(each, str) for each in member)
        if callable(member) or (holds_parts and run.heap.is_starting):
            return None
        return run.heap.lift(dict(member) if type(member).__name__ == "Bunch" else member)

    def set_attribute(self, run: Run, value: Value, name: str, new: Value) -> bool:
        return name == "classes_" and fitting.refit(run, held(value).real, name, new)

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        is_pipeline = _is_of_a_library(type(real := held(value).real)) and hasattr(real, "named_steps")
        if not is_pipeline:
            return None
        steps = dict(real.steps) if isinstance(key, Term) and key.sort is str else [s for _, s in real.steps]
        return run.get_item(run.heap.lift(steps), key)

    def class_of(self, value: Value) -> type | None:
        return type(held(value).real)

    def truth(self, run: Run, value: Value) -> Term | None:
        real = held(value).real
        return run.terms.const(bool(real)) if _is_of_a_library(type(real)) else None

    def to_text(self, run: Run, value: Any, convert: Callable[[Any], str]) -> Value | None:
        return UNKNOWN_TEXT if _is_of_a_library(type(held(value).real)) else None


@handles(_Sparse)
class _SparseHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        sparse: _Sparse = held(value)
        if name != "toarray":
            return None
        return Atom(ModeledMethod(name, lambda run, /: _dense(run, sparse.given, sparse.result)))
