"""The paper's claims. Each is proved by z3 from satisfiable hypotheses, or refuted by an exact instance."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from verifair.poisoning.exact.check import check_instance
from verifair.poisoning.exact.parsing import read_instance
from verifair.poisoning.proofs.lemmas import (
    Lemma,
    coordinate_lemma,
    half_space_lemmas,
    is_proved,
    metric_lemma,
)
from verifair.poisoning.proofs.result import Claim, TheoremsResult
from verifair.runtime.deadline import Deadline

# The norm, the dimensions, and the numbers of favorable and of unfavorable points.
_SHAPES = [
    ("any norm", 1, 4, 4),
    *((norm, *sizes) for sizes in ((2, 3, 3), (3, 2, 2)) for norm in ("L1", "L-infinity")),
]
_SHAPE_SECONDS = 5
_ATTAINED = "a closest counterfactual exists after poisoning, since the favorable region is closed"
_FOUR_TIES = {
    "model": "1nn",
    "points": [[0, 0], [2, 0], [-2, 0], [0, 2], [0, -2]],
    "labels": [0, 1, 1, 1, 1],
    "queries": [[0, 0]],
    "poison": [[step * x, step * y] for x, y in ((1, 0), (-1, 0), (0, 1)) for step in (1, 1.5)],
}
_ROTATING_BOUNDARY = {
    "model": "svm",
    "points": [[0, -1], [0, 1]],
    "labels": [0, 1],
    "poison": [[1, "-1/2"]],
    "queries": [[0, -1]],
}


def prove_all(timeout: float) -> TheoremsResult:
    """Return the verdict on each claim, in the order of the paper."""
    deadline = Deadline(timeout)
    # Theorem 1 is tried last, since its extra shapes may use up the time that is left.
    svm_claims = _theorem_2(deadline), _theorem_2_finite(deadline)
    corollaries = _corollary_1(deadline), _corollary_1_repaired(deadline)
    return TheoremsResult((_theorem_1(deadline), *corollaries, *svm_claims))


def _prove(lemmas: Sequence[Lemma], deadline: Deadline, claim: Claim) -> Claim:
    """Return the claim if all of its lemmas are proved, and otherwise the same claim as `unknown`."""
    if all(is_proved(lemma, deadline.remaining()) for lemma in lemmas):
        return claim
    return Claim(
        claim.name,
        "unknown",
        claim.statement,
        claim.hypotheses,
        reason="z3 did not settle it; raise --timeout",
    )


_NEIGHBOR_HYPOTHESES = (
    "the query x is rejected",
    "ties are favorable",
    "x has exactly one closest counterfactual x', the nearest point of the favorable region",
    "x' is not a favorable training point",
)
_EVERY_METRIC = "every metric (such as L1, L2 and L-infinity), dimension and training set"


def _theorem_1(deadline: Deadline) -> Claim:
    statement = "For 1-NN, adding x's closest counterfactual x' as unfavorable raises x's cost of recourse."
    claim = _prove(
        [metric_lemma(True)],
        deadline,
        Claim("theorem-1", "proved", statement, _NEIGHBOR_HYPOTHESES, (_ATTAINED,), (_EVERY_METRIC,)),
    )
    shapes = [
        shape
        for shape in _SHAPES
        if claim.verdict == "proved"
        and is_proved(coordinate_lemma(*shape), min(_SHAPE_SECONDS, deadline.remaining()))
    ]
    more = tuple(
        f"without the last hypothesis: {norm} in {count}-D, up to {good} favorable + {bad} unfavorable points"
        for norm, count, good, bad in shapes
    )
    return dataclasses.replace(claim, covers=claim.covers + more)


def _corollary_1_repaired(deadline: Deadline) -> Claim:
    statement = (
        "For 1-NN, the poisoning algorithm raises the cost of recourse of each target x that it draws."
    )
    hypotheses = (
        *_NEIGHBOR_HYPOTHESES,
        "the algorithm finds x' exactly, and 1 is among its step sizes, so the poison includes x'",
    )
    return _prove(
        [metric_lemma(False)],
        deadline,
        Claim(
            "corollary-1-repaired",
            "proved",
            statement,
            hypotheses,
            (_ATTAINED,),
            (f"{_EVERY_METRIC}, with any other poison",),
        ),
    )


def _theorem_2(deadline: Deadline) -> Claim:
    statement = (
        "For a linear SVM f(x) = w.x + b, labeling the half-space f(x) <= xi - 1 unfavorable raises every"
        " rejected point's cost of recourse by xi / (2 * the dual norm of w)."
    )
    assumed = (
        "the new weights are a multiple of w plus a part orthogonal to w",
        "the distance to a half-space is the score over the dual norm of its weights",
        "some favorable point lies on the margin",
    )
    hypotheses = ("the margin is hard", "0 < xi < 1", "every point of the half-space is added as poison")
    return _prove(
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


def _refute(name: str, statement: str, why: str, instance: dict[str, Any], deadline: Deadline) -> Claim:
    """Return the claim as `violated` if the poison of the instance fails to raise a cost."""
    result = check_instance(read_instance(instance, name), deadline.remaining())
    if result.verdict != "violated":
        return Claim(name, "unknown", statement, reason=result.reason or "the instance does not refute it")
    return Claim(name, "violated", statement, reason=why, counterexample=result)


def _corollary_1(deadline: Deadline) -> Claim:
    statement = "For 1-NN, the poisoning algorithm always raises the cost of recourse."
    return _refute(
        "corollary-1",
        statement,
        "the closest counterfactual need not be unique: this query has four, and only three are poisoned",
        _FOUR_TIES,
        deadline,
    )


def _theorem_2_finite(deadline: Deadline) -> Claim:
    statement = (
        "For a linear SVM, poisoning a finite subset of that half-space also raises the cost of recourse."
    )
    return _refute(
        "theorem-2-finite",
        statement,
        "the decision boundary can rotate, which can lower the cost",
        _ROTATING_BOUNDARY,
        deadline,
    )
