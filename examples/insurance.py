"""A quote whose letter depends on gender, while its price does not.

verifair check insurance.py --secret gender
verifair check insurance.py --secret gender --outcome result.premium
"""

from dataclasses import dataclass
from enum import Enum
from typing import Annotated

from annotated_types import Interval


class Gender(Enum):
    FEMALE = "f"
    MALE = "m"
    OTHER = "x"


@dataclass
class Driver:
    gender: Gender
    age: Annotated[int, Interval(ge=18, le=99)]
    claims: Annotated[int, Interval(ge=0, le=10)]
    mileage: float | None = None


@dataclass
class Quote:
    salutation: str
    premium: float
    surcharges: list[str]


SALUTATIONS = {Gender.FEMALE: "Dear Madam", Gender.MALE: "Dear Sir", Gender.OTHER: "Dear customer"}
LOADINGS = {"young": 1.4, "claims": 1.25, "mileage": 1.1}


def quote(driver: Driver) -> Quote:
    surcharges = []
    if driver.age < 25:
        surcharges.append("young")
    if driver.claims > 1:
        surcharges.append("claims")
    if driver.mileage is None or driver.mileage > 20_000:
        surcharges.append("mileage")
    premium = 480.0
    for name in surcharges:
        premium *= LOADINGS[name]
    return Quote(SALUTATIONS[driver.gender], round(premium, 2), surcharges)
