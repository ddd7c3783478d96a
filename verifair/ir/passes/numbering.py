"""Rewrites an event so that each discrete variable is a range of integers, and each category a number."""

from verifair.ir.passes.linear import normalize
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import Assignment, Term, cone, possible_values


class Numbering:
    """Replaces each variable that lists its values by an index into the list, the same in every event."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._indexes: dict[Term, Term] = {}
        self._codes: dict[str, int] = {}

    def decode(self, assignment: Assignment) -> Assignment:
        """Return the assignment with the value of each original variable whose index it gives."""
        listed = {
            v: possible_values(v, 10**9)[assignment[i]] for v, i in self._indexes.items() if i in assignment
        }
        return assignment | listed

    def encode(self, event: Term) -> Term:
        """Return the event in terms of indexes, with its strings as numbers where it only compares them."""
        terms, order = self.terms, cone([event])
        # An opaque operation needs the text itself.
        keep_text = any(
            term.op.opaque and str in (term.sort, *term.op.takes) for term in order if term.op.takes
        )

        def constant(value: bool | int | float | str) -> Term:
            if isinstance(value, str) and not keep_text:
                value = self._codes.setdefault(value, len(self._codes))
            return terms.const(value)

        new = {term: constant(term.value) for term in order if term.is_const}
        listed = {
            v: possible_values(v, 10**9)
            for v in order
            if v.op is ops.VAR and (v.range.choices or v.sort is bool)
        }
        for variable, values in listed.items():
            if variable not in self._indexes:
                self._indexes[variable] = terms.variable(variable.value, int, Range(0, len(values) - 1))
            chain = constant(values[-1])
            for number in reversed(range(len(values) - 1)):
                chain = terms.ite(terms.le(self._indexes[variable], number), constant(values[number]), chain)
            new[variable] = chain
        return normalize(terms, terms.rebuild(order, new)[event])
