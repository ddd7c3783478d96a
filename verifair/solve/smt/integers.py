"""Encodes booleans, strings and unbounded integers for z3, through pySMT."""

import io
import math
from collections.abc import Callable
from typing import Any

from pysmt.environment import Environment
from pysmt.smtlib.printers import SmtDagPrinter
from pysmt.typing import BOOL, INT, REAL

from verifair.ir.terms import ops
from verifair.ir.terms.ops import Op
from verifair.ir.terms.term import Term
from verifair.solve.smt.query import TextCodes

Node = Any  # pySMT has no type annotations
SORTS = {bool: BOOL, int: INT, str: INT, float: REAL}


class IntegerEncoding:
    """A formula that is built term by term, with side conditions in `facts`.

    It is exact except for opaque operators and, unless `nonlinear` is set, products of two unknowns. Those
    become uninterpreted functions. Every fact added is true of the real operators on every input.
    """

    def __init__(self, order: list[Term], nonlinear: bool) -> None:
        self.environment = Environment()
        self.smt = self.environment.formula_manager
        self.nonlinear = nonlinear
        self.nodes: dict[Term, Node] = {}
        self.facts: list[Node] = []
        self.symbols: dict[str, Term] = {}
        self.texts = TextCodes(order)
        self._functions: dict[object, Node] = {}
        smt = self.smt
        self.rules: dict[Op, Callable[..., Node]] = {
            ops.NOT: smt.Not,
            ops.AND: smt.And,
            ops.OR: smt.Or,
            ops.ITE: smt.Ite,
            ops.EQ: smt.EqualsOrIff,
            ops.LE: smt.LE,
            ops.ADD: smt.Plus,
            ops.MUL: self._product,
            ops.FLOORDIV: lambda left, right: self._divide(left, right)[0],
            ops.MOD: lambda left, right: self._divide(left, right)[1],
        }

    def add(self, term: Term) -> None:
        self.nodes[term] = self._encode(term)

    def _encode(self, term: Term) -> Node:
        if term.is_const:
            return self._constant(term.value)
        if term.op is ops.VAR:
            node = self.variable(term)
        elif term.op.opaque or term.op is ops.BITAND:
            node = self.function(term.op, SORTS[term.sort], *self.opaque_arguments(term))
        else:
            node = self.rules[term.op](*(self.nodes[argument] for argument in term.args))
            if term.op not in (ops.MUL, ops.FLOORDIV, ops.MOD) or term.args[1].is_const:
                return node
        self._within_range(term, node)
        return node

    def variable(self, term: Term) -> Node:
        self.symbols[f"v{term.id}"] = term
        return self.smt.Symbol(f"v{term.id}", SORTS[term.sort])

    def opaque_arguments(self, term: Term) -> list[Node]:
        return [self.nodes[argument] for argument in term.args]

    def function(self, key: object, result: Any, *arguments: Node) -> Node:
        """Return an application of the uninterpreted function for `key`, which is declared on first use."""
        if key not in self._functions:
            sorts = [self.environment.stc.get_type(argument) for argument in arguments]
            signature = self.environment.type_manager.FunctionType(result, sorts)
            self._functions[key] = self.smt.Symbol(f"f{len(self._functions)}", signature)
        return self.smt.Function(self._functions[key], arguments)

    def _constant(self, value: Any) -> Node:
        if isinstance(value, bool):
            return self.smt.Bool(value)
        return self.smt.Int(self.texts.codes[value] if isinstance(value, str) else value)

    def _within_range(self, term: Term, node: Node) -> None:
        smt, (lo, hi, _, choices) = self.smt, term.range
        if term.sort is int:
            if lo != -math.inf:
                self.facts.append(smt.LE(smt.Int(lo), node))
            if hi != math.inf:
                self.facts.append(smt.LE(node, smt.Int(hi)))
        if choices is not None and (term.sort is str or (term.sort is int and len(choices) <= hi - lo)):
            self.facts.append(smt.Or([smt.Equals(node, self._constant(choice)) for choice in choices]))

    def _product(self, left: Node, right: Node) -> Node:
        if self.nonlinear or left.is_constant() or right.is_constant():
            return self.smt.Times(left, right)
        return self.function(ops.MUL, INT, left, right)

    def _divide(self, left: Node, right: Node) -> tuple[Node, Node]:
        """Return Python's quotient and remainder, of which the remainder takes the sign of the divisor."""
        smt, zero = self.smt, self.smt.Int(0)
        if right.is_constant():
            if right.constant_value() == 0:
                return zero, zero
            # A plain unknown, since the facts below fix it and z3 is faster without functions.
            quotient = smt.Symbol(f"q{left.node_id()}_{right.node_id()}", INT)
        else:
            quotient = self.function(ops.FLOORDIV, INT, left, right)
        remainder = smt.Minus(left, self._product(quotient, right))
        upward = smt.And(smt.LE(zero, remainder), smt.LT(remainder, right))
        downward = smt.And(smt.LT(right, remainder), smt.LE(remainder, zero))
        if right.is_constant():
            self.facts.append(upward if right.constant_value() > 0 else downward)
            return quotient, remainder
        by_zero = smt.Equals(right, zero)
        self.facts.append(smt.Ite(by_zero, smt.Equals(quotient, zero), smt.Or(upward, downward)))
        return quotient, smt.Ite(by_zero, zero, remainder)

    def script(self, goal: Term) -> str:
        """Return the SMT-LIB text that asserts the goal and all the facts."""
        formula = self.smt.And(*dict.fromkeys(self.facts), self.nodes[goal])
        declarations = [
            f"(declare-fun {symbol.symbol_name()} {symbol.symbol_type().as_smtlib()})"
            for symbol in self.smt.get_all_symbols()
        ]
        return "\n".join([*declarations, f"(assert {_as_smtlib(formula)})"])


def _as_smtlib(formula: Node) -> str:
    """Return what `to_smtlib` does, without the global environment of pySMT, which all threads share.

    That function asks it for the formula's symbols, so as to avoid their names. None of ours has a dot.
    """
    bindings = io.StringIO()
    printer = SmtDagPrinter(bindings)
    printer.names = set()
    root = printer.walk(formula)
    return f"{bindings.getvalue()}{root}{')' * printer.openings}"
