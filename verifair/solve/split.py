"""Removes nonlinear and opaque operators by trying each value of the small variables under them."""

import itertools

from verifair.ir.passes.linear import normalize
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term, cone, possible_values, variables

_MAX_CASES = 512
_MAX_WORK = 60_000  # terms rebuilt
_PRODUCTS = (ops.MUL, ops.FMUL)
_QUOTIENTS = (ops.FLOORDIV, ops.MOD, ops.FDIV, ops.RATIO)


def is_nonlinear(term: Term) -> bool:
    """Return whether the term is a square root, or multiplies or divides by an unknown."""
    return (term.op in _PRODUCTS + _QUOTIENTS and not term.args[1].is_const) or term.op is ops.FSQRT


def is_hard(term: Term) -> bool:
    """Return whether the term's operator is outside linear arithmetic."""
    return is_nonlinear(term) or term.op.opaque or term.op is ops.BITAND


def split_small_variables(terms: Terms, goal: Term) -> Term:
    """Return an equivalent condition, with a case for each value of the small variables under hard terms."""
    order = cone([goal])
    hard = [term for term in order if is_hard(term)]
    operands = [part for term in hard for part in (term.args[1:] if term.op in _QUOTIENTS else term.args)]
    domains = [(variable, possible_values(variable, _MAX_CASES)) for variable in variables(operands)]
    room = min(_MAX_CASES, _MAX_WORK // len(order))
    chosen = {}
    for variable, values in sorted((pair for pair in domains if pair[1]), key=lambda pair: len(pair[1])):
        # `==` cannot pick out a NaN, or tell the two zeros apart.
        if len(values) <= room and variable.sort is not float:
            chosen[variable] = [terms.const(value) for value in values]
            room //= len(values)
    if not chosen:
        return goal
    cases = []
    for values in itertools.product(*chosen.values()):
        fixed = dict(zip(chosen, values, strict=True))
        case = normalize(terms, terms.rebuild(order, fixed)[goal])
        if case is not terms.false:
            cases.append(terms.and_(*(terms.eq(variable, value) for variable, value in fixed.items()), case))
    return terms.or_(*cases)
