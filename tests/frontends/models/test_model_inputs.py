"""What a model is given: its categories, its missing values, and its columns by name and in their types."""

import itertools
import json
import random
import runpy
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn import dummy, ensemble, linear_model, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

import verifair
from support import refusal
from trained import fit, lightgbm, people, xgboost

pytestmark = pytest.mark.usefixtures("shared_solver")


def table(**columns):
    """Return every combination of the values, thirty times over."""
    rows = pd.MultiIndex.from_product(columns.values(), names=columns).to_frame(index=False)
    return rows.loc[rows.index.repeat(30)].reset_index(drop=True)


def spread(predict, rows, name, values):
    decisions = np.array([predict(rows.assign(**{name: value})) for value in values], int)
    return Fraction(int((np.ptp(decisions, axis=0) > 0).sum()), len(rows))


def codes(notes):
    return {note.code for note in notes}


def encoding(estimator, *names):
    steps = make_column_transformer((preprocessing.OneHotEncoder(), list(names)), remainder="passthrough")
    return make_pipeline(steps, estimator)


def test_a_category_that_the_data_lacks_is_covered_unless_it_is_shut_out():
    rows = table(race=["A", "B", "C"], income=range(4))
    model = encoding(tree.DecisionTreeClassifier(), "race").fit(rows, (rows.income > 1) & (rows.race != "C"))
    options = {"secret": "race", "data": rows[rows.race != "C"]}
    assert verifair.check(model, **options).verdict == "violated"
    assert verifair.measure(model, **options).spread.exact == Fraction(1, 2)
    assert verifair.check(model, **options, domain='race={"A", "B"}')
    assert verifair.check(model, **options, assume='race != "C"')


@pytest.mark.parametrize("estimator", [lightgbm(), xgboost(), tree.DecisionTreeClassifier()], ids=type)
def test_missing_values_that_a_model_learned_from_are_covered(estimator):
    rows = table(sex=[0, 1], debt=[0, 1, 2, 3, np.nan])
    model = estimator.fit(rows, np.where(rows.debt.isna(), rows.sex, rows.debt > 1))
    result = verifair.check(model, secret="sex", data=rows.dropna())
    assert np.isnan(result.witness.inputs[0]["debt"]) and "other-reading" in codes(result.warnings)
    assert verifair.check(model, secret="sex", data=rows.dropna(), domain="debt=0..3")


@pytest.mark.parametrize(
    "estimator", [lightgbm(), xgboost(), ensemble.HistGradientBoostingClassifier(max_iter=30)], ids=type
)
def test_a_model_that_met_no_missing_value_is_not_asked_about_one(estimator):
    rows = table(sex=[0, 1], age=range(50, 70))
    model = estimator.fit(rows, np.where(rows.age >= 60, rows.sex, rows.age > 52))
    result = verifair.check(model, secret="sex", data=rows[rows.age < 60])
    assert result and "nan" not in result.domains["age"].spec


def test_a_split_that_only_gaps_take_shows_that_a_category_had_them():
    rows = table(sex=[0, 1], job=["cook", "judge", "nurse", None]).astype({"job": "category"})
    model = xgboost(enable_categorical=True).fit(rows, rows.job.isna() & (rows.sex == 1))
    assert verifair.check(model, secret="sex", data=rows.dropna()).verdict == "violated"


@pytest.mark.parametrize("marker", [0, -1, -999])
def test_the_missing_value_marker_of_xgboost_is_respected(marker, tmp_path):
    rows = table(sex=[1, 2], debt=[marker, 1, 2, 3, 4])
    model = xgboost(missing=marker).fit(rows, np.where(rows.debt == marker, rows.sex == 1, rows.debt > 2))
    model.save_model(path := tmp_path / "model.json")
    assert spread(model.predict, rows, "sex", [1, 2]) == Fraction(1, 5)
    assert verifair.check(model, secret="sex", data=rows, assume="debt > 0")
    assert verifair.check(model, secret="sex", data=rows).witness.inputs[0]["debt"] == marker
    options = {"secret": "sex", "data": rows, "require": "spread < 0.1"}
    assert verifair.measure(path, **options, missing=str(marker)).spread.exact == Fraction(1, 5)
    with pytest.raises(verifair.VerifairError, match=f"--missing={marker}"):
        verifair.measure(path, **options)
    assert verifair.measure(path, **options, missing="nan")


def test_pandas_categories_are_paired_by_the_values_that_are_given():
    rows = table(sex=[1, 2], flag=[0, 1], income=range(4))
    model = lightgbm().fit(
        rows.astype({"sex": "category"}), rows.income > rows.sex, categorical_feature=["flag"]
    )
    assert "--domain" in refusal(model, secret="sex").hint
    result = verifair.check(model, secret="sex", domain="sex={1, 2}")
    assert {person["sex"] for person in result.witness.inputs} == {1, 2}
    assert verifair.measure(model, secret="sex", data=rows).spread.exact == Fraction(1, 4)


def test_an_xgboost_file_with_codes_and_no_names(write):
    rows = table(sex=["F", "M"], income=range(4))
    typed = rows.astype({"sex": "category"})
    model = xgboost(enable_categorical=True).fit(typed, rows.income > 1 + (rows.sex == "F"))
    document = json.loads(model.get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"].pop("cats", None)
    path = write(json.dumps(document).encode(), "model.json")
    assert refusal(path, secret="sex", data=rows).code == "ambiguous-input"
    for options in ({"data": typed}, {"data": rows, "domain": 'sex={"F", "M"}'}):
        groups = verifair.measure(path, secret="sex", **options).groups
        assert {group.secret["sex"]: group.rate.exact for group in groups} == {"F": 0.25, "M": 0.5}
    assert refusal(path, secret="income", domain="income=0..3", assume="sex == 2").code == "ambiguous-input"
    numbered = rows.assign(sex=rows.sex.map({"F": 1, "M": 2}))
    with pytest.raises(verifair.VerifairError, match="pandas category"):
        verifair.measure(path, secret="sex", data=numbered, require="parity_ratio > 0.8")


def test_a_regressor_of_shares_is_not_taken_for_a_classifier():
    rows = table(sex=[0, 1], income=range(4))
    shares = np.where(rows.income > 1, 0.7 + 0.2 * rows.sex, 0.1)
    booster = lightgbm(LGBMRegressor, objective="cross_entropy").fit(rows, shares).booster_
    options = {"secret": "sex", "data": rows}
    assert verifair.check(booster, **options).verdict == "violated"
    assert verifair.check(booster, **options, outcome="result.probability > 0.5")
    with pytest.raises(verifair.VerifairError, match="--outcome"):
        verifair.measure(booster, **options)
    # Had a classifier saved it, this would be about its class, and no amount is ever 1.
    classifier = lightgbm(objective="cross_entropy").fit(rows, rows.income > 1 + rows.sex).booster_
    assert verifair.check(classifier, **options, outcome="result == 1").verdict == "violated"


def test_a_model_without_names_refuses_data_in_another_order():
    rows = table(sex=[0, 1], income=[20_000, 40_000, 60_000])
    model = tree.DecisionTreeClassifier().fit(rows.to_numpy(), rows.income > 30_000 + 20_000 * rows.sex)
    assert verifair.check(model, secret="sex", data=rows).verdict == "violated"
    assert "another order" in refusal(model, secret="sex", data=rows[["income", "sex"]]).message


def test_a_model_without_names_may_have_the_secret_where_a_like_column_is():
    rows = table(sex=[0, 1], member=[0, 1])
    model = tree.DecisionTreeClassifier().fit(rows.to_numpy(), rows.sex)
    swapped = rows[["member", "sex"]]
    assert "--model-columns" in refusal(model, secret="sex", data=swapped).hint
    assert verifair.check(model, secret="x1", data=rows.set_axis(["x0", "x1"], axis=1))


class ByPosition:
    def fit(self, rows, labels):
        return self

    def predict(self, rows):
        return np.asarray(rows)[:, 0] * 1.0


@pytest.mark.parametrize(
    "estimator", [linear_model.Ridge(), tree.DecisionTreeRegressor(), ByPosition()], ids=type
)
def test_a_pass_does_not_rest_on_an_order_that_the_model_does_not_show(estimator):
    rows = table(sex=[0, 1], children=range(4))
    model, reordered = estimator.fit(rows.to_numpy(), rows.sex), rows[["children", "sex"]]
    options = {"secret": "sex", "outcome": "result > 0.5"}
    result = verifair.measure(model, **options, data=reordered, require="spread < 0.1")
    assert result.verdict == "unknown" and "--model-columns" in result.reason
    assert verifair.check(model, **options, data=reordered).verdict == "unknown"
    options |= {"data": reordered.assign(id=1), "model_columns": "sex,children"}
    assert verifair.measure(model, **options).spread.exact == spread(
        lambda rows: model.predict(rows.to_numpy()) > 0.5, rows, "sex", [0, 1]
    )
    assert verifair.measure(model, **options | {"secret": "children"}, require="spread == 0")


def test_an_order_that_the_model_shows_needs_no_option():
    rows = table(sex=[0, 1], income=[20_000, 40_000])
    model = tree.DecisionTreeClassifier().fit(rows.to_numpy(), rows.income > 30_000)
    assert verifair.check(model, secret="sex", data=rows)
    assert verifair.check(model, secret="sex", domain="sex=0..1", model_columns=["sex", "income"])
    for names in ("sex", "sex,sex"):
        assert refusal(model, secret="sex", data=rows, model_columns=names).code == "bad-option"


def test_an_order_does_not_matter_where_the_secret_has_no_effect_in_any_place():
    rows = table(sex=[0, 1], rooms=range(10), years=range(10))
    model = tree.DecisionTreeClassifier().fit(rows.to_numpy(), (rows.rooms > 3) & (rows.years > 6))
    for order in map(list, itertools.permutations(rows.columns)):
        women, men = (model.predict(rows.assign(sex=sex)[order].to_numpy()) for sex in (0, 1))
        assert (women == men).all()
    assert verifair.check(model, secret="sex", data=rows).verdict == "proved"
    assert verifair.check(model, secret="sex", data=rows[["sex", "years", "rooms"]]).verdict == "proved"
    assert verifair.measure(model, secret="sex", data=rows, require="spread < 0.1").verdict == "unknown"
    # This tree's threshold fits the secret as well as the column that stands in its place.
    model = tree.DecisionTreeClassifier().fit(rows.to_numpy(), rows.sex)
    assert verifair.check(model, secret="sex", data=rows[["rooms", "sex", "years"]]).verdict == "unknown"


@pytest.mark.parametrize("kind", ["tree", "scaled", "encoded", "xgboost"])
def test_an_order_matters_where_the_data_lacks_the_group_that_is_set_apart(kind):
    group = np.nan if kind in ("encoded", "xgboost") else 5
    rows = table(sex=[0, 1, group], rooms=range(10, 20), years=range(10, 20), floor=range(10))
    steps = [tree.DecisionTreeClassifier()]
    if kind == "scaled":
        scaler = make_column_transformer((preprocessing.StandardScaler(), [0, 1, 2]))
        steps = [scaler, linear_model.LogisticRegression()]
    elif kind == "encoded":
        encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
        steps.insert(0, make_column_transformer((encoder, [0]), ("passthrough", [1, 2])))
    elif kind == "xgboost":
        steps = [pytest.importorskip("xgboost").XGBClassifier(n_estimators=2, learning_rate=1, n_jobs=1)]
    is_usual = rows.sex < 2
    model = make_pipeline(*steps)
    model.fit(rows.to_numpy(), is_usual & (rows.rooms > 13) & (rows.years > 13))
    assert list(model.predict([[0, 19, 19, 0], [group, 19, 19, 0]])) == [1, 0]
    data = rows[is_usual][["floor", "rooms", "years", "sex"]]
    domain = {"sex": "{0,1,5}"} if group == 5 else {}
    assert verifair.check(model, secret="sex", data=data, domain=domain).verdict == "unknown"


def test_an_order_matters_where_the_secret_acts_through_another_column(tmp_path):
    rows = table(sex=[0, 1], rooms=range(10), years=range(10))
    model = tree.DecisionTreeClassifier().fit(rows.to_numpy(), rows.rooms > 3)
    people = tmp_path / "people.py"
    people.write_text(
        "import random\n"
        "def people():\n"
        "    sex = random.randint(0, 1)\n"
        "    return {'sex': sex, 'rooms': random.randint(0, 9), 'years': random.randint(0, 4) + 5 * sex}\n"
    )
    options = {"secret": "sex", "population": f"{people}:people"}
    assert verifair.check(model, **options, model_columns="sex,years,rooms").verdict == "violated"
    assert verifair.check(model, **options, data=rows).verdict == "unknown"


@pytest.mark.parametrize("cells", [{1: "1", 2: "2"}, {"a": " a", "b": " b"}, {False: "no", True: "yes"}])
def test_a_pass_holds_for_a_category_as_the_frame_has_it(cells):
    rows = table(sex=[0, 1], job=list(cells), debt=[0, 1])
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    model = make_pipeline(
        make_column_transformer((encoder, ["job"]), remainder="passthrough"), linear_model.LinearRegression()
    ).fit(rows, rows.sex)
    model[-1].coef_, model[-1].intercept_ = (
        np.array([2.0, 2.0, 1.0, -9.0]),
        0.0,
    )  # sex decides for an unknown job
    stored = rows.assign(job=rows.job.map(cells))
    assert spread(lambda rows: model.predict(rows) > 0.5, stored, "sex", [0, 1]) == Fraction(1, 2)
    options = {"secret": "sex", "outcome": "result > 0.5", "require": "spread < 0.1"}
    assert verifair.measure(model, data=rows, **options)
    with pytest.raises(verifair.VerifairError, match="own type and spacing"):
        verifair.measure(model, data=stored, **options)
    model[0].named_transformers_["onehotencoder"].handle_unknown = "error"  # so its owner must convert
    assert verifair.measure(model, data=stored, **options)


def test_a_booster_whose_predict_was_replaced_is_not_read():
    rows = table(sex=[0, 1], age=range(20, 40))
    booster = lightgbm(LGBMRegressor).fit(rows, rows.age > 24).booster_
    assert verifair.check(booster, secret="sex", data=rows)
    own = booster.predict
    booster.predict = lambda rows, **options: own(rows, **options) + (np.asarray(rows) == [1, 33]).all(axis=1)
    assert verifair.check(booster, secret="sex", data=rows).witness.inputs[0]["age"] == 33


def test_a_cutoff_within_the_rounding_of_one_row_is_not_proved():
    rows = table(sex=[0, 1], age=range(20, 24))
    model = linear_model.LinearRegression().fit(rows, rows.age / 7 + rows.sex)
    lowest = float(model.predict(rows[:1])[0])  # another order of the sum may give less
    options = {"secret": "sex", "domain": ["sex={0, 1}", "age={20}"]}
    assert verifair.check(model, **options, outcome=f"result >= {lowest!r}").verdict != "proved"
    assert verifair.check(model, **options, outcome=f"result >= {lowest - 1e-9!r}")


class Particular:
    """A model that minds the type of each column, and holds an encoder to which "NA" is a region."""

    def __init__(self):
        self.encoder = preprocessing.OrdinalEncoder().fit(pd.DataFrame({"region": ["EU", "NA"]}))

    def predict(self, rows):
        is_american = self.encoder.transform(rows[["region"]])[:, 0] == 1
        return np.asarray(~rows.female & (rows.grade.astype(str) == "2") & is_american, int)


def test_a_model_that_is_only_called_gets_a_file_in_the_types_that_pandas_reads(tmp_path):
    table(female=[False, True], grade=[1, 2], region=["EU", "NA"]).to_csv(tmp_path / "rows.csv", index=False)
    result = verifair.measure(Particular(), secret="female", data=tmp_path / "rows.csv")
    assert result.spread.exact == Fraction(1, 4) and not result.warnings


@pytest.mark.slow
@pytest.mark.parametrize("as_array", [False, True])
def test_statsmodels_without_its_data(as_array):
    import statsmodels.api as sm

    rows, merit = people("coded")

    def design(people):
        with_constant = sm.add_constant(people, prepend=False, has_constant="add")
        return with_constant.to_numpy() if as_array else with_constant

    model = sm.GLM(merit > 0.5, design(rows), sm.families.Binomial()).fit()
    model.remove_data()
    result = verifair.measure(model, secret="sex", data=rows, outcome="result > 0.5")
    assert result.spread.exact == spread(lambda r: model.predict(design(r)) > 0.5, rows, "sex", [0, 1]) > 0


def test_a_black_box_is_only_called():
    rows = table(sex=[0, 1], income=range(4))
    model = tree.DecisionTreeClassifier().fit(rows, rows.income > 1)
    result = verifair.check(model, secret="sex", data=rows, black_box=True, trust=True)
    assert result.reason.code == "only-called" and "--black-box" in result.reason


class Lottery:
    """A model that is blind to sex. `draw` gives a number from 0 to 1 for each row."""

    feature_names_in_ = ("sex", "age")

    def __init__(self, draw, chance, ages=range(200)):
        self.draw, self.chance, self.ages = draw, chance, ages

    def predict(self, rows):
        return np.asarray(
            (rows.age > 150) | (rows.age.isin(self.ages) & (self.draw(len(rows)) < self.chance)), int
        )


ENTRANTS = pd.DataFrame({"sex": [0, 1] * 100, "age": range(200)})
SHARED = random.Random(1)
LOTTERIES = {
    "rarely": lambda: Lottery(np.random.default_rng(0).random, 0.002),
    "for one person": lambda: Lottery(np.random.default_rng(0).random, 0.5, [77]),
    "seeded anew": lambda: Lottery(lambda count: np.random.default_rng(0).random(count), 0.05),
    "once in a call": lambda: Lottery(lambda count: SHARED.random(), 0.1),
    "in scikit-learn": lambda: dummy.DummyClassifier(strategy="uniform").fit(ENTRANTS, ENTRANTS.age % 2),
}


@pytest.mark.parametrize("name", LOTTERIES)
@pytest.mark.parametrize("command", [verifair.check, verifair.measure])
def test_chance_is_not_taken_for_an_effect(name, command):
    with pytest.raises(verifair.VerifairError) as caught:
        command(LOTTERIES[name](), secret="sex", data=ENTRANTS)
    assert caught.value.code == "random-model"


def test_a_model_that_could_draw_and_does_not_is_measured():
    model = Lottery(np.random.default_rng(0).random, 0)
    assert verifair.measure(model, secret="sex", data=ENTRANTS).spread.exact == 0


@pytest.mark.slow
def test_a_random_model_gets_figures_from_its_probabilities():
    from fairlearn.postprocessing import ThresholdOptimizer

    rows, merit = people("coded")
    blind, inner = rows.drop(columns="sex"), linear_model.LogisticRegression()
    model = ThresholdOptimizer(estimator=inner, constraints="equalized_odds")
    model.fit(blind, merit > 0.5, sensitive_features=rows.sex)
    assert "result.probability" in refusal(model, secret="sex", data=rows).hint

    def is_likely(people):
        return model._pmf_predict(blind, sensitive_features=people.sex)[:, 1] > 0.5

    options = {"secret": "sex", "data": rows}
    result = verifair.measure(model, **options, outcome="result.probability > 0.5")
    assert result.spread.exact == spread(is_likely, rows, "sex", [0, 1]) > 0
    assert verifair.check(model, **options, outcome="result.probability").verdict == "violated"


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator", [linear_model.LogisticRegression(C=100), xgboost(min_child_weight=0)], ids=type
)
def test_hundreds_of_categories(estimator):
    """So many are looked up in one operator, and their weights are folded into one table."""
    zips = [f"Z{number}" for number in range(300)]
    rows = pd.DataFrame({"sex": ["F", "M"] * 600, "zip": np.repeat(zips, 4)})
    model = encoding(estimator, "sex", "zip").fit(
        rows, rows.zip.isin(zips[:3]) | ((rows.zip == "Z7") & (rows.sex == "M"))
    )
    chances = model.predict_proba(rows)[:, 1].astype(float).reshape(300, 4)
    low, high = sorted(chances[np.abs(chances[:, 0] - chances[:, 1]).argmax(), :2])
    cutoff = (low + high) / 2
    flipping = [name for name, own in zip(zips, chances > cutoff, strict=True) if own[0] != own[1]]
    options = {"secret": "sex", "outcome": f"result.probability > {float(cutoff)!r}"}
    assert verifair.check(model, **options).witness.inputs[0]["zip"] in flipping
    assert verifair.check(model, **options, assume=f"zip not in {flipping}")
    assert verifair.measure(model, **options).spread.exact == Fraction(len(flipping), 300)


def test_a_rule_cannot_read_a_class_from_indicators(write):
    rule = runpy.run_path(write("def rule(sex: bool):\n    return model.predict([[30, 1, sex, 1]])[0] == 1"))[
        "rule"
    ]
    rule.__globals__["model"] = fit(xgboost(objective="multi:softprob", num_class=2))
    assert "several values" in refusal(rule, secret="sex").message


@pytest.mark.parametrize("immutable", [["income"], ["income", "job_judge"]])
def test_recourse_keeps_dummy_columns_consistent(immutable):
    rows = pd.get_dummies(table(job=["cook", "judge", "nurse"], income=range(3)), dtype=int)
    model = tree.DecisionTreeClassifier().fit(rows, rows.job_cook == 0)
    (answer,) = verifair.find_recourse(model, data=rows, rows=0, immutable=immutable).rows
    changed = rows[:1].assign(**answer.changes)
    assert answer.status == "optimal" and model.predict(changed)[0]
    assert changed.filter(like="job_").sum(axis=1).item() == 1 and changed.job_cook.item() == 0


@pytest.mark.slow
def test_explain_moves_a_secrets_dummy_columns_together():
    rows = pd.get_dummies(table(sex=["F", "M"], income=range(8)), dtype=int)
    model = tree.DecisionTreeClassifier().fit(rows, rows.income > 3 + 2 * rows.sex_F)
    assert "25% of real rows" in str(
        verifair.audit_explanations(model, data=rows, secret="sex", explainer="lime")
    )


def test_a_witness_shows_a_category_that_the_model_knows():
    rows = table(sex=["F", "M"], job=["cook", "judge"])
    model = encoding(tree.DecisionTreeClassifier(), "sex", "job").fit(rows, rows.sex == "M")
    assert verifair.check(model, secret="sex", data=rows).witness.inputs[0]["job"] in ("cook", "judge")


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("in_a_file", [False, True])
def test_whole_numbers_are_inside_a_domain_of_floats(dtype, in_a_file, tmp_path):
    rows = table(sex=[0, 1], income=range(6)).astype(dtype)
    model = linear_model.LogisticRegression().fit(rows, rows.income + 2 * rows.sex > 3)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    options = {"data": tmp_path / "rows.csv" if in_a_file else rows, "domain": {"income": "-10.0..10.0"}}
    measured = verifair.measure(model, secret="sex", **options)
    assert measured.spread.exact == spread(model.predict, rows, "sex", [0, 1]) > 0
    (answer,) = verifair.find_recourse(model, rows=[0], immutable="sex", **options).rows
    assert answer.changes["income"] == pytest.approx(-model.intercept_[0] / model.coef_[0, 1], abs=1e-3)


@pytest.mark.parametrize("jobs", [["A", "B", "C", "Z"], [1, 2, 3, 9]])
def test_an_unknown_category_that_xgboost_takes_for_a_known_one(jobs):
    fair, unknown, unfair, last = jobs
    rows = table(sex=[0, 1], job=[fair, unfair]).astype({"job": "category"})
    model = xgboost(enable_categorical=True).fit(rows, (rows.job == unfair) & (rows.sex == 1))
    newcomers = rows.assign(job=rows.job.cat.rename_categories([fair, unknown]))
    assert model.predict(newcomers).mean() == 0.25

    def verdict(*values):
        return verifair.check(model, secret="sex", domain={"sex": "0..1", "job": repr({*values})}).verdict

    assert verdict(fair, unknown) == verdict(fair, unknown, last) == "violated"
    assert verdict(fair, last) == "proved"  # it raises for both people
    assert verifair.measure(model, secret="sex", data=newcomers).spread.exact == Fraction(1, 2)
