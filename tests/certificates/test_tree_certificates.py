"""Certificates for trees: true ones are accepted, and each that brute force shows false is rejected."""

import functools
import json
import math
from pathlib import Path

import joblib
import numpy as np
import pytest

import verifair
from kinds import endings
from kinds.tree_certificates import KINDS, certified, is_true, largest_effect, mutate
from model_goals import is_accepted_by, tampered
from support import slow_except
from trained import TREES, ZOO, everybody, fitted, varies
from verifair.certificates.claims import Refuted
from verifair.certificates.trees import check

is_accepted = functools.partial(is_accepted_by, check)


@pytest.mark.parametrize("kind", slow_except(KINDS, "an amount"))
def test_false_mutants_are_rejected(solver, kind):
    name, options = KINDS[kind]
    options = options | {"domain": everybody(ZOO[name][1])[1] | options.get("domain", {})}
    if "tolerance" in options:
        options["tolerance"] = 1.01 * largest_effect(name, options["tolerance"])
    verdict, pairs = certified(solver, fitted(name), **options)
    assert verdict == "proved"
    claim, argument = max(pairs, key=lambda pair: len(pair[1]["tree"]))
    assert is_true(claim, argument)
    changes = {"original": (claim, argument), "mutate": mutate, "is_true": is_true, "check": check}
    assert endings(tampered, range(150), **changes)["false and rejected"] >= 3


@pytest.mark.parametrize("name", slow_except([name for name in TREES if "amount" not in name], "xgboost"))
def test_certificates_close_just_where_nobody_flips(solver, name):
    model, random, verdicts = fitted(name), np.random.default_rng(0), []
    while len(verdicts) < 4 or (len(set(verdicts)) < 2 and len(verdicts) < 16):
        age, debt = int(random.integers(18, 37)), int(random.integers(-3, 7))
        rows, domain = everybody(ZOO[name][1], range(age, age + 4), range(debt, debt + 3))
        verdict, pairs = certified(solver, model, domain=domain)
        assert verdict == ("violated" if varies(rows, model.predict(rows), ["sex"]).any() else "proved")
        assert all(is_true(*pair) for pair in pairs)
        verdicts.append(verdict)


@pytest.mark.slow
@pytest.mark.parametrize("outcome, letter", [("result", "x"), ("result * age", "f")])
def test_an_audit_stores_certificates_that_verify_derives_again(tmp_path, monkeypatch, outcome, letter):
    monkeypatch.chdir(tmp_path)
    joblib.dump(fitted("boosting-amount"), "model.joblib")
    tolerance = 1.01 * largest_effect("boosting-amount", lambda p, age: p if outcome == "result" else p * age)
    asked = {"secret": "sex", "domain": everybody("coded")[1], "outcome": outcome, "tolerance": tolerance}
    audit = verifair.audit("model.joblib", trust=True, **asked)
    evidence = json.loads(Path(audit.evidence).read_text())
    assert audit.verdict == "proved" and all(proof["derivation"] for proof in evidence["proofs"])
    stored = [each["argument"]["tree"] for each in evidence["certificates"] if each["kind"] == "trees"]
    assert any(letter in tree for tree in stored)
    assert verifair.verify(audit.evidence, certificates_only=True)
    assert verifair.verify(audit.evidence, trust=True)


def one_input(trees, above, tree="x", cells="0.0:0.0 1.0:1.0", **changes):
    """Return the claim that trees on one input stay at or below a number, with an argument for it."""
    model = {"base": [0.0], "divisor": 1, "tests": ["0 0 -inf:0.5"], "trees": trees}
    claim = {
        "models": [{key: changes.get(key, value) for key, value in model.items()}],
        "dimensions": [len(cells.split())],
        "calls": [{"model": 0, "arguments": [[0, cells]]}],
        "conditions": [{"calls": [0], "weights": [1], "above": above, "apart": None}],
        "bounded": [[0, 0]],
    }
    argument = {"cuts": ["0 0"], "tree": tree, "bounds": []}
    return tuple({key: changes.get(key, value) for key, value in part.items()} for part in (claim, argument))


STEP = ["t0 0.0 1.0"]
OPPOSED = ["t0 0.0 1.0", "t0 1.0 0.0"]
FALSE = {
    "the bound is passed by the least amount": one_input(STEP, math.nextafter(1.0, 0)),
    "rounding hides a leaf": one_input(["1e17", "t0 0.0 1.0", "-1e17"], 0.5),
    "a half is left out": one_input(STEP, 0.5, "0 x"),
    "a cut with an empty half": one_input(STEP, 0.5, "0 x x", cuts=["0 0 1"]),
    "a cut in a negative dimension": one_input(STEP, 0.5, "0 x x", cuts=["-1 0"]),
    "a cut at a cell that is not there": one_input(STEP, 0.5, "0 x x", cuts=[f"0 {10**15}"]),
    "a cell that spans a split": one_input(STEP, 0.5, cells="0.0:1.0"),
    "a missing value goes right": one_input(STEP, 0.5, cells="0.0:0.0 nan:nan"),
    "a cell without its interval": one_input(STEP, 0.5, cells="0.0:0.0", dimensions=[2]),
    "a dimension with no cells": one_input(STEP, 0.5, dimensions=[2, 0]),
    "a negative divisor": one_input(["-1.0"], 0.5, divisor=-1),
    "outputs that are not fixed": one_input(STEP, 0.5, "f"),
    "bounds that are too narrow": one_input(STEP, 0.5, "b", bounds=["0.0 0.9"]),
    "bounds that are no numbers": one_input(STEP, 0.5, "b", bounds=["nan nan"]),
    "no conditions": one_input(STEP, 0.5, conditions=[]),
}


@pytest.mark.parametrize("name", FALSE)
def test_a_false_certificate_is_refuted(name):
    with pytest.raises(Refuted):
        check(*FALSE[name], lambda: None)


def test_true_certificates_beside_those():
    assert is_accepted(*one_input(STEP, 1.0))
    assert is_accepted(*one_input(OPPOSED, 1.0, "0 x x")) and not is_accepted(*one_input(OPPOSED, 1.0))
    assert is_accepted(*one_input(STEP, 0.5, "0 x f"))
    assert is_accepted(*one_input(STEP, 0.5, "b", bounds=["0.0 1.0"]))
