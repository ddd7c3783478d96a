"""A large table of constants as one operator, in place of a comparison with each of its keys.

Comparing with each of 10,000 keys takes 30,000 terms, which every pass must walk and no solver gets through.
To a solver the operator is opaque, with the range of the table's values. That only adds models, so a proof
stands. Where it is too coarse, `solve.search.lookups` goes through the table's rows.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from verifair.ir.terms import ranges
from verifair.ir.terms.limits import FEW_VALUES
from verifair.ir.terms.ops import Key, Lookup, Op
from verifair.ir.terms.term import Term, cone

if TYPE_CHECKING:
    from verifair.ir.terms.builder import Terms


def lookup_term(terms: Terms, values: Mapping[Key, Term], default: Term, key: Sequence[Term]) -> Term:
    """Return the term for `values.get(key, default)`. The values are constants of the default's sort."""
    distinct = dict.fromkeys([default, *values.values()])
    if len(distinct) == 1:
        return default
    if default.sort is not int:
        return _apply_lookup(terms, values, default, key)
    # The solvers can then see what all values have in common, such as that each is a multiple of 100.
    least = min(term.value for term in distinct)
    step = math.gcd(*(term.value - least for term in distinct))
    scaled = {term: terms.const((term.value - least) // step) for term in distinct}
    steps = _apply_lookup(
        terms, {each: scaled[value] for each, value in values.items()}, scaled[default], key
    )
    return terms.add(terms.mul(steps, step), least)


def _apply_lookup(terms: Terms, values: Mapping[Key, Term], default: Term, key: Sequence[Term]) -> Term:
    sorts = tuple(part.sort for part in key)

    def make() -> Op:
        distinct = tuple(term.value for term in dict.fromkeys([default, *values.values()]))
        bounds = ranges.of_values(distinct)
        if len(distinct) > FEW_VALUES or default.sort is float:
            bounds = bounds._replace(choices=None)
        lookup = Lookup({each: term.value for each, term in values.items()}, default.value)
        return Op("lookup", default.sort, lookup, sorts, opaque=True, bounds=lambda *_: bounds, lookup=lookup)

    # Values count as terms, which tell 0.0 from -0.0. Keys count by `==`, as they do in a dict.
    identity = ("lookup", sorts, tuple(values), tuple(values.values()), default)
    return terms.apply(terms.opaque(identity, make), *key)


def restrict_lookup(terms: Terms, lookup: Lookup, key: Sequence[Term]) -> Term | None:
    """Return the lookup in a smaller table, if some parts of its key are constants.

    Where a table is keyed by the secret too, the two runs then become one term if their halves are equal.
    """
    fixed = [(place, part.value) for place, part in enumerate(key) if part.is_const]
    if not fixed:
        return None
    free = [place for place, part in enumerate(key) if not part.is_const]
    values = {
        tuple(each[place] for place in free): terms.const(value)
        for each, value in lookup.values.items()
        if all(each[place] == wanted for place, wanted in fixed)
    }
    return lookup_term(terms, values, terms.const(lookup.default), [key[place] for place in free])


def lookups_in(root: Term) -> list[Term]:
    """Return the lookups in large tables that a term reads."""
    return [term for term in cone([root]) if term.op.lookup]


def can_equal(term: Term, value: Any) -> bool:
    """Return whether a term may be equal to a constant, judging by its range alone."""
    if (term.sort is str) != isinstance(value, str):
        return False
    return term.sort in (str, bool) or term.range.spans(value)
