"""The campaign counts each question once, goes on after a failure, and can be continued."""

import subprocess
import sys

import pytest

import campaign
from support import ROOT


def test_a_failure_is_recorded_and_the_batch_goes_on(monkeypatch):
    assert len(campaign.run_batch("conditions", range(20))["cases"]) == 20
    monkeypatch.setattr("kinds.conditions.exact_from_terms", lambda value, known: "True")
    entry = campaign.run_batch("conditions", range(20))
    assert entry["failures"] and len(entry["failures"]) + len(entry["cases"]) == 20


def test_a_question_that_was_asked_before_is_not_counted():
    tally = campaign.Tally()
    for seeds in (range(10), range(5, 15)):
        tally.add(campaign.run_batch("simplifier", seeds) | {"seeds": len(seeds)})
    assert (tally.seeds, tally.endings) == (20, {"equal": 15})


@pytest.mark.slow
def test_a_second_run_continues_the_first(tmp_path):
    def printed(*arguments):
        command = [sys.executable, ROOT / "tests/campaign.py", "--kind", "encodings", "--jobs", "1"]
        done = subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout

    log = tmp_path / "campaign.jsonl"
    entry = '{"cases": [["a", "unknown"]], "failures": [[7, "wrong"]], "seconds": 1, "seeds": 2, '
    log.write_text(entry + '"kind": "encodings", "commit": "c0ffee"}\n' + entry)  # the last line is cut off
    status, report = printed("--cases", "2")
    counted = campaign.Campaign(log, ["encodings"]).cases
    assert status == 1 and counted > 2 and f"| **All** |  | {counted} |  | 1 |" in report
    assert "--kind encodings --seed 7" in report and "c0ffee" in report
    assert printed("--cases", "2") == (status, report)
    assert printed("--seed", "7")[0] == 0
