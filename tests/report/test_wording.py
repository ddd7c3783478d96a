"""Conditions, groups and outcomes are put into words that mean the same."""

import itertools

import pytest

from verifair.report.words.conditions import condition_words
from verifair.report.words.groups import group_words, is_possible
from verifair.report.words.outcomes import OutcomeWords
from verifair.report.words.values import ratio_interval, share_text


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("18 <= age < 40", "age is 18 to under 40"),
        ("40 > age", "age is under 40"),
        ("-1.5 < x <= 2 and owns", "x is over -1.5 but at most 2, and owns is true"),
        ('state not in {"NY", "NJ"}', "state is not “NY” or “NJ”"),
        ("not (a < 1 or b == 2)", "a is at least 1 and b is not 2"),
        ("not 1 < a < 5", "a is at most 1 or a is at least 5"),
        ("a and (b or c)", "a is true, and (b is true or c is true)"),
        ("`hours-per-week` / 5 >= 8", "hours-per-week / 5 is at least 8"),
        ("name == '`x`' or pay is None", "name is “`x`” or pay is missing"),
        ("runs that raise are not compared", "runs that raise are not compared"),
    ],
)
def test_a_condition_in_words(condition, words):
    assert condition_words(condition) == words


def test_bands_are_named_by_their_range():
    groups = [
        {"age < 25": young, "age >= 45": old} for young, old in itertools.product((True, False), repeat=2)
    ]
    assert [group_words(group) for group in groups if is_possible(group)] == [
        "age under 25",
        "age 45 or over",
        "age 25 to under 45",
    ]
    assert group_words({"sex": "F", "25 <= age < 45": False}) == "F, age is under 25 or age is at least 45"
    assert group_words({"veteran": True, "tier": 2}) == "veteran: yes, tier: 2"


def test_a_band_is_impossible_just_where_no_number_is_in_it():
    tests = [f"x {relation} {cut}" for relation in ("<", "<=", ">", ">=") for cut in (1, 2)]
    for pair, truths in itertools.product(
        itertools.combinations(tests, 2), itertools.product((True, False), repeat=2)
    ):
        is_met = any(tuple(eval(test, {"x": x / 2}) for test in pair) == truths for x in range(7))
        assert is_possible(dict(zip(pair, truths, strict=True))) == is_met


def test_an_outcome_in_words():
    words = OutcomeWords("low risk", "result == 0")
    assert words.definition == "the result is 0"
    assert [words.of_run({"returned": each}, True) for each in (True, 0)] == ["low risk", "not “low risk”"]
    assert OutcomeWords().of_run({"returned": 1}, False) == "1"
    assert OutcomeWords(outcome="result <= 4", decision="decile").definition == "decile is at most 4"
    assert OutcomeWords(outcome="result['ok']").definition == "the result's “ok” is true, or 1"


def test_rounding_hides_nothing():
    assert ratio_interval(0.7999, 0.8001) == "0.79 to 0.81" and ratio_interval(0.29, None) == "0.29 or more"
    assert [share_text(share) for share in (0, 1e-5, 0.99999, 1)] == [
        "0%",
        "under 0.1%",
        "over 99.9%",
        "100%",
    ]
