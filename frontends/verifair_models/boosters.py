"""Gives a bare booster the methods of an estimator, so that its result is a class and not a probability."""

import json
import re
from typing import Any

import numpy as np

from verifair_models.names import BOOSTERS


class BareBooster:
    def __init__(self, booster: Any) -> None:
        self.booster = booster
        self.is_xgboost = type(booster).__module__.startswith("xgboost")
        if self.is_xgboost:
            learner = json.loads(booster.save_config())["learner"]
            self.objective, self.n_features_in_ = learner["objective"]["name"], booster.num_features()
            self.width, names = int(learner["learner_model_param"]["num_class"]), booster.feature_names
            self.n_outputs_ = int(learner["learner_model_param"].get("num_target", 1))
        else:
            found = re.search(r"^objective=(\S+)", booster.model_to_string(num_iteration=1), re.MULTILINE)
            self.objective, self.n_features_in_ = found[1] if found else "custom", booster.num_feature()
            self.width, names = booster.num_model_per_iteration(), booster.feature_name()
        if names:
            self.feature_names_in_ = names

    def predict(self, table: Any, **keywords: bool) -> Any:
        if not self.is_xgboost:
            return self.booster.predict(table, **keywords)
        return self.booster.inplace_predict(table, predict_type="margin" if keywords else "value")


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


def as_estimator(model: Any, with_classes: bool = True) -> Any:
    if type(model).__name__ != "Booster" or not type(model).__module__.startswith(BOOSTERS):
        return model
    bare = BareBooster(model)
    is_classifier = bare.objective in (
        "binary",
        "binary:logistic",
        "cross_entropy",
    ) or bare.objective.startswith("multi")
    return BareClassifier(model) if is_classifier and with_classes else bare
