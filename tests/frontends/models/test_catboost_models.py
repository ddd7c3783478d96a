"""CatBoost's models and files, held to their own `predict`."""

import random

import catboost
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import verifair
from agreement import assert_verdicts_are_true, lowered
from support import refusal, slow_except
from trained import TEXTS, everybody, people, targets, varies

SMALL = {"iterations": 12, "depth": 3, "learning_rate": 0.5, "thread_count": 1, "verbose": 0}
# Each with its kind of table, its task and its options. Combinations start at 200 trees, unless asked for.
MODELS = {
    "numbers": ("coded", "words", {}),
    "three": ("coded", "three", {}),
    "poisson": ("coded", "amount", {"loss_function": "Poisson", "learning_rate": 0.1}),
    "depthwise": ("coded", "binary", {"grow_policy": "Depthwise"}),
    "codes": ("coded", "binary", {"cat_features": TEXTS}),
    "one-hot": ("text", "binary", {"cat_features": TEXTS, "one_hot_max_size": 9}),
    "counters": ("text", "three", {"cat_features": TEXTS, "one_hot_max_size": 0}),
    "combinations": (
        "text",
        "binary",
        {"cat_features": TEXTS, "max_ctr_complexity": 3, "iterations": 40, "one_hot_max_size": 0},
    ),
}


def trained(name, rows=None, **more):
    kind, task, options = MODELS[name]
    family = catboost.CatBoostRegressor if task == "amount" else catboost.CatBoostClassifier
    model = family(**SMALL | options | more, allow_writing_files=False)
    return model.fit(people(kind)[0] if rows is None else rows, targets(people(kind)[1], task))


@pytest.mark.parametrize("name", slow_except(MODELS, "combinations"))
def test_verdicts_are_true(name):
    model, (kind, task, _) = trained(name), MODELS[name]
    if task == "amount":
        assert_verdicts_are_true(model, lambda rows: model.predict(rows) > 1.2, kind, "result > 1.2")
    else:
        assert_verdicts_are_true(model, model.predict, kind)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["combinations", "counters", "codes"])
def test_an_export_predicts_the_same_for_everybody(name):
    model, kind, found = trained(name), MODELS[name][0], {}
    exec(verifair.export(model, data=people(kind)[0], name="decide"), found)
    rows = everybody(kind)[0]
    assert [found["decide"](**row) for row in rows.to_dict("records")] == model.predict(rows).ravel().tolist()


@pytest.mark.parametrize("mode", ["Min", "Max"])
def test_missing_values_go_the_way_of_the_mode(mode):
    rows, merit = people("coded")
    model = trained("numbers", rows.assign(debt=rows.debt.mask(merit > 2)), nan_mode=mode)
    assert [column.name for column in lowered(model).columns if column.saw_missing] == ["debt"]


def test_a_category_that_the_data_lacks_prevents_a_proof():
    rows, model = people("text")[0], trained("counters")
    options = {"secret": "sex", "data": rows[rows.job != "cook"], "outcome": "result"}
    narrow = {"age": "18..18", "debt": "8..8"}
    result = verifair.check(model, **options, domain=narrow)
    assert result.verdict == "unknown" and "CatBoost knows and the data lacks" in result.reason
    person = everybody("text", range(18, 19), range(8, 9))[0].query("job == 'clerk'")
    assert not varies(person, model.predict(person).ravel(), ["sex"]).any()
    assert verifair.check(model, **options, domain=narrow | {"job": '{"clerk"}'}).verdict == "proved"


def test_a_category_that_no_split_names_is_not_overlooked():
    rows = people("text")[0][["sex", "job"]].query("job != 'cook'")
    rows = pd.concat([rows[rows.job == job] for job in sorted(set(rows.job))[:3]])
    options = {"cat_features": TEXTS, "one_hot_max_size": 9, "iterations": 1, "random_strength": 0}
    first, second, last = rows.job.unique()
    hired = np.where(rows.job == last, rows.sex == "M", rows.job == first) * 1
    model = catboost.CatBoostClassifier(**SMALL | options, allow_writing_files=False).fit(rows, hired)
    assert model.predict(rows).tolist() == hired.tolist()
    assert refusal(model, secret="sex", data=rows[rows.job != last]).code == "ambiguous-input"
    assert verifair.check(model, secret="sex", data=rows).verdict == "violated"
    listed = {"job": f'{{"{first}", "{second}"}}'}
    assert verifair.check(model, secret="sex", data=rows, domain=listed).verdict == "proved"


def test_categories_in_another_spelling_are_not_proved_alike():
    domain = {"sex": '{"female", "male"}', "job": '{"cook"}', "age": "18..39", "debt": "-3..8"}
    result = verifair.check(trained("counters"), secret="sex", domain=domain)
    assert result.verdict == "unknown" and "spelling" in result.reason


@pytest.mark.slow
@pytest.mark.parametrize("name", ["numbers", "poisson"])
def test_a_file_predicts_as_the_model_that_saved_it(name, tmp_path):
    model, rows = trained(name), people("coded")[0]
    model.save_model(str(tmp_path / "model.cbm"))
    joblib.dump(model, tmp_path / "model.joblib")
    outcome = "result > 1.2" if name == "poisson" else "result == 'hire'"
    expected = verifair.measure(model, secret="sex", data=rows, outcome=outcome).spread.exact
    for file, trust in (("model.cbm", False), ("model.joblib", True)):
        result = verifair.measure(tmp_path / file, secret="sex", data=rows, outcome=outcome, trust=trust)
        assert result.spread.exact == expected > 0


@pytest.mark.slow
def test_a_cutoff_on_the_result_of_a_file_may_mean_raw_scores(tmp_path):
    path, rows = tmp_path / "model.cbm", people("coded")[0]
    trained("numbers").save_model(str(path))
    error = refusal(path, secret="sex", data=rows, outcome="result > 0.3")
    assert error.code == "ambiguous-input" and "result.probability" in error.hint
    assert "highest-score" in [
        each.code for each in verifair.check(path, secret="sex", data=rows).assumptions
    ]


@pytest.mark.slow
def test_damage_is_an_error_and_no_crash(tmp_path):
    path, rows, chance = tmp_path / "model.cbm", people("text")[0], random.Random(0)
    trained("counters").save_model(str(path))
    content = path.read_bytes()
    for size in (4, len(content) // 2, len(content) - 9):
        path.write_bytes(content[:size])
        assert refusal(path, secret="sex", data=rows).code == "bad-model"
    words = np.frombuffer(content[: len(content) // 4 * 4], np.uint32)
    for place in chance.sample(np.flatnonzero((words > 0) & (words < 40)).tolist(), 8):  # sizes and indexes
        path.write_bytes(content[: 4 * place] + b"\0\0\0\x70" + content[4 * place + 4 :])
        try:
            assert verifair.check(path, secret="sex", data=rows).verdict == "violated"
        except verifair.VerifairError as error:
            assert error.code in ("bad-model", "model-mismatch")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["numbers", "codes"])
def test_a_model_inside_another_is_never_proved_wrongly(name):
    rows, merit = people("coded")
    inner = trained(name)
    for model in (
        CalibratedClassifierCV(FrozenEstimator(inner)).fit(rows, targets(merit, MODELS[name][1])),
        make_pipeline(StandardScaler(), clone(trained("numbers"))).fit(rows, merit > 0.5),
    ):
        assert verifair.check(model, secret="sex", data=rows).verdict == "violated"


def test_texts_that_are_the_same_number_stay_apart():
    rows = pd.DataFrame({"branch": ["2", "02", "7"] * 40, "age": [20, 60, 60] * 30 + [60, 60, 20] * 10})
    options = {"cat_features": ["branch"], "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostClassifier(5, 0.7, 1, **options).fit(rows, (rows.age > 40) * 1)
    found = verifair.measure(model, secret="branch", data=rows)
    rates = pd.Series(model.predict(rows)).groupby(rows.branch).mean().to_dict()
    assert {group.secret["branch"]: group.rate.value for group in found.groups} == rates
