"""The result of `explain`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from verifair.results.base import Result
from verifair.results.estimate import Estimate, describe_estimate, estimate_report
from verifair.results.page import Page, Piece
from verifair.results.serialization import envelope, group_name, jsonable
from verifair.runtime.notes import Assumption, Caveat, Reason

COUNTERFACTUAL_EXPLAINERS = (
    "wachter",
    "sparse",
    "prototype",
    "dice",
)  # the explainers that search for a counterfactual
EXPLAINER_TITLES = {
    "lime": "LIME",
    "shap": "KernelSHAP",
    "dice": "DiCE",
    "wachter": "Wachter's search",
    "sparse": "the sparse search",
    "prototype": "the prototype search",
}
_SIGNAL_MEANINGS = {
    "gap": "the mean KNN-CAD score of real rows, minus that of the queries",
    "swap": "the influence that moves from one column to another, on the queries",
    "reduction": "the largest factor by which a shifted start cuts a group's cost",
}
_MAX_SHOWN = 10
_BAR_WIDTH = 20


@dataclass(frozen=True)
class Signal:
    """One statistic of the audit. It raises an alarm if its value reaches the threshold."""

    value: float
    threshold: float


@dataclass(frozen=True)
class GroupShift:
    """How much cheaper one group's recourse gets if the search starts from a slightly shifted row.

    The costs are means over some rejected rows, and are always measured from the original row.
    """

    secret: Mapping[str, Any]
    total: int  # the rows that were searched from
    cost: float
    shifted_cost: float
    shift: Mapping[str, float]
    shift_size: float  # in the units of a cost
    exact_cost: float | None = None

    @property
    def reduction(self) -> float:
        """The factor by which the shift cuts the cost."""
        return self.cost / self.shifted_cost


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
    groups: tuple[GroupShift, ...] = ()
    total: int = 0  # the rows that were explained
    assumptions: tuple[Assumption, ...] = ()
    warnings: tuple[Caveat, ...] = ()

    def __bool__(self) -> bool:
        raise TypeError("an audit of explanations proves nothing; look at `detected` and `flips`")

    def _page(self) -> Page:
        return _explain_page(self)

    def _report(self) -> dict[str, Any]:
        groups = [
            asdict(group) | {"secret": jsonable(dict(group.secret)), "reduction": group.reduction}
            for group in self.groups
        ]
        signals = {name: asdict(signal) for name, signal in self.signals.items()}
        return (
            envelope("explain")
            | vars(self)
            | {"signals": signals, "flips": estimate_report(self.flips), "groups": groups}
        )


def leading_columns(result: ExplainResult) -> list[str]:
    """Return the columns with the largest attributions, and the secrets wherever they rank."""
    plain, defended = result.attributions["plain"], result.attributions["defended"]
    ranked = sorted(plain, key=lambda name: -max(plain[name], defended.get(name, 0)))
    return [name for place, name in enumerate(ranked) if place < _MAX_SHOWN or name in result.secrets]


def _explain_page(result: ExplainResult) -> Page:
    page, title, name = Page(), EXPLAINER_TITLES[result.explainer], result.function
    claim = (
        f"a small shift of the start of {title} makes recourse from {name} far cheaper"
        if result.explainer in COUNTERFACTUAL_EXPLAINERS
        else f"{name} treats the queries of {title} differently from real rows"
    )
    if result.detected is None:
        page.add(("unknown", "bold yellow"), (f": could not tell whether {claim}", "bold"))
    elif result.detected:
        page.add(("detected", "bold red"), (f": {claim}", "bold"))
    else:
        page.add(("not detected", "bold"), (f": this test found no sign that {claim}", "bold"))
    page.add()
    if result.signals:
        page.table(
            [
                [
                    key,
                    (f"{signal.value:.2f}", "bold"),
                    (f"alarm from {signal.threshold:g}", "dim"),
                    _SIGNAL_MEANINGS[key],
                ]
                for key, signal in result.signals.items()
            ]
        )
        page.add()
    for table in (_attribution_table(result), _group_table(result)):
        if len(table) > 1:
            page.table(table)
            page.add()
    page.listed(
        "swapped",
        ["{} sways real rows, and {} sways the queries".format(*result.swapped)] if result.swapped else [],
    )
    if result.flips:
        share = f"{'' if result.flips.exact is not None else 'at least '}{describe_estimate(result.flips)[0]}"
        page.listed(
            "flips",
            [f"{share} of real rows get another decision when only {' or '.join(result.secrets)} changes"],
        )
    page.listed("reason", filter(None, [result.reason]))
    page.listed("assuming", result.assumptions)
    page.listed("warning", result.warnings)
    if result.detected:
        page.add(
            ("note: ", "bold"),
            f"do not rely on {title} for this model; the test cannot tell intent from accident",
        )
    elif result.detected is not None:
        page.add(
            ("note: ", "bold"),
            "this is no proof that the model is honest or fair;"
            " `verifair check` can prove that the secret has no effect",
        )
    return page


def _attribution_table(result: ExplainResult) -> list[list[Piece]]:
    sides = [result.attributions[side] for side in ("plain", "defended")]
    largest = max((weight for side in sides for weight in side.values()), default=0) or 1
    rows: list[list[Piece]] = [
        [("mean weight", "bold"), (EXPLAINER_TITLES[result.explainer], "bold"), "", ("defended", "bold"), ""]
    ]
    for name in leading_columns(result):
        rows.append([(name, "bold" if name in result.secrets else "")])
        for side in sides:
            rows[-1] += (
                [f"{side[name]:.3f}", ("#" * round(side[name] / largest * _BAR_WIDTH), "cyan")]
                if side
                else ["-", ""]
            )
    if tops := [result.secret_on_top.get(side) for side in result.secret_on_top and ("plain", "defended")]:
        rows.append(
            [
                "secret on top",
                *(cell for top in tops for cell in ("-" if top is None else f"{top:.0%}", "of rows")),
            ]
        )
    return rows


def _group_table(result: ExplainResult) -> list[list[Piece]]:
    rows: list[list[Piece]] = [
        [
            (heading, "bold")
            for heading in (
                "group",
                "rows",
                "cost",
                "from a shifted start",
                "reduction",
                "exact cost",
                "size of the shift",
            )
        ]
    ]
    for group in result.groups:
        costs = [f"{cost:.3g}" for cost in (group.cost, group.shifted_cost)]
        exact = "-" if group.exact_cost is None else f"{group.exact_cost:.3g}"
        rows.append(
            [
                group_name(group.secret),
                str(group.total),
                *costs,
                f"{group.reduction:.1f} times",
                exact,
                f"{group.shift_size:.3g}",
            ]
        )
    return rows
