"""Proves whether a protected attribute can change a decision."""

import sys
import types
from typing import TYPE_CHECKING, Any

from verifair.runtime.errors import VerifairError
from verifair.version import __version__

if TYPE_CHECKING:
    from verifair.api import (
        audit,
        audit_explanations,
        check,
        check_poisoning,
        compare,
        export,
        find_recourse,
        measure,
        prove_poisoning,
        proxies,
        repair,
        show_images,
        simulate_poisoning,
        train_images,
        verify,
    )
    from verifair.compare.result import CompareResult
    from verifair.evidence.audit.result import AuditResult
    from verifair.evidence.verify.result import VerifyResult
    from verifair.explain.images.result import ShowImagesResult, TrainImagesResult
    from verifair.explain.result import ExplainResult
    from verifair.fairness.result import MeasureResult
    from verifair.poisoning.exact.result import PoisoningResult
    from verifair.poisoning.proofs.result import TheoremsResult
    from verifair.poisoning.simulation.result import SimulationResult
    from verifair.prove.result import CheckResult, Witness
    from verifair.proxies.result import ProxiesResult
    from verifair.recourse.result import Recourse, RecourseResult
    from verifair.repair.result import RepairResult
    from verifair.results.common import Outcome
    from verifair.results.estimate import Estimate

__all__ = [
    "AuditResult",
    "CheckResult",
    "CompareResult",
    "Estimate",
    "ExplainResult",
    "MeasureResult",
    "Outcome",
    "PoisoningResult",
    "ProxiesResult",
    "Recourse",
    "RecourseResult",
    "RepairResult",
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
    "compare",
    "export",
    "find_recourse",
    "measure",
    "prove_poisoning",
    "proxies",
    "repair",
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


class _Package(types.ModuleType):
    """Keeps a subpackage, such as `compare`, from hiding the public function of the same name."""

    def __setattr__(self, name: str, value: object) -> None:
        if not (name in __all__ and isinstance(value, types.ModuleType)):  # as `import` binds one
            super().__setattr__(name, value)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle by name. joblib and Dask do so only for plain modules, when a function refers to one."""
        return __import__, (self.__name__,)


sys.modules[__name__].__class__ = _Package
