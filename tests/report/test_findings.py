"""What an audit says first leaves out no group that is badly off, and claims no more than is sure."""

import itertools
import statistics
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, norm

import verifair
from support import resources_for
from verifair.fairness.medians import EmpiricalDistribution
from verifair.fairness.row_counts import RowCounter
from verifair.fairness.scores import scoring_rates
from verifair.options.commands import MeasureOptions
from verifair.options.concerns import FigureOptions
from verifair.options.request import Request
from verifair.recourse.groups import group_cost
from verifair.recourse.result import Recourse, RecourseResult
from verifair.recourse.scheduling import all_answers
from verifair.report.figures.impact import impacts_against_highest
from verifair.report.records import measure_record

pytestmark = pytest.mark.usefixtures("write")


def finding(counts, columns=("race",), **options):
    rows = [(*key.split(), int(n < hired)) for key, (hired, total) in counts.items() for n in range(total)]
    frame = pd.DataFrame(rows, columns=[*columns, "hired"])
    return verifair.audit(data=frame, decision="hired", **{"secret": list(columns)} | options).finding


def test_the_finding_names_the_worst_stratum():
    counts = {"F x": (60, 100), "M x": (18, 20), "F y": (2, 20), "M y": (35, 100)}
    assert "10% for “F” (only 20 people), against 35% for “M”" in finding(
        counts, ("sex", "dept"), secret="sex", given="dept"
    )


def test_the_finding_names_unequal_error_rates():
    counts = {"F yes": (25, 50), "F no": (25, 50), "M yes": (50, 50), "M no": (0, 50)}
    said = finding(counts, ("sex", "able"), secret="sex", label="able")
    rates = "50% of “F” (25 of 50) get the favorable outcome, against 100% of “M” (50 of 50)"
    assert f"true outcome was favorable, {rates}" in said


def test_groups_of_one_person_each_are_not_published():
    frame = pd.DataFrame({"born": pd.date_range("1961-03-14", periods=40, freq="173D"), "hired": [0, 1] * 20})
    with pytest.raises(verifair.VerifairError, match="too-many-groups"):
        verifair.measure(data=frame, decision="hired", secret="born")
    assert len(verifair.measure(data=frame, decision="hired", secret="born", show_rows=True).groups) == 40


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ({"A": (500, 1000), "B": (250, 500), "Tiny": (0, 25)}, "0% of “Tiny” (0 of 25)"),
        (
            {"A": (500, 1000), "Tiny": (1, 15)},
            "6.67% of “Tiny” (1 of 15) get the favorable outcome, against 50%",
        ),
        (
            {"A": (900, 2000), **dict.fromkeys("BCDE", (0, 1)), "Tiny": (0, 30)},
            "By race, 0% of “Tiny” (0 of 30) get",
        ),
        (
            {"A": (500, 1000), "Tiny": (9, 15)},
            "These are too few people to tell",
        ),
        (
            {"A": (50, 100), "B": (50, 100), "Unknown": (0, 90)},
            "not known, the selection rate is 0% (0 of 90)",
        ),
        ({"A": (0, 100), "B": (0, 100), "C": (50, 100)}, "of the rate of “C”: 0% of “B” (0 of 100)"),
        ({"A": (0, 1000), "B": (0, 500), "Tiny": (5, 5)}, "only small groups get"),
        ({"A": (0, 10), "B": (0, 5)}, "at the same rate, 0%, but some are too small to tell"),
    ],
)
def test_the_finding_for_small_groups(counts, words):
    assert words in finding(counts)


def test_the_worst_intersection():
    counts = {"F A": (20, 100), "M A": (80, 100), "F B": (70, 100), "M B": (30, 100)}
    expected = "20% of “F, A” get the favorable outcome, against 80% of “M, A”: an impact ratio of 0.250"
    assert f"By sex and race together, {expected}" in finding(counts, ["sex", "race"])


def test_one_secret_alone_is_told_from_both_together(write):
    said = verifair.audit(write("def rule(a: bool, b: bool): return a and b"), secret=["a", "b"]).finding
    assert "For 100% of the assumed population, a change of a, b or both changes the outcome." in said
    assert "A change of a alone does so for 50%, and of b alone for 50%." in said


def test_the_report_says_what_was_guessed():
    rows = pd.DataFrame({"sex": list("FFMM"), "hired": [0, 1, 0, 1], "count": [9, 1, 1, 9]})
    result = verifair.audit(data=rows, decision="hired", secret="sex")
    guessed = Path(result.report).read_text("utf-8").partition("What had to be guessed")[2]
    assert "turns on a guess" in result.finding and "--frequency" in guessed.partition("What was assumed")[0]


def test_the_bounds_on_a_median_are_the_order_statistics():
    values = np.random.default_rng(0).permutation(np.arange(1.0, 102))
    lowest = int(binom.ppf(0.005, 101, 0.5))
    assert EmpiricalDistribution(RowCounter(), values, values > 0).median_bounds(0.01) == (
        lowest,
        102 - lowest,
    )
    assert EmpiricalDistribution(RowCounter(), values, values < 5).median_bounds(0.01) == (-np.inf, np.inf)


@pytest.mark.slow
def test_scoring_intervals_cover(solver):
    """Between two groups that score far apart, the median is very unsure. Taken as known, most runs miss."""
    random, shares, means = np.random.default_rng(0), np.array([0.5, 0.5]), np.array([0.0, 6.0])
    grid = np.linspace(0, 6, 200_001)
    median = grid[np.searchsorted(norm.cdf(grid[:, None] - means) @ shares, 0.5)]
    rates, misses = norm.sf(median - means), 0
    for _ in range(30):
        groups = random.choice(2, 200, p=shares)
        rows = pd.DataFrame({"race": np.array(["a", "b"])[groups], "points": random.normal(means[groups])})
        options = MeasureOptions(secret="race", data=rows, decision="points")
        result = scoring_rates(
            resources_for(options, solver), None, Request.of(options), FigureOptions(), "result"
        ).rates
        ends = [(group.sampling_interval.lower, group.sampling_interval.upper) for group in result.groups]
        ends += [impact.interval for impact in impacts_against_highest(measure_record(result)["groups"], 200)]
        ends += [(interval.lower, interval.upper) for interval in result.sampling_intervals.values()]
        truths = [*rates, *rates / rates.max(), np.ptp(rates), rates.min() / rates.max()]
        misses += not all(lo <= truth <= hi for (lo, hi), truth in zip(ends, truths, strict=True))
    assert misses <= 1


SCORED = pd.DataFrame(
    [
        (sex, points, 1 + points % 5 + (6 if sex == "F" and points < 50 else 0))
        for sex in ("F", "Male")
        for points in range(40, 70)
    ],
    columns=["sex", "points", "people"],
)
RULE = "def rule(sex: str, points: int):\n    return points >= (60 if sex == 'F' else 50)"


@pytest.mark.slow
def test_a_frequency_gives_the_audit_of_the_repeated_rows(write):
    options = {"secret": "sex", "score": "points + result", "recourse": True, "scale": "none", "force": True}
    repeated = SCORED.loc[SCORED.index.repeat(SCORED.people), ["sex", "points"]]
    each = verifair.audit(write(RULE), data=repeated, **options)
    summed = verifair.audit(
        "rule.py", data=write(SCORED.to_csv(index=False), "rows.csv"), frequency="people", **options
    )
    assert summed.finding.replace("rows.csv", "the data") == each.finding
    assert (
        summed.scoring.groups == each.scoring.groups
        and summed.selection.regions == each.selection.regions != ()
    )
    assert summed.recourse.groups == each.recourse.groups and verifair.verify(summed.evidence)


def test_weights_move_the_median_and_the_ratios():
    result = verifair.audit(data=SCORED, decision="points", secret="sex", weight="people")
    median = statistics.median(SCORED.points.repeat(SCORED.people))
    rates = (
        SCORED.people[SCORED.points > median].groupby(SCORED.sex).sum()
        / SCORED.people.groupby(SCORED.sex).sum()
    )
    assert [group.rate.value for group in result.scoring.groups] == pytest.approx(rates.tolist())
    assert result.exhibits[0]["median"] == median and f"of {rates.min() / rates.max():.3f}" in result.finding


def test_the_bounds_of_an_unfinished_recourse_hold_however_it_would_end():
    random, table = np.random.default_rng(0), SimpleNamespace(frequencies=None, weights=None)
    for _ in range(60):
        groups, medians = [], []
        for sex in "FM":
            answers, endings = [], []
            for row, status in enumerate(["optimal", *random.choice(["optimal", "feasible", "unknown"], 3)]):
                low, high = sorted(random.integers(1, 20, 2).tolist())
                cost = None if status == "unknown" else high
                answers.append(Recourse(row, status, cost, high if status == "optimal" else low))
                endings.append(
                    {"optimal": [high], "feasible": [low, high], "unknown": [low, 99, None]}[status]
                )
            groups.append(group_cost({"sex": sex}, answers, table))
            medians.append({statistics.median(filter(None, costs)) for costs in itertools.product(*endings)})
        result = RecourseResult("rule", (), "l1", "none", tuple(groups))
        gaps = {abs(one - other) for one, other in itertools.product(*medians)}
        stated = [(group.median, group.median_bounds) for group in groups] + [(result.gap, result.gap_bounds)]
        for (value, bounds), truths in zip(stated, [*medians, gaps], strict=True):
            assert value is None or truths == {value}
            assert bounds.lower <= min(truths) and (bounds.upper is None or max(truths) <= bounds.upper)


def test_an_unfinished_recourse_states_no_gap(write, monkeypatch):
    def answers(target, question, decider, parallel, progress):
        costs = {0: 20.0, 30: 10.0}
        return [
            Recourse(row, "optimal" if row in costs else "unknown", costs.get(row), 0.0)
            for row in (0, 1, 30, 31)
        ]

    monkeypatch.setattr("verifair.recourse.run.all_answers", answers)
    data = write(SCORED[["sex", "points"]].to_csv(index=False), "rows.csv")
    result = verifair.audit(
        write(RULE), secret="sex", data=data, recourse=True, rows=[0, 1, 30, 31], scale="none"
    )
    assert result.verdict == "violated" and result.recourse.gap is None
    assert "lowest median cost is not known" in Path(result.report).read_text("utf-8")
    monkeypatch.setattr("verifair.recourse.run.all_answers", all_answers)
    assert (again := verifair.verify(result.evidence)), again
