def points(sex: str, age: int, score: int) -> int:
    return score - (10 if sex == "F" else 0) + (5 if age > 40 else 0)
