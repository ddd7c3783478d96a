"""Certificates for trees with one part changed. Each that brute force shows false is rejected."""

import functools
import itertools
import json
import random

import numpy as np

from model_goals import tampered, verdict_and_goals
from trained import ZOO, everybody, fitted
from verifair.certificates.trees import check
from verifair.solve.trees.certify import certify

CHANGES_PER_CERTIFICATE = 500
KINDS = {
    "a class": ("xgboost", {"domain": {"age": "18..27", "debt": "4..8"}}),
    "never worse": ("xgboost", {"never_worse": "sex == 1"}),
    "an amount": ("xgboost-amount", {"tolerance": lambda p, age: p}),
    "gaps": ("lightgbm-amount", {"tolerance": lambda p, age: p}),
    "categories": ("histogram", {"outcome": "result.probability", "tolerance": lambda p, age: p}),
    "arithmetic": ("boosting-amount", {"outcome": "result * age", "tolerance": lambda p, age: p * age}),
}


def certified(solver, model, **options):
    """Check a model, and return its verdict and the certificates of its goals."""
    verdict, found = verdict_and_goals(solver, model, **options)
    pairs, is_closed = [], True
    for decider, goal in found[:1]:
        for piece in certify(decider, goal) or ():
            claim, argument = json.loads(json.dumps([piece.claim, piece.argue()], allow_nan=False))
            check(claim, argument, lambda: None)
            is_closed &= all(decider.find(g).status == "impossible" for g in piece.remaining(argument))
            pairs.append((claim, argument))
    assert is_closed == (verdict == "proved")
    return verdict, pairs


def leaves_of(model, columns):
    """Return the values of the leaf that each person reaches, as trees by people by scores."""
    goes_left = []
    for place, nan, *intervals in map(str.split, model["tests"]):
        x = columns[int(place)]
        inside = [(float(lo) <= x) & (x <= float(hi)) for lo, hi in (each.split(":") for each in intervals)]
        goes_left.append(np.any([(x != x) & (nan == "1"), *inside], axis=0)[:, None])

    def read(words):
        if (word := next(words)).startswith("t"):
            return np.where(goes_left[int(word[1:])], read(words), read(words))
        return np.tile(np.array(word.split(","), float), (len(columns[0]), 1))

    return np.array([read(iter(tree.split())) for tree in model["trees"]])


def is_true(claim, argument):
    """Return whether everybody fails a condition or is in an open box as stated, by trying every cell."""
    cells = np.array(list(itertools.product(*map(range, claim["dimensions"]))))
    leaves, scores = [], []
    for call in claim["calls"]:
        model = claim["models"][call["model"]]
        columns = [
            np.array([float(each.split(":")[0]) for each in ends.split()])[cells[:, place]]
            for place, ends in call["arguments"]
        ]
        leaves.append(leaves_of(model, columns))
        scores.append((leaves[-1].sum(axis=0) + model["base"]) / model["divisor"])
    meets = np.ones(len(cells), bool)
    for each in claim["conditions"]:
        one, *other = each["calls"]
        lead = scores[one] - (scores[other[0]] if other else 0)
        meets &= lead @ each["weights"] > each["above"] + 1e-12
        if each["apart"]:
            gaps = leaves[one] - leaves[other[0]]
            meets &= ((gaps != 0) & ((gaps * each["weights"] >= 0) | (each["apart"] != "ahead"))).any((0, 2))
    pending, lines = [np.ones(len(cells), bool)], iter(argument["bounds"])
    for word in argument["tree"].split():
        box = pending.pop() if pending else np.zeros(len(cells), bool)
        if word.isdigit():
            place, *first = map(int, argument["cuts"][int(word)].split())
            pending += box & ~np.isin(cells[:, place], first), box & np.isin(cells[:, place], first)
        elif word == "f" and all((own[:, box] == own[:, box][:, :1]).all() for own in leaves):
            meets &= ~box
        elif word == "b":
            ends = np.array(next(lines, "").split(), float).reshape(-1, 2)
            for (call, index), (lo, hi) in zip(claim["bounded"], ends, strict=False):
                box &= (lo - 1e-12 <= scores[call][:, index]) & (scores[call][:, index] <= hi + 1e-12)
            meets &= ~box
    return not meets.any()


def mutate(random, claim, argument):
    """Change one part of the claim or of what is left open, and perhaps one word of the split tree."""
    size, part = random.normal() * 10 ** random.uniform(-1.5, 0.7), random.integers(6)
    model, words = claim["models"][0], argument["tree"].split()
    if part == 0:
        for condition in claim["conditions"]:
            condition["above"] -= abs(size)
    elif part == 1:
        model["base"][0] += size
    elif part == 2:
        place = random.integers(len(model["trees"]))
        model["trees"][place] = " ".join(
            word
            if word.startswith("t") or random.random() < 0.5
            else ",".join(repr(float(value) + size) for value in word.split(","))
            for word in model["trees"][place].split()
        )
    elif part == 3:
        model["tests"] = [
            str(random.choice(model["tests"])) if random.random() < 0.2 else t for t in model["tests"]
        ]
    elif part == 4 and argument["bounds"]:
        ends = np.array([line.split() for line in argument["bounds"]], float)
        ends[:, 1::2] -= abs(size)
        argument["bounds"] = [" ".join(map(repr, line)) for line in ends.tolist()]
    else:
        words = [str(random.choice(["x", "f"])) if word in "fb" else word for word in words]
    if random.random() < 0.3:
        words[random.integers(len(words))] = str(random.choice(["x", "f", "x", ""]))
    argument["tree"] = " ".join(words)


def largest_effect(name, outcome, **box):
    """Return the most by which sex moves an outcome, which is a function of the model's probability."""
    model, (rows, _) = fitted(name), everybody(ZOO[name][1], **box)
    numbers = model.predict(rows) if ZOO[name][2] == "amount" else model.predict_proba(rows)[:, 1]
    others = [rows[column].astype(str).fillna("") for column in rows if column != "sex"]
    groups = rows.assign(number=outcome(numbers.astype(float), rows.age)).groupby(others).number
    return float((groups.max() - groups.min()).max())


@functools.lru_cache(maxsize=1)
def _original(solver, number):
    """Return the largest certificate for a model in the first random box where it is proved fair."""
    (name, options), chance = list(KINDS.values())[number % len(KINDS)], random.Random(number)
    for _ in range(10):
        age, debt = chance.randrange(18, 34), chance.randrange(-3, 5)
        box = {
            "age": range(age, age + chance.randint(3, 7)),
            "debt": range(debt, debt + chance.randint(2, 5)),
        }
        asked = options | {"domain": everybody(ZOO[name][1], **box)[1]}
        if "tolerance" in asked:
            asked["tolerance"] = 1.01 * largest_effect(name, asked["tolerance"], **box)
        verdict, pairs = certified(solver, fitted(name), **asked)
        if verdict == "proved" and pairs:
            return max(pairs, key=lambda pair: len(pair[1]["tree"]))
    return None


def tampering(case):
    """Neighboring seeds change the same certificate, which is made once."""
    original = _original(case.solver, case.seed // CHANGES_PER_CERTIFICATE)
    return original and tampered(case, original, mutate, is_true, check)
