"""Follows features through scikit-learn's pipelines, scalers, imputers and encoders."""

from dataclasses import replace
from typing import Any

import numpy as np

from verifair_models.lowering.features import (
    Feature,
    Preprocessing,
    StepFollower,
    apply_operation,
    mark_encoded,
)
from verifair_models.model.columns import to_python
from verifair_models.model.model import Unsupported


def _through(step: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    is_absent = step is None or (isinstance(step, str) and step == "passthrough")
    return features if is_absent else walk.follow(step, features)


def _pipeline(pipeline: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    for _, step in pipeline.steps:
        known = len(walk.unsupported)
        features = _through(step, features, walk)
        if len(walk.unsupported) > known:
            return []
    return features


def _column_transformer(transformer: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    if transformer.transformer_weights or walk.is_sparse:
        raise Unsupported("a ColumnTransformer with weights, or on sparse input")
    found = []
    for name, step, _ in transformer.transformers_:
        chosen = [features[place] for place in transformer._transformer_to_input_indices[name]]
        if chosen and not (isinstance(step, str) and step == "drop"):
            walk.is_sparse = False
            found += _through(step, chosen, walk)
    walk.is_sparse = bool(transformer.sparse_output_)
    return found


def _function_transformer(transformer: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    if transformer.func is not None:
        raise Unsupported(f"the step FunctionTransformer({getattr(transformer.func, '__name__', '...')})")
    return features


def _scale(features: list[Feature], walk: Preprocessing, *operations: tuple[str, Any]) -> list[Feature]:
    """Return the features after each operation whose constants are not None."""
    for symbol, constants in operations:
        if constants is None:
            continue
        if symbol == "/" and walk.is_sparse:  # a sparse matrix is scaled so, which rounds differently
            symbol, constants = "*", 1 / np.asarray(constants, float)
        features = apply_operation(features, symbol, constants)
    return features


def _standard_scaler(scaler: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    shift = -scaler.mean_ if scaler.with_mean else None
    return _scale(features, walk, ("+", shift), ("/", scaler.scale_ if scaler.with_std else None))


def _robust_scaler(scaler: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    shift = -scaler.center_ if scaler.with_centering else None
    return _scale(features, walk, ("+", shift), ("/", scaler.scale_ if scaler.with_scaling else None))


def _min_max_scaler(scaler: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    clipping = zip(("max", "min"), scaler.feature_range, strict=True) if scaler.clip else ()
    return _scale(features, walk, ("*", scaler.scale_), ("+", scaler.min_), *clipping)


def _max_abs_scaler(scaler: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    clipping = (("max", -1.0), ("min", 1.0)) if getattr(scaler, "clip", False) else ()
    return _scale(features, walk, ("/", scaler.scale_), *clipping)


def _simple_imputer(imputer: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    """Return the features that the imputer keeps, and then a flag for each that has an indicator."""
    marker = to_python(imputer.missing_values)
    if walk.is_sparse:
        raise Unsupported("a SimpleImputer on sparse input")
    if type(marker).__name__ != "NAType" and marker == marker:  # anything but NaN and pandas' NA
        for feature in features:
            if feature.operations or not feature.is_encoded:
                walk.markers.setdefault(feature.column, []).append(marker)
    for feature in features:
        if not feature.is_encoded:
            feature.column.saw_missing = True
            if imputer.strategy == "constant":
                # Only a text is a placeholder. A number that fills gaps may be a real value too, as 0 is.
                fillers = imputer.statistics_[:1].tolist()
                feature.column.placeholders += tuple(value for value in fillers if isinstance(value, str))
    has_value = [imputer.keep_empty_features or value == value for value in imputer.statistics_]
    flagged = imputer.indicator_.features_ if imputer.add_indicator else ()
    flags = [replace(features[place], operations=(("*", 0.0),), is_flag=True) for place in flagged]
    return [feature for feature, kept in zip(features, has_value, strict=True) if kept] + flags


def encode_each(encoder: Any, features: list[Feature]) -> list[Feature]:
    """Return the features marked as encoded, and note the encoder's categories on their columns."""
    return [mark_encoded(each, known) for each, known in zip(features, encoder.categories_, strict=True)]


def _one_hot_encoder(encoder: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    walk.is_sparse = bool(encoder.sparse_output)
    counted = zip(encode_each(encoder, features), encoder._n_features_outs, strict=True)
    return [feature for feature, count in counted for _ in range(count)]


STEP_FOLLOWERS: dict[str, StepFollower] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _column_transformer,
    "FunctionTransformer": _function_transformer,
    "StandardScaler": _standard_scaler,
    "RobustScaler": _robust_scaler,
    "MinMaxScaler": _min_max_scaler,
    "MaxAbsScaler": _max_abs_scaler,
    "SimpleImputer": _simple_imputer,
    "OrdinalEncoder": lambda encoder, features, walk: encode_each(encoder, features),
    "OneHotEncoder": _one_hot_encoder,
}
