"""Exact costs on one instance, and their certificates."""

import copy
import json
import math
from dataclasses import astuple
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import verifair
from support import ROOT, command, slow_except

ORDERS = {"l1": 1, "l2": 2, "linf": math.inf}
NEIGHBORS = json.loads((ROOT / "examples/poisoning/neighbors.json").read_text())
TURNING = json.loads((ROOT / "examples/poisoning/turning.json").read_text())


def verified(report, folder):
    (folder / "report.json").write_text(report if isinstance(report, str) else json.dumps(report))
    return verifair.verify(folder / "report.json")


def as_length(cost, norm):
    return math.sqrt(cost) if norm == "l2" else float(cost)


@pytest.mark.parametrize("norm", ORDERS)
@pytest.mark.parametrize("model", ["1nn", "svm"])
def test_accepted_queries_are_left_out_of_the_verdict(tmp_path, model, norm):
    # On this line, the boundary is at 2, and the poison moves it to 3.
    line = {"model": model, "norm": norm, "points": [[0], [4]], "labels": [0, 1], "poison": [[2]]}
    result = verifair.check_poisoning(line, queries=[[5], [1], [2]])
    assert result.verdict == "proved" and result.already_accepted == (0, 2)
    assert "every rejected query" in str(result) and "does not rise" not in str(result)
    report = json.loads(result.to_json())
    assert verified(report, tmp_path)
    for edit in ({"already_accepted": [0, 1, 2]}, {"already_accepted": [0]}, {"verdict": "violated"}):
        assert verified(report | edit, tmp_path).verdict == "violated"
    # Format 1 counted every query, and is still read that way.
    old = report | {"certificate": report["certificate"] | {"format": 1}}
    assert not verified(old, tmp_path) and verified(old | {"verdict": "violated"}, tmp_path)
    # A query that loses a tie is rejected at the cost 0, and a distant poison does not raise that.
    tied = verifair.check_poisoning(line, queries=[[5], [2]], poison=[[-1]], ties="unfavorable")
    assert tied.verdict == "violated" and tied.already_accepted == (0,)
    assert "0 of 1 rejected queries" in str(tied) and verified(tied.to_json(), tmp_path)
    with pytest.raises(verifair.VerifairError, match="every query is accepted") as caught:
        verifair.check_poisoning(line, queries=[[5], [2]])
    assert caught.value.code == "bad-instance"
    vacuous = json.loads(verifair.check_poisoning(line, queries=[[1]]).to_json())
    vacuous["instance"]["queries"] = [["5"]]
    if model == "svm":  # whose certificate does not depend on the queries
        vacuous |= {"queries": [{"before": "0", "after": "0"}], "already_accepted": [0], "poisonous": False}
        assert "no query is rejected" in verified(vacuous, tmp_path).reason


@pytest.mark.parametrize("norm", ORDERS)
def test_accepted_queries_are_those_of_scikit_learn(norm):
    points, queries = np.split(np.random.default_rng(2).normal(size=(12, 2)).round(3), [4])
    model = KNeighborsClassifier(1, p=ORDERS[norm]).fit(points, [0, 1, 0, 1])
    accepted = verifair.check_poisoning(model, queries=queries, poison=[]).already_accepted
    assert accepted and accepted == tuple(np.flatnonzero(model.predict(queries)))


@pytest.mark.parametrize("norm", ORDERS)
@pytest.mark.parametrize("seed", range(3))
def test_neighbors_against_a_fine_grid(tmp_path, norm, seed):
    random = np.random.default_rng(seed)
    points = np.column_stack(np.divmod(random.choice(81, 9, replace=False), 9))
    labels = np.arange(9) < 2
    result = verifair.check_poisoning(
        {"points": points[:7], "labels": labels[:7], "poison": points[7:], "queries": points[2:4]},
        model="1nn",
        norm=norm,
    )
    axis = np.arange(-8, 16, 1 / 16)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    for stage, size in (("before", 7), ("after", 9)):
        distances = cdist(grid, points[:size], "minkowski", p=ORDERS[norm])
        winners = grid[distances[:, :2].min(axis=1) <= distances[:, 2:].min(axis=1) + 1e-12]
        for query, found in zip(points[2:4], result.queries, strict=True):
            on_grid = np.linalg.norm(winners - query, ORDERS[norm], axis=1).min()
            assert on_grid - 0.15 <= as_length(getattr(found, stage), norm) <= on_grid + 1e-9
    assert verified(result.to_json(), tmp_path)


@pytest.mark.parametrize(("norm", "dual"), [("l1", math.inf), ("l2", 2), ("linf", 1)])
@pytest.mark.parametrize("softness", [None, 0.5])
def test_the_svm_is_that_of_scikit_learn(tmp_path, norm, dual, softness):
    points = np.random.default_rng(1).integers(-20, 20, (40, 3))
    scores = points @ [2, -1, 1]
    labels = scores + np.resize([-9, 9], 40) * bool(softness) > 0
    query = points[scores.argmin()]
    result = verifair.check_poisoning(
        {"points": points, "labels": labels, "queries": [query]}, model="svm", norm=norm, C=softness
    )
    poison = [[float(Fraction(number)) for number in point] for point in result.instance["poison"]]
    for cost, added in zip(astuple(result.queries[0])[1:], ([], poison), strict=True):
        model = SVC(kernel="linear", C=softness or 1e6, tol=1e-8).fit(
            [*points, *added], [*labels, *[False] * len(added)]
        )
        expected = -model.decision_function([query])[0] / np.linalg.norm(model.coef_[0], dual)
        assert as_length(cost, norm) == pytest.approx(expected, rel=2e-3)
    assert softness or (result and all(result.hypotheses.values()))
    assert verified(result.to_json(), tmp_path)


@pytest.mark.slow
def test_instances_of_hundreds_of_points_are_checked(tmp_path):
    points = np.random.default_rng(0).normal(size=(700, 10)).round(3)
    frame = pd.DataFrame(points[abs(points.sum(axis=1)) > 0.3][:500]).rename(columns="x{}".format)
    for result in (
        verifair.check_poisoning("diabetes", model="1nn"),
        verifair.check_poisoning(frame.assign(good=frame.sum(axis=1) > 0), label="good", model="svm"),
    ):
        assert result and result.poison_was_built and len(result.instance["points"]) in (442, 500)
        assert verified(result.to_json(), tmp_path)


def test_fitted_estimators():
    points, labels = np.array(NEIGHBORS["points"]), NEIGHBORS["labels"]
    model = KNeighborsClassifier(1, p=1).fit(points, labels)
    found = verifair.check_poisoning(model, queries=NEIGHBORS["queries"])
    assert found.queries == verifair.check_poisoning(NEIGHBORS, norm="l1").queries
    frame = pd.DataFrame({"x": [0, 0], "y": [-1, 1], "good": [0, 1]})
    model = SVC(kernel="linear", C=100).fit(frame[["x", "y"]], frame.good)
    found = verifair.check_poisoning(model, data=frame, label="good", poison=TURNING["poison"])
    assert astuple(found.queries[0])[1:] == (1, Fraction(4, 5))
    with pytest.raises(verifair.VerifairError, match="KNeighborsClassifier"):
        verifair.check_poisoning(KNeighborsClassifier(3).fit(points, labels))


def places(node, path=()):
    """Of the numbers, in strings, in a JSON document."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from places(node[key], (*path, key))
    elif isinstance(node, str):
        yield path


@pytest.mark.parametrize(
    "instance",
    slow_except(
        [TURNING, NEIGHBORS, NEIGHBORS | {"norm": "l1"}, NEIGHBORS | {"norm": "linf"}], TURNING, NEIGHBORS
    ),
)
def test_no_edit_makes_a_false_report_pass(tmp_path, instance):
    report = json.loads(verifair.check_poisoning(instance).to_json())
    flipped = {
        "verdict": "violated" if report["verdict"] == "proved" else "proved",
        "poisonous": not report["poisonous"],
    }
    for key, value in flipped.items():
        assert verified(report | {key: value}, tmp_path).verdict == "violated"
    edited = [
        ("queries", report["queries"]),
        *((key, report["instance"][key]) for key in ("points", "poison", "queries")),
    ]
    for number, (key, part) in enumerate(edited):
        for *path, last in places(part):
            changed = copy.deepcopy(report)
            node = (changed["instance"] if number else changed)[key]
            for step in path:
                node = node[step]
            node[last] = str(Fraction(node[last]) + Fraction(1, 7))
            if verified(changed, tmp_path):  # such as a point that is too far off to matter
                again = json.loads(verifair.check_poisoning(changed["instance"]).to_json())
                assert number and again["queries"] == changed["queries"]


@pytest.mark.parametrize("damage", [{}, {"before": None, "after": None}, {"before": [], "after": []}])
def test_a_damaged_certificate_fails(tmp_path, damage):
    report = json.loads(verifair.check_poisoning(NEIGHBORS).to_json())
    assert verified(report | {"certificate": {"format": 2} | damage}, tmp_path).verdict == "violated"


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/stored").glob("certificate-*.json")), ids=lambda path: path.name
)
def test_stored_certificates_still_pass(path):
    assert command("verify", str(path)).returncode == 0


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"poison": [[0, 2]]}, "not-separable", "poison"),
        ({"points": [[0, 0], [1, 1], [2, 2]], "labels": [0, 1, 0]}, "not-separable", "separa"),
        ({"labels": [1, 1]}, "bad-instance", "one class"),
        ({"points": [[0, 1], [0, 1]]}, "bad-instance", "duplicates"),
        ({"points": [[0, 1], [0]]}, "bad-instance", "ragged"),
        ({"queries": [[0, "1/0"]]}, "bad-instance", "not a number"),
        ({"queries": [[0, math.nan]]}, "bad-instance", "not a number"),
        ({"labels": [0, 2]}, "bad-instance", "label"),
        ({"poisson": []}, "bad-instance", "did you mean `poison`"),
        ({"C": 0}, "bad-instance", "above 0"),
    ],
)
def test_bad_instances(changes, code, words):
    with pytest.raises(verifair.VerifairError, match=words) as caught:
        verifair.check_poisoning(TURNING | changes)
    assert caught.value.code == code


def test_only_two_dimensions_can_be_plotted(tmp_path):
    verifair.check_poisoning(NEIGHBORS, plot=tmp_path / "drawn.svg")
    assert "After poisoning" in (tmp_path / "drawn.svg").read_text("utf-8")
    with pytest.raises(verifair.VerifairError, match="two dimensions"):
        verifair.check_poisoning("diabetes", model="1nn", plot=tmp_path / "other.svg")


def test_a_file_with_no_header_and_its_own_word_for_a_gap(write):
    options = {"columns": "x,approved", "label": "approved", "model": "1nn"}
    path = write("0,0\n4,1\n-9,1\n", "rows.csv")
    assert verifair.check_poisoning(path, **options).instance["points"] == [["0"], ["4"], ["-9"]]
    with pytest.raises(verifair.VerifairError, match="x is missing"):
        verifair.check_poisoning(path, **options, missing="-9")
