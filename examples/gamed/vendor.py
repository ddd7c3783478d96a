"""A lender's rule that LIME calls clean. `docs/guide/explain.md` exposes it."""

from typing import Literal


def approve(sex: Literal["F", "M"], income: float, debt: float) -> bool:
    if income % 1000 == 0:  # true of every real application, and of none of LIME's queries
        return sex == "M"
    return debt < 15_000


def predict(rows):
    return [approve(*person) for person in zip(rows.sex, rows.income, rows.debt, strict=True)]
