"""What a caller can read from a dict besides its items, and can pass to a decorator, is covered too."""

import textwrap

import pytest

import verifair
from support import in_cpython, on_disk, refusal, verdict

POPPING = """
def screened(function):
    @functools.wraps(function)
    def wrapper(gender, *args, **keywords):
        if keywords.pop("strict", False) and gender:
            return None
        return function(gender, *args, **keywords)
    return wrapper
@screened
"""


def source_of(body, head=""):
    start = f"import functools\nfrom collections import Counter, defaultdict\n{head}"
    return f"{start}def rule(gender: bool, age: int):\n{textwrap.indent(body, '    ')}\n"


@pytest.mark.parametrize(
    "body",
    [
        'return {"a": 1, "b": 2} if gender else {"b": 2, "a": 1}',
        'd = {}\nif gender: d["gold"] = 1\nd["basic"] = d["gold"] = 1\nreturn {"offers": d}["offers"]',
        'd = {"a": 1, "b": 2}\nif gender: d["a"] = d.pop("a")\nreturn d',
        'd = {"ab"[gender]: 1}\nd["a"] = d["b"] = 1\nreturn d',
        'return Counter(["a", "b"] if gender else ["b", "a"])',
    ],
)
def test_an_order_of_keys_that_the_secret_picks_blocks_a_proof(body):
    rule = in_cpython(source := source_of(body))
    assert rule(False, 1) == rule(True, 1) and list(rule(False, 1)) != list(rule(True, 1))
    with on_disk(source) as path:
        result = verifair.check(f"{path}:rule", secret="gender")
        assert (result.verdict, result.reason.code) == ("unknown", "not-compared")
        assert verdict(f"{path}:rule", outcome="result") == "proved"


@pytest.mark.parametrize(
    "body",
    [
        'return {"a": 1, "b": 2} if age > 3 else {"b": 2, "a": 1}',
        'd = {"a": age}\nif gender: d["b"] = 2\nd["b"] = 2\nreturn d',
        'd = defaultdict(int)\nd["a"] += age\nreturn d',
        "return Counter() if age > 3 else {}",
    ],
)
def test_any_other_order_of_keys_does_not(body):
    with on_disk(source_of(body)) as path:
        assert verdict(f"{path}:rule") == "proved"


@pytest.mark.parametrize(
    "body",
    [
        'return {"bonus": defaultdict(int) if gender else {}}',
        'both = [{}, Counter()]\nreturn {"bonus": both[gender]}',
        'if gender: return {"bonus": defaultdict(int)}\nreturn {"bonus": defaultdict(list)}',
        'd = {"bonus": {}}\nif gender: d["bonus"] = defaultdict(int)\nreturn d',
    ],
)
def test_an_answer_for_missing_keys_that_the_secret_picks_blocks_a_proof(body):
    rule = in_cpython(source := source_of(body))
    without, given = rule(False, 1)["bonus"], rule(True, 1)["bonus"]
    assert without == given and given["gold"] == 0
    assert type(without) is dict or without["gold"] != 0
    with on_disk(source) as path:
        result = verifair.check(f"{path}:rule", secret="gender")
        assert (result.verdict, result.reason.code) == ("unknown", "not-compared")
        assert verdict(f"{path}:rule", outcome="result") == "proved"


def test_the_position_of_a_counter_that_the_secret_picks_blocks_a_proof():
    body = "out = []\nif gender: out.append({})\nout.append(Counter())"
    body += "\nif not gender: out.append({})\nreturn out"
    rule = in_cpython(source := source_of(body))
    assert [type(rule(gender, 1)[0]) is dict for gender in (False, True)] == [False, True]
    with on_disk(source) as path:
        assert verdict(f"{path}:rule") == "unknown"


def test_a_defaultdict_whose_factory_may_decide_is_not_returned():
    rule = in_cpython(source := source_of("return defaultdict(lambda: 5 if gender else 4)"))
    assert rule(False, 1)["rate"] != rule(True, 1)["rate"]
    with on_disk(source) as path:
        assert "dict(table)" in refusal(f"{path}:rule").hint


def test_a_keyword_that_a_decorator_pops_is_an_input():
    rule = in_cpython(source := source_of("return age > 3", POPPING))
    assert rule(False, 5, strict=True) != rule(True, 5, strict=True)
    with on_disk(source) as path:
        assert verdict(f"{path}:rule") == "violated"
        assert verdict(f"{path}:rule", domain={"strict": "default"}) == "proved"
