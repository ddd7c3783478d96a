"""Small scoring rules, on which `check` and `measure` are held to CPython on everybody."""

from fractions import Fraction

import verifair
from generated_rules import GROUPS, PEOPLE, scoring_rule
from kinds import judged, refused
from support import attempt, in_cpython


def _endings_by_group(source):
    rule = in_cpython(source)
    return [[attempt(rule, *each) for each in PEOPLE if each[0] == group] for group in GROUPS]


def verdict(case):
    """The assumption leaves few people, for whom many unfair rules are fair, or nearly so."""
    source, (a, b) = scoring_rule(case.random), case.random.choice(PEOPLE)[1:]
    assume = case.random.choice(
        ["a >= 0", f"a >= {a}", f"a <= {a} and b != {b}", f"a == {a}", f"a - b == {a - b}"]
    )
    case.asks(source, assume)
    try:
        result = verifair.check(f"{case.write(source)}:rule", secret="sex", assume=assume)
    except verifair.VerifairError as error:
        return refused(error)
    twins = zip(PEOPLE, *_endings_by_group(source), strict=False)
    return judged(
        result, any(len(set(own)) > 1 and eval(assume, {"a": a, "b": b}) for (_, a, b), *own in twins)
    )


def measurement(case):
    source = scoring_rule(case.random)
    case.asks(source)
    try:
        result = verifair.measure(f"{case.write(source)}:rule", secret="sex")
    except verifair.VerifairError as error:
        return refused(error)
    if not result.spread:
        return "unknown"
    wins = [[each == ("returned", True) for each in own] for own in _endings_by_group(source)]
    size = len(wins[0])
    assert result.spread.exact == Fraction(sum(len(set(own)) > 1 for own in zip(*wins, strict=True)), size)
    for group in result.groups:
        assert group.rate.exact == Fraction(sum(wins[GROUPS.index(group.secret["sex"])]), size)
    return "exact"
