"""Notices when a validator converts an input, so that its annotation is not what callers pass.

A validator that runs first may turn "yes" into True for a `bool` field, or dollars into cents. The annotation
then describes what comes out, and a proof over it could miss real calls. If the validator leaves every value
of the annotation unchanged, those values already cover all that the function can see.
"""

from collections.abc import Callable, Iterable, Iterator

from verifair.ir.program.domains import AnyText
from verifair.ir.program.inputs import Input
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term, variables
from verifair.ir.values.symbolic import SymbolicDict, Value, terms_in
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Reason
from verifair.semantics.equality import same_outcome


def conversion_doubt(
    terms: Terms,
    inputs: Iterable[Input],
    conversions: Iterable[tuple[Value, Value]],
    possible: Callable[[Term], bool],
) -> Reason | None:
    """Return the reason against a proof if a validator can change an annotated input, or else None.

    An input that can be any text is exempt, since callers are taken to pass text for it.
    """
    declared = [item for item in inputs if item.source.is_declared and AnyText() not in item.domain.parts]
    converted: dict[str, None] = {}
    for given, changed in (part for pair in conversions for part in _changes(terms, *pair)):
        read = set(variables(terms_in(given)))
        names = [f"`{item.name}`" for item in declared if not read.isdisjoint(item.variables)]
        if names and changed is not terms.false and possible(changed):
            converted |= dict.fromkeys(names)
    if not converted:
        return None
    return Reason(
        "converted-input",
        f"a validator converts {', '.join(converted)} before the annotation applies;"
        " say with --domain what callers give",
    )


def _changes(terms: Terms, given: Value, made: Value) -> Iterator[tuple[Value, Term]]:
    """Yield each part of what was given, with the condition that the validator changes it."""
    if isinstance(given, SymbolicDict) and isinstance(made, SymbolicDict):
        for guard, part, key in given.entries:
            kept = (terms.and_(e.guard, _same(terms, part, e.value)) for e in made.entries if e.key is key)
            yield part, terms.and_(guard, terms.not_(terms.or_(*kept)))
    else:
        yield given, terms.not_(_same(terms, given, made))


def _same(terms: Terms, one: Value, other: Value) -> Term:
    try:
        return same_outcome(terms, one, other)
    except VerifairError:
        return terms.false
