"""Random terms, whose values the checker of interval certificates must enclose."""

import math

import numpy as np

from verifair.certificates import intervals
from verifair.ir.passes.evaluate import Evaluator
from verifair.ir.terms import curves, ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import cone, show
from verifair.runtime.deadline import Deadline
from verifair.solve.interval_proofs.claims import ClaimWriter

CURVES = [
    curves.exponential("math.exp", math.exp),
    curves.logarithm("math.log", math.log),
    curves.power_curve("pow", pow, -1.5),
    curves.power_curve("pow", pow, 0.3),
    curves.exponential_with_base("pow", pow, 0.9),
    curves.rounding(1),
]


def no_limit():
    pass


def share_enclosed(term, generator, count):
    """Assert that the bounds hold the term's value at a point of each box. Return the share that is tight."""
    writer = ClaimWriter(term)
    ends = np.array(writer.box, float).reshape(-1, 3)
    point = generator.uniform(ends[:, :1], ends[:, 1:2], (len(ends), count))
    widths = generator.random((2, *point.shape)) ** 3 * (ends[:, 1:2] - ends[:, :1]) * (np.arange(count) % 2)
    boxes = np.clip([point - widths[0], point, point + widths[1]], ends[:, :1], ends[:, 1:2])
    lo, point, hi = np.where(ends[:, 2:] > 0, np.rint(boxes), boxes)
    low, high = intervals.IntervalProgram(writer.claim()).bounds(lo, hi, no_limit)
    evaluate, nullable = Evaluator([term]), [each for each in writer.variables if each.range.nan]
    for box, values in enumerate(point.T.tolist()):
        person = {each: each.sort(value) for each, value in zip(writer.variables, values, strict=False)}
        person |= {each: math.nan for each, flag in zip(nullable, values[len(person) :], strict=True) if flag}
        value = evaluate(person)[term]
        assert np.isnan(low[box]) or low[box] <= value <= high[box], (term, person)
    return np.mean((high - low <= 0.01 + 0.01 * np.abs(high))[::2])


def random_term(terms, choose):
    known = {
        int: [
            terms.variable("n", int, Range(-9, 9)),
            terms.variable("m", int, Range(0, 2**40)),
            terms.const(3),
        ],
        float: [
            terms.variable("x", float, Range(-4.0, 4.0)),
            terms.variable("y", float, Range(0.0, 1e200, True)),
            terms.const(0.1),
        ],
        bool: [],
    }
    known[bool].append(terms.le(known[int][0], 0))
    plain = [op for op in vars(ops).values() if isinstance(op, ops.Op) and op.takes]
    for _ in range(8):
        match choose(["plain"] * 5 + ["curve", "equal", "choice", "sum"]), choose([int, float]):
            case "plain", _:
                op = choose(plain)
                term = terms.apply(op, *(choose(known[sort]) for sort in op.takes))
            case "curve", _:
                term = curves.on_curve(terms, choose(CURVES), choose(known[float]))
            case "equal", sort:
                term = terms.eq(choose(known[sort]), choose(known[sort]))
            case "choice", sort:
                term = terms.ite(choose(known[bool]), choose(known[sort]), choose(known[sort]))
            case _:
                term = terms.apply(ops.ADD, choose(known[int]), choose(known[int]))
        known[term.sort] += [term] * 2
        yield term


def enclosure(case):
    terms = [term for term in random_term(Terms(Deadline()), case.random.choice) if term.args]
    if not terms:
        return None
    term = max(terms, key=lambda each: len(cone([each])))
    case.asks(show(term))
    return "enclosed" if share_enclosed(term, np.random.default_rng(case.seed), 16) else "enclosed (loosely)"
