"""Proves whether a protected attribute can change a decision."""

from typing import TYPE_CHECKING, Any

from verifair.errors import VerifairError
from verifair.version import __version__

if TYPE_CHECKING:
    from verifair.api import CheckResult, Estimate, MeasureResult, Outcome, Witness, check, export, measure

__all__ = [
    "CheckResult",
    "Estimate",
    "MeasureResult",
    "Outcome",
    "VerifairError",
    "Witness",
    "__version__",
    "check",
    "export",
    "measure",
]


def __getattr__(name: str) -> Any:
    """Loads the library on first use, since pytest imports this package in every run."""
    if name not in __all__:
        raise AttributeError(f"module 'verifair' has no attribute {name!r}")
    from verifair import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
