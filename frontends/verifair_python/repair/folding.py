"""Simplifies the expressions around a constant that a rewrite has put in, and no others.

`90 if "F" == "F" else 80` becomes `90`, and `score + 10 * False` becomes `score`. Names stay, so
`RATES["F"]` and `BASE + 5` are left as they are.
"""

from collections.abc import Mapping
from typing import Any

import libcst as cst

from verifair_python.repair.constants import UNKNOWN, is_number, literal_for, value_of
from verifair_python.repair.precedence import parenthesized, text_of
from verifair_python.repair.reads import descendants

Expression = cst.BaseExpression

_MAX_FLOAT_CHARACTERS = 10  # `0.1 + 0.2` reads better than its value
_UNNAMED = {"True", "False", "None", "abs", "bool", "float", "int", "max", "min", "round"}
_NEUTRAL = {cst.Add: 0, cst.Subtract: 0, cst.Multiply: 1, cst.Power: 1}
_AUGMENTED = {cst.AddAssign: 0, cst.SubtractAssign: 0, cst.MultiplyAssign: 1, cst.DivideAssign: 1}
_OPPOSITE: dict[type, type] = {
    cst.Add: cst.Subtract,
    cst.Subtract: cst.Add,
    cst.AddAssign: cst.SubtractAssign,
    cst.SubtractAssign: cst.AddAssign,
}


class Folder:
    """Folds one expression at a time, from the inside out. It remembers which nodes a rewrite has made.

    With `for_tuning`, a named number that the secret picks is written as a number too, which can be varied.
    With `keeps_arrays`, what is left of `np.where` or `np.select` is still an array, and not a Series.
    """

    def __init__(self, quote: str, for_tuning: bool, keeps_arrays: bool) -> None:
        self._quote, self._for_tuning, self._keeps_arrays = quote, for_tuning, keeps_arrays
        self.names: Mapping[str, object] = {}  # the constants of the scope that is being rewritten
        self.touched: set[cst.CSTNode] = set()

    def known(self, node: Expression | None) -> Any:
        """Return the value of an expression that the rewrite has made constant, or else `UNKNOWN`."""
        return value_of(node, self.names) if node in self.touched else UNKNOWN

    def fold(self, node: Expression) -> Expression:
        """Return a simpler expression, or the same one. Its own parts have been folded."""
        match node:
            case cst.IfExp() if (test := self.known(node.test)) is not UNKNOWN:
                return self._picked(node.body if test else node.orelse)
            case cst.BooleanOperation():
                return self._connective(node, isinstance(node.operator, cst.And))
            case cst.UnaryOperation(operator=cst.BitInvert()) if isinstance(
                mask := self.known(node.expression), bool
            ):
                return cst.Name(str(not mask))  # only a column's mask is inverted like this
            case cst.FormattedString():
                return self._formatted(node)
        if entry := self._looked_up(node):
            return self._picked(entry)
        if (constant := self._as_literal(node)) is not None:
            return constant
        match node:
            case cst.BinaryOperation():
                return self._arithmetic(node)
            case cst.Call():
                return self._call(node)
            case cst.Subscript(
                value=cst.Tuple() | cst.List() as row, slice=[cst.SubscriptElement(cst.Index(key))]
            ):
                is_plain = all(type(each) is cst.Element for each in row.elements)
                if is_plain and (place := self.known(key)) in range(len(row.elements)):
                    return row.elements[int(place)].value
        return node

    def _looked_up(self, node: Expression) -> Expression | None:
        """Return the entry that a constant picks from a table which is written in place."""
        match node:
            case cst.Subscript(value=cst.Dict() as table, slice=[cst.SubscriptElement(cst.Index(key))]):
                return self._entry(table, key)
            case cst.Call(cst.Attribute(cst.Dict() as table, cst.Name("get")), [first, *_]):
                return self._entry(table, first.value)
            case cst.Call(cst.Attribute(cell, cst.Name("map")), [cst.Arg(cst.Dict() as table)]):
                return self._entry(table, cell)
        return None

    def _picked(self, node: Expression) -> Expression:
        is_named = self._for_tuning and not isinstance(node, cst.BaseNumber)
        value = value_of(node, self.names) if is_named else UNKNOWN
        return (is_number(value) and literal_for(value, self._quote)) or node

    def _picked_by_numpy(self, call: cst.Call, node: Expression) -> Expression:
        if self._keeps_arrays and value_of(node, self.names) is UNKNOWN:
            return cst.Call(call.func.with_changes(attr=cst.Name("asarray")), [cst.Arg(node)])
        return self._picked(node)

    def _as_literal(self, node: Expression) -> Expression | None:
        """Return the value of a constant expression, unless its names say more than the value would."""
        if (value := value_of(node, self.names)) is UNKNOWN:
            return None
        names = {each.value for each in descendants(node) if isinstance(each, cst.Name)}
        is_named = any(name in self.names for name in names - _UNNAMED)
        if is_number(value) and is_named and not self._for_tuning:
            return None
        if type(value) is float and len(repr(value)) > _MAX_FLOAT_CHARACTERS:
            return literal_for(round(value, 6), self._quote) if self._for_tuning else None
        return literal_for(value, self._quote)

    def _connective(self, node: cst.BooleanOperation | cst.BinaryOperation, is_and: bool) -> Expression:
        if (left := self.known(node.left)) is not UNKNOWN:
            return node.right if bool(left) == is_and else node.left
        if isinstance(right := self.known(node.right), bool):
            return node.left if right == is_and else node.right
        return node

    def _arithmetic(self, node: cst.BinaryOperation) -> Expression:
        kind, left, right = type(node.operator), self.known(node.left), self.known(node.right)
        if kind in (cst.BitAnd, cst.BitOr):
            is_mask = isinstance(left, bool) or isinstance(right, bool)
            return self._connective(node, kind is cst.BitAnd) if is_mask else node
        if kind is cst.Multiply and 0 in (left, right):
            return cst.Integer("0")
        if kind in _NEUTRAL and right == _NEUTRAL[kind]:
            return node.left
        if kind in (cst.Add, cst.Multiply) and left == _NEUTRAL[kind]:
            return node.right
        if kind in (cst.Add, cst.Subtract):
            node = node.with_changes(**self._added(node.operator, "right", node.right))
            return node.with_changes(left=cst.Integer("1")) if left is True else node
        return node

    def _added(self, operator: Any, slot: str, amount: Expression) -> dict[str, Any]:
        """Return the changes that turn `+ -5` into `- 5`, and `+ True` into `+ 1`."""
        if self.known(amount) is True:
            return {slot: cst.Integer("1")}
        match amount:
            case cst.UnaryOperation(operator=cst.Minus(), expression=size) if amount in self.touched:
                opposite = _OPPOSITE[type(operator)](operator.whitespace_before, operator.whitespace_after)
                return {"operator": opposite, slot: size}
        return {}

    def augmented(self, node: cst.AugAssign) -> cst.AugAssign | None:
        """Return a statement such as `score += -5` tidied, or None if it changes nothing."""
        kind = type(node.operator)
        if kind in _AUGMENTED and self.known(node.value) == _AUGMENTED[kind]:
            return None
        return (
            node.with_changes(**self._added(node.operator, "value", node.value))
            if kind in _OPPOSITE
            else node
        )

    def _entry(self, table: cst.Dict, key: Expression) -> Expression | None:
        if (wanted := self.known(key)) is UNKNOWN:
            return None
        pairs = (each for each in reversed(table.elements) if isinstance(each, cst.DictElement))
        return next((each.value for each in pairs if value_of(each.key, self.names) == wanted), None)

    def _call(self, node: cst.Call) -> Expression:
        """Fold the lookups of dicts, and the ways in which NumPy and pandas write a choice."""
        if not isinstance(node.func, cst.Attribute) or any(each.star for each in node.args):
            return node
        owner, given = node.func.value, [each.value for each in node.args]
        is_numpy = text_of(owner) in ("np", "numpy")
        cell, first = self.known(owner), self.known(given[0]) if given else UNKNOWN
        match node.func.attr.value, given:
            case "where", [_, chosen, other] if is_numpy and first is not UNKNOWN:
                return self._picked_by_numpy(node, chosen if first else other)
            case "where" | "mask" as name, [_, other] if isinstance(first, bool):
                return owner if first == (name == "where") else other
            case "select", [cst.List() as tests, cst.List() as choices, *default] if is_numpy:
                return self._select(node, tests, choices, default[0] if default else cst.Integer("0"))
            case "get", [key, *default] if first is not UNKNOWN:
                if isinstance(table := value_of(owner, self.names), dict):
                    return _subscript(owner, key) if first in table else next(iter(default), cst.Name("None"))
            case "map", [table] if cell is not UNKNOWN and isinstance(value_of(table, self.names), dict):
                return _subscript(table, owner)
            case "map" | "apply", [cst.Name() as function] if cell is not UNKNOWN:
                return cst.Call(function, [cst.Arg(owner)])
            case "fillna", [_] if cell is not UNKNOWN and cell is not None:
                return owner
        return node

    def _select(self, node: cst.Call, tests: cst.List, choices: cst.List, default: Expression) -> Expression:
        if len(tests.elements) != len(choices.elements):
            return node
        kept = []
        for test, choice in zip(tests.elements, choices.elements, strict=True):
            if (holds := self.known(test.value)) is UNKNOWN:
                kept.append((test, choice))
            elif holds:
                default = choice.value
                break
        if not kept:
            return self._picked_by_numpy(node, default)
        if len(kept) == len(tests.elements):
            return node
        lists = [
            cst.Arg(cst.List([cst.Element(each.value) for each in side])) for side in zip(*kept, strict=True)
        ]
        last = node.args[2].with_changes(value=default) if node.args[2:] else cst.Arg(default)
        return node.with_changes(args=[*lists, last])

    def _formatted(self, node: cst.FormattedString) -> Expression:
        parts: list[cst.BaseFormattedStringContent] = []
        for part in node.parts:
            if isinstance(part, cst.FormattedStringExpression) and not (
                part.conversion or part.format_spec or part.equal
            ):
                value = self.known(part.expression)
                if type(value) in (str, int) and not set(str(value)) & set("{}\\'\"\n"):
                    part = cst.FormattedStringText(str(value))
            parts.append(part)
        folded = node.with_changes(parts=parts)
        text = text_of(folded.with_changes(lpar=[], rpar=[]))
        if "{" in text or "}" in text:
            return folded
        return cst.SimpleString(node.start.replace("f", "").replace("F", "") + text[len(node.start) :])


def _subscript(table: Expression, key: Expression) -> cst.Subscript:
    return cst.Subscript(parenthesized(table), [cst.SubscriptElement(cst.Index(key))])
