"""The interval checker encloses what Python and the real models compute, and rejects false certificates."""

import copy
import json
import math
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import verifair
from kinds.interval_certificates import no_limit, random_term, share_enclosed
from verifair.certificates import intervals
from verifair.certificates.claims import Refuted
from verifair.ir.passes.numbering import Numbering
from verifair.ir.terms.builder import Terms
from verifair.prove import statements
from verifair.runtime.deadline import Deadline
from verifair.solve.goals import take_step
from verifair.solve.resources import open_resources


def test_bounds_hold_what_python_computes():
    choose, generator = random.Random(0).choice, np.random.default_rng(0)
    found = [term for _ in range(80) for term in random_term(Terms(Deadline()), choose) if term.args]
    assert np.mean([share_enclosed(term, generator, 16) for term in found]) > 0.7


def composed(name):
    """Return an estimator, and the options under which sex cannot change its outcome."""
    pytest.importorskip("sklearn")
    from sklearn import calibration, ensemble, linear_model, neural_network, tree

    logistic, ridge = linear_model.LogisticRegression(), linear_model.Ridge()
    forest = ensemble.RandomForestClassifier(3, max_depth=3, random_state=0)
    network = neural_network.MLPClassifier((4,), solver="lbfgs", alpha=1, max_iter=2000, random_state=0)
    members = [("a", logistic), ("b", forest), ("c", network)]
    regressors = [("a", ridge), ("b", tree.DecisionTreeRegressor(max_depth=3, random_state=0))]
    rich, near = {"assume": "income > 8"}, {"outcome": "result.probability", "tolerance": 0.45}
    return {
        "sigmoid": (calibration.CalibratedClassifierCV(logistic, cv=2), near),
        "isotonic": (calibration.CalibratedClassifierCV(logistic, cv=2, method="isotonic"), rich),
        "three classes": (calibration.CalibratedClassifierCV(logistic, cv=2), {"assume": "income > 8.8"}),
        "soft vote": (ensemble.VotingClassifier(members, voting="soft"), near),
        "hard vote": (ensemble.VotingClassifier(members), rich),
        "stack": (ensemble.StackingClassifier(members[:2], cv=2), rich),
        "stack under trees": (ensemble.StackingClassifier(members[::2], forest, cv=2), rich),
        "median": (ensemble.AdaBoostRegressor(ridge, n_estimators=3, random_state=0), {"tolerance": 0.45}),
        "mean": (ensemble.VotingRegressor(regressors), {"tolerance": 0.9}),
    }[name]


def write_model(name):
    estimator, options = composed(name)
    from sklearn import compose, pipeline, preprocessing

    generator = np.random.default_rng(0)
    rows = pd.DataFrame({"sex": generator.choice(["F", "M"], 300), "income": generator.uniform(1, 9, 300)})
    rows["age"] = generator.integers(18, 80, 300)
    score = rows.income + generator.normal(0, 1, 300) + 0.5 * (rows.sex == "M")
    steps = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["sex"]), (preprocessing.StandardScaler(), ["income", "age"])
    )
    labels = np.digitize(score, [3, 6] if name == "three classes" else [5])
    Path("model.pkl").write_bytes(pickle.dumps(pipeline.make_pipeline(steps, estimator).fit(rows, labels)))
    rows.to_csv("rows.csv", index=False)
    return {"secret": "sex", "trust": True, "data": "rows.csv", **options}


@pytest.mark.slow
@pytest.mark.usefixtures("shared_solver")
@pytest.mark.parametrize(
    "name",
    [
        *("isotonic", "three classes", "soft vote", "hard vote"),
        *("stack", "stack under trees", "median", "mean"),
    ],
)
def test_a_composed_model_is_enclosed_and_certified(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = write_model(name)
    with statements.recording() as readings:
        assert verifair.check("model.pkl", **options)
    subject = readings[0].composition.subject
    outcome = Numbering(subject.terms).encode(subject.outcome)  # evaluating it calls the real model
    assert share_enclosed(outcome, np.random.default_rng(0), 40) > 0.9
    with open_resources(math.inf, 0) as resources:
        (certificate,) = take_step("intervals", resources, readings[0].goal(0))
        intervals.check(certificate.claim, certificate.argue(), no_limit)


@pytest.mark.slow
@pytest.mark.usefixtures("shared_solver")
def test_no_argument_proves_a_false_claim_about_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = write_model("sigmoid")
    evidence = json.loads(Path(verifair.audit("model.pkl", out="out", **options).evidence).read_text())
    assert verifair.verify("out/evidence.json", trust=True)
    assert verifair.check("model.pkl", **options | {"tolerance": 0.01}).verdict == "violated"
    stored = next(each for each in evidence["certificates"] if each["kind"] == "intervals")
    stricter = stored["claim"] | {"program": stored["claim"]["program"].replace("0.45,0.45", "0.01,0.01")}
    assert stricter != stored["claim"]
    with pytest.raises(Refuted):
        intervals.check(stricter, stored["argument"], no_limit)


@pytest.mark.slow
@pytest.mark.usefixtures("shared_solver")
@pytest.mark.parametrize("test", ["math.erf(a / 10_000) > 0.8427", "math.lgamma(a / 10_000 + 2) > 0.6931"])
def test_a_function_that_only_evaluation_proved_is_certified(tmp_path, test):
    (tmp_path / "rule.py").write_text(f"""import math
def rule(female: bool, a: int):
    assert 0 <= a <= 30_000
    return {test} if female else a >= 10_000
""")
    evidence = verifair.audit(tmp_path / "rule.py", secret="female", out=tmp_path / "out").evidence
    assert verifair.verify(evidence, certificates_only=True) and verifair.verify(evidence)


# That x * (10 - x) > 35 for some whole x from 0 to 10. It is at most 25.
STEPS = [
    ["between", [], 10, 10],
    ["negate", [0]],
    ["add", [1, 2]],
    ["multiply", [0, 3]],
    ["between", [], 35, 35],
    ["below", [5, 4]],
]
CUTS = "0 0 5 1 0 3 2 0 7"


def check(steps=STEPS, cuts=CUTS, box=(0, 10, True)):
    intervals.check({"box": [box], "program": json.dumps(steps)}, {"cuts": cuts}, no_limit)


def with_step(place, step):
    steps = copy.deepcopy(STEPS)
    steps[place] = step
    return steps


def test_no_cuts_prove_a_claim_that_one_point_meets():
    check()
    generator = random.Random(0)
    for _ in range(200):
        cuts = " ".join(f"{generator.randint(0, 2 * n)} 0 {generator.randint(0, 9)}" for n in range(4))
        with pytest.raises(Refuted):
            check(with_step(4, ["between", [], 24.99, 24.99]), cuts)


@pytest.mark.parametrize(
    "change",
    [
        {"cuts": ""},
        {"cuts": "0 0 5 1 0 3 2 0 11"},
        {"cuts": "0 0 5 1 0 3 2 0 nan"},
        {"box": (0, 2**53 + 2, True)},
        {"steps": with_step(0, ["between", [], 12, 12])},
        {"steps": with_step(4, ["unknown", []])},
        {"steps": with_step(3, ["divide", [0, 3]])},
        {"steps": with_step(3, ["pieces", [0], [0, 9], [0], [0]])},
        {"steps": with_step(3, ["polyline", [0], [0, 1, 2], [0, 99, 0]])},
        {"steps": with_step(3, ["trees", [0], [[[0, 0, 0]]]])},
        {"steps": [*STEPS[:2], ["unknown", []], ["median", [0, 0, 3], [1, 1, 1]], *STEPS[4:]]},
    ],
)
def test_a_mutated_certificate_is_refuted(change):
    with pytest.raises(Refuted):
        check(**change)
