"""Proves whether a protected attribute can change a decision."""

from typing import TYPE_CHECKING, Any

from verifair.runtime.errors import VerifairError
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
    from verifair.evidence.audit_result import AuditResult
    from verifair.evidence.verify_result import VerifyResult
    from verifair.explain.images.result import ShowImagesResult, TrainImagesResult
    from verifair.explain.result import ExplainResult
    from verifair.fairness.result import MeasureResult
    from verifair.poisoning.exact.result import PoisoningResult
    from verifair.poisoning.proofs.result import TheoremsResult
    from verifair.poisoning.simulation.result import SimulationResult
    from verifair.prove.result import CheckResult, Witness
    from verifair.recourse.result import Recourse, RecourseResult
    from verifair.results.common import Outcome
    from verifair.results.estimate import Estimate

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
    """Load the library on first use, since pytest imports this package in every run."""
    if name not in __all__:
        raise AttributeError(f"module 'verifair' has no attribute {name!r}")
    from verifair import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
