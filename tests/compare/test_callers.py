"""Nothing passes where the owner's own call gets another answer from the new target.

Each case makes that call in CPython on both versions, so the test does not rest on a stated verdict.
"""

import runpy

import pytest

import verifair
from support import slow_except

pytestmark = pytest.mark.usefixtures("shared_solver")

HEAD = "import enum, sys\nfrom dataclasses import dataclass\nfrom decimal import Decimal\n"
HEAD += "from typing import Iterable\n"
PERSON = (
    "@dataclass\nclass Person:\n    age: int\n    debt: int\ndef rule(who: Person): return who.age > who.debt"
)
PAIR = "def rule(age: int, debt: int = 0): return age > debt"
ROW = "def rule(row): return row['age'] > 17"
EXITING = "def rule(age: int):\n    if age < 5: sys.exit(1)\n    return age > 17"
RESULT = "@dataclass\nclass Result:\n    age: int\n{}\ndef rule(age: int): return Result(age)"
ENUM = "class Answer(enum.IntEnum):\n    NO = 0\n    YES = 1\ndef rule(age: int): return Answer(age > 17)"
REFUSING = """\
class Why(enum.Enum):
    AGE = 1
    DEBT = 2
class Refused(Exception):
    def __init__(self, why): self.why = why
def rule(age: int):
    if age < 5: raise Refused(Why.AGE)
    return age > 17"""
FRAMES = "import pandas as pd\nPEOPLE = lambda: pd.DataFrame(dict(age=[30, 9], id=0), [7, 3])\n"
FRAME = FRAMES + "def rule(df: pd.DataFrame): return {}"
OF_AGE, ON_FRAME = FRAME.format("df['age'] > 17"), "rule(PEOPLE())"
FLASK = """\
from flask import Flask, request
app = Flask(__name__)
@app.route('/score', methods=['POST'])
def rule(): return {'ok': int(request.form['age']) > 17}"""
FASTAPI = """\
from fastapi import Body, FastAPI
from pydantic import BaseModel, Field
class Person(BaseModel):
    age: int
app = FastAPI()
@app.post('/score')
def rule(who: Person): return {'ok': who.age > 17}"""
TALLY = "from collections import defaultdict\ndef rule(age: int): return defaultdict(int, basic=age)"
POST = "(reply := app.test_client().post('/score', data={'age': 30})).status, reply.text"

# The old source, an edit of it, and a call that the owner makes.
CALLS = {
    "a key as an attribute": (ROW, ("['age']", ".age"), "rule({'age': 30})"),
    "a row as parameters": (ROW, ("row): return row['age']", "age): return age"), "rule({'age': 30})"),
    "another keyword": (PAIR, ("age", "Age"), "rule(age=30)"),
    "another order": (PAIR, ("age: int, debt: int = 0", "debt: int, age: int"), "rule(30, 5)"),
    "a new parameter between": (PAIR, ("debt: int", "kids: int = 0, debt: int"), "rule(3, 5)"),
    "only by keyword": (PAIR, (", debt", ", *, debt"), "rule(30, 5)"),
    "only by position": (PAIR, (", debt", ", /, debt"), "rule(age=30)"),
    "fields in another order": (PERSON, ("age: int\n    debt", "debt: int\n    age"), "rule(Person(30, 5))"),
    "a coroutine": (PAIR, ("def", "async def"), "getattr(rule(30), 'close', bool)()"),
    "no iterator": (
        "def rule(debts: Iterable[int]): return sum(debts) > 5",
        ("Iterable[int]): return", "list[int]): return len(debts) > 0 and"),
        "rule(iter([9]))",
    ),
    "an array for a Series": (OF_AGE, ("['age']", "['age'].to_numpy()"), ON_FRAME),
    "a dict for a defaultdict": (TALLY, ("defaultdict(int, ", "dict("), "rule(30)['gold']"),
    "another factory": (TALLY, ("(int, ", "(list, "), "rule(30)['gold']"),
    "new labels": (OF_AGE, ("df[", "df.reset_index(drop=True)["), ON_FRAME),
    "dropped columns": (
        FRAME.format("df.assign(ok=df['age'] > 17)"),
        ("17)", "17)[['age', 'ok']]"),
        ON_FRAME,
    ),
    "a form as a query": (FLASK, ("request.form", "request.args"), POST),
    "a form as JSON": (FLASK, ("request.form", "request.json"), POST),
    "another path": (FLASK, ("/score", "/rate"), POST),
    "another method": (FLASK, ("POST", "PUT"), POST),
    "an alias": (FASTAPI, ("age: int", "age: int = Field(alias='years')"), "app.openapi()"),
    "an embedded body": (FASTAPI, ("who: Person", "who: Person = Body(embed=True)"), "app.openapi()"),
    "another status": (FASTAPI, ("'/score'", "'/score', status_code=201"), "app.openapi()"),
}
# For these, --by-name is not enough.
ANSWERS = {
    "an exit status": (EXITING, ("exit(1)", "exit(0)"), "rule(0)"),
    "an enum in an exception": (REFUSING, ("(Why.AGE)", "(Why.DEBT)"), "rule(0)"),
    "an enum's base": (ENUM, ("IntEnum", "Enum"), "bool(rule(0))"),
    "a new truth": (RESULT.format("#"), ("#", "    def __bool__(self): return False"), "bool(rule(0))"),
    "a static method": (
        RESULT.format("    @staticmethod\n    def fee(): return 5"),
        ("5", "6"),
        "rule(0).fee()",
    ),
    "a decimal": (RESULT.format("    FEE = Decimal(5)"), ("5", "6"), "rule(0).FEE"),
    "a private cutoff": (
        RESULT.format("    _CUTOFF = 5\n    @property\n    def ok(self): return self.age > self._CUTOFF"),
        ("5", "6"),
        "rule(6).ok",
    ),
    "sorted rows": (OF_AGE, ("df[", "df.sort_values('age')["), ON_FRAME),
    "another sorting": (
        FRAME.format("df.sort_values('age')['age'] > 17"),
        ("('age')", "('age', ascending=False)"),
        ON_FRAME,
    ),
}
CASES = CALLS | ANSWERS


def seen_by_the_owner(path, call):
    try:
        return repr(eval(call, runpy.run_path(path)))
    except (Exception, SystemExit) as error:
        return repr((type(error).__name__, error.args, vars(error)))


@pytest.mark.parametrize("name", slow_except(list(CASES), "a key as an attribute"))
def test_no_pass_where_the_owner_sees_a_difference(write, name):
    source, edit, call = CASES[name]
    for library in ("pandas", "flask", "fastapi"):
        if library in source:
            pytest.importorskip(library)
    old, new = write(HEAD + source, "old.py"), write(HEAD + source.replace(*edit), "new.py")
    assert seen_by_the_owner(old, call) != seen_by_the_owner(new, call)
    domain = {"debts.length": "0..1", "debts.0": "0..9"} if "debts" in source else {"age": "0..40"}
    domain |= {"Age": "0..40"} if "Age" in edit else {}
    domain |= {each: "0..9" for each in ("debt", "kids") if f"{each}: " in source + edit[1]}
    domain |= {"row": "dict"} if "age): " in edit[1] else {}

    def compare(other=new, **options):
        return verifair.compare(f"{old}:rule", f"{other}:rule", domain=domain, **options)

    result = compare()
    assert result.verdict == compare(require="changed <= 0").verdict == "unknown"
    assert bool(compare(by_name=True)) == (name in CALLS)
    assert name in ANSWERS or "--by-name" in result.reason
    if name not in ("an enum in an exception", "another sorting"):
        domain = {key: spec for key, spec in domain.items() if key not in ("Age", "kids")}
        assert compare(write(f"{HEAD}\n{source}", "same.py"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def rule(sex: str, age: int): return age > 17", "def rule(age: int): return age > 17"),
        (PAIR, PAIR.replace("= 0", "= 0, kids: int = 0")),
        (PERSON, "def rule(who): return who.age > who.debt"),
        (PAIR.replace(", debt", ", *, debt"), PAIR),
    ],
    ids=["a dropped input", "a further default", "no annotation", "a further way"],
)
def test_a_signature_may_change_if_no_input_is_misread(write, old, new):
    targets = (write(HEAD + source, name) + ":rule" for source, name in ((old, "old.py"), (new, "new.py")))
    assert verifair.compare(*targets, domain={"age": "0..40"} | ({"debt": "0..9"} if "debt" in old else {}))


@pytest.mark.slow
def test_the_new_function_gets_the_frames_of_the_old(write):
    pytest.importorskip("pandas")
    old = write("def rule(df): return df['age'].gt(17)", "old.py")
    assert verifair.compare(old, write("def rule(df): return df['age'] > 17", "new.py"), domain="age=0..40")


@pytest.mark.slow
def test_a_model_that_takes_its_columns_in_another_order():
    lightgbm, pd = pytest.importorskip("lightgbm"), pytest.importorskip("pandas")
    rows = pd.DataFrame({"age": range(100), "debt": 3})
    old, new = (
        lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, n_jobs=1).fit(rows[columns], rows.age > 50)
        for columns in (["age", "debt"], ["debt", "age"])
    )
    assert (old.booster_.predict(rows) != new.booster_.predict(rows)).any()
    assert "--by-name" in verifair.compare(old, new, data=rows, require="changed <= 0").reason
    assert verifair.compare(old, new, data=rows, require="changed <= 0", by_name=True)


@pytest.mark.parametrize("status", ["1 if sex == 'F' else 0", "int(sex == 'F')"])
def test_an_exit_status_that_turns_on_the_secret_is_not_proved(write, status):
    path = write(
        HEAD + EXITING.replace("exit(1)", f"exit({status})").replace("age: int", "sex: str, age: int")
    )
    assert seen_by_the_owner(path, "rule('F', 0)") != seen_by_the_owner(path, "rule('M', 0)")
    assert verifair.check(path, secret="sex").reason.code == "exception-attributes"
