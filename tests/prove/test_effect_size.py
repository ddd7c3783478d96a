"""`--tolerance`, `--crosses` and `--largest` on programs, against running every pair in CPython."""

import itertools
import json
import math
import random
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import verifair
from kinds import endings
from kinds.effect_sizes import (
    draw_program,
    draw_question,
    effect_size,
    flat,
    gap,
    truth_of,
)
from support import check_on, on_disk, refusal, slow_except
from verifair.ir.passes.evaluate import Evaluator
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import ANY_FLOAT
from verifair.semantics.distances import terms_exceed
from verifair.solve.decide import ALL_TECHNIQUES


@pytest.mark.parametrize("techniques", slow_except(["all", "arithmetic", "enumeration", "bits"], "all"))
def test_verdicts_agree_with_running_every_pair(solver, techniques):
    allowed = ALL_TECHNIQUES if techniques == "all" else {techniques}
    tally = endings(effect_size, range(20), solver, techniques=allowed)
    assert min(tally["proved"], tally["violated"]) >= 2, tally
    assert techniques != "all" or not tally["unknown"]


@pytest.mark.parametrize("batch", slow_except(range(4), 0))
def test_the_largest_effect_is_that_of_the_worst_pair(solver, batch):
    for seed in range(6):
        chance = random.Random(f"largest {batch} {seed}")
        source = draw_program(chance)
        asked = draw_question(chance, source)
        asked = {name: value for name, value in asked.items() if name != "tolerance" or seed % 2}
        with on_disk(source) as path:
            result = check_on(solver, path, secret="g", largest=True, **asked)
        (is_unfair, largest), effect = truth_of(source, **asked), result.largest_effect
        context = result, source, asked
        assert result.verdict == ("violated" if is_unfair else "proved"), context
        if largest == math.inf:
            assert effect is None, context
            continue
        assert Fraction(repr(effect.lower)) <= largest <= Fraction(repr(effect.upper)), context
        assert effect.exact in (None, largest) and effect.upper - effect.lower <= 1e-5 * largest, context
        if is_unfair and "crosses" not in asked:
            numbers = (flat(each.returned)[1] for each in result.witness.outcomes)
            assert max(map(gap, *numbers)) >= Fraction(repr(effect.lower)), context


@settings(max_examples=150)
@given(st.floats(), st.floats(0, 1e299), st.integers(-2, 2), st.floats(), st.booleans())
def test_the_difference_of_two_floats_is_never_rounded(low, limit, steps, other, is_near):
    high = low + limit if is_near else other
    for _ in range(abs(steps)):
        high = math.nextafter(high, steps * math.inf)
    terms = Terms()
    one, two = (terms.variable(name, float, ANY_FLOAT) for name in "ab")
    condition = terms_exceed(terms, one, two, limit)
    for first, second in ((high, low), (-low, -high)):
        is_finite = math.isfinite(first) and math.isfinite(second)
        expected = Fraction(first) - Fraction(second) > limit if is_finite else first - second > limit
        assert Evaluator([condition])({one: first, two: second})[condition] == expected


def premium(gender: bool, age: int):
    assert 18 <= age <= 90
    return 400 + (2 * (age - 50) if gender else 0)


@pytest.mark.parametrize(
    "asked",
    [
        *(
            {"tolerance": bad}
            for bad in (-1, "five", math.nan, math.inf, True, [1], "1e999", "0.1" + "0" * 20 + "1")
        ),
        *({"crosses": bad} for bad in ("0.5", "2..1", "1..", "0...5", "a..b", (1, 2, 3), 5, (0, math.inf))),
    ],
    ids=str,
)
def test_a_bad_value_is_refused(asked):
    assert refusal(premium, **asked).code == "bad-option"


def test_a_proof_says_what_it_allows():
    result = verifair.check(
        premium, secret="gender", tolerance=Decimal(80), crosses=[399, 401.5], largest=True
    )
    claim = "gender cannot change the outcome of premium from below 399 to above 401.5 by more than 80"
    assert str(result).startswith(f"proved: {claim}\n")
    report = json.loads(result.to_json())
    assert (report["tolerance"], report["crosses"]) == (80, [399, 401.5])
    assert report["largest_effect"]["exact"] == "80" and report["example"]["inputs"][0]["age"] == 90


@pytest.mark.slow
def test_a_class_that_a_rule_passes_on_is_no_amount(write):
    import joblib
    import pandas as pd
    from sklearn.tree import DecisionTreeClassifier

    people = pd.DataFrame(itertools.product((0, 1), range(30)), columns=["g", "a"])
    model = DecisionTreeClassifier(random_state=0).fit(people, 2 + (people.a + people.g) // 11)
    asked = {"secret": "g", "domain": {"g": "0..1", "a": "0..29"}, "tolerance": 5, "trust": True}
    joblib.dump(model, write("", "tiers.joblib"))
    path = write(
        "import pandas as pd\nimport joblib\nmodel = joblib.load('tiers.joblib')\n"
        "def tier(g: int, a: int):\n    return model.predict(pd.DataFrame([{'g': g, 'a': a}]))[0]\n"
        "def quote(g: int, a: int):\n    return {'tier': tier(g, a) if a > 3 else 0, 'price': a + g}\n"
        "def price(g: int, a: int):\n    return a + 3 * tier(g, a)\n"
    )
    for target, outcome in (
        (f"{path}:tier", None),
        (f"{path}:quote", None),
        (model, "(result, result.probabilities[2])"),
    ):
        assert refusal(target, outcome=outcome, **asked).code == "outcome-not-numeric"
    assert verifair.check(f"{path}:tier", outcome="result", **asked)
    assert verifair.check(f"{path}:price", **asked)


def test_an_effect_without_a_bound_has_only_a_lower_one():
    def fee(gender: bool, amount: int):
        return amount * (2 if gender else 1)

    result = verifair.check(fee, secret="gender", largest=True)
    assert result.verdict == "violated" and "no-upper-bound" in [note.code for note in result.warnings]
    effect = json.loads(result.to_json())["largest_effect"]
    assert effect["upper"] is None and effect["lower"] > 1e100


@pytest.mark.slow
def test_the_bounds_cover_every_reading_of_a_guess():
    def fee(gender: bool, hours):
        return 10 * (hours % 1) + 1 if gender and 0 <= hours <= 1 else 0

    assert verifair.check(fee, secret="gender", largest=True, domain="hours=int").largest_effect.exact == 1
    effect = verifair.check(fee, secret="gender", largest=True, timeout=20).largest_effect
    assert effect.lower > 10 and effect.upper >= 10.999


def test_an_audit_states_and_verifies_the_margin(write, tmp_path):
    write("def rule(g: bool, x: int):\n    assert 0 <= x <= 99\n    return x + 3 * g\n", "rule.py")
    audit = verifair.audit("rule.py", secret="g", tolerance=5, largest=True)
    assert audit.verdict == "proved"
    assert "cannot change the outcome of rule by more than 5" in audit.finding
    assert "can move the outcome is exactly 3" in audit.finding
    assert "by more than 5" in (tmp_path / "audit/report.html").read_text("utf-8")
    assert verifair.verify("audit/evidence.json")

    path = tmp_path / "audit/evidence.json"
    for edit in (
        lambda evidence: evidence["settings"].update(tolerance=2),
        lambda evidence: evidence["results"][0].update(tolerance=2),
        lambda evidence: evidence["results"][0]["largest_effect"].update(
            value=2, lower=2, upper=2, exact="2"
        ),
        lambda evidence: evidence["results"][0]["largest_effect"].update(
            value=4, lower=4, upper=4, exact="4"
        ),
    ):
        evidence = json.loads(original := path.read_text("utf-8"))
        edit(evidence)
        path.write_text(json.dumps(evidence), "utf-8")
        refuted = verifair.verify(path)
        assert not refuted and "digest" not in str(refuted.reason)
        path.write_text(original, "utf-8")
