"""Tells what the user's data and options show of a column, before the model has said how to read it."""

import copy
import functools
from typing import Any

from verifair.calling.guesses import Guess
from verifair.frontend.protocol import LoadContext, Rows
from verifair.ir.program.domains import TYPE_DOMAINS, Domain, listing
from verifair.runtime.errors import VerifairError
from verifair_models.model.domains import enumerate_values, has_missing

# A column is read as numbers that are listed one by one, or failing that, as text.
_READINGS = (listing([0, 1]), TYPE_DOMAINS[str])


class UserContext:
    """The user's data, options and guesses, as they bear on reading a model.

    Without a `LoadContext`, as for a model that a rule calls, nothing is known.
    """

    def __init__(self, context: LoadContext | None = None) -> None:
        self.context = context
        self.rows = context.rows if context else None
        self._values: dict[str, list[Any] | None] = {}

    def takes_other(self, guess: Guess) -> bool:
        """Record a guess, and return whether this run is to follow its other reading."""
        return self.context is not None and self.context.guesses.takes_other(guess)

    @property
    def model_columns(self) -> list[str]:
        """The names that `--model-columns` gives, if any."""
        return list(self.context.model_columns) if self.context else []

    @property
    def columns(self) -> list[str] | None:
        """The columns of the data that may be inputs, which a label or a weight is not."""
        if self.rows is None or self.context is None:
            return None
        aside = {self.rows.find(name) for name in self.context.set_aside}
        return [name for name in self.rows.columns if name not in aside]

    def domain(self, name: str) -> Domain | None:
        """Return the domain from `--domain`, the population or the data."""
        return self.stated(name) or self._in_data(name)

    def values(self, name: str) -> list[Any] | None:
        """Return the values that are not missing, from `--domain`, the population or the data."""
        if name not in self._values:
            domain = self.domain(name)
            self._values[name] = None if domain is None else enumerate_values(domain)
        return self._values[name]

    def values_in_data(self, name: str) -> list[Any]:
        """Return the data's values, whatever `--domain` says, with None for a missing one."""
        domain = self._in_data(name)
        return [] if domain is None else enumerate_values(domain) + ([None] if has_missing(domain) else [])

    def all_values(self, name: str) -> list[Any]:
        """Return the values of the data, with None for a missing one, and then those that are only stated."""
        return list(dict.fromkeys([*self.values_in_data(name), *(self.values(name) or ())]))

    def stated(self, name: str) -> Domain | None:
        """Return the domain that `--domain` or the population gives."""
        if self.context is None:
            return None
        if name in self.context.domains:
            return self.context.domains[name](None)
        return self.context.drawn[name]() if name in self.context.drawn else None

    def dtype(self, name: str) -> Any:
        """Return the column's type, if the data is a frame or a file that keeps types."""
        if self._in_data(name) is None:
            return None
        stored = self._scratch.stored(name, 0)
        return None if stored is None else stored.cells.dtype

    def stored_texts(self, name: str) -> set[str]:
        """Return the column's texts as they are stored, if the data is a frame or a file that keeps types."""
        stored = None if self._in_data(name) is None else self._scratch.stored(name, 0)
        return set() if stored is None else {cell for cell in stored.cells.unique() if isinstance(cell, str)}

    @functools.cached_property
    def _scratch(self) -> Rows:
        """A copy of the data, since the data itself keeps the first reading of each column."""
        assert self.rows is not None
        return copy.deepcopy(self.rows)

    def _in_data(self, name: str) -> Domain | None:
        if self.rows is None or self.rows.find(name) is None:
            return None
        for expected in _READINGS:
            try:
                return self._scratch.domain(name, expected)
            except VerifairError:
                continue  # if the cells are at fault, the reading that counts will say so
        return None
