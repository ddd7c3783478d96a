"""The search for a less discriminatory alternative, against the written model's own `predict`."""

import functools

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, tree

import verifair

INPUTS = ["skill", "zone", "years"]


@functools.cache
def applicants(seed=0, size=3000):
    """Return people of three groups. `zone` tracks the group, and the label favors group "a"."""
    random = np.random.default_rng(seed)
    group, skill = random.choice(3, size, p=(0.5, 0.3, 0.2)), random.normal(size=size)
    rows = pd.DataFrame(
        {
            "skill": skill,
            "zone": random.normal(1.2 * (group == 0)),
            "years": random.normal(0.8 * (group == 1)),
        }
    )
    good = 1.5 * skill + 1.2 * (group == 0) + 0.4 * rows.zone + random.normal(0, 0.8, size) > 1.2
    return rows.round(2).assign(group=np.array(["a", "b", "c"])[group], good=good.astype(int))


def search(estimator, folder, require, rows=None, inputs=INPUTS, **options):
    """Return the result, and the models before and after. The original is trained on other rows."""
    rows = applicants() if rows is None else rows
    training = applicants(1).assign(first=lambda each: (each.group == "a").astype(int))
    joblib.dump(old := estimator.fit(training[inputs], training.good), folder / "old.joblib")
    options = {"secret": "group", "label": "good", "data": rows, "trust": True} | options
    result = verifair.repair(folder / "old.joblib", out=folder / "new.joblib", require=require, **options)
    assert result.verdict == "holds", str(result)
    return result, old, joblib.load(folder / "new.joblib")


def ratio(decisions, groups):
    rates = pd.Series(np.asarray(decisions, float)).groupby(np.asarray(groups)).mean()
    return rates.min() / rates.max()


def linear():
    return linear_model.LogisticRegression()


@pytest.mark.parametrize(
    "estimator",
    [
        linear(),
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in (
                ensemble.HistGradientBoostingClassifier(max_iter=30, max_depth=3),
                ensemble.RandomForestClassifier(15, max_depth=6, random_state=0),
                tree.DecisionTreeClassifier(max_depth=7, random_state=0),
            )
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_alternative_meets_the_requirement_and_generalizes(estimator, tmp_path):
    result, old, new = search(estimator, tmp_path, "parity_ratio >= 0.8")
    rows, fresh = applicants(), applicants(2, 20_000)
    assert type(new) is type(old) and new.get_params() == old.get_params()
    assert (
        ratio(old.predict(rows[INPUTS]), rows.group)
        < 0.7
        < 0.8
        <= ratio(new.predict(rows[INPUTS]), rows.group)
    )
    decisions, chances = new.predict(fresh[INPUTS]), new.predict_proba(fresh[INPUTS])
    assert ratio(decisions, fresh.group) > 0.73
    assert (decisions == fresh.good).mean() > old.score(fresh[INPUTS], fresh.good) - 0.05
    assert chances.min() >= 0 and chances.max() <= 1
    assert len(result.frontier) >= 5 and all(0.1 < point.selected < 0.9 for point in result.frontier)


@pytest.mark.parametrize("fruitless", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_no_linear_model_on_a_grid_is_much_better(fruitless, tmp_path, monkeypatch):
    """That holds of the second round too, which frees every weight and runs only if the first finds none."""
    from verifair.repair.alternatives.search import Search

    rounds, run = [], Search.run

    def run_after_some(self, selected, is_wide, progress):
        rounds.append(is_wide)
        return run(self, selected, is_wide, progress) if len(rounds) > fruitless else []

    monkeypatch.setattr(Search, "run", run_after_some)
    _, _, new = search(linear(), tmp_path, "parity_ratio >= 0.8")
    assert rounds == [False, True][: fruitless + 1]
    rows = applicants()
    features, codes = rows[INPUTS].to_numpy(), pd.factorize(rows.group)[0]
    grid = np.stack(np.meshgrid([1], np.linspace(-0.4, 0.6, 21), np.linspace(-0.3, 0.3, 7)), -1).reshape(
        -1, 3
    )
    best = 0
    for cutoff in np.linspace(-0.3, 0.8, 23):
        decisions = features @ grid.T > cutoff
        rates = np.stack([decisions[codes == code].mean(axis=0) for code in range(3)])
        accuracies = (decisions == rows.good.to_numpy()[:, None]).mean(axis=0)
        best = max(best, accuracies[rates.min(axis=0) >= 0.8 * rates.max(axis=0)].max(initial=0))
    assert new.score(rows[INPUTS], rows.good) > best - 0.01


@pytest.mark.slow
def test_the_frontier_is_of_rows_that_had_no_say(tmp_path, monkeypatch):
    from verifair.repair.alternatives.proposals import Alternatives

    searches, frontier = [], Alternatives.frontier
    monkeypatch.setattr(
        Alternatives, "frontier", lambda self, *a: searches.append(self) or frontier(self, *a)
    )
    result, old, new = search(linear(), tmp_path, "parity_ratio >= 0.8")
    is_held_out = searches[0].held_out
    held = applicants()[is_held_out]
    assert len(held) == 750
    points = {point.role: point for point in result.frontier}
    for point, model in ((points["original"], old), (points["chosen"], new)):
        decisions = pd.Series(model.predict(held[INPUTS]), held.index)
        assert (point.accuracy, point.selected) == pytest.approx(
            ((decisions == held.good).mean(), decisions.mean())
        )
        rates = {each.secret["group"]: each.rate for each in point.groups}
        assert rates == pytest.approx(decisions.groupby(held.group).mean().to_dict())
    # Other people in the place of the held-out ones leave the search's path as it was.
    others = applicants().copy()
    others.loc[is_held_out, INPUTS] = held[INPUTS].to_numpy()[::-1]
    (tmp_path / "again").mkdir()
    search(linear(), tmp_path / "again", "parity_ratio >= 0.8", others)
    first, second = ([each._search.decisions(a)[~is_held_out] for a in each._found] for each in searches)
    assert np.mean(np.array(first) != np.array(second)) < 0.002


@pytest.mark.slow
def test_a_secret_that_the_model_takes_is_no_longer_read(tmp_path):
    rows, inputs = applicants().assign(first=lambda each: (each.group == "a").astype(int)), [*INPUTS, "first"]
    boosting = ensemble.GradientBoostingClassifier(n_estimators=30, random_state=0)
    _, _, new = search(boosting, tmp_path, "parity_difference <= 0.05", rows, inputs, secret="first")
    one, other = (new.predict_proba(rows[inputs].assign(first=value)) for value in (0, 1))
    assert (one == other).all()
    assert np.ptp(pd.Series(new.predict(rows[inputs])).groupby(rows["first"]).mean()) <= 0.05


@pytest.mark.slow
def test_other_requirements_and_cutoffs(tmp_path):
    wanted = ["equal_opportunity_ratio >= 0.95", "parity_ratio >= 0.6"]
    chart = tmp_path / "frontier.svg"
    pytest.importorskip("matplotlib")
    result, _, new = search(
        linear(), tmp_path, wanted, outcome="result.probability < 0.4", label="good == 0", plot=chart
    )
    rows = applicants()
    decisions, deserving = new.predict_proba(rows[INPUTS])[:, 1] < 0.4, rows.good == 0
    assert ratio(decisions[deserving], rows.group[deserving]) >= 0.95 and ratio(decisions, rows.group) >= 0.6
    assert "<svg" in chart.read_text() and "* chosen" in str(result)


def test_parity_is_not_sought_by_approving_nearly_everybody(tmp_path):
    """Both useful inputs track the group, so that is the cheapest way to a ratio near 1."""
    random = np.random.default_rng(0)
    group = random.random(4000) < 0.4
    inputs = {"skill": random.normal(0.6 * group), "zone": -random.exponential(np.where(group, 0.6, 1.2))}
    rows = pd.DataFrame(inputs).assign(years=random.normal(size=4000), group=group)
    rows["good"] = (
        0.5 * rows.skill + 0.8 * rows.zone + 0.15 * rows.years + random.logistic(size=4000) > -0.6
    ) * 1
    joblib.dump(linear().fit(rows[INPUTS], rows.good), old := tmp_path / "old.joblib")
    goal = {"secret": "group", "label": "good", "require": "parity_ratio >= 0.95"}
    assert verifair.repair(old, out=tmp_path / "new.joblib", data=rows, trust=True, **goal)
    decisions = joblib.load(tmp_path / "new.joblib").predict(rows[INPUTS])
    assert ratio(decisions, group) >= 0.95 and 0.15 < decisions.mean() < 0.92


def test_each_model_is_asked_once_about_missing_values(tmp_path, monkeypatch):
    asked, predict = [], linear_model.LogisticRegression.predict

    def counting(self, table):
        if np.isnan(np.asarray(table, float)).all():
            asked.append(self.coef_.tobytes())
        return predict(self, table)

    monkeypatch.setattr(linear_model.LogisticRegression, "predict", counting)
    search(linear(), tmp_path, "parity_ratio >= 0.8")
    assert len(asked) == len(set(asked)) == 2


def test_a_model_that_meets_the_requirement_is_kept(tmp_path):
    result, old, new = search(linear(), tmp_path, "parity_ratio >= 0.2")
    assert result.changed.value == 0 and (new.coef_ == old.coef_).all()


def test_approving_nobody_is_not_offered(tmp_path):
    rows = applicants().assign(zone=lambda each: each.zone.abs() * np.where(each.group == "a", 1, -1) / 100)
    rows = rows.assign(zone=rows.zone + 4 * (rows.group == "a"), good=(rows.group == "a").astype(int))
    with pytest.raises(verifair.VerifairError, match="none was found") as raised:
        search(linear(), tmp_path, "parity_difference <= 0.01", rows, ["zone"])
    assert raised.value.code == "no-repair" and not (tmp_path / "new.joblib").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rows": applicants()[:30]}, "at least 40 rows"),
        ({"nobody_loses": True}, "--nobody-loses"),
        ({"outcome": "result.probability > skill"}, "one cutoff"),
    ],
)
def test_bad_input(options, words, tmp_path):
    with pytest.raises(verifair.VerifairError, match=words):
        search(linear(), tmp_path, "parity_ratio >= 0.8", **options)
