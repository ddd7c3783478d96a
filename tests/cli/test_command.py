"""The command as a process: exit statuses, streams, signals and the terminal."""

import inspect
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import click
import pytest

import verifair
from support import command
from verifair import cli
from verifair.cli.commands import root

RULE = "def rule(gender: bool, score: int):\n    return score > 600 + gender\n"
# Whether a cube is the sum of two others: no solver settles it.
HARD = """
def rule(gender: bool, a: int, b: int, c: int):
    return gender and min(a, b) > 0 and a**3 + b**3 == c**3
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.mark.parametrize(
    ("options", "status", "word"),
    [(["--assume", "score < 5"], 0, "proved"), ([], 1, "violated"), (["--timeout", "1e-9"], 3, "unknown")],
)
def test_verdicts_and_statuses(write, options, status, word):
    arguments = ["check", write(RULE), "--secret", "gender", *options]
    text, report = command(*arguments), json.loads(command(*arguments, "--format", "json").stdout)
    assert (text.returncode, text.stderr) == (status, "") and text.stdout.startswith(f"{word}: ")
    assert (report["schema"], report["command"], report["version"]) == (1, "check", verifair.__version__)
    assert report["verdict"] == word


@pytest.mark.parametrize(
    "arguments", [["rule.py"], ["rule.py", "--secert", "x"], [], ["rule.py", "--seed", "x"]]
)
def test_bad_usage_is_json_too(write, arguments):
    write(RULE)
    done = command("check", *arguments, "--format", "json")
    assert done.returncode == 2 and json.loads(done.stdout)["error"]["code"] == "bad-option"


def test_an_error_shows_its_code_and_line(write):
    done = command(
        "check", write("def rule(gender: bool):\n\treturn '界\x1b[2J' + gendr\n"), "--secret", "gender"
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.splitlines() == [
        "error[unknown-name]: `gendr` is not defined; did you mean `gender`?",
        " --> rule.py:2",
        "  |",
        "2 |     return '界\\x1b[2J' + gendr",
        "  |                          ^^^^^",
    ]


def test_a_terminal_that_lacks_a_character_gets_an_escape(write):
    path = write(RULE.replace("score", "âge"))
    done = command("check", path, "--secret", "gender", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 1 and "\\xe2ge" in done.stdout


def test_help_has_examples_and_statuses():
    text = command("check", "--help").stdout
    assert "verifair check hire.py --secret gender" in text and "3  unknown" in text
    assert command("--version").stdout == f"verifair {verifair.__version__}\n"


@pytest.mark.parametrize(
    ("flag", "hint"),
    [("--require", "`verifair measure`"), ("--out", "`verifair audit`"), ("--nil", "see")],
)
def test_an_option_of_another_command_points_to_that_command(write, capsys, flag, hint):
    assert cli.run(["check", write(RULE), "--secret", "gender", flag, "spread <= 0.1"]) == 2
    message, help_line = capsys.readouterr().err.splitlines()
    assert message.startswith("error[bad-option]") and flag in message
    assert help_line.startswith("help: ") and hint in help_line


def test_a_fault_exits_4(write, monkeypatch, capsys):
    monkeypatch.delenv("VERIFAIR_DEBUG", raising=False)
    monkeypatch.setattr("verifair.prove.check.Subject", None)
    assert cli.run(["check", write(RULE), "--secret", "gender"]) == 4
    assert capsys.readouterr().err.startswith("error[internal-fault]")


def _stat(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None


def _wait_for(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.025)
    pytest.fail("gave up waiting")


def _busy_solver(parent):
    """The solver's process, once it has used half a second. The command starts a worker, which starts it."""
    for name in filter(str.isdigit, os.listdir("/proc")):
        if (stat := _stat(name)) and int(stat[11]) > 50 and (_stat(stat[1]) or "--")[1] == str(parent.pid):
            return name
    return None


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9), (None, 3)])
def test_a_solver_is_stopped_in_mid_call(write, stop, status):
    arguments = ["check", write(HARD), "--secret", "gender", "--timeout", "300" if stop else "5"]
    with subprocess.Popen([sys.executable, "-m", "verifair", *arguments], stderr=subprocess.PIPE) as parent:
        try:
            solver = _wait_for(lambda: _busy_solver(parent))
            if stop:
                parent.send_signal(stop)
            assert parent.wait(30) == status and b"Traceback" not in parent.stderr.read()
        finally:
            parent.kill()
    assert _wait_for(lambda: (_stat(solver) or "Z")[0] == "Z")


@pytest.mark.slow
@on_linux
def test_long_work_shows_progress_on_a_terminal(write):
    screen, terminal = os.openpty()
    arguments = [
        sys.executable,
        "-m",
        "verifair",
        "check",
        write(HARD),
        "--secret",
        "gender",
        "--timeout",
        "4",
    ]
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm"}
    with subprocess.Popen(arguments, stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        while b"assuming" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert b"solving with" in shown and b"\x1b[1;33munknown" in shown


def _commands(group, path=()):
    for name, found in group.commands.items():
        yield from (
            _commands(found, (*path, name))
            if hasattr(found, "commands")
            else [(" ".join((*path, name)), found)]
        )


def test_the_help_lists_each_command_once_under_a_task():
    text = root.get_help(click.Context(root))
    tasks = text[text.index("Find unfairness:") :].splitlines()
    assert sorted(line.split()[0] for line in tasks if line.startswith("  ")) == sorted(root.commands)
    assert not any(line.endswith("...") for line in tasks)


FUNCTIONS = {
    "recourse": "find_recourse",
    "explain": "audit_explanations",
    **{f"poisoning {verb}": f"{verb}_poisoning" for verb in ("prove", "check", "simulate")},
    **{f"images {verb}": f"{verb}_images" for verb in ("train", "show")},
}
# The library takes objects that a terminal cannot give, and only the command runs a project's checks.
ON_ONE_SIDE = {
    "check": {"only", "scheduler"},
    "poisoning check": {"poison", "queries"},
    "verify": {"target", "data", "population", "alternative"},
}


@pytest.mark.parametrize(("name", "found"), list(_commands(root)))
def test_options_and_keywords_have_the_same_names_and_defaults(name, found):
    keywords = inspect.signature(getattr(verifair, FUNCTIONS.get(name, name))).parameters
    options = {option.name: option for option in found.params if option.name != "format"}
    assert options.keys() ^ keywords.keys() == ON_ONE_SIDE.get(name, set())
    for key in options.keys() & keywords.keys():
        if isinstance(default := keywords[key].default, int | float | str) and default is not False:
            assert options[key].default in (default, [default]), key
    assert f"verifair {name}" in found.epilog and "Exit status" in found.epilog
