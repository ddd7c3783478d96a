"""A project's checks in CI: `pyproject.toml`, SARIF, JUnit, the hook and the pytest plugin."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path
from textwrap import dedent
from xml.etree import ElementTree

import jsonschema
import pytest

from support import ROOT, command
from verifair import cli

RULES = """
    def fair(sex: str, score: int) -> bool:
        return score > 5

    def unfair(sex: str, score: int) -> bool:
        bonus = 2 if sex == "<![CDATA[{0}\x1b]]>" else 0
        return score + bonus > 5

    def endless(sex: bool, score: int) -> int:
        while score > 1:
            score = score // 2 if score % 2 == 0 else 3 * score + 1
        return score + (sex and score > 1)

    def opens(sex: str):
        return open(sex).read()
"""
CHECKS = {
    "proved": 'target = "my rules.py:fair"',
    "violated": 'target = "my rules.py:unfair"',
    "unknown": 'target = "my rules.py:endless"\ntimeout = 0.5',
    "error": 'target = "my rules.py:opens"',
    "holds": 'target = "my rules.py:fair"\nrequire = "spread == 0"\n'
    'domain = {sex = \'{"F","M"}\', score = "0..9"}',
}


def tables(names):
    return "".join(f'[[tool.verifair.checks]]\nsecret = "sex"\n{CHECKS.get(name, name)}\n' for name in names)


@pytest.fixture
def project(write):
    write(RULES, "my rules.py")
    return lambda *names: write(tables(names), "pyproject.toml")


@pytest.mark.parametrize(
    ("endings", "status"),
    [
        (["proved", "holds"], 0),
        (["proved", "unknown"], 3),
        (["unknown", "violated"], 1),
        (["violated", "error", "proved"], 2),
    ],
)
def test_the_worst_status_wins(project, endings, status):
    project(*endings)
    os.mkdir("below")
    done = command("check", "--format", "json", cwd="below")
    assert done.returncode == status
    assert [result.get("verdict", "error") for result in json.loads(done.stdout)["results"]] == endings


@pytest.mark.parametrize(
    ("table", "words", "line"),
    [
        ('target = "x.py"\ntimout = 3', "did you mean `timeout`", 4),
        ('target = "x.py"\ntrust = true', "no file can grant trust", 4),
        ('target = "x.py"\nlabel = "y"', "goes with `require`", 4),
        ('target = "x.py"\nrequire = []', "could never fail", 4),
        ('target = "x.py"\nseed = "one"', "must be an integer", 1),
        ("seed = 1", "`target` is missing", 1),
        ("target = ", "is not TOML", 3),
        ('target = "x.py"\n[[tool.verifair.check]]', "did you mean `checks`", 4),
    ],
)
def test_a_bad_table_is_refused_at_its_line(project, capsys, table, words, line):
    project(table)
    cli.run(["check", "--format", "json"])
    error = json.loads(capsys.readouterr().out)["error"]
    assert words in error["message"] and (error["code"], error["line"]) == ("bad-config", line)


def test_no_checks_is_no_pass(write):
    write("[project]\nname = 'x'\n", "pyproject.toml")
    assert command("check").returncode == 2


def test_junit(project):
    project(*CHECKS)
    suite = ElementTree.fromstring(command("check", "--format", "junit").stdout)[0]
    assert [case[0].tag for case in suite] == ["system-out", "failure", "failure", "error", "system-out"]
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["5", "2", "1"]
    assert "<![CDATA[{0}\\x1b]]>" in suite[1][0].text


@pytest.fixture(scope="module")
def sarif(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "my rules.py").write_text(dedent(RULES).lstrip("\n"), "utf-8")
    (folder / "pyproject.toml").write_text(tables(CHECKS), "utf-8")
    return json.loads(command("check", "--format", "sarif", cwd=folder).stdout)


def test_what_is_uploaded_holds_no_row(write):
    write("sex,pay\n" + "".join(f"{'FM'[n % 2]},{40_013 + 377 * n}\n" for n in range(99)), "rows.csv")
    write('def rule(sex: str, pay: int):\n    return pay > (60_000 if sex == "F" else 50_000)\n')
    done = command("check", "rule.py", "--secret=sex", "--data=rows.csv", "--format=junit")
    assert done.returncode == 1 and re.search(r"pay +5\d000 ", done.stdout)


def test_sarif_follows_the_flow(sarif):
    violated, unknown, error = sarif["runs"][0]["results"]
    steps = [
        step["location"]["physicalLocation"]
        for step in violated["codeFlows"][0]["threadFlows"][0]["locations"]
    ]
    assert [(step["artifactLocation"]["uri"], step["region"]["startLine"]) for step in steps] == [
        ("my%20rules.py", 5),
        ("my%20rules.py", 6),
    ]
    assert (
        unknown["ruleId"] == "unknown"
        and error["locations"][0]["physicalLocation"]["region"]["startLine"] == 14
    )


@pytest.mark.skipif("VERIFAIR_SARIF_SCHEMA" not in os.environ, reason="needs the schema of SARIF 2.1.0")
def test_sarif_is_valid(sarif):
    jsonschema.validate(sarif, json.loads(Path(os.environ["VERIFAIR_SARIF_SCHEMA"]).read_text("utf-8")))


def test_sarif_has_what_github_requires(sarif):
    (run,) = sarif["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert "errata01" in sarif["$schema"]
    assert all(rule[key]["text"] for rule in rules for key in ("shortDescription", "fullDescription", "help"))
    for result in run["results"]:
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        region = result["locations"][0]["physicalLocation"]["region"]
        assert region.keys() == {"startLine", "startColumn", "endLine", "endColumn"}
    assert len({result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]}) == 3
    assert "person A" in run["results"][0]["message"]["text"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "arguments", "status", "place"),
    [
        (CHECKS["violated"], [], 1, "my%20rules.py"),
        ('target = "gone.py"', [], 2, "pyproject.toml"),
        ("timout = 3", [], 2, "pyproject.toml"),
        ("", ["gone.py", "--secret=sex"], 2, "pyproject.toml"),
        ("", ["../../../outside.py", "--secret=sex"], 1, "pyproject.toml"),
    ],
)
def test_each_place_is_a_file_of_the_repository(write, config, arguments, status, place):
    write("gitdir: elsewhere", "repository/.git")
    write("def outside(sex: bool): return sex", "outside.py")
    write(RULES, "repository/services/credit/my rules.py")
    write(
        f'[[tool.verifair.checks]]\nsecret = "sex"\n{config}\n', "repository/services/credit/pyproject.toml"
    )
    done = command("check", *arguments, "--format=sarif", cwd="repository/services/credit")
    assert done.returncode == status
    assert set(re.findall(r'"uri": "(.*)"', done.stdout)) == {f"services/credit/{place}"}


@pytest.mark.slow
def test_a_check_that_must_be_stopped_does_not_stop_the_others(project, write):
    slow = "bool(re.match(r'^(\\w+\\s?)+$', 'one two three four ' * 9 + ('!' if sex else '')))"
    write(f"import re\ndef slow(sex: bool):\n    return {slow}", "slow.py")
    project('target = "slow.py"\ntimeout = 0.5', "proved")
    suite = ElementTree.fromstring(command("check", "--format", "junit").stdout)[0]
    assert [case[0].get("type") for case in suite] == ["unknown", None]


@pytest.mark.parametrize("page", [".pre-commit-hooks.yaml", "docs/guide/ci.md"])
def test_the_hook_and_the_recipe_fail_on_a_violation(project, page):
    project("violated")
    (line,) = re.findall(r"(?:entry|run): verifair ([^>\n]*)", (ROOT / page).read_text("utf-8"))
    assert command(*shlex.split(line)).returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_plugin_sums_up_and_writes_the_report(pytester, workers):
    pytester.makefile(
        ".csv", rows="sex,score\n" + "".join(f"{'FM'[n % 2]},{40_013 + 377 * n}\n" for n in range(99))
    )
    pytester.makepyfile("""
        def fair(sex: bool, score: bool): return score
        def unfair(sex: str, score: int): return score > (60_000 if sex == "F" else 50_000)

        def test_a(fairness):
            fairness.check(fair, secret="sex")
            fairness.measure(fair, secret="sex", require="spread <= 0")
        def test_b(fairness): fairness.check(unfair, secret="sex", data="rows.csv")
        def test_c(fairness): fairness.check(fair, secret="<b>")
    """)
    result = pytester.runpytest_subprocess("-n", workers, "--fairness-report", "out/fair.html")
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(
        [
            "*= fairness =*",
            "proved    sex cannot change*test_a)",
            "holds *spread <= 0*",
            "violated *test_b)",
            "error *test_c)",
            "wrote out/fair.html",
        ],
        consecutive=True,
    )
    page = (pytester.path / "out/fair.html").read_text("utf-8")
    assert (
        "2 of 4 claims" in page
        and "They are constructed" in page
        and "<svg" in page
        and "could not be run" in page
    )


def test_the_fixture_measures_past_decisions(fairness, write):
    rows = write("sex,hired\n" + "F,1\nF,0\nM,1\nM,0\n" * 10, "rows.csv")
    result = fairness.measure(data=rows, decision="hired", secret="sex", require="parity_ratio >= 0.8")
    assert result.parity_ratio.exact == 1


@pytest.mark.slow
def test_a_warnings_filter_of_the_test_counts_and_one_of_pytest_does_not(pytester):
    pytester.makepyfile("""
        import warnings
        import numpy as np

        def rule(female: bool, income: float):
            ratio = np.float64(1) / np.float64(income) if female else 0
            return income > 50

        def test_as_pytest_set_them(fairness):
            fairness.check(rule, secret="female")

        def test_with_its_own(fairness):
            warnings.simplefilter("error", RuntimeWarning)
            fairness.check(rule, secret="female")
    """)
    result = pytester.runpytest_subprocess("-W", "error")
    result.stdout.fnmatch_lines(["proved *test_as_pytest_set_them)", "unknown *test_with_its_own)"])


def test_the_plugin_is_silent_where_it_is_not_used(pytester):
    pytester.makepyfile("def test_a(): assert 1 + 1 == 2")
    pytester.runpytest().stdout.no_fnmatch_line("*= fairness =*")


@pytest.mark.skipif("VERIFAIR_OLD_PYTEST" not in os.environ, reason="needs a Python with an old pytest")
def test_the_plugin_loads_in_an_old_pytest(write):
    write("def test_a(fairness): assert fairness.check\ndef test_b(): assert 1 == 2", "test_theirs.py")
    done = subprocess.run(
        [os.environ["VERIFAIR_OLD_PYTEST"], "-m", "pytest", "-p", "verifair.pytest_plugin"],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert "1 failed, 1 passed" in done.stdout, done.stdout + done.stderr


def test_only_runs_the_checks_that_it_names(project, capsys):
    project("violated", f'{CHECKS["proved"]}\nname = "blind"')
    assert cli.run(["check", "--only", "blind"]) == 0 and "1 of 1 checks passed" in capsys.readouterr().out
    assert cli.run(["check", "--only", "blind", "--only", "my rules.py:unfair: sex"]) == 1
    assert cli.run(["check", "--only", "blnd"]) == 2 and "`blind`" in capsys.readouterr().err
    assert cli.run(["check", "my rules.py:fair", "--secret", "sex", "--only", "blind"]) == 2


AUDIT = '[tool.verifair.audit]\ntarget = "my rules.py:fair"\nsecret = "sex"\n'


def test_an_audit_is_declared_and_its_folder_verified(project, write, monkeypatch, capsys):
    write(tables(["violated"]) + AUDIT + 'out = "signed"', "pyproject.toml")
    os.mkdir("below")
    monkeypatch.chdir("below")
    assert cli.run(["audit", "--format", "json"]) == 0
    assert Path(json.loads(capsys.readouterr().out)["report"]).samefile("../signed/report.html")
    assert cli.run(["audit", "--out", "here"]) == 0 and os.path.exists("here/evidence.json")
    monkeypatch.chdir("..")
    assert cli.run(["verify", "signed"]) == 0 and cli.run(["verify", "below"]) == 2


@pytest.mark.parametrize(
    "line", ["trust = true", "force = true", 'scheduler = "x"', "secrets = 1", "out = 3"]
)
def test_an_audit_refuses_a_key_at_its_line(project, write, capsys, line):
    write(tables(["proved"]) + AUDIT + line, "pyproject.toml")
    assert cli.run(["audit"]) == 2 and "pyproject.toml:7" in capsys.readouterr().err
