"""Generated programs are compared with CPython: their terms, and each technique of `check` on its own."""

import itertools
import math
from collections import Counter

import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from generated import DOMAINS, SPECS, decisions, programs
from generated_real import real_decisions, real_programs
from support import assert_translates_exactly, attempt, check_on, examples, in_cpython, on_disk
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


@pytest.mark.slow
@pytest.mark.parametrize(("strategy", "count"), [(programs, 300), (real_programs, 120)])
def test_terms_evaluate_as_cpython_runs(strategy, count):
    tally = Counter()

    @examples(count)
    @given(strategy())
    def compare(source):
        try:
            tally["compared"] += assert_translates_exactly(source, SPECS) > 0
        except VerifairError as error:
            assert error.code.startswith("unsupported") or error.code == "syntax-error", source
            tally["refused"] += 1
        except Exhausted:  # `check` would say unknown
            tally["refused"] += 1

    compare()
    print(dict(tally))
    assert tally["compared"] > 5 * tally["refused"]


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
    people = [dict(zip(DOMAINS, values, strict=True)) for values in itertools.product(*DOMAINS.values())]
    runs = [(p, attempt(rule, **p)) for p in people if all(eval(text, {}, p) for text in asked.assume)]
    for (one, first), (other, second) in itertools.permutations(runs, 2):
        if any(one[name] != other[name] for name in DOMAINS if name not in asked.secret):
            continue
        if asked.given and eval(asked.given, {}, one) != eval(asked.given, {}, other):
            continue
        if asked.never_worse and (eval(asked.never_worse, {}, one) or not eval(asked.never_worse, {}, other)):
            continue
        if _treats_differently(first, second, asked):
            return True
    return False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("techniques", "verdicts", "strategy"),
    [
        *(
            (techniques, {"proved", "violated"}, real_decisions)
            for techniques in ({"arithmetic"}, ALL_TECHNIQUES)
        ),
        ({"dependence"}, {"proved"}, decisions),
        ({"search"}, {"violated"}, decisions),
        ({"composition"}, {"proved"}, decisions),
        ({"arithmetic"}, {"proved", "violated"}, decisions),
        ({"enumeration"}, {"proved", "violated"}, decisions),
        ({"bits"}, {"proved", "violated"}, decisions),
        (ALL_TECHNIQUES, {"proved", "violated"}, decisions),
    ],
    ids=lambda part: getattr(part, "__name__", None) or "+".join(sorted(part)),
)
def test_each_technique_agrees_with_running_every_input(solver, techniques, verdicts, strategy):
    tally = Counter()

    @examples(90 if strategy is decisions else 50)
    @given(strategy(), st.sampled_from(OPTIONS))
    def compare(source, options):
        keywords = {"secret": "g", "domain": SPECS, "timeout": 3} | options
        asked = CheckOptions(None, **keywords)
        try:
            with on_disk(source) as path:
                result = check_on(solver, f"{path}:rule", techniques, **keywords)
        except VerifairError:
            reject()
        assert "fault" not in (result.reason or "") and "failed" not in (result.reason or ""), (
            result,
            source,
        )
        if result.verdict != "unknown":
            assert (result.verdict == "violated") == _is_unfair(source, asked), (result, source)
        tally[result.verdict, result.method] += 1

    compare()
    print(dict(tally))
    assert verdicts <= {verdict for verdict, method in tally if method != "simplification"}
