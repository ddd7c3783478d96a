"""Follows each column through a pipeline's steps, to the features that its last step sees."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from verifair_models.model.model import Column, Unsupported, own_name, plain
from verifair_models.model.objects import library_of

_MAX_STEPS = 12  # of arithmetic on one feature
Step = tuple[str, float]
_ARITHMETIC = {"+": np.add, "*": np.multiply, "/": np.divide, "max": np.maximum, "min": np.minimum}


@dataclass(frozen=True)
class Feature:
    """For a number, the steps say how it is computed. For a category, the real pipeline is asked."""

    column: Column
    steps: tuple[Step, ...] = ()
    is_encoded: bool = False
    is_flag: bool = False  # it only tells whether the value is missing

    @property
    def is_raw(self) -> bool:
        """Whether it is the column as the user gives it, but for filled gaps."""
        return not (self.steps or self.is_encoded)

    def computed(self, values: Any) -> Any:
        """Never falls as the value rises, since rounding is monotone and every factor is positive."""
        for symbol, constant in self.steps:
            values = _ARITHMETIC[symbol](values, constant)
        return values


class Preprocessing:
    """A step that is not read is noted, and the rest is still followed, to learn the columns' categories."""

    def __init__(self) -> None:
        self.unsupported: list[str] = []
        self.is_sparse = False
        self.markers: dict[Column, list[Any]] = {}  # values that an imputer takes for missing

    def through(self, step: Any, features: list[Feature]) -> list[Feature]:
        if step is None or (isinstance(step, str) and step == "passthrough"):
            return features
        follow = getattr(self, f"_{own_name(step)}", None)
        try:
            if follow is None:
                _note_categories(step, features)
                raise Unsupported(f"the step {type(step).__name__}")
            found: list[Feature] = follow(step, features)
        except Unsupported as what:
            self.unsupported.append(str(what))
            return []
        return found

    def _Pipeline(self, pipeline: Any, features: list[Feature]) -> list[Feature]:
        for _, step in pipeline.steps:
            known = len(self.unsupported)
            features = self.through(step, features)
            if len(self.unsupported) > known:
                return []
        return features

    def _ColumnTransformer(self, transformer: Any, features: list[Feature]) -> list[Feature]:
        if transformer.transformer_weights or self.is_sparse:
            raise Unsupported("a ColumnTransformer with weights, or on sparse input")
        found = []
        for name, step, _ in transformer.transformers_:
            chosen = [features[place] for place in transformer._transformer_to_input_indices[name]]
            if chosen and not (isinstance(step, str) and step == "drop"):
                self.is_sparse = False
                found += self.through(step, chosen)
        self.is_sparse = bool(transformer.sparse_output_)
        return found

    def _FunctionTransformer(self, transformer: Any, features: list[Feature]) -> list[Feature]:
        if transformer.func is not None:
            raise Unsupported(f"the step FunctionTransformer({getattr(transformer.func, '__name__', '...')})")
        return features

    def _scaled(self, features: list[Feature], *steps: tuple[str, Any]) -> list[Feature]:
        for symbol, constants in steps:
            if constants is None:
                continue
            constants = np.broadcast_to(np.asarray(constants, float), len(features))
            if symbol == "/" and self.is_sparse:  # as scikit-learn scales a sparse matrix
                symbol, constants = "*", 1 / constants
            if not np.isfinite(constants).all() or (symbol in "*/" and (constants <= 0).any()):
                raise Unsupported("a scaler that was fitted on a column with no values")
            features = [
                replace(f, steps=(*f.steps, (symbol, c)))
                for f, c in zip(features, constants.tolist(), strict=True)
            ]
        if any(len(feature.steps) > _MAX_STEPS for feature in features):
            raise Unsupported("so many scalers in a row")
        return features

    def _StandardScaler(self, scaler: Any, features: list[Feature]) -> list[Feature]:
        return self._scaled(
            features,
            ("+", -scaler.mean_ if scaler.with_mean else None),
            ("/", scaler.scale_ if scaler.with_std else None),
        )

    def _RobustScaler(self, scaler: Any, features: list[Feature]) -> list[Feature]:
        center = -scaler.center_ if scaler.with_centering else None
        return self._scaled(features, ("+", center), ("/", scaler.scale_ if scaler.with_scaling else None))

    def _MinMaxScaler(self, scaler: Any, features: list[Feature]) -> list[Feature]:
        clipping = zip(("max", "min"), scaler.feature_range, strict=True) if scaler.clip else ()
        return self._scaled(features, ("*", scaler.scale_), ("+", scaler.min_), *clipping)

    def _MaxAbsScaler(self, scaler: Any, features: list[Feature]) -> list[Feature]:
        clipping = (("max", -1.0), ("min", 1.0)) if getattr(scaler, "clip", False) else ()
        return self._scaled(features, ("/", scaler.scale_), *clipping)

    def _SimpleImputer(self, imputer: Any, features: list[Feature]) -> list[Feature]:
        marker = plain(imputer.missing_values)
        if self.is_sparse:
            raise Unsupported("a SimpleImputer on sparse input")
        if type(marker).__name__ != "NAType" and marker == marker:  # anything but NaN and pandas' NA
            for feature in features:
                if feature.steps or not feature.is_encoded:
                    self.markers.setdefault(feature.column, []).append(marker)
        for feature in features:
            if not feature.is_encoded:
                feature.column.saw_missing = True
                if imputer.strategy == "constant":
                    feature.column.placeholders += tuple(_fillers(imputer))
        has_value = [imputer.keep_empty_features or value == value for value in imputer.statistics_]
        flagged = imputer.indicator_.features_ if imputer.add_indicator else ()
        flags = [replace(features[place], steps=(("*", 0.0),), is_flag=True) for place in flagged]
        return [feature for feature, kept in zip(features, has_value, strict=True) if kept] + flags

    def _OrdinalEncoder(self, encoder: Any, features: list[Feature]) -> list[Feature]:
        return [encoded(feature, known) for feature, known in zip(features, encoder.categories_, strict=True)]

    def _OneHotEncoder(self, encoder: Any, features: list[Feature]) -> list[Feature]:
        self.is_sparse = bool(encoder.sparse_output)
        coded = self._OrdinalEncoder(encoder, features)
        return [
            feature
            for feature, count in zip(coded, encoder._n_features_outs, strict=True)
            for _ in range(count)
        ]


def _fillers(imputer: Any) -> list[str]:
    """A number that fills gaps may well be a real value too, as 0 is."""
    return [value for value in imputer.statistics_[:1].tolist() if isinstance(value, str)]


def _note_categories(step: Any, features: list[Feature]) -> None:
    """Note the categories that an encoder knows, even though it is not read."""
    if own_name(step) == "TargetEncoder":
        for feature, known in zip(features, step.categories_, strict=True):
            encoded(feature, known)
    elif library_of(step) == "category_encoders":
        by_name = {feature.column.name: feature for feature in features}
        for entry in getattr(getattr(step, "ordinal_encoder", step), "mapping", None) or ():
            if isinstance(entry, dict) and entry.get("col") in by_name:
                listed = dict(entry["mapping"])  # with NaN, whether or not it saw one
                encoded(by_name[entry["col"]], [known for known in listed if known == known])


def encoded(feature: Feature, categories: Any) -> Feature:
    """Notes the categories on the feature's column, unless it has been encoded already."""
    column = feature.column
    if not feature.is_encoded:
        if feature.steps:
            raise Unsupported(f"encoding `{column.name}` after scaling it")
        values = [
            value for value in map(plain, categories) if not (isinstance(value, float) and math.isnan(value))
        ]
        if not values or not all(isinstance(value, str | int | float | None) for value in values):
            raise Unsupported(f"categories of `{column.name}` that are not texts or numbers")
        column.add_categories(values)
        column.saw_missing |= len(values) < len(categories)
    return replace(feature, is_encoded=True)
