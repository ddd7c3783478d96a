"""The results of statsmodels, with and without formulas, held to their own `predict`."""

import ast
import itertools
import random

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import verifair
from agreement import assert_verdicts_are_true
from support import slow_except
from trained import people
from verifair.ir.terms.ranges import Range
from verifair_models.libraries.statsmodels.expressions import ExpressionReader

FAMILIES = {
    "ols": lambda y, x: sm.OLS(y, x).fit(),
    "logit": lambda y, x: sm.Logit(y, x).fit(disp=0),
    "probit": lambda y, x: sm.Probit(y, x).fit(disp=0),
    "poisson": lambda y, x: sm.Poisson(y, x).fit(disp=0),
    "binomial": lambda y, x: sm.GLM(y, x, sm.families.Binomial()).fit(),
}
FORMULAS = [
    "age + debt + sex + C(job, Treatment('cook'))",
    "np.log1p(age) + debt + I((age >= 30) * (sex == 'M')) + job",
    "center(age) + I(debt ** 2) + debt + sex:I(age > 25) + sex:job - 1",
    "age * sex + np.where(debt > 0, debt, 0) + C(job, Sum)",
]


def labeled(kind):
    rows, merit = people(kind)
    return rows.assign(y=(merit > 0.5).astype(int))


@pytest.mark.parametrize("name", slow_except(FAMILIES, "probit"))
def test_verdicts_without_a_formula_are_true(name):
    model = FAMILIES[name](labeled("coded").y, sm.add_constant(people("coded")[0]))

    def decide(rows):
        return model.predict(sm.add_constant(rows, has_constant="add")) > 0.4

    assert_verdicts_are_true(model, decide, outcome="result > 0.4")


@pytest.mark.slow
@pytest.mark.parametrize("formula", FORMULAS)
def test_verdicts_with_a_formula_are_true(formula):
    model = smf.logit(f"y ~ {formula}", labeled("text")).fit(disp=0)
    assert_verdicts_are_true(model, lambda rows: model.predict(rows) > 0.5, "text", "result > 0.5")


@pytest.mark.parametrize("term", ["I((age >= 30) * (sex == 'M'))", "I(sex == 'M'):np.maximum(age - 29, 0)"])
def test_a_term_that_is_zero_for_the_young_leaves_them_alike(term):
    rows = labeled("text").assign(debt=lambda rows: rows.debt + 3.5)
    model = smf.ols(f"y ~ np.log(debt) + age + {term}", rows).fit()
    options = {"secret": "sex", "data": rows, "outcome": "result > 0.5"}
    assert verifair.check(model, **options, domain={"age": "18..29", "debt": "0.5..12.0"}).verdict == "proved"
    assert verifair.check(model, **options).verdict == "violated"


def test_a_term_that_is_not_a_number_is_not_proved():
    rows = labeled("coded").assign(debt=lambda rows: rows.debt + 4)
    model = smf.ols("y ~ np.log(debt - sex + 1)", rows).fit()
    domain = {"debt": "-3..-1", "sex": "{0, 1}"}
    assert verifair.check(model, secret="sex", domain=domain, outcome="result > 1e6").verdict == "unknown"


def own_function(values):
    return values * 2


@pytest.mark.slow
@pytest.mark.parametrize("term", ["own_function(age)", "I((age > 30) + (debt > 0))", "bs(age, 4)"])
def test_other_terms_are_only_called(term):
    model = smf.ols(f"y ~ {term} + sex", labeled("text")).fit()
    result = verifair.check(model, secret="sex", data=people("text")[0], outcome="result > 9")
    assert result.reason.code == "only-called" and "in a formula" in result.reason


def test_a_rule_can_call_a_formula():
    model = smf.ols("y ~ debt + I((age >= 30) * sex)", labeled("coded")).fit()

    def rule(age: int, debt: int, sex: int):
        return model.predict(pd.DataFrame([{"sex": sex, "age": age, "debt": debt}])).iloc[0] > 0.5

    domain = {"debt": "-3..8", "sex": "{0, 1}"}
    assert verifair.check(rule, secret="sex", domain=domain | {"age": "18..29"}).verdict == "proved"
    assert verifair.check(rule, secret="sex", domain=domain | {"age": "18..39"}).verdict == "violated"


@pytest.mark.parametrize(
    "code",
    [
        *(
            "a + b",
            "a - b * a",
            "a / b",
            "a ** 2",
            "a ** 3",
            "a ** b",
            "-a ** 0.5",
            "np.abs(a)",
            "np.square(a)",
        ),
        *("a == b", "a != 1", "(a < b) & ~(b >= 1)", "(a <= 0) | (b > 0)", "np.where(a > b, a, -b)"),
        *("np.log(a)", "np.sqrt(a) * np.exp(b)", "np.clip(a, -1, b)", "np.minimum(a, b)", "np.floor(a / 2)"),
    ],
)
def test_bounds_hold_every_value(code):
    state, chance = {"transforms": {}, "eval_env": patsy.EvalEnvironment([{"np": np}])}, random.Random(code)
    reader = ExpressionReader(dict.fromkeys("ab", np.dtype(float)), state)
    bounds, bounded = reader.read(ast.parse(code, mode="eval").body).bounds, 0
    for _ in range(40):
        ends = {name: sorted(chance.choices([-3, -1, -0.5, 0, 0.5, 1, 2, 4], k=2)) for name in "ab"}
        a, b = np.array(list(itertools.product(*(np.linspace(*each, 9) for each in ends.values())))).T
        if (found := bounds({name: Range(*each) for name, each in ends.items()})).bounded:
            with np.errstate(all="ignore"):
                values = eval(code, {"np": np, "a": a, "b": b})
            assert ((found.lo <= values) & (values <= found.hi)).all(), ends
            bounded += 1
    assert bounded


def test_a_ridge_fit_takes_its_columns_by_name():
    rows, merit = people("coded")
    results = sm.OLS(merit, sm.add_constant(rows)).fit_regularized(alpha=0.01, L1_wt=0)
    effect = verifair.check(results, secret="sex", data=rows[list(rows)[::-1]], tolerance=0.5).witness.size
    assert effect == pytest.approx(results.params[3])


def test_a_column_that_never_varied_is_not_filled_with_ones():
    rows, merit = people("coded")
    rows = rows.assign(year=2020)
    results = sm.OLS(merit, rows.to_numpy(float)).fit()
    found = verifair.measure(results, secret="sex", data=rows, outcome="result > 0.5")
    passes = results.predict(rows.to_numpy(float)) > 0.5
    assert [group.rate.value for group in found.groups] == [passes[rows.sex == n].mean() for n in (0, 1)]
