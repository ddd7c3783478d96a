"""A large table is one operator. Verdicts, counts and recourse over it must be those that CPython gives."""

import itertools
import random
from fractions import Fraction

import pytest

import verifair
from support import assert_translates_exactly, attempt, check_on, in_cpython, slow_except

AREAS, INCOMES = range(-3, 12), range(41)
TEXTS = [f"Z{number}" for number in AREAS]
# The domain of `area`, with its values.
DOMAINS = {
    "int": ("-3..11", list(AREAS)),
    "str": ("{" + ", ".join(f'"{text}"' for text in TEXTS) + "}", TEXTS),
    "float": ("{0.0, 1.0, 2.5, 3.0, 7.0, nan}", [0.0, 1.0, 2.5, 3.0, 7.0, float("nan")]),
}
# How a number is written as an entry, and how it is read back from one.
ENTRIES = [
    ("{0}", "{0}"),
    ("{0}.5", "{0}"),
    ("{0} if {0} % 3 else {0}.0", "{0}"),
    ("{0} if {0} % 7 else None", "{0}"),
    ("(1, {0})", "{0}[1]"),
    ("({0},) * (1 + {0} % 2)", "{0}[-1]"),
    ("dict(cutoff={0})", "{0}['cutoff']"),
    ("Row({0}, 'x')", "{0}.cutoff"),
    ("Decimal('{0}.25') if {0} % 3 else Decimal({0})", "{0}"),
    ("date.fromordinal(700_000 + {0})", "({0}.toordinal() - 700_000)"),
    ("'ABC'[{0} % 3]", "dict(A=10, B=35, C=200)[{0}]"),
    ("{0} % 3 == 0", "100 * {0}"),
]
# The type of `area`, the table's keys, and the key that is looked up. A list has no keys.
KEYS = [
    ("int", None, "area"),
    ("int", list(range(9)), "area"),
    ("int", list(range(-3, 12)), "area"),
    ("int", [0, True, 3.0, 5, 7, 8, "9", 2**70], "area"),
    ("int", list(range(0, 30, 2)), "area + female"),
    ("int", list(itertools.product(range(3), range(4))), "(area // 4, area % 4)"),
    ("int", list(itertools.product([False, True], range(9))), "(female, area)"),
    ("int", list(range(9)), "(area if income != 7 else None)"),
    ("float", list(range(6)), "area"),
    ("str", TEXTS[2:], "area"),
    ("str", [*TEXTS, "other"], "area"),
]


@pytest.fixture(autouse=True)
def small_tables_count_as_large(monkeypatch):
    monkeypatch.setattr("verifair.semantics.large_tables.LARGE", 4)


def program(seed):
    """Return the source of a rule and the type of its `area`. Seeds pair each kind of key and entry."""
    draw = random.Random(seed)
    (kind, keys, key), (entry, reading) = KEYS[seed % len(KEYS)], ENTRIES[seed % len(ENTRIES)]
    numbers = [
        10 * draw.randrange(1, 39) + draw.choice([0] * 9 + [3, 8]) for _ in range(len(keys or "list of 9"))
    ]
    entries = [f"({entry.format(number)})" for number in numbers]
    if keys is None:
        table, found = f"[{', '.join(entries)}]", f"TABLE[{key}]"
    else:
        table = "{" + ", ".join(f"{k!r}: {text}" for k, text in zip(keys, entries, strict=True)) + "}"
        forms = ["TABLE[{0}]", "TABLE.get({0}, {1})", "(TABLE[{0}] if {0} in TABLE else {1})"]
        found = draw.choice(forms).format(key, entries[0])
    discount = draw.choice(["4 * female", "4 * female", "(4 if female and income > 20 else 0)"])
    source = f"""
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

@dataclass(frozen=True)
class Row:
    cutoff: int
    name: str

TABLE = {table}

def rule(female: bool, area: {kind}, income: int):
    return 10 * income + {discount} >= {reading.format(found)}
"""
    return source, kind


def differing(source, areas):
    """Return the inputs on which the secret changes how the run ends."""
    rule = in_cpython(source)
    people = itertools.product(areas, INCOMES)
    return [person for person in people if attempt(rule, False, *person) != attempt(rule, True, *person)]


@pytest.mark.parametrize("seed", range(24))
def test_terms_and_verdicts_agree_with_cpython(write, solver, seed):
    source, kind = program(seed)
    spec, areas = DOMAINS[kind]
    domains = {"area": spec, "income": "0..40"}
    assert assert_translates_exactly(source, domains) > 100
    truth = "violated" if differing(source, areas) else "proved"
    for techniques in ({"composition", "enumeration"}, {"arithmetic"}):
        result = check_on(solver, write(source), techniques, secret="female", domain=domains)
        assert result.verdict == truth, f"{techniques}: {result}\n{source}"


@pytest.mark.parametrize("step", [2, 10], ids=["violated", "proved"])
@pytest.mark.parametrize("kind", ["int", "str"])
@pytest.mark.parametrize("is_bounded", [True, False], ids=["by rows", "written out"])
def test_a_key_without_bounds(write, solver, kind, step, is_bounded):
    """The values have no common step, so that their range alone proves nothing."""
    keys = [7 * number if kind == "int" else f"Z{number}" for number in range(70)]
    table = {key: 10 * number + (0, 7)[number % 2] for number, key in enumerate(keys)} | {
        keys[33]: 100 + step
    }
    source = f"TABLE = {table}\ndef rule(female: bool, area: {kind}, income: int):\n"
    source += "    return 10 * income + 4 * female >= TABLE.get(area, 50)\n"
    domains = {"income": "0..100" if is_bounded else "int"}
    result = check_on(solver, write(source), {"arithmetic"}, secret="female", domain=domains)
    assert result.verdict == ("violated" if differing(source, keys) else "proved")
    assert ("row of a table" in result.method) == is_bounded
    assert result.witness is None or result.witness.inputs[0]["area"] == keys[33]


@pytest.mark.parametrize("method", slow_except(["auto", "exact", "approxmc"], "auto", "exact"))
@pytest.mark.parametrize("keys", [list(range(12)), TEXTS[:12]], ids=["int", "str"])
def test_the_spread_is_that_of_all_inputs(write, keys, method):
    kind = type(keys[0]).__name__
    source = f"TABLE = { {key: 37 * number % 400 for number, key in enumerate(keys)} }\n"
    source += f"def rule(female: bool, area: {kind}, income: int):\n"
    source += "    return 10 * income + 14 * female >= TABLE.get(area, 95)\n"
    spec, areas = DOMAINS[kind]
    domains = {"area": spec, "income": "0..40"}
    result = verifair.measure(write(source), secret="female", domain=domains, method=method)
    assert result.spread.exact == Fraction(len(differing(source, areas)), len(areas) * len(INCOMES)) > 0


def test_recourse_finds_a_key_that_no_row_has(write):
    table = {text: 5 if text == "Z9" else 500 for text in TEXTS}
    write(f"TABLE = {table}\ndef rule(area: str, income: int):\n    return income >= TABLE.get(area, 900)\n")
    rows = write("area,income\nZ1,10\nZ2,20\n", "rows.csv")
    result = verifair.find_recourse("rule.py", data=rows, immutable="income")
    assert [(row.status, row.changes) for row in result.rows] == [("optimal", {"area": "Z9"})] * 2


@pytest.mark.parametrize("kind", [set, list])
def test_an_assert_on_a_large_table_gives_a_domain(write, kind):
    source = f"TABLE = {kind(TEXTS)}\ndef rule(female: bool, area: str):\n"
    source += "    assert area in TABLE\n    return female and area == 'Z1'\n"
    assert verifair.measure(write(source), secret="female").spread.exact == Fraction(1, len(TEXTS))
