"""Generated rules on rows of real frames, held against the calls that their owners make."""

import os
import random
from collections import Counter

import pytest

import verifair
from generated_rows import case, is_unfair
from support import CAMPAIGN, check_on, in_cpython, on_disk


def ending(solver, seed):
    """The verdict on one generated rule, once it has been held against the owner's calls."""
    style, source, frame = case(seed)
    unfair = is_unfair(style, in_cpython(source), frame)
    with on_disk(source) as path:
        try:
            result = check_on(solver, path, secret="sex", data=None if seed % 3 else frame, timeout=3)
        except verifair.VerifairError as error:
            return unfair, error.code
    assert not (unfair and result.verdict == "proved"), (seed, source, result)
    assert not result.reason or result.reason.code != "replay-disagrees", (seed, source, result)
    return unfair, result.verdict


@pytest.mark.slow
def test_no_rule_is_proved_that_is_unfair_as_its_owner_calls_it(solver):
    start = random.randrange(10**9) if "VERIFAIR_CAMPAIGN" in os.environ else 0
    tally = Counter(ending(solver, seed) for seed in range(start, start + int(200 * CAMPAIGN)))
    print(dict(tally))
    unfair = sum(count for (truth, _), count in tally.items() if truth)
    fair = tally.total() - unfair
    assert tally[True, "violated"] > 0.9 * unfair > 0
    assert tally[False, "proved"] > 0.6 * fair > 0
