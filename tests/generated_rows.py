"""Generates rules on rows, with the frames that they are applied to, and calls them as their owner does.

A rule has one expression for women and one for men. They differ by a rewriting that changes
nothing for Python's integers and may change something for fractions, NumPy's numbers or missing values.
"""

import itertools
import math
import random
import warnings

import pandas as pd

HEAD = "import math\nimport numpy as np\nimport pandas as pd\nRATES = {0: 3, 1: 5, 2: 0.5}\n"
COLUMNS = {
    "integers": [-3, 0, 1, 2, 7],
    "fractions": [-0.5, 0.0, 1.0, 2.5, 2.675],
    "gaps": [0.0, 1.0, 2.5, math.nan],
}
# `A` and `B` stand for numbers, and `P` and `Q` for conditions. Each entry lists spellings of one expression.
NUMBERS = [
    ["(A + B)", "(B + A)"],
    ["(A - B)", "(-B + A)"],
    ["(A * 2)", "(A + A)"],
    ["(A / B)"],
    ["(A // 2)", "((2 * A + 1) // 4)", "((A - A % 2) / 2)"],
    ["(A // B)"],
    ["(A % B)"],
    ["(A ** 2)", "(A * A)"],
    ["abs(A)", "abs(-A)"],
    ["round(A, 2)", "round(A * 1, 2)"],
    ["(P + Q)", "(1 * P + Q)"],
    ["(P * A)", "(A * P)"],
    ["np.maximum(A, B)", "np.maximum(B, A)"],
]
CONDITIONS = [
    ["(A > B)", "(B < A)"],
    ["(A > 1)", "(A >= 2)"],
    ["(A == B)", "(A - B == 0)"],
    ["(P & Q)", "(Q & P)"],
    ["(P | Q)", "((P + Q) > 0)"],
    ["(~P == True)", "(P == False)"],
    ["pd.isna(A)", "(A != A)", "(A > A)"],
]
# These take the truth of a value, so they do not work on whole columns.
ON_ONE_ROW = {
    "number": [
        ["max(A, B)", "max(B, A)", "(A if A >= B else B)"],
        ["(A if P else B)", "(B if not P else A)"],
        ["RATES.get(A, B)", "(RATES[A] if A in RATES else B)"],
        ["(0 if pd.isna(A) else A)", "(0 if math.isnan(A) else A)", "A"],
        ["int(A)", "A", "math.trunc(float(A))"],
        ["sum([A, B])", "(A + B)"],
        ["sorted([A, 1])[0]", "min(A, 1)"],
    ],
    "condition": [
        ["(A >= B)", "(not A < B)"],
        ["(P and Q)", "(not (not P or not Q))"],
        ["(P is True)", "bool(P)"],
        ["(A in (0, 1))", "(A == 0 or A == 1)"],
        ["isinstance(A, int)", "(type(A) is int)", "True"],
    ],
}
STYLES = {  # the parameters, and how an input is read
    "series": ("row: pd.Series", 'row["{}"]'),
    "row": ("row", 'row["{}"]'),
    "attributes": ("row", "row.{}"),
    "arguments": ("sex, a, b", "{}"),
    "frame": ("row: pd.DataFrame", 'row["{}"]'),
    "columns": ("row", 'row["{}"]'),
}


def expressions(draw, kind, style, depth):
    """Two spellings of one expression."""
    if kind == "number" and (depth == 0 or draw.random() < 0.3):
        return [STYLES[style][1].format(draw.choice("ab"))] * 2
    choices = NUMBERS if kind == "number" else CONDITIONS[: None if depth else 3]
    if style not in ("frame", "columns") and depth:
        choices = choices + ON_ONE_ROW[kind]
    spellings = draw.choice(choices)
    pair = [draw.choice(spellings)] * 2
    if draw.random() < 0.5:
        pair[1] = draw.choice(spellings)
    pair = [text.replace("RATES", "rates").replace("True", "true") for text in pair]
    parts = {
        letter: expressions(draw, "number" if letter in "AB" else "condition", style, max(depth - 1, 0))
        for letter in "ABPQ"
        if letter in "".join(pair)
    }
    filled = ["".join(parts[c][side] if c in parts else c for c in text) for side, text in enumerate(pair)]
    return [text.replace("rates", "RATES").replace("true", "True") for text in filled]


def case(seed):
    """The style of a rule, its source, and a frame with each person once as a woman and once as a man."""
    draw = random.Random(seed)
    style, groups = draw.choice(list(STYLES)), draw.choice([("F", "M"), (1, 0)])
    (parameters, read), kind = STYLES[style], draw.choice(["number", "condition", "condition"])
    for_women = for_men = ""
    while for_women == for_men:
        for_women, for_men = expressions(draw, kind, style, draw.choice([1, 2, 2]))
    body = f"    is_woman = {read.format('sex')} == {groups[0]!r}\n"
    if style in ("frame", "columns"):
        is_man = f"({read.format('sex')} != {groups[0]!r})"
        body += f"    return is_woman & ({for_women} > 0) | {is_man} & ({for_men} > 0)\n"
    else:
        body += f"    return {for_women} if is_woman else {for_men}\n"
    kinds = list(COLUMNS)
    people = itertools.product(COLUMNS[draw.choice(kinds)], COLUMNS[draw.choice(kinds)], groups)
    return style, f"{HEAD}def rule({parameters}):\n{body}", pd.DataFrame(people, columns=["a", "b", "sex"])


def ways_to_call(style, rule, frame):
    """Each gives the outcomes of all rows."""
    if style in ("frame", "columns"):
        return [lambda: list(rule(frame.copy()))]
    if style == "arguments":
        return [lambda: [rule(**person) for person in frame.to_dict("records")]]
    ways = [
        lambda: list(frame.apply(rule, axis=1)),
        lambda: list(frame.assign(name="Ada").apply(rule, axis=1)),
        lambda: [rule(frame.iloc[place]) for place in range(len(frame))],
    ]
    if style == "row":
        ways.append(lambda: [rule(person) for person in frame.to_dict("records")])
    if style == "attributes":
        ways.append(lambda: [rule(person) for person in frame.itertuples()])
    return ways


def is_unfair(style, rule, frame):
    """Whether some way of calling the rule works on the whole frame, and treats two twins differently."""
    for call in ways_to_call(style, rule, frame):
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes = call()
        except (ArithmeticError, TypeError, ValueError):
            continue  # its owner does not call it in that way
        twins = zip(outcomes[::2], outcomes[1::2], strict=True)
        if any(one != other and (one == one or other == other) for one, other in twins):
            return True
    return False
