"""Finds what decides how a returned dict answers for a key that it lacks, which `==` ignores.

`defaultdict(int)`, `defaultdict(list)` and `{}` are all equal. A caller who reads one key of each gets 0, an
empty list and a `KeyError`.
"""

import functools

from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Choice, Items, SymbolicDict, Value, parts
from verifair.semantics.machine import Cell
from verifair_python.objects.handlers import handler_of
from verifair_python.objects.heap import Heap
from verifair_python.objects.kinds import held


def guards_of_defaults(heap: Heap, result: Value) -> list[Term]:
    """Return the conditions under which the result has a `defaultdict` or a `Counter` in some place."""
    guards: list[Term] = []

    @functools.cache
    def has_defaults(value: Value) -> bool:
        if isinstance(value, Choice):
            inside = [guard for guard, option in value.alternatives if has_defaults(option)]
        elif isinstance(value, Items | SymbolicDict):
            inside = [entry.guard for entry in value.entries if has_defaults(entry.value)]
            if inside and isinstance(value, Items):  # the others decide its position
                inside = [entry.guard for entry in value.entries]
        elif cell := held(value, Cell):
            return has_defaults(heap.read(cell)) or handler_of(value).container(value) is not None
        else:
            # `any` would stop early, and miss the guards in the later parts.
            return bool([part for part in parts(value) if has_defaults(part)])
        guards.extend(guard for guard in inside if not guard.is_const)
        return bool(inside)

    has_defaults(result)
    return guards
