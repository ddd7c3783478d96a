"""Reads the last step of a model, as trees or as layers over its features. Each library has a module."""

from typing import Any

from verifair_models.adapter.boosters import BareBooster
from verifair_models.model.model import Unsupported, own_name
from verifair_models.readers.parts import Forest, Layers


def read_estimator(estimator: Any) -> Forest | Layers:
    from verifair_models.libraries.lightgbm import trees as lightgbm
    from verifair_models.libraries.sklearn import layers as sklearn_layers
    from verifair_models.libraries.sklearn import trees as sklearn_trees
    from verifair_models.libraries.xgboost import trees as xgboost

    if isinstance(estimator, BareBooster):
        is_classifier = hasattr(estimator, "classes_")
        if estimator.is_xgboost:
            return xgboost.read_booster(estimator.booster, is_classifier, estimator.missing)
        return lightgbm.read_booster(estimator.booster, is_classifier)
    readers = sklearn_trees.READERS | sklearn_layers.READERS | xgboost.READERS | lightgbm.READERS
    if (read := readers.get(own_name(estimator) or "")) is None:
        raise Unsupported(f"the estimator {type(estimator).__name__}")
    return read(estimator)
