"""One field of an options class gives the flag, the keyword and the key."""

import dataclasses
import inspect
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import verifair
from verifair.cli.commands import root
from verifair.options.commands import AuditOptions, CheckOptions
from verifair.options.concerns import FigureOptions, RoleOptions
from verifair.options.request import Request

NEW_FIELD = '    max_gap: Plain[int] = option(kinds.INTEGER, "N", "A new option.", default=7)\n'
PROJECT = """
    [[tool.verifair.checks]]
    target = "rule.py"
    max-gap = 3
"""
PROBE = """
import inspect, pathlib, verifair
from verifair import api, cli
from verifair.batch.project import read_project
from verifair.cli import running
from verifair.evidence.inputs import STORED_OPTIONS

assert pathlib.Path.cwd() in pathlib.Path(verifair.__file__).parents
cli.run(["check", "--help"])
running.answer = lambda analysis, options, format: print("flag", options.max_gap)
cli.run(["check", "rule.py", "--max-gap", "1"])
api.run_check = lambda options: print("keyword", options.max_gap)
verifair.check("rule.py", secret="sex", max_gap=2)
print("key", read_project({})[1][0].options.max_gap)
print(inspect.signature(verifair.audit).parameters["max_gap"], "max_gap" in STORED_OPTIONS)
"""


def test_a_new_field_is_a_flag_a_keyword_and_a_key(write):
    write(PROJECT, "pyproject.toml")
    shutil.copytree(Path(verifair.__file__).parent, "verifair")
    concerns, neighbor = Path("verifair/options/concerns.py"), "    never_worse: "
    concerns.write_text(concerns.read_text("utf-8").replace(neighbor, NEW_FIELD + neighbor), "utf-8")
    done = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--max-gap N A new option. [default: 7]" in " ".join(done.stdout.split())
    assert done.stdout.splitlines()[-4:] == ["flag 1", "keyword 2", "key 3", "max_gap: int = 7 True"]


def test_options_are_frozen_and_every_copy_is_checked():
    options = pickle.loads(pickle.dumps(CheckOptions("rule.py", secret="sex", domain="age=18..70")))
    assert (options.secret, options.domain) == (("sex",), {"age": "18..70"})
    with pytest.raises(dataclasses.FrozenInstanceError):
        options.seed = 1
    with pytest.raises(verifair.VerifairError, match="--timeout must be above 0"):
        dataclasses.replace(options, timeout=0)


def test_a_copy_strips_no_name_twice():
    options = AuditOptions("rule.py", secret="` sex `")
    assert Request.of(dataclasses.replace(options, seed=1)).with_outcome("result").secrets == (" sex ",)


def test_part_returns_the_options_of_one_group():
    options = CheckOptions("rule.py", secret="sex", seed=3)
    assert vars(options.part(RoleOptions)) == {"secret": ("sex",), "one_hot": {}, "outcome": None}
    assert options.part(FigureOptions).require == ()


@pytest.mark.parametrize("keywords", [{}, {"secret": "sex", "require": "spread == 0"}])
def test_a_missing_or_unknown_keyword_is_a_type_error(keywords):
    with pytest.raises(TypeError, match=r"'secret'|'require'"):
        verifair.check("rule.py", **keywords)


def test_a_public_function_keeps_its_name_and_types():
    signature = inspect.signature(verifair.measure)
    assert verifair.measure.__name__ == "measure" and signature.return_annotation is verifair.MeasureResult
    assert signature.parameters["frequency"].annotation == str | int | None


@pytest.mark.parametrize("name", ["compare", "proxies", "repair"])
def test_a_function_lists_the_keywords_that_its_command_has(name):
    flags = {parameter.name for parameter in root.commands[name].params} - {"format"}
    assert set(inspect.signature(getattr(verifair, name)).parameters) == flags


def test_a_refused_keyword_says_what_to_do_instead():
    with pytest.raises(verifair.VerifairError, match="--never-worse does not apply to compare") as caught:
        verifair.compare("old.py", "new.py", never_worse="age >= 62")
    assert "--nobody-loses" in caught.value.hint
