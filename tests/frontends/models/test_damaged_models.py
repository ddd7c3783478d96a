"""Damaged model files end as `bad-model`, and never in a crash or a loop of native code.

A crash would take the test runner with it, so the files are loaded in a process of their own.
"""

import copy
import json
import pickle
import random
import re
import subprocess
import sys

import joblib
import numpy as np
import pytest
import skops.io
from sklearn import calibration, ensemble, neighbors, svm, tree

import verifair
from support import refusal
from trained import fit, fitted, lightgbm, people, xgboost

WRONG = (-1, 0, 1, 2, -2, 7, 77, 1000, 900_000_000, -900_000_000, 2**31 - 1)
CHILD = """
import sys, verifair
for path in sys.stdin.read().split():
    print(path, end=" ", flush=True)
    try:
        rows = path.split("-")[0] + ".csv"
        verifair.measure(path, secret="sex", data=rows, trust=True, outcome="result > 0")
        print("measured")
    except verifair.VerifairError as error:
        print(error.code)
"""


def in_text(text, chance):
    """Change one number, or drop or double one line."""
    if chance.random() < 0.85:
        found = chance.choice(list(re.finditer(r"(?<![\w.])-?\d+(?![\w.])", text.partition("[boosting:")[0])))
        return f"{text[: found.start()]}{chance.choice([*WRONG, ''])}{text[found.end() :]}".encode()
    lines = text.split("\n")
    place = chance.randrange(len(lines))
    lines[place : place + 1] = chance.choice([[], lines[place : place + 1] * 2, [lines[place][:5]]])
    return "\n".join(lines).encode()


def in_bytes(content, chance):
    changed = bytearray(content)
    for _ in range(chance.choice([1, 1, 3])):
        changed[chance.randrange(len(changed))] = chance.choice([0, 1, 127, 255, chance.randrange(256)])
    return bytes(changed)


def index_arrays(obj):
    """Yield the arrays of integers in a fitted estimator, and in the estimators and trees that it holds."""
    if isinstance(obj, np.ndarray) and obj.dtype.names:
        yield from (obj[name] for name in obj.dtype.names if obj.dtype[name].kind in "iu")
    elif isinstance(obj, np.ndarray) and obj.dtype.kind in "iu":
        yield obj
    elif isinstance(obj, list | tuple) or (isinstance(obj, np.ndarray) and obj.dtype == object):
        for item in obj:
            yield from index_arrays(item)
    elif hasattr(obj, "children_left"):
        yield from (obj.children_left, obj.children_right, obj.feature)
    elif hasattr(obj, "get_arrays"):
        yield from index_arrays(obj.get_arrays())
    elif hasattr(obj, "__dict__") and not isinstance(obj, type):
        yield from index_arrays([value for name, value in vars(obj).items() if name != "classes_"])


def in_estimator(model, chance):
    model = copy.deepcopy(model)
    array = chance.choice([each for each in index_arrays(model) if each.size and each.flags.writeable])
    array[tuple(chance.randrange(size) for size in array.shape)] = np.int64(chance.choice(WRONG)).astype(
        array.dtype
    )
    return pickle.dumps(model)


def small_tree():
    return tree.DecisionTreeClassifier(max_depth=3)


def damaged_files(chance):
    """Yield the kind of table that each takes, its suffix and its content."""
    native, linear = fit(lightgbm(n_estimators=2), "native"), fit(lightgbm(n_estimators=2, linear_tree=True))
    boosted = fit(xgboost(n_estimators=2, enable_categorical=True), "native", "three")
    estimators = [
        fit(ensemble.AdaBoostClassifier(small_tree(), n_estimators=2)),
        fit(calibration.CalibratedClassifierCV(ensemble.GradientBoostingClassifier(n_estimators=2), cv=2)),
        fit(ensemble.BaggingClassifier(ensemble.HistGradientBoostingClassifier(max_iter=2), 2)),
        fit(svm.SVC()),
        fit(neighbors.KNeighborsClassifier()),
    ]
    for _ in range(6):
        yield "native", "txt", in_text(native.booster_.model_to_string(), chance)
        yield "coded", "txt", in_text(linear.booster_.model_to_string(), chance)
        yield "native", "json", in_text(boosted.get_booster().save_raw("json").decode(), chance)
        yield "native", "ubj", in_bytes(boosted.get_booster().save_raw("ubj"), chance)
        yield "coded", "pkl", in_estimator(chance.choice(estimators), chance)


@pytest.mark.slow
def test_random_damage_never_crashes(tmp_path):
    names = []
    for number, (kind, suffix, content) in enumerate(damaged_files(random.Random(0))):
        names.append(f"{kind}-{number}.{suffix}")
        (tmp_path / names[-1]).write_bytes(content)
    for kind in ("coded", "native"):
        people(kind)[0][:100].to_csv(tmp_path / f"{kind}.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-c", CHILD], input=" ".join(names), cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{done.stdout[-100:]}\n{done.stderr[-2000:]}"
    endings = [
        line.split()[-1] for line in done.stdout.splitlines() if line.split()[:1] and line.split()[0] in names
    ]
    print({ending: endings.count(ending) for ending in set(endings)})
    assert "bad-model" in endings and "internal-fault" not in endings


@pytest.mark.parametrize("dump", [skops.io.dump, joblib.dump])
def test_a_damaged_tree_inside_another_model(dump, tmp_path):
    model = fit(ensemble.VotingClassifier([("bag", ensemble.BaggingClassifier(small_tree(), 2))]))
    model.estimators_[0].estimators_[1].tree_.children_right[0] = 0
    dump(model, path := tmp_path / ("model.skops" if dump is skops.io.dump else "model.joblib"))
    assert "form a loop" in refusal(path, secret="sex", trust=True).message


class Unloaded:
    """Pickles as a booster with another state, without that ever being loaded here."""

    def __init__(self, booster, **changes):
        self.cls, self.state = type(booster), booster.__getstate__() | changes

    def __reduce__(self):
        return object.__new__, (self.cls,), self.state


def test_a_damaged_booster_inside_a_pickle(tmp_path):
    booster = fitted("lightgbm").booster_
    text = re.sub(r"split_feature=\d", "split_feature=9", booster.model_to_string(), count=1)
    joblib.dump(Unloaded(booster, _handle=text), path := tmp_path / "model.joblib", compress=3)
    assert "a column that the model does not have" in refusal(path, secret="sex", trust=True).message


@pytest.mark.parametrize(
    "options",
    [
        {"booster": "gblinear"},
        {"booster": "dart"},
        {"tree_method": "exact", "gamma": 8},
        {"grow_policy": "lossguide", "num_parallel_tree": 2},
        {"multi_strategy": "multi_output_tree"},
    ],
    ids=json.dumps,
)
def test_no_sound_booster_is_taken_for_damaged(options, tmp_path):
    model, rows = fit(xgboost(n_estimators=3, **options), task="three"), people("coded")[0]
    model.save_model(path := tmp_path / "model.ubj")
    groups = verifair.measure(path, secret="sex", data=rows, outcome="result == 2").groups
    assert sum(group.selected for group in groups) == (model.predict(rows) == 2).sum()
