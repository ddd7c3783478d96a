"""What `compare` answers where the two targets differ in their inputs, their outcomes or their guesses."""

import json
from fractions import Fraction

import pytest

import verifair
from support import command

pytestmark = pytest.mark.usefixtures("shared_solver")

HEAD = "from typing import Annotated, Literal\nfrom annotated_types import Interval, MultipleOf\n"
AGE = "age: Annotated[int, Interval(ge=0, le=99)]"
BOTH = f"sex: Literal['F', 'M'], {AGE}"


def rule(body, parameters=AGE, head="", name="rule"):
    return f"{HEAD}{head}\ndef {name}({parameters}):\n" + "".join(
        f"    {line}\n" for line in body.splitlines()
    )


@pytest.fixture
def compare(write):
    def run(old, new, name="rule", **options):
        return verifair.compare(f"{write(old, 'old.py')}:{name}", f"{write(new, 'new.py')}:{name}", **options)

    return run


@pytest.fixture
def error_of(compare):
    def run(*sources, **options):
        with pytest.raises(verifair.VerifairError) as caught:
            compare(*sources, **options)
        return caught.value.code

    return run


def codes(notes):
    return {note.code for note in notes}


def test_regions_hold_just_those_who_gain_and_lose(compare):
    old, new = rule("return age >= (30 if sex == 'F' else 20)", BOTH), rule("return age >= 24", BOTH)
    result = compare(old, new, secret="sex", given="age >= 25")
    people = [{"sex": sex, "age": age} for sex in "FM" for age in range(100)]
    wanted = {"gained": [("F", age) for age in range(24, 30)], "lost": [("M", age) for age in range(20, 24)]}
    for region in result.regions:
        inside = [tuple(each.values()) for each in people if eval(region.condition, dict(each))]
        assert region.whole and inside == wanted.pop(region.change)
    assert not wanted
    gains = {tuple(group.secret.values()): group.gained.exact for group in result.groups}
    assert gains == {
        ("F", False): Fraction(1, 25),
        ("F", True): Fraction(5, 75),
        ("M", False): 0,
        ("M", True): 0,
    }


@pytest.mark.parametrize(
    ("old", "new", "turned_away"),
    [
        (rule("return True"), rule("assert age <= 90\nreturn True"), 9),
        (rule("assert age >= 0\nreturn True"), rule("assert age % 10\nreturn True"), 10),
        (rule("assert age % 10\nreturn True"), rule("assert age % 5 and age < 99\nreturn True"), 11),
    ],
    ids=["a bound", "a condition", "two conditions"],
)
def test_whom_a_new_assert_turns_away_has_lost(compare, old, new, turned_away):
    result = compare(old, new, nobody_loses=True)
    assert result.verdict == "violated" and result.witness.outcomes[1].raised is AssertionError
    assert result.lost.exact == Fraction(turned_away, 90 if "% 10" in old else 100)
    assert compare(new, old, nobody_loses=True)


def test_whom_both_turn_away_is_left_out(compare):
    even = "age: Annotated[int, Interval(ge=0, le=99), MultipleOf(2)]"
    assert compare(rule("return age > 17", even), rule("return age > 16", even))
    assert compare(rule("return age > 17", even), rule("return age > 16")).witness.input == {"age": 17}


def test_a_narrowed_annotation_hides_nobody(compare):
    narrow = AGE.replace("99", "65")
    result = compare(rule("return 17 < age < 66"), rule("return 17 < age", narrow))
    assert result.gained.exact == Fraction(34, 100) and "domain-changed" in codes(result.warnings)
    assert compare(rule("return 17 < age < 66"), rule("return 17 < age", narrow), domain="age=0..65")


def test_a_lost_category_hides_nobody(compare):
    old = rule("return {'A': 1, 'B': 1}[plan]", "plan: Literal['A', 'B']")
    result = compare(old, rule("return {'A': 1}[plan]", "plan: Literal['A']"))
    assert result.witness.input == {"plan": "B"} and result.witness.outcomes[1].raised is KeyError


def test_an_enum_is_still_itself_on_a_wider_domain(compare):
    head = "import enum\nclass Plan(enum.Enum):\n    A = 1\n    B = 2"
    old, new = (rule("return plan is Plan.A", each, head) for each in ("plan: Plan", "plan: Plan | None"))
    assert compare(old, new) and compare(new, old)
    assert compare(old, new.replace("is Plan.A", "is not Plan.B")).witness.input == {"plan": None}


def test_a_value_that_only_one_tests_for_is_tried_on_both(compare):
    old, new = rule("return age is None or age > 17", "age: int"), rule("return age > 17", "age: int")
    assert compare(old, new).witness.input == {"age": None}


@pytest.mark.parametrize(
    ("head", "parameters", "body"),
    [
        ("", f"{AGE}, limit: int = DEFAULT", "return age > limit"),
        ("", f"{AGE}, *, limit=DEFAULT", "return age > limit"),
        ("", f"{AGE}, limit: Annotated[int, Interval(ge=1, le=30)] = DEFAULT", "return age > limit"),
        (
            "import dataclasses\n@dataclasses.dataclass\nclass Case:\n    age: int\n    limit: int = DEFAULT",
            "case: Case",
            "return case.age > case.limit",
        ),
        ("", "row", "return row['age'] > row.get('limit', DEFAULT)"),
    ],
    ids=["annotated", "bare", "bounded", "field", "key"],
)
def test_a_changed_default_reaches_those_who_leave_it_out(compare, head, parameters, body):
    old, new = (rule(body, parameters, head).replace("DEFAULT", each) for each in ("17", "18"))
    assert compare(old, new, nobody_loses=True).verdict == "violated"
    assert compare(old, old)


def test_a_default_that_is_gone_breaks_those_who_left_it_out(compare):
    old, new = (rule("return age > limit", f"{AGE}, limit: int{each}") for each in (" = 17", ""))
    assert compare(old, new).witness.outcomes[1].raised is TypeError
    assert compare(old, new, domain="limit=int")


def test_unannotated_numbers_may_have_fractions(compare):
    old, new = rule("return age > 17", "age"), rule("return age >= 18", "age")
    assert 17 < compare(old, new).witness.input["age"] < 18
    assert compare(old, new, domain="age=int")


@pytest.mark.parametrize(
    ("old", "new", "settled"),
    [
        (
            rule("return age > 17", f"{AGE}, extras=()"),
            rule("return age > 17 + len(extras)", f"{AGE}, extras=()"),
            "extras=default",
        ),
        (
            rule("return 1"),
            rule("return 1 + FEE", head="FEE = 0\ndef set_fee(fee):\n    global FEE\n    FEE = fee"),
            "FEE=new",
        ),
    ],
    ids=["a default", "a global"],
)
def test_a_value_that_a_guess_holds_fixed_blocks_the_proof(compare, old, new, settled):
    assert not compare(old, new)
    assert compare(old, new, domain=settled)


def test_a_handler_that_only_one_has_is_reached(compare):
    new = rule("try:\n    return age > 17\nexcept TypeError:\n    return True", "age: int")
    assert not compare(rule("return age > 17", "age: int"), new)


def test_what_is_written_into_an_argument_blocks_the_proof(compare):
    old, new = (rule(f"row['fee'] = {fee}\nreturn row['age'] > 17", "row") for fee in (1, 2))
    domain = {"row": "dict", "age": "0..99"}
    assert compare(old, new, domain=domain).reason.code == "changed-argument"
    assert compare(old, new, domain=domain, require="changed <= 0").verdict == "unknown"
    assert compare(old, new, domain=domain, outcome="result")


def test_a_record_may_be_renamed_but_not_swapped(compare):
    options = {"domain": {"age": "0..99"}}
    assert compare(rule("return row['age'] > 17", "row"), rule("return who['age'] > 17", "who"), **options)
    old, new = (rule(f"return {who}['age'] > 17 and flag", "row, who, flag: bool") for who in ("row", "who"))
    assert compare(old, new, **options).verdict == "violated"


def test_an_input_may_have_the_name_of_the_hidden_one(compare):
    old, new = (
        rule(f"return version == {each}", "version: Literal['old', 'new']") for each in ("'old'", "0")
    )
    assert compare(old, new).witness.input == {"version": "old"}


def test_amounts_have_an_order_only_on_request(compare):
    old, new = rule("return age * 10"), rule("return age * 10 + 3 * (age > 49)")
    result = compare(old, new, largest=True)
    assert (result.changed.exact, result.gained, result.largest_effect.exact) == (Fraction(1, 2), None, 3)
    assert compare(old, new, nobody_loses=True) and compare(old, new, tolerance=3)
    assert compare(old, new, outcome="-result", require="lost <= 0.4").verdict == "fails"


def test_which_outcome_is_favorable_is_never_guessed(compare, error_of):
    old, new = (rule(f"return age < {cutoff}", name="reject") for cutoff in (18, 21))
    assert error_of(old, new, name="reject", nobody_loses=True) == "ambiguous-input"
    assert error_of(old, new, name="reject", require="lost <= 0") == "ambiguous-input"
    assert compare(old, new, name="reject", outcome="not result").lost.exact == Fraction(3, 100)
    assert "other-reading" in codes(compare(old, new, name="reject").warnings)


@pytest.mark.slow
def test_one_changed_line_of_a_long_program(compare):
    lines = [f"total = total * {k % 7 + 2} % 1009 + (age > {k % 99})" for k in range(400)]
    old, new = (rule("\n".join([f"total = age + {start}", *lines, "return total"])) for start in (0, 1))
    assert compare(old, new).verdict == "violated"
    assert compare(old, old.replace("return total", "return 0 + total"))


def test_a_proof_and_a_requirement_must_both_pass(compare):
    old, new = rule("return age > 20"), rule("return age > 10")
    assert compare(old, new, nobody_loses=True, require="gained <= 0.1").verdict == "proved"
    assert compare(old, new, nobody_loses=True, require="gained < 0.1").verdict == "fails"
    assert compare(new, old, nobody_loses=True, require="lost <= 0.5").verdict == "violated"


def test_a_population_says_who_counts(compare, write):
    draw = "import random\ndef draw():\n    return {'age': random.choice([10, 19, 19, 40])}"
    population = write(draw, "town.py") + ":draw"
    assert compare(rule("return age > 20"), rule("return age > 30"), population=population)
    result = compare(rule("return age > 17"), rule("return age > 30"), population=population)
    assert result.witness.input == {"age": 19} and result.lost.exact == Fraction(1, 2)


def test_rows_are_counted_as_the_people_that_they_stand_for(compare, write):
    data = write("sex,age,count\nF,19,30\nM,19,10\nF,50,20\nM,60,40\n", "rows.csv")
    old, new = rule("return age > 17"), rule("return age > 20")
    result = compare(old, new, data=data, secret="sex", frequency="count")
    assert [group.lost.exact for group in result.groups] == [Fraction(3, 5), Fraction(1, 5)]
    with pytest.raises(verifair.VerifairError, match="--frequency"):
        compare(old, new, data=data, require="lost <= 0.45")


def test_no_person_of_the_data_is_shown(compare, write):
    rows = "".join(f"Person{number},{731_017 + number * 13}\n" for number in range(30))
    data, parameters = write(f"name,income\n{rows}", "rows.csv"), "name: str, income"
    old, new = (rule(f"return len(name) > {size} and income > 5", parameters) for size in (7, 9))
    hidden, shown = (compare(old, new, data=data, given="name", show_rows=each) for each in (False, True))
    assert hidden.verdict == "violated" and "Person1" in str(shown)
    assert not any(cell in f"{hidden} {hidden.to_json()}" for cell in rows.replace(",", " ").split())


@pytest.mark.parametrize(
    ("old", "new", "options", "code"),
    [
        (rule("return age > 1"), rule("return years > 1", "years: int"), {}, "unmatched-inputs"),
        (rule("return age > 1"), rule("return 'yes' if age > 1 else 'no'"), {}, "outcomes-differ-in-kind"),
        (rule("return age > 1"), rule("return age * 7.5"), {}, "outcomes-differ-in-kind"),
        (rule("return 'a'"), rule("return 'b'"), {"nobody_loses": True}, "outcome-not-ordered"),
        (rule("return 1"), rule("return 1"), {"require": "spread < 0.1"}, "unknown-name"),
        (rule("return 1"), rule("return 1"), {"secret": "aeg"}, "unknown-name"),
        (rule("return 1"), rule("return 1"), {"domain": "FEE=new"}, "unknown-name"),
        (rule("return 1"), rule("return 1"), {"never_worse": "age > 3"}, "bad-option"),
        (rule("return 1"), rule("return 1"), {"weight": "w"}, "bad-option"),
    ],
)
def test_bad_input(error_of, old, new, options, code):
    assert error_of(old, new, **options) == code


@pytest.mark.parametrize("asked", [{}, {"nobody_loses": True}, {"require": "changed <= 0"}])
@pytest.mark.parametrize(
    ("old", "new", "options"),
    [
        ("raise ValueError", "raise ValueError", {}),
        ("pass", "pass", {}),
        ("return True", "return False", {"assume": "age > 200"}),
        ("return True", "raise ValueError", {"ignore_exceptions": True}),
        ("return age", "return None", {"outcome": "result > 5"}),
        ("return 'no' if age else 'yes'", "return 'yes'", {"outcome": "result == 'Yes'"}),
    ],
    ids=["raising", "None", "nobody", "one side raising", "outcome raising", "constant outcome"],
)
def test_nothing_vacuous_passes(error_of, old, new, options, asked):
    assert error_of(rule(old), rule(new), **options, **asked) != "internal-fault"


def test_the_function_is_not_hidden_by_its_package():
    import verifair.compare.run

    assert callable(verifair.compare)


@pytest.mark.slow
def test_in_a_project_and_as_a_comment(write):
    write(rule("return age > 17"), "old.py"), write(rule("return age > 20"), "new.py")
    tables = ["old = 'old.py'\nnew = 'new.py'\nrequire = 'lost <= 0.05'", "old = 'old.py'\nnew = 'new.py'"]
    write("".join(f"[[tool.verifair.checks]]\n{table}\n" for table in tables), "pyproject.toml")
    done = command("check", "--format", "json")
    verdicts = [(each["command"], each["verdict"]) for each in json.loads(done.stdout)["results"]]
    assert (done.returncode, verdicts) == (1, [("compare", "holds"), ("compare", "violated")])
    (alert,) = json.loads(command("check", "--format", "sarif").stdout)["runs"][0]["results"]
    assert alert["ruleId"] == "outcomes-changed" and "new.py" in json.dumps(alert["locations"])
    done = command("compare", "old.py", "new.py", "--format", "markdown")
    assert done.returncode == 1 and "| lost | 3% | exactly 3/100 |" in done.stdout


@pytest.mark.slow
def test_the_fixture(pytester):
    pytester.makepyfile(
        """
        def old(age: int): return age > 17
        def new(age: int): return age > 20
        def test_eased(fairness): fairness.compare(new, old, nobody_loses=True)
        def test_tightened(fairness): fairness.compare(old, new, nobody_loses=True, domain="age=0..99")
        """
    )
    done = pytester.runpytest_subprocess("--fairness-report", "page.html")
    done.assert_outcomes(passed=1, failed=1)
    assert "who loses" in (pytester.path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("asked", [{}, {"require": "lost <= 0.5"}])
def test_a_secret_has_its_full_name_as_in_a_check(compare, asked):
    head = f"from typing import NamedTuple\nclass Driver(NamedTuple):\n    sex: Literal['F', 'M']\n    {AGE}"
    old, new = (rule(f"return driver.age > {limit}", "driver: Driver", head) for limit in (17, 20))
    result = compare(old, new, secret="sex", **asked)
    assert result.secrets == ("driver.sex",) == tuple(result.groups[0].secret)
