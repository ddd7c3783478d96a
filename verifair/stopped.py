"""The result of `images train`, when it was stopped before it could write a checkpoint."""

from dataclasses import dataclass, field

from verifair.explain.images.result import TrainImagesResult
from verifair.results.page import VERDICT_STYLES, Page
from verifair.runtime.notes import Reason


@dataclass(frozen=True, repr=False)
class StoppedTraining(TrainImagesResult):
    """Training that could not save a checkpoint in time."""

    reason: Reason = field(kw_only=True)

    @property
    def is_finished(self) -> bool:
        return False

    def _page(self) -> Page:
        finding = "Training was stopped. The same command goes on from the last checkpoint."
        page = Page()
        page.add(("unknown", VERDICT_STYLES["unknown"]), (f": {finding}", "bold"))
        page.add()
        page.listed("reason", [self.reason])
        return page
