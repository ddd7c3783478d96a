"""Asks the real model what it does with each category, with an unknown one, and with a missing value."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from verifair_models.model import LIMIT, Column, Model, Unsupported, plain
from verifair_models.preprocessing import Feature


@dataclass
class Image:
    """What the estimator gets for one feature: by code for a category, or for a missing number."""

    feature: Feature
    table: Any = None
    missing: float = math.nan
    is_single: bool = False  # whether it arrives as anything less than a double


def _special(column: Column, kind: str) -> float:
    return len(column.categories) + (kind == "missing") if column.kind == "category" else math.nan


def find_refusals(model: Model, columns: list[Column]) -> None:
    """Notes on each column the exception that `predict` raises for an unknown or a missing value there."""

    def attempt(chosen: list[Column], kind: str) -> None:
        try:
            model.estimator.predict(
                model.table(model.decoded(chosen, [np.array([_special(c, kind)], float) for c in chosen]))
            )
        except Exception as error:
            for half in (chosen[: len(chosen) // 2], chosen[len(chosen) // 2 :]) if len(chosen) > 1 else ():
                attempt(half, kind)
            if len(chosen) == 1:
                chosen[0].raises[kind] = type(error)

    for kind, chosen in (
        ("missing", columns),
        ("other", [column for column in columns if column.kind == "category"]),
    ):
        if chosen:
            attempt(chosen, kind)


def images_of(
    model: Model,
    features: list[Feature],
    transform: Callable[[Any], Any] | None,
    encodings: dict[int, list[Any]],
) -> list[Image]:
    """Each feature reads one column, so one batch serves all: row k has code k, and row 0 has NaN."""
    columns = list(dict.fromkeys(feature.column for feature in features))
    rows = max(len(column.by_code) for column in columns)
    arguments = []
    for column in columns:
        usable = column.usable_codes() if column.kind == "category" else []
        codes = np.array([code if code in usable else 0 for code in range(rows)], float)
        codes[0] = math.nan if column.kind == "number" and "missing" not in column.raises else 0
        arguments.append(codes)
    cells = model.decoded(columns, arguments)
    if transform is None:
        outputs = cells
    else:
        matrix = transform(model.table(cells))
        outputs = list(np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix).T)
    if len(outputs) != len(features):
        raise Unsupported("a pipeline whose columns could not be followed")
    images = []
    for place, (feature, values) in enumerate(zip(features, outputs, strict=True)):
        if feature.column.kind == "category":
            is_single = values.dtype not in (float, object)
            values = [plain(value) for value in values[: len(feature.column.by_code)]]
            if place in encodings:
                positions = {plain(category): code for code, category in enumerate(encodings[place])}
                values = [positions.get(value, math.nan) if value == value else math.nan for value in values]
            images.append(Image(feature, table=np.array(values, float), is_single=is_single))
        elif not np.abs(feature.computed(np.array([-LIMIT, LIMIT]))).max() < 1e38:
            raise Unsupported(f"a scaler that magnifies `{feature.column.name}` beyond float32")
        else:
            images.append(
                Image(feature, missing=math.nan if "missing" in feature.column.raises else float(values[0]))
            )
    return images
