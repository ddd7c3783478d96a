"""Reads requirements such as `spread <= 0.01`, and decides them from bounds on the metrics.

The logic has three values: a comparison is true if it holds for all values within the bounds, false if it
holds for none, and None otherwise. Numbers are read as exact fractions, so `0.1` is one tenth.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from verifair.results.bounds import ZERO, Bounds, exactly
from verifair.results.verdicts import RequirementVerdict
from verifair.runtime.errors import VerifairError, suggestion
from verifair.spec import syntax
from verifair.spec.syntax import Tree

_EXAMPLE = "write it as in 'spread <= 0.01' or 'parity_ratio >= 0.8'"
_MAX_DEPTH = 100


@dataclass(frozen=True)
class Requirement:
    """One `--require`, with the names of the metrics that it reads."""

    text: str
    tree: Tree
    metrics: frozenset[str]

    def verdict(self, figures: Mapping[str, Bounds | None]) -> RequirementVerdict:
        """Return the verdict for these bounds. It is never `holds` if a metric is undefined (None)."""
        truth = _truth(self.tree, figures)
        if truth and any(figures[name] is None for name in self.metrics):
            truth = None
        return "unknown" if truth is None else "holds" if truth else "fails"


def read_requirement(text: str, metrics: Collection[str]) -> Requirement:
    """Return the requirement in the text, which may name any of `metrics`."""
    where = f"--require '{text}'"
    tree = syntax.parse(text, "condition", where)
    names = [str(node.children[0]) for node in tree.find_data("name")]
    for name in names:
        if name not in metrics:
            message = f"{where}: there is no metric `{name}` here{suggestion(name, metrics)}"
            raise VerifairError("unknown-name", message, f"the metrics are {', '.join(metrics)}")
    if not names or not _is_condition(tree, 0):
        raise VerifairError("bad-expression", f"{where} does not compare a metric with a number", _EXAMPLE)
    return Requirement(text, tree, frozenset(names))


def _is_condition(tree: Any, depth: int) -> bool:
    if tree.data in ("conjunction", "disjunction", "inversion"):
        return depth < _MAX_DEPTH and all(_is_condition(part, depth + 1) for part in tree.children)
    return (
        tree.data == "comparison"
        and all(_is_quantity(side, depth) for side in tree.children[::2])
        and all(symbol.children[0] in ("<", "<=", ">", ">=", "==", "!=") for symbol in tree.children[1::2])
    )


def _is_quantity(tree: Any, depth: int) -> bool:
    """Return whether a tree is arithmetic on metrics and on numbers that are small enough to hold exactly."""
    if tree.data in ("binary", "unary"):
        return depth < _MAX_DEPTH and all(
            part in ("+", "-", "*", "/") if isinstance(part, str) else _is_quantity(part, depth + 1)
            for part in tree.children
        )
    exponent = str(tree.children[0]).lower().partition("e")[2]
    return bool(
        tree.data == "name" or (tree.data == "number" and len(exponent) < 5 and len(tree.children[0]) < 1000)
    )


def _truth(tree: Any, figures: Mapping[str, Bounds | None]) -> bool | None:
    if tree.data == "comparison":
        sides = [_quantity(side, figures) for side in tree.children[::2]]
        parts = list(map(_compare, (symbol.children[0] for symbol in tree.children[1::2]), sides, sides[1:]))
    else:
        parts = [_truth(part, figures) for part in tree.children]
    if tree.data == "inversion":
        return None if parts[0] is None else not parts[0]
    decisive = bool(tree.data == "disjunction")
    return decisive if decisive in parts else None if None in parts else not decisive


def _compare(symbol: str, left: Bounds | None, right: Bounds | None) -> bool | None:
    """Return whether the comparison holds for all values within the bounds, for none, or (None) for some."""
    if left is None or right is None:
        return None
    gap = left - right
    signs = {
        sign for sign, can in (("<", gap.lo < 0), ("=", gap.lo <= 0 <= gap.hi), (">", gap.hi > 0)) if can
    }
    meeting = set("<>" if symbol == "!=" else symbol)
    return True if signs <= meeting else None if signs & meeting else False


def _quantity(tree: Any, figures: Mapping[str, Bounds | None]) -> Bounds | None:
    """Return bounds on an arithmetic expression, or None if it is undefined or may divide by zero."""
    if tree.data == "name":
        return figures[tree.children[0]]
    if tree.data == "number":
        return exactly(Fraction(tree.children[0].replace("_", "")))
    left = ZERO if tree.data == "unary" else _quantity(tree.children[0], figures)
    symbol, right = tree.children[-2], _quantity(tree.children[-1], figures)
    if left is None or right is None or (symbol == "/" and right.lo <= 0 <= right.hi):
        return None
    if symbol in "+-":
        return left + right if symbol == "+" else left - right
    return left * (right if symbol == "*" else right.derived(1 / right.hi, 1 / right.lo))
