"""From an estimator to a `Model`: with its structure where every step is read, and else to be called only."""

import copy
import os
from typing import Any

import numpy as np

from verifair.errors import VerifairError, first_line
from verifair.host import ignored_warnings
from verifair.notes import Assumption
from verifair_models.boosters import BareBooster, as_estimator
from verifair_models.features import find_refusals, images_of
from verifair_models.files import load_model
from verifair_models.layers import network_of
from verifair_models.model import Column, Model, Unsupported, own_name, plain, steps_of
from verifair_models.preprocessing import Feature, Preprocessing, encoded
from verifair_models.probes import compare_with_predict
from verifair_models.readers import read_estimator
from verifair_models.readers.parts import Forest
from verifair_models.splits import ensemble_of

_MAX_CODES = 10_000
_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")


def read_target(target: Any, trust: bool, columns: list[str] | None) -> Model:
    is_file = isinstance(target, str | os.PathLike)
    name = os.fspath(target) if is_file else type(target).__name__
    model = read_model(name, as_estimator(load_model(name, trust) if is_file else target), columns)
    last = model.last_step
    is_reloaded = is_file and type(last).__module__.startswith("xgboost") and last.missing != last.missing
    if is_reloaded or (isinstance(last, BareBooster) and last.is_xgboost):
        model.assumptions.append(
            Assumption(
                "only-nan-is-missing",
                "only NaN is missing; XGBoost's boosters and files do not keep `missing`",
            )
        )
    return model


def read_model(name: str, estimator: Any, data_columns: list[str] | None = None) -> Model:
    """`data_columns` stand in for a model that tells neither the names nor the number of its own."""
    while own_name(estimator) in _SEARCHES and hasattr(estimator, "best_estimator_"):
        estimator = estimator.best_estimator_
    _check_fitted(name, estimator)
    model = _described(name, estimator, data_columns)
    try:
        with ignored_warnings():
            _translate(model)
    except Unsupported as what:
        model.only_call(str(what))
    return model


def _check_fitted(name: str, estimator: Any) -> None:
    if own_name(estimator):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(estimator)
        except NotFittedError:
            raise VerifairError("bad-model", f"{name} has not been fitted") from None


def _described(name: str, estimator: Any, data_columns: list[str] | None) -> Model:
    first = steps_of(estimator)[0]
    names, count = getattr(first, "feature_names_in_", None), getattr(first, "n_features_in_", None)
    if names is not None and list(names) == [f"Column_{place}" for place in range(len(names))]:
        names = None  # LightGBM makes these up
    if names is None and count is None and not (names := data_columns):
        raise VerifairError(
            "unsupported-model",
            f"{name} does not tell which columns it takes",
            "give it --data, with just those",
        )
    classes = getattr(estimator, "classes_", None)
    if classes is not None and (
        np.ndim(classes[0])
        or (getattr(estimator, "n_outputs_", 1) > 1 and own_name(estimator) != "MLPClassifier")
    ):
        raise VerifairError("unsupported-model", f"{name} has several outputs, and one decision is needed")
    columns = [
        Column(str(each))
        for each in (names if names is not None else (f"x{place}" for place in range(count or 0)))
    ]
    return Model(
        name, estimator, columns, names is not None, None if classes is None else tuple(map(plain, classes))
    )


def _translate(model: Model) -> None:
    preprocessing = Preprocessing()
    *steps, last = steps_of(model.estimator)
    features = [Feature(column) for column in model.columns]
    for step in steps:
        features = preprocessing.through(step, features)
        if preprocessing.unsupported:
            raise Unsupported(preprocessing.unsupported[0])
    for column, markers in preprocessing.markers.items():
        if column.kind != "category":
            raise Unsupported(f"a SimpleImputer that takes {markers[0]!r} in `{column.name}` for missing")
        column.categories = tuple(dict.fromkeys([*column.categories, *markers]))
    parts = read_estimator(last)
    if isinstance(parts, Forest):
        features = _with_native_categories(parts, features)
        model.assumptions += parts.assumptions
        coded = [
            c.name for c in model.columns if c.as_pandas_category and not isinstance(c.categories[0], str)
        ]
        if coded and parts.cast == "flush":  # LightGBM does not store which columns those were
            model.assumptions.append(
                Assumption(
                    "pandas-categories",
                    f"the columns that were pandas categories in training include {', '.join(coded)}",
                )
            )
        if getattr(last, "n_jobs", None) not in (None, 1) and type(last).__module__.startswith("sklearn"):
            model.estimator = _in_one_job(model.estimator)
    for feature in features:
        if feature.column.kind != "category":
            feature.column.kind = "number"
            feature.column.is_scaled |= bool(feature.steps) and not feature.is_flag
        elif not (feature.is_encoded or feature.is_flag):
            raise Unsupported(f"`{feature.column.name}` both as a category and as a number")
    if model.classes is not None and len(model.classes) < 2:
        raise VerifairError("bad-model", f"{model.name} was fitted on one class only")

    def transform(table: Any) -> Any:
        for step in steps:
            table = step.transform(table)
        return table

    try:
        model.estimator.predict(model.table(model.decoded([], [])))
    except Exception as error:
        raise VerifairError("bad-model", f"{model.name} fails on a plain row: {first_line(error)}") from None
    find_refusals(model, [column for column in model.columns if column.kind != "dropped"])
    images = images_of(
        model, features, transform if steps else None, parts.encodings if isinstance(parts, Forest) else {}
    )
    model.links = parts.links
    if isinstance(parts, Forest):
        model.scorer, model.arguments = ensemble_of(parts, images, preprocessing.is_sparse)
    else:
        model.scorer, model.arguments = network_of(parts, images)
    compare_with_predict(model)


def _in_one_job(estimator: Any) -> Any:
    """A shallow copy, since threads add a forest's trees up in any order."""
    alone = copy.copy(estimator)
    if own_name(estimator) == "Pipeline":
        alone.steps = [*estimator.steps[:-1], (estimator.steps[-1][0], _in_one_job(estimator.steps[-1][1]))]
    else:
        alone.n_jobs = 1
    return alone


def _with_native_categories(forest: Forest, features: list[Feature]) -> list[Feature]:
    if not forest.trees:
        raise Unsupported("a model with no trees")
    highest: dict[int, int] = {}
    for tree in forest.trees:
        tree.check(len(features))
        for node, members in tree.members.items():
            highest[int(tree.feature[node])] = max(highest.get(int(tree.feature[node]), 0), *members, 0)
    features = list(features)
    for place in sorted(forest.encodings.keys() | highest.keys()):
        if (feature := features[place]).is_encoded:
            continue
        if place in forest.encodings:
            feature.column.as_pandas_category = forest.needs_pandas_categories
        elif highest[place] > _MAX_CODES:
            raise Unsupported(f"more than {_MAX_CODES:,} categories in `{feature.column.name}`")
        else:
            feature.column.holds_codes = True
        features[place] = encoded(feature, forest.encodings.get(place) or range(highest[place] + 1))
    return features
