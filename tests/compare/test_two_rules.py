"""Two rules are put on the same inputs, and their classes are matched by name."""

import pytest

import verifair
from verifair import VerifairError

pytestmark = pytest.mark.usefixtures("shared_solver")

HEAD = """\
import enum
from dataclasses import dataclass
from typing import Literal, NamedTuple
class Gender(enum.Enum):
    F = 1
    M = 2
class Young(Exception): pass
class Old(Exception): pass
@dataclass
class Offer:
    gender: Gender
    limit: int
class Pair(NamedTuple):
    low: int
    high: int
"""


def rule(body, parameters="gender: Gender, age: int", head=HEAD):
    return f"{head}def rule({parameters}):\n" + "".join(f"    {line}\n" for line in body.splitlines())


@pytest.fixture
def difference(write):
    """Give a function that returns a person on whom two rules differ, or None if there is nobody."""

    def find(old, new, **options):
        result = verifair.compare(f"{write(old, 'old.py')}:rule", f"{write(new, 'new.py')}:rule", **options)
        assert result.verdict in ("proved", "violated"), result
        return result.witness and result.witness.input

    return find


def test_exceptions_records_and_enums_compare_by_name(difference):
    result = "return Offer(gender, age * 2), Pair(age, 65), Offer"
    old = rule(f"if age < 18: raise Young\nif age > 65: raise Old\n{result}")
    new = rule(f"if age >= 66: raise Old\nif age <= 17: raise Young\n{result}", "age: int, gender: Gender")
    assert difference(old, new, by_name=True) is None
    assert difference(old, new.replace("17", "18"))["age"] == 18


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rule("raise Young"), rule("raise Old")),
        (rule("raise Young"), rule("return None")),
        (
            rule("raise ValueError"),
            rule("raise ValueError", head=f"{HEAD}class ValueError(Exception): pass\n"),
        ),
        (rule("return Offer(gender, 1)"), rule("return Offer(Gender.F, 1)")),
        (rule("return gender"), rule("return gender").replace("F = 1", "F = 3")),
        (rule("return Pair(1, 2)"), rule("return Pair(1, 2)").replace("low", "floor")),
    ],
    ids=["exception", "raising", "built-in", "field", "enum value", "field name"],
)
def test_results_that_a_caller_can_distinguish_differ(difference, old, new):
    assert difference(old, new)


@pytest.mark.parametrize("ending", ["raise {}", "return {}(gender, 1)"])
def test_two_classes_of_one_name_in_one_program_differ(difference, ending):
    name = "Young" if "raise" in ending else "Offer"
    twice = f"{HEAD}Earlier = {name}\n{HEAD.replace('class Gender', 'class Unused')}"
    both = rule(f"if age < 18: {ending.format('Earlier')}\n{ending.format(name)}", head=twice)
    one = rule(ending.format(name))
    assert difference(both, one)
    assert difference(one, both)


def test_a_domain_covers_what_either_rule_takes(difference):
    old, new = rule("return tier < 3", "tier: Literal[1, 2]"), rule("return True", "tier: Literal[2, 3]")
    assert difference(old, new) == {"tier": 3}
    assert difference(old, new, domain="tier={1, 2}") is None


def test_an_input_of_one_rule_alone_is_free(difference):
    new = rule("return age > 17 and not flagged", "age: int, flagged: bool")
    person = difference(rule("return age > 17", "age: int"), new)
    assert person["flagged"] and person["age"] > 17


def test_a_key_that_only_new_values_lead_to_is_shared_too(difference):
    body = "return row['debt'] > 5 if tier == 3 else False"
    assert difference(rule(body, "row, tier: Literal[1, 2]"), rule(body, "row, tier: Literal[3]")) is None


def test_a_member_that_one_rule_lacks_is_an_error(difference):
    old = rule("return age")
    for pair in ((old, new := old.replace("M = 2", "M = 2\n    X = 3")), (new, old)):
        with pytest.raises(VerifairError, match=r"Gender\.X"):
            difference(*pair)


def compared(write, old, new, **options):
    return verifair.compare(f"{write(old, 'old.py')}:rule", f"{write(new, 'new.py')}:rule", **options)


def test_a_key_in_another_spelling_is_another_key(difference):
    old = rule("return row['age'] > 17 or row.get('Vip', 0) > 0", "row")
    assert difference(old, old.replace("Vip", "vip"))
    assert difference(old, old.replace("row", "person")) is None


@pytest.mark.parametrize("old", ["own['age']", "age"])
def test_a_field_of_another_record_is_another_input(write, old):
    parameters = "own: dict, spouse: dict" if "own" in old else "age: int, spouse: dict"
    new = rule("return spouse['age'] > 17", parameters.replace("age: int, ", ""))
    with pytest.raises(VerifairError, match="no input in common"):
        compared(write, rule(f"return {old} > 17", parameters), new)


def test_none_is_tried_where_one_rule_has_a_fallback(difference):
    old = rule("return (row['debt'] or 0) > 5", "row")
    assert difference(old, rule("return row['debt'] > 5", "row")) == {"row.debt": None}
    assert difference(old, old.replace("> 5", "> 5.0")) is None


def test_an_enum_input_with_other_values_is_not_proved(write):
    old = rule("return gender is Gender.F")
    new = old.replace("F = 1", "F = 2").replace("M = 2", "M = 1")
    assert "Gender.F has another value" in compared(write, old, new).reason
    assert not compared(write, old, new, require="changed <= 0", domain="age=0..9")
    assert compared(write, old, new, domain="gender={F, M}")


DECISION = """\
CUTOFF = 5
def is_high(score): return score > CUTOFF
class Refused(ValueError): pass
@dataclass
class Decision:
    score: int
    FEE = 30
    @property
    def approved(self): return is_high(self.score)
    def __bool__(self): return self.score > 7
"""


@pytest.mark.parametrize(
    ("edit", "part"),
    [
        (("CUTOFF = 5", "CUTOFF = 6"), "`approved` of Decision"),
        (("> CUTOFF", ">= CUTOFF"), "`approved` of Decision"),
        (("> 7", "> 8"), "`__bool__` of Decision"),
        (("30", "40"), "`FEE` of Decision"),
        (("ValueError", "KeyError"), "a base of Refused"),
    ],
)
def test_equal_fields_prove_nothing_if_their_class_has_changed(write, edit, part):
    old = rule("if age < 0: raise Refused\nreturn Decision(age)", head=HEAD + DECISION)
    assert compared(write, old, "\n" + old.replace("< 0", "<= -1"))
    assert compared(write, old, old.replace(*edit)).reason.startswith(part)
    assert compared(write, old, old.replace(*edit), outcome="result", ignore_exceptions=True)


def test_a_parameter_of_a_request_in_another_spelling_is_another_one(difference):
    pytest.importorskip("fastapi")
    head = "from fastapi import FastAPI\napp = FastAPI()\n@app.get('/')\n"
    old = rule("return age > 17 or isVip", "age: int, isVip: bool = False", head)
    assert difference(old, old.replace("isVip", "isvip"))
