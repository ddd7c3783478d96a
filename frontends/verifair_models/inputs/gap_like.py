"""Finds the texts that look like a missing value, such as "NA", and that are categories to a model."""

import functools
from dataclasses import dataclass

import numpy as np

from verifair.ir.program.domains import Domain, listing
from verifair_models.libraries import adapter_for, inherited_adapters
from verifair_models.model.columns import ModelColumn
from verifair_models.model.model import Model
from verifair_models.model.objects import objects_in
from verifair_models.model.user_context import UserContext

_LIKE_A_GAP = ("none", "na", "n/a", "null", "nan", "?", "-", "--", ".", "unknown", "missing")


@dataclass
class GapLikeTexts:
    """Tells the reader of the data which such texts to keep, for a model that is only called."""

    model: Model
    user: UserContext

    def expected_in(self, column: ModelColumn) -> Domain | None:
        """Return the column's texts with the gap-like categories, or None to have it read as usual."""
        first, place = self.model.steps[0], self.model.columns.index(column)
        takes_any_text = adapter_for(first).takes_any_text(first, place)
        if not (self._known or takes_any_text):
            return None
        texts = [value for value in self.user.values(column.name) or () if isinstance(value, str)]
        if takes_any_text and texts:
            return listing([*texts, *(text for text in ("None", "NA", "N/A", "?") if text not in texts)])
        return listing([*texts, *sorted(self._known)]) if texts else None

    @functools.cached_property
    def _known(self) -> set[str]:
        """The gap-like texts that any part of the model knows as categories, in any column."""
        found: set[str] = set()
        for part in objects_in(self.model.estimator):
            for adapter in (adapter_for(part), *inherited_adapters(part)):
                lists = adapter.category_lists(part)
                for categories in lists if isinstance(lists, list) else ():
                    found.update(value for value in np.ravel(categories).tolist() if type(value) is str)
        return {text for text in found if text.strip().casefold() in _LIKE_A_GAP}
