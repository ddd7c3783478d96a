"""Generated rules. Their rewrites and repairs are held to running every person through CPython."""

from fractions import Fraction
from pathlib import Path

import libcst as cst

import verifair
from generated_rules import GROUPS, PEOPLE, scoring_rule
from kinds import refused
from support import attempt, in_cpython
from verifair_python.repair.reads import Code, ReadFinder
from verifair_python.repair.rewriting import Pin, rewritten


def pinning(case):
    """Pinning every read of the secret must treat everybody as that group."""
    source, group = scoring_rule(case.random), case.random.choice(GROUPS)
    case.asks(source, group)
    code = Code(cst.parse_module(source), {})
    finder = ReadFinder(code, code.module.body[-1], {"sex": GROUPS})
    text = rewritten(code, dict.fromkeys(finder.reads(), Pin(group)), finder.definitions, False).decode()
    old, new = in_cpython(source), in_cpython(text)
    assert all(attempt(new, sex, *rest) == attempt(old, group, *rest) for sex, *rest in PEOPLE), text
    return "equal"


def ranks(rule):
    """Return each person's outcome, where raising is the lowest."""
    return [what if how == "returned" else -1 for how, what in (attempt(rule, *each) for each in PEOPLE)]


def repair(case):
    source, nobody_loses = scoring_rule(case.random), case.seed % 3 == 2
    case.asks(source, nobody_loses)
    before, size = ranks(in_cpython(source)), len(PEOPLE) // len(GROUPS)
    pinned = [before[start : start + size] * len(GROUPS) for start in range(0, len(PEOPLE), size)]
    allowed = [
        sum(a != b for a, b in zip(before, after, strict=True))
        for after in pinned
        if {0, 1} <= set(after) and not (nobody_loses and any(map(int.__lt__, after, before)))
    ]
    try:
        result = verifair.repair(
            case.write(source) + ":rule",
            secret="sex",
            out="new.py",
            nobody_loses=nobody_loses,
            timeout=600,
        )
    except verifair.VerifairError as error:
        assert error.code == "no-repair" and not allowed and not Path("new.py").exists()
        return refused(error)
    after = ranks(in_cpython(Path("new.py").read_text()))
    assert after == after[:size] * len(GROUPS) and {0, 1} <= set(after)
    gained, lost = (sum(map(order, after, before)) for order in (int.__gt__, int.__lt__))
    shares = [Fraction(count, len(PEOPLE)) for count in (gained + lost, gained, lost)]
    assert [result.changed.exact, result.gained.exact, result.lost.exact] == shares
    assert gained + lost <= min(allowed, default=len(PEOPLE)) and not (nobody_loses and lost)
    return "repaired" if gained + lost else "unchanged"
