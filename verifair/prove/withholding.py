"""Keeps the values of the data's rows out of the two people that a check shows.

A withheld value is replaced by the number of a row that has it, as in `<name of row 17>`. Anybody with the
data can restore it, as `verify` does.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from verifair.ir.program.inputs import Input
from verifair.ir.values.plain import comparable
from verifair.ir.values.records import field_names
from verifair.prove.result import Witness
from verifair.results.common import Outcome
from verifair.targets.privacy import NOT_SHOWN
from verifair.targets.subject import Subject

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from verifair.tables.table import Table

Person = Mapping[str, Any]


class Withholder:
    """Finds the values of a witness that could identify a row, and replaces them."""

    def __init__(self, subject: Subject, table: "Table") -> None:
        self._subject, self._table = subject, table
        self._inputs = [item for item in subject.program.inputs if table.has(item.name)]

    def exposure(self, people: tuple[Person, Person]) -> tuple[int, bool]:
        """Return how many values would be withheld, and whether either person happens to equal a row."""
        count = sum(len(self._private_values(person, None)) for person in people)
        return count, any(map(self._equals_a_row, people))

    def withhold_private(self, pair: Witness) -> Witness:
        """Return the pair as it may be shown. If one person is a row, only the secrets may remain."""
        own_row = next((row for row in pair.rows if row is not None), None)
        return self.withhold(pair, [self._private_values(person, own_row) for person in pair.inputs])

    def withhold(self, pair: Witness, withheld: Sequence[Mapping[str, int]]) -> Witness:
        """Return the pair with a row's number in place of the given inputs of each person."""
        first, second = withheld
        if not first and not second:
            return pair
        shown = [
            {**person, **{name: f"<{name} of row {row}>" for name, row in rows.items()}}
            for person, rows in zip(pair.inputs, withheld, strict=True)
        ]
        one, other = map(self._outcome, shown, pair.outcomes)
        return dataclasses.replace(
            pair, inputs=(shown[0], shown[1]), outcomes=(one, other), withheld=(first, second)
        )

    def _private_values(self, person: Person, own_row: int | None) -> dict[str, int]:
        """Return, for each input whose value must not be shown, a row that has this value."""
        found = {}
        for item in self._inputs:
            if own_row is not None and item not in self._subject.secrets:
                found[item.name] = own_row
            elif not self._subject.privacy.allows(item, person[item.name]):
                rows = self._rows_with(item, person[item.name])
                if rows.any():
                    found[item.name] = int(rows.argmax())
        return found

    def _equals_a_row(self, person: Person) -> bool:
        import numpy as np

        matches = [self._rows_with(item, person[item.name]) for item in self._inputs]
        return bool(matches) and bool(np.logical_and.reduce(matches).any())

    def _rows_with(self, item: Input, value: Any) -> "NDArray[np.bool_]":
        import numpy as np

        from verifair.tables.column import Numbers

        column = self._table.column(item.name, item.domain)
        if isinstance(column, Numbers) and type(value) in (int, float) and abs(value) < 2**63:
            return np.asarray(column.values == value)
        column = column.as_categories()
        return np.asarray(np.array([level == value for level in column.levels], bool)[column.codes])

    def _outcome(self, shown: Person, real: Outcome) -> Outcome:
        """Return the outcome to show, redacted if it may reveal a withheld input.

        If the person gets the same outcome with the placeholders as inputs, it reveals nothing.
        """
        if real.raised:
            return real
        try:
            is_same = comparable(self._subject.replay(shown).returned) == comparable(real.returned)
        except Exception:  # --outcome has raised on a placeholder
            is_same = False
        return real if is_same else Outcome(returned=self._redacted(real.returned))

    def _redacted(self, value: Any) -> Any:
        if (names := field_names(type(value))) is not None:
            return {name: self._redacted(getattr(value, name)) for name in names}
        if isinstance(value, dict):
            return {self._redacted(key): self._redacted(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return tuple(map(self._redacted, value))
        return value if self._subject.privacy.is_public(value) else NOT_SHOWN
