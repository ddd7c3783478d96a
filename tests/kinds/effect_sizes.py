"""`--tolerance` and `--crosses` on generated programs, held to running every pair in CPython."""

import itertools
import math
from decimal import Decimal
from fractions import Fraction

from kinds import judged, refused
from support import attempt, check_on, in_cpython
from verifair import VerifairError
from verifair.solve.decide import ALL_TECHNIQUES

DOMAINS = {"g": range(3), "a": range(-3, 9), "b": range(5)}
HEAD = """from dataclasses import dataclass
from decimal import Decimal

@dataclass
class Quote:
    price: object
    note: object

def rule(g: int, a: int, b: int):
    assert 0 <= g <= 2 and -3 <= a <= 8 and 0 <= b <= 4
"""
AMOUNTS = [
    "{0}",
    "{0} * 0.1",
    "{0} / 3 + 0.7",
    "round({0} * 0.35, 1)",
    "Decimal({0}) / 10",
    "Decimal({0}) / 3",
    "{0} if b else {0} * 0.5",
    "Decimal({0}) / 4 if g else {0} / 4",
    "{0} * 2**60 if g else {0} * 2.0**60",
]
ODDITIES = ["None", "float('nan')", "float('inf')", "'n/a'", "1 // 0"]
SHAPES = [
    "x",
    "x",
    "x",
    "(x, a > 2)",
    "(x, b + g > 5)",
    "{'p': x, 'q': [a + g]}",
    "Quote(x, b)",
    "{g // 2: x}",
]


def draw_program(chance):
    def condition():
        left = chance.choice(["g", "g", "a", "b", "a + g", "a * b"])
        return f"{left} {chance.choice(['>', '==', '<'])} {chance.randint(0, 3)}"

    parts = [f"({chance.randint(-4, 4)} * {chance.choice('gab1')} if {condition()} else 0)" for _ in range(3)]
    lines = [f"n = a + {' + '.join(parts)}", f"x = {chance.choice(AMOUNTS).format('n')}"]
    if chance.random() < 0.3:
        lines += [f"if {condition()} and {condition()}:", f"    x = {chance.choice(ODDITIES)}"]
    return HEAD + "".join(f"    {line}\n" for line in (*lines, f"return {chance.choice(SHAPES)}"))


def flat(value):
    """Return the shape of a result, and its numbers."""
    if type(value) in (int, float, Decimal) and value == value:
        return "number", [value]
    if type(value).__name__ == "Quote":
        value = value.price, value.note
    if isinstance(value, dict | list | tuple):
        parts = [flat(part) for part in (value.values() if isinstance(value, dict) else value)]
        keys = list(value) if isinstance(value, dict) else None
        return (keys, [shape for shape, _ in parts]), [number for _, numbers in parts for number in numbers]
    return repr(value), []


def gap(one, other):
    if one == other:
        return 0
    return math.inf if math.inf in (one, other) else abs(Fraction(one) - Fraction(other))


def is_apart(one, other, tolerance, crosses):
    def as_read(text, *numbers):
        return float(text) if float in map(type, numbers) else Fraction(text)

    low, high = sorted((one, other))
    ends = crosses.split("..") if crosses else None
    is_across = not ends or (low < as_read(ends[0], low) and high > as_read(ends[1], high))
    return is_across and gap(one, other) > as_read(tolerance or "0", one, other)


def truth_of(source, tolerance=None, crosses=None, ignore_exceptions=False, never_worse=None, **scope):
    """Return whether some pair is a violation, and the greatest difference, by running every pair."""
    rule, is_unfair, largest = in_cpython(source), False, 0
    for a, b in itertools.product(DOMAINS["a"], DOMAINS["b"]):
        people = [{"g": g, "a": a, "b": b} for g in DOMAINS["g"]]
        people = [person for person in people if eval(scope.get("assume", "True"), {}, person)]
        for pair in itertools.permutations(people, 2):
            if len({eval(scope.get("given", "0"), {}, person) for person in pair}) > 1:
                continue
            if never_worse and [eval(never_worse, {}, person) for person in pair] != [False, True]:
                continue
            (how, one), (other_how, other) = (attempt(rule, **person) for person in pair)
            if one == other or (ignore_exceptions and "raised" in (how, other_how)):
                continue
            if never_worse and (how == "raised" or (other_how != "raised" and other > one)):
                continue
            (shape, numbers), (other_shape, others) = flat(one), flat(other)
            if shape != other_shape:
                return True, math.inf
            matched = list(zip(numbers, others, strict=True))
            is_unfair |= any(is_apart(*each, tolerance, crosses) for each in matched)
            largest = max([largest, *(gap(*each) for each in matched)])
    return is_unfair, largest


def draw_question(chance, source):
    asked = dict(chance.choice([{}, {}, {"assume": "a != 2 * g"}, {"given": "g + b > 1"}]))
    if "1 // 0" in source and chance.random() < 0.5:
        asked["ignore_exceptions"] = True
    if source.endswith("return x\n") and not any(word in source for word in ("Decimal(", "None", "n/a")):
        asked |= chance.choice([{}, {"never_worse": "g >= 1"}])
    largest = truth_of(source, **asked)[1]
    size = float(largest) if largest < math.inf else 2.0
    tolerance = chance.choice([size, size, round(size, 1), size * 0.9, size * 1.5, size / 2])
    low = chance.randint(-20, 40) / 10
    crosses = f"{low}..{low + round(min(size, 99) * chance.random(), 1):.1f}"
    choices = [{"tolerance": repr(tolerance)}] * 3 + [{"crosses": crosses}] * 2
    return asked | chance.choice([*choices, {"tolerance": repr(size / 2), "crosses": crosses}])


def effect_size(case, techniques=ALL_TECHNIQUES):
    source = draw_program(case.random)
    asked = draw_question(case.random, source)
    case.asks(source, asked)
    try:
        result = check_on(case.solver, case.write(source), techniques, secret="g", timeout=5, **asked)
    except VerifairError as error:
        assert error.code in ("group-removed", "always-raises"), error
        return refused(error)
    return judged(result, truth_of(source, **asked)[0])
