"""LightGBM's trees, from its own text."""

import re
from typing import Any

import numpy as np

from verifair.ir.models.output import Link
from verifair_models.model import Links, Unsupported
from verifair_models.readers.parts import Forest, Reader, Tree, set_bits

_OBJECTIVES: dict[str, Link] = {
    **dict.fromkeys(("binary", "cross_entropy"), "logistic"),
    "multiclass": "softmax",
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), "identity"),
}
_HALF_EXCEEDED = 1.5 * 2.0**-53  # up to this score, the logistic function is 0.5
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a decision type
_ZERO = 1  # the kind of missing value, in its next two bits


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def read_booster(booster: Any, is_classifier: bool) -> Forest:
    text = booster.model_to_string()  # it ends at the best iteration, as `predict` does
    head, *blocks = text.partition("\nend of trees")[0].split("\nTree=")
    header = _fields(head)
    objective, *options = header.get("objective", "custom").split()
    if objective not in _OBJECTIVES or "sqrt" in options:
        raise Unsupported(f"LightGBM with the objective {header.get('objective', 'of your own')}")
    link, width = _OBJECTIVES[objective], int(header["num_tree_per_iteration"])
    if is_classifier != (link == "softmax") and link != "logistic":
        raise Unsupported(f"a LightGBM {'classifier' if is_classifier else 'regressor'} with {objective}")
    factor = next(
        (float(option.partition(":")[2]) for option in options if option.startswith("sigmoid:")), 1.0
    )
    if factor != 1 and (sigmoid := booster.params.get("sigmoid")):
        factor = float(sigmoid)  # the text keeps only six digits
    links = (
        Links("class", link, factor, cutoff=_HALF_EXCEEDED / factor)
        if is_classifier
        else Links(link, factor=factor)
    )
    is_average = "average_output" in header
    links.margin, links.score = ({}, "other") if is_average else ({"raw_score": True}, "identity")
    trees = [_tree(_fields(block), number % width) for number, block in enumerate(blocks)]
    divisor = len(trees) // width if is_average else 1
    return Forest(
        trees,
        np.zeros(width),
        links,
        "flush",
        divisor,
        encodings=_encodings(booster, text),
        needs_pandas_categories=True,
    )


def _encodings(booster: Any, text: str) -> dict[int, list[Any]]:
    """It stores the categories of the training frame in order, but not which columns they belong to."""
    if not (stored := booster.pandas_categorical):
        return {}
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", text, re.MULTILINE)
    features = sorted(map(int, declared[1].split(","))) if declared else []
    if len(features) != len(stored) or _fit_other_columns(text, features, stored):
        raise Unsupported(
            "LightGBM with ordered categories, or with categories of which only some are pandas's"
        )
    return dict(zip(features, stored, strict=True))


def _fit_other_columns(text: str, features: list[int], stored: list[list[Any]]) -> bool:
    """An ordered category is stored too, though it is a number from 0 up to the trees.

    Text would show a wrong pairing, since the data must then have it in the wrong column.
    """
    found = re.search(r"^feature_infos=(.*)", text, re.MULTILINE)
    seen = found[1].split() if found else []
    return any(
        f"[0:{len(categories) - 1}]" in seen and str(len(categories) - 1) not in seen[feature].split(":")
        for feature, categories in zip(features, stored, strict=True)
        if seen and seen[feature] != "none" and not isinstance(categories[0], str)
    )


def _tree(fields: dict[str, str], score: int) -> Tree:
    def array(key: str, sort: type) -> Any:
        return np.array([sort(word) for word in fields.get(key, "").split()], sort)

    if fields.get("is_linear", "0") != "0":
        raise Unsupported("LightGBM with linear trees")
    leaves, kinds, threshold = (
        array("leaf_value", float),
        array("decision_type", int),
        array("threshold", float),
    )
    inner, missing, is_categorical = len(kinds), kinds >> 2 & 3, kinds & _CATEGORICAL > 0
    # Where it saw no NaN in training it takes one for 0, and at a categorical split it sends one right.
    missing_left = np.where(missing > 0, kinds & _DEFAULT_LEFT > 0, threshold >= 0) & ~is_categorical
    bounds, words = array("cat_boundaries", int), array("cat_threshold", int)
    members = {
        int(node): set_bits(words[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]])
        for node in np.flatnonzero(is_categorical)
    }

    def padded(values: Any, filler: Any) -> Any:
        return np.concatenate([values, np.full(len(leaves), filler)])

    left, right = (
        padded(np.where(side < 0, inner + ~side, side), -1)
        for side in (array("left_child", int), array("right_child", int))
    )
    values = np.concatenate([np.zeros(inner), leaves])[:, None]
    zero_is_missing = padded((missing == _ZERO) & ~is_categorical, False)
    return Tree(
        padded(array("split_feature", int), 0),
        padded(threshold, 0.0),
        left,
        right,
        padded(missing_left, False),
        values,
        score,
        members,
        zero_is_missing,
    )


def _estimator(model: Any) -> Forest:
    if any("early_stop" in name and name.startswith("pred") for name in model.get_params()):
        raise Unsupported("LightGBM with pred_early_stop")
    return read_booster(model.booster_, hasattr(model, "classes_"))


READERS: dict[str, Reader] = dict.fromkeys(("LGBMClassifier", "LGBMRegressor"), _estimator)
