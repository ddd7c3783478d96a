"""Proves whether a protected attribute can change a decision."""

from typing import TYPE_CHECKING, Any

from verifair.errors import VerifairError
from verifair.version import __version__

if TYPE_CHECKING:
    from verifair.api import (
        audit,
        audit_explanations,
        check,
        check_poisoning,
        export,
        find_recourse,
        measure,
        prove_poisoning,
        show_images,
        simulate_poisoning,
        train_images,
        verify,
    )
    from verifair.results.audit import AuditResult
    from verifair.results.check import CheckResult, Outcome, Witness
    from verifair.results.estimate import Estimate
    from verifair.results.explain import ExplainResult
    from verifair.results.images import ShowImagesResult, TrainImagesResult
    from verifair.results.measure import MeasureResult
    from verifair.results.poisoning import PoisoningResult
    from verifair.results.recourse import Recourse, RecourseResult
    from verifair.results.simulation import SimulationResult
    from verifair.results.theorems import TheoremsResult
    from verifair.results.verify import VerifyResult

__all__ = [
    "AuditResult",
    "CheckResult",
    "Estimate",
    "ExplainResult",
    "MeasureResult",
    "Outcome",
    "PoisoningResult",
    "Recourse",
    "RecourseResult",
    "ShowImagesResult",
    "SimulationResult",
    "TheoremsResult",
    "TrainImagesResult",
    "VerifairError",
    "VerifyResult",
    "Witness",
    "__version__",
    "audit",
    "audit_explanations",
    "check",
    "check_poisoning",
    "export",
    "find_recourse",
    "measure",
    "prove_poisoning",
    "show_images",
    "simulate_poisoning",
    "train_images",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Loads the library on first use, since pytest imports this package in every run."""
    if name not in __all__:
        raise AttributeError(f"module 'verifair' has no attribute {name!r}")
    from verifair import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
