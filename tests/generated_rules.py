"""Generates small scoring rules, which read the secret in many ways and take little time to analyze."""

import itertools

GROUPS = ("F", "M", "X")
PEOPLE = list(itertools.product(GROUPS, range(8), range(4)))
HEAD = """\
from typing import Literal

RATES = {"F": 3, "M": 2, "X": 0}


def extra(group, n):
    if group == "X":  # a rare case
        return n % 2
    return 1 if group != "F" else -n


def rule(sex: Literal["F", "M", "X"], a: int, b: int):
    assert 0 <= a <= 7 and 0 <= b <= 3
    flag = sex.lower() == "f"
    s = a
"""
# {N} is a number, {B} a condition, {G} a group and {S} a block of statements. The first few forms are leaves.
FORMS = {
    "G": ['"F"', '"M"', '"X"'],
    "N": [
        *("a", "b", "s", "1", "2", "0", "-3", "RATES[sex]"),
        *("{N} + {N}", "({N} - {N})", "({N}) * ({N})", "({N} if {B} else {N})", "2 * ({B})", "-({N})"),
        *("extra(sex, {N})", "max({N}, {N})", '{{"F": a, "M": 1, "X": b - 1}}[sex]', "RATES.get(sex, 1)"),
    ],
    "B": [
        *("flag", "sex == {G}", "sex != {G}", "sex in ({G}, {G})", "a > 3", "b < 2", "s >= 4", "not flag"),
        *("{B} and {B}", "({B} or {B})", "not ({B})", "{N} < {N}"),
    ],
    "S": [
        *("s += {N}", "s -= {N}", "s = {N} + s", "s += {N}", "s = {N}", "s -= {N}", "s += {N}", "s += {N}"),
        *("if {B}:\n{S}", "if {B}:\n{S}\nelse:\n{S}", "if {B}:\n{S}\n# next\nelif {B}:\n{S}\nelse:\n{S}"),
        *("if {B}:\n    return {B}", "for _ in range(2):\n{S}", "if {B} and b == 3:\n    raise ValueError"),
        "match sex:\n    case {G} if {B}:\n        s += {N}\n    case {G} | {G}:\n        s -= {N}",
        "match sex, b:\n    case {G}, 0:\n        s += {N}\n    case _, 1:\n        s -= {N}",
    ],
}
_LEAVES = 8


def expand(kind, draw, depth):
    class Parts(dict):
        def __missing__(self, key):
            text = expand(key, draw, depth - 1)
            return "\n".join(f"    {line}" for line in text.split("\n")) if key == "S" else text

    return draw.choice(FORMS[kind] if depth > 0 else FORMS[kind][:_LEAVES]).format_map(Parts())


def scoring_rule(draw):
    body = "\n".join([*(expand("S", draw, 2) for _ in range(draw.randint(1, 3))), "return s >= 4"])
    return HEAD + "".join(f"    {line}\n" for line in body.split("\n"))
