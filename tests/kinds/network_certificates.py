"""Certificates for random networks with one part changed. Each that brute force shows false is rejected."""

import functools
import itertools
import json
import math

import numpy as np

from model_goals import tampered, verdict_and_goals
from relu_models import domains, random_network
from verifair.certificates.networks import check
from verifair.solve.networks.certificate import certify
from verifair.solve.proofs import Certificate

CHANGES_PER_CERTIFICATE = 500
BOX = {"sex": (0, 1), "a": (0, 9), "b": (-4, 4), "c": (1, 4)}
KINDS = {
    "linear": ([], {}),
    "deep": ([5, 4], {}),
    "one layer": ([8], {}),
    "never worse": ([6, 3], {"never_worse": "sex == 1"}),
    "assumption": ([5, 4], {"assume": "a > 2 * c or b < -2"}),
    "arithmetic": ([5], {"outcome": "result.probability * 20 + c > 13"}),
}


def certified(solver, model, **options):
    """Check a model, and return the claims and arguments for its proof, if there is one."""
    verdict, found = verdict_and_goals(solver, model, **options)
    if verdict != "proved":
        return []
    decider, goal = found[0]
    pairs = []
    for piece in (each for each in certify(decider, goal) if isinstance(each, Certificate)):
        claim, argument = json.loads(json.dumps([piece.claim, piece.argue()], allow_nan=False))
        check(claim, argument, lambda: None)
        assert all(decider.find(left).status == "impossible" for left in piece.remaining(argument))
        pairs.append((claim, argument))
    return pairs


def proved(solver, seed, hidden, **options):
    """Return the largest certificate for the first random network that is fair and needs a cut."""
    random = np.random.default_rng(seed)
    for _ in range(30):
        model = random_network(random, BOX, hidden, secret_weight=2e-3)
        pairs = certified(solver, model, domain=domains(BOX), **options)
        if any(argument["cuts"] for _, argument in pairs):
            return max(pairs, key=lambda pair: len(pair[1]["cuts"]))
    return None


def is_true(claim, argument):
    """Return whether each point of a box of integers fails an inequality, or is in an open box as stated."""
    points = np.array(list(itertools.product(*(range(int(lo), int(hi) + 1) for lo, hi, _ in claim["box"]))))
    networks, total, scores = json.loads(claim["networks"]), 0, []
    for call in claim["calls"]:
        features = []
        for position, slope, offset, missing, table in networks[call["network"]]["features"]:
            kind, where, values = call["arguments"][position]
            if kind == "cells":
                dimension, starts = claim["cells"][where]
                values = np.array(values, float)[np.searchsorted(starts, points[:, dimension], "right") - 1]
            x = points[:, where] if kind == "input" else np.resize(np.array(values, float), len(points))
            features.append(
                np.take(table, x.astype(int)) if table else np.where(x != x, missing, slope * x + offset)
            )
        signal = np.transpose(features)
        for depth, (weights, bias) in enumerate(networks[call["network"]]["layers"]):
            signal = (np.maximum(signal, 0) if depth else signal) @ weights + bias
        scores.append(signal)
        total = total + signal @ np.reshape(call["weights"], (-1, signal.shape[1])).T
    is_covered = (total < claim["needed"]).any(axis=1)
    for entry in argument["open"]:
        inside = ((entry["lo"] <= points) & (points <= entry["hi"])).all(axis=1)
        for call, (lo, hi) in entry["scores"].items():
            inside &= ((lo <= scores[int(call)]) & (scores[int(call)] <= hi)).all(axis=1)
        is_covered |= inside
    return is_covered.all()


def mutate(random, claim, argument):
    """Change one part of the claim or of what is left open, and perhaps one number of the split tree."""
    size, part = random.normal() * 10 ** random.uniform(-3, 0), random.integers(5)
    if part == 0:
        claim["needed"] = [each - abs(size) for each in claim["needed"]]
    elif part == 1:
        ends = claim["box"][random.integers(len(claim["box"]))]
        ends[1] += 0 if claim["cells"] else 3
    elif part == 2 or not argument["open"]:
        networks = json.loads(claim["networks"])
        weights, bias = networks[0]["layers"][random.integers(len(networks[0]["layers"]))]
        row = bias if random.random() < 0.5 else weights[random.integers(len(weights))]
        row[random.integers(len(row))] += size
        claim["networks"] = json.dumps(networks)
    elif part == 3:
        argument["open"].pop(random.integers(len(argument["open"])))
    else:
        entry = random.choice(argument["open"])
        for ends in entry["scores"].values():
            ends[0][0] += abs(size)
        entry["hi"][random.integers(len(entry["hi"]))] -= not entry["scores"]
    if random.random() < 0.3 and (numbers := argument["cuts"].split()):
        numbers[random.integers(len(numbers))] = str(random.choice([-1, 0, 1, 2.5, 7, math.nan, math.inf]))
        argument["cuts"] = " ".join(numbers)


@functools.lru_cache(maxsize=1)
def _original(solver, number):
    hidden, options = list(KINDS.values())[number % len(KINDS)]
    return proved(solver, number, hidden, **options)


def tampering(case):
    """Neighboring seeds change the same certificate, which is made once."""
    original = _original(case.solver, case.seed // CHANGES_PER_CERTIFICATE)
    return original and tampered(case, original, mutate, is_true, check)
