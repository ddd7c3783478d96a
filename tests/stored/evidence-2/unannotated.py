def rule(row):
    return row["score"] >= 50 and (row["age"] >= 18 or row["sex"] == "F" or row["sex"] != "F")
