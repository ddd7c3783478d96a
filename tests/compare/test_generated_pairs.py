"""On generated pairs of programs, every verdict and every count agrees with running everybody in CPython."""

import pytest

from generated import decision, program
from kinds import endings
from kinds.comparisons import two_programs


@pytest.mark.slow
@pytest.mark.parametrize(("generate", "count"), [(decision, 60), (program, 40)])
def test_verdicts_and_counts(solver, generate, count):
    tally = endings(two_programs, range(count), solver, generate=generate)
    assert min(tally["proved"], tally["violated"]) > tally["unknown"] + tally["unknown (no counts)"]
    assert sum(number for ending, number in tally.items() if "(" not in ending) > count / 4
