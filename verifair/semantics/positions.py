"""Counting and indexing among entries that may or may not be present."""

from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import NONE, Entry, Value, merge


def positions(terms: Terms, entries: tuple[Entry, ...]) -> list[Term]:
    """Return how many entries are present before each entry, followed by how many are present in all."""
    counts = [terms.const(0)]
    for entry in entries:
        counts.append(terms.add(counts[-1], terms.indicator(entry.guard)))
    return counts


def length(terms: Terms, entries: tuple[Entry, ...]) -> Term:
    uncertain = tuple(entry for entry in entries if entry.guard is not terms.true)
    return terms.add(positions(terms, uncertain)[-1], len(entries) - len(uncertain))


def is_at_index(terms: Terms, entries: tuple[Entry, ...], index: Term) -> list[Term]:
    """Return for each entry the condition that it is the item at the index, which is not negative."""
    counts = positions(terms, entries)
    return [terms.and_(e.guard, terms.eq(count, index)) for e, count in zip(entries, counts, strict=False)]


def pick(terms: Terms, options: list[tuple[Term, Value]]) -> Value:
    """Return the first value whose condition holds. The result is meaningless where none does."""
    possible = [option for option in options if option[0] is not terms.false]
    result = possible[-1][1] if possible else NONE
    for condition, value in reversed(possible[:-1]):
        result = merge(terms, condition, value, result)
    return result


def element(terms: Terms, entries: tuple[Entry, ...], index: Term) -> Value:
    """Return the item at an index that is not negative. The result is meaningless past the end."""
    return pick(
        terms, [(hit, e.value) for hit, e in zip(is_at_index(terms, entries, index), entries, strict=True)]
    )
