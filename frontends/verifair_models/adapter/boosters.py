"""Gives a bare booster the methods of an estimator, so that its result is a class and not a probability."""

import json
import math
from typing import Any

import numpy as np

from verifair.calling.guesses import Guess, Relation
from verifair_models.libraries.lightgbm.text import sections_of
from verifair_models.model.user_context import Given
from verifair_models.names import BOOSTERS

_TWO_CLASSES = ("binary", "binary:logistic")
# It is fitted on shares as well as on classes, and LightGBM's file is the same for both.
_EITHER = "cross_entropy"


class BareBooster:
    """`missing` is the number that XGBoost takes for a missing value, as on its estimators."""

    def __init__(self, booster: Any) -> None:
        self.booster, self.missing = booster, math.nan
        self.is_xgboost = type(booster).__module__.startswith("xgboost")
        if self.is_xgboost:
            learner = json.loads(booster.save_config())["learner"]
            self.objective, self.n_features_in_ = learner["objective"]["name"], booster.num_features()
            self.width, names = int(learner["learner_model_param"]["num_class"]), booster.feature_names
            self.n_outputs_ = int(learner["learner_model_param"].get("num_target", 1))
        else:
            header, _ = sections_of(booster.model_to_string(num_iteration=1))
            self.objective = header.get("objective", "custom").split()[0]
            self.n_features_in_, names = booster.num_feature(), booster.feature_name()
            self.width = booster.num_model_per_iteration()
        if names:
            self.feature_names_in_ = names

    @property
    def gives_a_share(self) -> bool:
        return bool(self.objective == _EITHER)

    def predict(self, table: Any, **keywords: bool) -> Any:
        if not self.is_xgboost:
            return self.booster.predict(table, **keywords)
        kind = "margin" if keywords else "value"
        return self.booster.inplace_predict(table, predict_type=kind, missing=self.missing)


class BareClassifier(BareBooster):
    @property
    def classes_(self) -> Any:
        return np.arange(max(2, self.width))

    def predict(self, table: Any, **keywords: bool) -> Any:
        if keywords or self.objective == "multi:softmax":
            return super().predict(table, **keywords)
        found = super().predict(table)
        return found.argmax(axis=1) if found.ndim > 1 else (found > 0.5).astype(int)

    @property
    def predict_proba(self) -> Any:
        def probabilities(table: Any) -> Any:
            found = BareBooster.predict(self, table)
            return found if found.ndim > 1 else np.stack([1 - found, found], axis=1)

        if self.objective == "multi:softmax":
            raise AttributeError("predict_proba")
        return probabilities


def is_bare_booster(model: Any) -> bool:
    return type(model).__name__ == "Booster" and type(model).__module__.startswith(BOOSTERS)


def as_estimator(name: str, booster: Any, given: Given) -> BareBooster:
    """Return a classifier if the objective is one for classes."""
    bare = BareBooster(booster)
    is_classifier = bare.objective in _TWO_CLASSES or bare.objective.startswith("multi")
    if bare.gives_a_share:
        is_classifier = given.takes_other(
            Guess(
                "amount-or-class",
                f"the result of {name} is an amount",
                f"the result of {name} is a class, cut at 0.5",
                "name the amount as `result.probability`, as in --outcome 'result.probability > 0.5'",
                Relation.BESIDE,
            )
        )
    return BareClassifier(booster) if is_classifier else bare


def booster_of(estimator: Any) -> Any:
    """Return the booster that an estimator of XGBoost or LightGBM runs, or None for any other."""
    if isinstance(estimator, BareBooster):
        return estimator.booster
    families = {base.__name__ for base in type(estimator).__mro__}
    return getattr(estimator, "_Booster", None) if families & {"XGBModel", "LGBMModel"} else None
