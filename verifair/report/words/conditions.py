"""Puts the conditions of options and regions into words, such as "age is 18 to under 40"."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from verifair.runtime.host import ignored_warnings

_RELATIONS: dict[type[ast.cmpop], str] = {
    ast.Lt: "under",
    ast.LtE: "at most",
    ast.Gt: "over",
    ast.GtE: "at least",
    ast.Eq: "",
    ast.NotEq: "not",
    ast.Is: "",
    ast.IsNot: "not",
    ast.In: "",
    ast.NotIn: "not",
}
_OPPOSITES = [
    (ast.Lt, ast.GtE),
    (ast.LtE, ast.Gt),
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
]
_NEGATED: dict[type[ast.cmpop], type[ast.cmpop]] = {
    one: other for pair in _OPPOSITES for one, other in (pair, pair[::-1])
}
_MIRRORED: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.Gt,
    ast.LtE: ast.GtE,
    ast.Gt: ast.Lt,
    ast.GtE: ast.LtE,
}
_CONSTANTS = {"True": "true", "False": "false", "None": "missing"}
_TEXT_OR_QUOTED_NAME = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`([^`]+)`""")
_MAX_CONDITION = 2000  # characters; words make a longer one no clearer


def join_words(words: Sequence[str], conjunction: str) -> str:
    """Return the words as an English list, such as "a, b and c"."""
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


class Bound(NamedTuple):
    """One end of a range, as in `age >= 40`."""

    subject: str
    relation: type[ast.cmpop]
    number: float
    text: str


class ConditionText:
    """A condition in the language of the options. It is parsed as Python, and never run."""

    def __init__(self, text: str, names: Mapping[str, str]) -> None:
        self._names = dict(names)
        self._source = _TEXT_OR_QUOTED_NAME.sub(self._without_backquotes, text).strip()
        self.root: ast.expr | None = None
        try:
            with ignored_warnings():
                self.root = ast.parse(self._source, mode="eval").body if len(text) < _MAX_CONDITION else None
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return

    def _without_backquotes(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        self._names[stand_in := f"_quoted_{len(self._names)}_"] = match[1]
        return stand_in

    @property
    def is_test(self) -> bool:
        """Whether it is surely a condition, and no mere name or amount."""
        is_negation = isinstance(self.root, ast.UnaryOp) and isinstance(self.root.op, ast.Not)
        return is_negation or isinstance(self.root, ast.Compare | ast.BoolOp)

    def operand(self, node: ast.expr) -> str:
        """Return the words for one side of a comparison. What has none stays as it is written."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return f"“{node.value}”"
        if isinstance(node, ast.Set | ast.List | ast.Tuple) and node.elts:
            return join_words([self.operand(each) for each in node.elts], "or")
        text = ast.get_source_segment(self._source, node) or ""
        if text in self._names or text in _CONSTANTS:
            return self._names.get(text) or _CONSTANTS[text]
        if isinstance(node, ast.Attribute | ast.Subscript) and self.operand(node.value) == "the result":
            return (
                f"the result's {node.attr if isinstance(node, ast.Attribute) else self.operand(node.slice)}"
            )
        return re.sub(r"_quoted_\d+_", lambda match: self._names.get(match[0], match[0]), text)

    def words(self, node: ast.expr, holds: bool = True, is_nested: bool = False) -> str:
        """Return the words for a part of the condition, or unless it `holds`, for its negation."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self.words(node.operand, not holds, is_nested)
        if isinstance(node, ast.BoolOp):
            conjunction = " and " if isinstance(node.op, ast.And) == holds else " or "
            parts = [self.words(each, holds, is_nested=True) for each in node.values]
            has_inner_joins = any(word in part for part in parts for word in (" but ", " to ", " or "))
            text = (f",{conjunction}" if has_inner_joins else conjunction).join(parts)
            return f"({text})" if is_nested else text
        if not isinstance(node, ast.Compare):
            return f"{self.operand(node)} is {'true' if holds else 'false'}"
        if holds and len(bounds := self.bounds(node, holds)) == 2:
            return f"{bounds[0].subject} is {range_words(bounds)}"
        parts = [
            " ".join(filter(None, [self.operand(left), "is", _RELATIONS[relation], self.operand(right)]))
            for left, relation, right in self._comparisons(node, holds)
        ]
        text = (" and " if holds else " or ").join(parts)
        return f"({text})" if is_nested and len(parts) > 1 else text

    def _comparisons(
        self, node: ast.Compare, holds: bool
    ) -> list[tuple[ast.expr, type[ast.cmpop], ast.expr]]:
        """Return the links of a chain such as `18 <= age < 40`, each with its number on the right."""
        found = []
        for left, operator, right in zip(
            [node.left, *node.comparators], node.ops, node.comparators, strict=False
        ):
            relation = type(operator) if holds else _NEGATED[type(operator)]
            is_backward = relation in _MIRRORED and _number(left) is not None
            found.append((right, _MIRRORED[relation], left) if is_backward else (left, relation, right))
        return found

    def bounds(self, node: ast.expr | None, holds: bool) -> list[Bound]:
        """Return the ends of the range that the condition is, or nothing if it is no range of one amount."""
        if not isinstance(node, ast.Compare) or not (holds or len(node.ops) == 1):
            return []
        found = []
        for left, relation, right in self._comparisons(node, holds):
            if relation not in _MIRRORED or (number := _number(right)) is None:
                return []
            found.append(Bound(self.operand(left), relation, number, self.operand(right)))
        return found if len({bound.subject for bound in found}) == 1 else []


def _number(node: ast.expr) -> float | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return None if (number := _number(node.operand)) is None else -number
    is_number = isinstance(node, ast.Constant) and type(node.value) in (int, float)
    return node.value if is_number else None  # type: ignore[attr-defined]


def _tightest(bounds: Sequence[Bound]) -> tuple[Bound | None, Bound | None]:
    lower = [bound for bound in bounds if bound.relation in (ast.Gt, ast.GtE)]
    upper = [bound for bound in bounds if bound not in lower]
    return (
        max(lower, key=lambda bound: (bound.number, bound.relation is ast.Gt), default=None),
        min(upper, key=lambda bound: (bound.number, bound.relation is ast.LtE), default=None),
    )


def lowest(bounds: Sequence[Bound]) -> float:
    """Return the lower end of the values that meet all of these bounds."""
    lower, _ = _tightest(bounds)
    return -math.inf if lower is None else lower.number


def is_empty(bounds: Sequence[Bound]) -> bool:
    """Return whether no value meets all of these bounds."""
    lower, upper = _tightest(bounds)
    if lower is None or upper is None:
        return False
    includes_both = (lower.relation, upper.relation) == (ast.GtE, ast.LtE)
    return lower.number > upper.number or (lower.number == upper.number and not includes_both)


def range_words(bounds: Sequence[Bound]) -> str:
    """Return words such as "25 to under 45" for the values that meet all of these bounds."""
    lower, upper = _tightest(bounds)
    if lower and upper:
        if lower.relation is ast.Gt:
            return f"over {lower.text} but {_RELATIONS[upper.relation]} {upper.text}"
        return f"{lower.text} to {'under ' if upper.relation is ast.Lt else ''}{upper.text}"
    only = lower or upper
    assert only is not None
    words = {ast.Lt: "under {}", ast.LtE: "{} or under", ast.Gt: "over {}", ast.GtE: "{} or over"}
    return words[only.relation].format(only.text)


def condition_words(text: str, names: Mapping[str, str] = {}) -> str:
    """Return a condition in words, such as "age is 18 to under 40" for `18 <= age < 40`.

    `names` gives words for some names. A text that is no condition is returned as it is.
    """
    condition = ConditionText(text, names)
    return text if condition.root is None else condition.words(condition.root)


_METRIC_WORDS = {
    "impact_ratio": "the lowest impact ratio",
    "spread": "the share of people affected",
    "raises": "the share of runs that stop with an error",
}


def requirement_words(text: str) -> str:
    """Return a requirement in words, such as "the parity ratio is at least 0.8"."""
    names = {name: f"the {name.replace('_', ' ')}" for name in re.findall(r"[a-z_]+", text)}
    return condition_words(text, names | _METRIC_WORDS)
