"""Generated term graphs. Each pass and each encoding must agree with the operators' definitions."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinds import endings
from kinds.terms import ENCODINGS, SPECIAL, VALUES, enclosing, encoding, rewriting, simplifying, vectorizing
from verifair.ir.passes.evaluate import Evaluator
from verifair.ir.passes.linear import normalize
from verifair.ir.passes.vectorized import column, evaluate_columns
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import show
from verifair.runtime.deadline import Deadline
from verifair.solve.search.exhaustive import enumerate_inputs, enumeration_cost
from verifair.solve.split import split_small_variables


def test_simplifying_keeps_values_and_ranges_hold_them():
    assert endings(simplifying, range(300), size=40) == {"equal": 300}


def test_vectorized_evaluation_is_exact():
    assert endings(vectorizing, range(100), size=30) == {"equal": 100}


@pytest.mark.slow
def test_an_enclosure_holds_every_value_in_its_box():
    assert endings(enclosing, range(400), size=60)["enclosed"] > 300


@pytest.mark.parametrize("rewrite", [normalize, split_small_variables])
def test_rewriting_a_condition_keeps_its_value(rewrite):
    assert endings(rewriting, range(150), size=60, rewrite=rewrite)["equal"] > 140


@settings(max_examples=300)
@given(st.data())
def test_enumeration_covers_every_interval_between_the_constants(data):
    sort = data.draw(st.sampled_from([int, float, str]))
    terms, pool = Terms(), [*VALUES[sort], *{str: ["other"], int: [], float: SPECIAL}[sort]]
    variable = terms.variable("v", sort, Range(nan=sort is float))
    operators = {int: [ops.LE, ops.EQ], float: [ops.FLE, ops.FLT, ops.EQ], str: [ops.EQ]}[sort]
    value, goal = data.draw(st.sampled_from(pool)), terms.true
    for mark in data.draw(st.lists(st.sampled_from(pool), min_size=1, max_size=5)):
        test = terms.apply(
            data.draw(st.sampled_from(operators)), *data.draw(st.permutations([variable, terms.const(mark)]))
        )
        goal = terms.and_(goal, test if Evaluator([test])({variable: value})[test] else terms.not_(test))
    assert enumeration_cost(goal) == math.inf or enumerate_inputs(goal, Deadline()) is not None


@pytest.mark.slow
@pytest.mark.parametrize("name", ENCODINGS)
def test_no_encoding_excludes_a_real_execution(solver, name):
    tally = endings(encoding, range(25 if "z3" in name else 80), solver, name=name)
    assert tally["admitted"] > tally.total() / 3


def test_the_printer_shows_each_operator_once():
    terms = Terms()
    total = terms.add(terms.variable("age", int), 1)
    assert show(terms.mul(total, total)) == "t5: int = add(age, 1)\nt6: int = mul(t5, t5)\nreturn t6"


def test_an_ill_typed_term_is_rejected():
    terms = Terms()
    with pytest.raises(TypeError):
        terms.add(terms.variable("income", float), 1)


@pytest.mark.parametrize(("sort", "values"), [(int, [3, 4, 3, 5, 4]), (float, [0.0, -0.0, 0.0, 1.5])])
def test_an_opaque_operator_on_rows_that_repeat(sort, values):
    terms = Terms()
    number = terms.variable("x", sort, Range(sort(-9), sort(9)))
    text = terms.apply(ops.Op("text", str, repr, (sort,), opaque=True), number)
    found = evaluate_columns(text, {number: column(values, sort)}, Deadline())
    assert found.tolist() == list(map(repr, values))
