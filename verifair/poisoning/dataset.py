"""Reads a data file as a matrix of features, with a label for each row that is favorable or not."""

import os
from typing import NamedTuple

import numpy as np

from verifair.fairness.labels import read_labels
from verifair.ir.terms.arrays import Bools, Floats
from verifair.options.data import TableOptions
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption
from verifair.spec.conditions import names_in
from verifair.tables.column import Numbers
from verifair.tables.table import Table

DIABETES = "diabetes"
_HIGH_PROGRESSION = 150


class Dataset(NamedTuple):
    table: Table
    values: Floats  # (rows, features)
    labels: Bools  # true where favorable
    notes: list[Assumption]


def read_dataset(
    data: object,
    options: TableOptions,
    label: str | None,
    left_out: tuple[str, ...] = (),
    names: list[str] | None = None,
) -> Dataset:
    """Return the features and labels of a table, or of scikit-learn's data set for the name "diabetes".

    `names` picks the features. Without it, they are all columns but the label and those `left_out`, and a
    column of text is one-hot encoded.
    """
    if isinstance(data, str) and data == DIABETES and not os.path.exists(data):
        from sklearn.datasets import load_diabetes

        data = load_diabetes(as_frame=True, scaled=False).frame
        label = label or f"target >= {_HIGH_PROGRESSION}"
    if not isinstance(label, str):
        raise VerifairError(
            "bad-option", "the data needs a label", "add --label COLUMN, or a condition such as 'risk == 0'"
        )
    table = Table(data, left_out, [label], options)
    labels = read_labels(None, table, label)
    if (unlabeled := ~(labels.is_positive | labels.is_negative)).any():
        raise VerifairError(
            "bad-data",
            f"{table.name}, {table.place(int(unlabeled.argmax()))}: the label is missing",
            "remove such rows",
        )
    taken = {table.find(name) for name in (label, *names_in(label))} | {
        table.header(name) for name in left_out
    }
    features = {}
    for name in names or [header for header in table.columns if header not in taken]:
        column = table.column(name)
        is_unusable = ~np.isfinite(column.values) if isinstance(column, Numbers) else column.missing
        if (is_unusable := is_unusable | column.missing).any():
            message = f"{table.name}, {table.place(int(is_unusable.argmax()))}: {name} is missing or infinite"
            raise VerifairError("bad-data", message, "fill it in, or remove the row")
        if isinstance(column, Numbers):
            features[name] = column.values
        elif all(isinstance(level, int | float) for level in column.levels):
            features[name] = np.array(column.levels, float)[column.codes]
        elif names or len(column.levels) > max(2, table.size // 4):
            raise VerifairError(
                "bad-data",
                f"{table.name}: the column {name} is text with too many values to be a feature",
                "remove the column, or encode it as numbers",
            )
        else:
            features |= {f"{name}={level}": column.codes == code for code, level in enumerate(column.levels)}
    if not features:
        raise VerifairError(
            "bad-data", f"{table.name} has no columns but the label", "add columns of features"
        )
    values = np.column_stack(list(features.values())).astype(float)
    note = Assumption("label", f"the label is favorable where {labels.meaning}")
    return Dataset(table, values, labels.is_positive, [note])
