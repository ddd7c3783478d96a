"""From an estimator to a `Model`: with its structure where every step is read, and else to be called only."""

import collections
import contextlib
import copy
from typing import Any

import numpy as np

from verifair.runtime.errors import VerifairError, first_line
from verifair.runtime.host import muted
from verifair_models.adapter.interface import Fairlearn, Statsmodels, members_of, names_of
from verifair_models.inputs.order import columns_of, name_by_position
from verifair_models.libraries.xgboost.categories import Encodings, with_native_categories
from verifair_models.lowering.features import Feature, Preprocessing, encoded
from verifair_models.lowering.layers import network_of
from verifair_models.lowering.probes import compare_with_predict
from verifair_models.lowering.tables import find_refusals, images_of
from verifair_models.lowering.trees import ensemble_of
from verifair_models.model.model import Model, Unsupported, own_name, plain, steps_of
from verifair_models.model.user_context import Given
from verifair_models.readers import read_estimator
from verifair_models.readers.parts import Forest

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_MAX_PUBLIC_CATEGORIES = 50  # of one column; more may be the names or birthdays of those it was fitted on
_TELLING_SPLITS = 30  # on one column; if training had gaps there, some would send them with the minority
_MAX_CELLS = 4_000_000  # of a dense matrix that a pipeline makes for one batch


def read_model(name: str, estimator: Any, given: Given, data_columns: list[str] | None) -> Model:
    """`data_columns` stand in for a model that tells neither the names nor the number of its own."""
    while own_name(estimator) in _SEARCHES and hasattr(estimator, "best_estimator_"):
        estimator = estimator.best_estimator_
    _check_fitted(name, estimator)
    model = Model(name, estimator, *columns_of(name, estimator, data_columns), _classes_of(name, estimator))
    name_by_position(model, given)
    with muted():
        try:
            preprocessing, features, encodings = _follow(model, estimator, given)
            if given.context and given.context.black_box:
                model.only_call("--black-box only calls it")
            else:
                _translate(model, preprocessing, features, encodings)
        except Unsupported as what:
            model.only_call(f"{what} is not supported")
        if model.scorer is None:
            _learn_from_members(model, given)
    # A column with a type has its categories from the data.
    own = (c for c in model.columns if c.dtype is None and len(c.categories) <= _MAX_PUBLIC_CATEGORIES)
    model.known_texts = frozenset(text for column in own for text in column.categories if type(text) is str)
    return model


def _check_fitted(name: str, estimator: Any) -> None:
    if own_name(estimator):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(estimator)
        except NotFittedError:
            raise VerifairError("bad-model", f"{name} has not been fitted") from None


def _classes_of(name: str, estimator: Any) -> tuple[Any, ...] | None:
    classes = getattr(estimator, "classes_", None)
    if classes is None or not len(classes):  # a regressor of CatBoost has an empty list
        return None
    has_outputs = getattr(estimator, "n_outputs_", 1) > 1 and own_name(estimator) != "MLPClassifier"
    if np.ndim(classes[0]) or has_outputs:
        raise VerifairError("unsupported-model", f"{name} has several outputs, and one decision is needed")
    return tuple(map(plain, classes))


def _follow(model: Model, estimator: Any, given: Given) -> tuple[Preprocessing, list[Feature], Encodings]:
    """Follow the columns up to the last step, and note on each what the steps know of its values."""
    preprocessing, features = Preprocessing(), [Feature(column) for column in model.columns]
    *steps, last = steps_of(estimator)
    for step in steps:
        features = preprocessing.through(step, features)
        if preprocessing.unsupported:
            raise Unsupported(preprocessing.unsupported[0])
    for column, markers in preprocessing.markers.items():
        if column.kind != "category":
            raise Unsupported(f"a SimpleImputer that takes {markers[0]!r} in `{column.name}` for missing")
        column.add_categories(markers)
        column.placeholders += tuple(markers)
    return preprocessing, *with_native_categories(model, last, features, given)


def _learn_from_members(model: Model, given: Given) -> None:
    """Note the categories that are known inside a model that is only called."""
    estimator, names = model.estimator, [column.name for column in model.columns]
    if isinstance(estimator, Statsmodels | Fairlearn):
        for column in (column for column in model.columns if column.name in estimator.categories):
            encoded(Feature(column), estimator.categories[column.name])
    members = list(members_of(estimator))
    if own_name(estimator) is None and hasattr(estimator, "named_steps"):
        from sklearn.pipeline import Pipeline

        # A pipeline of imbalanced-learn leaves its samplers out when it predicts.
        members.append(Pipeline([step for step in estimator.steps if not hasattr(step[1], "fit_resample")]))
    for member in members:
        # Only a fitted one has names. LightGBM puts an underscore for each space in them.
        own = names_of(steps_of(member)[0]) or []
        if [name.replace(" ", "_") for name in own] == [name.replace(" ", "_") for name in names]:
            with contextlib.suppress(Unsupported):
                _follow(model, member, given)
    model.assumptions[:] = dict.fromkeys(model.assumptions)


def _translate(
    model: Model, preprocessing: Preprocessing, features: list[Feature], encodings: Encodings
) -> None:
    *steps, last = steps_of(model.estimator)
    parts = read_estimator(last)
    if isinstance(parts, Forest):
        _note_missing_values(parts, features, preprocessing.is_sparse)
        model.assumptions += parts.assumptions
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
    if len(features) > 4 * len(model.columns) and not preprocessing.is_sparse:
        model.rows_at_once = max(1, _MAX_CELLS // len(features))

    def transform(table: Any) -> Any:
        for step in steps:
            table = step.transform(table)
        return table

    try:
        model.estimator.predict(model.table(model.decoded([], [])))
    except Exception as error:
        raise VerifairError("bad-model", f"{model.name} fails on a plain row: {first_line(error)}") from None
    find_refusals(model, [column for column in model.columns if column.kind != "dropped"])
    images = images_of(model, features, transform if steps else None, encodings)
    model.links = parts.links
    if isinstance(parts, Forest):
        model.scorer, model.arguments = ensemble_of(parts, images, preprocessing.is_sparse)
    else:
        model.scorer, model.arguments = network_of(parts, images)
    compare_with_predict(model)


def _note_missing_values(forest: Forest, features: list[Feature], is_sparse: bool) -> None:
    if not forest.trees:
        raise Unsupported("a model with no trees")
    lacks_zeros = is_sparse and forest.sparse_is_missing  # then it is zeros that the trees have learned from
    if lacks_zeros and forest.marker:
        raise Unsupported(f"XGBoost with missing={forest.marker:g} on a sparse matrix")
    if not lacks_zeros:
        learned = [tree.feature[np.broadcast_to(tree.saw_missing, len(tree.left))] for tree in forest.trees]
        for place in np.unique(np.concatenate(learned)).tolist():
            features[place].column.saw_missing = True
    if forest.follows_majority:  # so a few splits that show nothing do not rule gaps out
        splits = collections.Counter(np.concatenate([t.feature[t.left >= 0] for t in forest.trees]).tolist())
        for place, count in splits.items():
            if count < _TELLING_SPLITS and features[place].column.kind != "category":
                features[place].column.saw_missing = True
    if forest.marker is not None and forest.marker.is_integer():
        for column in (feature.column for feature in features if feature.column.holds_codes):
            column.add_categories([int(forest.marker)])  # it does not go where other codes do
            column.placeholders += (int(forest.marker),)


def _in_one_job(estimator: Any) -> Any:
    """A shallow copy, since threads add a forest's trees up in any order."""
    alone = copy.copy(estimator)
    if own_name(estimator) == "Pipeline":
        alone.steps = [*estimator.steps[:-1], (estimator.steps[-1][0], _in_one_job(estimator.steps[-1][1]))]
    else:
        alone.n_jobs = 1
    return alone
