def fraction(sex, years):
    points = 2 * years + 1 if sex == "F" else 2 * years
    return points // 2 > 30


def asserted(sex, debt, income):
    assert 0 <= debt <= income <= 100
    return debt > income if sex == "F" else debt > 100


def letter(sex, name, pay):
    assert pay % 2 == 1
    return pay > (60_000 if sex == "F" else 50_000), f"Dear {name}"
