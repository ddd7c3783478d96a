"""Audits of explanations, and manipulated models on which to test an audit. Each name loads on first use."""

import importlib
from typing import TYPE_CHECKING, Any

from verifair.runtime.errors import require_extra

if TYPE_CHECKING:
    from verifair.explain.counterfactuals.manipulation import train_manipulated, train_network
    from verifair.explain.knncad import KNNCAD
    from verifair.explain.scaffold import Scaffold

__all__ = ["KNNCAD", "Scaffold", "train_manipulated", "train_network"]

_HOMES = {"KNNCAD": "knncad", "Scaffold": "scaffold"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'verifair.explain' has no attribute {name!r}")
    if name not in _HOMES:
        require_extra("torch", "torch", f"`{name}`")
    return getattr(
        importlib.import_module(f"{__name__}.{_HOMES.get(name, 'counterfactuals.manipulation')}"), name
    )
