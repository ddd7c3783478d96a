"""Gives a bare booster the methods of an estimator, so that its result is a class and not a probability."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from verifair.ir.terms.arrays import Ints
from verifair_models.model.objects import class_names


class BareBooster(ABC):
    """A library's low-level model, as an estimator whose `predict` gives the booster's own output."""

    booster: Any
    width: int  # the number of classes, where there are more than two
    gives_classes = False  # whether its output is already the position of a class

    @abstractmethod
    def run(self, table: Any, **keywords: bool) -> Any:
        """Return the booster's output for a table, or with the keywords of `Links.margin`, its scores."""

    def predict(self, table: Any, **keywords: bool) -> Any:
        return self.run(table, **keywords)


class BareClassifier(BareBooster):
    """A booster whose `predict` gives the likeliest of the classes 0, 1 and so on."""

    @property
    def classes_(self) -> Ints:
        return np.arange(max(2, self.width))

    def predict(self, table: Any, **keywords: bool) -> Any:
        found = self.run(table, **keywords)
        if keywords or self.gives_classes:
            return found
        return found.argmax(axis=1) if found.ndim > 1 else (found > 0.5).astype(int)

    @property
    def predict_proba(self) -> Callable[[Any], Any]:
        """The method that gives each class's probability. It is absent if the booster gives only classes."""

        def probabilities(table: Any) -> Any:
            found = self.run(table)
            return found if found.ndim > 1 else np.stack([1 - found, found], axis=1)

        if self.gives_classes:
            raise AttributeError("predict_proba")
        return probabilities


def is_bare(model: Any) -> bool:
    """Return whether an object of a boosting library is its low-level `Booster`."""
    return type(model).__name__ == "Booster"


def booster_of(estimator: Any, base_class: str) -> Any:
    """Return the booster that a wrapper runs, or a fitted estimator with this base class, or else None."""
    if isinstance(estimator, BareBooster):
        return estimator.booster
    return getattr(estimator, "_Booster", None) if base_class in class_names(estimator) else None
