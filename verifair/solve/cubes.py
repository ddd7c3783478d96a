"""Splits a condition by what the models in it must output, and turns that into bounds on their scores.

For example, `predict(a) != predict(b)` has two cubes: `a` scores above zero and `b` below, or the reverse.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from verifair.ir.models.output import Disjunction, Output
from verifair.ir.terms import ops
from verifair.ir.terms.arrays import Floats
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term, cone, models_in
from verifair.solve.gaps import Band, Gap, bands_for, gap_of_outputs, gaps_among

_MAX_CUBES = 400


class ModelCall(NamedTuple):
    """One call of a model. All its outputs follow from the same scores."""

    scorer: Any  # an `Ensemble`, a `Network` or a `Composition`, by the family that the caller split on
    args: tuple[Term, ...]

    @property
    def error(self) -> float:
        """How far the library's scores may be from the exact ones, over the ranges of the arguments."""
        return float(self.scorer.error([argument.range for argument in self.args]))


class Inequality(NamedTuple):
    """A `ScoreInequality` on the exact scores of one call or two, with their rounding error allowed for."""

    parts: tuple[tuple[ModelCall, Floats], ...]  # with the weights of their scores
    needed: float
    enough: float


class Fact(NamedTuple):
    """A condition on the outputs of models, with what it implies for their scores.

    Where `literal` holds, so do all the inequalities of at least one of the `options`. `monotone` says that
    the outputs move one way with each score.
    """

    literal: Term
    options: list[list[Inequality]]
    monotone: bool

    @property
    def is_tight(self) -> bool:
        """Whether one set of inequalities is equivalent to the literal, except within rounding."""
        only = self.options[0] if len(self.options) == 1 else []
        return bool(only) and all(inequality.enough < math.inf for inequality in only)


class Cube(NamedTuple):
    """One case of a condition: all the facts hold, and so does `rest`."""

    facts: tuple[Fact, ...]
    rest: Term


def output_of(term: Term) -> Output:
    """Return how a term, which must be an output of a model, follows from the scores."""
    assert term.op.model is not None
    return term.op.model


def call_of(term: Term) -> ModelCall:
    """Return the call of which a term is an output."""
    return ModelCall(output_of(term).scorer, term.args)


def is_output(term: Term, family: type) -> bool:
    """Return whether the term is itself an output of a model of this family, such as `Ensemble`."""
    return term.op.model is not None and isinstance(term.op.model.scorer, family)


def reads_model(root: Term, family: type) -> bool:
    """Return whether the term reads an output of a model of this family."""
    return any(is_output(term, family) for term in models_in(root))


def has_opaque_features(root: Term) -> bool:
    """Return whether a model is given a feature that the solvers only bound, such as a projection."""
    given = [argument for term in models_in(root) if output_of(term).scorer for argument in term.args]
    return any(
        term.op.opaque and not (term.op.lookup or (term.op.model and term.op.model.scorer))
        for term in cone(given)
    )


def depends_on_sum_order(root: Term) -> bool:
    """Return whether the term reads a model whose library may add in any order, and so round in any way."""
    return any(output_of(term).depends_on_sum_order for term in models_in(root))


def split_into_cubes(terms: Terms, goal: Term, family: type) -> list[Cube]:
    """Return disjoint cubes whose union is the goal. Only models of the family are split on."""
    done: list[Cube] = []
    pending = [Cube((), goal)]
    while pending:
        cube = pending.pop()
        if cube.rest is terms.false:
            continue
        order = cone([cube.rest])
        split = _gap_cases(terms, order, family)
        split = split or next((cases for term in order if (cases := list(_cases(terms, term, family)))), [])
        if not split or len(done) + len(pending) + len(split) > _MAX_CUBES:
            done.append(cube)
            continue
        for fact, values in split:
            constants = {atom: terms.const(value) for atom, value in values.items()}
            pending.append(Cube((*cube.facts, fact), terms.rebuild(order, constants)[cube.rest]))
    return done


def must_differ(terms: Terms, condition: Term, one: ModelCall, other: ModelCall) -> bool:
    """Return whether the condition is false wherever the two calls give the same outputs."""
    order = cone([condition])
    alike = {t: terms.apply(t.op, *one.args) for t in order if t.op.model and call_of(t) == other}
    return not split_into_cubes(terms, terms.rebuild(order, alike)[condition], type(one.scorer))


def comparison_fact(literal: Term, output: Term, cutoff: float, sign: int) -> Fact:
    """Return the fact that an output is above `cutoff`, or below it if `sign` is -1."""
    return _score_fact(literal, output, output_of(output).conditions_beyond(cutoff, sign))


def _cases(terms: Terms, term: Term, family: type) -> Iterator[tuple[Fact, dict[Term, Any]]]:
    """Yield the cases of a term that is a class or compares an output. Any other term has none.

    Each case is a fact, with the values that some terms have where it holds.
    """
    if is_output(term, family) and term.sort is int:
        for chosen in range(term.range.hi + 1):
            options = output_of(term).conditions_for_class(chosen)
            yield _score_fact(terms.eq(term, chosen), term, options), {term: chosen}
    if term.op not in (ops.FLE, ops.EQ) or term.args[0].sort is not float:
        return
    left, right = term.args
    if not (left.op is right.op or left.is_const or right.is_const):
        return
    if not any(is_output(side, family) for side in term.args) or left.range.nan or right.range.nan:
        return
    if term.op is not ops.EQ and (left.is_const or right.is_const):
        yield _order_fact(term, left, right), {term: True}
        yield _order_fact(terms.not_(term), right, left), {term: False}
        return
    same = terms.eq(left, right)
    up = terms.apply(ops.FLE, left, right)
    down = terms.apply(ops.FLE, right, left)
    for fact, truths in (
        (Fact(same, [[]], False), (True, True, True)),
        (_order_fact(terms.not_(down), left, right), (False, True, False)),
        (_order_fact(terms.not_(up), right, left), (False, False, True)),
    ):
        if fact.literal is not terms.false:
            values = zip((same, up, down), truths, strict=True)
            yield fact, {atom: truth for atom, truth in values if atom.args}


def _gap_cases(terms: Terms, order: list[Term], family: type) -> list[tuple[Fact, dict[Term, Any]]]:
    """Return the cases of the first condition that two numbers are far apart, if both come from one model.

    Either one leads by that much, or neither does. A lead has a case for each band of the lower output.
    """
    for literal, mirrored, (high, low, least) in gaps_among(terms, order):
        gaps = [gap_of_outputs(Gap(*sides, least)) for sides in ((high, low), (low, high))]
        if None in gaps or not all(is_output(gap.high, family) for gap in gaps if gap):
            continue
        neither = {atom: False for atom in (literal, mirrored) if atom.args}
        cases = [(Fact(terms.not_(terms.or_(literal, mirrored)), [[]], False), neither)]
        for leads, gap, (ahead, behind) in zip(
            (literal, mirrored), gaps, ((high, low), (low, high)), strict=True
        ):
            assert gap is not None
            at_most = ops.FLE if ahead.sort is float else ops.LE
            known = neither | {leads: True, terms.eq(ahead, behind): False}
            known |= {terms.apply(at_most, ahead, behind): False, terms.apply(at_most, behind, ahead): True}
            known = {atom: truth for atom, truth in known.items() if atom.args}
            for band in bands_for(output_of(gap.low), gap) if leads.args else ():
                cases.append((_gap_fact(terms, leads, gap, band, is_bare=gap[:2] == (ahead, behind)), known))
        return cases
    return []


def _gap_fact(terms: Terms, literal: Term, gap: Gap, band: Band, is_bare: bool) -> Fact:
    """Return the fact that the literal holds, which needs the gap, and that the lower output is in the band.

    `is_bare` says that the literal asks for nothing but the gap.
    """
    output, high, low = output_of(gap.high), call_of(gap.high), call_of(gap.low)
    sides: list[Inequality] = []
    for term, cutoff, sign in ((gap.low, band.start, 1), (gap.low, band.end, -1)):
        if math.isfinite(cutoff):
            reaches = terms.apply(ops.FLE, terms.const(cutoff), term)
            literal = terms.and_(literal, reaches if sign > 0 else terms.not_(reaches))
            options = comparison_fact(literal, term, cutoff, sign).options
            sides += options[0] if len(options) == 1 else []
    needed = output.score_gap(gap.least, *band)
    if output.link == "softmax":  # log odds cannot rise by more than the lead over some rival does
        rivals = (rival for rival in range(len(output.unit())) if rival != output.index)
        directions = [output.unit() - output.unit(rival) for rival in rivals]
    else:
        directions = [output.unit() * math.copysign(1, output.factor)]
    if output.is_monotone:  # a higher output needs a higher score
        needed = max(needed, 0.0)
    if needed == -math.inf:
        return Fact(literal, [sides], False)
    options = []
    for weights in directions:
        error = (high.error + low.error) * abs(weights).sum()
        enough = needed + 2 * error if is_bare and output.link == "identity" else math.inf
        options.append([Inequality(((high, weights), (low, -weights)), needed - error, enough), *sides])
    return Fact(literal, options, output.is_monotone)


def _order_fact(literal: Term, low: Term, high: Term) -> Fact:
    """Return the fact that `low` is below `high`.

    Between two outputs the literal must be strict, since a link can round two different scores alike.
    """
    if low.is_const:
        return comparison_fact(literal, high, low.value, 1)
    if high.is_const:
        return comparison_fact(literal, low, high.value, -1)
    output = output_of(low)
    if not output.is_monotone:
        return Fact(literal, [[]], False)
    weights, error = output.unit() * math.copysign(1, output.factor), call_of(low).error + call_of(high).error
    parts = (call_of(high), weights), (call_of(low), -weights)
    return Fact(
        literal, [[Inequality(parts, -error, error if output.link == "identity" else math.inf)]], True
    )


def _score_fact(literal: Term, term: Term, options: Disjunction) -> Fact:
    """Return a fact on the exact scores, from inequalities on the library's scores."""
    call = call_of(term)
    error = call.error
    inequalities = [
        [
            Inequality(((call, weights),), needed - slack, enough + slack)
            for weights, needed, enough in sides
            for slack in [error * abs(weights).sum()]
        ]
        for sides in options
    ]
    return Fact(literal, inequalities, output_of(term).is_monotone)
