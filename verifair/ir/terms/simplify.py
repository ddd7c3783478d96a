"""Local rewrites, applied as each term is built. Each keeps the value on every input, bit for bit."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from verifair.ir.terms import ops
from verifair.ir.terms.limits import EXACT_INTEGERS
from verifair.ir.terms.lookups import restrict_lookup
from verifair.ir.terms.ops import Op
from verifair.ir.terms.term import Term

if TYPE_CHECKING:
    from verifair.ir.terms.builder import Terms

_SPINE_DEPTH = 12


def simplify(terms: Terms, op: Op, args: tuple[Term, ...]) -> Term | None:
    """Return a simpler term for `op(*args)`, or None. A commutative operator has its constant last."""
    if op.lookup:
        return restrict_lookup(terms, op.lookup, args) or _into_arms(terms, op, args)
    rule = _RULES.get(op)
    return (rule and rule(terms, *args)) or _into_arms(terms, op, args)


def _picks_a_constant(term: Term) -> bool:
    return term.op is ops.ITE and term.args[1].is_const and term.args[2].is_const


def _into_arms(terms: Terms, op: Op, args: tuple[Term, ...]) -> Term | None:
    """Rewrite `f(ite(c, 1, 2), 3)` as `ite(c, f(1, 3), f(2, 3))`, whose arms are constants."""
    varying = [argument for argument in args if argument.op is not ops.CONST]
    if op is ops.ITE or len(varying) != 1 or not _picks_a_constant(varying[0]):
        return None
    if op.model is not None and op.model.depends_on_sum_order:  # a constant would stand for just one order
        return None
    condition, *arms = varying[0].args
    then, otherwise = (terms.apply(op, *[a if a.is_const else arm for a in args]) for arm in arms)
    return terms.ite(condition, then, otherwise)


def _are_opposite(left: Term, right: Term) -> bool:
    return (left.op is ops.NOT and left.args[0] is right) or (right.op is ops.NOT and right.args[0] is left)


def _not(terms: Terms, condition: Term) -> Term | None:
    return condition.args[0] if condition.op is ops.NOT else None


def _connective(op: Op, dual: Op, absorbing: bool) -> Callable[[Terms, Term, Term], Term | None]:
    """Return the rule for `and` or for `or`. `absorbing` is the constant that decides it alone."""

    def rule(terms: Terms, left: Term, right: Term) -> Term | None:
        if right.is_const:
            return right if right.value is absorbing else left
        if left is right:
            return left
        if _are_opposite(left, right):
            return terms.const(absorbing)
        for one, other in ((left, right), (right, left)):
            if other.op is op or other.op is dual:
                if one in other.args:
                    return other if other.op is op else one
                if other.op is op and any(_are_opposite(one, part) for part in other.args):
                    return terms.const(absorbing)
        return None

    return rule


def _ite(terms: Terms, condition: Term, then: Term, otherwise: Term) -> Term | None:
    if condition.is_const:
        return then if condition.value else otherwise
    if condition.op is ops.NOT:
        return terms.ite(condition.args[0], otherwise, then)
    if then is otherwise:
        return then
    if then.op is ops.ITE and then.args[0] is condition:
        return terms.ite(condition, then.args[1], otherwise)
    if otherwise.op is ops.ITE and otherwise.args[0] is condition:
        return terms.ite(condition, then, otherwise.args[2])
    if then.sort is int:
        return _common_summand(terms, condition, then, otherwise)
    if then.sort is bool and then.is_const:
        return terms.or_(condition, otherwise) if then.value else terms.and_(terms.not_(condition), otherwise)
    if then.sort is bool and otherwise.is_const:
        return terms.implies(condition, then) if otherwise.value else terms.and_(condition, then)
    return None


def _partial_sums(total: Term) -> list[Term]:
    """Return the total, followed by its earlier and earlier partial sums."""
    spine = [total]
    while spine[-1].op is ops.ADD and len(spine[-1].args) == 2 and len(spine) < _SPINE_DEPTH:
        spine.append(spine[-1].args[0])
    return spine


def _common_summand(terms: Terms, condition: Term, then: Term, otherwise: Term) -> Term | None:
    """Rewrite `ite(c, s + k, s)` as `s + ite(c, k, 0)`, which keeps a running score one flat sum."""
    if then.op is not ops.ADD and otherwise.op is not ops.ADD:
        return None
    spines = _partial_sums(then), _partial_sums(otherwise)
    base = next((partial for partial in spines[0] if partial in spines[1]), None)
    if base is None:
        return None
    rests = []
    for spine in spines:
        rest = terms.const(0)
        for partial in spine[: spine.index(base)]:
            rest = terms.add(partial.args[1], rest)
        rests.append(rest)
    return terms.add(base, terms.ite(condition, *rests))


def _adds_a_constant(term: Term) -> bool:
    return term.op is ops.ADD and len(term.args) == 2 and term.args[1].is_const


def _add(terms: Terms, left: Term, right: Term, *more: Term) -> Term | None:
    if more:
        return None
    if left.is_const:
        return terms.add(right, left)
    if right.is_const and right.value == 0:
        return left
    if right.is_const and _adds_a_constant(left):
        return terms.add(left.args[0], left.args[1].value + right.value)
    return None


def _mul(terms: Terms, left: Term, right: Term) -> Term | None:
    if right.is_const and right.value == 1:
        return left
    if right.is_const and left.op is ops.MUL and left.args[1].is_const:
        return terms.mul(left.args[0], terms.mul(left.args[1], right))
    return None


def _floordiv(terms: Terms, left: Term, right: Term) -> Term | None:
    if right.is_const and right.value and left.op is ops.MUL and left.args[1].is_const:
        factor, remainder = divmod(left.args[1].value, right.value)
        return None if remainder else terms.mul(left.args[0], factor)
    return _by_one(terms, left, right)


def _mod(terms: Terms, left: Term, right: Term) -> Term | None:
    return left if left.range.lo >= 0 and left.range.hi < right.range.lo else None


def _le(terms: Terms, left: Term, right: Term) -> Term | None:
    if left is right or left.range.hi <= right.range.lo:
        return terms.true
    if left.range.lo > right.range.hi:
        return terms.false
    if left.is_const:  # one form for every threshold, so that `x >= 5` and `x > 4` are one term
        return terms.not_(terms.le(right, left.value - 1))
    if right.is_const and _adds_a_constant(left):
        return terms.le(left.args[0], right.value - left.args[1].value)
    return None


def _eq(terms: Terms, left: Term, right: Term) -> Term | None:
    if left is right and not left.range.nan:
        return terms.true
    if left.sort is bool:
        if right.is_const:
            return left if right.value else terms.not_(left)
        return terms.false if _are_opposite(left, right) else None
    if left.range.hi < right.range.lo or right.range.hi < left.range.lo:
        return terms.false
    choices = left.range.choices
    if right.is_const and choices is not None:
        if all(choice != right.value for choice in choices):
            return terms.false
        if left.sort is str and len(choices) == 2 and right.value == choices[1]:
            return terms.not_(terms.eq(left, choices[0]))
    if right.is_const and _adds_a_constant(left):
        return terms.eq(left.args[0], right.value - left.args[1].value)
    return None


def _float_order(op: Op) -> Callable[[Terms, Term, Term], Term | None]:
    def rule(terms: Terms, left: Term, right: Term) -> Term | None:
        if not op.meaning(left.range.lo, right.range.hi) or (left is right and op is ops.FLT):
            return terms.false
        if left.range.nan or right.range.nan:
            return None
        if left is right or op.meaning(left.range.hi, right.range.lo):
            return terms.true
        return terms.not_(terms.apply(ops.FLE, right, left)) if op is ops.FLT else None

    return rule


def _by_one(terms: Terms, left: Term, right: Term) -> Term | None:
    return left if right.is_const and right.value == 1 else None


def _fadd(terms: Terms, left: Term, right: Term) -> Term | None:
    # Adding zero changes only -0.0, which no integer converts to.
    never_negative_zero = left.op is ops.TO_FLOAT or not left.range.spans(0)
    return left if right.is_const and right.value == 0 and never_negative_zero else None


def _to_integer(terms: Terms, number: Term) -> Term | None:
    is_exact = number.op is ops.TO_FLOAT and number.args[0].range.magnitude <= EXACT_INTEGERS
    return number.args[0] if is_exact else None


_RULES: dict[Op, Callable[..., Term | None]] = {
    ops.NOT: _not,
    ops.AND: _connective(ops.AND, ops.OR, False),
    ops.OR: _connective(ops.OR, ops.AND, True),
    ops.ITE: _ite,
    ops.ADD: _add,
    ops.MUL: _mul,
    ops.FLOORDIV: _floordiv,
    ops.MOD: _mod,
    ops.LE: _le,
    ops.EQ: _eq,
    ops.FLT: _float_order(ops.FLT),
    ops.FLE: _float_order(ops.FLE),
    ops.FADD: _fadd,
    ops.FMUL: _by_one,
    ops.FDIV: _by_one,
    ops.FNEG: lambda terms, number: number.args[0] if number.op is ops.FNEG else None,
    ops.IS_NAN: lambda terms, number: None if number.range.nan else terms.false,
    ops.FLOOR: _to_integer,
    ops.ROUND: _to_integer,
}
