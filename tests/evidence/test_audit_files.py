"""An audit replaces only its own files, replaces them together, and leaves the working folder alone."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import verifair
from verifair.evidence.audit import run

RULES = """
    def rule(sex: bool, old: bool):
        return sex
    def other(sex: bool):
        return sex
"""


def contents(folder="audit"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def audited(write):
    verifair.audit(write(RULES), secret="sex")
    return contents()


@pytest.mark.parametrize("target", ["rule.py", "./rule.py", "rule.py:rule"])
def test_the_same_target_is_audited_again(audited, write, target):
    write(RULES.replace("return sex", "return old"))
    assert verifair.audit(target, secret="sex") and contents() != audited


@pytest.mark.parametrize(
    ("change", "target", "words"),
    [
        (lambda: None, "rule.py:other", "another target"),
        (
            lambda: Path("second.py").write_text("def rule(sex: bool): return sex"),
            "second.py",
            "another target",
        ),
        (lambda: Path("audit/report.html").write_text("my notes"), "rule.py", "not the report"),
        (lambda: Path("audit/evidence.json").write_text("[1]"), "rule.py", "not the evidence"),
        (lambda: Path("audit/evidence.json").write_text("{}"), "rule.py", "not the evidence"),
        (lambda: Path("audit/evidence.json").unlink(), "rule.py", "no evidence shows"),
    ],
)
def test_overwriting_other_files_needs_force(audited, monkeypatch, change, target, words):
    change()
    before = contents()
    with monkeypatch.context() as patch, pytest.raises(verifair.VerifairError, match=words) as caught:
        patch.setattr(run, "run_parts", lambda *given: pytest.fail("the work was started"))
        verifair.audit(target, secret="sex")
    assert caught.value.code == "would-overwrite" and contents() == before
    assert verifair.verify(verifair.audit(target, secret="sex", force=True).evidence)


def test_the_decisions_of_another_file_are_another_target(write):
    for name in ("2024.csv", "2025.csv"):
        write("sex,hired\nF,1\nM,0\n", name)
    for _ in range(2):
        verifair.audit(data="2024.csv", decision="hired", secret="sex")
    with pytest.raises(verifair.VerifairError, match="another target"):
        verifair.audit(data="2025.csv", decision="hired", secret="sex")


@pytest.mark.parametrize("error", [PermissionError(13, "Permission denied"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize("out", ["audit", "new"])
def test_if_the_second_file_cannot_be_replaced_the_first_is_put_back(audited, monkeypatch, error, out):
    def replace(draft, path, real=os.replace):
        if Path(path).name == "evidence.json":
            raise error
        real(draft, path)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises((verifair.VerifairError, KeyboardInterrupt)):
        verifair.audit("rule.py", secret="old", out=out)
    assert contents(out) == (audited if out == "audit" else {})


def audit_in_a_process(prelude):
    script = f"import os, signal, verifair\n{prelude}\nverifair.audit('rule.py', secret='old')"
    return subprocess.run([sys.executable, "-c", script]).returncode


@pytest.mark.slow
@pytest.mark.parametrize("writes_before_the_kill", [0, 1])
def test_a_killed_run_leaves_the_earlier_files_whole(audited, writes_before_the_kill):
    prelude = f"left = iter(range({writes_before_the_kill}))\n"
    assert (
        audit_in_a_process(prelude + "os.fsync = lambda file: next(left, None) is None and os._exit(9)") == 9
    )
    assert audited.items() <= contents().items()


@pytest.mark.skipif(sys.platform == "win32", reason="has no SIGTERM")
def test_sigterm_waits_until_both_are_replaced(audited):
    prelude = (
        "os.replace = lambda *paths, real=os.replace: (real(*paths), os.kill(os.getpid(), signal.SIGTERM))"
    )
    assert audit_in_a_process(prelude) == -signal.SIGTERM
    assert contents().keys() == audited.keys() and verifair.verify("audit/evidence.json")
    assert json.loads(contents()["evidence.json"])["settings"]["secret"] == ["old"]


@pytest.fixture
def project(write, tmp_path, monkeypatch):
    """A rule that imports from its project's root. Nothing may change the working folder."""
    write("CUTOFF = 5\ndef passes(sex, score):\n    return score > CUTOFF + sex", "project/common.py")
    source = "from common import passes\ndef rule(sex: bool, score: int):\n    return passes(sex, score)"
    for name in ("project/rules/rule.py", "project/beside.py"):
        write(source, name)
    write("sex,score\n" + "".join(f"{n % 2},{n // 2}\n" for n in range(20)), "project/rows.csv")
    write("raise SystemExit", "away/common.py")

    def enter(folder):
        monkeypatch.chdir(tmp_path / folder)

    return enter


def without_chdir(function, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "chdir", lambda folder: pytest.fail("the working folder was changed"))
        return function(*arguments, **options)


def test_evidence_is_verified_from_a_folder_with_other_modules(project):
    project("project")
    verifair.audit("rules/rule.py", secret="sex")
    project("away")
    assert (result := without_chdir(verifair.verify, "../project/audit/evidence.json")), result
    assert result.file == "../project/audit/evidence.json"


@pytest.mark.slow
def test_a_target_outside_the_working_folder_is_named_from_its_own(project, tmp_path):
    project("away")
    os.symlink(tmp_path / "project", tmp_path / "link")
    result = without_chdir(verifair.audit, "../link/beside.py", secret="sex", data="../project/rows.csv")
    written = b"".join(contents().values()).decode()
    assert str(tmp_path) not in written and "of the people in rows.csv" in result.finding
    assert [entry["path"] for entry in json.loads(Path(result.evidence).read_text())["files"]] == [
        "beside.py",
        "common.py",
        "rows.csv",
    ]
    assert (again := verifair.verify(result.evidence)) and not again.unchecked, again


def test_an_object_is_verified_beside_files_that_lie_elsewhere(project):
    project("away")
    frame = pd.read_csv("../project/rows.csv")
    evidence = verifair.audit("../project/beside.py", secret="sex", data=frame).evidence
    assert (result := without_chdir(verifair.verify, evidence, data=frame)), result
