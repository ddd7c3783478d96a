"""The result of `measure`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from verifair.fairness.review_page import add_comparisons
from verifair.fairness.review_result import ErrorCount, GroupScore, Swap, SwapShare, Versus, part_report
from verifair.results.base import Result
from verifair.results.common import InputDomain, PopulationSource, population_report
from verifair.results.estimate import Estimate, describe_estimate, estimate_report, interval_text
from verifair.results.page import Page, Piece, bar, verdict_page
from verifair.results.serialization import envelope, group_name, jsonable, short_text
from verifair.results.verdicts import RequirementVerdict
from verifair.runtime.notes import Assumption, Caveat, Reason

# For each metric: whether it is a share of people, and what it says.
_METRICS = {
    "parity_difference": (True, "highest rate minus lowest"),
    "parity_ratio": (False, "lowest rate over highest"),
    "impact_ratio": (False, "lowest rate over the reference's"),
    "minority_ratio": (False, "minority's rate over majority's"),
    "equal_opportunity_difference": (True, "highest true positive rate minus lowest"),
    "equal_opportunity_ratio": (False, "lowest true positive rate over highest"),
    "equalized_odds_difference": (True, "the worse of true and false positive rates"),
    "equalized_odds_ratio": (False, "the worse of true and false positive rates"),
    "spread": (True, "whose outcome the secret alone changes"),
    "counterfactual_spread": (True, "also through what the secret causes"),
    "vulnerability": (True, "chance of guessing the group"),
}
_ON_REQUEST = ("impact_ratio",)
_ALWAYS_REPORTED = ("parity_difference", "parity_ratio", "spread", "vulnerability")


@dataclass(frozen=True)
class Group:
    """The people who share a value of the secrets, and the rate at which they get the favorable outcome."""

    secret: Mapping[str, Any]
    rate: Estimate | None  # None if nobody is in it
    # On data:
    selected: int | None = None
    total: int | None = None
    sampling_interval: Estimate | None = None
    true_positive_rate: Estimate | None = None
    false_positive_rate: Estimate | None = None
    weight: float | None = None  # the sum of its survey weights, which `selected` and `total` ignore
    true_positives: ErrorCount | None = None
    false_positives: ErrorCount | None = None
    score: GroupScore | None = None
    versus: Versus | None = None  # None for the reference itself, and without `--reference`


@dataclass(frozen=True)
class Missing:
    """The rows whose secret is missing or is not stated. They are in no other figure."""

    selected: int
    total: int


@dataclass(frozen=True)
class RequirementResult:
    text: str
    verdict: RequirementVerdict


@dataclass(frozen=True)
class Region:
    """A condition on the inputs under which the secret changes some people's outcome."""

    condition: str
    share: Estimate  # of all people, those who meet the condition and are affected
    whole: bool  # whether everybody who meets it is affected
    # On data:
    affected: int | None = None
    total: int | None = None  # the rows that meet the condition


@dataclass(frozen=True, kw_only=True)
class Figures:
    """The groups and the metrics for one choice of secrets. A metric is None where it is undefined."""

    groups: tuple[Group, ...] = ()
    parity_difference: Estimate | None = None
    parity_ratio: Estimate | None = None
    minority_ratio: Estimate | None = None
    spread: Estimate | None = None
    counterfactual_spread: Estimate | None = None
    vulnerability: Estimate | None = None
    strata: tuple["Stratum", ...] = ()
    reference: Mapping[str, Any] | None = None  # the `secret` of the group that the others are compared with
    impact_ratio: Estimate | None = None  # with a reference, or if it is required
    # On data:
    missing: Missing | None = None
    missing_rate: Estimate | None = None
    sampling_intervals: Mapping[str, Estimate] = field(default_factory=dict)
    is_labeled: bool = False
    equal_opportunity_difference: Estimate | None = None
    equal_opportunity_ratio: Estimate | None = None
    equalized_odds_difference: Estimate | None = None
    equalized_odds_ratio: Estimate | None = None
    has_rates: bool = True  # false where a score was measured without a favorable outcome
    is_probable: bool = False  # with `--membership`, where each count is an expected one, rounded
    swaps: tuple[Swap, ...] = ()  # the pairs between which somebody's outcome changes, largest groups first
    directions: tuple[SwapShare, ...] = ()  # in their place over a population, with the largest share first


@dataclass(frozen=True, kw_only=True)
class Stratum(Figures):
    """The figures among the people who have one value of `--given`."""

    given: Any


def stratum_of(given: Any, figures: Figures) -> Stratum:
    return Stratum(given=given, **vars(figures))


@dataclass(frozen=True, kw_only=True, repr=False)
class MeasureResult(Result, Figures):
    """The rates and metrics of a measurement. It is true only if it has requirements and they all hold."""

    verdict: RequirementVerdict | None
    function: str
    secrets: tuple[str, ...]
    reason: Reason | None = None
    requirements: tuple[RequirementResult, ...] = ()
    population: PopulationSource | None = None
    by_secret: Mapping[str, Figures] = field(default_factory=dict)
    raises: Estimate | None = None
    regions: tuple[Region, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    warnings: tuple[Caveat, ...] = ()
    domains: Mapping[str, InputDomain] = field(default_factory=dict)
    conditioned_on: str | None = None
    score: str | None = None  # the expression of `--score`
    controls: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        if self.verdict is None:
            raise TypeError("this measurement has no verdict; pass require=..., as in 'parity_ratio >= 0.8'")
        return self.verdict == "holds"

    def _page(self) -> Page:
        return _measure_page(self)

    def _report(self) -> dict[str, Any]:
        plain = ("verdict", "function", "secrets", "reason", "assumptions", "warnings")
        return envelope("measure") | {
            **{name: getattr(self, name) for name in plain},
            "requirements": [asdict(requirement) for requirement in self.requirements],
            "domains": {name: asdict(domain) for name, domain in self.domains.items()},
            "population": population_report(self.population),
            **_figures_report(self),
            "by_secret": {name: _figures_report(figures) for name, figures in self.by_secret.items()},
            "raises": estimate_report(self.raises),
            "regions": [_region_report(region) for region in self.regions],
            **({"score": self.score, "controls": list(self.controls)} if self.score else {}),
        }


def topic_of(result: MeasureResult) -> str:
    """Return the headline of a result, such as "outcomes of approve, by sex"."""
    return f"outcomes of {result.function}, by {' and '.join(result.secrets)}"


def _metric_names(figures: Figures) -> list[str]:
    names = [name for name in _METRICS if figures.is_labeled or not name.startswith("equal")]
    return [name for name in names if name not in _ON_REQUEST or getattr(figures, name)]


def _region_report(region: Region) -> dict[str, Any]:
    known = {name: value for name, value in vars(region).items() if value is not None}
    return known | {"share": estimate_report(region.share)}


def _group_report(group: Group, is_labeled: bool) -> dict[str, Any]:
    report: dict[str, Any] = {"secret": jsonable(dict(group.secret)), "rate": estimate_report(group.rate)}
    for name in ("true_positives", "false_positives", "score", "versus"):
        if (part := getattr(group, name)) is not None:
            report[name] = part_report(part)
    if group.total is None:
        return report
    report |= {"selected": group.selected, "total": group.total}
    if group.weight is not None:
        report["weight"] = group.weight
    estimates = ["sampling_interval", *(["true_positive_rate", "false_positive_rate"] if is_labeled else [])]
    return report | {name: estimate_report(getattr(group, name)) for name in estimates}


def _figures_report(figures: Figures) -> dict[str, Any]:
    report: dict[str, Any] = {"groups": [_group_report(each, figures.is_labeled) for each in figures.groups]}
    report |= {name: estimate_report(getattr(figures, name)) for name in _metric_names(figures)}
    if figures.missing is not None:
        intervals = {name: estimate_report(interval) for name, interval in figures.sampling_intervals.items()}
        report |= {"missing": asdict(figures.missing), "sampling_intervals": intervals}
    if figures.missing_rate is not None:
        report["missing_rate"] = estimate_report(figures.missing_rate)
    if figures.reference is not None:
        report["reference"] = part_report(figures.reference)
    if figures.swaps:
        report["swaps"] = [part_report(swap) for swap in figures.swaps]
    if figures.directions:
        report["directions"] = [part_report(direction) for direction in figures.directions]
    if figures.is_probable:
        report["is_probable"] = True
    if not figures.has_rates:
        report["has_rates"] = False
    strata = [{"given": jsonable(stratum.given)} | _figures_report(stratum) for stratum in figures.strata]
    return report | ({"strata": strata} if strata else {})


def _measure_page(result: MeasureResult) -> Page:
    page = verdict_page(result.verdict, topic_of(result))
    sections: list[tuple[str, Figures]] = [("", result)] if result.groups else []
    sections += [(f"by {name} alone", figures) for name, figures in result.by_secret.items()]
    for stratum in result.strata:
        sections.append((f"where {result.conditioned_on} is {short_text(stratum.given)}", stratum))
    for title, figures in sections:
        if title or figures.has_rates:
            page.add()
        if title:
            page.add((title, "bold"))
        if figures.has_rates:
            _add_figures(page, figures, with_meanings=not title)
        add_comparisons(page, figures, result.score)
        if not figures.has_rates and figures.missing and figures.missing.total:
            page.add(
                (
                    f"  the secret is missing for {figures.missing.total:,} people, who are counted apart",
                    "dim",
                )
            )
    if result.regions:
        page.add()
        page.add(("where the spread lies", "bold"))
        for region in result.regions:
            figure, guarantee = describe_estimate(region.share)
            who = region.condition if region.whole else f"some with {region.condition}"
            page.add(f"  {who}: {figure}", (f"  ({guarantee})", "dim"))
    page.add()
    if result.raises and result.raises.upper > 0:
        figure, guarantee = describe_estimate(result.raises)
        ending = "count as not favorable" if result.has_rates else "have no score"
        page.listed("raising", [f"{figure} of runs ({guarantee}), which {ending}"])
    page.listed("required", [f"{each.text}: {each.verdict}" for each in result.requirements])
    page.listed("reason", [result.reason] if result.reason else [])
    page.listed("assuming", result.assumptions)
    page.listed("warning", result.warnings)
    return page


def _add_figures(page: Page, figures: Figures, with_meanings: bool) -> None:
    headings = ["group", "favorable"]
    if figures.missing is not None:
        headings += ["", *(("expected", "bounds") if figures.is_probable else ("rows", "sampling interval"))]
    rows = [_group_row(group, figures.is_probable) for group in figures.groups]
    if figures.missing and figures.missing.total:
        rate = describe_estimate(figures.missing_rate)[0] if figures.missing_rate else ""
        counts = f"{figures.missing.selected:,} of {figures.missing.total:,}"
        rows.append(["secret missing", rate, "", counts, ("counted apart", "dim")])
    page.headed_table(headings, rows)
    page.add()
    rows = []
    for name in _metric_names(figures):
        is_share, meaning = _METRICS[name]
        if figures.is_probable and name in ("spread", "vulnerability"):
            continue
        if (estimate := getattr(figures, name)) or name in _ALWAYS_REPORTED or name.startswith("equal"):
            figure, guarantee = describe_estimate(estimate, is_share)
            if interval := figures.sampling_intervals.get(name):
                guarantee += f"; sampling {interval_text(interval, is_share, 3)}"
            if figures.strata and name.startswith(("parity", "equal", "impact")):
                meaning = "in the worst stratum"
            row: list[Piece] = [name, (figure, "bold"), (guarantee, "dim")]
            rows.append([*row, meaning] if with_meanings else row)
    page.table(rows)


def _group_row(group: Group, is_probable: bool) -> list[Piece]:
    figure, guarantee = describe_estimate(group.rate) if group.rate else ("nobody", "")
    row: list[Piece] = [group_name(group.secret), figure, bar(group.rate.value if group.rate else 0)]
    if group.total is None:
        return [*row, (guarantee, "dim")]
    bounds = group.rate if is_probable else group.sampling_interval
    interval = interval_text(bounds, True, 3) if bounds else ""
    return [*row, f"{group.selected:,} of {group.total:,}", (interval, "dim")]


def unknown_figures(
    function: str, secrets: tuple[str, ...], required: Iterable[str], reason: Reason
) -> MeasureResult:
    """Return the result of a measurement that stopped before it had any figure."""
    requirements = tuple(RequirementResult(text, "unknown") for text in required)
    return MeasureResult(
        verdict="unknown", function=function, secrets=secrets, reason=reason, requirements=requirements
    )
