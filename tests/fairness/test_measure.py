"""The metrics, held against running every input, and what `measure` refuses."""

import itertools
import json
from collections import Counter
from fractions import Fraction

import pytest

import verifair
from kinds import endings
from kinds.programs import measurement
from support import ROOT, command, in_cpython

LOAN = """
def rule(gender: bool, score: int):
    assert 0 <= score <= 999
    return score >= 600 + 50 * gender
"""


def measure(path, **options):
    return verifair.measure(path, **{"secret": "gender"} | options)


def refusal(path, **options):
    with pytest.raises(verifair.VerifairError) as caught:
        measure(path, **options)
    return caught.value


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "exact", "approxmc", "sample"])
def test_every_method_agrees_with_running_every_input(solver, method):
    tally = endings(measurement, range(25 if method == "approxmc" else 50), solver, method=method)
    assert tally["enclosed" if method == "sample" else "exact"] >= 10


def test_all_the_metrics(write):
    result = measure(write(LOAN))
    assert [(group.secret, group.rate.exact) for group in result.groups] == [
        ({"gender": False}, Fraction(2, 5)),
        ({"gender": True}, Fraction(7, 20)),
    ]
    figures = result.parity_difference, result.parity_ratio, result.spread, result.vulnerability
    assert [str(figure.exact) for figure in figures] == ["1/20", "7/8", "1/20", "21/40"]
    assert [(region.condition, region.share.value) for region in result.regions] == [
        ("600 <= score < 650", 0.05)
    ]
    assert "600 <= score < 650: 5%" in str(result)
    with pytest.raises(TypeError):
        bool(result)


def test_parity_can_hide_a_full_spread(write):
    result = measure(write("def rule(gender: bool, odd: bool):\n    return gender == odd"))
    assert (result.parity_difference.exact, result.spread.exact) == (0, 1)


def test_secrets_alone_and_together(write):
    path = write("def rule(gender: bool, race: bool, x: bool):\n    return x and gender != race")
    result = measure(path, secret=["gender", "race"], require="parity_difference <= 0.1")
    assert len(result.groups) == 4 and result.verdict == "fails"
    assert [figures.parity_difference.exact for figures in result.by_secret.values()] == [0, 0]


def test_groups_from_a_numeric_secret(write):
    path = write("def rule(age: int, x: bool):\n    return x or age < 45")
    result = measure(path, secret="age", domain="age=20..59", group="age >= 40")
    assert [group.rate.exact for group in result.groups] == [1, Fraction(5, 8)] and result.spread.exact == 0.5
    assert measure(path, secret="age", domain="age=20.0..60.0", group="age >= 40").spread.exact == 0.5
    assert refusal(path, secret="age", domain="age=0..999").code == "too-many-groups"
    assert refusal(path, secret="age", domain="age=0..9", group="x").code == "bad-expression"


def test_conditional_parity_takes_the_worst_stratum(write):
    result = measure(write(LOAN), given="score // 500", require="parity_difference <= 0.05")
    assert [(stratum.given, stratum.parity_difference.exact) for stratum in result.strata] == [
        (0, 0),
        (1, Fraction(1, 10)),
    ]
    assert result.verdict == "fails" and result.parity_ratio.exact == Fraction(7, 8)


def test_a_stratum_of_one_point_is_named_and_helps_nothing_hold(write):
    path = write("def rule(gender: bool, x: float):\n    return x > 1 + gender")
    result = measure(path, domain="x=0..8", given="x // 4", require="parity_difference <= 0.5")
    assert result.parity_difference.value == pytest.approx(0.25, abs=0.01) and result.verdict == "unknown"
    assert "2.0" in result.warnings[0] and "time" not in result.reason


def test_a_run_that_raises_is_not_favorable(write):
    result = measure(
        write("def rule(gender: bool, x: int):\n    return 1 // (x * gender - 2) > -9"), domain="x=0..3"
    )
    assert [group.rate.exact for group in result.groups] == [1, 0.75] and result.raises.exact == 0.125


def test_each_value_of_a_mixed_domain_is_as_likely(write):
    path = write("def rule(gender: bool, x: int | None):\n    return gender and x is None")
    result = measure(path, domain="x=1..9 | None")
    assert result.spread.exact == Fraction(1, 10) and result.regions[0].condition == "x is None"


def test_regions_are_disjoint_and_say_what_they_hold(write):
    body = "return (plan == 'a' and x > 6) or (not new and x + 2 * y == 9) if gender else y > 8"
    source = f"def rule(gender: bool, plan: str, new: bool, x: int, y: int):\n    {body}"
    result = measure(write(source), domain={"plan": "{a, b, c}", "x": "0..9", "y": "0..9"})
    rule, names = in_cpython(source), ("plan", "new", "x", "y")
    people = [
        dict(zip(names, row, strict=True))
        for row in itertools.product("abc", (False, True), range(10), range(10))
    ]
    for region in result.regions:
        condition, share, whole = region.condition, region.share, region.whole
        affected = [
            rule(True, **person) != rule(False, **person) for person in people if eval(condition, {}, person)
        ]
        assert share.exact == Fraction(sum(affected), len(people)) and (all(affected) or not whole)
    assert len(result.regions) == 5
    assert all(sum(eval(region.condition, {}, person) for region in result.regions) <= 1 for person in people)


def test_a_scorecard_of_two_hundred_inputs_is_exact(write):
    rules = [(100 + 4 * k, 3 + k * 7 % 31) for k in range(200)]
    body = "".join(f"    score += {points} if x{k} < {cut} else 0\n" for k, (cut, points) in enumerate(rules))
    inputs = ", ".join(f"x{k}: int" for k in range(200))
    path = write(f"def rule(gender: bool, {inputs}):\n    score = 7 * gender\n{body}    return score >= 1800")
    totals = Counter({0: 1})
    for cut, points in rules:
        totals = Counter({t + points: n * cut for t, n in totals.items()}) + Counter(
            {t: n * (1000 - cut) for t, n in totals.items()}
        )
    result = measure(path, domain={f"x{k}": "0..999" for k in range(200)})
    assert result.spread.exact == Fraction(sum(totals[t] for t in range(1793, 1800)), 1000**200)
    assert Fraction(json.loads(result.to_json())["spread"]["exact"]) == result.spread.exact


def test_an_input_with_thresholds_that_is_also_in_a_sum_is_exact():
    spread = measure(ROOT / "examples/loan.py").spread.exact
    assert spread == Fraction(sum(income // 2 + 1 for income in range(40_000, 45_000)), 250_001 * 100_001)


def test_a_rare_event_is_bounded_away_from_zero(write):
    path = write("def rule(gender: bool, x: int, y: int):\n    return gender and x ^ y == 5")
    spread = measure(path, domain=["x=0..16777215", "y=0..16777215"]).spread
    assert 2**-24 / 1.8**2 <= spread.lower <= 2**-24 <= spread.upper <= 2**-24 * 1.8**2


def test_a_uniform_float_is_never_exact(write):
    spread = measure(
        write("def rule(gender: bool, x: float):\n    return gender or x >= 25"), domain="x=0..100"
    ).spread
    assert (
        spread.exact is None
        and spread.confidence == 1
        and 0.25 - 1e-9 < spread.lower < 0.25 < spread.upper < 0.25 + 1e-9
    )


@pytest.mark.parametrize(
    ("require", "options", "verdict"),
    [
        ("parity_ratio >= 0.875", {}, "holds"),
        ("parity_ratio > 0.875", {}, "fails"),
        ("parity_ratio <= 1.25 and 100 * spread <= 5", {}, "holds"),
        ("0.04 < spread <= 5e-2 and not raises > 0", {}, "holds"),
        ("spread * 100 == 5 or vulnerability < 0", {}, "holds"),
        (["spread <= 0.1", "parity_difference <= 0.01"], {}, "fails"),
        ("spread <= 0.05", {"method": "sample", "precision": 0.01}, "unknown"),
        ("spread <= 0.06", {"method": "sample"}, "holds"),
        ("parity_ratio >= 0", {"assume": "score < 500"}, "unknown"),
        ("not parity_ratio < 0.8 or spread == 0", {"assume": "score < 500"}, "unknown"),
        ("parity_ratio >= 0.8", {"assume": "gender"}, "unknown"),
        ("parity_difference >= 0", {"assume": "gender"}, "unknown"),
        ("spread >= 0", {"assume": "gender"}, "unknown"),
        ("parity_ratio >= 0.8", {"given": "score >= 500"}, "unknown"),
        ("spread >= 0", {"timeout": 1e-9}, "unknown"),
    ],
)
def test_requirements(write, require, options, verdict):
    result = measure(write(LOAN), require=require, **options)
    assert result.verdict == verdict and bool(result) == (verdict == "holds")
    assert (result.reason is not None) == (verdict == "unknown")


def test_labels_minus_one_and_one(write):
    assert (
        measure(write("def rule(gender: bool):\n    return 1 if gender else -1")).parity_difference.exact == 1
    )


def test_a_cut_loop_gives_no_figures(write):
    path = write("def rule(gender: bool, n: int):\n    while n > 0:\n        n -= 1\n    return gender")
    result = measure(path, domain="n=0..5000")
    assert (result.verdict, result.spread) == ("unknown", None) and "loop" in result.reason


@pytest.mark.parametrize(
    ("require", "status"), [([], 0), (["--require", "spread < 0.1"], 0), (["--require", "spread < 0.01"], 1)]
)
def test_the_measure_command(write, require, status):
    done = command("measure", write(LOAN), "--secret", "gender", *require, "--format", "json")
    report = json.loads(done.stdout)
    assert done.returncode == status and report["population"]["kind"] == "uniform"
    spread = {
        "value": 0.05,
        "lower": 0.05,
        "upper": 0.05,
        "exact": "1/20",
        "confidence": 1,
        "method": "enumeration",
    }
    assert report["spread"] == spread


@pytest.mark.slow
def test_the_pytest_fixture_measures(pytester):
    pytester.makepyfile(f"""
{LOAN}
def test_holds(fairness):
    fairness.measure(rule, secret="gender", require="parity_ratio >= 0.8")
def test_fails(fairness):
    fairness.measure(rule, secret="gender", require="spread <= 0.01")
def test_asks_nothing(fairness):
    fairness.measure(rule, secret="gender", require=[])
""")
    run = pytester.runpytest_subprocess()
    run.assert_outcomes(passed=1, failed=2)
    run.stdout.fnmatch_lines(["*gender = True*35%*", "required*spread <= 0.01: fails"])


def test_equal_values_of_two_types_are_one_group(write):
    rule = write("def rule(age: int):\n    return age <= 41\n")
    result = verifair.measure(rule, secret="age", domain="age=39..49", group="min(age, 40.0)")
    assert [group.rate.exact for group in result.groups] == [1, Fraction(2, 10)]
