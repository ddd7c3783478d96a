"""Holds the reading of functions that numba compiles to the compiled code itself."""

import pytest

import verifair
from support import assert_translates_exactly, on_disk, refusal, verdict

pytest.importorskip("numba")
pytestmark = pytest.mark.slow

HEADER = """
import math
import numpy as np
from numba import float64, int64, jit, njit, vectorize

RATES = np.array([0.5, 0.0, 2.0])
SMALL = np.array([100, 120], np.int8)
"""
BODIES = [
    "return i if b else x",
    "return i * i * 4 + b, x ** 2",
    "return x / RATES[i] + i // 2 + x % 0.7",
    "return max(x, i) - min(0.0, x) + math.floor(x)",
    "return math.log(x) + math.exp(x) + math.sqrt(i)",
    "total = 0\n    for step in range(3):\n        total += step * x if b else i\n    return total",
]


def source(decorator, body, call="inner(b, i, x)"):
    return f"""{HEADER}
{decorator}
def inner(b, i, x):
    {body}

def rule(b: bool, j: int, k: int):
    i, x = [-3, 0, 1, 2, 2**31, 2**62][j], [-1.5, 0.0, 0.1, 1e16, math.inf, math.nan][k]
    return {call}
"""


DOMAINS = {"j": "0..5", "k": "0..5"}


@pytest.mark.parametrize("body", BODIES)
def test_compiled_code_gives_what_numba_gives(body):
    assert assert_translates_exactly(source("@njit", body), DOMAINS)


@pytest.mark.parametrize(
    ("decorator", "call"),
    [
        ("@jit(nopython=True)", "inner(b, x=x, i=i)"),
        ("@njit('int64(boolean, float64, float64)')", "inner(b, i, x)"),
        ("@vectorize", "inner(b, np.array([i, 1]), x).tolist()"),
        ("@vectorize([float64(int64, float64, float64)])", "inner(b, i, x)"),
    ],
)
def test_each_decorator(decorator, call):
    assert assert_translates_exactly(source(decorator, "return i * 3 if b else x", call), DOMAINS)


def target(decorator, body):
    return on_disk(f"{HEADER}\n{decorator}\ndef rule(gender: bool, age: int):\n    {body}\n")


@pytest.mark.parametrize("decorator", ["@njit", "@vectorize"])
def test_a_compiled_target(decorator):
    with target(decorator, "return 1.5 if gender and age > 60 else 1") as path:
        assert verdict(path, domain={"age": "0..60"}) == "proved"
        assert verdict(path, domain={"age": "0..61"}) == "violated"


GAP = 0
TWO_SIGNATURES = '@njit(["int64(int64)", "float64(float64)"])\ndef half(x): return x / 2\n@njit'


def test_a_global_that_changed_after_compiling_is_not_read(monkeypatch):
    @pytest.importorskip("numba").njit
    def compiled(gender, age):
        return age > 60 + GAP * gender

    def rule(gender: bool, age: int):
        return compiled(gender, age)

    with monkeypatch.context() as patch:
        patch.setitem(globals(), "GAP", 5)
        assert verdict(rule, domain={"age": "0..99"}) == "violated"
    assert rule(True, 61) != rule(False, 61)
    assert "compiled before `GAP` changed" in refusal(rule, domain={"age": "0..99"}).message


def test_what_only_wrapping_shows_is_not_proved():
    with target("@njit", "return gender and age * age * age < 0") as path:
        assert verifair.check(path, secret="gender", domain={"age": "0..3000000"}).verdict != "proved"


@pytest.mark.parametrize(
    ("decorator", "body", "words"),
    [
        ("@njit", "return 1 if ~gender else 0", "numba compiles"),
        ("@njit", "return round(age / 7, 1)", "numba compiles"),
        ("@njit", "return gender and (SMALL * 2 > 0)[0]", "numba compiles"),
        ("@njit", "return len(f'{1 if gender else True}')", "numba compiles"),
        (TWO_SIGNATURES, "return half(3 if gender else 2.5)", "several signatures"),
        ("@njit(fastmath=True)", "return age", "fastmath"),
        ("@njit(cache=True)", "return age", "--trust"),
        ("@njit('print(1)')", "return age", "signature"),
    ],
)
def test_refusals(decorator, body, words):
    with target(decorator, body) as path:
        assert words in refusal(path, domain={"age": "0..9"}).message


@pytest.mark.parametrize(
    ("decorator", "is_assumed"),
    [("@njit(cache=True)", True), ("@vectorize(cache=True)", True), ("@njit", False)],
)
def test_a_proof_says_that_it_takes_the_cache_to_be_current(decorator, is_assumed):
    with target(decorator, "return age") as path:
        result = verifair.check(path, secret="gender", domain={"age": "0..9"}, trust=True)
    assert result.verdict == "proved"
    assert any(note.code == "cache" for note in result.assumptions) == is_assumed
