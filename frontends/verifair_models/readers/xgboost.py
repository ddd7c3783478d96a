"""XGBoost's trees, from its own serialization."""

import json
import math
from typing import Any

import numpy as np

from verifair.ir.models.output import Link
from verifair_models.model import Links, Unsupported
from verifair_models.readers.parts import Forest, Reader, Tree
from verifair_models.readers.ubjson import decoded

_OBJECTIVES: dict[str, Link] = {
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logistic"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror"), "identity"),
    **dict.fromkeys(("reg:pseudohubererror", "reg:quantileerror"), "identity"),
}
_HALF_EXCEEDED = 1.5 * 2.0**-24  # up to this score, the logistic function is 0.5 in float32


def read_booster(booster: Any, is_classifier: bool, rounds: int | None = None) -> Forest:
    learner = decoded(bytes(booster.save_raw("ubj")))["learner"]
    objective, kind = learner["objective"]["name"], learner["gradient_booster"]["name"]
    if kind != "gbtree" or objective not in _OBJECTIVES:
        raise Unsupported(f"XGBoost with {objective if kind == 'gbtree' else kind}")
    link, model, sizes = (
        _OBJECTIVES[objective],
        learner["gradient_booster"]["model"],
        learner["learner_model_param"],
    )
    if (
        int(sizes.get("num_target", 1)) > 1
        or len(model.get("weight_drop", ()))
        or any(int(t["tree_param"]["size_leaf_vector"]) > 1 for t in model["trees"])
    ):
        raise Unsupported("XGBoost with several outputs, or with dropout")
    if is_classifier != (link == "softmax") and link != "logistic":
        raise Unsupported(f"an XGBoost {'classifier' if is_classifier else 'regressor'} with {objective}")
    count = None if rounds is None else model["iteration_indptr"][rounds]
    trees = [
        _tree(tree, int(score))
        for tree, score in zip(model["trees"][:count], model["tree_info"], strict=False)
    ]
    base = np.broadcast_to(
        np.array(json.loads(sizes["base_score"]), np.float32), max(1, int(sizes["num_class"]))
    )
    if link in ("logistic", "exp"):
        inner = np.float32(1) / base.clip(1e-6, 1 - 1e-6) - np.float32(1) if link == "logistic" else base
        base = np.array([math.log(inner[0]) * (-1 if link == "logistic" else 1)], np.float32)
    links = Links("class", link, cutoff=_HALF_EXCEEDED) if is_classifier else Links(link)
    links.margin = {"output_margin": True}
    named = dict(enumerate(model.get("cats", {}).get("enc", ())))
    encodings = {feature: _categories(stored) for feature, stored in named.items() if len(stored["values"])}
    return Forest(
        trees,
        base.astype(float),
        links,
        "float32",
        single=True,
        sparse_is_missing=True,
        encodings=encodings,
        needs_pandas_categories=True,
    )


def _tree(tree: dict[str, Any], score: int) -> Tree:
    conditions = np.array(tree["split_conditions"], np.float32).astype(float)
    left, right, missing_left = (
        np.array(tree[key], int) for key in ("left_children", "right_children", "default_left")
    )
    members = {}
    for node, start, size in zip(
        *(tree[f"categories_{key}"] for key in ("nodes", "segments", "sizes")), strict=True
    ):
        if left[node] >= 0:  # its categories go right
            members[int(node)] = frozenset(tree["categories"][start : start + size].tolist())
            left[node], right[node], missing_left[node] = right[node], left[node], 1 - missing_left[node]
    below = np.nextafter(conditions, -np.inf)  # it goes left on `<`
    return Tree(
        np.array(tree["split_indices"], int),
        below,
        left,
        right,
        missing_left,
        conditions[:, None],
        score,
        members,
    )


def _categories(stored: dict[str, Any]) -> list[Any]:
    if "offsets" not in stored:
        return [int(value) for value in stored["values"]]
    if not all(0 <= byte < 128 for byte in stored["values"]):
        raise Unsupported("XGBoost categories that are not ASCII, whose names it stores cut short")
    text = bytes(map(int, stored["values"])).decode()
    return [text[start:end] for start, end in zip(stored["offsets"], stored["offsets"][1:], strict=False)]


def _estimator(model: Any) -> Forest:
    if model.missing is not None and model.missing == model.missing:
        raise Unsupported(f"XGBoost with missing={model.missing}")
    if callable(model.objective):
        raise Unsupported("XGBoost with a custom objective")
    best = model.get_booster().attr("best_iteration")  # after early stopping, `predict` ends there
    return read_booster(
        model.get_booster(), hasattr(model, "classes_"), None if best is None else int(best) + 1
    )


READERS: dict[str, Reader] = dict.fromkeys(
    ("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor"), _estimator
)
