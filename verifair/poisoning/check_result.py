"""The result of `poisoning check`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from verifair.certificates.claims import CERTIFICATE_FORMAT
from verifair.poisoning.exact.text import MAX_SHOWN, cost_text, point_text, points_text
from verifair.results.base import Result
from verifair.results.encoding import envelope
from verifair.results.page import VERDICT_STYLES, Page
from verifair.results.verdicts import Verdict
from verifair.runtime.notes import Reason


@dataclass(frozen=True)
class QueryCost:
    """Squared under L2, and None where there is no recourse."""

    point: Sequence[Fraction]
    before: Fraction | None
    after: Fraction | None

    @property
    def rises(self) -> bool:
        return self.before is not None and (self.after is None or self.after > self.before)


@dataclass(frozen=True, repr=False)
class PoisoningResult(Result):
    """True only if the cost of every query is proved to rise."""

    verdict: Verdict
    instance: Mapping[str, Any]  # as JSON, with the poison
    poisonous: bool | None = None  # whether the mean cost rises
    queries: tuple[QueryCost, ...] = ()
    hypotheses: Mapping[str, bool] = field(default_factory=dict)
    certificate: Mapping[str, Any] = field(default_factory=dict)
    poison_was_built: bool = False
    reason: Reason | None = None

    @property
    def squared(self) -> bool:
        return bool(self.instance["norm"] == "l2")

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def _page(self) -> Page:
        return _poisoning_page(self)

    def _report(self) -> dict[str, Any]:
        return check_report(self)


def check_report(result: PoisoningResult) -> dict[str, Any]:
    costs = [
        {name: None if (cost := getattr(query, name)) is None else str(cost) for name in ("before", "after")}
        for query in result.queries
    ]
    named = {
        name: getattr(result, name)
        for name in ("verdict", "reason", "poisonous", "squared", "hypotheses", "poison_was_built")
    }
    certificate = {"format": CERTIFICATE_FORMAT, **result.certificate}
    return (
        envelope("poisoning check")
        | named
        | {"queries": costs, "instance": result.instance, "certificate": certificate}
    )


def _poisoning_page(result: PoisoningResult) -> Page:
    page, instance = Page(), result.instance
    rising = sum(query.rises for query in result.queries)
    whom = "every query" if result else f"{rising} of {len(result.queries)} queries"
    claim = result.reason or f"the poison raises the cost of recourse of {whom}"
    page.add((result.verdict, VERDICT_STYLES[result.verdict]), (f": {claim}", "bold"))
    if not result.queries:
        return page
    page.add()
    lines = [
        [
            point_text(query.point),
            *(cost_text(cost, result.squared) for cost in (query.before, query.after)),
            "" if query.rises else "<- does not rise",
        ]
        for query in result.queries
    ]
    page.table([["query", "before", "after", ""], *sorted(lines, key=lambda line: not line[-1])[:MAX_SHOWN]])
    page.add()
    kind = (
        "one nearest neighbor"
        if instance["model"] == "1nn"
        else f"a linear SVM with {'C = ' + instance['C'] if 'C' in instance else 'a hard margin'}"
    )
    page.listed(
        "model",
        [f"{kind} on {len(instance['points'])} points, costs in {instance['norm']}, ties {instance['ties']}"],
    )
    page.listed(
        "poison", [points_text(instance["poison"]) + " (the theorem's own)" * result.poison_was_built]
    )
    page.listed("mean cost", ["rises" if result.poisonous else "does not rise"])
    page.listed(
        f"theorem {1 if instance['model'] == '1nn' else 2}",
        [f"{'holds' if is_met else 'FAILS'}  {text}" for text, is_met in result.hypotheses.items()],
    )
    page.add(
        ("help: ", "bold"),
        "--format json gives the exact fractions and a certificate, which `verifair verify` checks",
    )
    return page
