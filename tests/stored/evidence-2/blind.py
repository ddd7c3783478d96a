def blind(age: int, score: int) -> int:
    return score + (5 if age > 40 else 0)
