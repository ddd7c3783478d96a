"""Whether one poison raises the cost of recourse, exactly, and which of the theorems' hypotheses hold."""

import dataclasses
import math
from collections import Counter
from fractions import Fraction
from typing import Any

from verifair.poisoning.check_result import PoisoningResult, QueryCost
from verifair.poisoning.exact import svm
from verifair.poisoning.exact.instance import Instance, Point, dot
from verifair.poisoning.exact.neighbors import Nearest, nearest_in_l2
from verifair.runtime.deadline import Deadline, Exhausted
from verifair.runtime.notes import Reason

_ROOT_DIGITS = 300

Costs = list[Fraction | None]


def check_instance(instance: Instance, timeout: float) -> PoisoningResult:
    was_built = instance.poison is None
    try:
        instance, before, after, hypotheses, certificate = (
            _of_svm if instance.model == "svm" else _of_neighbors
        )(instance, Deadline(timeout))
    except Exhausted as stop:
        out_of_time = f"the time limit of {timeout:g} s ran out; raise --timeout, or pick fewer queries"
        return PoisoningResult(
            "unknown",
            instance.as_json(),
            reason=Reason("timeout", out_of_time) if stop.reason.code == "timeout" else stop.reason,
        )
    queries = tuple(QueryCost(*parts) for parts in zip(instance.queries, before, after, strict=True))
    verdict: Any = "proved" if all(query.rises for query in queries) else "violated"
    is_poisonous = _mean_rises(before, after, instance.norm == "l2")
    return PoisoningResult(
        verdict, instance.as_json(), is_poisonous, queries, hypotheses, certificate, was_built
    )


def _mean_rises(before: Costs, after: Costs, is_squared: bool) -> bool:
    """No recourse is an infinite cost. Sums of roots that agree to 300 digits are taken as equal."""
    if None in before or None in after:
        return None not in before
    gains = Counter(after)
    gains.subtract(before)
    if not is_squared:
        return sum(cost * count for cost, count in gains.items() if cost) > 0
    roots = sum(
        math.isqrt(math.floor(cost * 100**_ROOT_DIGITS)) * count for cost, count in gains.items() if cost
    )
    return roots > len(before)


def _of_svm(
    instance: Instance, deadline: Deadline
) -> tuple[Instance, Costs, Costs, dict[str, bool], dict[str, Any]]:
    clean = svm.train(instance, False, deadline)
    poison = (clean.own_poison(),) if instance.poison is None else instance.poison
    instance = dataclasses.replace(instance, poison=poison)
    poisoned = svm.train(instance, True, deadline)
    old, new = clean.weights, poisoned.weights
    hypotheses = {
        "the margin is hard": instance.C is None,
        "every query is rejected": all(clean.score(query) < 0 for query in instance.queries),
        "the poison reaches into the margin, and stays on the rejected side": bool(poison)
        and -1 < max(map(clean.score, poison)) < 0,
        "the poison acts as a half-space does: the plane does not turn": dot(old, new) > 0
        and dot(old, new) ** 2 == dot(old, old) * dot(new, new),
    }
    before, after = ([plane.cost(query) for query in instance.queries] for plane in (clean, poisoned))
    return (
        instance,
        before,
        after,
        hypotheses,
        {"before": clean.certificate(), "after": poisoned.certificate()},
    )


def _nearest(instance: Instance, is_poisoned: bool, query: Point, deadline: Deadline) -> Nearest:
    if instance.norm == "l2":
        return nearest_in_l2(instance, is_poisoned, query, deadline)
    from verifair.poisoning.exact.polyhedral import nearest_in_polyhedral  # imports z3

    return nearest_in_polyhedral(instance, is_poisoned, query, deadline)


def _of_neighbors(
    instance: Instance, deadline: Deadline
) -> tuple[Instance, Costs, Costs, dict[str, bool], dict[str, Any]]:
    clean = [_nearest(instance, False, query, deadline) for query in instance.queries]
    if instance.poison is None:
        instance = dataclasses.replace(
            instance, poison=tuple(dict.fromkeys(each.point for each in clean if each.point and each.cost))
        )
    poisoned = [_nearest(instance, True, query, deadline) for query in instance.queries]
    favorable = {point for point, label in zip(instance.points, instance.labels, strict=True) if label}
    hypotheses = {
        "ties are favorable": instance.ties == "favorable",
        "every query is rejected": all(each.cost for each in clean),
        "each has one nearest favorable point": all(each.is_unique for each in clean),
        "that point is not a favorable training point": all(each.point not in favorable for each in clean),
        "the poison holds that point": all(each.point in (instance.poison or ()) for each in clean),
    }
    certificate = {
        "before": [each.certificate for each in clean],
        "after": [each.certificate for each in poisoned],
    }
    return instance, [each.cost for each in clean], [each.cost for each in poisoned], hypotheses, certificate
