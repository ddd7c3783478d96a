"""`poisoning simulate`, and its generators of counterfactuals."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import verifair
from support import command
from verifair.poisoning.simulation.generators import GENERATORS, FittedModel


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
    assert much["after"]["targeted"] - much["before"]["targeted"] == pytest.approx(2.28, rel=0.45)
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


@pytest.mark.slow
def test_a_seed_fixes_the_result():
    first, second = (
        verifair.simulate_poisoning(two_towns(), label="good", model="forest", seed=3) for _ in "12"
    )
    assert first.steps == second.steps


def test_every_generator_wins_and_none_beats_the_exact_one():
    rows = np.random.default_rng(0).normal(size=(150, 3))
    labels = rows @ [1, 2, -1] > 0
    fitted = FittedModel(LogisticRegression().fit(rows, labels.astype(int)), rows, labels, 0, 30)
    queries = rows[~fitted.accepts(rows)][:6]
    found = {name: generator(fitted, queries) for name, generator in GENERATORS.items()}
    costs = {name: abs(points - queries).sum(axis=1) for name, points in found.items()}
    assert all(fitted.accepts(points).all() for points in found.values())
    assert all((costs["exact"] <= cost + 1e-4).all() for cost in costs.values())
    true_positives = rows[labels & fitted.accepts(rows)]
    assert costs["nearest"] == pytest.approx(
        [abs(true_positives - query).sum(axis=1).min() for query in queries]
    )
    assert (costs["dice"] <= costs["nearest"] + 1e-12).all() and (
        costs["nearest"] <= costs["face"] + 1e-12
    ).all()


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
