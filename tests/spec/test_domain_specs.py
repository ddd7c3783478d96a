"""Domains of dates and decimals, in which the digits that are written matter, and of special floats."""

import math

import pytest

from verifair import VerifairError
from verifair.ir.program.domains import DECIMALS
from verifair.spec.domains import read_domain


@pytest.mark.parametrize(
    ("spec", "printed"),
    [
        ("0..5_000", "0.00..5000.00"),
        ("-1.5 .. +2.125", "-1.500..2.125"),
        ("..0.1 | None", "..0.1 | None"),
        ("{9.990, 20, absent}", "{9.990, 20, absent}"),
        ("Decimal(4)", "Decimal(4)"),
        ("Decimal", "Decimal(2) | Decimal(28)"),
    ],
)
def test_a_decimal_keeps_its_places(spec, printed):
    assert str(read_domain("x", spec, DECIMALS)) == printed


@pytest.mark.parametrize(
    ("spec", "printed"),
    [
        ("1950-01-01..2005-12-31", "1950-01-01..2005-12-31"),
        ("..2005-12-31", "0001-01-01..2005-12-31"),
        ("{2020-02-29, None}", "{2020-02-29, None}"),
        ("date | None", "1900-01-01..2099-12-31 | None"),
    ],
)
def test_dates_need_no_annotation(spec, printed):
    assert str(read_domain("x", spec, None)) == printed


@pytest.mark.parametrize(
    ("spec", "values"),
    [
        ("{-inf}", [-math.inf]),
        ("{inf, -inf}", [-math.inf, math.inf]),
        ("{+inf}", [math.inf]),
        ("{info}", ["info"]),
    ],
)
def test_an_infinity_may_have_a_sign(spec, values):
    assert sorted(read_domain("x", spec, None).listed) == values


def test_a_list_of_dates_may_be_long():
    spec = "{" + ", ".join(f"{year}-01-01" for year in range(1000, 2000)) + "}"
    assert len(read_domain("x", spec, None).listed) == 1000


@pytest.mark.parametrize(
    "spec", ["..", "{}", "5", "1e3..", "int", "absent..1", "1..2020-01-01", "2021-02-29..", "Decimal(100)"]
)
def test_anything_else_is_refused_with_examples(spec):
    with pytest.raises(VerifairError) as caught:
        read_domain("x", spec, DECIMALS)
    assert caught.value.code == "bad-expression"
    assert caught.value.message.startswith(f"--domain x={spec}: ")
    assert "0.00..5000.00" in caught.value.hint
