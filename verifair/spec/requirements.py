"""Reads requirements such as `spread <= 0.01`, and decides them from bounds on the metrics.

The logic has three values: a comparison is true if it holds for all values within the bounds, false if it
holds for none, and None otherwise. Numbers are read as exact fractions, so `0.1` is one tenth.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from verifair.results.bounds import ONE, ZERO, Bounds, exactly
from verifair.results.verdicts import RequirementVerdict
from verifair.runtime.errors import VerifairError, suggestion
from verifair.spec import syntax
from verifair.spec.syntax import Tree

_EXAMPLE = "write it as in 'spread <= 0.01' or 'parity_ratio >= 0.8'"
_AS_A_SHARE = "write a share as a fraction: 0.05 for 5%, and 0.01 for 1%"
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


def read_requirement(text: str, metrics: Collection[str], is_gated: bool) -> Requirement:
    """Return the requirement in the text, which may name any of `metrics`.

    If `is_gated`, a bound that seems to be a percentage is refused. Evidence of format 1 may hold one.
    """
    where = f"--require '{text}'"
    if "%" in text:
        raise VerifairError("bad-expression", f"{where} has a percent sign", _AS_A_SHARE)
    tree = syntax.parse(text, "condition", where)
    names = [str(node.children[0]) for node in tree.find_data("name")]
    for name in names:
        if name not in metrics:
            message = f"{where}: there is no metric `{name}` here{suggestion(name, metrics)}"
            raise VerifairError("unknown-name", message, f"the metrics are {', '.join(metrics)}")
    if not names or not _is_condition(tree, 0):
        raise VerifairError("bad-expression", f"{where} does not compare a metric with a number", _EXAMPLE)
    if is_gated:
        for comparison in tree.find_data("comparison"):
            _refuse_percentage(comparison, where)
    return Requirement(text, tree, frozenset(names))


def _refuse_percentage(comparison: Any, where: str) -> None:
    """Refuse a comparison such as `spread <= 5`, which a number of 1 or more settles for every share.

    Results show shares as percentages, so that is easily typed for 5%, and it would pass any target.
    """
    names = [str(node.children[0]) for node in comparison.find_data("name")]
    numbers = [_quantity(node, {}) for node in comparison.find_data("number")]
    if not names or any(name.endswith("_ratio") for name in names):  # a ratio is often capped at 1.25
        return
    any_share = dict.fromkeys(names, ZERO.derived(ZERO.lo, ONE.hi))
    if any(number and number.lo >= 1 for number in numbers) and _truth(comparison, any_share) is not None:
        message = f"{where} does not depend on `{names[0]}`, which always lies between 0 and 1"
        raise VerifairError("bad-expression", message, _AS_A_SHARE)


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
