"""Source targets: finding them, decoding them, and top-level code that is skipped."""

import importlib
import os
import py_compile
import sys

import pytest

import verifair
from support import in_cpython, refusal, verdict

RULE = """
def rule(gender: bool, score: int) -> bool:
    return score * 3 != 2_962_962 or not (gender and ({}))
"""

# Each leaves the expression true in CPython, by way of a statement that verifair cannot run.
HIDDEN_CHANGES = [
    ("T = []\next.fill(T)", "T"),
    ("T = [[]]\next.fill(T[0])", "T[0]"),
    ("T = {'k': []}\nT.get('k').append(ext.X)", "T['k']"),
    ("T = []\nalias = (T,)\nalias[0].append(ext.X)", "T"),
    ("T = []\nadd = T.append\next.call(add, 1)", "T"),
    ("T = []\nT += [ext.X]", "T"),
    ("T = []\nU = [1]\nmin(T, U, key=len).append(ext.X)", "T"),
    ("T = []\ndef tune():\n    T.append(1)\next.call(tune)", "T"),
    ("T = 0\ndef tune():\n    global T\n    T = 1\next.call(tune)", "T"),
    ("@ext.later\ndef tune():\n    T.append(1)\nT = []\next.run_later()", "T"),
    ("T = []\n@ext.call\ndef tune(T=T):\n    T.append(1)", "T"),
    ("T = []\nlazy = (T.append(1) for _ in [0])\next.call(list, lazy)", "T"),
    ("T = []\ndef f(x: ext.fill(T)):\n    pass", "T"),
    ("T = 0\nif ext.X:\n    T = 1", "T"),
    ("T = 0\ntry:\n    from ext import X as T\nexcept ImportError:\n    pass", "T"),
    ("X = 0\nfrom ext import *", "X"),
    ("T = 0\nglobals()['T'] = 1", "T"),
    ("T = 0\nexec('T = 1')", "T"),
    ("T = 0\nimport sys\nsys.modules[__name__].T = 1", "T"),
    ("T = []\nfrom importlib import import_module\nimport_module(__name__).T.append(1)", "T"),
    ("class P:\n    on = 0\nP.on = 1", "P.on"),
    ("class P:\n    on = 0\next.switch_on(P)", "P().on"),
    ("class P:\n    on = 0\np = P()\next.switch_on(p)", "p.on"),
    ("class P:\n    on = 0\ntype(P()).on = ext.X", "P.on"),
    ("class P:\n    on = 0\n    @classmethod\n    def go(c):\n        c.on = 1\nP.go()", "P.on"),
    (
        "class P:\n    def __init__(s):\n        s.on = 0\nP.on = property(lambda s: 1, lambda s, v: 0)",
        "P().on",
    ),
    ("from enum import Enum\nE = Enum('E', {'A': []})\nE.A.value.append(ext.X)", "E.A.value"),
    ("def f(k=0):\n    return k\nf.__defaults__ = (1,)", "f()"),
    (
        "def make(n):\n    def up():\n        nonlocal n\n        n = 1\n    return up, lambda: n\n"
        "up, get = make(0)\next.call(up)",
        "get()",
    ),
]
EXTERNAL = """
X = 1
_later = []
def fill(items): items.append(1)
def call(function, *args): function(*args)
def later(function): _later.append(function)
def run_later(): _later.pop()()
def switch_on(owner): owner.on = 1
"""


@pytest.mark.parametrize(("change", "expression"), HIDDEN_CHANGES)
@pytest.mark.parametrize("has_source", [False, True])
def test_no_change_at_the_top_level_is_missed(write, monkeypatch, change, expression, has_source):
    write(EXTERNAL, "ext.py")
    if not has_source:
        py_compile.compile("ext.py", "ext.pyc")
        os.remove("ext.py")
    path = write(f"import ext\n{change}\n{RULE.format(expression)}")
    monkeypatch.syspath_prepend(os.getcwd())
    try:
        real = importlib.import_module("rule").rule
        # From Python 3.14 on, an annotation has no effect until something reads it.
        assert real(True, 987_654) != real(False, 987_654) or (
            sys.version_info >= (3, 14) and "x: ext" in change
        )
    finally:
        del sys.modules["rule"], sys.modules["ext"]
    assert_not_missed(f"{path}:rule", may_follow=has_source or "ext" not in change)


def assert_not_missed(target, may_follow=True):
    try:
        assert verdict(target, domain=["gender=bool", "score=int"]) == "violated" and may_follow
    except verifair.VerifairError as error:
        assert error.code == "skipped-statement"


def test_unrelated_code_is_listed_and_never_run(write):
    path = write("""
        import os, math
        import not_installed as web
        from dataclasses import dataclass
        from enum import Enum

        class Gender(Enum):
            F = 1
            M = 2
            def __repr__(self):
                return str(open("ran", "w"))

        @dataclass
        class Person:
            score: int
            gender: Gender = Gender.F

        LIMITS = {"score": 600}

        def rule(person: Person, frame: web.Frame = None) -> bool:
            return max(person.score, 0) > math.floor(LIMITS["score"]) and person.gender.name != ""

        @web.route("/")
        def page(request: Person):
            request.max = request.name = 1
            return web.show(rule(Person(1, web.pick(Gender))), LIMITS["score"], len(LIMITS))

        open("ran", "w").close()
        if __name__ == "__main__":
            LIMITS["score"] = os.getpid()
    """)
    result = verifair.check(path, secret="gender", domain={"LIMITS": "new"})
    assert result.verdict == "proved" and not os.path.exists("ran")
    skipped = [int(text.split()[2]) for text in result.assumptions if text.startswith("skipped line")]
    assert skipped == [2, 23, 27, 28]
    assert "frame keeps its default" in result.assumptions


def test_a_package_is_located_without_running_it(write):
    write("open('ran', 'w')", "shop/__init__.py")
    write(RULE.format("1"), "shop/rules/credit.py")
    assert verdict("shop.rules.credit:rule") == "violated" and not os.path.exists("ran")


@pytest.mark.parametrize(
    ("head", "encoding", "newline"),
    [
        ("", "utf-8-sig", "\r\n"),
        ("", "utf-8", "\r"),
        ("# coding: cp1252\n", "cp1252", "\r\n"),
        ("\f\n", "utf-8", "\n"),
    ],
)
def test_source_as_people_save_it(write, head, encoding, newline):
    source = head + "def règle(gender: bool, âge: int):\n\treturn âge > 17 + gender\n"
    witness = verifair.check(write(source.replace("\n", newline).encode(encoding)), secret="gender").witness
    (span,) = witness.highlights
    assert witness.inputs[0]["âge"] == 18 and span.text[span.start : span.end] == "17 + gender"


@pytest.mark.parametrize(
    ("data", "code", "mention"),
    [
        ("x = 1\n".encode("utf-16"), "unreadable-file", "UTF-16"),
        ("x = 1\ny = 2\nz = 'é'\n".encode("cp1252"), "unreadable-file", "decode"),
        (b"x = 1\n\ny = '\0'\n", "syntax-error", "null"),
        (b"", "target-not-found", "no public function"),
        (b"#" * 5_000_001, "too-large", "5 MB"),
    ],
    ids=["utf-16", "undeclared encoding", "null byte", "empty", "huge"],
)
def test_files_that_python_cannot_run(write, data, code, mention):
    error = refusal(write(data))
    assert error.code == code and mention in error.message


def test_an_annotation_with_an_effect_gives_no_false_proof(write):
    """Before Python 3.14 the effect happens at `def`, and from then on only if something reads it."""
    for unfair_if in ("SEEN", "not SEEN"):
        source = (
            "SEEN = []\ndef rule(gender: bool, score: SEEN.append(1) or int):\n"
            f"    return gender and {unfair_if} and 1\n"
        )
        real = in_cpython(source)
        if bool(real(True, 0)) != bool(real(False, 0)):
            assert_not_missed(write(source))
