"""The closed form for an event that compares one linear form of Gaussian draws with constants."""

import itertools
import math
from fractions import Fraction
from typing import NamedTuple

from verifair.ir.program.distributions import Distributions, Normal
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term, cone
from verifair.results.bounds import Bounds, exactly
from verifair.semantics.binding import substitute

_STANDARD = Normal(0.0, 1.0)
_ROUNDING = 2.0**-50  # several times the relative error of one operation, to cover this module's own too


class _Affine(NamedTuple):
    """A linear form. Its term is within `error` of `mean` plus the weighted sum of standard normal draws."""

    weights: dict[Term, float]
    mean: float
    error: float


def gaussian_probability(terms: Terms, event: Term, distributions: Distributions) -> Bounds | None:
    """Return the event's probability to within rounding, or None if the event is not of this form."""
    forms: dict[Term, _Affine] = {}
    tests: dict[Term, _Affine] = {}  # each holds where its form is below zero
    for term in cone([event]):
        if term.op in (ops.FLE, ops.FLT):
            tests[term] = _combine(forms[term.args[0]], forms[term.args[1]], -1.0, 0.0)
        elif term.sort is float and term.range.finite and (form := _affine(term, forms, distributions)):
            forms[term] = form
        elif term.op not in (ops.NOT, ops.AND, ops.OR):
            return None
    cuts = _along_one_direction(tests)
    if cuts is None:
        return None
    edges = [-math.inf, *sorted(place for place, _, _ in cuts.values()), math.inf]
    share = 0.0
    for low, high in itertools.pairwise(edges):
        truths = {test: terms.const((high <= place) == rises) for test, (place, rises, _) in cuts.items()}
        if low < high and substitute(terms, event, truths).value:
            share += _STANDARD.cdf(high) - _STANDARD.cdf(low)
    # The density of a standard normal is under 1, so a cut that is off by `slack` moves less mass than that.
    error = sum(2 * slack + 4 * _STANDARD.error for _, _, slack in cuts.values())
    return exactly(Fraction(share), "closed form").widened(error)


def _affine(term: Term, forms: dict[Term, _Affine], distributions: Distributions) -> _Affine | None:
    """Return a float term as a linear form, given the forms of its arguments. None if it is not linear."""
    rounding, nothing = term.range.magnitude * _ROUNDING + 1e-300, _Affine({}, 0.0, 0.0)
    if term.is_const:
        return _Affine({}, term.value, rounding)
    if isinstance(distribution := distributions.get(term), Normal):
        return _Affine({term: distribution.deviation}, distribution.mean, rounding)
    if term.op is ops.FADD:
        return _combine(forms[term.args[0]], forms[term.args[1]], 1.0, rounding)
    if term.op is ops.FNEG:
        return _combine(nothing, forms[term.args[0]], -1.0, 0.0)
    if term.op in (ops.FMUL, ops.FDIV) and term.args[1].is_const and (factor := term.args[1].value):
        return _combine(nothing, forms[term.args[0]], factor if term.op is ops.FMUL else 1 / factor, rounding)
    return None


def _combine(left: _Affine, right: _Affine, factor: float, rounding: float) -> _Affine:
    """Return `left + factor * right`, with `rounding` added to its error."""
    weights = {
        v: left.weights.get(v, 0.0) + factor * right.weights.get(v, 0.0) for v in left.weights | right.weights
    }
    return _Affine(
        weights, left.mean + factor * right.mean, left.error + abs(factor) * right.error + rounding
    )


def _along_one_direction(tests: dict[Term, _Affine]) -> dict[Term, tuple[float, bool, float]] | None:
    """Return each test as a cut of one standard normal: its place, whether the form rises, and its error.

    None if the forms of the tests are not all parallel.
    """
    cuts, direction = {}, None
    for test, (weights, mean, error) in tests.items():
        size = math.hypot(*weights.values())
        if not 1e-290 < size < 1e290:
            return None
        unit = {variable: weight / size for variable, weight in weights.items()}
        direction = direction or unit
        rises = sum(weight * direction.get(variable, 0.0) for variable, weight in unit.items()) > 0
        sign = 1 if rises else -1
        tilt = sum(abs(sign * unit.get(v, 0.0) - direction.get(v, 0.0)) for v in unit | direction)
        slack = error / size + 40 * tilt  # no draw is over 40 deviations out
        if not slack < 1e-7:
            return None
        cuts[test] = -sign * mean / size, rises, slack
    return cuts
