"""A few fixed seeds of each kind of generated case that no other test runs."""

import pytest

from kinds import endings
from kinds.table import KINDS
from support import slow_except

BOTH_VERDICTS = {"proved", "violated"}
# The seeds, and the endings that they must include, so that no answer is right by default.
RUNS = {
    "rules": (range(20), BOTH_VERDICTS),
    "frames": (range(40), BOTH_VERDICTS),
    "scripts": (range(60), BOTH_VERDICTS),
    "model-scripts": (range(15), BOTH_VERDICTS),
    "models": (range(10), BOTH_VERDICTS),
    "composed": (range(0, 30, 2), BOTH_VERDICTS),
    "pipelines": (range(10), BOTH_VERDICTS),
    "onnx": (range(10), BOTH_VERDICTS),
    "networks": (range(10), BOTH_VERDICTS),
    "adapters": (range(6), {"violated", "exact"}),
    "rule-figures": (range(20), {"exact"}),
    "network-figures": (range(10), {"enclosed"}),
    "compare-rules": (range(20), BOTH_VERDICTS),
    "compare-models": (range(10), BOTH_VERDICTS),
    "repair-models": (range(2), {"repaired"}),
    "network-shares": (range(100), {"enclosed"}),
    "network-certificates": (range(500, 560), {"true and accepted", "false and rejected"}),
    "tree-certificates": (range(1000, 1060), {"true and accepted", "false and rejected"}),
    "interval-certificates": (range(100), {"enclosed"}),
    "counts": (range(20), {"exact", "enclosed"}),
}


@pytest.mark.parametrize("name", slow_except(RUNS, "rules"))
def test_the_answers_agree_with_the_oracle(solver, name):
    seeds, expected = RUNS[name]
    assert expected <= set(endings(KINDS[name].function, seeds, solver))


@pytest.mark.slow
def test_the_table_names_functions_that_exist():
    assert all(callable(kind.function) for kind in KINDS.values())
