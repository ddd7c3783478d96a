"""The paper's claims, each proved with z3 under hypotheses that can hold, or refuted by an exact instance."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from verifair.poisoning.check import check_instance
from verifair.poisoning.exact.parsing import read_instance
from verifair.poisoning.proofs.lemmas import (
    Lemma,
    for_any_distance,
    half_space_lemmas,
    holds,
    with_coordinates,
)
from verifair.poisoning.theorems_result import Claim, TheoremsResult
from verifair.runtime.deadline import Deadline

# The norm, the dimensions, and the numbers of favorable and of unfavorable points.
_SHAPES = [
    ("any norm", 1, 4, 4),
    *((norm, *sizes) for sizes in ((2, 3, 3), (3, 2, 2)) for norm in ("L1", "L-infinity")),
]
_SHAPE_SECONDS = 5
_ATTAINED = "the cheapest change after poisoning is attained, since the favorable region is closed"
_FOUR_TIES = {
    "model": "1nn",
    "points": [[0, 0], [2, 0], [-2, 0], [0, 2], [0, -2]],
    "labels": [0, 1, 1, 1, 1],
    "queries": [[0, 0]],
    "poison": [[step * x, step * y] for x, y in ((1, 0), (-1, 0), (0, 1)) for step in (1, 1.5)],
}
_TURNING = {
    "model": "svm",
    "points": [[0, -1], [0, 1]],
    "labels": [0, 1],
    "poison": [[1, "-1/2"]],
    "queries": [[0, -1]],
}


def prove_all(timeout: float) -> TheoremsResult:
    deadline = Deadline(timeout)
    claims = [
        _theorem_2(deadline),
        _finite_reading(deadline),
        _corollary(deadline),
        _repaired(deadline),
        _theorem_1(deadline),
    ]
    return TheoremsResult(tuple(claims[index] for index in (4, 2, 3, 0, 1)))


def _proved(lemmas: Sequence[Lemma], deadline: Deadline, claim: Claim) -> Claim:
    if all(holds(lemma, deadline.remaining()) for lemma in lemmas):
        return claim
    return Claim(
        claim.name,
        "unknown",
        claim.statement,
        claim.hypotheses,
        reason="z3 did not settle it; raise --timeout",
    )


_NEIGHBOR_HYPOTHESES = (
    "x is rejected",
    "ties are favorable",
    "x' is the only nearest point of the favorable region",
    "x' is not a favorable training point",
)
_EVERY_METRIC = "every metric, L1, L2 and L-infinity among them, in every dimension and for any training set"


def _theorem_1(deadline: Deadline) -> Claim:
    statement = (
        "For one nearest neighbor, adding x', the nearest favorable point to x,"
        " as unfavorable raises the cost of x."
    )
    claim = _proved(
        [for_any_distance(True)],
        deadline,
        Claim("theorem-1", "proved", statement, _NEIGHBOR_HYPOTHESES, (_ATTAINED,), (_EVERY_METRIC,)),
    )
    shapes = [
        shape
        for shape in _SHAPES
        if claim.verdict == "proved"
        and holds(with_coordinates(*shape), min(_SHAPE_SECONDS, deadline.remaining()))
    ]
    more = tuple(
        f"without the last hypothesis: {norm} in {count}-D, up to {good} + {bad} training points"
        for norm, count, good, bad in shapes
    )
    return dataclasses.replace(claim, covers=claim.covers + more)


def _repaired(deadline: Deadline) -> Claim:
    statement = (
        "For one nearest neighbor, the poisoning algorithm raises the cost of each target x that it draws."
    )
    hypotheses = (
        *_NEIGHBOR_HYPOTHESES,
        "one counterfactual is exactly x', and 1 is among the steps, so the poison holds x'",
    )
    return _proved(
        [for_any_distance(False)],
        deadline,
        Claim(
            "corollary-1-repaired",
            "proved",
            statement,
            hypotheses,
            (_ATTAINED,),
            (f"{_EVERY_METRIC}, with any further poison",),
        ),
    )


def _theorem_2(deadline: Deadline) -> Claim:
    statement = (
        "For a linear SVM f, labeling the half-space f <= xi - 1 unfavorable raises every rejected"
        " point's cost by xi / (2 * the dual norm of w)."
    )
    assumed = (
        "the new weights are a multiple of w plus a part across w",
        "the distance to a half-space is the score over the dual norm of its weights",
        "some favorable point lies on the margin",
    )
    hypotheses = ("the margin is hard", "0 < xi < 1", "the whole half-space is labeled")
    return _proved(
        half_space_lemmas(),
        deadline,
        Claim(
            "theorem-2",
            "proved",
            statement,
            hypotheses,
            assumed,
            ("every norm, in every dimension and for any separable training set",),
        ),
    )


def _refuted(name: str, statement: str, why: str, instance: dict[str, Any], deadline: Deadline) -> Claim:
    result = check_instance(read_instance(instance, name), deadline.remaining())
    if result.verdict != "violated":
        return Claim(name, "unknown", statement, reason=result.reason or "the instance does not refute it")
    return Claim(name, "violated", statement, reason=why, counterexample=result)


def _corollary(deadline: Deadline) -> Claim:
    statement = "For one nearest neighbor, the poisoning algorithm always raises the cost."
    return _refuted(
        "corollary-1",
        statement,
        "it drops uniqueness: three counterfactuals cannot cover four nearest points",
        _FOUR_TIES,
        deadline,
    )


def _finite_reading(deadline: Deadline) -> Claim:
    statement = "For a linear SVM, a finite part of that half-space will do as well."
    return _refuted(
        "theorem-2-finite", statement, "the plane can turn, and the cost can fall", _TURNING, deadline
    )
