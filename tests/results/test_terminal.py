"""The command wraps its messages on a terminal."""

import contextlib
import os
import re
import subprocess
import sys

import pytest

RULE = """
def approve(is_female: bool, income: int, age: int) -> bool:
    cutoff_for_this_applicant = 45_000 + 100 * age - 3 * age if is_female else 40_000 + age
    return income > cutoff_for_this_applicant
"""


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="it needs a pseudo-terminal")
@pytest.mark.parametrize("columns", [60, 80])
@pytest.mark.parametrize("options", [[], ["--domain", "age=1..."]])
def test_results_and_errors_fit(write, options, columns):
    screen, terminal = os.openpty()
    arguments = [sys.executable, "-m", "verifair", "check", write(RULE), "--secret", "is_female", *options]
    environment = os.environ | {"COLUMNS": str(columns), "TERM": "xterm"}
    shown = b""
    with subprocess.Popen(arguments, stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        with contextlib.suppress(OSError):  # Linux reports the end as an error
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    lines = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode()).splitlines()
    assert any(line.startswith("help: ") for line in lines)
    assert max(map(len, lines)) <= columns
