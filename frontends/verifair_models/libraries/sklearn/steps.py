"""Follows features through scikit-learn's pipelines, scalers, imputers, encoders and selectors."""

from dataclasses import replace
from typing import Any

import numpy as np

from verifair.ir.terms.ranges import ANY_FLOAT, Range
from verifair_models.lowering.features import (
    Feature,
    Preprocessing,
    StepFollower,
    apply_operation,
    mark_encoded,
)
from verifair_models.model.columns import to_python
from verifair_models.model.derived import DerivedColumn
from verifair_models.model.model import Unsupported
from verifair_models.model.objects import works_in_place

_SELECTORS = (
    *("GenericUnivariateSelect", "RFE", "RFECV", "SelectFdr", "SelectFpr", "SelectFromModel", "SelectFwe"),
    *("SelectKBest", "SelectPercentile", "SequentialFeatureSelector", "VarianceThreshold"),
)


def _pipeline(pipeline: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    return walk.follow_chain((step for _, step in pipeline.steps), features)


def _branch(whole: Any, name: str, step: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    """Return what one of several steps side by side puts out, times its weight."""
    if not features or (isinstance(step, str) and step == "drop"):
        return []
    found, weight = walk.follow(step, features), (whole.transformer_weights or {}).get(name)
    if weight is not None and not weight > 0:
        raise Unsupported(f"a {type(whole).__name__} with a weight that is not positive")
    return found if weight is None else apply_operation(found, "*", weight)


def _column_transformer(transformer: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    if walk.is_sparse:
        raise Unsupported("a ColumnTransformer on sparse input")
    found = []
    for name, step, columns in transformer.transformers_:
        if (np.isscalar(columns) or isinstance(columns, slice)) and works_in_place(step):
            raise Unsupported("a step that works in place on a slice of columns")  # which is not copied
        chosen = [features[place] for place in transformer._transformer_to_input_indices[name]]
        walk.is_sparse = False
        found += _branch(transformer, name, step, chosen, walk)
    walk.is_sparse = bool(transformer.sparse_output_)
    return found


def _feature_union(union: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    if works_in_place(union):
        raise Unsupported("a FeatureUnion with a step that works in place")  # the next would get its output
    found, was_sparse, is_sparse = [], walk.is_sparse, False
    for name, step in union.transformer_list:
        walk.is_sparse = was_sparse
        own = _branch(union, name, step, features, walk)
        is_sparse |= bool(own) and walk.is_sparse
        found += own
    walk.is_sparse = is_sparse
    return found


def _selector(selector: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    walk.checked += features
    return [feature for feature, is_kept in zip(features, selector.get_support(), strict=True) if is_kept]


def _scale(features: list[Feature], walk: Preprocessing, *operations: tuple[str, Any]) -> list[Feature]:
    """Return the features after each operation whose constants are not None."""
    walk.checked += features
    features = [_with_sparse_start(feature, walk.is_sparse) for feature in features]
    for symbol, constants in operations:
        if constants is None:
            continue
        if symbol == "/" and walk.is_sparse:  # a sparse matrix is scaled so, which rounds differently
            symbol, constants = "*", 1 / np.asarray(constants, float)
        features = apply_operation(features, symbol, constants)
    return features


def _with_sparse_start(feature: Feature, is_sparse: bool) -> Feature:
    """Note where scaling a sparse matrix begins. A number that underflows there stays in it, as a zero."""
    start = len(feature.operations) if feature.sparse_from is None else feature.sparse_from
    return replace(feature, sparse_from=start if is_sparse else None)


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
    if imputer.strategy in ("mean", "median"):  # the others take text too
        walk.checked += features
    if type(marker).__name__ != "NAType" and marker == marker:  # anything but NaN and pandas' NA
        for feature in features:
            if feature.source or isinstance(feature.column, DerivedColumn):
                raise Unsupported(f"an imputer that takes {marker!r} in a computed feature for missing")
            if feature.operations or not feature.is_encoded:
                walk.markers.setdefault(feature.column, []).append(marker)
    for feature in features:
        if not feature.is_encoded:
            for column in feature.inputs:
                column.saw_missing = True
            if imputer.strategy == "constant":
                # Only a text is a placeholder. A number that fills gaps may be a real value too, as 0 is.
                fillers = imputer.statistics_[:1].tolist()
                feature.column.placeholders += tuple(value for value in fillers if isinstance(value, str))
    has_value = [imputer.keep_empty_features or value == value for value in imputer.statistics_]
    flagged = imputer.indicator_.features_ if imputer.add_indicator else ()
    flags = [
        replace(features[place], operations=(("*", 0.0),), is_flag=True, filler=1.0) for place in flagged
    ]
    filled = (_filled(*pair) for pair in zip(features, imputer.statistics_.tolist(), strict=True))
    return [feature for feature, kept in zip(filled, has_value, strict=True) if kept] + flags


def _filled(feature: Feature, value: Any) -> Feature:
    """Return the feature with the number that fills its gaps, unless an earlier imputer has left none."""
    if feature.is_encoded:  # the marker may be one of its values
        return replace(feature, span=ANY_FLOAT)
    is_number = isinstance(value, int | float) and value == value
    return replace(feature, filler=float(value)) if is_number and feature.filler is None else feature


def _encode_each(encoder: Any, features: list[Feature], span: Range = ANY_FLOAT) -> list[Feature]:
    """Return the features marked as encoded, and note the encoder's categories on their columns."""
    return [
        mark_encoded(each, known, span) for each, known in zip(features, encoder.categories_, strict=True)
    ]


def _one_hot_encoder(encoder: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    walk.is_sparse = bool(encoder.sparse_output)
    counted = zip(_encode_each(encoder, features, Range(0.0, 1.0)), encoder._n_features_outs, strict=True)
    return [feature for feature, count in counted for _ in range(count)]


def _target_encoder(encoder: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    count = len(encoder.classes_) if encoder.target_type_ == "multiclass" else 1
    return [feature for feature in _encode_each(encoder, features) for _ in range(count)]


STEP_FOLLOWERS: dict[str, StepFollower] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _column_transformer,
    "FeatureUnion": _feature_union,
    "StandardScaler": _standard_scaler,
    "RobustScaler": _robust_scaler,
    "MinMaxScaler": _min_max_scaler,
    "MaxAbsScaler": _max_abs_scaler,
    "SimpleImputer": _simple_imputer,
    "OrdinalEncoder": lambda encoder, features, walk: _encode_each(encoder, features),
    "OneHotEncoder": _one_hot_encoder,
    "TargetEncoder": _target_encoder,
    **dict.fromkeys(_SELECTORS, _selector),
}
