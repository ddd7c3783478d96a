"""The result of `measure`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from verifair.results.check import InputDomain
from verifair.results.encoding import dumps, envelope, jsonable, shown
from verifair.results.estimate import Estimate, described, ends, estimate_report
from verifair.results.page import VERDICT_STYLES, Page, Piece, Printed

Verdict = Literal["holds", "fails", "unknown"]

_BAR_WIDTH = 24
# For each metric: whether it is a share of people, and what it says.
_METRICS = {
    "parity_difference": (True, "highest rate minus lowest"),
    "parity_ratio": (False, "lowest rate over highest"),
    "minority_ratio": (False, "minority's rate over majority's"),
    "equal_opportunity_difference": (True, "parity_difference among the deserving"),
    "equal_opportunity_ratio": (False, "parity_ratio among the deserving"),
    "equalized_odds_difference": (True, "the worse of the deserving and the rest"),
    "equalized_odds_ratio": (False, "the worse of the deserving and the rest"),
    "spread": (True, "whose outcome the secret alone changes"),
    "counterfactual_spread": (True, "also through what the secret causes"),
    "vulnerability": (True, "chance of guessing the group"),
}
_ALWAYS_REPORTED = ("parity_difference", "parity_ratio", "spread", "vulnerability")


class Group(NamedTuple):
    secret: Mapping[str, Any]
    rate: Estimate | None  # None if nobody is in it


class ObservedGroup(Group):
    """A group of rows. It still unpacks as its secret and its rate."""

    selected: int
    total: int
    sampling_interval: Estimate | None
    true_positive_rate: Estimate | None = None
    false_positive_rate: Estimate | None = None


class Missing(NamedTuple):
    """The rows whose secret is missing. They are in no other figure."""

    selected: int
    total: int


class Requirement(NamedTuple):
    text: str
    verdict: Verdict


def overall(requirements: Sequence[Requirement]) -> Verdict | None:
    worst_first: tuple[Verdict, ...] = ("fails", "unknown", "holds")
    return next((word for word in worst_first if any(each.verdict == word for each in requirements)), None)


class Region(NamedTuple):
    condition: str
    share: Estimate  # of all people, those who meet the condition and are affected
    whole: bool  # whether everybody who meets it is affected


class ObservedRegion(Region):
    affected: int
    total: int  # the rows that meet the condition


class Population(NamedTuple):
    kind: str
    name: str | None = None


class DataPopulation(Population):
    size: int


@dataclass(frozen=True, kw_only=True)
class Figures:
    groups: tuple[Group, ...] = ()
    parity_difference: Estimate | None = None
    parity_ratio: Estimate | None = None
    minority_ratio: Estimate | None = None
    spread: Estimate | None = None
    counterfactual_spread: Estimate | None = None
    vulnerability: Estimate | None = None
    strata: tuple["Stratum", ...] = ()
    # On data:
    missing: Missing | None = None
    sampling_intervals: Mapping[str, Estimate] = field(default_factory=dict)
    is_labeled: bool = False
    equal_opportunity_difference: Estimate | None = None
    equal_opportunity_ratio: Estimate | None = None
    equalized_odds_difference: Estimate | None = None
    equalized_odds_ratio: Estimate | None = None


@dataclass(frozen=True, kw_only=True)
class Stratum(Figures):
    given: Any


@dataclass(frozen=True, kw_only=True, repr=False)
class MeasureResult(Printed, Figures):
    """True only if it has requirements and they all hold."""

    verdict: Verdict | None
    function: str
    secrets: tuple[str, ...]
    reason: str | None = None
    requirements: tuple[Requirement, ...] = ()
    population: Population | None = None
    by_secret: Mapping[str, Figures] = field(default_factory=dict)
    raises: Estimate | None = None
    regions: tuple[Region, ...] = ()
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    domains: Mapping[str, InputDomain] = field(default_factory=dict)
    conditioned_on: str | None = None

    def __bool__(self) -> bool:
        if self.verdict is None:
            raise TypeError("this measurement has no verdict; pass require=..., as in 'parity_ratio >= 0.8'")
        return self.verdict == "holds"

    def __repr__(self) -> str:
        return str(measure_page(self))

    def to_json(self) -> str:
        """What `--format json` prints."""
        regions = [
            region._asdict() | getattr(region, "__dict__", {}) | {"share": estimate_report(region.share)}
            for region in self.regions
        ]
        return dumps(
            envelope("measure")
            | {
                name: getattr(self, name)
                for name in ("verdict", "function", "secrets", "reason", "assumptions", "warnings")
            }
            | {
                "requirements": [requirement._asdict() for requirement in self.requirements],
                "domains": {name: domain._asdict() for name, domain in self.domains.items()},
                "population": self.population
                and self.population._asdict() | getattr(self.population, "__dict__", {}),
                **_figures_report(self),
                "by_secret": {name: _figures_report(figures) for name, figures in self.by_secret.items()},
                "raises": estimate_report(self.raises),
                "regions": regions,
            }
        )


def _metrics_of(figures: Figures) -> list[str]:
    return [name for name in _METRICS if figures.is_labeled or not name.startswith("equal")]


def _group_report(group: Group) -> dict[str, Any]:
    report = {"secret": jsonable(dict(group.secret)), "rate": estimate_report(group.rate)}
    observed = vars(group) if isinstance(group, ObservedGroup) else {}
    return report | {
        name: part if isinstance(part, int) else estimate_report(part) for name, part in observed.items()
    }


def _figures_report(figures: Figures) -> dict[str, Any]:
    report: dict[str, Any] = {"groups": [_group_report(group) for group in figures.groups]}
    report |= {name: estimate_report(getattr(figures, name)) for name in _metrics_of(figures)}
    if figures.missing is not None:
        intervals = {name: estimate_report(interval) for name, interval in figures.sampling_intervals.items()}
        report |= {"missing": figures.missing._asdict(), "sampling_intervals": intervals}
    strata = [{"given": jsonable(stratum.given)} | _figures_report(stratum) for stratum in figures.strata]
    return report | ({"strata": strata} if strata else {})


def group_name(secret: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} = {shown(value)}" if name.replace(".", "").isidentifier() else f"({name}) = {shown(value)}"
        for name, value in secret.items()
    )


def measure_page(result: MeasureResult) -> Page:
    page, word = Page(), result.verdict or "measured"
    page.add(
        (word, VERDICT_STYLES[word]),
        (f": outcomes of {result.function}, by {' and '.join(result.secrets)}", "bold"),
    )
    sections: list[tuple[str, Figures]] = [("", result)] if result.groups else []
    sections += [(f"by {name} alone", figures) for name, figures in result.by_secret.items()]
    sections += [
        (f"where {result.conditioned_on} is {shown(stratum.given)}", stratum) for stratum in result.strata
    ]
    for title, figures in sections:
        page.add()
        if title:
            page.add((title, "bold"))
        _figures(page, figures, explained=not title)
    if result.regions:
        page.add()
        page.add(("where the spread lies", "bold"))
        for condition, share, whole in result.regions:
            figure, guarantee = described(share)
            page.add(f"  {'' if whole else 'some with '}{condition}: {figure}", (f"  ({guarantee})", "dim"))
    page.add()
    if result.raises and result.raises.upper > 0:
        page.listed(
            "raising", ["{} of runs ({}), which count as not favorable".format(*described(result.raises))]
        )
    page.listed("required", [f"{text}: {verdict}" for text, verdict in result.requirements])
    page.listed("reason", [result.reason] if result.reason else [])
    page.listed("assuming", result.assumptions)
    page.listed("warning", result.warnings)
    return page


def _figures(page: Page, figures: Figures, explained: bool) -> None:
    headings = ["group", "favorable"]
    headings += ["", "rows", "sampling interval"] * (figures.missing is not None)
    headings += ["true positive", "false positive"] * figures.is_labeled
    rows: list[list[Piece]] = [
        [(heading, "bold") for heading in headings],
        *(_group_row(group, figures.is_labeled) for group in figures.groups),
    ]
    if figures.missing and figures.missing.total:
        rows.append(
            ["secret missing", "", "", "{:,} of {:,}".format(*figures.missing), ("counted apart", "dim")]
        )
    page.table(rows)
    page.add()
    rows = []
    for name in _metrics_of(figures):
        is_share, meaning = _METRICS[name]
        if (estimate := getattr(figures, name)) or name in _ALWAYS_REPORTED or name.startswith("equal"):
            figure, guarantee = described(estimate, is_share)
            if interval := figures.sampling_intervals.get(name):
                guarantee += f"; sampling {ends(interval, is_share, 3)}"
            meaning = (
                "in the worst stratum" if figures.strata and name.startswith(("parity", "equal")) else meaning
            )
            rows.append([name, (figure, "bold"), (guarantee, "dim"), *[meaning] * explained])
    page.table(rows)


def _group_row(group: Group, is_labeled: bool) -> list[Piece]:
    figure, guarantee = described(group.rate) if group.rate else ("nobody", "")
    filled = round(group.rate.value * _BAR_WIDTH) if group.rate else 0
    row: list[Piece] = [
        group_name(group.secret),
        figure,
        ("#" * filled + "." * (_BAR_WIDTH - filled), "cyan"),
    ]
    if not isinstance(group, ObservedGroup):
        return [*row, (guarantee, "dim")]
    interval = ends(group.sampling_interval, True, 3) if group.sampling_interval else ""
    error_rates = [described(rate)[0] for rate in (group.true_positive_rate, group.false_positive_rate)]
    return [*row, f"{group.selected:,} of {group.total:,}", (interval, "dim"), *error_rates * is_labeled]
