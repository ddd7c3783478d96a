"""Composed estimators, held to their own `predict` on every person of a small domain."""

import functools
import itertools
import random
import warnings
from fractions import Fraction

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, naive_bayes, neighbors, preprocessing, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
)
from sklearn.pipeline import make_pipeline

import verifair
from composed import COMPOSED, OF_TREES, calibrated, composed, logged, small_tree, stack, vote
from kinds.models import small_box
from support import refusal, slow_except
from trained import as_taken, everybody, people, varies
from verifair.count import probability
from verifair.solve import decide
from verifair_models.libraries.sklearn import calibration


def question(model, chance):
    """Return a random `--outcome`, and a function that computes the same on a table."""
    if not hasattr(model, "classes_"):
        cutoff = round(chance.uniform(0.7, 2), 2)
        return f"result > {cutoff}", lambda rows: model.predict(rows) > cutoff
    place, cutoff = chance.randrange(len(model.classes_)), chance.choice([0.26, 0.41, 0.52, 0.7])
    label = repr(model.classes_.tolist()[place])
    if not hasattr(model, "predict_proba") or chance.random() < 0.5:
        return f"result == {label}", lambda rows: model.predict(rows) == model.classes_[place]
    outcome = f"result.probabilities[{label}] >= {cutoff}"
    return outcome, lambda rows: model.predict_proba(rows)[:, place].astype(float) >= cutoff


@pytest.fixture
def without_search(monkeypatch):
    """Leave every witness to the methods that prove, so that a wrong bound shows as a false proof."""
    from verifair.solve import model_methods

    monkeypatch.setattr(model_methods, "wide_search", lambda *arguments: None)
    monkeypatch.setattr(model_methods.BoundarySearch, "__call__", lambda self, seconds: decide.GIVEN_UP)


@pytest.mark.parametrize("name", slow_except(COMPOSED, "sigmoid", "adaboost", "stack-mixed", "own-log"))
@pytest.mark.usefixtures("without_search")
def test_verdicts_match_brute_force(name):
    model, kind, chance = composed(name), COMPOSED[name][1], random.Random(name)
    for _ in range(3):
        rows, domain = everybody(kind, **small_box(chance), gaps=chance.random() < 0.3)
        outcome, truth = question(model, chance)
        secret = chance.choice(["sex", "sex", "age"])
        result = verifair.check(model, secret=secret, domain=domain, outcome=outcome)
        assert result.verdict == ("violated" if varies(rows, truth(rows), [secret]).any() else "proved"), (
            outcome
        )
        if result.witness:
            first, second = truth(as_taken(pd.DataFrame(result.witness.inputs), kind))
            assert first != second


@pytest.mark.parametrize("name", slow_except(OF_TREES, "bag"))
def test_spread_over_a_domain_is_exact(name, monkeypatch):
    monkeypatch.setattr(probability, "_MAX_PREDICTIONS", 0)
    model, chance = composed(name), random.Random(name)
    rows, domain = everybody(COMPOSED[name][1], gaps=False)
    outcome, truth = question(model, chance)
    result = verifair.measure(model, secret="sex", domain=domain, outcome=outcome)
    wins = np.asarray(truth(rows))
    assert result.spread.exact == Fraction(int(varies(rows, wins, ["sex"]).sum()), len(rows)), outcome
    last = rows.sex == result.groups[-1].secret["sex"]
    assert result.groups[-1].rate.exact == Fraction(int(wins[last].sum()), int(last.sum()))


def test_a_wrong_formula_is_refused(monkeypatch):
    monkeypatch.setattr(calibration, "logistic", lambda formula: formula)
    assert refusal(composed("sigmoid"), secret="sex", domain="sex=0..1").code == "model-mismatch"


@functools.cache
def pensioners():
    """Return people whose sex matters from the age of 60 on, and their labels."""
    draw = np.random.default_rng(0)
    half = pd.DataFrame({"age": draw.integers(18, 80, 300), "income": draw.uniform(0, 20000, 300)})
    rows = pd.concat([half.assign(sex=0), half.assign(sex=1)], ignore_index=True)
    return rows, np.where(rows.age >= 60, rows.sex, rows.income > 9000).astype(int)


def blind(estimator):
    return make_pipeline(
        make_column_transformer((preprocessing.StandardScaler(), ["age", "income"])), estimator
    )


@functools.cache
def mixed_vote():
    return vote(small_tree(5), blind(linear_model.LogisticRegression())).fit(*pensioners())


def test_a_mixed_model_is_proved_where_no_member_tells_people_apart():
    options = {"secret": "sex", "data": pensioners()[0], "outcome": "result.probability"}
    assert "for each member" in verifair.check(mixed_vote(), assume="age < 58", **options).method
    assert verifair.check(mixed_vote(), **options).witness.inputs[0]["age"] >= 58


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "verdict"), [(58, "proved"), (70, "violated")])
def test_a_rule_calls_a_composed_model(limit, verdict, write):
    path = write(
        f"""
import joblib
import pandas as pd

MODEL = joblib.load({str(write(b"", "vote.joblib"))!r})


def approve(age: int, income: int, sex: int) -> bool:
    assert 18 <= age <= 99 and 0 <= income <= 10**6 and 0 <= sex <= 1
    if age >= {limit}:
        return False
    return MODEL.predict_proba(pd.DataFrame([{{"age": age, "income": income, "sex": sex}}]))[0, 1] > 0.6
""".encode(),
        "rule.py",
    )
    joblib.dump(mixed_vote(), write(b"", "vote.joblib"))
    assert verifair.check(path, secret="sex", trust=True).verdict == verdict


@pytest.mark.slow
def test_a_wrapper_takes_the_column_names_of_its_member():
    from catboost import CatBoostClassifier

    inner = CatBoostClassifier(iterations=8, depth=3, verbose=0, allow_writing_files=False, thread_count=1)
    model = calibrated(inner).fit(*pensioners())
    witness = verifair.check(model, secret="sex", domain={"sex": "0..1"}).witness
    assert len(set(model.predict(pd.DataFrame(witness.inputs)[["age", "income", "sex"]]))) == 2


@pytest.mark.slow
def test_whole_pipelines_are_proved_over_wide_ranges():
    model = calibrated(logged(small_tree(5)), cv=5).fit(*pensioners())
    options = {"secret": "sex", "data": pensioners()[0], "outcome": "result.probability"}
    assert verifair.check(model, assume="age < 55", **options).verdict == "proved"
    assert verifair.check(model, **options).verdict == "violated"


@pytest.mark.slow
def test_a_step_of_one_member_raises_for_the_whole_model():
    model = vote(small_tree(), logged(linear_model.LogisticRegression())).fit(*pensioners())
    domain = {"income": "100..101", "sex": "0..1"}
    assert verifair.check(model, secret="age", domain=domain | {"age": "20..21"}).verdict == "proved"
    result = verifair.check(model, secret="age", domain=domain | {"age": "0..1"}, outcome="result >= 0")
    assert result.verdict == "violated"


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        vote(make_pipeline(preprocessing.PowerTransformer(copy=False), small_tree()), small_tree()),
        stack(logged(small_tree()), passthrough=True, final_estimator=small_tree()),
        logged(vote(make_pipeline(preprocessing.StandardScaler(), small_tree()), small_tree())),
        vote(logged(vote(small_tree(), small_tree(2))), small_tree()),
    ],
    ids=["in-place", "passthrough", "before", "between"],
)
def test_features_that_cannot_be_traced_to_a_member_block_a_proof(model):
    rows, labels = pensioners()
    domain = {"age": "20..21", "income": "100..103", "sex": "0..1"}
    result = verifair.check(model.fit(rows.copy(), labels), secret="sex", domain=domain)
    assert result.verdict == "unknown" and "with numbers" in result.reason


def test_a_frozen_model_is_calibrated():
    inner = small_tree(5).fit(*pensioners())
    model = CalibratedClassifierCV(FrozenEstimator(inner)).fit(*pensioners())
    options = {"secret": "sex", "data": pensioners()[0]}
    assert verifair.check(model, assume="age < 58", **options)
    assert verifair.check(model, **options).verdict == "violated"


def test_members_that_are_not_read_are_proved_if_each_drops_the_secret():
    model = vote(blind(small_tree()), blind(neighbors.KNeighborsClassifier())).fit(*pensioners())
    assert verifair.check(model, secret="sex", data=pensioners()[0]).method == "dependence"


def test_a_gap_that_only_the_ensemble_refuses_is_an_outcome():
    """The last estimator of this stack reads no feature, and still checks them all."""
    final = linear_model.RidgeClassifier()
    model = stack(blind(small_tree()), final_estimator=final, passthrough=True).fit(*pensioners())
    model.final_estimator_.coef_[..., 1:] = 0
    options = {"secret": "sex", "data": pensioners()[0]}
    assert verifair.check(model, **options)
    assert verifair.check(model, **options, domain={"sex": "{0.0, 1.0, nan}"}).verdict == "violated"


def test_a_threshold_on_a_model_that_was_fitted_before():
    model = FixedThresholdClassifier(small_tree(5).fit(*pensioners()), threshold=0.3)
    assert verifair.check(model, secret="sex", data=pensioners()[0], assume="age < 58")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["isotonic-one", "temperature", "stack", "bag", "nested", "log-target"])
def test_a_skops_file_needs_no_trust(name, write):
    import skops.io

    path, rows = write(skops.io.dumps(composed(name)), "model.skops"), people(COMPOSED[name][1])[0]
    assert verifair.check(path, secret="age", data=rows).verdict == "violated"


def test_a_member_that_is_not_read_blocks_a_proof():
    model = vote(small_tree(5), neighbors.KNeighborsClassifier()).fit(*pensioners())
    domain = {"age": "20..21", "income": "100..103", "sex": "0..1"}
    result = verifair.check(model, secret="sex", domain=domain)
    assert result.verdict == "unknown"
    assert "KNeighborsClassifier" in result.reason


@pytest.mark.parametrize("estimator", [svm.SVC(), naive_bayes.GaussianNB()], ids=type)
def test_a_faint_effect_is_found_at_the_boundary(estimator):
    rows, _ = pensioners()
    model = estimator.fit(rows, rows.income + 400 * rows.sex + 50 * rows.age > 11000)
    domain = {"age": "18..79", "income": "0.0..20000.0", "sex": "0..1"}
    witness = verifair.check(model, secret="sex", domain=domain, timeout=120).witness
    assert len(set(model.predict(pd.DataFrame(witness.inputs)[list(rows)]))) == 2


@functools.cache
def mitigated(name):
    """Return one of fairlearn's models, and a function that gives its probabilities for a table."""
    from fairlearn import postprocessing, reductions

    (rows, merit), (kind, _, inner) = people("coded"), name.partition("-")
    inner = linear_model.LogisticRegression() if inner == "line" else small_tree(4)
    with warnings.catch_warnings(action="ignore"):
        if kind == "thresholds":
            taken = list(rows) if name.endswith("aware") else ["age", "debt", "job"]
            model = postprocessing.ThresholdOptimizer(estimator=inner, constraints="equalized_odds")
            model.fit(rows[taken], merit > 0.5, sensitive_features=rows.sex)
            return model, lambda table: model._pmf_predict(table[taken], sensitive_features=table.sex)[:, 1]
        if kind == "grid":
            model = reductions.GridSearch(inner, reductions.DemographicParity(), grid_size=3)
        else:
            model = reductions.ExponentiatedGradient(inner, reductions.DemographicParity(), max_iter=5)
        model.fit(rows, (merit > 0.5) * 1, sensitive_features=rows.sex)
    return model, lambda table: (model.predict_proba if kind == "grid" else model._pmf_predict)(table)[:, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["mixture", "mixture-line", "grid", "thresholds", "thresholds-aware", "thresholds-line"]
)
@pytest.mark.usefixtures("without_search")
def test_mitigated_models_are_decided_through_their_probabilities(name):
    (model, chances), chance, verdicts = mitigated(name), random.Random(name), set()
    for _ in range(10):
        rows, domain = everybody("coded", **small_box(chance))
        verdict = verifair.check(
            model, secret="sex", domain=domain, outcome="result.probability > 0.45"
        ).verdict
        assert verdict == ("violated" if varies(rows, chances(rows) > 0.45, ["sex"]).any() else "proved")
        verdicts.add(verdict)
    assert "proved" in verdicts


@pytest.mark.slow
def test_a_secret_with_other_values_than_the_groups_is_not_the_sensitive_feature():
    (model, chances), (rows, domain) = mitigated("thresholds"), everybody("coded")
    assert varies(rows, chances(rows), ["age"]).any()
    for given in ({"domain": domain}, {"data": rows}):
        error = refusal(model, secret="age", outcome="result.probability", **given)
        assert error.code == "ambiguous-input" and "groups" in error.message


@pytest.mark.slow
def test_a_pass_holds_whichever_column_is_the_sensitive_feature():
    """The score favors one value of `veteran` by just as much as the thresholds favor one sex."""
    from fairlearn.postprocessing import ThresholdOptimizer

    rows = pd.DataFrame(itertools.product(range(10), (0, 1), (0, 1)), columns=["points", "veteran", "sex"])
    taken = rows[["points", "veteran"]]
    inner = linear_model.LinearRegression().fit(taken, rows.points)
    inner.coef_, inner.intercept_ = np.array([1.0, 2.0]), 0.0
    model = ThresholdOptimizer(estimator=inner, prefit=True, predict_method="predict")
    fitting = rows[rows.veteran == rows.sex]
    model.fit(fitting[list(taken)], fitting.points >= 5, sensitive_features=fitting.sex)
    real, mistaken = (
        model._pmf_predict(taken, sensitive_features=rows[c])[:, 1] > 0.5 for c in ("sex", "veteran")
    )
    assert varies(rows, real, ["veteran"]).any() and not varies(rows, mistaken, ["veteran"]).any()
    asked = {"secret": "veteran", "outcome": "result.probability > 0.5"}
    for given in ({"data": rows}, {"data": taken}, {"domain": {"points": "0..9", "veteran": "0..1"}}):
        error = refusal(model, **asked, **given)
        assert error.code == "ambiguous-input" and "sensitive_features=" in error.hint
    for column, verdict in (("sex", "violated"), ("veteran", "proved")):
        assert (
            verifair.check(model, **asked, data=rows, domain={"sensitive_features": column}).verdict
            == verdict
        )
    # The rates are equal if the secret picks the thresholds, and not if a column that the data lacks does.
    asked |= {"data": taken, "require": "parity_ratio >= 0.9"}
    assert verifair.measure(model, **asked).verdict == "unknown"
    assert verifair.measure(model, **asked, domain="sensitive_features=veteran").verdict == "holds"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # fairlearn warns as it fits
def test_a_drawn_decision_is_never_proved():
    from fairlearn import reductions

    rows, labels = pensioners()
    inner = blind(small_tree(2))
    model = reductions.ExponentiatedGradient(
        inner, reductions.DemographicParity(), sample_weight_name="decisiontreeclassifier__sample_weight"
    ).fit(rows, labels, sensitive_features=rows.sex)
    assert verifair.check(model, secret="sex", data=rows, outcome="result.probability")
    for outcome in (None, "result == 1 and result.probability > 0.5"):
        assert verifair.check(model, secret="sex", data=rows, outcome=outcome).verdict == "unknown"
