"""Checks LightGBM's text before its parser gets it."""

import re

import numpy as np

from verifair_models.adapter.damage import are_indexes, check_tree, require
from verifair_models.libraries.lightgbm.text import CATEGORICAL, Fields, node_arrays, split_sections

_BY_SPLIT = ("split_feature", "threshold", "decision_type", "left_child", "right_child")
_STATISTICS = ("split_gain", "internal_value", "internal_weight", "internal_count")
_LEAF_STATISTICS = ("leaf_weight", "leaf_count")
_NUMBERS = re.compile(r"\w+=[-+.\deinfa ]*", re.ASCII)
_PARAMETER = re.compile(r"\[\w+: .*\]|", re.ASCII)
_MAX_LINES = 22  # of one tree; the parser reads no further


def check_text(text: str) -> None:
    """Raise `Damaged` unless the text is a whole model whose sizes and indexes agree."""
    require("\nend of trees\n" in text and "\nend of parameters" in text, "it is cut short")
    require("\0" not in text, "it holds a zero byte")
    header, blocks = split_sections(text)
    width, scores = int(header["max_feature_idx"]) + 1, int(header["num_tree_per_iteration"])
    for key in ("feature_names", "feature_infos"):
        require(len(header[key].split(" ")) == width, f"`{key}` does not list every column")
    declared = re.search(r"num_class:(\S*)", header.get("objective", ""))
    require(
        0 < scores == int(header["num_class"]) <= max(1, len(blocks))
        and not len(blocks) % scores
        and (int(declared[1]) == scores if declared else "multiclass" not in header.get("objective", "")),
        "its numbers of classes and of trees do not agree",
    )
    require(header.get("objective", "custom").strip(), "its objective is empty")
    if "tree_sizes" in header:
        sizes = [len(f"\nTree={block}") for block in blocks]
        require(header.array("tree_sizes", int).tolist() == sizes, "its trees do not have the stated sizes")
    for block in blocks:
        _check_block(block, width)
    parameters = text.partition("\nend of trees\n")[2].partition("\nparameters:\n")[2]
    lines = parameters.partition("\nend of parameters")[0].split("\n")
    require(parameters and all(map(_PARAMETER.fullmatch, lines)), "a parameter is malformed")


def _check_block(block: str, width: int) -> None:
    lines = block.rstrip("\n").split("\n")[1:]
    require(len(lines) <= _MAX_LINES and all(map(_NUMBERS.fullmatch, lines)), "a line of a tree is malformed")
    tree = Fields(block)
    leaves = int(tree["num_leaves"])
    sizes = dict.fromkeys(_BY_SPLIT, leaves - 1) | {"leaf_value": leaves}
    if leaves > 1:
        sizes |= {key: leaves - 1 for key in _STATISTICS if key in tree}
        sizes |= {key: leaves for key in _LEAF_STATISTICS if key in tree}
    for key, size in sizes.items():
        require(len(tree.get(key, "").split()) == size, f"`{key}` of a tree has the wrong length")
    if leaves > 1:
        children = np.concatenate([tree.array("left_child", int), tree.array("right_child", int)])
        is_inside = are_indexes(children + leaves, 2 * leaves - 1)
        require(is_inside, "a tree points to a node that it does not have")
    check_tree(*node_arrays(tree), width)
    _check_categories(tree)
    if int(tree.get("is_linear", "0")):
        counts, features = tree.array("num_features", int), tree.array("leaf_features", int)
        require(
            len(counts) == len(tree.array("leaf_const", float)) == leaves
            and counts.min() >= 0
            and counts.sum() == len(features) == len(tree.array("leaf_coeff", float))
            and are_indexes(features, width),
            "the linear models of a tree's leaves are malformed",
        )


def _check_categories(tree: Fields) -> None:
    """Check a tree's sets of categories. The threshold of a categorical split is the number of its set."""
    sets, bounds = int(tree["num_cat"]), tree.array("cat_boundaries", int)
    chosen = tree.array("threshold", float)[tree.array("decision_type", int) & CATEGORICAL > 0]
    require(((chosen >= 0) & (chosen < sets)).all(), "a split names a set of categories that is not there")
    if sets:
        require(
            len(bounds) == sets + 1
            and bounds[0] == 0
            and (np.diff(bounds) >= 0).all()
            and bounds[-1] == len(tree.array("cat_threshold", int)),
            "the sets of categories of a tree are malformed",
        )
