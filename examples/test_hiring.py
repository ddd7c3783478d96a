"""The same proof as a test. The `fairness` fixture comes with verifair."""

from hire import hire


def test_hiring_ignores_gender_and_race(fairness):
    fairness.check(hire, secret=["gender", "race"])
