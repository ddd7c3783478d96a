"""Guesses the type of an unannotated parameter from how the function uses it."""

import ast
import types
from collections.abc import Callable, Iterator
from typing import Any

from verifair.ir.domains import PLAIN, Domain, listing
from verifair_python.bindings import FunctionNode

_INTEGER_OPERATORS = (ast.LShift, ast.RShift, ast.BitAnd, ast.BitOr, ast.BitXor)
_PRECEDENCE = (str, float, int, bool)  # the first that any use suggests


def inferred_domain(
    node: FunctionNode,
    name: str,
    default: object,
    namespace: dict[str, Any],
    syntax_of: Callable[[types.FunctionType], FunctionNode | None],
) -> tuple[Domain | None, bool]:
    """None if it is used as a container or object, which needs an annotation. Then whether any use told."""
    hints = set(_Uses(namespace, syntax_of).hints(node, name)) | {type(default)}
    if object in hints:
        return None, False
    domain = PLAIN[next((sort for sort in _PRECEDENCE if sort in hints), int)]
    return domain | listing([None]) if type(None) in hints else domain, not hints.isdisjoint(_PRECEDENCE)


class _Uses:
    def __init__(
        self, namespace: dict[str, Any], syntax_of: Callable[[types.FunctionType], FunctionNode | None]
    ) -> None:
        self.namespace = namespace
        self.syntax_of = syntax_of
        self.seen: set[tuple[FunctionNode, str]] = set()

    def hints(self, function: FunctionNode, name: str) -> Iterator[type]:
        if (function, name) not in self.seen:
            self.seen.add((function, name))
            for parent in ast.walk(function):
                for node in ast.iter_child_nodes(parent):
                    if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
                        yield from self._hints_of_use(node, parent)

    def _hints_of_use(self, node: ast.Name, parent: ast.AST) -> Iterator[type]:
        if isinstance(parent, ast.Compare):
            others = [side for side in (parent.left, *parent.comparators) if side is not node]
            if node is parent.comparators[-1] and isinstance(parent.ops[-1], ast.In | ast.NotIn):
                yield str
            yield from (sort for side in others for sort in self._types_in(side))
            yield from [int] * isinstance(parent.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        elif isinstance(parent, ast.BinOp):
            yield int
            if not isinstance(parent.op, _INTEGER_OPERATORS):
                other = parent.right if node is parent.left else parent.left
                yield from {float} & set(self._types_in(other))
        elif isinstance(parent, ast.Attribute):
            yield str if hasattr(str, parent.attr) else object
        elif isinstance(parent, ast.Subscript):
            yield from [object] if node is parent.value else self._types_in(parent.value, keys_only=True)
        elif isinstance(parent, ast.For | ast.comprehension) and node is parent.iter:
            yield object
        elif isinstance(parent, ast.Call) and node in parent.args:
            yield from self._hints_of_argument(parent.func, parent.args.index(node))
        elif isinstance(parent, ast.UnaryOp | ast.AugAssign):
            yield bool if isinstance(parent.op, ast.Not) else int
        elif isinstance(parent, ast.BoolOp) or node is getattr(parent, "test", None):
            yield bool

    def _hints_of_argument(self, callee: ast.expr, position: int) -> Iterator[type]:
        if isinstance(callee, ast.Attribute) and callee.attr == "get" and position == 0:
            yield from self._types_in(callee.value, keys_only=True)
        helper = self.namespace.get(callee.id) if isinstance(callee, ast.Name) else None
        syntax = self.syntax_of(helper) if isinstance(helper, types.FunctionType) else None
        if syntax and position < len(positional := [*syntax.args.posonlyargs, *syntax.args.args]):
            assert helper is not None
            annotated = helper.__annotations__.get(positional[position].arg)
            yield from (
                [annotated] if annotated in _PRECEDENCE else self.hints(syntax, positional[position].arg)
            )
        elif isinstance(callee, ast.Name) and callee.id in ("abs", "max", "min", "range", "round"):
            yield int

    def _types_in(self, node: ast.expr, keys_only: bool = False) -> Iterator[type]:
        """The types of the constants that an expression is or lists."""
        if isinstance(node, ast.Constant) and type(node.value) in (*_PRECEDENCE, type(None)):
            yield type(node.value)
        elif isinstance(node, ast.UnaryOp):
            yield from self._types_in(node.operand)
        elif isinstance(node, ast.Dict) or (
            isinstance(node, ast.Tuple | ast.List | ast.Set) and not keys_only
        ):
            parts = node.keys if isinstance(node, ast.Dict) else node.elts
            yield from (sort for part in parts if part for sort in self._types_in(part))
        elif isinstance(node, ast.Name):
            value = self.namespace.get(node.id, ...)
            listed = type(value) is dict or (type(value) in (list, tuple, set, frozenset) and not keys_only)
            yield from {*map(type, value if listed else [value])}.intersection(_PRECEDENCE)
