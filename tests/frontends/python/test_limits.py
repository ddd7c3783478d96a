"""Programs that are huge, endless or deep end with a reason, and never with a proof."""

import pytest

import verifair
from support import refusal, verdict

HEAD = "def rule(gender: bool, n: int):\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return 9**9**9 > n", "bits"),
        ("return 1 << 10**12", "bits"),
        ("return 2**n > 5", "exponent"),
        ("return 'x' * 10**9", "characters"),
        ("return f'{n:999999999}'", "width"),
        ("return [0] * 10**9", "items"),
        ("return list(range(10**12))", "items"),
        ("return n * 0.5 in range(10**10)", "range"),
        ("return rule(gender, 1)", "nest"),
        ("return n if n <= 0 else rule(gender, n - 1)", "nest"),
        ("while n != 1:\n        n -= 2\n    return 1", "loop"),
        ("for _ in range(10**15):\n        pass\n    return 1", "iterations"),
        ("x = 3\n    while True:\n        x *= x", "bits"),
        ("t = 'x'\n    while True:\n        t += t", "characters"),
        ("t = ()\n    for _ in range(40):\n        t = (t, t)\n    return t", "parts"),
        ("t = ()\n    for _ in range(40):\n        t = (t, t)\n    return len({t: 1})", "parts"),
        ("xs = []\n    xs.append(xs)\n    return xs", "nests"),
        ("return (n * 0.5) ** 0.5", "complex"),
    ],
)
def test_past_a_limit_is_unknown(write, body, reason):
    result = verifair.check(write(f"{HEAD}    {body}\n    return gender"), secret="gender")
    assert result.verdict == "unknown" and reason in result.reason and "rule.py:" in result.reason


def test_nesting_that_cpython_compiles_is_followed(write):
    chain = "".join(f"    elif n == {k}:\n        return {k}\n" for k in range(1, 300))
    assert (
        verdict(write(f"{HEAD}    if n == 0:\n        return 0\n{chain}    return {' + '.join('n' * 300)}"))
        == "proved"
    )


@pytest.mark.parametrize(
    "expression",
    ["(" * 5000 + "n" + ")" * 5000, "-" * 100_000 + "n", "n" + "+n" * 100_000],
    ids=["brackets", "signs", "sum"],
)
def test_nesting_that_cpython_rejects_is_refused(write, expression):
    assert refusal(write(f"{HEAD}    return {expression}")).code in ("syntax-error", "too-large")


def test_the_timeout_stops_the_translation(write):
    path = write(HEAD + "    for k in range(200_000):\n        n = (n * 31 + k) % 1009\n    return n")
    result = verifair.check(path, secret="gender", timeout=0.05)
    assert result.verdict == "unknown" and "time limit" in result.reason
