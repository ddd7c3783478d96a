"""Holds the translation to the model's own outputs, at and beside its thresholds."""

import functools
import itertools
import math
import random
from typing import Any

import numpy as np

from verifair.frontend.protocol import Stored
from verifair.ir.models.ensemble import Ensemble, Test
from verifair.ir.models.network import Network
from verifair.ir.terms.ranges import Range
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import muted
from verifair_models.model.model import LIMIT, Column, Method, Model, given_cells

MAX_TESTS = 2000  # with more distinct ones, a sample
COMPARED_ROWS = 500
_RANDOM_ROWS = 64
_MAX_TRIES = 40


def compare_with_predict(model: Model) -> None:
    scorer = model.scorer
    assert scorer is not None
    generator = random.Random(0)
    rows = (
        _near_thresholds(model, scorer, generator)
        if isinstance(scorer, Ensemble)
        else _around_the_mean(model, scorer, generator)
    )
    arguments = list(np.array(rows, float).reshape(len(rows), len(model.arguments)).T)
    scores = scorer.scores(arguments)
    error = 2 * scorer.error(
        [Range(-size, size) for size in (np.nanmax(np.abs(a), initial=0) for a in arguments)]
    )
    cells = model.decoded(model.arguments, arguments)

    def real(method: str, **keywords: bool) -> Any:
        return np.asarray(model.call(method, cells, **keywords)).reshape(len(scores), -1)

    def require(agrees: Any, what: str) -> None:
        if not agrees.all():
            row = int(agrees.argmin())
            person = ", ".join(
                f"{column.name}={values[row : row + 1].tolist()[0]!r}"
                for column, values in zip(model.columns, cells, strict=True)
                if column in model.arguments
            )
            message = f"the translation of {model.name} disagrees with its own {what}, for {person[:300]}"
            raise VerifairError(
                "model-mismatch",
                message,
                "unless the model is damaged, its library may be newer than this verifair; please report it",
            )

    if model.links.margin:
        require((np.abs(real("predict", **model.links.margin) - scores) <= error).all(axis=1), "scores")
    methods: tuple[Method, ...] = ("predict", "predict_proba", "decision_function")
    for method in filter(model.offers, methods):
        if method == "predict" and model.classes is not None:
            require(_is_possible_class(model, real(method)[:, 0], scores, error), method)
        elif model.output(method).link != "other":
            for index, values in enumerate(real(method).T):
                lo, hi = model.output(method, index).enclose(scores - error, scores + error)
                require((lo <= values) & (values <= hi), method)


def compare_on_rows(model: Model, stored: dict[Column, Stored]) -> None:
    """The user's own frame must get the predictions that its rows get as they are passed here."""
    import pandas as pd

    frame = pd.DataFrame(
        {
            column.name: held.cells.iloc[: len(held.values)].reset_index(drop=True)
            for column, held in stored.items()
        }
    )
    if any(hasattr(c.dtype, "categories") and not hasattr(frame[c.name].dtype, "categories") for c in stored):
        return  # its owner converts that column before the call
    is_unchanged = np.ones(len(frame), bool)  # a spelling that was corrected is meant to differ
    for column, held in stored.items():
        if column.kind == "category" and not column.originals:
            is_unchanged &= [
                pd.isna(cell) or cell == value
                for cell, value in zip(frame[column.name].tolist(), held.values, strict=True)
            ]
    cells = [
        given_cells(column, stored[column].values if column in stored else [0.0] * len(frame))[is_unchanged]
        for column in model.columns
    ]
    frame = frame.reindex(columns=[column.name for column in model.columns], fill_value=0.0)[is_unchanged]
    method = "predict_proba" if model.offers("predict_proba") else "predict"
    agrees: Any = np.False_
    for _ in range(_MAX_TRIES):  # a model that draws at random differs only by chance, and is told elsewhere
        try:
            with muted():
                own, ours = (
                    np.asarray(getattr(model.estimator, method)(table))
                    for table in (frame if model.is_named else frame.to_numpy(), model.table(cells))
                )
        except Exception:  # the frame is not as the model takes it, or has rows that it refuses
            return
        agrees |= np.isclose(own, ours, 1e-5, 1e-6, equal_nan=True) if own.dtype.kind == "f" else own == ours
        if agrees.all() or (own.dtype.kind == "f" and _differs_again(model, method, cells, ours)):
            return
    row = np.flatnonzero(is_unchanged)[np.argwhere(~agrees)[0][0]]
    message = (
        f"{model.name} treats row {row} of the data differently from the same values as verifair passes them"
    )
    raise VerifairError(
        "model-mismatch",
        message,
        "give each column the type that it had in training, with float64 for numbers",
    )


def _differs_again(model: Model, method: str, cells: list[Any], outputs: Any) -> bool:
    """Return whether the same call gives other numbers, as it does with noise that no repetition outlasts."""
    return not np.allclose(np.asarray(model.call(method, cells)), outputs, 1e-9, 1e-12, equal_nan=True)


def _is_possible_class(model: Model, predicted: Any, scores: Any, error: float) -> Any:
    agrees = np.zeros(len(scores), bool)
    for index, label in enumerate(model.classes or ()):
        for sides in model.output("predict").being(index):
            possible = [scores @ side.weights >= side.needed - 2 * error for side in sides]
            agrees |= (predicted == label) & np.all(possible, axis=0)
    return agrees


def _draw(column: Column, numbers: list[float], generator: random.Random) -> float:
    if column.kind == "category":
        count = len(column.categories)
        specials = [
            count + place for place, kind in enumerate(("other", "missing")) if kind not in column.raises
        ]
        code = generator.randrange(count + len(specials))
        return code if code < count else specials[code - count]
    if "missing" not in column.raises and generator.random() < 0.05:
        return math.nan
    return generator.choice(numbers)


def _around_the_mean(model: Model, network: Network, generator: random.Random) -> list[list[float]]:
    numbers: list[list[float]] = [[0.0, 1.0] for _ in model.arguments]
    for feature in network.features:
        if feature.slope:
            numbers[feature.argument] += [
                (generator.gauss(0, 1.5) - feature.offset) / feature.slope for _ in range(32)
            ]
    count = _RANDOM_ROWS + max((len(column.categories) for column in model.arguments), default=0)
    rows = [
        [_draw(column, own, generator) for column, own in zip(model.arguments, numbers, strict=True)]
        for _ in range(count)
    ]
    for place, column in enumerate(model.arguments):
        for row, code in zip(rows, column.usable_codes() if column.kind == "category" else (), strict=False):
            row[place] = code
    return rows


def _beside(test: Test) -> list[float]:
    marks = [mark for mark in (test.threshold, *(test.hole or ())[:2]) if abs(mark) < LIMIT]
    return [value for mark in marks for value in (mark, math.nextafter(mark, math.inf))]


def _near_thresholds(model: Model, ensemble: Ensemble, generator: random.Random) -> list[list[float]]:
    """For each test, people who reach a node that has it, and who fall just on each side of it."""
    columns, tests = model.arguments, ensemble.tests
    numbers: list[list[float]] = [[0.0] for _ in columns]
    for test in tests:
        numbers[test.argument] += _beside(test) if test.members is None else []
    usual = [
        [_draw(column, own, generator) for column, own in zip(columns, numbers, strict=True)]
        for _ in range(_RANDOM_ROWS)
    ]
    inner = np.flatnonzero(ensemble.test >= 0)
    parents = np.full(len(ensemble.test), -1)
    parents[ensemble.left[inner]] = parents[ensemble.right[inner]] = inner
    parent_of, (test_of, left_of, _) = parents.tolist(), ensemble.as_lists
    nodes = inner[np.unique(ensemble.test[inner], return_index=True)[1]].tolist()

    usable = [np.array(column.usable_codes()) for column in columns]

    @functools.cache
    def values_for(test: Test) -> list[float]:
        column = columns[test.argument]
        if test.members is None:
            return _beside(test) + [math.nan] * ("missing" not in column.raises)
        codes = usable[test.argument]
        is_member = np.isin(codes, list(test.members))
        chosen = [generator.choice(side) for side in (codes[is_member], codes[~is_member]) if len(side)]
        return [*map(int, chosen), *codes[len(column.categories) :].tolist()]

    rows = list(usual)
    for node in generator.sample(nodes, min(len(nodes), MAX_TESTS)):
        path, row = [node], list(generator.choice(usual))
        while parent_of[path[-1]] >= 0:
            path.append(parent_of[path[-1]])
        for child, parent in reversed(list(itertools.pairwise(path))):
            test, wanted = tests[test_of[parent]], left_of[parent] == child
            if test.goes_left(row[test.argument]) != wanted:
                row[test.argument] = next(
                    (v for v in values_for(test) if test.goes_left(v) == wanted), row[test.argument]
                )
        place = tests[test_of[node]].argument
        rows += [[*row[:place], value, *row[place + 1 :]] for value in values_for(tests[test_of[node]])]
    return rows
