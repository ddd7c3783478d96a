"""Decimals, dates, logarithms and text, from the question to the verdict."""

import datetime
import decimal
import json
import math
from fractions import Fraction

import pytest

import verifair
from support import refusal, verdict

HEAD = """\
import decimal, functools, math, os
import numpy as np
from datetime import date, datetime
from decimal import Decimal, ROUND_HALF_UP
"""


def rule_of(write, parameters, *lines, head=""):
    body = "".join(f"    {line}\n" for line in lines)
    return write(f"{HEAD}{head}\ndef rule(gender: bool, {parameters}):\n{body}") + ":rule"


@pytest.mark.parametrize(
    ("domain", "women", "men", "expected"),
    [
        ("0.00..9999999.99", "x * 12 / 4", "x * 3", "proved"),
        ("0.00..9999999.99", "round(x / 3, 2)", "round(x * 2 / 6, 2)", "proved"),
        ("0.00..9999999.99", "round(x, 1)", "x.quantize(Decimal('0.1'), ROUND_HALF_UP)", "violated"),
        ("0.00..9999999.99", "x / 3 * 3", "x", "violated"),
        ("Decimal(2)", "x + 1 - 1", "x", "violated"),  # 28 digits are not enough
        ("0.3..1e6", "math.log(x) > 2", "x > 7.3 and math.log(x) > 2", "proved"),
        ("0.3..1e6", "(d := Decimal(str(x))) > 200 or d > 100", "Decimal(str(x)) > 100", "proved"),
        ("0.3..1e6", "math.log(x) > 2", "x > 7.4", "violated"),
        ("-50.0..50.0", "1 / (1 + math.exp(-x - 0.01)) >= 0", "True", "proved"),
        ("0.1..20.0", "x ** 1.5 * math.log(x + 1) < 273", "True", "proved"),
        ("0.1..20.0", "x ** 1.5 * math.log(x + 1) < 272.3", "True", "violated"),
        ("0.1..20.0", "bool(np.clip(np.log(x), 0, 1) <= 1)", "True", "proved"),
        ("0.0..1e9", "round(x, 2) > 100.5", "x > 100 and round(x, 2) > 100.5", "proved"),
        ("1900-01-01..2099-12-31", "(date(2100, 1, 1) - x).days > 0", "x.year < 2100", "proved"),
        ("1900-01-01..2099-12-31", "x.replace(year=2001).month", "x.month", "proved"),
    ],
)
def test_two_ways_to_compute(write, domain, women, men, expected):
    kind = "date" if "-01-" in domain else "Decimal" if "00" in domain[:4] or "D" in domain else "float"
    target = rule_of(write, f"x: {kind}", f"return ({women}) if gender else ({men})")
    assert verdict(target, domain=f"x={domain}", ignore_exceptions=True) == expected


def test_a_higher_score_is_never_worse_through_a_logistic_curve(write):
    target = rule_of(write, "x: float", "return math.exp(x + gender) > 3")
    assert verdict(target, domain="x=-20.0..20.0", never_worse="gender") == "proved"
    assert verdict(target, domain="x=-20.0..20.0", never_worse="not gender") == "violated"


def test_a_rule_with_logarithms_is_measured_within_sure_bounds(write):
    target = rule_of(write, "x: float, y: float", "return math.log(x) + 0.1 * gender > math.log(y)")
    spread = verifair.measure(target, secret="gender", domain=["x=1.0..2.0", "y=1.0..2.0"]).spread
    k = math.exp(0.1)
    truth = 0.5 - (2 - k) ** 2 / (2 * k)  # of the unit square, the part between y = x and y = kx
    assert spread.lower <= truth <= spread.upper < spread.lower + 0.003 and spread.confidence in (None, 1)


def test_decimals_are_counted_exactly(write):
    target = rule_of(
        write, "x: Decimal", "return (x * Decimal('0.07')).quantize(1, ROUND_HALF_UP) > 2 + gender"
    )
    spread = verifair.measure(target, secret="gender", domain="x=0.00..99.99").spread
    rounded = [(decimal.Decimal(n) * 7 / 10_000).quantize(1, decimal.ROUND_HALF_UP) for n in range(10_000)]
    assert spread.lower == pytest.approx(float(Fraction(rounded.count(3), 10_000))) == spread.upper


def test_an_age_is_as_of_today(write):
    lines = [
        "today = date.today()",
        "age = today.year - born.year - ((today.month, today.day) < (born.month, born.day))",
        "return age >= (60 if gender else 65)",
    ]
    result = verifair.check(rule_of(write, "born: date", *lines), secret="gender")
    today, born = datetime.date.today(), result.witness.inputs[0]["born"]
    assert 59 < (today - born).days / 365.2425 < 66 and f"today is {today}" in result.assumptions
    assert json.loads(result.to_json())["witness"]["inputs"][0]["born"] == born.isoformat()


def test_a_date_of_birth_as_text(write):
    line = (
        "return (datetime.now() - datetime.strptime(born, '%d.%m.%Y')).days // 365 > (20 if gender else 120)"
    )
    assert verdict(rule_of(write, "born: str", line), ignore_exceptions=True) == "violated"


@pytest.mark.parametrize(
    ("head", "line", "code"),
    [
        ("import logging", "logging.error('no', extra={'name': x})", "unsupported-operation"),
        (
            "class A: pass",
            "a = A(); (setattr(a, 'p', 1) if x else 0); a.q = a.p = 2; vars(a)",
            "unsupported-operation",
        ),
        ("", "if x: decimal.getcontext().prec = 5", "persistent-write"),
        ("", "Decimal(x) + 1; decimal.getcontext().prec = 5", "persistent-write"),
        ("decimal.getcontext().prec = os.getpid()", "pass", "skipped-statement"),
        ("c = decimal.getcontext()\nc.traps[decimal.Inexact] = 1", "pass", "skipped-statement"),
        ("@functools.cache\ndef table(): return []", "table().append(x)", "persistent-write"),
        ("@functools.cache\ndef table(k): return []", "table(x).append(x)", "unsupported-operation"),
    ],
)
def test_state_that_is_not_modeled_is_refused(write, head, line, code):
    assert refusal(rule_of(write, "x: int", line, "return Decimal(x) / 3", head=head)).code == code


def test_a_precision_that_every_call_sets_first_is_followed(write):
    lines = ["decimal.getcontext().prec = 2", "return Decimal(100 + gender) + 0 * x"]
    assert verdict(rule_of(write, "x: int", *lines), domain="x=0..5") == "proved"


@pytest.mark.parametrize(
    "note",
    [
        "f'{gender}: {x:,} of {[x, gender]}, {dict(x=x)!r}'",
        "'%s owes %d' % (gender, x) + str({x: gender})",
        "', '.join(['{} {k}'.format(x, k=gender), repr((gender, x))])",
        "told(gender)",
    ],
)
def test_an_explanation_does_not_block_a_proof_about_another_field(write, note):
    head = (
        "def told(key):\n    try:\n        return {False:"
        " 'no'}[key]\n    except KeyError as error:\n        return f'bad {error}'"
    )
    target = rule_of(write, "x: int", f"return {{'ok': x > 5, 'note': {note}}}", head=head)
    assert verdict(target, outcome="result['ok']") == "proved"
    assert refusal(target).code == "outcome-not-comparable"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("name.strip().lower() == 'x' if gender else 'x' == name.strip().lower()", "proved"),
        ("name.lower() == 'x' if gender else name == 'x'", "violated"),
        ("gender and name.split('/')[-1] == 'b' and '/' in name", "violated"),
        ("gender and len(name.upper()) > len(name)", "not proved"),  # as with ß
    ],
)
def test_a_plain_string_is_every_string(write, body, expected):
    found = verdict(rule_of(write, "name: str", f"return {body}"), timeout=5)
    assert found == expected or (expected == "not proved" and found != "proved")


def test_infinity_is_above_every_integer(write):
    lines = ["return gender and x >= 1e308 and n >= 10**400 and math.log(x * 10) > math.log(n)"]
    assert verdict(rule_of(write, "x: float, n: int", *lines), timeout=5) != "proved"


def test_an_end_near_the_largest_double_rules_nothing_out(write):
    write("""
        import math

        def rule(gender: bool, x: float, y: float):
            assert 0 <= y <= 1
            return gender and 1000 <= (x + 1.0) * y <= 1001 and 0.31 <= math.exp(y) - 1 <= 0.311

        def huge(gender: bool, x: float, y: float):
            return gender and (x * 1.7976931348623157e308) * y >= 1e300
    """)
    assert verdict("rule.py", timeout=2) != "proved"
    domain = {"x": "0.0..1.0", "y": "0.0..1.0"}
    assert (
        verifair.measure("rule.py:huge", secret="gender", domain=domain, precision=0.01).spread.upper > 0.999
    )
