"""Finds what makes a candidate no repair, although it passes the check.

Any check is passed by giving everybody the same outcome, or by leaving out the people who fail it.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from verifair.ir.passes.evaluate import Evaluator
from verifair.ir.terms.term import Term, variables
from verifair.ir.values.symbolic import Items, Record, SymbolicDict, Value, replace_terms, terms_in
from verifair.prove.result import CheckResult
from verifair.runtime.errors import Undecided
from verifair.semantics.equality import same_outcome
from verifair.solve.decide import Decider
from verifair.solve.search.candidates import fill_missing_inputs
from verifair.targets.subject import Subject

if TYPE_CHECKING:
    from verifair.tables.table import Table

WHOLE = "outcome"
_NARROWING = ("annotation", "assert")  # the codes of the assumptions that a source makes about its inputs


class Variation:
    """Tells which parts of a program's outcome are the same for everybody."""

    def __init__(self, subject: Subject, decider: Decider, table: "Table | None") -> None:
        self._subject, self._decider, self._table = subject, decider, table
        self._counted = subject.terms.and_(subject.eligible, subject.has_outcome)
        self.parts = dict(_named_parts(WHOLE, subject.outcome))
        self.interface = subject.program.interface

    def is_constant(self, name: str) -> bool:
        """Return whether a part is the same for all people who get an outcome, or raise `Undecided`."""
        terms, value = self._subject.terms, self.parts[name]
        answer = self._decider.find(self._counted)
        if answer.assignment is not None:
            roots = terms_in(value)
            known = Evaluator(roots)(fill_missing_inputs(answer.assignment, variables(roots)))
            theirs = replace_terms(value, {root: terms.const(known[root]) for root in roots})
            differs = terms.not_(same_outcome(terms, value, theirs))
            answer = self._decider.find(terms.and_(self._counted, differs))
        if answer.status == "unknown":
            raise Undecided(answer.reason)
        return answer.status == "impossible"

    def is_constant_on_rows(self, name: str) -> bool:
        """Return whether the rows of the data are the population, and a part is the same for all of them."""
        program, table = self._subject.program, self._table
        if not (
            table and self._subject.request.is_on_rows and all(table.has(i.name) for i in program.inputs)
        ):
            return False
        from verifair.targets.rows import RowValues  # imports NumPy

        rows = RowValues(program, table)
        is_counted, *columns = rows.evaluate([self._counted, *terms_in(self.parts[name])])
        counted = is_counted & rows.inside
        return all((column[counted] == column[counted][:1]).all() for column in columns)

    def is_decision(self, name: str) -> bool:
        """Return whether a part may be the decision: a flag or a label that turns on more than the secret.

        An amount, such as a surcharge, and a text that only follows the secret, such as a title, may well
        become the same for everybody.
        """
        roots = terms_in(self.parts[name]) if name in self.parts else []
        is_amount = any(root.sort in (int, float) and not _is_flag(root) for root in roots)
        return not (is_amount or set(variables(roots)) <= set(self._subject.secret_variables))


def _is_flag(number: Term) -> bool:
    return number.sort is int and number.range.lo >= 0 and number.range.hi <= 1


def _named_parts(name: str, value: Value) -> Iterator[tuple[str, Value]]:
    """Yield a value with its name, and then its fields and items, as far as everybody's value has them."""
    yield name, value
    inner: dict[str, Value] = {}
    if isinstance(value, Record):
        inner = {f".{field}": part for field, part in value.fields.items()}
    elif isinstance(value, Items) and value.definite:
        inner = {f"[{index}]": entry.value for index, entry in enumerate(value.entries)}
    elif isinstance(value, SymbolicDict):
        fixed = (e for e in value.entries if e.guard.is_const and isinstance(e.key, Term) and e.key.is_const)
        inner = {f"[{entry.key!r}]": entry.value for entry in fixed}
    for suffix, part in inner.items():
        yield from _named_parts(name + suffix, part)


def narrowing(before: CheckResult, after: CheckResult) -> str | None:
    """Return how the second check covers fewer people than the first because of its source, if it does."""
    for name, domain in after.domains.items():
        earlier = before.domains.get(name)
        if domain.source.is_declared and (earlier is None or earlier.spec != domain.spec):
            return f"it would change the domain of {name} to {domain.spec}"
    counts = [sum(note.code in _NARROWING for note in each.assumptions) for each in (before, after)]
    return "it would assume more of its inputs than the target does" if counts[1] > counts[0] else None


def lost_statement(before: CheckResult, after: CheckResult) -> str | None:
    """Return why a candidate may fail to import, if a statement that ran in the target cannot run in it.

    The proof skips an import that is not found from `--out`, once the repair has removed its last use.
    """
    earlier, later = (
        [note for note in each.assumptions if note.code == "skipped-statement"] for each in (before, after)
    )
    if len(later) > len(earlier):
        return "a statement at the top of the file could no longer be run; put --out beside the target"
    return None
