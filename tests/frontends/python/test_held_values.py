"""No proof rests on a global that another function changes, or on a date that is read only once."""

import datetime
import types
import warnings

import pytest

import verifair
from support import in_cpython, on_disk, verdict

HEAD = """
import functools
from collections import Counter
from datetime import date
RATES = {"by": {False: 1, True: 1}}
"""
TABLE = 'import pandas as pd\nT = pd.DataFrame({"g": [False, True], "n": [1, 1]})\n'
IN_TABLE, IN_RATES = 'T[T.g == gender]["n"].tolist()', 'RATES["by"][gender]'
CLASS = "class Policy:\n    def __init__(self): self.k = 0\n    def load(self, new): {}\nP = Policy()\n"
CLOSURE = """
def make():
    k = 0
    def get(): return k
    def put():
        nonlocal k
        k = 5
    return get, put
get, update = make()
"""
CACHED = "@functools.cache\ndef settings(): return {False: 1, True: 1}\n"
# A module whose `update()` makes the result unfair, that result, and the name that settles the guess.
SETTERS = [
    (TABLE + 'def update(): T.at[0, "n"] = 5', IN_TABLE, "T"),
    (TABLE + "def update(): T.drop(0, inplace=True)", IN_TABLE, "T"),
    ('def update():\n    part = RATES["by"]\n    part[True] = 5', IN_RATES, "RATES"),
    ("def update():\n    for part in RATES.values(): part[True] = 5", IN_RATES, "RATES"),
    ('def put(table): table[True] = 5\ndef update(): put(RATES["by"])', IN_RATES, "RATES"),
    ("OPEN = {False, True}\ndef update(): OPEN.discard(True)", "gender in OPEN", "OPEN"),
    ("N = Counter([False, True])\ndef update(): N.subtract([True])", "N[gender]", "N"),
    ("K = 0\ndef update(): globals().update(K=5)", "K * gender", "K"),
    ('class C: k = 0\ndef update(): setattr(C, "k", 5)', "C.k * gender", "C"),
    (CLASS.format("self.__dict__.update(new)") + 'update = lambda: P.load({"k": 5})', "P.k * gender", "P"),
    (CLASS.format("setattr(self, new, 5)") + 'update = lambda: P.load("k")', "P.k * gender", "P"),
    (CLOSURE, "get() * gender", "get"),
    ("def rate(g): return 1\ndef update():\n    global rate\n    rate = int", "rate(gender)", "rate"),
    (CACHED + "def update():\n    table = settings()\n    table[True] = 5", "settings()[gender]", "settings"),
]
LATER = "date.today().year > 2900"
# A module that reads the date once, and a result that is unfair if that is late enough.
DATED = [
    (f"K = 0\nif {LATER}:\n    K = 5", "K * gender"),
    (f'BY = {{"F": 1, "M": 1}}\nif {LATER}:\n    BY["F"] = 5', 'BY["F" if gender else "M"]'),
    (f"def is_late(late={LATER}): return late", "is_late() * gender"),
    (f"def is_late(): return {LATER}\nK = is_late()", "K * gender"),
    (f"class Policy:\n    def __init__(self): self.k = {LATER}\nP = Policy()", "P.k * gender"),
    (f'@functools.cache\ndef settings(): return {{"k": {LATER}}}', 'settings()["k"] * gender'),
    (f"if {LATER}:\n    def rate(g): return g\nelse:\n    def rate(g): return 1", "rate(gender)"),
]


def source_of(module, result):
    return f"{HEAD}{module}\ndef rule(gender: bool):\n    return {result}\n"


def assert_needs(source, settled):
    with on_disk(source) as path:
        result = verifair.check(f"{path}:rule", secret="gender")
        assert (result.verdict, result.reason.code) == ("unknown", "guess-hides-code")
        assert verdict(f"{path}:rule", domain=settled) == "proved"


@pytest.mark.parametrize(("module", "result", "name"), SETTERS)
def test_each_way_of_changing_a_global_is_noticed(module, result, name):
    if "pandas" in module:
        pytest.importorskip("pandas")
    rule = in_cpython(source := source_of(module, result))
    with warnings.catch_warnings(action="ignore"):
        rule.__globals__["update"]()
    assert rule(False) != rule(True)
    assert_needs(source, {name: "new"})


@pytest.mark.parametrize(("module", "result"), DATED)
def test_each_way_of_keeping_the_date_is_noticed(module, result):
    source = source_of(module, result)
    later = {"date": types.SimpleNamespace(today=lambda: datetime.date(2901, 1, 1))}
    exec(source.replace("from datetime import date", ""), later)
    assert later["rule"](False) != later["rule"](True)
    assert_needs(source, {"today": "now"})


@pytest.mark.parametrize(
    "picking",
    [
        "def rule(gender: bool): return 1\nif {}:\n    def rule(gender: bool): return gender",
        "if {}:\n    def rule(gender: bool): return gender\nelse:\n    def rule(gender: bool): return 1",
        "def new(gender: bool): return gender\ndef rule(gender: bool): return 1\nif {}:\n    rule = new",
        "def new(gender: bool): return gender\ndef old(gender: bool): return 1\nrule = new if {} else old",
    ],
)
@pytest.mark.parametrize(
    ("test", "settled"), [(LATER, {"today": "now"}), ("not __debug__", {"__debug__": "default"})]
)
def test_a_target_that_ignores_the_secret_may_be_replaced_by_one_that_does_not(picking, test, settled):
    exec(picking.format(True), other := {})
    assert other["rule"](False) != other["rule"](True)
    assert_needs(HEAD + picking.format(test), settled)


NEW = "def new(gender: bool): return gender\n"
OLD = "def rule(gender: bool): return 1\n"
METHOD = "def new(self, gender: bool): return gender\nclass P:\n    def rule(self, gender: bool): return 1\n"
# A module whose target is unfair if `{}` is true, and that target.
REPLACED = [
    (NEW + OLD + 'if {}: globals()["rule"] = new', "rule"),
    (NEW + OLD + "if {}: globals().update(rule=new)", "rule"),
    (NEW + OLD + "if {}: rule.__code__ = new.__code__", "rule"),
    (NEW + "def pick(f): return new if {} else f\n@pick\n" + OLD, "rule"),
    (NEW + "def until(late): return lambda f: new if late else f\n@until({})\n" + OLD, "rule"),
    (
        NEW + "class U:\n    def until(late): return lambda f: new if late else f\n@U.until({})\n" + OLD,
        "rule",
    ),
    (NEW + OLD + 'if {}: vars()["rule"] = new', "rule"),
    (NEW + OLD + 'if {}: exec("rule = new")', "rule"),
    (METHOD + "class Q(P):\n    rule = P.rule\nP.rule = new\nif {}: del Q.rule", "Q.rule"),
    (METHOD + "if {}: P.rule = new", "P.rule"),
    (METHOD + 'if {}: setattr(P, "rule", new)', "P.rule"),
    (METHOD + "    old = rule\n    rule = new if {} else old", "P.rule"),
    (METHOD + "class B: rule = new\nclass Q(B if {} else P): pass", "Q.rule"),
]


@pytest.mark.parametrize(("module", "target"), REPLACED)
@pytest.mark.parametrize(
    ("test", "settled"), [(LATER, {"today": "now"}), ('os.getenv("NEW_RULE")', {"NEW_RULE": "default"})]
)
def test_each_way_of_replacing_the_target_is_noticed(module, target, test, settled):
    exec(module.format(True), other := {})
    rule = eval(target.replace(".", "()."), other)
    assert rule(False) != rule(True)
    with on_disk(f"import os{HEAD}{module.format(test)}") as path:
        assert verdict(f"{path}:{target}") == "unknown"
        assert verdict(f"{path}:{target}", domain=settled) == "proved"


@pytest.mark.parametrize(
    ("module", "target", "name"),
    [
        (NEW + OLD + 'def update(): globals()["rule"] = new', "rule", "rule"),
        (METHOD + "def update(): P.rule = new", "P.rule", "P"),
    ],
)
def test_a_function_that_replaces_the_target_is_noticed(module, target, name):
    exec(module + "\nupdate()", other := {})
    rule = eval(target.replace(".", "()."), other)
    assert rule(False) != rule(True)
    with on_disk(module) as path:
        assert verdict(f"{path}:{target}") == "unknown"
        assert verdict(f"{path}:{target}", domain={name: "new"}) == "proved"


@pytest.mark.parametrize(
    "importing", ["from picked import score as rule", OLD + f"if {LATER}:\n    from latest import *"]
)
def test_an_import_may_replace_the_target(tmp_path, importing):
    (tmp_path / "picked.py").write_text(f"{HEAD}{NEW}{OLD}score = new if {LATER} else rule\n")
    (tmp_path / "latest.py").write_text(NEW + "rule = new\n")
    (path := tmp_path / "rule.py").write_text(HEAD + importing)
    assert verdict(f"{path}:rule") == "unknown"
    assert verdict(f"{path}:rule", domain={"today": "now"}) == "proved"


def test_a_main_block_may_name_a_result_after_its_function():
    with on_disk(HEAD + OLD + 'if __name__ == "__main__":\n    rule = rule(True)\n') as path:
        assert verdict(f"{path}:rule") == "proved"


@pytest.mark.parametrize(
    ("module", "result"), [("", "gender and not __debug__"), ("K = 1 - __debug__", "K * gender")]
)
def test_a_rule_may_be_unfair_only_when_python_optimizes(module, result):
    source = source_of(module, result)
    exec(compile(source, "rule.py", "exec", optimize=1), optimized := {})
    assert optimized["rule"](False) != optimized["rule"](True)
    assert_needs(source, {"__debug__": "default"})


def test_a_date_that_another_module_keeps_is_noticed(tmp_path):
    (tmp_path / "season.py").write_text(f"from datetime import date\nIS_LATE = {LATER}\n")
    (path := tmp_path / "rule.py").write_text(source_of("from season import IS_LATE as K", "K * gender"))
    assert verdict(f"{path}:rule") == "unknown"
    assert verdict(f"{path}:rule", domain={"today": "now"}) == "proved"


@pytest.mark.parametrize(
    "module",
    [
        'def other():\n    table = dict(RATES["by"])\n    table[True] = 5\n    return table',
        'def other():\n    rate = RATES["by"][True]\n    rate += 1\n    return rate',
        "class Service:\n    def __init__(self): self.started = date.today()\nSERVICE = Service()",
    ],
)
def test_a_copy_or_a_date_that_the_secret_does_not_meet_blocks_nothing(module):
    with on_disk(source_of(module, IN_RATES)) as path:
        assert verdict(f"{path}:rule") == "proved"
