"""Every command in the examples' docstrings and in the docs gives the result that they describe."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import verifair
from support import ROOT, command
from verifair.ir.program.inputs import DomainSource
from verifair.runtime.codes import AssumptionCode, CaveatCode, ReasonCode
from verifair.runtime.errors import Code

STATUSES = {
    "benefit.py": [1],
    "city.py": [0, 1, 0, 1],
    "credit_score.py": [1, 0],
    "hire.py": [0, 1],
    "insurance.py": [1, 0],
    "model.fr": [1],
    "loan.py": [1, 0],
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SCRIPTS = [
    pytest.param(script, id=page.name)
    for page in PAGES
    for script in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S)
    if re.search("^verifair ", script, re.M)
]
SNIPPETS = [
    pytest.param(snippet, id=page.name)
    for page in PAGES
    for snippet in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
]
TRANSCRIPTS = [
    pytest.param(line, shown, id=f"{page.name}: {line}")
    for page in PAGES
    if page.name != "tutorial.md"
    for line, shown in re.findall(r"^\$ (verifair .*)\n((?:(?!\$ |```).*\n)*)", page.read_text("utf-8"), re.M)
]


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("[!tw_]*.*")), ids=lambda path: path.name)
def test_example(path):
    lines = re.findall(r"^[#\s]*verifair (.*)$", path.read_text("utf-8"), re.M)
    assert [command(*shlex.split(line), cwd=path.parent).returncode for line in lines] == STATUSES[path.name]


@pytest.mark.skipif("VERIFAIR_DATA" not in os.environ, reason="needs the official XML file")
def test_the_wage_tax():
    specification = Path(os.environ["VERIFAIR_DATA"], "Lohnsteuer2023.xml")
    done = subprocess.run(
        [sys.executable, ROOT / "examples/wage_tax.py", specification], capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stdout.startswith("proved: religion against 14 outputs"), done


def test_the_example_test():
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "examples"], cwd=ROOT, capture_output=True, text=True
    )
    assert "2 passed" in done.stdout


@pytest.mark.parametrize(("line", "shown"), TRANSCRIPTS)
def test_the_docs_show_real_output(line, shown):
    assert_shows(command(*shlex.split(line)[1:], cwd=ROOT), shown)


@pytest.mark.skipif("VERIFAIR_DATA" not in os.environ, reason="needs the COMPAS data")
def test_the_tutorial(tmp_path):
    shutil.copy(ROOT / "examples/compas/train.py", tmp_path)
    shutil.copy(Path(os.environ["VERIFAIR_DATA"], "compas.csv"), tmp_path)
    steps = re.findall(
        r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", (ROOT / "docs/guide/tutorial.md").read_text("utf-8"), re.M
    )
    assert len(steps) == 7
    for line, shown in steps:
        assert_shows(in_shell(line, tmp_path), shown)


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_commands_in_the_docs_run(script, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for line in script.splitlines():
        done = in_shell(line, tmp_path)
        assert done.returncode == ("audit examples" in line) and not done.stderr, done


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_the_python_in_the_docs_runs(snippet, tmp_path):
    """A function is part of an example or can be checked, and anything else runs beside the examples."""
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    is_test = "def test_" in snippet
    if snippet.startswith("def ") and not is_test:
        if not any(snippet in path.read_text("utf-8") for path in folder.rglob("*.py")):
            (folder / "snippet.py").write_text(f"{snippet}    return debt < 5\n")
            assert verifair.check(folder / "snippet.py", secret="gender")
        return
    (folder / "snippet.py").write_text(f"from hire import hire\nfrom loan import approve\n{snippet}")
    done = in_shell(f"python {'-m pytest' * is_test} snippet.py", folder)
    assert done.returncode == 0 and done.stdout and not done.stderr, done


def in_shell(line, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        line,
        shell=True,
        cwd=folder,
        env=os.environ | {"PATH": path, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        encoding="utf-8",
    )


def assert_shows(done, shown):
    """A line of `...` stands for any lines."""
    pattern = "".join(
        r"(.*\n)*" if row == "..." else re.escape(row) + "\n" for row in shown.strip().splitlines()
    )
    assert re.fullmatch(pattern, done.stdout + done.stderr), done.stdout + done.stderr


def test_the_api_page_names_all_that_is_public():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    assert [name for name in verifair.__all__ if not re.search(rf"\b{name}\b", page)] == []


def test_every_other_code_is_documented():
    sections = (ROOT / "docs/reference/codes.md").read_text("utf-8").split("\n## ")[1:]
    first_cells = ["".join(re.findall(r"^\| (`.*?) \|", section, re.M)) for section in sections]
    real = [*map(get_args, (AssumptionCode, CaveatCode, ReasonCode)), [each.code for each in DomainSource]]
    assert [sorted(re.findall(r"`([a-z-]+)`", cells)) for cells in first_cells] == list(map(sorted, real))


def test_every_error_code_is_documented():
    documented = re.findall(
        r"^\| `([a-z-]+)` \|", (ROOT / "docs/reference/errors.md").read_text("utf-8"), re.M
    )
    assert sorted(documented) == sorted(get_args(Code))
