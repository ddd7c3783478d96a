"""A condition with its names resolved, ready to evaluate on terms or on real values."""

import contextlib
import enum
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from verifair.ir.program.inputs import matching_names, resolve_name
from verifair.ir.values.decimal_context import DEFAULT_CONTEXT
from verifair.runtime.errors import VerifairError, suggestion
from verifair.spec import syntax
from verifair.spec.syntax import Tree

FUNCTIONS = {"abs": abs, "len": len, "max": max, "min": min, "round": round}
_MAX_DEPTH = 200


@dataclass(frozen=True)
class Node:
    """`detail` is the constant, the name or the operators, by `kind`."""

    kind: str
    operands: tuple["Node", ...] = ()
    detail: Any = None

    @property
    def compares(self) -> bool:
        return self.kind == "comparison" or any(operand.compares for operand in self.operands)


@dataclass(frozen=True)
class Condition:
    where: str  # the option with its text
    root: Node
    reads: frozenset[str]
    decimal_context: tuple[int, str] = DEFAULT_CONTEXT


def read_condition(option: str, text: str, names: Iterable[str], members: Iterable[enum.Enum]) -> Condition:
    """`members` are enum members that it may name, as `Gender.FEMALE` or as `FEMALE`."""
    where = f"{option} '{text}'"
    by_name = {
        spelling: other
        for member in members
        for name, other in type(member).__members__.items()
        for spelling in (name, f"{type(member).__name__}.{name}")
    }
    resolver = _Resolver(where, list(names), by_name)
    root = resolver.node(syntax.parse(text, "condition", where), 0)
    return Condition(where, root, frozenset(resolver.reads))


def constants_in(node: Node) -> list[Any]:
    return (
        [node.detail]
        if node.kind == "constant"
        else [each for part in node.operands for each in constants_in(part)]
    )


def as_dates(node: Node) -> Node | None:
    """Return a text, or a collection of texts, as it is read beside a date. Anything else gives None."""
    if node.kind in ("tuple", "list", "set"):
        parts = [as_dates(part) for part in node.operands]
        dated = tuple(new or old for new, old in zip(parts, node.operands, strict=True))
        return Node(node.kind, dated) if any(parts) else None
    if node.kind != "constant" or not isinstance(node.detail, str):
        return None
    with contextlib.suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", node.detail):
            return Node("constant", detail=date.fromisoformat(node.detail))
    message = f'"{node.detail}" is compared with a date, and is none'
    raise VerifairError("bad-expression", message, 'write it as "1980-01-31", or compare `.year`')


def names_in(text: str) -> set[str]:
    """The plain names in a condition. There are none in one that cannot be parsed."""
    try:
        tree = syntax.parse(text, "condition", text)
    except VerifairError:
        return set()
    return {name for node in tree.iter_subtrees() if (name := _dotted_name(node)) is not None}


class _Resolver:
    def __init__(self, where: str, names: list[str], members: Mapping[str, enum.Enum]) -> None:
        self.where = where
        self.names = names
        self.members = members
        self.reads: set[str] = set()

    def node(self, tree: Tree, depth: int) -> Node:
        if depth > _MAX_DEPTH:
            raise VerifairError("too-large", f"{self.where[:60]}... is nested more than {_MAX_DEPTH} deep")
        kind, parts = str(tree.data), syntax.children(tree)
        if kind in ("number", "string"):
            read = syntax.number if kind == "number" else syntax.string
            return Node("constant", detail=read(parts[0], self.where))
        if (dotted := _dotted_name(tree)) is not None and (
            found := self._resolve_name(dotted, kind != "attribute")
        ):
            return found
        tokens = [str(part) for part in parts if isinstance(part, str)]
        subtrees = [part for part in parts if not isinstance(part, str)]
        if kind == "comparison":
            symbols = tuple(" ".join(comparator.children) for comparator in subtrees[1::2])
            return Node(kind, tuple(self.node(part, depth + 1) for part in subtrees[::2]), symbols)
        operands = tuple(self.node(part, depth + 1) for part in subtrees)
        if kind == "call":
            self._check_call(tokens[0], len(operands))
        return Node(kind, operands, syntax.identifier(tokens[0]) if tokens else None)

    def _resolve_name(self, name: str, must_exist: bool) -> Node | None:
        if name in syntax.CONSTANTS:
            return Node("constant", detail=syntax.CONSTANTS[name])
        if not matching_names(name, self.names):
            if name in self.members:
                return Node("constant", detail=self.members[name])
            if name == "inf":
                return Node("constant", detail=math.inf)
            owner = name.rpartition(".")[0]
            if siblings := [other for other in self.members if owner and other.startswith(f"{owner}.")]:
                message = f"{self.where}: there is no `{name}`{suggestion(name, siblings)}"
                raise VerifairError("unknown-name", message)
            if not must_exist and not any(other.rpartition(".")[0] == owner for other in self.names):
                return None
        full = resolve_name(name, self.names, self.where)
        self.reads.add(full)
        return Node("name", detail=full)

    def _check_call(self, name: str, count: int) -> None:
        if name not in FUNCTIONS:
            raise VerifairError(
                "unknown-name", f"{self.where}: no function `{name}`{suggestion(name, FUNCTIONS)}"
            )
        fewest, most = {"max": (2, math.inf), "min": (2, math.inf), "round": (1, 2)}.get(name, (1, 1))
        if not fewest <= count <= most:
            raise VerifairError("bad-expression", f"{self.where}: `{name}` cannot take {count} argument(s)")


def _dotted_name(tree: Any) -> str | None:
    words = []
    while tree.data == "attribute":
        words.append(syntax.identifier(tree.children[1]))
        tree = tree.children[0]
    if tree.data not in ("name", "quoted_name"):
        return None
    first = str(tree.children[0])
    return ".".join(
        [first[1:-1] if tree.data == "quoted_name" else syntax.identifier(first), *reversed(words)]
    )
