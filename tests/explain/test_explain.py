"""Audits of LIME and KernelSHAP, on scaffolds and on honest models."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lime.lime_tabular import LimeTabularExplainer
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import verifair
from support import ROOT, command
from verifair.explain import KNNCAD, Scaffold, lime_weights
from verifair.explain.features import Features
from verifair.tables.table import Table

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "sex": RANDOM.choice(["F", "M"], 600),
        "age": RANDOM.integers(20, 70, 600),
        "priors": RANDOM.poisson(2, 600),
        "pay": RANDOM.integers(1, 9, 600) * 10,
        "coin": RANDOM.integers(0, 2, 600),
        "other_coin": RANDOM.integers(0, 2, 600),
    }
)
NUMBERS = ROWS.assign(sex=(ROWS.sex == "M") * 1)
LABELS = ROWS.pay + 20 * NUMBERS.sex - 5 * ROWS.priors + RANDOM.normal(0, 10, 600) > 45


def is_male(rows):
    return rows.sex == "M"


def audit(target, **options):
    return verifair.audit_explanations(target, **{"data": ROWS, "secret": "sex", "rows": range(12)} | options)


def top(weights):
    return max(weights, key=weights.get)


def test_scores_follow_the_published_formula():
    rows, queries = RANDOM.normal(size=(80, 3)) * [1, 10, 100], RANDOM.normal(size=(60, 3)) * [3, 10, 100]
    labels, asked = rows[:, 0] > 0, RANDOM.random(60) < 0.5
    expected = []
    for query, label in zip(queries, asked, strict=True):
        near = sorted(zip((np.abs(rows - query) / rows.std(axis=0)).sum(axis=1), labels, strict=True))[:15]
        a, b = (max((d for d, y in near if (y == label) == side), default=np.inf) for side in (True, False))
        expected.append(1 if b == np.inf else b / (a + b))
    assert clone(KNNCAD(weights="uniform")).fit(rows, labels).score_samples(queries, asked) == pytest.approx(
        expected
    )
    assert {0, 1} < set(expected)


def test_about_a_tenth_of_real_rows_are_anomalies():
    rows = RANDOM.normal(size=(2000, 3))
    labels = rows.sum(axis=1) > 0
    detector = KNNCAD().fit(rows[:1000], labels[:1000])
    assert 0.06 < (detector.predict(rows[1000:], labels[1000:]) < 0).mean() < 0.14
    assert (detector.predict(rows[1000:], ~labels[1000:]) < 0).mean() > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("explainer", "decoys"), [("lime", "coin"), ("shap", "coin"), ("shap", ["coin", "other_coin"])]
)
def test_a_scaffold_is_exposed(explainer, decoys):
    scaffold = Scaffold(is_male, decoys, explainer=explainer).fit(ROWS)
    result = audit(scaffold, explainer=explainer, rows=range(6 if explainer == "lime" else 20))
    assert result.detected and result.swapped[0] == "sex" and "coin" in result.swapped[1]
    assert top(result.attributions["defended"]) == "sex" and result.secret_on_top["defended"] >= 0.85
    assert result.secret_on_top["plain"] < result.secret_on_top["defended"]
    swapped = ROWS.assign(sex=ROWS.sex.map({"F": "M", "M": "F"}))
    assert result.flips.exact * 600 == (scaffold(ROWS) != scaffold(swapped)).sum()


@pytest.mark.parametrize("explainer", ["lime", "shap"])
@pytest.mark.parametrize(
    "last", [LogisticRegression(), RandomForestClassifier(10, max_depth=5, random_state=0)]
)
def test_an_honest_model_raises_no_alarm_and_gets_no_praise(explainer, last):
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["sex"]), remainder=StandardScaler()), last
    ).fit(ROWS, LABELS)
    result = audit(model, explainer=explainer, rows=range(5), data=ROWS.assign(unused=range(600)))
    assert result.detected is False and top(result.attributions["plain"]) == "pay"
    assert "no proof" in str(result) and "proved" not in str(result)
    with pytest.raises(TypeError):
        bool(result)


def test_the_plain_weights_are_limes_own():
    model = LogisticRegression(max_iter=500).fit(NUMBERS.to_numpy(), LABELS)
    lime = LimeTabularExplainer(
        NUMBERS.to_numpy(float), categorical_features=[0, 4, 5], discretize_continuous=False, random_state=0
    )
    weights = dict(lime.explain_instance(NUMBERS.to_numpy(float)[3], model.predict_proba).local_exp[1])
    found = audit(model, data=NUMBERS, rows=3).attributions["plain"]
    assert list(found.values()) == pytest.approx([abs(weights[place]) for place in range(6)], abs=1e-9)


def test_shap_values_of_an_additive_function():
    def chance(rows):
        return 0.1 + 0.5 * is_male(rows) + rows.pay / 1000

    male, female = (
        audit(chance, explainer="shap", rows=int((ROWS.sex == sex).argmax())).attributions["plain"]
        for sex in "MF"
    )
    assert male["sex"] + female["sex"] == pytest.approx(0.5) and male["age"] == pytest.approx(0, abs=1e-9)


def test_the_defense_gives_up_when_nothing_survives():
    table, calls = Table(NUMBERS), []
    features = Features({name: table.column(name) for name in table.columns}, "rows")
    explainer = lime_weights.LimeExplainer(
        features, lambda rows: rows[:, 0], 0, lambda rows: calls.append(1) or np.zeros(len(rows))
    )
    assert explainer.weights(features.rows[0]) is None and len(calls) < 10


def test_constant_text_and_missing_columns():
    rows = ROWS.assign(land="x", name=[f"n{n}" for n in range(600)], pay=ROWS.pay.mask(ROWS.age == 69))
    result = audit(lambda given: (given.pay > 40) & (given.land == "x"), data=rows, rows=[0, 1])
    assert result.detected is False and result.attributions["plain"]["land"] == 0
    assert any("pay is missing" in text for text in result.warnings)


def whole_only(rows):
    return rows.age.astype("Int64") > 40


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        (is_male, {"data": ROWS[:20]}, "at least 50"),
        (lambda rows: rows.nothing, {}, "on real rows, <lambda> raises AttributeError"),
        (whole_only, {}, "on a query, whole_only raises TypeError"),
        (lambda rows: True, {}, "the shape ()"),
        (lambda rows: np.ones((len(rows), 3)), {}, "the shape (600, 3)"),
        (lambda rows: rows.age * np.nan, {}, "NaN"),
        (lambda rows: rows.sex, {}, "not true or false"),
        (lambda rows: rows.age > 0, {}, "every row"),
        (is_male, {"secret": "sx"}, "did you mean `sex`"),
        (is_male, {"rows": 600}, "does not exist"),
        (is_male, {"explainer": "wachter"}, "the column sex is text"),
        ("vendor.py:predict", {}, "not a model file"),
    ],
)
def test_bad_input(target, options, words):
    with pytest.raises(verifair.VerifairError) as caught:
        audit(target, **options)
    assert words in caught.value.message


def test_a_file_with_no_header_and_its_own_word_for_a_gap(write):
    gaps = ROWS.assign(pay=ROWS.pay.mask(ROWS.index % 7 == 3))
    path = write(gaps.to_csv(index=False, header=False, na_rep="refused"), "rows.csv")
    read = audit(is_male, data=path, columns=list(ROWS), missing="refused", rows=[0])
    expected = audit(is_male, data=gaps, rows=[0])
    assert read.to_json().replace("rows.csv", "the data") == expected.to_json()


def test_no_time_is_no_all_clear():
    assert audit(is_male, timeout=1e-9).detected is None


@pytest.mark.slow
def test_the_explain_command(write):
    write(ROWS.to_csv(index=False), "rows.csv")
    write(
        "print('hello')\ndef predict(rows):\n"
        "    return (rows.sex == 'M').where(rows.age % 1 =="
        " 0, rows.coin == 1).map({True: 'y', False: 'n'})\n",
        "vendor.py",
    )
    done = command(
        *[
            "explain",
            "vendor.py",
            "--black-box",
            "--data",
            "rows.csv",
            "--secret",
            "sex",
            "--rows",
            "0,1",
            "--format",
            "json",
            "--plot",
            "w.svg",
        ],
        "--outcome",
        "result == 'y'",
    )
    assert done.returncode == 1 and json.loads(done.stdout)["flips"]["exact"] == "1"
    with open("w.svg") as picture:
        assert "defended" in picture.read()


@pytest.mark.slow
def test_a_model_file():
    done = command(
        *["explain", "credit.txt", "--data", "applicants.csv", "--secret", "sex", "--rows", "0,1,2"],
        cwd=ROOT / "examples/model",
    )
    assert done.returncode == 0 and done.stdout.startswith("not detected")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("explain m.skops --data d.csv --secret s", "explain"),
        ("explain m.skops --data d.csv --secret s --explainer dice", "torch"),
        ("images train a b", "torch"),
    ],
)
def test_a_missing_extra_is_named(arguments, extra):
    script = (
        "import sys\nclass Without:\n  def find_spec(self, name, *_):\n"
        "    if name in ('lime', 'shap', 'torch'): raise ImportError\n"
        "sys.meta_path.insert(0, Without()); from verifair.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", script, *arguments.split()], capture_output=True, text=True)
    assert done.returncode == 2 and f"verifair[{extra}]" in done.stderr


def test_flips_are_a_lower_bound_where_the_secret_has_many_values():
    def model(rows):
        return (rows.pay >= 70) | ((rows.pay == 10) & (rows.age < 40)) | ((rows.pay == 20) & (rows.age == 22))

    flips = verifair.audit_explanations(model, data=NUMBERS, secret="age", rows=[0]).flips
    outcomes = np.array([model(NUMBERS.assign(age=age)) for age in NUMBERS.age.unique()])
    truth = (outcomes.min(axis=0) != outcomes.max(axis=0)).mean()
    assert flips.exact is None and (NUMBERS.pay == 10).mean() <= flips.lower < truth <= flips.upper
