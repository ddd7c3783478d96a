"""Runs the case files in this folder: small programs, each with the verdicts that it must get.

A case has a title, its files, and commands that are each followed by their expected ending:

    === A cutoff that depends on the secret
    --- rule.py
    def rule(female: bool, score: int):
        return score > 600 + female
    $ check rule.py --secret female
    violated

An ending is a verdict, `measured`, or `error`. The code of the error, or of the reason for `unknown`, may
follow it, and then a colon and some text that the output must hold: `error unknown-name: did you mean`.
"""

import json
import re
import shlex
from pathlib import Path

import pytest

from verifair import cli


def cases():
    for path in sorted(Path(__file__).parent.glob("*.txt")):
        for case in re.split(r"^=== ", path.read_text("utf-8"), flags=re.M)[1:]:
            title, _, body = case.partition("\n")
            yield pytest.param(body, id=f"{path.stem}: {title}")


def ending_of(report):
    """The verdict, and the code that goes with it."""
    if "error" in report:
        return "error", report["error"]["code"]
    return report["verdict"] or "measured", report.get("codes", {}).get("reason")


@pytest.mark.parametrize("body", list(cases()))
def test_case(body, write, capsys):
    files, *runs = re.split(r"^\$ ", body, flags=re.M)
    for file in re.split(r"^--- ", files, flags=re.M)[1:]:
        name, _, content = file.partition("\n")
        write(content.encode(), name)
    assert runs
    for run in runs:
        line, expected = run.strip().split("\n")
        ending, _, mention = expected.partition(": ")
        cli.run([*shlex.split(line), "--format", "json"])
        report = json.loads(capsys.readouterr().out)
        shown = json.dumps(report, ensure_ascii=False, indent=1)
        assert list(ending_of(report)[: len(ending.split())]) == ending.split(), f"{line}\n{shown}"
        assert mention in shown and "fault in verifair" not in shown, f"{line}\n{shown}"
