"""Checks the parts of scikit-learn's estimators that its compiled code reads."""

from typing import Any

import numpy as np

from verifair_models.adapter.damage import are_indexes, check_tree, require
from verifair_models.model.objects import class_names


def check_fitted_arrays(estimator: Any) -> None:
    """Check one estimator, without those inside it. One that is not fitted has nothing to check."""
    fitted = getattr(estimator, "__dict__", {})
    families = class_names(estimator)
    if "tree_" in fitted and "BaseDecisionTree" in families:
        _check_decision_tree(estimator.tree_, estimator.n_features_in_)
    if "estimators_" in fitted and families & {"BaseForest", "BaseGradientBoosting"}:
        for member in np.ravel(np.array(estimator.estimators_, object)):  # they get rows unchecked
            require(member.n_features_in_ == estimator.n_features_in_, "a tree takes other columns")
            require(type(member.tree_).__name__ == "Tree", "a tree is missing")
    if "estimators_" in fitted and "BaseGradientBoosting" in families:
        classes = len(fitted.get("classes_", ()))
        require(estimator.estimators_.shape[1] == (classes if classes > 2 else 1), "a class has no trees")
    if "estimators_features_" in fitted and "IsolationForest" in families:
        for member, columns in zip(estimator.estimators_, estimator.estimators_features_, strict=True):
            fits = member.n_features_in_ == len(columns) <= estimator.n_features_in_
            require(fits, "a tree takes other columns")
    if "_predictors" in fitted and "BaseHistGradientBoosting" in families:
        for predictor in (predictor for stage in estimator._predictors for predictor in stage):
            _check_histogram_tree(predictor, estimator)
    if "support_" in fitted and "BaseLibSVM" in families:
        _check_support_vectors(estimator)
    if "_fit_X" in fitted and "NeighborsBase" in families:
        _check_neighbors(estimator)


def _check_decision_tree(tree: Any, width: int) -> None:
    # The arrays are views of `node_count` nodes, whether or not so many were loaded.
    require(0 < tree.node_count <= tree.capacity, "a tree has fewer nodes than it says")
    require(tree.n_outputs > 0 and tree.max_n_classes > 0, "a tree has no values")
    check_tree(tree.children_left, tree.children_right, tree.feature, width)
    require(0 <= tree.max_depth < tree.node_count, "a tree has an impossible depth")


def _check_histogram_tree(predictor: Any, estimator: Any) -> None:
    nodes, width = predictor.nodes, estimator.n_features_in_
    is_leaf = nodes["is_leaf"] > 0
    check_tree(np.where(is_leaf, -1, nodes["left"].astype(int)), nodes["right"], nodes["feature_idx"], width)
    splits, bitsets = nodes[(nodes["is_categorical"] > 0) & ~is_leaf], predictor.raw_left_cat_bitsets
    is_categorical = estimator._bin_mapper.is_categorical_
    require(
        len(is_categorical) == width
        and is_categorical[splits["feature_idx"]].all()
        and are_indexes(splits["bitset_idx"], len(bitsets))
        and bitsets.shape[1:] == (8,),
        "the sets of categories of a tree are malformed",
    )


def _check_support_vectors(machine: Any) -> None:
    vectors, counts = machine.support_vectors_, machine._n_support
    count = vectors.shape[0] if machine._sparse else len(machine.support_)
    classes = len(getattr(machine, "classes_", (0, 1)))
    pairs = classes * (classes - 1) // 2
    is_precomputed = machine.kernel == "precomputed" or callable(machine.kernel)
    require(
        machine._dual_coef_.shape == (classes - 1, count)
        and len(machine._intercept_) == pairs
        and len(machine._probA) == len(machine._probB) in (0, pairs)
        and len(counts) == classes
        and (not hasattr(machine, "classes_") or (counts.min() >= 0 and counts.sum() == count))
        and (
            are_indexes(machine.support_, machine.shape_fit_[0])
            if is_precomputed
            else vectors.shape == (count, machine.n_features_in_)
        ),
        "its support vectors and their weights do not agree",
    )


def _check_neighbors(model: Any) -> None:
    count = model._fit_X.shape[0]
    require(model.n_samples_fit_ == count, "it has fewer neighbors than it says")
    if hasattr(model, "classes_") and not model.outputs_2d_:
        has_labels = len(model._y) == count and are_indexes(model._y, len(model.classes_))
        require(has_labels, "a neighbor has no class")
    if model.metric != "precomputed":
        require(model._fit_X.shape[1] == model.n_features_in_, "its neighbors have other columns")
    if model._tree is None:
        return
    points, order, nodes, bounds = model._tree.get_arrays()
    inner = np.flatnonzero(nodes["is_leaf"] == 0)  # node n has the children 2n + 1 and 2n + 2
    require(
        points.shape == model._fit_X.shape
        and len(order) == count
        and are_indexes(order, count)
        and all(are_indexes(nodes[end], count + 1) for end in ("idx_start", "idx_end"))
        and are_indexes(2 * inner + 2, len(nodes))
        and bounds.shape[1:] == (len(nodes), points.shape[1]),
        "its index of neighbors is malformed",
    )
