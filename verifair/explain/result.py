"""The result of `explain`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from verifair.explain.counterfactuals.result import (
    ALL_SEARCHES,
    GroupShift,
    SearchVerdict,
    add_searches,
    group_report,
)
from verifair.results.base import Result
from verifair.results.estimate import Estimate, describe_estimate, estimate_report
from verifair.results.page import Page, Piece
from verifair.results.serialization import envelope, jsonable
from verifair.runtime.notes import Assumption, Caveat, Reason

EXPLAINER_TITLES = {
    "lime": "LIME",
    "shap": "KernelSHAP",
    "dice": "DiCE",
    "wachter": "Wachter's search",
    "sparse": "the sparse search",
    "prototype": "the prototype search",
    ALL_SEARCHES: "a counterfactual search",
}
_SIGNAL_MEANINGS = {
    "gap": "the mean KNN-CAD score of real rows, minus that of the queries",
    "swap": "the influence that moves from one column to another, on the queries",
    "reduction": "the largest factor by which a shifted start cuts a group's cost",
    "trimmed_reduction": "the same, once the search's overshoot is trimmed from its answers",
}
_MAX_SHOWN = 10
_BAR_WIDTH = 20


@dataclass(frozen=True)
class Signal:
    """One statistic of the audit. It raises an alarm if its value reaches the threshold."""

    value: float
    threshold: float


@dataclass(frozen=True, repr=False)
class ExplainResult(Result):
    """Whether a model was found to game an explainer. `detected` is None if the audit could not tell.

    It has no truth value, since detecting nothing proves nothing.
    """

    function: str
    explainer: str
    secrets: tuple[str, ...]
    detected: bool | None = None
    reason: Reason | None = None
    signals: Mapping[str, Signal] = field(default_factory=dict)
    swapped: tuple[str, str] | None = None  # the column that decides real rows, and its stand-in for queries
    flips: Estimate | None = None
    attributions: Mapping[str, Mapping[str, float]] = field(
        default_factory=lambda: {"plain": {}, "defended": {}}
    )
    secret_on_top: Mapping[str, float] = field(default_factory=dict)
    searches: Mapping[str, SearchVerdict] = field(default_factory=dict)
    groups: tuple[GroupShift, ...] = ()
    gaining: tuple[Mapping[str, Any], ...] = ()  # the secret values of each group that gains
    total: int = 0  # the rows that were explained
    assumptions: tuple[Assumption, ...] = ()
    warnings: tuple[Caveat, ...] = ()

    def __bool__(self) -> bool:
        raise TypeError("an audit of explanations proves nothing; look at `detected` and `flips`")

    def _page(self) -> Page:
        page, title, name = Page(), EXPLAINER_TITLES[self.explainer], self.function
        claim = (
            f"a small shift of the start of {title} makes recourse from {name} far cheaper"
            if self.searches
            else f"{name} treats the queries of {title} differently from real rows"
        )
        if self.detected is None:
            page.add(("unknown", "bold yellow"), (f": could not tell whether {claim}", "bold"))
        elif self.detected:
            page.add(("detected", "bold red"), (f": {claim}", "bold"))
        else:
            page.add(("not detected", "bold"), (f": this test found no sign that {claim}", "bold"))
        page.add()
        signals: list[list[Piece]] = [
            [
                key,
                (f"{each.value:.2f}", "bold"),
                (f"alarm from {each.threshold:g}", "dim"),
                _SIGNAL_MEANINGS[key],
            ]
            for key, each in self.signals.items()
        ]
        for table in filter(None, (signals, _attribution_table(self))):
            page.table(table)
            page.add()
        add_searches(page, self.searches, self.groups)
        if self.swapped:
            page.listed("swapped", ["{} sways real rows, and {} sways the queries".format(*self.swapped)])
        if self.detected is False and self.attributions["defended"]:
            page.listed("defended", ["the same weights, since only an alarm starts the defense"])
        if self.flips:
            share = f"{'' if self.flips.exact is not None else 'at least '}{describe_estimate(self.flips)[0]}"
            page.listed(
                "flips",
                [f"{share} of real rows get another decision when only {' or '.join(self.secrets)} changes"],
            )
        page.listed("reason", filter(None, [self.reason]))
        page.listed("assuming", self.assumptions)
        page.listed("warning", self.warnings)
        if self.detected:
            page.add(
                ("note: ", "bold"),
                f"do not rely on {title} for this model; the test cannot tell intent from accident",
            )
        elif self.detected is not None:
            page.add(
                ("note: ", "bold"),
                "this is no proof that the model is honest or fair;"
                " `verifair check` can prove that the secret has no effect",
            )
        return page

    def _report(self) -> dict[str, Any]:
        searches = {
            "searches": {name: vars(verdict) for name, verdict in self.searches.items()},
            "groups": [group_report(group) for group in self.groups],
            "gaining": [jsonable(dict(secret)) for secret in self.gaining],
        }
        signals = {name: asdict(signal) for name, signal in self.signals.items()}
        return (
            envelope("explain")
            | vars(self)
            | {"signals": signals, "flips": estimate_report(self.flips)}
            | searches
        )


def leading_columns(result: ExplainResult) -> list[str]:
    """Return the columns with the largest attributions, and the secrets wherever they rank."""
    plain, defended = result.attributions["plain"], result.attributions["defended"]
    ranked = sorted(plain, key=lambda name: -max(plain[name], defended.get(name, 0)))
    return [name for place, name in enumerate(ranked) if place < _MAX_SHOWN or name in result.secrets]


def _attribution_table(result: ExplainResult) -> list[list[Piece]]:
    sides = {side: result.attributions[side] for side in ("plain", "defended")}
    largest = max((weight for side in sides.values() for weight in side.values()), default=0) or 1
    rows: list[list[Piece]] = []
    for name in leading_columns(result):
        rows.append([(name, "bold" if name in result.secrets else "")])
        for side in sides.values():
            bar = "#" * round(side.get(name, 0) / largest * _BAR_WIDTH)
            rows[-1] += [f"{side[name]:.3f}", (bar, "cyan")] if side else ["-", ""]
    if result.secret_on_top:
        rows.append(["secret on top"])
        for top in map(result.secret_on_top.get, sides):
            rows[-1] += ["-" if top is None else f"{top:.0%}", "of rows"]
    headings = ["mean weight", EXPLAINER_TITLES[result.explainer], "", "defended", ""]
    return _under_headings(headings, rows)


def _under_headings(headings: list[str], rows: list[list[Piece]]) -> list[list[Piece]]:
    """Return the rows under bold headings, or nothing if there are no rows."""
    return rows and [[(heading, "bold" if heading else "") for heading in headings], *rows]
