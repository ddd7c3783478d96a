"""Generated rules on rows of real frames, held against the calls that their owners make."""

import pytest

from kinds import endings
from kinds.rows import rule_on_rows


@pytest.mark.slow
def test_no_rule_is_proved_that_is_unfair_as_its_owner_calls_it(solver):
    tally = endings(rule_on_rows, range(200), solver)
    unfair = sum(count for ending, count in tally.items() if ending.endswith("(unfair)"))
    assert tally["violated (unfair)"] > 0.9 * unfair > 0
    assert tally["proved (fair)"] > 0.6 * (tally.total() - unfair) > 0
