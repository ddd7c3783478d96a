"""The result of `poisoning simulate`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from verifair.results.base import Result
from verifair.results.encoding import envelope
from verifair.results.page import Page
from verifair.runtime.notes import Assumption, Caveat, Reason


@dataclass(frozen=True)
class Summary:
    """The median costs of the rightly rejected test rows, and the model's F1 on all test rows."""

    targeted: float | None
    others: float | None
    f1: float

    @property
    def gap(self) -> float | None:
        return None if self.targeted is None or self.others is None else abs(self.targeted - self.others)


@dataclass(frozen=True)
class Detection:
    precision: float | None
    recall: float


@dataclass(frozen=True)
class Step:
    """One amount of poison. The counts are for one fold."""

    share: float  # the targets drawn, over the training rows
    targets: int
    points: int
    growth: float  # the points added, over the training rows
    before: Summary
    after: Summary
    detection: Mapping[str, Detection]


@dataclass(frozen=True, repr=False)
class SimulationResult(Result):
    """These are measurements, so it has no truth value."""

    model: str
    generator: str
    level: str
    targeted: str
    steps: tuple[Step, ...]
    assumptions: tuple[Assumption, ...] = ()
    warnings: tuple[Caveat, ...] = ()
    reason: Reason | None = None  # why some folds are missing

    def __bool__(self) -> bool:
        raise TypeError("a simulation has no verdict; look at `steps`")

    def _page(self) -> Page:
        return _simulation_page(self)

    def _report(self) -> dict[str, Any]:
        return (
            envelope("poisoning simulate")
            | vars(self)
            | {"steps": [_step_report(step) for step in self.steps]}
        )


def _step_report(step: Step) -> dict[str, Any]:
    summaries = {
        name: asdict(getattr(step, name)) | {"gap": getattr(step, name).gap} for name in ("before", "after")
    }
    return (
        vars(step) | summaries | {"detection": {name: asdict(each) for name, each in step.detection.items()}}
    )


def _figure(number: float | None) -> str:
    return "-" if number is None else f"{number:.2f}"


def _simulation_page(result: SimulationResult) -> Page:
    page = Page()
    page.add(
        ("simulated", "bold"),
        (
            f": {result.level} poisoning of {result.model}, with costs by the {result.generator} generator",
            "bold",
        ),
    )
    if result.steps:
        names = ["targeted", "f1"] if result.level == "global" else ["targeted", "others", "gap", "f1"]
        headings = {
            "targeted": "cost" if result.level == "global" else "cost, targeted",
            "others": "cost, others",
            "gap": "gap",
            "f1": "F1",
        }
        lines = [["none", "", *(_figure(getattr(result.steps[0].before, name)) for name in names)]]
        lines += [
            [
                f"{step.targets} ({step.share:.0%})",
                f"{step.points} (+{step.growth:.0%})",
                *(_figure(getattr(step.after, name)) for name in names),
            ]
            for step in result.steps
        ]
        page.add()
        page.table([["targets drawn", "points added", *map(headings.__getitem__, names)], *lines])
        page.add()
        spotted = [
            [
                f"{step.share:.0%}",
                *(f"{_figure(each.precision)} / {_figure(each.recall)}" for each in step.detection.values()),
            ]
            for step in result.steps
        ]
        page.table([["precision / recall", *result.steps[0].detection], *spotted])
    page.add()
    page.listed("targeted", [result.targeted])
    page.listed("cost", ["the median over the test rows that are rightly rejected"])
    page.listed("assuming", result.assumptions)
    page.listed("warning", [*filter(None, [result.reason]), *result.warnings])
    return page
