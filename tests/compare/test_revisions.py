"""`--since` reads the old target with all that it used then, and leaves the repository alone."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import verifair

pytestmark = [
    pytest.mark.usefixtures("shared_solver"),
    pytest.mark.skipif(not shutil.which("git"), reason="needs git"),
]

RULE = "def rule(age: int):\n    return age > {}\n"
IMPORTING = "from limits import CUTOFF\n" + RULE.format("CUTOFF")
READING = (
    "import json\ndef rule(age: int):\n    with open({!r}) as file:\n        return age > json.load(file)\n"
)


def git(*words, cwd=None):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *words], check=True, capture_output=True, cwd=cwd)


@pytest.fixture
def commit(write, monkeypatch):
    """Give a function that writes files into a new repository, and commits all that is there."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # it would outlive an edit of the same second
    monkeypatch.setattr(threading, "active_count", lambda: 1)  # other tests may have left a thread behind
    git("init", "-q")

    def add(files):
        for name, content in files.items():
            write(content, name)
        git("add", "-A")
        git("commit", "-qm", "Change the rule")

    return add


def since(target="rule.py", *new, revision="HEAD", **options):
    """Return the least age whose outcome has changed, or None if nobody's has."""
    result = verifair.compare(target, *new, since=revision, domain="age=0..99", **options)
    assert result.verdict in ("proved", "violated"), result
    return result.witness and result.witness.input["age"]


def error_of(*targets, **options):
    with pytest.raises(verifair.VerifairError) as caught:
        since(*targets, **options)
    return caught.value


@pytest.mark.parametrize("trust", [False, True])
def test_a_change_in_an_imported_module_is_seen(commit, write, trust):
    commit({"rule.py": IMPORTING, "limits.py": "CUTOFF = 17"})
    assert since(trust=trust) is None
    write("CUTOFF = 18", "limits.py")
    assert since(trust=trust) == 18


def test_a_change_in_a_file_that_each_call_reads_is_seen(commit, write):
    commit({"rule.py": READING.format("cutoff.json"), "cutoff.json": "17"})
    write("18", "cutoff.json")
    assert since() == 18


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "target"),
    [("app", "rule.py"), (".", "app/rule.py:rule"), ("docs", "../app/rule.py"), ("app", "rule:rule")],
)
def test_from_any_folder(commit, write, monkeypatch, folder, target):
    commit({"app/rule.py": IMPORTING, "app/limits.py": "CUTOFF = 17"})
    write("CUTOFF = 18", "app/limits.py"), write("", "docs/new.md")
    absolute, outside = os.path.abspath("app/rule.py"), Path.cwd().parent
    monkeypatch.chdir(folder)
    assert since(target) == since(absolute) == 18
    monkeypatch.chdir(outside)
    assert since(absolute) == 18


@pytest.mark.slow
@pytest.mark.parametrize("trust", [False, True])
def test_a_package_on_the_path_is_the_revisions_even_if_it_is_imported(commit, write, monkeypatch, trust):
    commit({"rule.py": IMPORTING, "lib/limits/__init__.py": "CUTOFF = 17"})
    write("CUTOFF = 18", "lib/limits/__init__.py")
    monkeypatch.syspath_prepend(os.path.abspath("lib"))
    todays, before = __import__("limits"), (os.getcwd(), list(sys.path))
    assert since(trust=trust) == 18
    assert sys.modules["limits"] is todays and (os.getcwd(), sys.path) == before


@pytest.mark.slow
def test_reading_todays_file_is_an_error(commit, write):
    commit({"rule.py": READING.format(os.path.abspath("cutoff.json")), "cutoff.json": "17"})
    assert since(trust=True) is None
    write("18", "cutoff.json")
    assert "today's cutoff.json" in error_of(trust=True).message


@pytest.mark.slow
@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_link_leads_to_the_file_as_it_was(commit, write, is_absolute):
    Path("limits.py").symlink_to(os.path.abspath("shared/a.py") if is_absolute else "shared/a.py")
    commit({"rule.py": IMPORTING, "shared/a.py": "CUTOFF = 17"})
    write("CUTOFF = 18", "shared/a.py")
    assert since() == 18


@pytest.mark.slow
def test_a_link_to_a_folder_leads_where_it_did(commit, tmp_path, tmp_path_factory):
    Path("current").symlink_to("v1")
    commit({"v1/rule.py": RULE.format(17), "v2/rule.py": RULE.format(18)})
    os.remove("current")
    Path("current").symlink_to("v2")
    assert since("current/rule.py") == 18
    (entrance := tmp_path_factory.mktemp("outside") / "project").symlink_to(tmp_path)
    assert since(entrance / "v2/rule.py") is None
    assert since(entrance / "current/rule.py") == 18


@pytest.mark.slow
def test_a_target_outside_the_repository_has_no_earlier_state(commit, tmp_path_factory):
    (outside := tmp_path_factory.mktemp("outside") / "real.py").write_text(RULE.format(17))
    Path("rule.py").symlink_to(outside)
    commit({})
    assert error_of().code == "bad-revision"


@pytest.mark.slow
def test_a_renamed_file_is_followed_and_a_new_one_is_an_error(commit, write):
    commit({"first.py": "# The rule for adults.\n" * 5 + RULE.format(17)})
    write("# The rule for adults.\n" * 5 + RULE.format(18), "second.py")
    os.remove("first.py")
    assert "there was no second.py at HEAD" in error_of("second.py").message
    assert since("first.py", "second.py") == 18
    git("add", "-A")
    assert since("second.py") == 18


@pytest.mark.slow
def test_a_submodule_is_read_as_it_stood(commit, write):
    write("CUTOFF = 17", "limits/__init__.py")
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Add the cutoff"]):
        git(*words, cwd="limits")
    commit({"rule.py": IMPORTING})
    write("CUTOFF = 18", "limits/__init__.py")
    assert since() == 18


@pytest.mark.slow
def test_a_file_in_lfs_is_taken_from_the_clone(commit, write):
    digest = hashlib.sha256(b"17").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 2\n"
    commit({"rule.py": READING.format("cutoff.json"), "cutoff.json": pointer})
    write("17", "cutoff.json")
    assert since() is None
    write("18", "cutoff.json")
    assert "git lfs fetch" in error_of().hint
    write("17", f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}")
    assert since() == 18


@pytest.mark.slow
def test_nothing_of_the_repository_runs_or_changes(commit, write, tmp_path):
    commit({"first.py": RULE.format(17), ".gitattributes": "*.py filter=noted diff=noted export-subst\n"})
    git("mv", "first.py", "rule.py")
    write(RULE.format(18))
    noting = f"touch {tmp_path / 'ran'}; cat"
    for key in ("filter.noted.smudge", "filter.noted.clean", "diff.noted.textconv", "core.fsmonitor"):
        git("config", key, noting)
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        os.chmod(write(f"#!/bin/sh\n{noting}", f".git/hooks/{hook}"), 0o755)

    def state():
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in tmp_path.rglob("*")
        }

    before = state()
    assert since() == 18
    assert state() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "revision", ["nowhere", "HEAD~5", "--output=x", "", "HEAD:rule.py", "HEAD..HEAD", "^HEAD"]
)
def test_an_unknown_revision(commit, revision):
    commit({"rule.py": RULE.format(17)})
    assert error_of(revision=revision).code == "bad-revision"


@pytest.mark.slow
def test_without_a_repository(write, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert error_of(write(RULE.format(17))).code == "bad-revision"


@pytest.mark.slow
def test_a_fault_of_the_old_file_names_the_revision(commit, write):
    commit({"rule.py": "def rule(:"})
    write(RULE.format(17))
    error = error_of()
    assert (error.code, error.file) == ("syntax-error", "rule.py") and error.message.startswith("at HEAD: ")


@pytest.mark.slow
def test_a_model_behind_an_unchanged_rule(commit, write):
    xgboost = pytest.importorskip("xgboost")

    def train(cutoff):
        ages = [[age] for age in range(100)] * 9
        xgboost.XGBClassifier(n_estimators=5).fit(ages, [age > cutoff for (age,) in ages]).save_model(
            "m.json"
        )

    train(17)
    source = "import xgboost\nMODEL = xgboost.XGBClassifier()\nMODEL.load_model('m.json')\n"
    commit({"rule.py": source + "def rule(age: int):\n    return bool(MODEL.predict([[age]])[0])\n"})
    assert since() is None
    train(18)
    assert since() == 18
    write(
        "[[tool.verifair.checks]]\ntarget = 'm.json'\nsince = 'HEAD'\ndomain = 'x0=0..99'", "pyproject.toml"
    )
    done = subprocess.run(
        [sys.executable, "-m", "verifair", "check", "--format", "json"], capture_output=True
    )
    assert json.loads(done.stdout)["results"][0]["changed"]["exact"] == "1/100"


@pytest.mark.slow
def test_other_threads_never_see_another_current_folder(commit, write, monkeypatch):
    source = "import enum\nclass Job(enum.Enum):\n    A = 1\nclass No(Exception): pass\n"
    source += "def rule(job: Job, age: int):\n"
    commit({"rule.py": source + "    return age > 17"})
    write(source + "    if age == 5: raise No\n    return age > 17")
    monkeypatch.setattr(threading, "active_count", lambda: 2)
    with monkeypatch.context() as patch:
        patch.setattr(os, "chdir", None)
        person = verifair.compare("rule.py", since="HEAD", domain="age=0..99").witness
    assert person.input == {"job": "A", "age": 5} and person.outcomes[1].raised.__name__ == "No"


@pytest.mark.slow
@pytest.mark.parametrize("is_module", [False, True])
def test_a_black_box_may_not_read_a_changed_file_of_today(commit, write, is_module):
    name, text = ("lib/limits.py", "CUTOFF = {}") if is_module else ("cutoff.json", "{}")
    importing = f"import sys\nsys.path.insert(0, {os.path.abspath('lib')!r})\n{IMPORTING}"
    commit(
        {"rule.py": importing if is_module else READING.format(os.path.abspath(name)), name: text.format(17)}
    )
    options = {"black_box": True, "trust": True, "require": "changed <= 0.01"}
    assert verifair.compare("rule.py", since="HEAD", domain="age=0..99", **options)
    write(text.format(20), name)
    assert f"would read today's {name}" in error_of(**options).message


GUARDED = (
    "import json\ntry:\n    CUTOFF = json.load(open('{root}/c.json'))\nexcept OSError:\n    CUTOFF = 5\n"
)
GUARDED += RULE.format("CUTOFF")
LOOKING = "import os\nCUTOFF = 7 if os.path.exists('{root}/flag') else 5\n" + RULE.format("CUTOFF")
# The files at the commit, those that have changed since (None if deleted), and a folder on the path.
HISTORIES = {
    "a package in place of a module": (
        {"limits.py": "CUTOFF = 5"},
        {"limits/__init__.py": "CUTOFF = 7"},
        ".",
    ),
    "no change": ({"lib/limits.py": "CUTOFF = 5"}, {"lib/limits.py": "CUTOFF = 2 + 3"}, "lib"),
    "a vendored package": (
        {"site-packages/limits.py": "CUTOFF = 5"},
        {"site-packages/limits.py": "CUTOFF = 7"},
        "site-packages",
    ),
    "a folder called verifair": (
        {"lib/limits.py": "CUTOFF = 5", "lib/verifair/notes.txt": ""},
        {"lib/limits.py": "CUTOFF = 7"},
        "lib",
    ),
    "an ignored export": (
        {"limits.py": "CUTOFF = 5", ".gitattributes": "limits.py export-ignore"},
        {"limits.py": "CUTOFF = 8"},
        ".",
    ),
    "a file that is sought at an absolute path": ({"rule.py": LOOKING, "flag": ""}, {"flag": None}, "."),
    "a deleted file at an absolute path": ({"rule.py": GUARDED, "c.json": "7"}, {"c.json": None}, "."),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HISTORIES)
def test_the_count_is_that_of_running_each_state_in_its_own_process(commit, write, monkeypatch, name):
    before, after, folder = HISTORIES[name]

    def outcomes():
        code = f"import sys; sys.path.append({folder!r}); import rule; print(*map(rule.rule, range(10)))"
        return subprocess.run([sys.executable, "-Bc", code], capture_output=True, check=True).stdout.split()

    commit(
        {
            path: text.replace("{root}", os.getcwd())
            for path, text in ({"rule.py": IMPORTING} | before).items()
        }
    )
    old = outcomes()
    for path, text in after.items():
        os.remove(path) if text is None else write(text, path)
    changed = sum(one != other for one, other in zip(old, outcomes(), strict=True))
    monkeypatch.syspath_prepend(os.path.abspath(folder))
    for options in ({}, {"trust": True}, {"trust": True, "black_box": True}):
        try:
            result = verifair.compare(
                "rule.py", since="HEAD", domain="age=0..9", require="changed <= 0", **options
            )
        except verifair.VerifairError as error:
            assert "vendored" in name or "absolute" in name, error
        else:
            is_undecided = result.verdict == "unknown" and "absolute" in name
            assert is_undecided or (result.changed.exact * 10, bool(result)) == (changed, not changed)
