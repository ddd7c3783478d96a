"""Adapts XGBoost's estimators, its bare boosters, and its JSON and UBJSON files."""

import json
import math
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from verifair.ir.program.domains import Domain
from verifair.runtime.errors import require_extra
from verifair_models.adapter.boosters import BareBooster, BareClassifier, booster_of, is_bare
from verifair_models.adapter.damage import reporting_damage
from verifair_models.adapter.files import Loaded, ModelFile, SavedObject
from verifair_models.adapter.interface import Adapter, NativeCategories, Reading
from verifair_models.libraries.xgboost.categories import find_categories
from verifair_models.libraries.xgboost.damage import check_document, check_state
from verifair_models.libraries.xgboost.missing import read_with_marker, sets_missing_apart
from verifair_models.libraries.xgboost.stopping import with_either_stop
from verifair_models.libraries.xgboost.trees import lower_booster, lower_estimator
from verifair_models.libraries.xgboost.ubjson import decode_ubjson
from verifair_models.libraries.xgboost.writing import write_booster, write_estimator
from verifair_models.lowering.trees import Forest
from verifair_models.model.columns import ModelColumn
from verifair_models.model.model import Model
from verifair_models.model.objects import is_patched
from verifair_models.model.user_context import UserContext

_ESTIMATORS = ("XGBClassifier", "XGBRanker", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor")
_UBJSON = b"{L"  # how such a file starts
_PICKLED_BOOSTER = re.compile(rb"\{L\x00{7}\x06Config")


class XGBoostBooster(BareBooster):
    """An `xgboost.Booster` with the attributes of an estimator."""

    def __init__(self, booster: Any) -> None:
        learner = json.loads(booster.save_config())["learner"]
        self.booster, self.objective = booster, learner["objective"]["name"]
        self.missing = math.nan  # the number that it takes for a missing value, as on XGBoost's estimators
        self.rounds: int | None = None  # how many it uses, if not all
        self.width = int(learner["learner_model_param"]["num_class"])
        self.gives_classes = self.objective == "multi:softmax"
        self.n_features_in_ = booster.num_features()
        self.n_outputs_ = int(learner["learner_model_param"].get("num_target", 1))
        if names := booster.feature_names:
            self.feature_names_in_ = names

    def run(self, table: Any, **keywords: bool) -> Any:
        kind = "margin" if keywords else "value"
        rounds = (0, self.rounds or 0)
        return self.booster.inplace_predict(table, rounds, predict_type=kind, missing=self.missing)


class XGBoostClassifier(BareClassifier, XGBoostBooster):
    """An `xgboost.Booster` that predicts the likeliest class."""


def _lower_bare(bare: XGBoostBooster) -> Forest:
    return lower_booster(bare.booster, isinstance(bare, BareClassifier), bare.missing, bare.rounds)


class XGBoostAdapter(Adapter):
    extra = "xgboost"
    distributions = ("xgboost-cpu",)
    suffixes = (".json", ".ubj", ".model", ".bst")
    how_to_save = "`save_model` of XGBoost (.json, .ubj)"
    harmless_types = ("xgboost.core.Booster", *(f"xgboost.sklearn.{name}" for name in _ESTIMATORS))
    takes_arrays = True
    deterministic_packages = ("xgboost",)
    lowerers = dict.fromkeys(_ESTIMATORS, lower_estimator) | dict.fromkeys(
        (XGBoostBooster.__name__, XGBoostClassifier.__name__), _lower_bare
    )
    tree_writers = dict.fromkeys(_ESTIMATORS, write_estimator) | dict.fromkeys(
        (XGBoostBooster.__name__, XGBoostClassifier.__name__),
        lambda bare, trees: write_booster(bare.booster, trees),
    )

    def recognizes(self, file: ModelFile) -> bool:
        return file.content.startswith(_UBJSON) or (file.head.startswith("{") and '"learner"' in file.text)

    def load(self, file: ModelFile) -> Loaded:
        """Load it as whatever saved it, since an estimator stops at the best iteration and a booster not."""
        is_binary = file.content.startswith(_UBJSON)
        with reporting_damage(file.path):
            check_document(decode_ubjson(file.content) if is_binary else json.loads(file.text))
        content = file.content if is_binary else file.text.encode()
        xgboost = require_extra("xgboost", "xgboost", "reading an XGBoost model")
        model = xgboost.Booster(model_file=bytearray(content))
        if (saved_by := model.attr("scikit_learn")) is not None:
            kinds = {"classifier": xgboost.XGBClassifier, "ranker": xgboost.XGBRanker}
            model = next((kinds[kind] for kind in kinds if kind in saved_by.lower()), xgboost.XGBRegressor)()
            model.load_model(bytearray(content))
        return Loaded(model, is_native_file=True)

    def save(self, estimator: Any, like: ModelFile) -> bytes:
        with tempfile.TemporaryDirectory() as folder:  # only `save_model` records the kind of estimator
            path = Path(folder, "model.ubj" if like.content.startswith(_UBJSON) else "model.json")
            estimator.save_model(path)
            return path.read_bytes()

    def check_pickle(self, content: bytes) -> None:
        for found in _PICKLED_BOOSTER.finditer(content):
            check_state(content, found.start())

    def check_saved_object(self, saved: SavedObject) -> None:
        if (saved.module, saved.class_name) == ("xgboost.core", "Booster"):
            for state in saved.blobs("_handle", "handle"):
                check_state(state)

    def complete_settings(
        self, estimator: Any, is_native_file: bool, read: Callable[[Any], Reading], user: UserContext
    ) -> Reading:
        if is_native_file:
            estimator = with_either_stop(estimator, user)
        lacks_marker = is_native_file or isinstance(estimator, XGBoostBooster)
        return read_with_marker(estimator, read, user) if lacks_marker else read(estimator)

    def wrap(self, name: str, model: Any, user: UserContext) -> Any:
        if not is_bare(model):
            return model
        bare = XGBoostBooster(model)
        is_classifier = bare.objective == "binary:logistic" or bare.objective.startswith("multi")
        return XGBoostClassifier(model) if is_classifier else bare

    def wrap_raw(self, model: Any) -> Any:
        return XGBoostBooster(model) if is_bare(model) else model

    def predicts_indicators(self, estimator: Any) -> bool:
        # Under this objective, its classifier takes two classes for two labels, and predicts both.
        is_stock = not isinstance(estimator, BareBooster) and not is_patched(estimator)
        return is_stock and getattr(estimator, "objective", None) == "multi:softprob"

    def needs_pandas_categories(self, part: Any) -> bool:
        return is_bare(part)

    def native_categories(
        self, model: Model, estimator: Any, raw: dict[int, ModelColumn], user: UserContext
    ) -> NativeCategories | None:
        booster = booster_of(estimator, "XGBModel")
        return None if booster is None else find_categories(model, booster, raw, user)

    def shows_missing_values(self, model: Model, column: ModelColumn, domain: Domain) -> bool:
        return sets_missing_apart(model, column, domain)


ADAPTER = XGBoostAdapter()
