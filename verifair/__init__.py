"""Proves whether a protected attribute can change a decision."""

from typing import TYPE_CHECKING, Any

from verifair.errors import VerifairError
from verifair.version import __version__

if TYPE_CHECKING:
    from verifair.api import (
        AuditResult,
        CheckResult,
        Estimate,
        ExplainResult,
        MeasureResult,
        Outcome,
        PoisoningResult,
        Recourse,
        RecourseResult,
        ShowImagesResult,
        SimulationResult,
        TheoremsResult,
        TrainImagesResult,
        VerifyResult,
        Witness,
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
