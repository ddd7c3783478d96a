"""Generated pairs of programs. Each verdict and count of `compare` is held to CPython on everybody."""

import dataclasses
import enum
import re
from fractions import Fraction

import pandas as pd

import generated_rules
import verifair
from generated import PEOPLE, SPECS, decision, program
from kinds import refused
from support import attempt, in_cpython

EDITS = [(" < ", " <= "), (" > ", " >= "), (" + ", " - "), (" and ", " or "), (" 2", " 3"), (" * ", " + ")]
OPTIONS = [
    {},
    {"ignore_exceptions": True},
    {"nobody_loses": True},
    {"nobody_loses": True, "assume": "a > 0"},
    {"require": "changed <= 0.2"},
    {"data": True},
    {"data": True, "require": "changed <= 0.2"},
]


def versions(random, old):
    """Return a program and its next version, which has one small edit or another way to compute the same."""
    head, mark, body = old.partition("late = 1\n")
    way = random.random()
    if "u, v, w = " in body:
        ending = random.choice([r"return \1", r"return bool(\1) != (u > v)", r"return bool(\1) and w > g"])
        old = head + mark + (body := re.sub(r"return (.*)(?=\n\Z)", ending, body))
        if random.random() < 0.6:
            edit = random.choice(["u += g", "u, v = v, u", "w = abs(w)", "v -= a > 1", "g = 1 - g", "u = -u"])
            start, _, last = old.rpartition("    return ")
            return old, f"{start}    {edit}\n    return {last}"
    if way < 0.3:
        return old, head + mark + re.sub(r"\bg\b", "1", body)
    if way < 0.7:
        edit = random.choice(
            ["a = min(a, 2)", "x = -x", "p = q", "assert a != 3", "s = s or 'a'", "xs[0] = a"]
        )
        return old, f"{head}{mark}    {edit}\n{body}"
    return old, head + mark + edited(random, body)


def edited(random, body):
    """Return the code with one operator or number changed, if it has any."""
    found = [
        (each.start(), *edit) for edit in EDITS for each in re.finditer(rf"(?<=\S){re.escape(edit[0])}", body)
    ]
    place, before, after = random.choice(found or [(0, "", "")])
    return body[:place] + body[place:].replace(before, after, 1)


def by_name(value):
    """Return a result in a form that is equal for those of two versions that a caller cannot tell apart."""
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, enum.Enum) and not isinstance(value, int):
        return type(value).__name__, value.name
    if dataclasses.is_dataclass(value):
        return type(value).__name__, by_name(vars(value))
    if isinstance(value, dict):
        return {by_name(key): by_name(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value).__name__, *map(by_name, value)
    return "NaN" if value != value else value


def moves(old, new, options, is_decision):
    """Return the shares in which a person with these two endings is counted."""
    raised = [kind == "raised" for kind, _ in (old, new)]
    if by_name(old) == by_name(new) or (any(raised) and options.get("ignore_exceptions")):
        return set()
    if any(raised):
        return {"changed"} | (set() if all(raised) else {"gained"} if raised[0] else {"lost"})
    if is_decision:  # 1 is favorable, also beside 2 or None
        return {"changed", "gained" if new[1] == 1 else "lost"}
    if not all(isinstance(value, int | float) for _, value in (old, new)):
        return {"changed"}
    return {"changed", "gained" if new[1] > old[1] else "lost"}


def assert_counts(figures, found):
    for name in ("changed", "gained", "lost"):
        if estimate := getattr(figures, name):
            assert estimate.exact == Fraction(sum(name in each for each in found), len(found)), name


def two_programs(case, generate=None):
    generate = generate or case.random.choice([decision] * 6 + [program])
    pair, options = versions(case.random, generate(case.random)), case.random.choice(OPTIONS)
    case.asks(*pair, options)
    people = counted = [each for each in PEOPLE if "assume" not in options or each["a"] > 0]
    if options.get("data"):
        counted = [each for each in PEOPLE[::5] if each["s"]]
        options = options | {"data": pd.DataFrame(counted)}
    return compared(case, pair, people, counted, secret="g", domain=SPECS, **options)


def two_scoring_rules(case):
    head, mark, body = generated_rules.scoring_rule(case.random).partition("s = a\n")
    pair = head + mark + body, head + mark + edited(case.random, body)
    options = case.random.choice([each for each in OPTIONS if "data" not in each])
    case.asks(*pair, options)
    people = [
        {"sex": sex, "a": a, "b": b}
        for sex, a, b in generated_rules.PEOPLE
        if a > 0 or "assume" not in options
    ]
    return compared(case, pair, people, people, secret="sex", **options)


def compared(case, pair, people, counted, **options):
    """Compare two sources. The verdict is about the people, and the figures about those who are counted."""
    old, new = (f"{case.write(*each)}:rule" for each in zip(pair, ["old.py", "new.py"], strict=True))
    try:
        result = verifair.compare(old, new, timeout=20, **options)
    except verifair.VerifairError as error:
        return refused(error)
    rules, secret = [in_cpython(source) for source in pair], options["secret"]
    is_decision = any(note.code == "favorable-outcome" for note in result.assumptions)

    def moves_of(person):
        return moves(*(attempt(rule, **person) for rule in rules), options, is_decision)

    assert not result.reason or result.reason.code != "replay-disagrees", result
    asked, found = "lost" if options.get("nobody_loses") else "changed", list(map(moves_of, counted))
    if result.verdict in ("proved", "violated"):
        assert any(asked in moves_of(each) for each in people) == (not result), result
        assert result or asked in moves_of(result.witness.input), result
    elif result.verdict != "unknown":
        share = Fraction(sum(asked in each for each in found), len(found))
        assert bool(result) == (share <= Fraction(1, 5)), result
    assert_counts(result, found)
    for group in result.groups:
        own = [each for each, one in zip(found, counted, strict=True) if one[secret] == group.secret[secret]]
        assert_counts(group, own)
    return result.verdict if result.groups else f"{result.verdict} (no counts)"
