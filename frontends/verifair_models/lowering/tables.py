"""Asks the real model what it does with each category, with an unknown one, and with a missing value."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from verifair.ir.terms.arrays import Floats, Ints
from verifair_models.lowering.features import LARGEST_FEATURE, Encodings, Feature
from verifair_models.model.columns import INPUT_LIMIT, ModelColumn, NotFollowed, to_python
from verifair_models.model.derived import BinnedColumn, ComputedColumn, DerivedColumn
from verifair_models.model.model import Model, Unsupported


class FeatureTable:
    """The value of one feature for each code of its category, or for a missing number.

    One-hot encoding makes a feature of each category, so only the codes that do not give 0 are kept.
    """

    def __init__(self, feature: Feature, codes: Ints, values: Floats, is_single: bool) -> None:
        self.feature, self.is_category = feature, feature.column.kind == "category"
        inside = codes < self.size
        self.codes, self.values = codes[inside], values[inside]
        self.is_single = is_single and self.is_category  # whether it arrives as anything less than a double

    @property
    def size(self) -> int:
        """The number of codes. A numeric column has just one, which stands for a missing value."""
        return len(self.feature.column.categories) + 2 if self.is_category else 1

    @property
    def by_code(self) -> Floats:
        """The value for every code, zeros included."""
        table = np.zeros(self.size)
        table[self.codes] = self.values
        return table

    @property
    def missing(self) -> float:
        """What a missing number becomes, or NaN if it stays missing or the model raises."""
        return math.nan if "missing" in self.feature.column.raises else float(self.by_code[0])


def note_exceptions(model: Model, columns: list[ModelColumn]) -> None:
    """Note on each column the exception that `predict` raises for an unknown or a missing value there.

    All columns are tried at once, and a set on which the model raises is halved.
    """

    def attempt(chosen: list[ModelColumn], kind: str) -> None:
        offset = kind == "missing"  # of its code, after the categories
        codes = (len(c.categories) + offset if c.kind == "category" else math.nan for c in chosen)
        arguments = [np.array([code], float) for code in codes]
        try:
            model.call("predict", model.decode_arguments(chosen, arguments))
        except Exception as error:
            if len(chosen) == 1:
                chosen[0].raises[kind] = type(error)
            elif chosen:
                first, second = chosen[: len(chosen) // 2], chosen[len(chosen) // 2 :]
                attempt(first, kind)
                # Where all of one half raise, the others probably do too, and halving would double the calls.
                all_raise = all(kind in column.raises for column in first)
                for part in [[column] for column in second] if all_raise else [second]:
                    attempt(part, kind)

    if columns:
        attempt(columns, "missing")
    # One unknown value is tried for all, which would be wrong where an adapter says that they differ.
    if categorical := [
        c for c in columns if c.kind == "category" and c.raises.get("other") is not NotFollowed
    ]:
        attempt(categorical, "other")


def note_derived_exceptions(model: Model) -> None:
    """Note what the last step refuses in each derived column, once that is known of the model's own."""
    for bins in (column for column in model.derived if isinstance(column, BinnedColumn)):
        bins.raises = {"other": ValueError, **bins.inputs[0].raises}  # no value is outside all bins
    computed: list[ModelColumn] = [each for each in model.derived if isinstance(each, ComputedColumn)]
    note_exceptions(model, computed)
    if computed:
        with contextlib.suppress(ValueError):  # some trees take an infinity, and may even split on it
            model.call("predict", model.decode_arguments(computed, [np.full(1, math.inf)] * len(computed)))
            for column in computed:
                column.limit = math.inf


def tabulate_features(
    model: Model, features: list[Feature], encodings: Encodings, may_raise: bool
) -> list[FeatureTable]:
    """Return the table of each feature, by running the real steps.

    Each feature reads one column, so one batch serves all: row k has code k in every category column, and row
    0 has NaN in every numeric one. Bins take a batch of their own. With `may_raise`, the estimator is tried
    on these rows too, since a step may have made something of a category that it refuses.
    """

    def run(columns: list[ModelColumn], arguments: list[Floats]) -> tuple[Any, list[bool]]:
        cells = model.decode_arguments(columns, arguments)
        rows = len(cells[0])
        step, batches = model.rows_at_once or rows, []
        for start in range(0, rows, step):
            batch = [values[start : start + step] for values in cells]
            if may_raise:
                with _refusing_failures():
                    model.call("predict", batch)
            with _refusing_failures():  # one encoder may refuse a category that another knows
                output = model.transform(batch) if model.steps[1:] else batch
            matrix, are_single = as_numbers(output, encodings)
            batches.append(matrix)
        whole = sparse.vstack(batches, format="csc")
        if whole.shape[1] != len(features):
            raise Unsupported("a pipeline whose columns could not be followed")
        return whole, are_single

    used = list(dict.fromkeys(feature.column for feature in features))
    own = [column for column in used if not isinstance(column, DerivedColumn)]
    rows = max((len(column.categories) + 2 for column in own), default=1)
    outputs = dict.fromkeys(own, run(own, [_every_code(column, rows) for column in own]))
    for bins in (column for column in used if isinstance(column, BinnedColumn)):
        outputs[bins] = run([*bins.inputs], [_one_of_each_bin(bins)])
    tables = []
    for place, feature in enumerate(features):
        column = feature.column
        if column not in outputs:  # it is the feature itself, so a missing value stays one
            tables.append(FeatureTable(feature, np.zeros(1, int), np.full(1, math.nan), False))
            continue
        ends = np.array([-INPUT_LIMIT, INPUT_LIMIT])
        if column.kind != "category" and not np.abs(feature.computed(ends)).max() < LARGEST_FEATURE:
            raise Unsupported(f"a scaler that magnifies `{column.name}` beyond float32")
        whole, are_single = outputs[column]
        span = slice(whole.indptr[place], whole.indptr[place + 1])
        tables.append(FeatureTable(feature, whole.indices[span], whole.data[span], are_single[place]))
        if isinstance(column, BinnedColumn):
            column.tables[place] = tables[-1].by_code
    return tables


def _every_code(column: ModelColumn, rows: int) -> Floats:
    """Return the argument that has each usable code in the row of that number."""
    codes = np.full(rows, column.plain)
    if column.kind == "category":
        codes[column.usable_codes()] = column.usable_codes()
    elif "missing" not in column.raises:
        codes[0] = math.nan
    return codes


def _one_of_each_bin(bins: BinnedColumn) -> Floats:
    """Return a value of the binned column for each code, with the code for any other value left unused."""
    last = math.nextafter(bins.edges[-1], math.inf) if bins.edges else 0.0
    return np.array([*bins.edges, last, last, last if "missing" in bins.raises else math.nan])


@contextlib.contextmanager
def _refusing_failures() -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise Unsupported("a step that fails on some of the categories that it is given") from None


def as_numbers(output: Any, encodings: Encodings) -> tuple[Any, list[bool]]:
    """Return a sparse matrix of doubles, with the estimator's own codes in the place of its categories.

    The output is a matrix, a frame, or a list of columns. The second result tells which were not doubles.
    """
    if sparse.issparse(output) and not encodings:
        return sparse.csr_array(output, dtype=float), [output.dtype != float] * output.shape[1]
    if not isinstance(output, list):
        output = list(np.asarray(output.toarray() if sparse.issparse(output) else output).T)
    are_single = [values.dtype not in (float, object) for values in output]
    for place, categories in encodings.items():
        positions = {to_python(category): code for code, category in enumerate(categories)}
        cells = map(to_python, output[place])
        output[place] = [positions.get(cell, math.nan) if cell == cell else math.nan for cell in cells]
    return sparse.csr_array(np.array(output, float).T), are_single
