"""A loan rule that asks more of women, in one narrow band of incomes.

verifair check loan.py --secret gender
verifair measure loan.py --secret gender
"""

from typing import Literal


def approve(gender: Literal["F", "M"], income: int, debt: int) -> bool:
    assert 0 <= income <= 250_000 and 0 <= debt <= 100_000
    if debt * 2 > income:
        return False
    cutoff = 45_000 if gender == "F" else 40_000
    return income >= cutoff
