"""The paper's claims, each proved with z3 under hypotheses that can hold, or refuted by an exact instance."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import z3

from verifair.poisoning.check import check_instance
from verifair.poisoning.instance import read_instance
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

# Its hypotheses and its conclusion, in a context of their own: z3's global one is not safe under threads.
Lemma = tuple[Sequence[Any], Any]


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


def holds(lemma: Lemma, seconds: float) -> bool:
    """Whether the hypotheses can hold, and then imply the conclusion."""

    def status(*facts: Any) -> Any:
        solver = z3.Solver(ctx=lemma[1].ctx)
        # Otherwise z3 would replace the program's handler of Ctrl-C while it runs.
        solver.set(timeout=max(1, int(min(seconds, 1e6) * 500)), ctrl_c=False)
        solver.add(*facts)
        return solver.check()

    return seconds > 0 and status(*lemma[0]) == z3.sat and status(*lemma[0], z3.Not(lemma[1])) == z3.unsat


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


def for_any_distance(is_all_the_poison: bool, needs_uniqueness: bool = True) -> Lemma:
    """The points and their distance are uninterpreted, so this covers every size, dimension and metric."""
    point = z3.DeclareSort("Point", z3.Context())
    distance = z3.Function("distance", point, point, z3.RealSort(point.ctx))
    good, bad, poison = (
        z3.Function(name, point, z3.BoolSort(point.ctx)) for name in ("favorable", "unfavorable", "poison")
    )
    x, nearest, z, p, q = z3.Consts("x nearest z p q", point)

    def wins(at: Any, rival: Callable[[Any], Any]) -> Any:
        return z3.Exists(
            p, z3.And(good(p), z3.ForAll(q, z3.Implies(rival(q), distance(at, p) <= distance(at, q))))
        )

    hypotheses = [
        z3.ForAll(
            [p, q],
            z3.And(distance(p, q) >= 0, (distance(p, q) == 0) == (p == q), distance(p, q) == distance(q, p)),
        ),
        z3.Not(wins(x, bad)),
        wins(nearest, bad),
        z3.ForAll(
            z,
            z3.Implies(
                wins(z, bad),
                z3.Or(
                    distance(x, z) > distance(x, nearest),
                    z == nearest if needs_uniqueness else distance(x, z) == distance(x, nearest),
                ),
            ),
        ),
        z3.Not(good(nearest)),
        z3.ForAll(q, poison(q) == (q == nearest)) if is_all_the_poison else poison(nearest),
    ]
    return hypotheses, z3.ForAll(
        z, z3.Implies(wins(z, lambda q: z3.Or(bad(q), poison(q))), distance(x, z) > distance(x, nearest))
    )


def _with_coordinates(norm: str, dimensions: int, favorable: int, unfavorable: int) -> Lemma:
    """Nothing is said of where the nearest point lies."""
    context = z3.Context()

    def point(name: str) -> list[Any]:
        return [z3.Real(f"{name}_{axis}", context) for axis in range(dimensions)]

    def distance(one: list[Any], other: list[Any]) -> Any:
        whole, *rest = (z3.If(a >= b, a - b, b - a) for a, b in zip(one, other, strict=True))
        for size in rest:
            whole = whole + size if norm == "L1" else z3.If(whole >= size, whole, size)
        return whole

    good, bad = (
        [point(f"{name}{index}") for index in range(count)]
        for name, count in (("p", favorable), ("q", unfavorable))
    )
    x, nearest, z = point("x"), point("nearest"), point("z")

    def wins(at: list[Any], rivals: list[list[Any]]) -> Any:
        return z3.Or([z3.And([distance(at, p) <= distance(at, q) for q in rivals]) for p in good])

    def is_no_rival(at: list[Any]) -> Any:
        is_nearest = z3.And([a == b for a, b in zip(at, nearest, strict=True)])
        return z3.Implies(z3.And(wins(at, bad), distance(x, at) <= distance(x, nearest)), is_nearest)

    # To spare z3 a quantifier, uniqueness is used at two points only: at z, and a small step back toward x.
    step = z3.Real("step", context)
    back = [
        b + z3.If(a - b > step, step, z3.If(b - a > step, -step, a - b))
        for a, b in zip(x, nearest, strict=True)
    ]
    hypotheses = [
        step > 0,  # there is such a step, since no point has both labels
        *(distance(p, q) >= 2 * dimensions * step for p, q in itertools.product(good, bad)),
        z3.Not(wins(x, bad)),
        wins(nearest, bad),
        is_no_rival(z),
        is_no_rival(back),
    ]
    return hypotheses, z3.Implies(wins(z, [*bad, nearest]), distance(x, z) > distance(x, nearest))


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
        and holds(_with_coordinates(*shape), min(_SHAPE_SECONDS, deadline.remaining()))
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


def half_space_lemmas() -> list[Lemma]:
    """In terms of the old score f, so that no dimension appears."""
    depth, scale, shift, across, f, t, dual_norm, other_scale, other_shift = z3.Reals(
        "depth scale shift across f t dual_norm other_scale other_shift", z3.Context()
    )
    inside = [depth > 0, depth < 1]

    def separates(scale: Any, shift: Any) -> Any:
        return z3.And(scale >= 0, scale * (depth - 1) + shift <= -1, scale + shift >= 1)

    # The new score is scale * f + shift + across * t, where t runs along its part across the old one.
    rejects_all = z3.ForAll([f, t], z3.Implies(f <= depth - 1, scale * f + shift + across * t <= -1))
    best = [*inside, scale * (2 - depth) == 2, shift == 1 - scale]
    return [
        ([*inside, rejects_all], z3.And(across == 0, scale >= 0, scale * (depth - 1) + shift <= -1)),
        (
            best,
            z3.And(
                z3.Implies(f >= 1, scale * f + shift >= 1),
                z3.Implies(f <= depth - 1, scale * f + shift <= -1),
            ),
        ),
        (
            [*best, separates(other_scale, other_shift)],
            z3.Or(other_scale > scale, z3.And(other_scale == scale, other_shift == shift)),
        ),
        (
            [
                *best,
                f < 0,
                dual_norm > 0,
                t * scale * dual_norm == -(scale * f + shift),
                across * dual_norm == -f,
            ],
            z3.And((t - across) * 2 * dual_norm == depth, t > across),
        ),
    ]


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
