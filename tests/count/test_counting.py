"""Each way of counting against brute force or a known distribution, and the coverage of the intervals."""

import itertools
import math
import os
from collections import Counter as Tally
from fractions import Fraction
from random import Random
from statistics import NormalDist

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinds import endings
from kinds.counting import Event, by_boxes, by_convolution, by_structure
from verifair.count import cnf, native
from verifair.count.boxes import BoxSplitter
from verifair.count.probability import EventCounter
from verifair.count.sampling import Sampler, binomial_bounds
from verifair.count.structure import StructuralCounter
from verifair.ir.program.distributions import Histogram, Normal, uniform
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import show
from verifair.runtime.deadline import Deadline
from verifair.solve.decide import Decider
from verifair.solve.smt.process import SolverProcess


@pytest.mark.slow
def test_the_structural_count_is_exact():
    assert endings(by_structure, range(150), enumerates=True) == {"exact": 150}


def test_the_structural_count_is_exact_without_enumeration():
    assert endings(by_structure, range(100), enumerates=False) == {"exact": 100}


@pytest.mark.parametrize("last", [359, 360, 363])
def test_a_variable_read_through_quotients(last):
    """Skipping values is right only where the divisors' common step also divides the range."""
    terms = Terms()
    rank = terms.variable("rank", int, Range(0, last))
    total = terms.add(*(terms.apply(ops.FLOORDIV, rank, terms.const(step)) for step in (12, 20)))
    truth = Fraction(sum(value // 12 + value // 20 <= 30 for value in range(last + 1)), last + 1)
    bounds = StructuralCounter(terms, {}).probability(terms.le(total, 30), 1e10)
    assert bounds.is_exact and bounds.lo == truth


@pytest.mark.parametrize("remainder", [0, 1])
def test_an_event_that_sampling_never_meets_is_zero_only_if_it_is_impossible(solver, remainder):
    terms, size = Terms(), 2**24
    x, y = (terms.variable(name, int, Range(0, size - 1)) for name in "xy")
    # A product of 1 needs both factors to be 1, which makes their sum even and not odd.
    parity = terms.eq(terms.apply(ops.MOD, terms.add(x, y), terms.const(2)), remainder)
    event = terms.and_(terms.eq(terms.mul(x, y), 1), parity)
    probability = EventCounter(Decider(terms, solver), {}, "auto", 0.01).probability(event)
    while not probability.is_final:
        probability.refine()
    assert probability.bounds.is_exact and probability.bounds.lo == Fraction(1 - remainder, size**2)


@pytest.mark.slow
def test_the_count_by_convolution_is_exact():
    assert endings(by_convolution, range(200))["exact"] > 100


def test_boxes_hold_the_truth_at_every_step_and_close_in_on_it():
    assert endings(by_boxes, range(150))["enclosed"] > 75


@pytest.mark.slow
@pytest.mark.parametrize("risk", [None, 0.01], ids=["Ganak", "ApproxMC"])
def test_model_counters_on_events(solver, monkeypatch, risk):
    if risk is None and not cnf.has_ganak():
        pytest.skip("pyganak has no wheel for this platform")
    monkeypatch.setattr(cnf, "FEW_MODELS", 4)
    methods = Tally()

    for event in (Event(Random(seed)) for seed in range(30)):
        if bounds := cnf.model_count(solver, event.term, risk, 0, 1, Deadline()):
            assert bounds.lo <= event.truth <= bounds.hi and (risk or not bounds.width), show(event.term)
            assert bounds.is_exact == (bounds.methods == {"SAT enumeration"})
            methods.update(bounds.methods)

    assert methods["ApproxMC" if risk else "Ganak"] >= 5 and methods["SAT enumeration"]


@pytest.mark.slow
@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
def test_the_counter_wrappers_on_formulas(random):
    """Few clauses leave inputs that do not matter, which some releases of pyapproxmc miscount."""
    size = random.randint(2, 9)
    clauses = [
        [
            variable * random.choice([1, -1])
            for variable in random.sample(range(1, size + 1), random.randint(1, 2))
        ]
        for _ in range(random.randint(1, 6))
    ]
    inputs = random.sample(range(1, size + 1), random.randint(1, size))
    rows = (dict(enumerate(row, 1)) for row in itertools.product([False, True], repeat=size))
    models = [row for row in rows if all(any(row[abs(x)] == (x > 0) for x in clause) for clause in clauses)]
    truth = len({tuple(row[variable] for variable in inputs) for row in models})
    formula = native.Formula(clauses, inputs, size)
    assert native.count_by_enumeration(formula, 32) == (truth if truth <= 32 else None)
    assert len(list(native._by_z3(formula))) == truth
    if truth > 1:
        assert (truth + 1) / 1.5 <= native.approxmc(formula, 0.5, 1e-3, 1) + 1 <= (truth + 1) * 1.5
    if truth and cnf.has_ganak():
        assert native.ganak(formula) == truth


def test_a_counter_that_cannot_be_loaded_is_named(tmp_path, monkeypatch):
    (tmp_path / "pycryptosat.py").write_text("raise ImportError('undefined symbol: cadical')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    terms = Terms()
    with SolverProcess() as solver:
        counter = EventCounter(Decider(terms, solver), {}, "approxmc", 0.01)
        probability = counter.probability(terms.le(terms.variable("x", int, Range(1, 1000)), 300))
        probability.refine()
    (warning,) = counter.warnings
    assert warning.code == "solver-failed" and "undefined symbol: cadical" in warning
    assert probability.bounds.width == 1


def _continuous(name):
    """An event on continuous draws, their distributions, and its probability from a formula."""
    terms, normal = Terms(), NormalDist()
    distributions = {
        "x": Normal(10.0, 2.0),
        "y": Normal(-1.0, 3.0),
        "u": uniform(0.0, 1.0),
        "v": uniform(0.0, 1.0),
    }
    distributions["s"] = Histogram(((0.0, 1.0, 0.25), (2.0, 4.0, 0.75)))
    x, y, u, v, s = drawn = [
        terms.variable(key, float, Range(*distribution.ends)) for key, distribution in distributions.items()
    ]

    def below(term, cutoff):
        return terms.apply(ops.FLT, term, terms.const(cutoff))

    form = terms.apply(ops.FADD, terms.apply(ops.FMUL, x, terms.const(2.0)), terms.apply(ops.FNEG, y))
    events = {
        "box": (terms.and_(below(x, 11.0), terms.not_(below(s, 2.5))), normal.cdf(0.5) * 0.5625),
        "slab": (terms.and_(below(form, 26.0), terms.not_(below(form, 21.0))), normal.cdf(1) - 0.5),
        "mirrored": (
            terms.or_(below(form, 16.0), below(terms.apply(ops.FNEG, form), -31.0)),
            normal.cdf(-1) + normal.cdf(-2),
        ),
        "product": (below(terms.apply(ops.FMUL, u, v), 0.5), 0.5 + 0.5 * math.log(2)),
        "quotient": (below(terms.apply(ops.FDIV, u, v), 0.4), 0.2),
        "quadrant": (terms.and_(below(terms.apply(ops.FADD, u, v), 1.0), below(u, 0.5)), 0.375),
    }
    return terms, dict(zip(drawn, distributions.values(), strict=True)), *events[name]


@pytest.mark.parametrize("name", ["box", "slab", "mirrored", "product", "quotient", "quadrant"])
def test_continuous_events(solver, name):
    terms, distributions, event, truth = _continuous(name)
    boxes = BoxSplitter(event, distributions, Deadline())
    boxes.refine(30)
    probability = EventCounter(Decider(terms, solver), distributions, "auto", 0.01).probability(event)
    probability.refine()
    sampled = Sampler(event, distributions, 1e-6, [0], Deadline()).look()
    for bounds, width in ((boxes.bounds, 0.02), (probability.bounds, 1), (sampled, 0.05)):
        assert bounds.lo <= truth <= bounds.hi < bounds.lo + Fraction(width) and not bounds.is_exact
    assert probability.bounds.sure and (probability.bounds.width < 1e-9) == (
        name in ("box", "slab", "mirrored")
    )


@pytest.mark.parametrize("share", [0.003, 0.3, 0.5])
def test_a_binomial_interval_has_its_stated_coverage(share):
    """By the binomial distribution itself, with no sampling."""
    draws, risk = 300, 0.05
    missing = [k for k in range(draws + 1) if not (b := binomial_bounds(k, draws, risk)).lo <= share <= b.hi]
    assert (
        risk / 10 < sum(math.comb(draws, k) * share**k * (1 - share) ** (draws - k) for k in missing) <= risk
    )


def test_intervals_cover_over_every_look_and_many_seeds():
    terms = Terms()
    event = terms.le(terms.variable("x", int, Range(1, 1000)), 300)
    samplers = [Sampler(event, {}, 0.2, [seed], Deadline()) for seed in range(400)]
    missed = sum(
        any(not b.lo <= 0.3 <= b.hi for b in [sampler.look() for _ in range(4)]) for sampler in samplers
    )
    assert 0 < missed <= 0.2 * len(samplers)


def test_a_box_too_small_for_a_double_is_not_nothing():
    terms = Terms()
    draws = [terms.variable(f"x{n}", int, Range(0, 10**14)) for n in range(25)]
    boxes = BoxSplitter(terms.and_(*(terms.le(draw, 0) for draw in draws)), {}, Deadline())
    boxes.refine(2000)
    assert boxes.is_finished and boxes.bounds.lo <= Fraction(1, (10**14 + 1) ** 25) <= boxes.bounds.hi
