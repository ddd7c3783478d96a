"""LightGBM's trees, from its own text."""

import math
from typing import Any, NamedTuple

import numpy as np

from verifair.ir.models.output import Link
from verifair_models.libraries.lightgbm.text import CATEGORICAL, DEFAULT_LEFT, Fields, nodes_of, sections_of
from verifair_models.model.model import Links, Unsupported
from verifair_models.readers.parts import Forest, Reader, Tree, set_bits

_OBJECTIVES: dict[str, Link] = {
    **dict.fromkeys(("binary", "cross_entropy"), "logistic"),
    "multiclass": "softmax",
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), "identity"),
    **dict.fromkeys(("lambdarank", "rank_xendcg"), "identity"),
}
_HALF_EXCEEDED = 1.5 * 2.0**-53  # up to this score, the logistic function is 0.5
_ZERO, _NAN = 1, 2  # kinds of missing value, in the third and fourth bit of a decision type


class Seen(NamedTuple):
    """What LightGBM kept of one feature's values in training. It lists all but the rarest codes."""

    lo: float = -math.inf
    hi: float = math.inf
    codes: list[int] | None = None  # for a categorical feature

    @property
    def is_usable(self) -> bool:
        """Nothing is kept of a feature on which no split was possible."""
        return self != Seen()

    def spans(self, value: float) -> bool:
        return self.lo <= value <= self.hi

    def fits_codes(self, count: int) -> bool:
        """Return whether the values could be the codes of so many pandas categories."""
        return not self.is_usable or (self.lo >= 0 and self.hi < count and self.lo % 1 == self.hi % 1 == 0)


def training_of(booster: Any) -> list[Seen]:
    header, _ = sections_of(booster.model_to_string(num_iteration=1))
    return [_seen(entry) for entry in header["feature_infos"].split(" ")]


def _seen(entry: str) -> Seen:
    if entry.startswith("["):
        lo, hi = entry.strip("[]").split(":")
        return Seen(float(lo), float(hi))
    codes = [] if entry == "none" else sorted(code for code in map(int, entry.split(":")) if code >= 0)
    return Seen(codes[0], codes[-1], codes) if codes else Seen()


def read_booster(booster: Any, is_classifier: bool) -> Forest:
    header, blocks = sections_of(
        booster.model_to_string()
    )  # it ends at the best iteration, as `predict` does
    objective, *options = header.get("objective", "custom").split()
    if objective not in _OBJECTIVES or "sqrt" in options:
        raise Unsupported(f"LightGBM with the objective {header.get('objective', 'of your own')}")
    link, width = _OBJECTIVES[objective], int(header["num_tree_per_iteration"])
    if is_classifier != (link == "softmax") and link != "logistic":
        raise Unsupported(f"a LightGBM {'classifier' if is_classifier else 'regressor'} with {objective}")
    factor = next(
        (float(option.partition(":")[2]) for option in options if option.startswith("sigmoid:")), 1.0
    )
    # The text keeps six digits. Training ends by loading that text, unless it keeps its booster and data.
    if objective == "binary" and hasattr(booster, "train_set"):
        factor = float(booster.params.get("sigmoid", factor))
    links = (
        Links("class", link, factor, cutoff=_HALF_EXCEEDED / factor)
        if is_classifier
        else Links(link, factor=factor)
    )
    is_average = "average_output" in header
    links.margin, links.score = ({}, "other") if is_average else ({"raw_score": True}, "identity")
    trees = [_tree(Fields(block), number % width) for number, block in enumerate(blocks)]
    divisor = len(trees) // width if is_average else 1
    return Forest(trees, np.zeros(width), links, "flush", divisor)


def _tree(fields: Fields, score: int) -> Tree:
    if fields.get("is_linear", "0") != "0":
        raise Unsupported("LightGBM with linear trees")
    leaves, threshold = fields.array("leaf_value", float), fields.array("threshold", float)
    kinds = fields.array("decision_type", int)
    missing, is_categorical = kinds >> 2 & 3, kinds & CATEGORICAL > 0
    # Where it saw no NaN in training it takes one for 0, and at a categorical split it sends one right.
    missing_left = np.where(missing > 0, kinds & DEFAULT_LEFT > 0, threshold >= 0) & ~is_categorical
    bounds, words = fields.array("cat_boundaries", int), fields.array("cat_threshold", int)
    members = {
        int(node): set_bits(words[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]])
        for node in np.flatnonzero(is_categorical)
    }

    def padded(values: Any, filler: Any) -> Any:
        return np.concatenate([values, np.full(len(leaves), filler)])

    left, right, feature = nodes_of(fields)
    return Tree(
        feature,
        padded(threshold, 0.0),
        left,
        right,
        padded(missing_left, False),
        np.concatenate([np.zeros(len(kinds)), leaves])[:, None],
        score,
        members,
        zero_is_missing=padded((missing == _ZERO) & ~is_categorical, False),
        # A categorical feature has this kind too where rare codes were left out, which go the same way.
        saw_missing=padded(missing == _NAN, False),
    )


def _estimator(model: Any) -> Forest:
    if any("early_stop" in name and name.startswith("pred") for name in model.get_params()):
        raise Unsupported("LightGBM with pred_early_stop")
    return read_booster(model.booster_, hasattr(model, "classes_"))


READERS: dict[str, Reader] = dict.fromkeys(("LGBMClassifier", "LGBMRanker", "LGBMRegressor"), _estimator)
