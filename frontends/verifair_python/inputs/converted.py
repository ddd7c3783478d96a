"""Notices where a validator converts an input, so that its annotation is not what callers give.

If the validator leaves every value of the annotation alone, those values reach all that the function can see.
"""

from collections.abc import Callable, Iterable

from verifair.errors import VerifairError
from verifair.ir.builder import Terms
from verifair.ir.domains import PLAIN
from verifair.ir.inputs import Input
from verifair.ir.semantics.equality import same_outcome
from verifair.ir.term import Term, variables
from verifair.ir.values import Value, terms_in

_WHOLE_TYPES = [part for sort in (int, float, str) for part in PLAIN[sort].parts]


def doubt(
    terms: Terms,
    inputs: Iterable[Input],
    conversions: Iterable[tuple[Value, Value]],
    possible: Callable[[Term], bool],
) -> str | None:
    """Why a proof over these domains could leave out real calls."""
    narrow = [
        item
        for item in inputs
        if item.source in ("annotation", "assert")
        and not any(part in _WHOLE_TYPES for part in item.domain.parts)
    ]
    for given, made in conversions:
        try:
            changed = terms.not_(same_outcome(terms, given, made))
        except VerifairError:
            changed = terms.true
        read = set(variables(terms_in(given) if changed.is_const else [changed]))
        names = [f"`{item.name}`" for item in narrow if not read.isdisjoint(item.variables)]
        if names and changed is not terms.false and possible(changed):
            return (
                f"a validator converts {', '.join(names)} before the annotation applies;"
                " say with --domain what callers give"
            )
    return None
