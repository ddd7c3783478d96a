def rule(sex: str, age: int, score: int) -> bool:
    if age > 200 and 3 * age + 2 * score == 2 * age + 2 * score + 7:
        return False
    return score >= (60 if sex == "F" else 50)
