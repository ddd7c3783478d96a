"""A scorecard that uses age, as Regulation B allows if people of 62 and over are not scored worse for it.

verifair check credit_score.py --secret age
verifair check credit_score.py --secret age --never-worse 'age >= 62'
"""

AGE_BANDS = [(62, 30), (40, 30), (25, 15), (18, 0)]


def credit_score(age: int, years_employed: int, late_payments: int) -> int:
    assert 18 <= age <= 110 and years_employed >= 0 and late_payments >= 0
    points = 600 + 4 * min(years_employed, 20) - 35 * late_payments
    for youngest, bonus in AGE_BANDS:
        if age >= youngest:
            points += bonus
            break
    return max(300, points)
