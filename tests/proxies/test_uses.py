"""Planted uses are found at their place, with the influence that changing the real target gives."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import verifair
from support import in_cpython


@pytest.fixture(scope="module")
def rows():
    draw = np.random.default_rng(0)
    member = draw.random(2000) < 0.4
    is_north = draw.random(2000) < np.where(member, 0.85, 0.15)
    return pd.DataFrame(
        {
            "area": np.where(is_north, 3, 0) + draw.integers(0, 3, 2000),
            "income": draw.integers(20, 100, 2000),
            "rents": draw.random(2000) < np.where(member, 0.7, 0.3),
            "town": np.where(is_north, "Northam", draw.choice(["Southby", "Weston"], 2000)),
            "group": np.where(member, "a", "b"),
        }
    )


def uses_of(target, rows, **options):
    result = verifair.proxies(target, data=rows, secret="group", reference="group=b", **options)
    assert result.reason is None
    return result.groups[0].uses


def true_influence(rows):
    """In every target here, being in the north decides for incomes from 41 to 70."""
    north, is_between = rows.area >= 3, rows.income.between(41, 70)
    return (is_between * np.where(north, 1 - north.mean(), north.mean())).mean()


@pytest.mark.parametrize("test", ["area in NORTH", "area == 3 or area == 4 or area == 5", "area >= 3"])
def test_the_condition_and_not_what_is_computed_from_it(write, rows, test):
    path = write(
        "NORTH = {3, 4, 5}\n"
        "def rule(area: int, income: int, rents: bool) -> bool:\n"
        "    title = 'tenant' if rents else 'owner'\n"
        "    cutoff = 40\n"
        f"    if {test}:\n"
        "        cutoff += 30\n"
        "    return income > cutoff\n"
    )
    (use,) = uses_of(path, rows)
    assert (use.kind, use.file, use.line, use.source) == ("expression", str(path), 5, test)
    assert use.auc == approx(roc_auc_score(rows.group == "a", rows.area >= 3), abs=0.005)
    assert use.influence_interval.lower <= true_influence(rows) <= use.influence_interval.upper


def test_an_input_that_is_used_as_it_is(write, rows):
    path = write(
        "def rule(income: int, rents: bool):\n    if rents:\n        income -= 30\n    return income > 40\n"
    )
    assert [(use.line, use.source) for use in uses_of(path, rows)] == [(2, "rents")]


def test_a_pattern(write, rows):
    path = write(
        "def rule(town: str, income: int):\n match town:\n  case 'Northam': income -= 30\n return income > 40"
    )
    assert [(use.line, use.source) for use in uses_of(path, rows)] == [(3, "case 'Northam'")]


def test_a_line_that_tracks_the_group_and_sways_nothing_is_no_use(write, rows):
    source = (
        "def rule(area: int, income: int):\n    return income > 50 or (area >= 3 and income * area == 211)\n"
    )
    assert uses_of(write(source), rows) == ()


@pytest.mark.parametrize(
    "body",
    [
        "if area == 4 or rents:\n        return False\n    return income > 40",
        "if not (area < 3):\n        return income > 70\n    return income > 40",
        "return income > 50 and town != 'Northam'",
        "return income - (25 if town.startswith('N') else 0) > 45",
        "return income - {'Northam': 30}.get(town, 0) - 10 * rents > 30",
        "is_far = area > 2\n    if is_far:\n        income -= 20\n    return income > 40",
        "return income / (1 + area) > 15",
        "for cut in (40, 80):\n        income += income > cut\n    return income - 20 * (area > 2) > 40",
    ],
)
@pytest.mark.slow
def test_each_use_has_the_auc_and_influence_that_editing_the_source_gives(write, rows, body):
    head, people = (
        "def rule(area: int, income: int, rents: bool, town: str",
        rows.drop(columns="group").to_dict("records"),
    )
    uses = uses_of(write(f"{head}):\n    {body}\n"), rows)
    assert uses
    rule, others = (
        in_cpython(f"{head}):\n    {body}\n"),
        np.random.default_rng(1).integers(0, 2000, (3, 2000)),
    )
    for use in uses:
        values = [eval(use.source, {}, person) for person in people]
        edited = in_cpython(f"{head}, other):\n    {body.replace(use.source, 'other')}\n")
        changed = [
            edited(**person, other=values[other]) != rule(**person)
            for drawn in others
            for person, other in zip(people, drawn, strict=True)
        ]
        auc = roc_auc_score(rows.group == "a", values)
        assert (use.auc, use.influence) == approx((max(auc, 1 - auc), np.mean(changed)), abs=0.025), (
            use.source
        )


def test_a_small_group_says_which_uses_it_would_hide(write, rows):
    result = verifair.proxies(write("def rule(area: int): return area < 3"), data=rows[:100], secret="group")
    assert result.groups[0].lowest_use_auc > 0.6 and "would be missed" in str(result)
    assert list(result.to_frame("uses").source) == ["area < 3"]


def is_approved(rows):
    return rows.income > np.where(rows.area >= 3, 70, 40)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=3, random_state=0),
        make_pipeline(StandardScaler(), RandomForestClassifier(5, max_features=None, random_state=0)),
        pytest.param(HistGradientBoostingClassifier(max_iter=30, max_depth=3), marks=pytest.mark.slow),
        pytest.param(
            VotingClassifier([("a", DecisionTreeClassifier()), ("b", LogisticRegression())], voting="soft"),
            marks=pytest.mark.slow,
        ),
    ],
    ids=["tree", "scaled forest", "boosting", "vote"],
)
def test_the_split_of_a_model(rows, model):
    model.fit(rows[["area", "income"]], is_approved(rows))
    use = next(use for use in uses_of(model, rows) if use.kind == "split")
    assert (use.line, use.source) == (None, "area <= 2")
    if not isinstance(model, VotingClassifier):
        assert use.influence_interval.lower <= true_influence(rows) <= use.influence_interval.upper


@pytest.mark.slow
def test_a_split_on_a_category_names_it(rows):
    steps = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeClassifier(max_depth=3)).fit(
        rows[["town", "income"]], is_approved(rows)
    )
    assert uses_of(model, rows)[0].source == 'town == "Northam"'


def test_a_split_does_not_quote_somebodys_own_amount(rows):
    rows = rows.assign(savings=np.where(rows.area >= 3, 52_318, 52_317) + 1000 * (rows.area // 2 - 1))
    model = DecisionTreeClassifier(max_depth=3).fit(rows[["savings", "income"]], is_approved(rows))
    assert uses_of(model, rows, show_rows=True)[0].source == "savings <= 52317"
    assert uses_of(model, rows)[0].source == "savings <= 52000"


@pytest.mark.slow
def test_a_linear_model_uses_its_inputs_as_they_are(rows):
    model = LogisticRegression().fit(rows[["area", "income"]], is_approved(rows))
    (use,) = uses_of(model, rows)
    shuffled = rows[["area", "income"]].assign(area=np.random.default_rng(0).permutation(rows.area))
    changed = model.predict(shuffled) != model.predict(rows[["area", "income"]])
    assert (use.kind, use.source, use.influence) == ("input", "area", approx(changed.mean(), abs=0.03))


@pytest.mark.slow
def test_a_model_that_is_only_called_has_no_uses(rows):
    model = KNeighborsClassifier().fit(rows[["area", "income"]], is_approved(rows))
    result = verifair.proxies(model, data=rows, secret="group")
    assert result.groups[0].uses is None and "no-uses" in [note.code for note in result.warnings]
