"""The result of `measure`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from verifair.results.check import InputDomain
from verifair.results.encoding import dumps, envelope, jsonable, shown
from verifair.results.estimate import Estimate, described, estimate_report
from verifair.results.page import VERDICT_STYLES, Page, Piece, Printed

Verdict = Literal["holds", "fails", "unknown"]

_BAR_WIDTH = 24
# For each metric: whether it is a share of people, and what it says.
_METRICS = {
    "parity_difference": (True, "highest rate minus lowest"),
    "parity_ratio": (False, "lowest rate over highest"),
    "minority_ratio": (False, "minority's rate over majority's"),
    "spread": (True, "whose outcome the secret alone changes"),
    "counterfactual_spread": (True, "also through what the secret causes"),
    "vulnerability": (True, "chance of guessing the group"),
}
_ALWAYS_REPORTED = ("parity_difference", "parity_ratio", "spread", "vulnerability")


class Group(NamedTuple):
    secret: Mapping[str, Any]
    rate: Estimate | None  # None if nobody is in it


class Requirement(NamedTuple):
    text: str
    verdict: Verdict


class Region(NamedTuple):
    condition: str
    share: Estimate  # of all people, those who meet the condition and are affected
    whole: bool  # whether everybody who meets it is affected


class Population(NamedTuple):
    kind: str
    name: str | None = None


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
        regions = [region._asdict() | {"share": estimate_report(region.share)} for region in self.regions]
        return dumps(
            envelope("measure")
            | {
                name: getattr(self, name)
                for name in ("verdict", "function", "secrets", "reason", "assumptions", "warnings")
            }
            | {
                "requirements": [requirement._asdict() for requirement in self.requirements],
                "domains": {name: domain._asdict() for name, domain in self.domains.items()},
                "population": self.population and self.population._asdict(),
                **_figures_report(self),
                "by_secret": {name: _figures_report(figures) for name, figures in self.by_secret.items()},
                "raises": estimate_report(self.raises),
                "regions": regions,
            }
        )


def _figures_report(figures: Figures) -> dict[str, Any]:
    groups = [
        {"secret": jsonable(dict(secret)), "rate": estimate_report(rate)} for secret, rate in figures.groups
    ]
    report: dict[str, Any] = {"groups": groups} | {
        name: estimate_report(getattr(figures, name)) for name in _METRICS
    }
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
    rows: list[list[Piece]] = [[("group", "bold"), ("favorable", "bold")]]
    for secret, rate in figures.groups:
        figure, guarantee = described(rate) if rate else ("nobody", "")
        filled = round(rate.value * _BAR_WIDTH) if rate else 0
        rows.append(
            [
                group_name(secret),
                figure,
                ("#" * filled + "." * (_BAR_WIDTH - filled), "cyan"),
                (guarantee, "dim"),
            ]
        )
    page.table(rows)
    page.add()
    rows = []
    for name, (is_share, meaning) in _METRICS.items():
        if (estimate := getattr(figures, name)) or name in _ALWAYS_REPORTED:
            figure, guarantee = described(estimate, is_share)
            meaning = "in the worst stratum" if figures.strata and name.startswith("parity") else meaning
            rows.append([name, (figure, "bold"), (guarantee, "dim"), *[meaning] * explained])
    page.table(rows)
