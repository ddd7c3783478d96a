"""Finds which variables each term reads, and so which terms are independent."""

from verifair.ir.terms import ops
from verifair.ir.terms.term import Term


class Supports:
    """A cache of the support of each term: the set of variables that it reads."""

    def __init__(self) -> None:
        self._masks: dict[Term, int] = {}
        self._variables = 0

    def mask(self, root: Term) -> int:
        """Return a term's support as the bits of an integer."""
        masks, pending = self._masks, [root]
        while pending:
            term = pending[-1]
            if term in masks:
                pending.pop()
            elif missing := [argument for argument in term.args if argument not in masks]:
                pending += missing
            elif term.op is ops.VAR:
                masks[term], self._variables = 1 << self._variables, self._variables + 1
            else:
                masks[term] = 0
                for argument in term.args:
                    masks[term] |= masks[argument]
        return masks[root]

    def count(self, term: Term) -> int:
        """Return how many variables a term reads."""
        return self.mask(term).bit_count()

    def components(self, parts: list[Term]) -> list[list[Term]]:
        """Return the parts in groups, such that no two groups share a variable."""
        groups: dict[int, list[Term]] = {}
        everything = 0
        for part in parts:
            mask, members = self.mask(part), [part]
            for other in [other for other in groups if other & mask] if everything & mask else ():
                mask, members = mask | other, groups.pop(other) + members
            groups[mask] = groups.get(mask, []) + members
            everything |= mask
        return list(groups.values())
