"""`poisoning simulate`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import verifair
from support import command
from verifair.options.commands import SimulationOptions
from verifair.poisoning.dataset import read_dataset
from verifair.poisoning.simulation.folds import Trial
from verifair.poisoning.simulation.result import CostRise
from verifair.poisoning.simulation.simulate import split_into_folds
from verifair.poisoning.simulation.summary import estimate_rise


@pytest.mark.slow
def test_diabetes_behaves_as_published(tmp_path):
    """The paper has a rise of 2.28 at 10%, with F1 going from 0.74 to 0.53."""
    shares = ["--share", "0.02", "--share", "0.1"]
    done = command(
        "poisoning",
        "simulate",
        "--data",
        "diabetes",
        "--secret",
        "sex",
        *shares,
        "--plot",
        str(tmp_path / "sweep.svg"),
        "--format",
        "json",
    )
    little, much = json.loads(done.stdout)["steps"]
    assert much["before"]["targeted"] < little["after"]["targeted"] < much["after"]["targeted"]
    assert much["rise"]["value"] == much["after"]["targeted"] - much["before"]["targeted"]
    assert much["rise"]["value"] == pytest.approx(2.28, rel=0.45)
    assert 0 < much["rise"]["standard_error"] < much["rise"]["value"] / 2 and much["gap_rise"] is None
    assert (much["before"]["f1"], much["after"]["f1"]) == pytest.approx((0.74, 0.53), abs=0.07)
    assert much["growth"] == pytest.approx(0.6, abs=0.02)
    assert much["detection"]["guessing"]["precision"] == pytest.approx(0.6 / 1.6, abs=0.01)
    assert "Isolation Forest" in (tmp_path / "sweep.svg").read_text("utf-8")


def two_towns():
    """Each town has its own rule, so a tree can be poisoned in one of them alone."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"merit": random.normal(size=400), "town": np.arange(400) % 2})
    return rows.assign(place=rows.town * 9 + random.normal(size=400), good=rows.merit > 0)


@pytest.mark.slow
@pytest.mark.parametrize("level", ["local", "group"])
def test_the_targets_suffer_more_than_the_others(level):
    options = {"model": DecisionTreeClassifier(), "label": "good", "secret": "town", "level": level}
    result = verifair.simulate_poisoning(two_towns(), share=0.2, **options)
    [(before, after)] = [(step.before, step.after) for step in result.steps]
    assert after.targeted - before.targeted > max(after.others - before.others, 0)
    [step] = result.steps
    assert step.gap_rise.value == after.gap - before.gap
    assert f"{step.rise.value:+.2f} +/- {step.rise.standard_error:.2f}" in str(result)


@pytest.mark.slow
def test_a_seed_fixes_the_result():
    first, second = (
        verifair.simulate_poisoning(two_towns(), label="good", model="forest", seed=3) for _ in "12"
    )
    assert first.steps == second.steps


def trial(costs, is_targeted=True):
    return Trial(np.array(costs, float), np.broadcast_to(is_targeted, len(costs)), 1.0)


def test_the_standard_error_is_the_spread_of_the_rise_between_samples():
    random = np.random.default_rng(0)
    rises = [
        estimate_rise("targeted", *([trial(random.normal(mean, 1, 40)) for _ in range(5)] for mean in (5, 7)))
        for _ in range(200)
    ]
    values, errors = np.transpose([(rise.value, rise.standard_error) for rise in rises])
    assert values.mean() == pytest.approx(2, abs=0.03)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(values.std(), rel=0.2)


def test_the_rise_of_the_gap():
    before = [trial([2, 1], [True, False])] * 2
    after = [trial([5, 1], [True, False]), trial([7, 1], [True, False])]
    assert estimate_rise("gap", before, after) == CostRise(4, 1)  # the gap rises by 3 in one fold, and by 5


def test_a_rise_that_rests_on_one_fold_has_no_error():
    assert estimate_rise("targeted", [trial([1])], [trial([3])]) == CostRise(2, None)
    assert estimate_rise("targeted", [trial([1])] * 2, [trial([3]), trial([np.nan])]) == CostRise(2, None)
    assert estimate_rise("targeted", [trial([1])], [trial([np.nan])]) is None
    assert estimate_rise("gap", [trial([1])], [trial([3])]) is None


def test_nobody_is_drawn_twice_before_all_are_drawn():
    """In one dimension, a target's first counterfactual can be undone from its two steps."""
    rows = pd.DataFrame({"merit": np.linspace(-1, 1, 50)}).assign(good=lambda rows: rows.merit > 0)
    options = SimulationOptions(rows, label="good")
    dataset = read_dataset(rows, options.table_options, "good")
    fold = split_into_folds(dataset, options, DecisionTreeClassifier(), np.ones(50, bool), 0)[0].prepare()
    for share, times in ((0.4, {1}), (0.75, {1, 2})):
        near, far = fold.train_poisoned(share).rows[len(fold.rows) :].reshape(2, -1, 3)[:, :, 0]
        targets, counts = np.unique((3 * near - 2 * far).round(9), return_counts=True)
        assert set(counts) == times and counts.sum() == share * 40
        assert set(targets) <= set(fold.targets.ravel().round(9))


def test_the_wrongly_rejected_may_be_targets_but_have_no_cost():
    """A stump cannot accept the few favorable rows at the low end."""
    merit = np.linspace(-1, 1, 100)
    rows = pd.DataFrame({"merit": merit, "good": (merit > 0.1) | (merit < -0.9)})
    options, stump = SimulationOptions(rows, label="good"), DecisionTreeClassifier(max_depth=1)
    dataset = read_dataset(rows, options.table_options, "good")
    wronged = 0
    for fold in split_into_folds(dataset, options, stump, np.ones(100, bool), 0):
        model = fold.prepare().clean.model
        is_rejected = model.predict(fold.test_rows) == 0
        assert np.array_equal(np.isfinite(fold.before.costs), is_rejected & ~fold.test_labels)
        assert np.array_equal(fold.targets, fold.rows[model.predict(fold.rows) == 0])
        wronged += (is_rejected & fold.test_labels).sum()
    assert wronged >= 5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"share": 10}, "at most 1"),
        ({"level": "group"}, "needs to know the groups"),
        ({"level": "group", "secret": "town", "group": "town > 5"}, "some of the people"),
        ({"label": "merit > 99"}, "label|class"),
        ({"model": LinearRegression()}, "no classifier"),
        ({"label": None}, "needs a label"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(verifair.VerifairError, match=words):
        verifair.simulate_poisoning(two_towns(), **{"label": "good"} | options)
