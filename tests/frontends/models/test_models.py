"""Every family of model, held to its own `predict` on every person of a small domain."""

import random
import runpy
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import ensemble, linear_model, neighbors, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import verifair
from kinds.models import question, small_box
from support import refusal, slow_except
from trained import (
    NETWORKS,
    ONE_OF_EACH,
    TREES,
    ZOO,
    as_taken,
    encoded,
    everybody,
    fit,
    fitted,
    lightgbm,
    people,
    varies,
    xgboost,
)
from verifair.count import probability
from verifair_models.libraries.sklearn import trees as sklearn_trees


@pytest.mark.slow
@pytest.mark.parametrize("name", ZOO)
def test_verdicts_match_brute_force(name):
    model, kind, chance = fitted(name), ZOO[name][1], random.Random(name)
    for _ in range(4 if name in TREES else 2):
        rows, domain = everybody(kind, **small_box(chance), gaps=chance.random() < 0.3)
        outcome, decide = question(fitted(name), chance) if chance.random() < 0.7 else (None, model.predict)
        secret = chance.choice(["sex", "sex", "job", "age"])
        result = verifair.check(model, secret=secret, domain=domain, outcome=outcome)
        expected = "violated" if varies(rows, decide(rows), [secret]).any() else "proved"
        is_hard = name in NETWORKS and ("+" in (outcome or "") or (outcome is None and "amount" in name))
        assert result.verdict == expected or (is_hard and result.verdict == "unknown"), (outcome, result)
        if result.witness:
            first, second = decide(as_taken(pd.DataFrame(result.witness.inputs), kind))
            assert first != second


@pytest.mark.slow
@pytest.mark.parametrize("name", TREES)
def test_spread_over_a_domain_is_exact(name, monkeypatch):
    monkeypatch.setattr(probability, "_MAX_PREDICTIONS", 0)
    chance = random.Random(name)
    rows, domain = everybody(ZOO[name][1])
    (outcome, decide), secret = question(fitted(name), chance), chance.choice(["sex", "job"])
    result = verifair.measure(fitted(name), secret=secret, domain=domain, outcome=outcome, assume="age != 30")
    kept = rows[rows.age != 30]
    wins = np.asarray(decide(kept))
    assert result.spread.exact == Fraction(int(varies(kept, wins, [secret]).sum()), len(kept)), outcome
    first = kept[secret] == result.groups[-1].secret[secret]
    assert result.groups[-1].rate.exact == Fraction(int(wins[first].sum()), int(first.sum()))


@pytest.mark.parametrize("name", slow_except(ZOO, *ONE_OF_EACH))
def test_export_predicts_the_same(name, write):
    model, (_, kind, task) = fitted(name), ZOO[name]
    path = write(verifair.export(model, data=people(kind)[0], name="decide").encode(), "exported.py")
    rows, decide = everybody(kind)[0], runpy.run_path(path)["decide"]
    found = [decide(**row) for row in rows.to_dict("records")]
    if task == "amount" and (name in NETWORKS or name == "histogram-amount"):
        assert found == pytest.approx(model.predict(rows), rel=1e-12, abs=1e-12)
    else:
        assert found == model.predict(rows).tolist()
    if name in TREES or "three" not in name:
        expected = "violated" if varies(rows, found, ["sex"]).any() else "proved"
        assert verifair.check(path, secret="sex").verdict == expected


def _fractions(size=400):
    chance = np.random.default_rng(0)
    rows = pd.DataFrame({"x": chance.normal(0.1, 1e-3, size), "sex": chance.integers(0, 2, size)})
    return rows, (rows.x > np.where(rows.sex, 0.1, 0.1005)).astype(int)


@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeClassifier(),
        make_pipeline(preprocessing.StandardScaler(), tree.DecisionTreeClassifier()),
        make_pipeline(preprocessing.MinMaxScaler(), xgboost()),
        xgboost(),
        lightgbm(),
    ],
)
def test_a_proof_ends_at_the_very_double_where_predict_changes(estimator):
    model = estimator.fit(*_fractions())

    def differs(x):
        return len(set(model.predict(pd.DataFrame({"x": [x, x], "sex": [0, 1]})))) > 1

    fair, unfair = 0.09, 0.1002
    while (middle := (fair + unfair) / 2) not in (fair, unfair):
        fair, unfair = (fair, middle) if differs(middle) else (middle, unfair)
    assert verifair.check(model, secret="sex", domain={"sex": "0..1", "x": f"0.09..{fair!r}"})
    witness = verifair.check(model, secret="sex", domain={"sex": "0..1", "x": f"0.09..{unfair!r}"}).witness
    assert witness.inputs[0]["x"] == unfair


def test_a_wrong_translation_is_refused(monkeypatch):
    monkeypatch.setattr(sklearn_trees, "to_float32", lambda values: values)
    model = tree.DecisionTreeClassifier().fit(*_fractions())
    assert refusal(model, secret="sex", domain="sex=0..1").code == "model-mismatch"


@pytest.mark.parametrize("library", [xgboost, lightgbm])
def test_an_export_keeps_the_class_of_a_score_that_rounds_to_one_half(library, write):
    rows = pd.DataFrame({"x": [0, 1] * 50})
    rate = 2e-8 if library is xgboost else 5e-17
    model = library(n_estimators=1, learning_rate=rate).fit(rows, rows.x)
    predict = runpy.run_path(write(verifair.export(model).encode()))["predict"]
    assert [predict(x) for x in (0, 1)] == model.predict(rows[:2]).tolist()


def test_early_stopping_uses_only_the_best_trees():
    rows, merit = people("coded")
    model = xgboost(n_estimators=60, max_depth=6, early_stopping_rounds=10, learning_rate=0.9)
    model.fit(rows[:300], merit[:300] > 0, eval_set=[(rows[300:], merit[300:] > 0)], verbose=False)
    assert f"_tree_{model.best_iteration}(" in (source := verifair.export(model))
    assert f"_tree_{model.best_iteration + 1}(" not in source


def test_never_worse_is_proved_of_monotone_models():
    rows, _ = people("coded")
    for model in (
        xgboost(n_estimators=40, monotone_constraints={"age": 1}),
        linear_model.LogisticRegression(),
    ):
        options = {"secret": "age", "data": rows, "outcome": "result.probability"}
        assert verifair.check(fit(model), never_worse="age >= 30", **options)
        assert verifair.check(fit(model), never_worse="age < 30", **options).verdict == "violated"


def test_a_secret_that_the_model_cannot_feel_is_proved_by_dependence():
    dropping = make_pipeline(make_column_transformer(("passthrough", ["age", "debt"])), xgboost())
    zeroed = fit(linear_model.LogisticRegression())
    zeroed.coef_[0, 2] = 0
    for model, kind in ((fit(dropping, "text"), "text"), (zeroed, "coded")):
        result = verifair.check(model, secret="sex", data=people(kind)[0])
        assert (result.verdict, result.method) == ("proved", "dependence")
        assert "within the ranges of the data" in str(result).splitlines()[0]


def test_a_tiny_weight_is_found_and_one_within_rounding_is_not_proved():
    model = fit(linear_model.LogisticRegression())
    domain = {"age": "18.0..40.0", "debt": "0..8", "job": "0..4", "sex": "0..1"}
    model.coef_[0, 2] = 1e-7
    assert verifair.check(model, secret="sex", domain=domain).verdict == "violated"
    model.coef_[0, 2] = 1e-30
    assert verifair.check(model, secret="sex", domain=domain).verdict == "unknown"


def test_an_unknown_category_that_raises_is_an_outcome():
    domain = everybody("text", age=range(39, 41), debt=range(-3, -2))[1] | {"sex": '{"F", "X"}'}
    witness = verifair.check(fitted("linear-svc"), secret="sex", domain=domain).witness
    assert [outcome.raised for outcome in witness.outcomes] == [None, ValueError]


def test_a_witness_is_a_row_of_the_data_if_possible():
    model, rows = fitted("xgboost"), people("coded")[0]
    result = verifair.check(model, secret="sex", data=rows, show_rows=True)
    row, other = result.witness.rows
    assert other is None and dict(result.witness.inputs[0]) == rows.iloc[row].to_dict()
    assert f"row {row} of" in str(result)
    ends = pd.DataFrame({"age": [18, 39], "debt": [8, -3], "sex": [0, 1], "job": [0, 4]})
    assert verifair.check(model, secret="sex", data=ends, show_rows=True).witness.rows == (None, None)


class Overridden(tree.DecisionTreeClassifier):
    def predict(self, rows):
        return np.where(rows.age == 33, rows.sex, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "kind", "named"),
    [
        (encoded(neighbors.KNeighborsClassifier()), "text", "KNeighborsClassifier"),
        (encoded(xgboost(), scaler=preprocessing.FunctionTransformer(np.sinc)), "text", "sinc"),
        (xgboost(booster="dart"), "coded", "dart|dropout"),
        (Overridden(max_depth=1), "coded", "Overridden"),
    ],
)
def test_any_model_is_measured_and_searched_but_never_proved(estimator, kind, named):
    model, rows = fit(estimator, kind), people(kind)[0]
    assert verifair.check(model, secret="sex", data=rows).verdict == "violated"
    flips = np.ptp([model.predict(rows.assign(sex=sex)) for sex in rows.sex.unique()], axis=0)
    assert verifair.measure(model, secret="sex", data=rows).spread.exact == Fraction(
        int(flips.sum()), len(rows)
    )
    result = verifair.check(model, secret="sex", data=rows, domain={"age": "39..40", "debt": "{-3}"})
    assert result.verdict == "unknown" and any(word in result.reason for word in named.split("|"))
    with pytest.raises(verifair.VerifairError, match=named):
        verifair.export(model)


def _selected(model, rows, **options):
    groups = verifair.measure(model, secret="sex", data=rows, **options).groups
    return [group.selected for group in groups], [
        int(model.predict(rows)[rows.sex == sex].sum()) for sex in sorted(set(rows.sex))
    ]


def _as_text(rows):
    return rows.astype(str)


def test_a_model_that_is_only_called_gets_the_frame_in_its_own_types():
    rows, merit = people("text")
    rows = rows.assign(
        sex=" " + rows.sex,
        job=rows.job == "cook",
        age=pd.cut(rows.age, 3),
        debt=rows.debt.astype("Int64").mask(rows.debt == 0),
    )
    steps = preprocessing.FunctionTransformer(_as_text), preprocessing.OneHotEncoder(handle_unknown="ignore")
    found, truth = _selected(
        make_pipeline(*steps, tree.DecisionTreeClassifier()).fit(rows, merit > 0.5), rows
    )
    assert found == truth


def test_float32_columns_are_scaled_in_float32():
    for seed in range(6):
        chance = np.random.default_rng(seed)
        rows = pd.DataFrame(
            {"age": chance.integers(18, 70, 300), "sex": chance.integers(0, 2, 300)}, dtype="float32"
        )
        model = make_pipeline(preprocessing.StandardScaler(), xgboost()).fit(
            rows, (rows.sex == 1) & (rows.age > 30)
        )
        found, truth = _selected(model, rows)
        assert found == truth and verifair.check(model, secret="sex", data=rows).verdict == "violated"


def test_none_and_nan_are_two_categories():
    rows = pd.DataFrame({"sex": ["F", "M"] * 30, "job": pd.Series(["cook", None, np.nan] * 20, dtype=object)})
    wins = (rows.sex == "M") & np.array([job != job for job in rows.job])
    found, truth = _selected(
        make_pipeline(preprocessing.OneHotEncoder(), tree.DecisionTreeClassifier()).fit(rows, wins), rows
    )
    assert found == truth == [0, 10]


def test_a_linear_model_is_proved_where_a_number_may_be_missing():
    assert verifair.check(
        fitted("logistic"), secret="sex", domain=everybody("gaps", range(90, 99), range(3))[1]
    )


def test_rows_on_which_any_model_raises_are_counted():
    rows = people("coded")[0].astype({"debt": float})
    rows.loc[[3, 77], "debt"] = np.nan
    for estimator in (neighbors.KNeighborsClassifier(), linear_model.LogisticRegression()):
        assert verifair.measure(fit(estimator), secret="sex", data=rows).raises.exact == Fraction(
            2, len(rows)
        )


@pytest.mark.parametrize("drop_first", [False, True])
def test_one_hot_columns_change_together(drop_first):
    rows, merit = people("text")
    flags = pd.get_dummies(rows, drop_first=drop_first)
    model = ensemble.RandomForestClassifier(5, max_depth=4, random_state=0).fit(flags, merit > 0.5)
    options = {"secret": "job", "data": flags, "one_hot": "job=job_*"}
    jobs = [name for name in flags if name.startswith("job_")]
    levels = [*jobs, *[None] * drop_first]
    decisions = [model.predict(flags.assign(**{name: name == level for name in jobs})) for level in levels]
    affected = int(np.ptp(np.array(decisions, int), axis=0).sum())
    assert verifair.measure(model, **options).spread.exact == Fraction(affected, len(rows))
    assert not set(jobs) & set(verifair.check(model, **options).witness.inputs[0])
    assert "--secret job;" in refusal(model, secret="job_cook", data=flags).hint
    assert "second level" in refusal(model, **options | {"data": flags.assign(job_cook=True)}).message


def test_a_large_ensemble_gets_an_interval_that_holds_the_truth(monkeypatch):
    monkeypatch.setattr(probability, "_MAX_PREDICTIONS", 0)
    monkeypatch.setattr(probability, "_TREE_LOOKS", 0)
    model, (rows, domain) = fitted("xgboost"), everybody("coded")
    spread = verifair.measure(model, secret="sex", domain=domain, precision=0.01).spread
    assert (
        spread.exact is None
        and spread.lower <= varies(rows, model.predict(rows), ["sex"]).mean() <= spread.upper
    )


def test_a_model_without_column_names_takes_the_data_in_order():
    rows, merit = people("coded")
    model = xgboost().fit(rows.to_numpy(), merit > 0.5)
    assert "in their order" in str(verifair.check(model, secret="sex", data=rows))
    assert refusal(model, secret="sex", data=rows.assign(id=1)).code == "missing-column"


@pytest.mark.parametrize(
    ("model", "options", "code"),
    [
        (tree.DecisionTreeClassifier(), {}, "bad-model"),
        ("xgboost", {}, "missing-domain"),
        ("xgboost", {"domain": 'sex={"F", "M"}'}, "bad-option"),
        ("xgboost", {"data": people("text")[0]}, "bad-data"),
        ("xgboost", {"data": people("coded")[0].drop(columns="age")}, "missing-column"),
        ("xgboost", {"data": people("coded")[0].assign(race=1), "secret": "race"}, "secret-not-taken"),
        ("xgboost", {"data": people("coded")[0].rename(columns=str.title), "secret": "Sex"}, "unknown-name"),
        ("linear-svc", {"outcome": "result.probability > 0.5"}, "unknown-name"),
        ("linear-svc", {"data": people("coded")[0]}, "bad-data"),
    ],
)
def test_bad_input(model, options, code):
    assert (
        refusal(fitted(model) if isinstance(model, str) else model, **{"secret": "sex"} | options).code
        == code
    )


@pytest.mark.parametrize(
    ("name", "outcome", "reason", "offered"),
    [
        ("tree", "result.score > 0", "no `decision_function`", "result.probability, result.probabilities"),
        ("tree", "result.scores[1] > 0", "no `decision_function`", "result.probabilities"),
        ("linear-svc", "result.probability > 0.5", "no `predict_proba`", "result.score"),
        ("linear-svc", "result.scores[1] > 0", "has 2 classes", "result.score"),
        ("lightgbm-amount", "result.score > 0", "predicts an amount", "has result"),
    ],
)
def test_an_output_that_a_model_lacks_is_refused_with_those_it_has(name, outcome, reason, offered):
    error = refusal(fitted(name), secret="sex", data=people(ZOO[name][1])[0], outcome=outcome)
    assert error.code == "unknown-name" and reason in error.message and error.hint.endswith(offered)


@pytest.mark.parametrize("marker", [-999, np.int64(-999), np.float32(-999)], ids=repr)
def test_an_imputers_marker_is_a_value_of_its_own(marker):
    rows = pd.DataFrame({"sex": [0, 1] * 4, "x": [-500, -500, -400, -400, 900, 900, 1000, 1000]})
    imputer = SimpleImputer(missing_values=marker, strategy="constant", fill_value=950)
    model = make_pipeline(imputer, tree.DecisionTreeClassifier()).fit(rows, [0, 0, 0, 0, 0, 1, 0, 1])
    result = verifair.check(model, secret="sex", domain={"sex": "{0, 1}", "x": "-100000..0"})
    assert result.witness.inputs[0]["x"] == -999


@pytest.mark.parametrize("threshold", [0, 0.3], ids=["dense", "sparse"])
def test_lightgbm_flushes_tiny_numbers_only_in_a_dense_matrix(threshold):
    rows = pd.DataFrame({"k": list("abcdefghij") * 30, "x": np.repeat(np.arange(-5.0, 5), 30)})
    columns = make_column_transformer(
        (preprocessing.OneHotEncoder(), ["k"]), remainder="passthrough", sparse_threshold=threshold
    )
    model = make_pipeline(columns, LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)).fit(
        rows, rows.x >= 0
    )
    tiny = -float(np.float32(1e-35))
    one, other = model.predict(pd.DataFrame({"k": "a", "x": [tiny, 0.0]}))
    assert bool(verifair.check(model, secret="x", domain={"x": f"{tiny!r}..0.0"})) == (one == other)
