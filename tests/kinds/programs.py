"""Generated programs, held to CPython: their terms, each technique of `check`, and `measure`."""

import itertools
import math
from fractions import Fraction

import verifair
from generated import DOMAINS, PEOPLE, SPECS, decision, program
from generated_real import real_decision, real_program
from kinds import judged, refused
from support import assert_translates_exactly, attempt, check_on, in_cpython
from verifair import VerifairError
from verifair.options.commands import CheckOptions
from verifair.runtime.deadline import Exhausted
from verifair.solve.decide import ALL_TECHNIQUES

OPTIONS = [
    {},
    {},
    {},
    {"ignore_exceptions": True},
    {"assume": ("g != 1 or a > 0",)},
    {"given": "g + a > 1"},
    {"never_worse": "g >= 1"},
    {"never_worse": "g > a", "ignore_exceptions": True},
    {"secret": ("g", "s")},
]


def _without_nan(value):
    if isinstance(value, float) and math.isnan(value):
        return "NaN", None
    if isinstance(value, dict):
        return {_without_nan(key): _without_nan(part) for key, part in value.items()}
    if hasattr(value, "notes"):
        return {"Box": _without_nan([value.value, value.notes]), (): ()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_without_nan, value))
    return value


def _treats_differently(first, second, asked):
    if "raised" in (first[0], second[0]) and asked.ignore_exceptions:
        return False
    if _without_nan(first) == _without_nan(second):
        return False
    if asked.never_worse is None:
        return True
    if "raised" in (first[0], second[0]):
        return first[0] == "returned"
    if not all(isinstance(value, int | float) for _, value in (first, second)):
        return False  # `check` refuses to order these, unless it has a violation to show
    return not second[1] > first[1]


def _is_unfair(source, asked):
    """Return whether some two people are treated differently, by running every pair."""
    rule = in_cpython(source)
    alike = {}
    for person in (each for each in PEOPLE if all(eval(text, {}, each) for text in asked.assume)):
        rest = tuple(value for name, value in person.items() if name not in asked.secret)
        alike.setdefault(rest, []).append((person, attempt(rule, **person)))
    for (one, first), (other, second) in (
        p for runs in alike.values() for p in itertools.permutations(runs, 2)
    ):
        if asked.given and eval(asked.given, {}, one) != eval(asked.given, {}, other):
            continue
        if asked.never_worse and (eval(asked.never_worse, {}, one) or not eval(asked.never_worse, {}, other)):
            continue
        if _treats_differently(first, second, asked):
            return True
    return False


def translation(case, generate=None):
    source = (generate or case.random.choice([program, program, real_program]))(case.random)
    case.asks(source)
    try:
        return "equal" if assert_translates_exactly(source, SPECS) else "unknown"
    except VerifairError as error:
        assert error.code.startswith("unsupported") or error.code == "syntax-error", error
        return refused(error)
    except Exhausted:
        return "unknown"


def verdict(case, generate=None, techniques=None):
    """Half of the cases leave the question to one technique, so that no other covers for it."""
    source = (generate or case.random.choice([decision] * 3 + [real_decision]))(case.random)
    keywords = {"secret": "g", "domain": SPECS, "timeout": 3} | case.random.choice(OPTIONS)
    techniques = techniques or case.random.choice(
        [ALL_TECHNIQUES, {case.random.choice(sorted(ALL_TECHNIQUES))}]
    )
    case.asks(source, keywords, sorted(techniques))
    try:
        result = check_on(case.solver, f"{case.write(source)}:rule", techniques, **keywords)
    except VerifairError as error:
        return refused(error)
    assert "fault" not in (result.reason or "") and "failed" not in (result.reason or ""), result
    # An unknown needs no oracle, and its program may be one that never ends.
    is_unfair = result.verdict != "unknown" and _is_unfair(source, CheckOptions(None, **keywords))
    ending = judged(result, is_unfair)
    return f"{ending} (simplification)" if result.method == "simplification" else ending


def _by_brute_force(source, assume):
    rule = in_cpython(source)
    people = [person for person in PEOPLE if all(eval(text, {}, person) for text in assume)]
    wins = [attempt(rule, **person) == ("returned", True) for person in people]
    by_group, by_rest = {}, {}
    for person, won in zip(people, wins, strict=True):
        by_group.setdefault(person["g"], []).append(won)
        by_rest.setdefault((person["a"], person["x"], person["s"]), []).append(won)
    rates = [Fraction(sum(by_group[g]), len(by_group[g])) for g in DOMAINS["g"]]
    spread = Fraction(sum(len(runs) for runs in by_rest.values() if len(set(runs)) > 1), len(people))
    return [*rates, max(rates) - min(rates), spread]


def measurement(case, method=None):
    head, _, last = decision(case.random).rpartition("    return ")
    source = f"{head}    return bool(({last.strip()}) == 1) != (g == 2 and a > x)\n"
    assume = case.random.choice([(), (), ("g != 1 or a > 0",)])
    method = method or case.random.choices(["auto", "exact", "approxmc", "sample"], [12, 12, 1, 1])[0]
    options = {"assume": assume, "method": method, "precision": 0.05, "confidence": 1 - 1e-7}
    options["timeout"] = 0.3 if method == "sample" else 2
    case.asks(source, options)
    try:
        result = verifair.measure(f"{case.write(source)}:rule", secret="g", domain=SPECS, **options)
    except VerifairError as error:
        return refused(error)
    if not result.spread:
        return "unknown"
    found = [*(group.rate for group in result.groups), result.parity_difference, result.spread]
    for figure, truth in zip(found, _by_brute_force(source, assume), strict=True):
        assert figure.lower - 1e-15 <= truth <= figure.upper + 1e-15 and figure.exact in (None, truth), result
    if result.spread.exact is not None:
        return "exact"
    return "enclosed" if result.spread.upper - result.spread.lower < 0.5 else "enclosed (loosely)"
