"""On generated programs, rewrites and repairs agree with running every person through CPython."""

import pytest

from kinds import endings
from support import slow_except

pytest.importorskip("libcst")

from kinds.repairs import pinning, repair


@pytest.mark.parametrize("batch", slow_except(range(4), 0))
def test_pinning_every_read_treats_everybody_as_that_group(batch):
    assert endings(pinning, range(batch * 40, batch * 40 + 40)) == {"equal": 40}


@pytest.mark.parametrize("seed", slow_except(range(1000, 1016), 1000))
def test_a_repair_is_fair_and_its_counts_are_true(solver, seed):
    assert endings(repair, [seed], solver)
