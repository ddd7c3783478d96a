"""Every step of a pipeline, in front of trees and of layers, held to the real `predict` on everybody."""

import functools
import math
import random
from fractions import Fraction

import category_encoders as encoders
import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition, dummy, ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn import feature_selection as select
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline, make_union

import verifair
from pipelines import DENSE, ESTIMATORS, LOG, PIPELINES, bins, on, pipeline
from support import slow_except
from trained import NUMBERS, TEXTS, as_taken, everybody, fit, lightgbm, people, varies, xgboost
from verifair.ir.terms.ranges import Range
from verifair_models.libraries.sklearn import functions
from verifair_models.model.derived import ComputedColumn, numbers_at
from verifair_models.model.user_context import UserContext
from verifair_models.reading.estimators import read_model

_COMPUTED = [
    *("bins-of-a-log", "log", "root", "power", "box-cox", "quantiles", "quantiles-sparse"),
    *("products", "squares", "splines", "union", "frames"),
]
# Bounds on these are too wide to prove much, unless the secret stays out of reach.
_LOOSE = ("components", "neighbors", "splines", "products", "squares")


@pytest.mark.parametrize("name", slow_except(PIPELINES, "woe:tree", "bins:logistic", "power:xgboost"))
def test_verdicts_match_brute_force(name):
    (model, kind), chance = pipeline(name), random.Random(name)
    assert read_model(name, model, UserContext(), None).obstacle is None
    for _ in range(2):
        age, debt = chance.randrange(16, 40), chance.randrange(-4, 8)
        rows, domain = everybody(kind, range(age, age + 2), range(debt, debt + 2), chance.random() < 0.3)
        secret = chance.choice(["sex", "sex", "age"])
        expected = "violated" if varies(rows, model.predict(rows), [secret]).any() else "proved"
        is_hard = name.startswith(_LOOSE) and expected == "proved"
        result = verifair.check(model, secret=secret, domain=domain, timeout=3 if is_hard else 120)
        assert result.verdict == expected or (is_hard and result.verdict == "unknown"), result


@pytest.mark.parametrize(
    "name", slow_except([n for n in PIPELINES if n.endswith(("boost", "tic"))], "frames:logistic")
)
def test_spread_over_the_rows_is_exact(name):
    model, kind = pipeline(name)
    rows = people(kind)[0]
    flips = np.ptp([model.predict(rows.assign(sex=sex)) for sex in rows.sex.unique()], axis=0)
    assert verifair.measure(model, secret="sex", data=rows).spread.exact == Fraction(
        int(flips.sum()), len(rows)
    )


@pytest.mark.parametrize("step", slow_except(_COMPUTED, "log", "squares"))
def test_computed_features_stay_within_their_bounds(step):
    real, kind = pipeline(f"{step}:tree")
    model, chance = read_model(step, real, UserContext(), None), np.random.default_rng(0)
    rows = people(kind)[0][:200].assign(age=chance.uniform(17, 41, 200), debt=chance.uniform(-5, 10, 200))
    computed = [column for column in model.derived if isinstance(column, ComputedColumn)]
    matrix = functools.reduce(lambda table, each: each.transform(table), model.steps[:-1], rows)
    found = numbers_at(matrix, [column.place for column in computed])
    assert computed
    for column, values in zip(computed, found.T, strict=True):
        numeric = [each for each in column.inputs if each.kind == "number"]
        for row in range(0, 200, 10):
            ends = {each: sorted(rows[each.name][row : row + 2]) for each in numeric}
            bounds = column.enclose({each: Range(*own) for each, own in ends.items()})
            assert bounds.spans(values[row]) and bounds.spans(values[row + 1])


_OTHER_ENCODERS = [
    *("BackwardDifference", "BaseN", "Binary", "CatBoost", "Count", "GLMM", "Gray", "Helmert", "JamesStein"),
    *("LeaveOneOut", "MEstimate", "OneHot", "Ordinal", "Polynomial", "Quantile", "Sum", "Target"),
]


@pytest.mark.parametrize("name", slow_except(_OTHER_ENCODERS, "Binary"))
def test_each_encoder_is_exported_as_it_predicts(name):
    model = fit(make_pipeline(getattr(encoders, f"{name}Encoder")(cols=TEXTS), lightgbm()), "gaps")
    rows, domain = everybody("gaps", range(24, 32))
    rows = as_taken(pd.concat([rows, *(rows.assign(job=job) for job in ("pilot", "tailor"))]), "gaps")
    domain["job"] = domain["job"].replace("{", "{'pilot', 'tailor', ", 1)
    exec(verifair.export(model, domain=domain), module := {})
    assert [module["predict"](**row) for row in rows.to_dict("records")] == model.predict(rows).tolist()


def test_an_encoder_that_tells_unseen_values_apart_is_only_called():
    model = fit(make_pipeline(encoders.HashingEncoder(cols=TEXTS, max_process=1), ESTIMATORS["tree"]), "text")
    assert "HashingEncoder" in read_model("model", model, UserContext(), None).obstacle


def _incomes(dtype=float):
    """Return people among whom sex matters only above an income of 500."""
    half = pd.DataFrame({"income": np.random.default_rng(0).uniform(1, 1000, 300)})
    rows = pd.concat([half.assign(sex=0), half.assign(sex=1)], ignore_index=True).astype({"income": dtype})
    return rows, (rows.income > 500) & (rows.sex == 1)


@pytest.mark.parametrize(
    "step",
    slow_except([LOG, pre.PowerTransformer(), pre.QuantileTransformer(n_quantiles=50), bins(10)], LOG),
    ids=lambda step: type(step).__name__,
)
def test_a_proof_reaches_almost_to_where_predict_changes(step):
    model = make_pipeline(on(["income"], step), tree.DecisionTreeClassifier()).fit(*_incomes())
    fair, unfair = 1.0, 900.0
    while (middle := (fair + unfair) / 2) not in (fair, unfair):
        differs = len(set(model.predict(pd.DataFrame({"income": middle, "sex": [0, 1]})))) > 1
        fair, unfair = (fair, middle) if differs else (middle, unfair)
    domain = {"sex": "0..1", "income": "1.0..1000.0"}
    assert verifair.check(model, secret="sex", domain=domain, assume=f"income <= {fair - 1e-3!r}")
    assert verifair.check(model, secret="sex", domain=domain | {"income": f"1.0..{fair - 1e-6!r}"})
    assert not verifair.check(model, secret="sex", domain=domain | {"income": f"1.0..{unfair!r}"})


@pytest.mark.parametrize("estimator", slow_except(["tree", "lightgbm", "logistic"], "lightgbm"))
def test_float32_columns_behind_a_scaler_are_proved(estimator):
    rows, label = _incomes("float32")
    rows = rows.astype({"sex": "int8"})
    model = make_pipeline(pre.StandardScaler(), ESTIMATORS[estimator]).fit(rows, label)
    assert verifair.check(model, secret="sex", data=rows, domain="income=1.0..200.0", outcome="result")
    flips = model.predict(rows.assign(sex=np.int8(0))) != model.predict(rows.assign(sex=np.int8(1)))
    assert verifair.measure(model, secret="sex", data=rows).spread.exact == Fraction(
        int(flips.sum()), len(rows)
    )


@pytest.mark.parametrize(
    "step", [pre.PowerTransformer("box-cox"), LOG], ids=["in-a-step", "in-the-estimator"]
)
def test_where_a_step_fails_is_an_outcome(step):
    rows = _incomes()[0]
    keep = make_column_transformer((step, ["income"]))
    model = make_pipeline(keep, linear_model.LogisticRegression()).fit(rows, rows.income > 500)
    assert verifair.check(model, secret="sex", domain={"sex": "0..1", "income": "-3..1000"})
    for incomes in ("-3..3", "-400.0..400.0"):
        witness = verifair.check(model, secret="income", domain={"income": incomes}).witness
        assert {outcome.raised for outcome in witness.outcomes} == {None, ValueError}


def test_trees_that_take_an_infinity_get_it():
    rows = pd.DataFrame({"x": [0, 1, 5, 9] * 50, "sex": [0] * 100 + [1] * 100})
    steps = on(["x"], pre.FunctionTransformer(np.log)), lightgbm(min_child_samples=2)
    with np.errstate(divide="ignore"):
        model = make_pipeline(*steps).fit(rows, (rows.x == 0) & (rows.sex == 1))
    assert (
        verifair.check(model, secret="sex", domain={"sex": "0..1", "x": "0..9"}).witness.inputs[0]["x"] == 0
    )
    assert verifair.check(model, secret="sex", domain={"sex": "0..1", "x": "1..9"})


def test_bounds_that_are_wrong_are_refused(monkeypatch):
    monkeypatch.setattr(functions, "_product", lambda *given: Range(0.0, 1.0))
    with pytest.raises(verifair.VerifairError, match="what its steps make"):
        read_model("model", pipeline("squares:tree")[0], UserContext(), None)


def _drop_sex(*steps):
    return make_column_transformer((make_pipeline(*steps), ["age", "debt", "job"]))


_UNREAD = neighbors.KNeighborsClassifier()


def _selector():
    """Return a selector that drops sex, whose variance is the lowest."""
    return select.VarianceThreshold(0.5)


DROPPED = {
    "at-once": (_drop_sex(pre.PolynomialFeatures()), _UNREAD),
    "selected": (_selector(), decomposition.PCA(), svm.SVC()),
    "scaled-first": (pre.StandardScaler(with_std=False), _selector(), naive_bayes.GaussianNB()),
    "unsupported-later": (
        _drop_sex(pre.StandardScaler(), pre.OneHotEncoder(handle_unknown="ignore")),
        ESTIMATORS["tree"],
    ),
    "never-split-on": (
        make_union(_drop_sex(decomposition.PCA()), "passthrough"),
        tree.DecisionTreeClassifier(max_depth=1),
    ),
}


@pytest.mark.parametrize("name", slow_except(DROPPED, "selected"))
def test_a_dropped_secret_is_proved_whatever_follows(name):
    model = fit(make_pipeline(*DROPPED[name]))
    result = verifair.check(model, secret="sex", data=people("coded")[0])
    assert (result.verdict, result.method) == ("proved", "dependence")
    assert not verifair.check(model, secret="age", data=people("coded")[0], timeout=20)


@pytest.mark.parametrize("estimator", [_UNREAD, ESTIMATORS["tree"]], ids=["called", "lowered"])
def test_a_selector_still_raises_on_the_secret_that_it_drops(estimator):
    model = fit(make_pipeline(select.SelectKBest(select.f_regression, k=2), estimator))
    assert not model[0].get_support()[2]
    domain = everybody("coded")[1]
    assert verifair.check(model, secret="sex", domain=domain)
    witness = verifair.check(model, secret="sex", domain=domain | {"sex": "0..1 | {nan}"}).witness
    assert any(math.isnan(person["sex"]) for person in witness.inputs)


@pytest.mark.parametrize(
    "steps",
    [
        (_drop_sex(pre.FunctionTransformer(np.cumsum, kw_args={"axis": 0})), _UNREAD),
        (_drop_sex(pre.FunctionTransformer(np.random.permutation)), ESTIMATORS["tree"]),
        (_drop_sex(pre.FunctionTransformer(lambda rows: rows - rows.mean())), ESTIMATORS["tree"]),
        (_drop_sex("passthrough"), dummy.DummyClassifier(strategy="uniform")),
    ],
    ids=["running-sum", "shuffle", "centered", "coin"],
)
def test_what_reads_other_rows_or_draws_is_no_function_of_a_row(steps):
    model = read_model("model", fit(make_pipeline(*steps)), UserContext(), None)
    assert model.obstacle and not model.is_row_function


def test_an_unknown_step_of_other_columns_does_not_block_a_proof():
    rows = people("coded")[0]
    rows = pd.concat([rows.assign(sex=0), rows.assign(sex=1)])
    label = np.where(rows.job == 4, rows.sex, rows.age > 3 * rows.debt + 20)
    model = make_pipeline(on(NUMBERS, decomposition.PCA()), tree.DecisionTreeClassifier()).fit(rows, label)
    domain = {"age": "0.0..1e6", "debt": "0.0..1e6", "sex": "0..1"}
    assert verifair.check(model, secret="sex", domain=domain | {"job": "0..3"})
    assert verifair.check(model, secret="sex", domain=domain | {"job": "0..4"}).verdict == "violated"


def test_a_computed_feature_is_not_exported():
    with pytest.raises(verifair.VerifairError, match="cannot be exported"):
        verifair.export(pipeline("log:tree")[0])


def test_members_that_refuse_each_others_categories_are_only_called():
    rows = pd.DataFrame({"sex": ["F", "M", "X"] * 8, "debt": range(24)})
    usual = rows[rows.sex != "X"]
    members = [
        (
            name,
            FrozenEstimator(
                make_pipeline(on(["sex"], DENSE), tree.DecisionTreeClassifier()).fit(each, each.debt > 9)
            ),
        )
        for name, each in (("all", rows), ("usual", usual))
    ]
    model = ensemble.VotingClassifier(members, voting="soft").fit(usual, usual.debt > 9)
    assert "fails on some of the categories" in read_model("model", model, UserContext(), None).obstacle


@pytest.mark.slow
def test_a_check_that_turns_on_a_projection_stops_by_itself():
    rows = _incomes()[0]
    model = make_pipeline(decomposition.PCA(1), tree.DecisionTreeClassifier(random_state=0))
    model.fit(rows, rows.income // 200 % 2 == 1)
    result = verifair.check(model, secret="sex", domain={"sex": "0..1", "income": "1.0..50.0"}, timeout=600)
    assert result.reason.code == "opaque-operation" and "a projection" in result.reason


def test_xgboost_on_a_sparse_matrix_that_was_scaled():
    rows, merit = people("coded")
    encoder = make_column_transformer(
        (pre.OneHotEncoder(), ["job"]), remainder="passthrough", sparse_threshold=1
    )
    model = make_pipeline(encoder, pre.StandardScaler(with_mean=False), xgboost()).fit(rows, merit > 0.5)
    # Scaling takes the second to zero too, but the matrix still holds it, so only the first is missing.
    pair = rows[:1].loc[[0, 0]].assign(debt=[0.0, 5e-324])
    first, second = model.predict_proba(pair)[:, 1].tolist()
    domain = {name: f"{{{pair[name].iloc[0]}}}" for name in rows} | {"debt": "{0.0, 5e-324}"}
    result = verifair.check(model, secret="debt", domain=domain, outcome="result.probability")
    assert first != second
    assert sorted(each.returned for each in result.witness.outcomes) == sorted([first, second])
