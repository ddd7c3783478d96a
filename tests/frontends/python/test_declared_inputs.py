"""A domain must cover what the source lets a caller give, or the result must say what it leaves out."""

from textwrap import dedent

import pytest

import verifair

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
