"""The result of `poisoning simulate`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from verifair.results.base import Result
from verifair.results.page import Page
from verifair.results.serialization import envelope
from verifair.runtime.notes import Assumption, Caveat, Reason


@dataclass(frozen=True)
class CostSummary:
    """The median costs of the correctly rejected test rows, and the model's F1 on all test rows."""

    targeted: float | None
    others: float | None
    f1: float

    @property
    def gap(self) -> float | None:
        return None if self.targeted is None or self.others is None else abs(self.targeted - self.others)


@dataclass(frozen=True)
class DetectorScore:
    """How well an outlier detector spots the poison. The precision is None if it flags nothing."""

    precision: float | None
    recall: float


@dataclass(frozen=True)
class PoisonStep:
    """The effect of one amount of poison. `targets` and `points` are means over the folds."""

    share: float  # the targets drawn, over the training rows
    targets: int
    points: int
    growth: float  # the points added, over the training rows
    before: CostSummary
    after: CostSummary
    detection: Mapping[str, DetectorScore]


@dataclass(frozen=True, repr=False)
class SimulationResult(Result):
    """The measured effect of each amount of poison. It proves nothing, so it has no truth value."""

    model: str
    generator: str
    level: str
    targeted: str
    steps: tuple[PoisonStep, ...]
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


def _step_report(step: PoisonStep) -> dict[str, Any]:
    summaries = {
        name: asdict(getattr(step, name)) | {"gap": getattr(step, name).gap} for name in ("before", "after")
    }
    return (
        vars(step) | summaries | {"detection": {name: asdict(each) for name, each in step.detection.items()}}
    )


def _two_decimals(number: float | None) -> str:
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
        lines = [["none", "", *(_two_decimals(getattr(result.steps[0].before, name)) for name in names)]]
        lines += [
            [
                f"{step.targets} ({step.share:.0%})",
                f"{step.points} (+{step.growth:.0%})",
                *(_two_decimals(getattr(step.after, name)) for name in names),
            ]
            for step in result.steps
        ]
        page.add()
        page.table([["targets drawn", "points added", *map(headings.__getitem__, names)], *lines])
        page.add()
        detections = [
            [
                f"{step.share:.0%}",
                *(
                    f"{_two_decimals(each.precision)} / {_two_decimals(each.recall)}"
                    for each in step.detection.values()
                ),
            ]
            for step in result.steps
        ]
        page.add("  precision / recall in spotting the poison")
        page.table([["targets drawn", *result.steps[0].detection], *detections])
    page.add()
    page.listed("targeted", [result.targeted])
    page.listed("cost", ["the median cost of recourse of the test rows that are correctly rejected"])
    page.listed("assuming", result.assumptions)
    page.listed("warning", [*filter(None, [result.reason]), *result.warnings])
    return page
