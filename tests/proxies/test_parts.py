"""The parts of a gap are the Shapley values that brute force gives with the target's own calls."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import verifair
from support import in_cpython
from verifair.proxies import shapley

RULE = """
def rule(income: int, debt: int, job: str) -> bool:
    if job == "cook":
        return income - 2 * debt > 30
    return income > 45 and debt < 30
"""


def people(size, seed=0):
    draw = np.random.default_rng(seed)
    member = draw.random(size) < 0.45
    rows = pd.DataFrame(
        {
            "income": draw.integers(20, 100, size) - 15 * member,
            "debt": draw.integers(0, 40, size) + 5 * member,
            "job": np.where(
                draw.random(size) < np.where(member, 0.7, 0.2), "cook", draw.choice(["a", "b"], size)
            ),
        }
    )
    repaid = rows.income - rows.debt - 15 * (rows.job == "cook") + draw.normal(0, 8, size) > 25
    return rows.assign(group=np.where(member, "a", "b")), repaid


def brute_force(predict, rows, features, weights=None):
    """Average each feature's gain over every order, on every pair of a member and a reference member."""
    weights = pd.Series(1.0, rows.index) if weights is None else weights
    own, other = (rows.index[rows.group == name] for name in "ab")
    first, second = np.repeat(own, len(other)), np.tile(other, len(own))
    shares, worth = weights[first].to_numpy() * weights[second].to_numpy(), {}
    for size in range(len(features) + 1):
        for taken in itertools.combinations(features, size):
            mixed = {
                column: rows[column][first if name in taken else second].to_numpy()
                for name, columns in features.items()
                for column in columns
            }
            worth[frozenset(taken)] = np.average(predict(pd.DataFrame(mixed)), weights=shares)
    parts = dict.fromkeys(features, 0.0)
    for order in itertools.permutations(features):
        for place, name in enumerate(order):
            gain = worth[frozenset(order[: place + 1])] - worth[frozenset(order[:place])]
            parts[name] += gain / math.factorial(len(features))
    return parts


def alone(*names):
    return {name: [name] for name in names}


def by_row(source):
    rule = in_cpython(source)
    return lambda frame: [float(rule(*row)) for row in zip(*(frame[c].tolist() for c in frame), strict=True)]


def explained(target, rows, **options):
    result = verifair.proxies(target, data=rows, secret="group", reference="group=b", **options)
    assert result.reason is None
    (group,) = result.groups
    assert sum(part.gap for part in group.inputs) == approx(group.gap, abs=1e-12)
    return group


def assert_parts(group, truth, method):
    assert group.method == method and {part.name for part in group.inputs} == truth.keys()
    for part in group.inputs:
        if method == "sampled":
            assert part.gap_interval.lower <= truth[part.name] <= part.gap_interval.upper
        else:
            assert (part.gap, part.gap_interval) == (approx(truth[part.name], abs=1e-7), None)


def test_a_rule_with_few_inputs_is_exact(write):
    rows, _ = people(120)
    truth = brute_force(by_row(RULE), rows, alone("income", "debt", "job"))
    assert_parts(explained(write(RULE), rows), truth, "enumerated")


@pytest.mark.slow
def test_survey_weights(write):
    rows, _ = people(150)
    rows["w"] = np.random.default_rng(1).uniform(0.5, 2, len(rows))
    truth = brute_force(by_row(RULE), rows, alone("income", "debt", "job"), rows.w)
    assert_parts(explained(write(RULE), rows, weight="w"), truth, "enumerated")


@pytest.mark.slow
def test_a_frequency_is_as_if_the_row_were_repeated(write):
    rows, _ = people(30)
    rows["n"] = np.random.default_rng(1).integers(1, 20, len(rows))
    short = explained(write(RULE), rows, frequency="n")
    long = explained(write(RULE), rows.loc[rows.index.repeat(rows.n)].drop(columns="n"))
    assert (short.total, short.auc) == (long.total, long.auc)
    assert [(p.name, p.auc, approx(p.gap)) for p in short.inputs] == [
        (p.name, p.auc, p.gap) for p in long.inputs
    ]


def test_a_function_of_a_frame(write):
    source = "def rule(frame):\n    return (frame.income - frame.debt > 30) & (frame.job != 'cook')\n"
    rows, _ = people(120)
    truth = brute_force(in_cpython(source), rows, alone("income", "debt", "job"))
    group = explained(write(source), rows)
    assert {part.name.rpartition(".")[2]: approx(part.gap) for part in group.inputs} == truth


@pytest.mark.parametrize(
    ("formula", "method"),
    [
        ("3 * income - debt / 4 + (10 if job == 'cook' else 0)", "additive"),
        ("income * debt - (10 if job == 'cook' else 0)", "enumerated"),
        ("income if job == 'cook' else debt / 2", "enumerated"),
        ("Decimal(income) / 4 - debt * len(job)", "enumerated"),
    ],
)
def test_a_score(write, formula, method):
    source = (
        f"from decimal import Decimal\ndef rule(income: int, debt: int, job: str):\n    return {formula}\n"
    )
    rows, _ = people(90)
    truth = brute_force(by_row(source), rows, alone("income", "debt", "job"))
    assert_parts(explained(write(source), rows, score="result"), truth, method)


@pytest.mark.slow
def test_a_linear_pipeline_is_exact_however_many_rows_there_are():
    rows, repaid = people(5000)
    steps = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
    model = make_pipeline(steps, LogisticRegression()).fit(rows.drop(columns="group"), repaid)
    terms = pd.DataFrame(steps.transform(rows) * model[-1].coef_).groupby(rows.group).mean()
    gaps = terms.loc["a"] - terms.loc["b"]
    truth = {"job": gaps[:3].sum(), "income": gaps[3], "debt": gaps[4]}
    assert_parts(explained(model, rows, score="result.score"), truth, "additive")


@pytest.mark.parametrize(("depth", "method"), [(1, "additive"), (3, "enumerated")])
def test_trees_on_dummy_columns(depth, method):
    rows, repaid = people(120)
    rows = pd.get_dummies(rows, columns=["job"], dtype=int)
    inputs = rows.drop(columns="group")
    model = GradientBoostingRegressor(n_estimators=15, max_depth=depth, random_state=0).fit(inputs, repaid)
    truth = brute_force(
        model.predict, rows, alone("income", "debt") | {"job": ["job_a", "job_b", "job_cook"]}
    )
    assert_parts(explained(model, rows, score="result"), truth, method)


@pytest.mark.parametrize(
    "model",
    [
        GradientBoostingClassifier(n_estimators=10, random_state=0),
        pytest.param(KNeighborsClassifier(), marks=pytest.mark.slow),
    ],
    ids=["trees", "only called"],
)
def test_sampled_parts_hold_the_truth_in_their_intervals(model, monkeypatch):
    monkeypatch.setattr(shapley, "_MAX_ENUMERATED", 0)
    rows, repaid = people(160)
    rows["job"] = (rows.job == "cook") * 30
    model.fit(rows.drop(columns="group"), repaid)
    group = explained(model, rows)
    assert_parts(group, brute_force(model.predict, rows, alone("income", "debt", "job")), "sampled")
    assert max(part.gap_interval.upper - part.gap for part in group.inputs) < 0.01


@pytest.mark.slow
def test_the_intervals_of_sampled_parts_have_their_confidence(write, monkeypatch):
    monkeypatch.setattr(shapley, "_MAX_ENUMERATED", 0)
    monkeypatch.setattr(shapley, "_MAX_PAIRS", 200)
    rows, _ = people(100)
    truth = brute_force(by_row(RULE), rows, alone("income", "debt", "job"))
    parts = [
        part for seed in range(30) for part in explained(write(RULE), rows, seed=seed, confidence=0.9).inputs
    ]
    assert (
        np.mean([part.gap_interval.lower <= truth[part.name] <= part.gap_interval.upper for part in parts])
        >= 0.9
    )


@pytest.mark.slow
def test_a_black_box_has_parts_and_no_uses(write):
    rows, _ = people(70 + 10)
    group = explained(write(RULE), rows.assign(debt=rows.debt // 10 * 10), black_box=True, trust=True)
    truth = brute_force(by_row(RULE), rows.assign(debt=rows.debt // 10 * 10), alone("income", "debt", "job"))
    assert_parts(group, truth, "enumerated")
    assert group.uses is None


def test_a_secret_that_is_read_has_a_part_and_is_left_out_of_the_joint_auc(write):
    source = "def rule(group: str, debt: int, income: int): return debt < (15 if group == 'a' else 25)"
    rows, _ = people(200)
    group = explained(write(source), rows)
    assert_parts(group, brute_force(by_row(source), rows, alone("group", "debt", "income")), "enumerated")
    assert [(part.name, part.auc) for part in group.inputs if part.is_secret] == [("group", 1)]
    assert group.auc_interval.upper < 1


def test_mixed_rows_without_a_score_are_passed_over_with_a_warning(write):
    source = "import math\ndef rule(income: int, debt: int): return math.sqrt(income - debt)"
    rows, _ = people(200)
    rows = rows[rows.income > rows.debt]
    result = verifair.proxies(write(source), data=rows, secret="group", reference="group=b", score="result")
    means = np.sqrt(rows.income - rows.debt).groupby(rows.group).mean()
    assert sum(part.gap for part in result.groups[0].inputs) == approx(means["a"] - means["b"])
    assert "mixed-rows-refused" in [note.code for note in result.warnings]
