"""Branch and bound on networks, held to the real `predict` on every input."""

import pytest

from kinds import endings
from kinds.networks import leave_to_bounds, paired_bounds, question
from relu_models import network
from support import check_on, slow_except
from verifair.solve.networks.refutation import METHOD


@pytest.fixture
def only_bounds(monkeypatch):
    leave_to_bounds(monkeypatch)


@pytest.mark.usefixtures("only_bounds")
@pytest.mark.parametrize("seed", slow_except(range(60), *range(10, 15)))
def test_the_verdict_is_that_of_brute_force(solver, seed):
    model, options, is_violated = question(seed)
    result = check_on(solver, model, {"arithmetic"}, **options)
    assert result.verdict == ("violated" if is_violated else "proved")
    assert result.method == ("branch and bound" if is_violated else METHOD)


@pytest.mark.usefixtures("only_bounds")
def test_a_tie_that_rounding_decides_is_no_proof(solver):
    """At `x == 1`, one copy's exact score is 0 and the other's is too close to it to tell."""
    model = network(["sex", "x"], [([[-1e-17], [1.0]], [-1.0])])
    result = check_on(solver, model, {"arithmetic"}, secret="sex", domain={"sex": "0..1", "x": "0..5"})
    assert result.verdict == "unknown"


def test_paired_bounds_are_above_the_exact_sums():
    assert endings(paired_bounds, range(20), boxes=50) == {"enclosed": 20}
