"""Certificates for networks: true ones are accepted, and each that brute force shows false is rejected."""

import functools
import json
import math

import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

from kinds import endings
from kinds.network_certificates import KINDS, certified, is_true, mutate, proved
from model_goals import is_accepted_by, tampered
from support import slow_except
from trained import imputed, people, targets
from verifair.certificates.claims import Refuted
from verifair.certificates.networks import check

is_accepted = functools.partial(is_accepted_by, check)


def assert_false_mutants_are_rejected(claim, argument, count):
    assert is_true(claim, argument)
    changes = {"original": (claim, argument), "mutate": mutate, "is_true": is_true, "check": check}
    assert endings(tampered, range(count), **changes)["false and rejected"] >= count // 20


@pytest.mark.parametrize("kind", slow_except(KINDS, "deep", "arithmetic"))
def test_false_mutants_are_rejected(solver, kind):
    hidden, options = KINDS[kind]
    claim, argument = proved(solver, 0, hidden, **options)
    assert bool(argument["open"]) == (kind in ("assumption", "arithmetic"))
    assert_false_mutants_are_rejected(claim, argument, 60)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_pipeline_with_categories_and_scalers(solver):
    rows, merit = people("text")
    model = imputed(MLPClassifier([6], max_iter=60, learning_rate_init=0.02, random_state=0))
    model.fit(rows, targets(merit, "binary"))
    model[-1].coefs_[0][0] *= 1e-4  # the weights of sex
    pairs = certified(solver, model, data=pd.DataFrame(rows))
    assert pairs and all(claim["cells"] for claim, _ in pairs)
    assert_false_mutants_are_rejected(*max(pairs, key=lambda pair: len(pair[1]["cuts"])), 100)


def one_input(layers, needed, box=(0.0, 1.0, False), cuts="", **changes):
    """Return the claim that a network of one input stays below a number, with an argument for it."""
    claim = {
        "box": [list(box)],
        "cells": [],
        "networks": json.dumps([{"features": [[0, 1.0, 0.0, 0.0, None]], "layers": layers}]),
        "calls": [{"network": 0, "arguments": [["input", 0, None]], "weights": [[1.0]]}],
        "needed": [needed],
    }
    argument = {"sums": [[1]], "cuts": cuts, "open": []}
    return tuple({key: changes.get(key, value) for key, value in part.items()} for part in (claim, argument))


SAME = [[[[1.0]], [0.0]]]
SPIKE = [[[[1.0, 1.0, 1.0]], [0.0, -0.5, -1.0]], [[[2.0], [-4.0], [2.0]], [0.0]]]  # 1 at a half, 0 at 0 and 1
ABSORBED = [[[[1.0, 0.0, 0.0]], [0.0, 1e17, 1e17]], [[[1.0], [1.0], [-1.0]], [1.0]]]  # x + 1, if exact
FALSE = {
    "the bound is reached": one_input(SAME, 1.0),
    "rounding hides a term": one_input(ABSORBED, 1.5),
    "a real cut as a whole one": one_input(SPIKE, 0.5, cuts="0 0 0"),
    "a cut at the end": one_input(SAME, 0.5, cuts="0 0 1"),
    "a cut that is no number": one_input(SAME, 0.5, cuts="0 0 nan"),
    "a box that is its own half": one_input(SAME, 0.9, cuts="0 0 0.5 2 0 0.7 2 0 0.8"),
    "a negative sum": one_input(SAME, -1.0, sums=[[-1]]),
    "an empty sum": one_input(SAME, 0.5, sums=[[0]]),
    "no sums": one_input(SAME, 0.5, sums=[]),
    "a need that is no number": one_input(SAME, math.nan),
    "an infinite box": one_input(SAME, 2.0, box=(0.0, math.inf, False)),
    "an overflow": one_input([[[[-1e300]], [0.0]], [[[-1e300]], [0.0]]], 0.0),
    "cells that miss the box": one_input(SAME, 0.5, cells=[[0, [5.0]]]),
    "an open box that is too small": one_input(
        SAME, 0.5, open=[{"box": 0, "lo": [0], "hi": [0.9], "scores": {}}]
    ),
    "an open box with no ends": one_input(SAME, 0.5, open=[{"box": 0, "lo": [], "hi": [], "scores": {}}]),
    "further ends on the scores": one_input(
        SAME, 0.5, open=[{"box": 0, "lo": [0], "hi": [1], "scores": {"0": [-9, 9, 0, 0]}}]
    ),
}


@pytest.mark.parametrize("name", FALSE)
def test_a_false_certificate_is_refuted(name):
    with pytest.raises(Refuted):
        check(*FALSE[name], lambda: None)


def test_true_certificates_beside_those():
    assert is_accepted(*one_input(SAME, 1.000001))
    assert is_accepted(*one_input(SPIKE, 0.5, box=(0.0, 1.0, True), cuts="0 0 0"))


@pytest.mark.parametrize(
    ("box", "slope", "weight", "bias", "needed"),
    [
        ([0, 1e308, False], 1e-300, 1e-30, 0, 1e-23),  # the folded weight underflows to 0
        ([1e-305, 2e-305, False], 1e200, -1e110, 1e6, 1),  # it overflows
    ],
)
def test_a_false_claim_at_the_ends_of_the_doubles_is_refuted(box, slope, weight, bias, needed):
    assert slope * box[1] * weight + bias > needed
    network = {"features": [[0, slope, 0, 0, None]], "layers": [[[[weight]], [bias]]]}
    call = {"network": 0, "arguments": [["input", 0, None]], "weights": [[1]]}
    claim = {
        "box": [box],
        "cells": [],
        "networks": json.dumps([network]),
        "calls": [call],
        "needed": [needed],
    }
    with pytest.raises(Refuted):
        check(claim, {"sums": [[1]], "cuts": "", "open": []}, lambda: None)
