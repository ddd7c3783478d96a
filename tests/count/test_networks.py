"""Each bound on an event that reads a network holds the true probability, at every step."""

import itertools
import math

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import verifair
from kinds.networks import assert_holds, check_each_step, shares_of_a_sum, tails_of
from verifair.count.networks import search, tails
from verifair.ir.program.distributions import Histogram, Normal
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import Range
from verifair.runtime.deadline import Exhausted
from verifair.runtime.notes import Reason
from verifair.solve.networks.linear_bounds import Affine

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

VALUES = {"sex": range(2), "age": range(18, 58), "debt": range(6), "job": ["a", "b", "c", "d"]}
DOMAIN = {"sex": "0..1", "age": "18..57", "debt": "0..5"}
EVERYBODY = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))


@pytest.fixture
def checked(monkeypatch):
    return check_each_step(monkeypatch)


def trained(classes, hidden=(8, 6), seed=0):
    """Return a pipeline with a scaler and a one-hot column. With no classes, it is a regression."""
    rows = EVERYBODY.sample(200, random_state=seed)
    merit = np.sin(rows.age / 6) + rows.sex / 2 - rows.debt / 4 + (rows.job == "b")
    columns = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
    kind = MLPClassifier if classes else MLPRegressor
    model = make_pipeline(
        columns, kind(hidden_layer_sizes=hidden, solver="lbfgs", max_iter=20, random_state=seed)
    )
    return model.fit(rows, pd.qcut(merit, classes, labels=False) if classes else merit)


def with_weights(names, *layers):
    """Return a classifier with exactly these weights and biases."""
    model = MLPClassifier([len(bias) for _, bias in layers[:-1]], max_iter=1)
    model.fit(pd.DataFrame(np.eye(len(names)), columns=names), np.arange(len(names)) % 2)
    model.coefs_, model.intercepts_ = (
        [np.array(part, float) for part in parts] for parts in zip(*layers, strict=True)
    )
    return model


@pytest.mark.parametrize(
    "classes, outcome, secret",
    [
        (2, "result == 1", "sex"),
        (3, "result == 1", "sex"),
        pytest.param(4, "result >= 2", "sex", marks=pytest.mark.slow),
        pytest.param(2, "result == 1", "job", marks=pytest.mark.slow),
        pytest.param(0, "result > 0.25", "debt", marks=pytest.mark.slow),
    ],
)
def test_all_figures_of_a_pipeline(classes, outcome, secret, checked):
    model = trained(classes)
    found = verifair.measure(model, secret=secret, domain=DOMAIN, outcome=outcome, method="exact", jobs=2)
    people = EVERYBODY.assign(result=model.predict(EVERYBODY))
    people["wins"] = people.eval(outcome)
    others = [name for name in VALUES if name != secret]
    assert_holds(found.spread, (people.groupby(others).wins.nunique() > 1).mean(), 0.002)
    for group in found.groups:
        assert_holds(group.rate, people.wins[people[secret] == group.secret[secret]].mean(), 0.002)
    assert max(checked) > 0.1  # the early steps were checked too


@pytest.mark.slow
def test_a_category_with_hundreds_of_levels(checked):
    zips = [f"z{number}" for number in range(600)]
    people = pd.DataFrame(itertools.product(range(2), range(8), zips), columns=["sex", "debt", "zip"])
    merit = people.sex - people.debt / 3 + np.tile(np.random.default_rng(0).normal(size=600), 16)
    columns = make_column_transformer((OneHotEncoder(), ["zip"]), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression()).fit(people, merit > 0)
    found = verifair.measure(model, secret="sex", data=people, population="uniform", method="exact")
    women, men = model.predict(people).reshape(2, -1)
    assert_holds(found.spread, (women != men).mean(), 0.002)
    assert checked


POPULATION = """import random

def person():
    sex = random.choices([0, 1], [3, 1])[0]
    job = random.choices(["a", "b", "c", "d"], [1, 2, 3, 4])[0]
    return {"sex": sex, "age": random.randint(18, 50) + 5 * sex, "debt": random.randint(0, 5), "job": job}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"assume": "age + 3 * debt < 50"},
        {"assume": "sex == 1 or age > 30"},
        {"given": "debt > 2"},
        {"secret": ["sex", "job"]},
        {"outcome": "result == 1 and age > 30 or debt == 0"},
        {"population": "city.py:person"},
    ],
    ids=str,
)
def test_conditions_and_populations(options, checked, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "city.py").write_text(POPULATION)
    joblib.dump(trained(2, seed=1), "model.joblib")
    found = verifair.measure(
        "model.joblib", trust=True, domain=DOMAIN, method="exact", **{"secret": "sex"} | options
    )
    assert found.spread.upper - found.spread.lower <= 0.002
    assert checked


@pytest.mark.parametrize(
    "layers",
    [
        # Tenths that cancel in real arithmetic, so that rounding alone decides a whole diagonal
        [([[0, 0], [0.1, 0], [0, 0.3]], [0, 0]), ([[3], [-1]], [0])],
        # A huge bias that is added and taken off again, which wipes out the secret and most of the rest
        [([[0.4, 0], [0.3, 0], [-0.3, 0]], [2.0**53, 2.0**53]), ([[1], [-1]], [0])],
        # A score that is exactly 0 wherever the unit is off
        [([[1], [1], [-1]], [0]), ([[1]], [0])],
    ],
)
def test_where_rounding_decides(layers, checked):
    model, domain = with_weights(["sex", "a", "b"], *layers), {"sex": "0..1", "a": "0..20", "b": "0..20"}
    verifair.measure(model, secret="sex", domain=domain, method="exact")
    assert checked


@pytest.mark.slow
def test_a_flip_far_out_in_a_tail_is_not_rounded_away():
    # One corner in 2**200 flips, and beside 1 the bound on its share is lost in a sum of doubles.
    names = [f"x{place}" for place in range(200)]
    model = with_weights(["sex", *names], ([[1]] * 201, [0]), ([[1]], [-200.5]))
    domain = dict.fromkeys(["sex", *names], "0..1")
    found = verifair.measure(model, secret="sex", domain=domain, method="exact", require="spread <= 0.01")
    assert found.spread.upper >= 2.0**-200


def test_real_inputs_and_a_requirement_that_stops_early():
    # The score is |x| + y - 1 + sex / 10, so a band of height 0.1 flips, but for its two corners.
    layers = ([[0, 0, 0.1], [1, -1, 0], [0, 0, 1]], [0, 0, 0]), ([[1], [1], [1]], [-1])
    model, domain = (
        with_weights(["sex", "x", "y"], *layers),
        {"sex": "0..1", "x": "-1.0..1.0", "y": "0.0..1.0"},
    )
    assert_holds(verifair.measure(model, secret="sex", domain=domain, method="exact").spread, 0.095, 0.002)
    found = verifair.measure(model, secret="sex", domain=domain, method="exact", require="spread <= 0.09")
    assert found.verdict == "fails"


@pytest.mark.slow
def test_tuning_and_a_full_frontier_keep_the_bounds_sure(checked, monkeypatch):
    monkeypatch.setattr(search, "_TRIAL_BOXES", 1)
    monkeypatch.setattr(search, "_HALVINGS", -1000)  # so tuning always seems to pay
    monkeypatch.setattr(search, "_MAX_BYTES", 6000)
    monkeypatch.setattr(search, "_MAX_CHUNK", 8)
    found = verifair.measure(trained(2, (10, 8, 6)), secret="sex", domain=DOMAIN, method="exact")
    assert found.spread.confidence == 1
    assert "short-of-precision" in [warning.code for warning in found.warnings]


@pytest.mark.parametrize("rounds", [0, 1, 6])
def test_a_time_limit_in_mid_round_leaves_a_sure_interval(rounds, checked, monkeypatch):
    halve, left = search.MassQuestion.judge_halves, iter(range(rounds))

    def halve_in_time(*arguments, **keywords):
        if next(left, None) is None:
            raise Exhausted(Reason("timeout", "the time ran out"))
        return halve(*arguments, **keywords)

    monkeypatch.setattr(search.MassQuestion, "judge_halves", halve_in_time)
    model = trained(2)
    found = verifair.measure(model, secret="sex", domain=DOMAIN, method="exact", jobs=2)
    women, men = model.predict(EVERYBODY).reshape(2, -1)
    assert_holds(found.spread, (women != men).mean(), 1 if rounds < 6 else 0.9)
    assert "short-of-precision" in [warning.code for warning in found.warnings]


def test_the_bounds_do_not_depend_on_the_number_of_cores(checked, monkeypatch):
    monkeypatch.setattr(search, "_MAX_CHUNK", 8)
    options = {"secret": "sex", "domain": DOMAIN, "method": "exact", "precision": 0.02}
    one, three = (verifair.measure(trained(2), jobs=jobs, **options).spread for jobs in (1, 3))
    assert one == three and one.lower < one.upper


def test_the_polynomials_cover_their_arcs_with_small_coefficients():
    tables, degree, half = tails._tables(), tails._DEGREE, tails._HALF_TURN
    places = np.arange(-half, half + 1)
    values = (tables.arc @ tables.point.T).real + (0.5 - places / (2 * half) + 1 / (degree + 1))[:, None]
    assert (values >= (places >= places[:, None]) - 1e-5).all()
    assert np.abs(tables.arc).sum(axis=1).max() < 5  # as the allowance for rounding assumes


@pytest.mark.parametrize("count", [2, 3, 4, 17, 32])
def test_the_characteristic_function_of_evenly_spaced_values(count):
    half, reaches = tails._HALF_TURN, np.arange(0, tails._HALF_TURN + 1, 16)
    angles = np.pi / half * np.outer(reaches, np.arange(1, tails._DEGREE + 1))
    truth = np.cos(angles[..., None] * np.linspace(-1, 1, count)).mean(axis=-1)
    assert np.abs(tails._tables().uniform[count * (half + 1) + reaches] - truth).max() < 1e-7


def test_the_share_of_a_sum_of_integers():
    found, truth = shares_of_a_sum(np.random.default_rng(0), [60, 9, 3, 7], 300)
    assert (found >= truth).all()
    assert np.median(found - truth) < 0.06


def test_the_share_of_cells_that_are_one_rounding_apart():
    terms = Terms()
    code = terms.variable("x", int, Range(0, 3))
    table = terms.ite(terms.le(code, 0), terms.const(1.0), terms.const(2.0))
    laws, _ = tails_of(terms, [code], [table], {}, np.zeros((1, 1)), np.full((1, 1), 3.0))
    above = math.nextafter(1.0, 2.0)
    assert laws.share_at_most(Affine(np.array([[1.0], [above]]), np.array([-above]))) >= 0.75


@pytest.mark.parametrize("law", [Normal(1.0, 2.0), Histogram(((-9.0, 0.0, 0.05), (0.0, 9.0, 0.95)))])
def test_the_share_of_an_uneven_draw(law):
    terms, generator = Terms(), np.random.default_rng(0)
    draw = terms.variable("x", float, Range(-9.0, 9.0))
    lo = generator.uniform(-6, 5, 500)
    hi = lo + 4 * generator.random(500) ** 3
    cut, cdf = generator.uniform(lo, hi), np.vectorize(law.cdf)
    laws, _ = tails_of(terms, [draw], [draw], {draw: law}, lo[None], hi[None])
    above = (cdf(hi) - cdf(cut)) / (cdf(hi) - cdf(lo))
    for sign, truth in ((1, above), (-1, 1 - above)):
        found = laws.share_at_most(Affine(np.full((1, 500), float(sign)), -sign * cut))
        assert (found >= truth - 1e-6).all()
        assert np.median(found - truth) < 0.06


@pytest.mark.slow
def test_a_normal_population(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    person = '{"sex": random.randint(0, 1), "x": random.gauss(0, 1), "y": random.gauss(1, 2)}'
    (tmp_path / "city.py").write_text(f"import random\n\ndef person():\n    return {person}\n")
    layers = ([[0.5, -0.5], [1, -1], [1, -1]], [0, 0]), ([[1], [-1]], [0])  # the score is x + y + sex / 2
    joblib.dump(with_weights(["sex", "x", "y"], *layers), "model.joblib")
    found = verifair.measure(
        "model.joblib",
        trust=True,
        secret="sex",
        population="city.py:person",
        method="exact",
        domain={"sex": "0..1", "x": "-99.0..99.0", "y": "-99.0..99.0"},
    )
    assert_holds(found.spread, norm.cdf(1.5 / math.sqrt(5)) - norm.cdf(1 / math.sqrt(5)), 0.002)
