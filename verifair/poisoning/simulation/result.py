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
class CostRise:
    """How far the poison raises a median cost or a gap, with the standard error over the folds."""

    value: float
    standard_error: float | None  # None if the rise rests on a single fold

    def __str__(self) -> str:
        error = "" if self.standard_error is None else f" +/- {self.standard_error:.2f}"
        return f"{self.value:+.2f}{error}"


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
    rise: CostRise | None  # of the targeted people's cost
    gap_rise: CostRise | None  # None if everybody is targeted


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
        page = Page()
        what = f"{self.level} poisoning of {self.model}, with costs by the {self.generator} generator"
        page.add(("simulated", "bold"), (f": {what}", "bold"))
        if self.steps:
            headings = {"targeted": "cost", "f1": "F1"}
            if self.level != "global":
                headings = {"targeted": "cost, targeted", "others": "cost, others", "gap": "gap", "f1": "F1"}
            costs = [["none", "", *(_two_decimals(getattr(self.steps[0].before, name)) for name in headings)]]
            rises = {"rise": "rise"}
            if self.level != "global":
                rises = {"rise": "rise, targeted", "gap_rise": "rise of the gap"}
            effects, detections = [], []
            for step in self.steps:
                amounts = f"{step.targets} ({step.share:.0%})", f"{step.points} (+{step.growth:.0%})"
                costs.append([*amounts, *(_two_decimals(getattr(step.after, name)) for name in headings)])
                effects.append([f"{step.share:.0%}", *(str(getattr(step, name) or "-") for name in rises)])
                scores = (
                    f"{_two_decimals(each.precision)} / {each.recall:.2f}" for each in step.detection.values()
                )
                detections.append([f"{step.share:.0%}", *scores])
            page.add()
            page.table([["targets drawn", "points added", *headings.values()], *costs])
            page.add()
            page.add("  rise in the cost +/- its standard error over the folds")
            page.table([["targets drawn", *rises.values()], *effects])
            page.add()
            page.add("  precision / recall in spotting the poison")
            page.table([["targets drawn", *self.steps[0].detection], *detections])
        page.add()
        page.listed("targeted", [self.targeted])
        page.listed("cost", ["the median cost of recourse of the test rows that are correctly rejected"])
        page.listed("assuming", self.assumptions)
        page.listed("warning", [*filter(None, [self.reason]), *self.warnings])
        return page

    def _report(self) -> dict[str, Any]:
        steps = [asdict(step) for step in self.steps]
        for report, step in zip(steps, self.steps, strict=True):
            report["before"]["gap"], report["after"]["gap"] = step.before.gap, step.after.gap
        return envelope("poisoning simulate") | vars(self) | {"steps": steps}


def _two_decimals(number: float | None) -> str:
    return "-" if number is None else f"{number:.2f}"
