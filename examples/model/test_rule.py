"""A rule around a model is checked as one program. Run it with `pytest examples`."""

from pathlib import Path

import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier

APPLICANTS = pd.read_csv(Path(__file__).parent / "applicants.csv")
MODEL = GradientBoostingClassifier(n_estimators=30, random_state=0)
MODEL.fit(APPLICANTS[["age", "income", "debt"]], APPLICANTS.repaid)


def approve(age, income, debt):
    row = pd.DataFrame([{"age": age, "income": income, "debt": debt}])
    if age >= 62 and debt <= 5000:
        return True
    return MODEL.predict_proba(row)[0, 1] > 0.7


def test_age_does_not_matter_at_high_incomes(fairness):
    fairness.check(approve, secret="age", data=APPLICANTS, assume="income >= 90000")
