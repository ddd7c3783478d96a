"""A domain must cover what the source lets a caller give, or the result must say what it leaves out."""

from textwrap import dedent

import pytest

import verifair
from support import refusal, verdict

HEAD = """\
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum
from typing import *
from annotated_types import *
from pydantic import BaseModel, BeforeValidator, Field, field_validator, model_validator, validate_call
"""


def model(members, decision):
    body = "".join(f"    {line}\n" for line in dedent(members).strip().splitlines())
    return f"{HEAD}class A(BaseModel):\n    gender: bool\n{body}def rule(a: A):\n    return {decision}\n"


THOUSANDS = """
    income: int = Field(ge=0, le=1000)
    @field_validator("income", mode="before")
    @classmethod
    def in_thousands(cls, income): return income // 1000
"""


@pytest.mark.parametrize(
    ("members", "decision", "name"),
    [
        ("rate: Annotated[int, BeforeValidator(lambda x: x * 100)]", "a.gender and a.rate == 40", "a.rate"),
        (THOUSANDS, "a.gender and a.income > 30", "a.income"),
        ("wed: Annotated[bool, BeforeValidator(lambda text: text == 'yes')]", "a.gender and a.wed", "a.wed"),
        (
            """
            rooms: int
            old: bool = False
            @model_validator(mode="before")
            @classmethod
            def derived(cls, data): return {**data, "old": data.get("age", 0) >= 65}
            """,
            "a.gender and a.old",
            "a.old",
        ),
    ],
)
def test_nothing_is_proved_where_a_validator_converts_an_input(write, members, decision, name):
    result = verifair.check(write(model(members, decision)), secret="gender")
    assert result.verdict == "unknown" and f"a validator converts `{name}` before" in result.reason


def test_a_conversion_under_another_decorator(write):
    source = """
        import functools
        def logged(function):
            @functools.wraps(function)
            def wrapper(*args, **keywords): return function(*args, **keywords)
            return wrapper
        @logged
        @validate_call
        def rule(gender: bool, income: Annotated[int, Le(5000), BeforeValidator(lambda x: x // 1000)]):
            return gender and income > 50
    """
    assert "converts `income`" in verifair.check(write(HEAD + dedent(source)), secret="gender").reason


def test_a_stated_domain_settles_it(write):
    path = write(model(THOUSANDS, "a.gender and a.income > 30"))
    assert verdict(path, domain={"income": "0..30999"}) == "proved"
    assert verdict(path, domain={"income": "0..31000"}) == "violated"


@pytest.mark.parametrize("annotation", ["Literal['a', 'b']", "str"])
def test_a_validator_that_hides_no_value_blocks_no_proof(write, annotation):
    members = f"plan: Annotated[{annotation}, BeforeValidator(lambda text: text.lower())]"
    assert verdict(write(model(members, "a.plan == 'a'"))) == "proved"


def test_a_validator_cannot_write_to_the_other_fields(write):
    members = """
        limit: int
        income: int
        @field_validator("income")
        @classmethod
        def capped(cls, income, info):
            if income == 123456 and info.data["gender"]:
                info.data["limit"] = 0
            return income
    """
    assert refusal(write(model(members, "a.limit > 100"))).code == "unsupported-operation"


@pytest.mark.parametrize(
    ("annotation", "test"),
    [
        ("Annotated[Annotated[int, Field(ge=0, le=10)], Field(le=500)]", "a.x == 200"),
        ("Annotated[Optional[Annotated[int, Field(ge=0, le=10)]], Field(le=500)]", "a.x == 200"),
        ("Annotated[Annotated[list[bool], Field(max_length=1)], Field(max_length=2)]", "len(a.x) == 2"),
    ],
)
def test_a_later_limit_replaces_an_earlier_one(write, annotation, test):
    assert verdict(write(model(f"x: {annotation}", f"a.gender and {test}"))) == "violated"


def test_three_tenths_are_a_multiple_of_a_tenth(write):
    source = f"{HEAD}def rule(gender: bool, x: Annotated[float, MultipleOf(0.1)]): return gender and x == 0.3"
    assert verdict(write(source)) == "violated"


@pytest.mark.parametrize(
    ("declared", "derived", "test"),
    [
        ("@dataclass\nclass Base:", "@dataclass\nclass A(Base):", "a.gender and a.status == 'wed'"),
        ("class Base(TypedDict):", "class A(Base):", "a['gender'] and a['status'] == 'wed'"),
    ],
)
def test_an_inherited_annotation_belongs_to_the_base(write, declared, derived, test):
    base = f"Status = Literal['single', 'wed']\n{declared}\n    gender: bool\n    status: 'Status'\n"
    write(HEAD + base, "base.py")
    source = f"from base import Base\nStatus = Literal['new', 'old']\n{derived}\n    account: Status\n"
    assert verdict(write(f"{HEAD}{source}def rule(a: A): return {test}")) == "violated"


@pytest.mark.parametrize("target", ["rule", "A.decide"])
def test_a_nested_type_hides_that_of_the_module(write, target):
    source = """
        Status = Literal["open", "closed"]
        @dataclass
        class A:
            Status = Literal["single", "wed"]
            gender: bool
            status: "Status"
            def decide(self, other: "Status"): return self.gender and other == "wed"
        def rule(a: A): return a.gender and a.status == "wed"
    """
    assert verdict(f"{write(HEAD + dedent(source))}:{target}") == "violated"


def test_a_default_outside_the_domain_is_said_to_be_left_out(write):
    source = "def rule(gender: bool, cutoff: int = ..., floor: int = 3): return cutoff is ... and gender"
    assumptions = verifair.check(write(source), secret="gender").assumptions
    assert "cutoff is always given" in assumptions and "floor is always given" not in assumptions


@pytest.mark.parametrize("annotation", ["'yield'", "Annotated[int, Ge(Decimal('sNaN'))]"])
def test_a_senseless_annotation(write, annotation):
    assert refusal(write(f"{HEAD}def rule(gender: bool, x: {annotation}): return x")).code == "missing-domain"
