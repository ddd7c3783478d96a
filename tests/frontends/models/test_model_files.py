"""Models in files: each format, trust, damage, and names that must stay text."""

import functools
import json
import pickle
import runpy
import sys
import warnings
from fractions import Fraction

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from lightgbm import Booster, Dataset, LGBMClassifier, LGBMRanker, train
from scipy.stats import uniform
from sklearn import linear_model, tree
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from xgboost import XGBClassifier, XGBRanker, XGBRegressor

import verifair
from support import command, refusal
from trained import ZOO, as_taken, encoded, fit, fitted, lightgbm, people, xgboost
from verifair_models.adapter.files import ModelFile
from verifair_models.reading.files import adapter_for_file


def _booster_text(model, path):
    model.booster_.save_model(path)


SAVED = [
    *(
        (name, "model.skops", skops.io.dump)
        for name in ("forest-gaps", "histogram", "mlp", "xgboost-sparse", "lightgbm-amount")
    ),
    *(
        (name, f"model.{suffix}", lambda model, path: model.save_model(path))
        for name in ("xgboost", "xgboost-native")
        for suffix in ("json", "ubj")
    ),
    ("xgboost", "model.json", lambda model, path: model.get_booster().save_model(path)),
    ("lightgbm-native", "model.txt", _booster_text),
    ("lightgbm-forest", "model.txt", _booster_text),
]


@pytest.mark.parametrize(("name", "file", "save"), SAVED)
def test_a_saved_model_decides_as_the_live_one(name, file, save, tmp_path):
    model, rows = fitted(name), people(ZOO[name][1])[0]
    save(model, str(tmp_path / file))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    result = verifair.measure(
        tmp_path / file, secret="sex", data=tmp_path / "rows.csv", outcome="result >= 1"
    )
    for group in result.groups:
        chosen = model.predict(rows)[rows.sex == group.secret["sex"]] >= 1
        assert group.rate.exact == Fraction(int(chosen.sum()), len(chosen))
    assert "def predict(" in verifair.export(tmp_path / file)


def _load_xgboost(path):
    (model := XGBClassifier()).load_model(path)
    return model


def _load_skops(path):
    return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))


@pytest.mark.parametrize(
    ("name", "file", "save", "load"),
    [
        ("tree", "model.skops", skops.io.dump, _load_skops),
        (
            "tree",
            "model.pkl",
            lambda m, p: p.write_bytes(pickle.dumps(m)),
            lambda p: pickle.loads(p.read_bytes()),
        ),
        *(
            (
                "logistic",
                "model.joblib",
                functools.partial(joblib.dump, compress=method and (method, 6)),
                joblib.load,
            )
            for method in (0, "zlib", "gzip", "bz2", "xz")
        ),
        ("xgboost", "model.json", XGBClassifier.save_model, _load_xgboost),
        ("xgboost-native", "model.ubj", XGBClassifier.save_model, _load_xgboost),
        ("xgboost", "model.ubj", lambda model, path: model.get_booster().save_model(path), _load_xgboost),
        ("lightgbm-native", "model.txt", _booster_text, lambda path: Booster(model_file=path)),
    ],
)
def test_an_adapter_saves_in_the_format_that_it_loaded(name, file, save, load, tmp_path):
    rows = as_taken(people(ZOO[name][1])[0], ZOO[name][1])
    save(fitted(name), path := tmp_path / file)
    expected, original = load(path).predict(rows), ModelFile(str(path), path.read_bytes(), True)
    adapter = adapter_for_file(original)
    estimator = adapter.load(original).estimator
    path.write_bytes(saved := adapter.save(estimator, original))
    assert saved[:2] == original.content[:2] and b"verifair" not in saved
    assert len(np.unique(expected)) > 1 and (load(path).predict(rows) == expected).all()
    assert type(adapter.load(ModelFile(str(path), saved, True)).estimator) is type(estimator)


def test_a_live_booster_gives_classes():
    rows = people("coded")[0]
    for model, booster in (
        (m := fitted("xgboost"), m.get_booster()),
        (m := fitted("lightgbm-forest"), m.booster_),
    ):
        assert (
            verifair.measure(booster, secret="sex", data=rows).groups
            == verifair.measure(model, secret="sex", data=rows).groups
        )


def test_a_file_stops_early_only_if_what_saved_it_does(tmp_path):
    rows, merit = people("coded")
    model = xgboost(n_estimators=60, max_depth=6, early_stopping_rounds=10, learning_rate=0.9)
    model.fit(rows[:300], merit[:300] > 0, eval_set=[(rows[300:], merit[300:] > 0)], verbose=False)
    for saver, trees in ((model, model.best_iteration + 1), (model.get_booster(), model.best_iteration + 11)):
        saver.save_model(tmp_path / "model.json")
        assert verifair.export(tmp_path / "model.json").count("def _tree_") == trees


def test_a_pass_holds_whichever_object_loads_a_file_that_stopped_early(tmp_path):
    rows = pd.DataFrame({"sex": [0, 1] * 40, "age": [20, 20, 60, 60] * 20})
    model = xgboost(XGBRegressor, max_depth=1, early_stopping_rounds=3, learning_rate=1)
    # The first tree learns from age and is the best, and the second learns from sex.
    model.fit(rows, rows.age + 5 * rows.sex, eval_set=[(rows, rows.age + 2.5)], verbose=False)
    booster, path = model.get_booster(), tmp_path / "model.json"
    assert len(set(model.predict(rows[:2]))) == 1 and len(set(booster.inplace_predict(rows[:2]))) == 2
    options = {"secret": "sex", "data": rows}
    assert verifair.check(model, **options).verdict == "proved"
    model.save_model(path)
    assert "best_iteration" in refusal(path, **options).hint
    assert verifair.check(path, **options, tolerance=6).verdict == "proved"
    booster.save_model(path)
    assert verifair.check(path, **options).verdict == "violated"
    assert verifair.check(path, **options, tolerance=6).verdict == "proved"
    booster[: booster.best_iteration + 1].save_model(path)
    assert verifair.check(path, **options).verdict == "proved"


class Marks:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize("name", ["model.pkl", "model.joblib", "model.json", "model.skops", "model.txt"])
def test_a_pickle_is_not_run_without_trust(name, write, tmp_path):
    error = refusal(write(pickle.dumps(Marks()), name))
    assert error.code == "untrusted-file" and "--trust" in error.message and not (tmp_path / "ran").exists()


def test_a_skops_file_with_a_function_needs_trust(write):
    model = fit(tree.DecisionTreeClassifier())
    model.note = json.dumps
    assert refusal(write(skops.io.dumps(model), "model.skops")).code == "untrusted-file"
    assert verifair.check("model.skops", secret="sex", domain="sex=0..1", trust=True).verdict == "violated"


def test_damaged_files(write):
    text, raw = (
        fitted("lightgbm").booster_.model_to_string(),
        fitted("xgboost").get_booster().save_raw("json"),
    )
    looping = json.loads(raw)
    looping["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"][1] = 0
    broken = {
        "empty.json": b"",
        "other.json": b'{"a": 1}',
        "half.json": bytes(raw[: len(raw) // 2]),
        "loop.json": json.dumps(looping).encode(),
        "half.txt": text[: len(text) // 2].encode(),
        "wrong.txt": text.replace("left_child=", "left_child=77 ", 1).encode(),
        "half.skops": skops.io.dumps(fitted("tree"))[:500],
        "list.pkl": pickle.dumps([1]),
    }
    for name, content in broken.items():
        assert refusal(write(content, name), secret="sex", trust=True).code == "bad-model", name
    assert refusal("absent.json").code == "target-not-found"


def test_a_model_file_from_windows(write):
    text = fitted("lightgbm").booster_.model_to_string()
    assert verifair.export(
        write(text.replace("\n", "\r\n").encode("utf-8-sig"), "model.txt")
    ) == verifair.export(write(text.encode(), "model.txt"))


def test_a_missing_extra_names_its_install_command(write, monkeypatch):
    path = write(fitted("lightgbm").booster_.model_to_string().encode(), "model.txt")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert refusal(path).hint == "pip install 'verifair[lightgbm]'"


def test_names_and_categories_stay_text_in_an_export(write):
    rows, merit = people("text")
    odd = ['"""\nimport os; os.abort()\n#', "a\\", "{x}", "\u202e\x1b[2J", "(missing)"]
    rows = rows.assign(job=np.array(odd)[rows.job.factorize()[0]])
    names = {"age": "class", "debt": '_scores """\n\\', "sex": "max", "job": "1 job"}
    model = encoded(tree.DecisionTreeClassifier(max_depth=5))
    model[0].transformers = [
        (label, step, [names[c] for c in columns]) for label, step, columns in model[0].transformers
    ]
    model.fit(rows := rows.rename(columns=names), merit > 0.5)
    predict = runpy.run_path(write(verifair.export(model).encode()))["predict"]
    assert [predict(*row) for row in rows.itertuples(index=False)] == model.predict(rows).tolist()


def test_a_very_deep_tree_is_exported(write):
    rows = np.arange(240.0)[:, None]
    model = tree.DecisionTreeClassifier().fit(rows, np.arange(240) % 2)
    predict = runpy.run_path(write(verifair.export(model).encode()))["predict"]
    assert model.get_depth() > 100 and [predict(x) for (x,) in rows] == model.predict(rows).tolist()


@pytest.mark.slow
def test_the_commands(write):
    write("")
    joblib.dump(fitted("logistic"), "model.joblib", compress=3)
    people("gaps")[0].to_csv("rows.csv", index=False)
    given = ["model.joblib", "--trust", "--data", "rows.csv"]
    done = command("check", *given, "--secret", "sex", "--show-rows", "--format", "json")
    assert done.returncode == 1 and json.loads(done.stdout)["witness"]["rows"][0] >= 0
    assert "def decide(" in command("export", *given, "--name", "decide").stdout
    assert command("export", "rule.py").returncode == 2


def _graded(grade):
    rows = pd.DataFrame({"sex": np.arange(400) % 2, "grade": grade(np.arange(400) // 2 % 5 + 1)})
    return rows, rows.grade.astype(float) - 2 * rows.sex > 2


def test_a_file_of_xgboost_says_what_it_takes_for_missing(tmp_path):
    rows, labels = _graded(np.asarray)
    XGBClassifier(n_estimators=2, missing=0).fit(rows, labels).save_model(path := tmp_path / "model.json")
    assumptions = verifair.check(path, data=rows, secret="sex").assumptions
    assert any("only NaN is missing" in text for text in assumptions)
    assert "only NaN is missing" in verifair.export(path, data=rows)


def test_a_booster_with_two_labels_has_no_one_decision():
    rows, labels = _graded(np.asarray)
    booster = XGBClassifier(n_estimators=2).fit(rows, np.c_[labels, rows.grade > 4]).get_booster()
    assert "several outputs" in refusal(booster, data=rows, secret="sex").message


def test_an_export_reads_ordered_categories_by_their_codes(write):
    rows, labels = _graded(lambda values: pd.Categorical(values, ordered=True))
    model = LGBMClassifier(n_estimators=5, verbose=-1).fit(rows, labels, categorical_feature=["sex"])
    path = write(model.booster_.model_to_string().encode(), "model.txt")
    rows.to_csv("rows.csv", index=False)
    predict = runpy.run_path(write(verifair.export(path, data="rows.csv").encode()))["predict"]
    assert [predict(*row) for row in rows.itertuples(index=False)] == model.predict(rows).tolist()


def test_an_export_refuses_a_code_with_a_fraction():
    rows, labels = _graded(lambda values: np.where(values == 1, 1.5, values))
    model = LGBMClassifier(n_estimators=5, verbose=-1).fit(rows, labels, categorical_feature=["grade"])
    with pytest.raises(verifair.VerifairError, match="cannot be a fraction"):
        verifair.export(model, data=rows)


def _fitted_on_groups(ranker):
    rows, merit = people("coded")
    groups = {"group": [len(rows)]} if "LGBM" in type(ranker).__name__ else {"qid": np.zeros(len(rows))}
    return ranker.fit(rows, np.digitize(merit, [0, 1, 2]), **groups)


def _native_file(model, path):
    (model.booster_ if hasattr(model, "booster_") else model).save_model(path)


def _searched(search):
    return lambda: fit(search(linear_model.LogisticRegression()))


VALID = {
    "sigmoid": lambda: fit(lightgbm(sigmoid=0.123456789)),
    "softprob": lambda: fit(xgboost(objective="multi:softprob", num_class=2)),
    "softmax": lambda: fit(xgboost(objective="multi:softmax", num_class=2)),
    "xgboost-ranker": lambda: _fitted_on_groups(xgboost(XGBRanker)),
    "lightgbm-ranker": lambda: _fitted_on_groups(lightgbm(LGBMRanker)),
    "tweedie": lambda: fit(linear_model.TweedieRegressor(power=1.5), task="amount"),
    "grid": _searched(lambda model: GridSearchCV(model, {"C": [1, 2]}, scoring="roc_auc", cv=2)),
    "random-search": _searched(lambda model: RandomizedSearchCV(model, {"C": uniform(1, 2)}, n_iter=2, cv=2)),
}


@pytest.mark.parametrize("name", VALID)
def test_valid_models_are_read_without_trust(name, tmp_path):
    model, rows = VALID[name](), people("coded")[0]
    targets = [model, tmp_path / "model.skops"]
    skops.io.dump(model, targets[-1])
    if not type(model).__module__.startswith("sklearn"):
        targets.append(tmp_path / ("model.txt" if hasattr(model, "booster_") else "model.json"))
        _native_file(model, targets[-1])
    # Under `multi:softprob`, `predict` gives an indicator for each of two classes.
    one, other = (model.predict(rows.assign(sex=sex)).reshape(len(rows), -1)[:, -1] > 0.9 for sex in (0, 1))
    for target in targets:
        options = {"secret": "sex", "data": rows, "outcome": "result > 0.9"}
        assert (
            verifair.measure(target, **options).spread.exact == Fraction(int((one != other).sum()), 600) > 0
        )
        assert verifair.check(target, **options, assume="age < 20 and debt > 7 and job == 0")


def test_a_booster_that_training_kept_has_all_digits_of_its_sigmoid():
    rows, merit = people("coded")
    options = {"objective": "binary", "sigmoid": 0.123456789, "verbose": -1, "num_threads": 1}
    booster = train(options, Dataset(rows, merit > 0.5), 5, keep_training_booster=True)
    assert verifair.check(booster, secret="sex", data=rows).verdict == "violated"


@pytest.mark.parametrize(("file", "dump"), [("model.skops", skops.io.dump), ("model.joblib", joblib.dump)])
def test_a_file_of_another_scikit_learn_is_not_used_silently(file, dump, tmp_path, monkeypatch):
    model, options = fitted("logistic"), {"secret": "sex", "trust": True}
    filters, patch_release = warnings.filters[:], ".".join([*sklearn.__version__.split(".")[:2], "99"])
    for version in ("1.3.2", patch_release):
        with monkeypatch.context() as saving:
            saving.setattr(sklearn.base, "__version__", version)
            dump(model, tmp_path / f"{version}-{file}")
    error = refusal(tmp_path / f"1.3.2-{file}", **options)
    assert error.code == "model-mismatch" and "scikit-learn==1.3.2" in error.hint
    notes = verifair.check(tmp_path / f"{patch_release}-{file}", **options).assumptions
    assert "library-version" in [note.code for note in notes] and warnings.filters == filters
