"""A rule that never reads race, in a city where race predicts the district.

verifair check city.py --secret race
verifair check city.py --secret race --population city.py:resident
verifair check city.py --secret race --population city.py:resident --allow district
verifair measure city.py --secret race --population city.py:resident --require 'parity_ratio >= 0.8'
"""

import random
from typing import Literal

DISTRICT_WEIGHTS = {"black": [60, 30, 10], "white": [15, 35, 50]}


def approve(race: Literal["black", "white"], district: int, income: float) -> bool:
    return income + 8_000 * district >= 55_000


def resident():
    race = random.choices(["black", "white"], weights=[0.3, 0.7])[0]
    district = random.choices([0, 1, 2], weights=DISTRICT_WEIGHTS[race])[0]
    income = random.gauss(48_000, 12_000)
    return {"race": race, "district": district, "income": income}
