"""Generated term graphs. Each pass and each encoding must agree with the operators' definitions."""

import math
import sys

import numpy as np

from verifair.ir.passes.enclosure import enclose_all, is_enclosable
from verifair.ir.passes.evaluate import Evaluator
from verifair.ir.passes.linear import normalize
from verifair.ir.passes.vectorized import column, evaluate_columns
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import cone, show
from verifair.runtime.deadline import Deadline
from verifair.solve.smt.bits import bit_precise_query
from verifair.solve.smt.reals import arithmetic_query
from verifair.solve.split import split_small_variables

LARGEST = sys.float_info.max
VALUES = {
    bool: [False, True],
    int: [0, 1, -1, 2, -2, 3, 7, -7, 100, 2**53 + 1, -(2**62), 2**63, 10**30, 2**1024],
    float: [
        0.0,
        -0.0,
        1.0,
        -1.0,
        0.1,
        0.5,
        1.5,
        -2.5,
        3.0,
        0.7,
        1e16,
        2.0**53,
        5e-324,
        1e-300,
        1e300,
        -LARGEST,
    ],
    str: ["a", "b", "c"],
}
SPECIAL = [math.inf, -math.inf, math.nan]
SIGNATURES = [
    *((op, op.takes) for op in vars(ops).values() if isinstance(op, ops.Op) and op.takes),
    *((ops.ITE, (bool, sort, sort)) for sort in (bool, int, int, float, str)),
    *((ops.EQ, (sort, sort)) for sort in VALUES),
    *[(ops.ADD, (int, int))] * 3,
    (ops.ADD, (int, int, int)),
]
ROWS = 6


class Graph:
    """Random terms, each with its value on a few inputs as the definitions alone give it."""

    def __init__(self, random, size):
        self.random, self.terms = random, Terms()
        self.columns, self.nodes, self.steps = {}, [], []
        for sort in (bool, int, int, int, float, float, float, str):
            self._variable(sort)
        for _ in range(size):
            op, sorts = random.choice(SIGNATURES)
            arguments = [self._pick(sort) for sort in sorts]
            values = [op.meaning(*row) for row in zip(*(values for _, values in arguments), strict=True)]
            self.steps.append((op.name, values))
            self.nodes.append((self.terms.apply(op, *(term for term, _ in arguments)), values))

    def _variable(self, sort):
        random = self.random
        values = random.choices(VALUES[sort][: random.choice([8, 20])], k=ROWS)
        domain = Range()
        if sort is float:
            wild = random.random() < 0.25
            values = [random.choice([value, *SPECIAL]) for value in values] if wild else values
            domain = Range(nan=True) if wild else Range(min(values), max(values))
        elif sort is int:
            domain = Range(
                random.choice([min(values)] * 3 + [-math.inf]),
                random.choice([max(values) + 1] * 3 + [math.inf]),
            )
        elif sort is str and random.random() < 0.5:
            domain = Range(choices=tuple(sorted({*values, "a", "b"})))
        variable = self.terms.variable(f"v{len(self.nodes)}", sort, domain)
        self.columns[variable] = values
        self.nodes.append((variable, values))

    def _pick(self, sort):
        if self.random.random() < 0.3:
            value = self.random.choice(VALUES[sort] + SPECIAL * (sort is float))
            return self.terms.const(value), [value] * ROWS
        fitting = [node for node in self.nodes if node[0].sort is sort]
        return self.random.choice(fitting + fitting[-2:] * 3)

    def row(self, index):
        return {variable: values[index] for variable, values in self.columns.items()}

    def equals(self, term, value):
        return self.terms.apply(ops.IS_NAN, term) if value != value else self.terms.eq(term, value)


ENCODINGS = {
    "linear": lambda goal: arithmetic_query(goal, False, Deadline()),
    "nonlinear": lambda goal: arithmetic_query(goal, True, Deadline()),
    "bits": lambda goal: bit_precise_query(goal, Deadline()),
    "bits on z3": lambda goal: bit_precise_query(goal, Deadline(), use_z3=True),
}


def graph_of(case, size):
    graph = Graph(case.random, size)
    case.asks(graph.steps, list(graph.columns.values()))
    return graph


def simplifying(case, size=20):
    graph = graph_of(case, size)
    evaluate, order = Evaluator(term for term, _ in graph.nodes), cone(term for term, _ in graph.nodes)
    for index in range(ROWS):
        known = evaluate(graph.row(index))
        for term, values in graph.nodes:
            assert repr(known[term]) == repr(values[index]), show(term)
        for term in order:
            value, (lo, hi, nan, choices) = known[term], term.range
            assert term.sort is str or (nan if value != value else lo <= value <= hi), show(term)
            assert choices is None or repr(value) in map(repr, choices)
    return "equal"


def vectorizing(case, size=12):
    graph = graph_of(case, size)
    columns = {variable: column(values, variable.sort) for variable, values in graph.columns.items()}
    for term, values in graph.nodes:
        found = evaluate_columns(term, columns, Deadline()).tolist()
        assert repr(found * (ROWS // len(found))) == repr(values), show(term)
    return "equal"


def enclosing(case, size=20):
    graph, ending = graph_of(case, size), None
    for term, values in graph.nodes:
        order = cone([term])
        variables = [each for each in order if each.op is ops.VAR]
        if variables and term.args and all(each.sort is not str and is_enclosable(each) for each in order):
            # Each box reaches from one row to the next, and the last spans all of them.
            rows = np.array([graph.columns[variable] for variable in variables], float)
            lo, hi = (
                np.c_[end(rows, np.roll(rows, 1, 1)), end.reduce(rows, 1)] for end in (np.minimum, np.maximum)
            )
            found, ending = enclose_all(order, variables, lo, hi), "enclosed"
            assert (found.lo <= [*values, min(values)]).all(), show(term)
            assert (found.hi >= [*values, max(values)]).all(), show(term)
    return ending


def rewriting(case, size=20, rewrite=None):
    graph, ending = graph_of(case, size), None
    rewrite = rewrite or case.random.choice([normalize, split_small_variables])
    for term, values in graph.nodes:
        if term.sort is bool and term.args:
            rewritten, ending = rewrite(graph.terms, term), "equal"
            evaluate = Evaluator([rewritten])
            assert [evaluate(graph.row(index))[rewritten] for index in range(ROWS)] == values, show(term)
    return ending


def encoding(case, name=None):
    """If an encoding excluded a real execution, `unsat` would be a false proof."""
    graph = graph_of(case, 10)
    name = name or case.random.choices(list(ENCODINGS), [10, 10, 3, 1])[0]
    goal = graph.terms.and_(*(graph.equals(term, values[0]) for term, values in graph.nodes))
    reply = case.solver.solve(ENCODINGS[name](goal), 0.5, 0)
    assert reply.status in ("sat", "unknown"), (name, reply, graph.row(0), show(goal))
    return "admitted" if reply.status == "sat" else "unknown"
