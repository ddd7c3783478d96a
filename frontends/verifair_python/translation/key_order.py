"""Finds what decides the order of a returned dict's keys, which a caller can read and `==` ignores."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Collection

from verifair.frontend.protocol import LoadContext
from verifair.ir.program.program import SideEffect
from verifair.ir.terms.term import Term, variables
from verifair.ir.values.symbolic import SymbolicDict, Value, terms_in, walk
from verifair.runtime.notes import Reason

_MAX_ENTRIES = 200  # of a dict whose pairs are looked at. A larger one is taken to have several orders.


def order_of_keys(result: Value, secrets: Collection[Term], context: LoadContext) -> SideEffect:
    """Return what decides the order of each dict that may have more than one, as a ranking has."""
    deciding: list[Term] = []
    for table in (part for part in walk(result) if isinstance(part, SymbolicDict) and part.cls is dict):
        computed = [each.key for each in table.entries if variables(terms_in(each.key))]
        guards = [each.guard for each in table.entries]
        if len(computed) > 1:
            deciding += (term for key in computed for term in terms_in(key))
        if any(each in secrets for each in variables(guards)) and (
            computed or _has_several_orders(table, context)
        ):
            deciding += guards
    reason = Reason(
        "not-compared",
        "the order of a dict's keys may depend on the secret, and is not compared;"
        " return its items as a list, or add --outcome result if their order means nothing",
    )
    return SideEffect(tuple(deciding), reason, is_of_an_exception=False)


def _has_several_orders(table: SymbolicDict, context: LoadContext) -> bool:
    """Return whether some two constant keys can come in either order. Each order has entries of its own."""
    terms, possible = context.terms, functools.cache(context.possible)
    keys = [(each.key,) if not terms_in(each.key) else tuple(terms_in(each.key)) for each in table.entries]
    if len(set(keys)) == len(keys):
        return False
    if len(keys) > _MAX_ENTRIES:
        return True
    before: dict[tuple[object, object], Term] = defaultdict(lambda: terms.false)
    for (key, entry), (later, other) in itertools.combinations(zip(keys, table.entries, strict=True), 2):
        if key != later:
            before[key, later] = terms.or_(before[key, later], terms.and_(entry.guard, other.guard))
    both_ways = ((one, before.get((later, key), terms.false)) for (key, later), one in before.items())
    return any(terms.false not in pair and all(map(possible, pair)) for pair in both_ways)
