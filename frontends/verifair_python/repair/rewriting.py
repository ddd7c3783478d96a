"""Rewrites a file with a choice for each of some reads of the secret."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import libcst as cst

from verifair_python.repair.branches import Pruner
from verifair_python.repair.constants import UNKNOWN, literal_for, value_of
from verifair_python.repair.folding import Folder
from verifair_python.repair.precedence import in_place_of, text_of
from verifair_python.repair.reads import Code, FieldPattern, Read, descendants, value_after


@dataclass(frozen=True)
class Pin:
    """Read the secret as this value. With `where`, such as `{0} >= 62`, do so only where that holds of it."""

    value: object
    where: str | None = None


@dataclass(frozen=True)
class Removal:
    """Leave out the term, the factor or the condition that the read is part of."""


Choice = Pin | Removal
Plan = Mapping[Read, Choice]  # the other reads are kept

_GONE = "verifair_removed"  # the name that stands for a removed expression, until its operator is dropped too
_NEUTRAL_IN = {"0": (cst.Add, cst.AddAssign, cst.SubtractAssign), "1": (cst.Multiply, cst.MultiplyAssign)}


class _Local(NamedTuple):
    """A variable that a function assigns once."""

    scope: cst.FunctionDef
    name: str
    value: cst.BaseExpression
    statement: cst.CSTNode


class NoRewrite(Exception):
    """The plan cannot be written, as where a removal would leave a statement without its value."""


def rewritten(
    code: Code, plan: Plan, carriers: Collection[cst.CSTNode], for_tuning: bool, keeps_arrays: bool = False
) -> bytes:
    """Return the file's content with the plan carried out.

    A local that has become a mere flag is replaced by its value. One that is left unused is dropped, if it is
    computed without a call, or if its assignment is among `carriers`. `Folder` explains the flags.
    """
    scopes = {code.scope_of[read.node] for read in plan} | {code.scope_of[each] for each in carriers}
    variables = [
        _Local(scope, name, value, code.parents[value])
        for scope in scopes
        if isinstance(scope, cst.FunctionDef)
        for name, value in code.definitions(scope).items()
    ]
    choices: dict[cst.CSTNode, Callable[[], cst.BaseExpression]] = {
        read.node: functools.partial(_replacement, read, choice, code) for read, choice in plan.items()
    }
    unused: set[cst.CSTNode] = set()
    while True:
        folder = Folder(code.quote, for_tuning, keeps_arrays)
        rewriter, known = _Rewriter(code, choices, unused, folder), len(choices) + len(unused)
        module = code.module.visit(rewriter)
        for local in (each for each in variables if each.statement not in unused):
            uses = [n for n in _names(local.scope, local.name) if code.is_loaded(n)]
            value = rewriter.results.get(local.value)
            if (
                uses
                and isinstance(value, cst.BaseExpression)
                and _folds_away(value, [code.parents[use] for use in uses])
            ):
                choices |= {use: value.deep_clone for use in uses if use not in choices}
            has_call = any(isinstance(each, cst.Call) for each in descendants(value or local.value))
            is_unused = uses and len(_names(rewriter.results.get(local.scope), local.name)) == 1
            if is_unused and (local.statement in carriers or not has_call):
                unused.add(local.statement)
        if len(choices) + len(unused) == known:
            break
    try:
        content = module.bytes
    except UnicodeError:  # the file's encoding lacks a character of the value
        raise NoRewrite from None
    if _GONE.encode() in content:
        raise NoRewrite
    return content


def _names(function: cst.CSTNode | None, name: str) -> list[cst.Name]:
    """Return the places where a variable's name occurs in a function, its assignment included."""
    nodes = list(descendants(function)) if function else []
    labels = {getattr(node, "attr", None) or getattr(node, "keyword", None) for node in nodes}
    return [
        node for node in nodes if isinstance(node, cst.Name) and node.value == name and node not in labels
    ]


def _folds_away(value: cst.CSTNode, users: list[cst.CSTNode]) -> bool:
    """Return whether a value is a flag, a 0 that is only added, or a 1 that is only a factor."""
    text = text_of(value)
    operators = _NEUTRAL_IN.get(text.removesuffix(".0"), ())
    return text in ("True", "False") or all(
        isinstance(getattr(u, "operator", None), operators) for u in users
    )


def _replacement(read: Read, choice: Choice, code: Code) -> cst.BaseExpression:
    if isinstance(read.node, FieldPattern) and (isinstance(choice, Removal) or choice.where):
        raise NoRewrite
    if isinstance(choice, Removal):
        return cst.Name(_GONE)
    constant = literal_for(value := value_after(read, choice.value, code), code.quote)
    if value is UNKNOWN or constant is None or (choice.where and read.steps):
        raise NoRewrite
    if choice.where is None:
        return constant
    if isinstance(test := code.parents[read.node], cst.Comparison | cst.ComparisonTarget):
        whole = test if isinstance(test, cst.Comparison) else code.parents[test]
        names = code.constants(code.scope_of[whole])
        if all(each is read.node or value_of(each, names) is not UNKNOWN for each in _operands(whole)):
            raise NoRewrite  # a test such as `age >= 70` is better kept or dropped whole
    own = cast(cst.BaseExpression, read.node).with_changes(lpar=[], rpar=[])
    return cst.IfExp(cst.parse_expression(choice.where.format(text_of(own))), constant, own)


class _Rewriter(cst.CSTTransformer):
    """Visits only the nodes that hold an edit, so the rest of the file stays byte for byte."""

    def __init__(
        self,
        code: Code,
        choices: Mapping[cst.CSTNode, Callable[[], cst.BaseExpression]],
        unused: set[cst.CSTNode],
        folder: Folder,
    ) -> None:
        self._code, self._choices, self._unused = code, choices, unused
        self._holders = {above for node in (*self._choices, *unused) for above in code.ancestors(node)}
        self._folder = folder
        self._pruner = Pruner(self._folder)
        self._pruner.unused = unused
        # What followed the part of an expression that is left.
        self._line_ends: dict[cst.CSTNode, object] = {}
        self._dead_cases: set[cst.CSTNode] = set()
        self.results: dict[cst.CSTNode, cst.CSTNode] = {}

    def on_visit(self, node: cst.CSTNode) -> bool:
        return node in self._holders and node not in self._choices and node not in self._unused

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        old, new, code = original_node, updated_node, self._code
        if old in self._unused or not (old in self._holders or old in self._choices):
            return old
        self._folder.names = code.constants(code.scope_of[old])
        if isinstance(old, cst.BaseExpression):
            new = self._expression(old, new)
        elif isinstance(new, cst.MatchClass | cst.MatchMapping):
            new = self._without_pinned_fields(old, new)
        elif old in self._dead_cases:
            new = new.with_changes(guard=self._pruner.never())
        elif isinstance(new, cst.IndentedBlock | cst.Module):
            body, comments = self._pruner.block(new.body)
            new = new.with_changes(body=body, footer=[*comments, *new.footer])
        elif isinstance(new, cst.SimpleStatementSuite):
            new = self._pruner.suite(new)
        elif isinstance(new, cst.AugAssign) and _is_gone(new.value):
            self._pruner.unused = self._pruner.unused | {new}
        elif isinstance(new, cst.If) and _is_gone(new.test):
            new = new.with_changes(test=cst.Name("False"))
            self._folder.touched.add(new.test)
        self._folder.touched.add(new)
        self.results[old] = new
        return new

    def _without_pinned_fields(self, old: Any, new: Any) -> Any:
        """Return a pattern such as `Applicant(sex="F")` without that field, and note a case that is dead."""
        slot, kept = "kwds" if isinstance(old, cst.MatchClass) else "elements", []
        for before, field in zip(getattr(old, slot), getattr(new, slot), strict=True):
            if before not in self._choices:
                kept.append(field)
                continue
            fits = self._pruner.fits(field.pattern, value_of(self._choices[before](), self._folder.names))
            holder = next(n for n in self._code.ancestors(old) if isinstance(n, cst.MatchCase | cst.MatchOr))
            if fits is None or (isinstance(holder, cst.MatchOr) and not fits):
                raise NoRewrite
            if not fits:
                self._dead_cases.add(holder)
        if kept:
            kept[-1] = kept[-1].with_changes(comma=getattr(new, slot)[-1].comma)
        return new.with_changes(**{slot: kept})

    def _expression(self, old: Any, new: Any) -> cst.BaseExpression:
        parent = self._code.parents[old]
        if old in self._choices:
            return in_place_of(old, parent, self._choices[old]())
        # In a condition with an operand on each line, the comment of an operand is part of the next operator.
        is_chain = isinstance(old, cst.BinaryOperation | cst.BooleanOperation)
        if is_chain and old.left in self._line_ends:
            new = new.with_changes(operator=_after_line_end(new.operator, self._line_ends[old.left]))
        simpler = self._folded(new)
        if simpler is new:
            return cast(cst.BaseExpression, simpler)
        if is_chain and simpler is new.left:
            is_gone = self._folder.known(simpler) is not UNKNOWN  # and its comment with it
            space = cst.ParenthesizedWhitespace() if is_gone else new.operator.whitespace_before
            if old.rpar:
                old = old.with_changes(rpar=[_after_line_end(old.rpar[0], space), *old.rpar[1:]])
            else:
                self._line_ends[old] = space
        return in_place_of(old, parent, simpler)

    def _folded(self, node: cst.BaseExpression) -> cst.BaseExpression:
        parts = [each for each in _operands(node) if not _is_gone(each)]
        if len(parts) == len(_operands(node)):
            return self._folder.fold(node)
        # What is computed from a removed read and constants goes too. The first other operand stays.
        match node, parts:
            case cst.BinaryOperation(operator=cst.Add() | cst.Subtract()) | cst.BooleanOperation(), [other]:
                is_subtracted = isinstance(node.operator, cst.Subtract) and other is node.right
                return cst.Name(_GONE) if is_subtracted else other
            case cst.BinaryOperation(operator=cst.Multiply() | cst.BitAnd() | cst.BitOr()), [other]:
                return other if value_of(other, self._folder.names) is UNKNOWN else cst.Name(_GONE)
        return cst.Name(_GONE)


def _after_line_end(token: Any, space: object) -> Any:
    """Return an operator or a parenthesis at the start of a line, with the comment that `space` has."""
    own = token.whitespace_before
    if isinstance(own, cst.ParenthesizedWhitespace) and isinstance(space, cst.ParenthesizedWhitespace):
        return token.with_changes(whitespace_before=own.with_changes(first_line=space.first_line))
    return token


def _operands(node: cst.CSTNode) -> list[cst.BaseExpression]:
    """Return the expressions directly inside one, such as the arguments of a call."""
    return [
        operand
        for child in node.children
        for operand in ([child] if isinstance(child, cst.BaseExpression) else _operands(child))
    ]


def _is_gone(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Name) and node.value == _GONE
