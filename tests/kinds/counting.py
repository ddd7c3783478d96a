"""Generated events on a few small integers. Each way of counting is held to brute force."""

import itertools
from fractions import Fraction

from verifair.count.boxes import BoxSplitter, can_enclose
from verifair.count.structure import StructuralCounter
from verifair.count.sums import SumCounter
from verifair.count.support import Supports
from verifair.ir.passes.evaluate import Predicate
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import cone, show
from verifair.runtime.deadline import Deadline

INTEGER_OPS = [ops.ADD] * 4 + [ops.MUL, ops.FLOORDIV, ops.MOD]


class Event:
    """A random condition on four small integers, with its probability by brute force."""

    def __init__(self, random):
        self.random, self.terms = random, Terms()
        ends = [(-4, 5), (0, 6), (3, 7), (0, 2)]
        self.inputs = [self.terms.variable(f"v{n}", int, Range(*pair)) for n, pair in enumerate(ends)]
        self.term = self.terms.true
        while self.term.is_const:
            self.term = self.condition(3)
        read = [each for each in cone([self.term]) if each in self.inputs]
        points = list(itertools.product(*(range(each.range.lo, each.range.hi + 1) for each in read)))
        predicate = Predicate(self.term)
        met = sum(predicate.holds(dict(zip(read, point, strict=True))) for point in points)
        self.truth = Fraction(met, len(points))

    def number(self, depth):
        random, terms, kind = self.random, self.terms, self.random.random()
        if depth == 0:
            return terms.mul(random.choice(self.inputs), random.choice([1, 1, 2, -3]))
        if kind < 0.2:
            return terms.ite(
                self.condition(depth - 1), self.number(depth - 1), terms.const(random.randint(-3, 9))
            )
        if kind < 0.3:
            return terms.apply(random.choice([ops.FLOOR, ops.ROUND]), self.real(depth - 1))
        right = terms.const(random.randint(-3, 5)) if random.random() < 0.3 else self.number(depth - 1)
        return terms.apply(random.choice(INTEGER_OPS), self.number(depth - 1), right)

    def real(self, depth):
        terms, left = self.terms, self.terms.apply(ops.TO_FLOAT, self.number(depth))
        op = self.random.choice([ops.FADD, ops.FMUL, ops.FDIV, ops.FABS, ops.FNEG, ops.FSQRT])
        right = self.random.choice(
            [terms.const(0.3), terms.const(-2.5), terms.apply(ops.TO_FLOAT, self.number(0))]
        )
        return terms.apply(op, *[left, right][: len(op.takes)])

    def condition(self, depth):
        random, terms, kind = self.random, self.terms, self.random.random()
        if depth and kind < 0.45:
            parts = self.condition(depth - 1), terms.not_(self.condition(depth - 1))
            return terms.apply(random.choice([ops.AND, ops.OR, ops.EQ]), *parts)
        if kind < 0.55:
            sides = random.sample([self.real(0), terms.const(random.choice([0.9, 2.0]))], 2)
            return terms.apply(random.choice([ops.FLT, ops.FLE]), *sides)
        right = terms.const(random.randint(-2, 8)) if random.random() < 0.7 else self.number(0)
        return terms.apply(
            random.choice([ops.LE, ops.LE, ops.EQ]), self.number(random.randint(0, depth)), right
        )


def assert_exact(bounds, event):
    assert bounds.is_exact and bounds.lo == event.truth, show(event.term)


def event_of(case):
    event = Event(case.random)
    case.asks(show(event.term))
    return event


def by_structure(case, enumerates=None):
    event = event_of(case)
    if not (case.random.random() < 0.5 if enumerates is None else enumerates):
        case.patch.setattr("verifair.count.structure._CHEAP", 0)
        case.patch.setattr("verifair.count.structure._FEW_CELLS", case.random.choice([2, 16]))
    assert_exact(StructuralCounter(event.terms, {}).probability(event.term, 1e12), event)
    return "exact"


def by_convolution(case):
    event = event_of(case)
    sums = SumCounter(event.terms, {}, Supports())
    if not (plan := sums.plan(event.term)) or plan.cost >= 1e8:
        return None
    assert_exact(sums.probability(plan), event)
    return "exact"


def by_boxes(case):
    event = event_of(case)
    if not can_enclose(event.term):
        return None
    boxes = BoxSplitter(event.term, {}, Deadline())
    while not boxes.is_finished:
        assert boxes.bounds.lo <= event.truth <= boxes.bounds.hi
        boxes.refine(1)
    assert boxes.bounds.lo <= event.truth <= boxes.bounds.hi < boxes.bounds.lo + 1e-8
    return "enclosed"


def by_a_counter(case):
    return case.random.choice([by_structure, by_structure, by_convolution, by_boxes])(case)
