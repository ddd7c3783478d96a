"""Remembers what goes into text that is not modeled, such as a printed dict.

All such text is one value, which shows no terms. An outcome cannot hold it, but a header, an exception or a
changed argument can. Any of those is then taken to hold all that went into any such text.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from verifair.ir.terms import ops
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Value, terms_in, walk
from verifair.runtime.errors import Span
from verifair_python.objects.handlers import handler_of
from verifair_python.objects.kinds import UNKNOWN_TEXT
from verifair_python.objects.run import Run


@dataclass
class UnknownTexts:
    """The terms that went into such text, each with the place where the text was made."""

    sources: dict[tuple[Term, Span | None], None] = field(default_factory=dict)

    def forget(self, places: Collection[Span]) -> None:
        """Leave out the text that is made at these places, as it is only printed or logged."""
        self.sources = {pair: None for pair in self.sources if pair[1] not in places}

    def behind(self, parts: Iterable[Value]) -> list[Term]:
        """Return the terms that may be in the unknown text among these parts."""
        return [term for term, _ in self.sources] if any(part is UNKNOWN_TEXT for part in parts) else []


def text_of(run: Run, *values: Value) -> Value:
    """Return unknown text that shows these values. An input that is only repeated decides nothing."""
    tables = [handler_of(part).mutable_parts(part) or {} for value in values for part in walk(value)]
    cells = [cell for table in tables for column in table.values() for cell in column]
    shown = [term for value in (*values, *cells) for term in terms_in(value) if not term.is_const]
    computed = [term for term in shown if term.op is not ops.VAR]
    place = next(iter(run.terms.here), None)
    for term in (*computed, *(run.machine.conditions if shown else ())):
        run.state(UnknownTexts).sources[term, place] = None
    return UNKNOWN_TEXT
