"""Finds out how to call the models of other libraries, and those that wrap another model."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from verifair.ir.program.domains import Domain, listing
from verifair.runtime.errors import VerifairError
from verifair_models.adapter.boosters import BareBooster, as_estimator, is_bare_booster
from verifair_models.model.model import Column, Model, plain
from verifair_models.model.objects import library_of, objects_in
from verifair_models.model.user_context import Given

_NAME_ATTRIBUTES = ("feature_names_in_", "feature_names_", "feature_name_", "feature_names")
_MADE_UP_NAMES = ("Column_{}", "{}")  # by LightGBM and by CatBoost, for the columns of an array
# The libraries whose wrappers pass the frame on as it is, and the attributes that hold what they wrap.
_TRANSPARENT = ("sklearn", "fairlearn", "verifair_models")
_MEMBER_ATTRIBUTES = (
    *("estimator", "estimator_", "estimators_", "best_estimator_", "regressor_"),
    *("calibrated_classifiers_", "predictors_"),
)
_LIKE_A_GAP = ("none", "na", "n/a", "null", "nan", "?", "-", "--", ".", "unknown", "missing")


class Statsmodels:
    """Fitted results of statsmodels. Without a formula, they take any columns by position."""

    def __init__(self, results: Any, given: Given) -> None:
        self.results, model = results, results.model
        self.categories: dict[str, list[Any]] = {}
        self._design: list[str] | None = None
        if formula := getattr(model, "formula", None):
            self._read_formula(str(formula), model.data, given)
            return
        # Parameters such as a dispersion come after the columns. `remove_data` may have lost their names.
        weights, constant = results.params, model.data.const_idx
        count = len(weights) - getattr(model, "k_extra", 0)
        has_names = isinstance(getattr(weights, "index", [0])[0], str)
        self._design = [str(name) for name in (weights.index if has_names else range(count))][:count]
        name = None if constant is None else self._design[int(constant)]
        self._constant = name if not has_names or str(name).casefold() in ("const", "intercept") else None
        names = [name for name in self._design if name != self._constant]
        self.n_features_in_ = len(names)
        if has_names:
            self.feature_names_in_ = names

    def _read_formula(self, formula: str, data: Any, given: Given) -> None:
        frame = getattr(data, "frame", None)
        terms = formula.partition("~")[2]
        candidates = given.columns or [] if frame is None else list(map(str, frame))
        self.feature_names_in_ = [
            name for name in candidates if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w(])", terms)
        ]
        design = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
        for factor, facts in getattr(design, "factor_infos", {}).items():
            plain_column = re.fullmatch(r"(\w+)|C\((\w+)(,.*)?\)", factor.name())
            if plain_column and facts.categories:
                self.categories[plain_column[1] or plain_column[2]] = list(map(plain, facts.categories))

    def predict(self, table: Any) -> Any:
        if self._design is None:
            return np.asarray(self.results.predict(table))
        matrix = np.asarray(table, float)
        if self._constant is not None:
            matrix = np.insert(matrix, self._design.index(self._constant), 1.0, axis=1)
        return np.asarray(self.results.predict(matrix))


class Fairlearn:
    """A mitigated classifier of fairlearn, which draws each decision with a probability that it can tell."""

    classes_ = (0, 1)

    def __init__(self, mitigator: Any, name: str, given: Given) -> None:
        self.estimator = mitigator
        self.categories: dict[str, list[Any]] = {}
        self._sensitive: str | None = None
        names = next(filter(None, map(names_of, members_of(mitigator))), None) or given.columns
        if names is None:
            raise VerifairError("unsupported-model", f"{name} does not tell which columns it takes")
        self._taken = self.feature_names_in_ = names
        if thresholder := getattr(mitigator, "interpolated_thresholder_", None):
            secrets = given.context.secrets if given.context else ()
            if len(secrets) != 1:
                message = f"{name} needs to know its sensitive feature"
                raise VerifairError("unsupported-model", message, "name that one column with --secret")
            self._sensitive = secrets[0]
            self.categories[secrets[0]] = list(map(plain, thresholder.interpolation_dict))
            self.feature_names_in_ = list(dict.fromkeys([*names, *secrets]))

    def predict(self, table: Any) -> Any:
        return self.estimator.predict(table[self._taken], **self._keywords(table))

    def predict_proba(self, table: Any) -> Any:
        return self.estimator._pmf_predict(table[self._taken], **self._keywords(table))

    def _keywords(self, table: Any) -> dict[str, Any]:
        return {} if self._sensitive is None else {"sensitive_features": table[self._sensitive]}


def adapted(name: str, model: Any, given: Given) -> Any:
    """Return an object with the methods and attributes of an estimator of scikit-learn."""
    if is_bare_booster(model):
        return as_estimator(name, model, given)
    if library_of(model) == "statsmodels" and hasattr(getattr(model, "model", None), "data"):
        _refuse_offsets(name, model.model)
        return Statsmodels(model, given)
    if library_of(model) == "fairlearn" and hasattr(model, "_pmf_predict") and _classifies(model):
        return Fairlearn(model, name, given)
    return model


def _refuse_offsets(name: str, model: Any) -> None:
    """`predict` leaves an offset or exposure out unless it is passed, and nothing tells its column."""
    for keyword in ("exposure", "offset"):
        if getattr(model, keyword, None) is not None:
            raise VerifairError(
                "ambiguous-input",
                f"{name} was fitted with an {keyword}, and does not tell what `predict` is given for it",
                "write a function that calls `predict` as you do, and pass that with --black-box --trust",
            )


def _classifies(mitigator: Any) -> bool:
    moments = {base.__name__ for base in type(getattr(mitigator, "constraints", None)).__mro__}
    return "LossMoment" not in moments


def names_of(estimator: Any) -> list[str] | None:
    """Return the names of the columns that it was fitted on, if it has real ones."""
    for attribute in _NAME_ATTRIBUTES:
        found = getattr(estimator, attribute, None)
        if found is not None and np.ndim(found) == 1 and len(names := list(map(str, found))):
            made_up = ([form.format(place) for place in range(len(names))] for form in _MADE_UP_NAMES)
            is_real = names not in made_up or (library_of(estimator) == "sklearn" and names[0] == "0")
            return names if is_real else None
    return None


def count_of(estimator: Any) -> int | None:
    """Return the number of columns that it was fitted on. CatBoost says 0 once it has been saved."""
    count = getattr(estimator, "n_features_in_", None)
    return count or len(getattr(estimator, "feature_names_", None) or ()) or None


def members_of(estimator: Any) -> Iterator[Any]:
    """Yield the estimators to which a wrapper of a known library passes its input, at every depth."""
    if library_of(estimator) not in _TRANSPARENT:
        return
    for attribute in _MEMBER_ATTRIBUTES:
        held = getattr(estimator, "__dict__", {}).get(attribute)
        if held is None or isinstance(held, str):
            continue
        is_one = any(hasattr(held, method) for method in ("predict", "predict_proba"))
        for member in [held] if is_one or not hasattr(held, "__iter__") else held:
            yield member
            yield from members_of(member)


def inner_names(estimator: Any) -> Iterator[list[str]]:
    """Yield the column names of the models that any object holds."""
    for part in objects_in(estimator):
        is_model = hasattr(type(part), "predict")
        if is_model and (names := names_of(BareBooster(part) if is_bare_booster(part) else part)):
            yield names


def texts_known_inside(model: Model, column: Column, given: Given) -> Domain | None:
    """Return a column's texts with those that look like a gap, such as "NA", and that are categories.

    They are categories if an encoder or a booster anywhere in the model knows them. CatBoost keeps no names,
    but it takes no missing category either. None leaves the column to be read as usual.
    """
    first, place = model.first_step, model.columns.index(column)
    is_catboost_category = library_of(first) == "catboost" and place in first.get_cat_feature_indices()
    known = {text for text in model.inner_texts if text.strip().casefold() in _LIKE_A_GAP}
    if not (known or is_catboost_category):
        return None
    texts = [value for value in given.values(column.name) or () if isinstance(value, str)]
    if is_catboost_category and texts:
        return listing([*texts, *(text for text in ("None", "NA", "N/A", "?") if text not in texts)])
    return listing([*texts, *sorted(known)]) if texts else None
