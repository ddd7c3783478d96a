"""Loads a pair of targets, and states what it means that an outcome changes, rises or falls."""

import dataclasses
import enum
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from verifair.compare.pair import NEW, OLD, TargetPair
from verifair.ir.program.inputs import matching_names
from verifair.ir.program.population import Population
from verifair.ir.program.program import Program
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import (
    Atom,
    Items,
    SymbolicDict,
    Value,
    holds_for,
    options_of,
    scalar_or_atom,
    type_of,
)
from verifair.options.concerns import GroupOptions
from verifair.options.request import Request
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption
from verifair.semantics.binding import substitute
from verifair.semantics.distances import is_amount
from verifair.semantics.equality import enum_as_scalar, same_outcome
from verifair.semantics.operators import is_number
from verifair.solve.decide import Decider
from verifair.targets.favorable import NOT_ONE, UNFAVORABLE, adverse_guess, favorable_note, sounds_adverse
from verifair.targets.load import load_target
from verifair.targets.subject import Subject

if TYPE_CHECKING:
    from verifair.tables.table import Table

Occurs = Callable[[Term], bool]  # whether somebody may meet a condition, under either target

HIGHER_IS_BETTER = Assumption("never-worse", "a higher outcome is the favorable one, and raising is lowest")


class Order(NamedTuple):
    """Which outcomes are better. A higher value of the expression `outcome` is, or else a higher result."""

    outcome: str | None
    is_two_valued: bool
    note: Assumption


class Question:
    """The two targets on one reading of the guesses, as one program with the hidden input `version`."""

    def __init__(
        self, pair: TargetPair, request: Request, decider: Decider, table: "Table | None", is_to_prove: bool
    ) -> None:
        self.request, self.decider, self.table, self.terms = request, decider, table, decider.terms
        self.population: Population | None
        if table and is_to_prove:
            from verifair.targets.coverage import load_covering_rows  # imports NumPy

            self.program, self.population = load_covering_rows(pair, request, decider, table)
        else:
            if table and not request.is_on_rows:
                table.keeps_exact_ranges = True  # a wider range would be another population
            self.program, self.population = load_target(pair, request, decider, table, request.is_on_rows)
        self.version, self.names, self.warnings, self.probed = pair.joined
        if table:
            self._add_column(table)
        self.plain = self.subject()  # the subject for which any change is a violation, and not just a fall
        self._check_kinds()

    @property
    def secrets(self) -> tuple[str, ...]:
        """The full names of the secrets that form the groups, as `driver.gender` for `gender`."""
        inputs = [item.name for item in self.program.inputs]
        return tuple(next(iter(matching_names(name, inputs)), name) for name in self.request.secrets)

    def _add_column(self, table: "Table") -> None:
        """Give the rows the hidden input. They take turns, so that a search among them finds both values."""
        import numpy as np

        from verifair.tables.column import Categories

        table.define(self.version.name, Categories(np.arange(table.size) % 2, [OLD, NEW]))

    def subject(self, order: Order | None = None, program: Program | None = None) -> Subject:
        """Return the subject whose secret is the hidden input. With an order, only a fall is a violation."""
        request, name = self.request, self.version.name
        outcome = order.outcome if order else request.roles.outcome
        asked = dataclasses.replace(
            request.with_reading(other_secrets=request.secrets, cause="the new target"),
            roles=dataclasses.replace(request.roles, secret=(name,), outcome=outcome),
            groups=GroupOptions(),
            scope=dataclasses.replace(request.scope, given=None),
            comparison=dataclasses.replace(
                request.comparison, never_worse=f'{name} == "{NEW}"' if order else None
            ),
        )
        return Subject(program or self.program, asked)

    def under(self, version: str, value: Value) -> Term:
        """Return a term or a value of the joined program as it is where that target decides."""
        (variable,) = self.version.variables
        found: Term = substitute(self.terms, value, {variable: self.terms.const(version)})
        return found

    def under_either(self, condition: Term) -> Term:
        """Return the condition that one of the joined program's holds where the old or the new decides."""
        return self.terms.or_(self.under(OLD, condition), self.under(NEW, condition))

    def _check_kinds(self) -> None:
        """Raise an error if the two outcomes can never be equal, since then everybody's would change."""
        subject = self.plain
        if any(self.under(version, subject.has_outcome) is self.terms.false for version in (OLD, NEW)):
            return
        old, new = (_kinds(self.under(version, subject.outcome)) for version in (OLD, NEW))
        if old and new and old.isdisjoint(new):
            before, after = (min(kinds) for kinds in (old, new))
            message = f"the outcomes are of different kinds: the old is {before}, and the new is {after}"
            hint = "give an --outcome that makes sense of both, as in 'result in (True, \"approve\")'"
            raise VerifairError("outcomes-differ-in-kind", message, hint, self.program.span)

    def order(self, occurs: Occurs, is_needed: bool) -> Order | None:
        """Return which outcomes are better, or None if that is not known and not needed.

        A decision has a favorable value. Amounts are ordered only on request: a higher tax is not a gain.
        """
        subject, terms, text = self.plain, self.terms, self.request.roles.outcome
        returns = terms.and_(subject.eligible, subject.has_outcome)
        others = terms.and_(returns, terms.not_(subject.wins))

        def is_the_only_other(value: object) -> bool:
            is_it = same_outcome(terms, subject.outcome, scalar_or_atom(terms, value))
            return not occurs(terms.and_(others, terms.not_(is_it)))

        adverse = [name for name in self.names if sounds_adverse(name)] if text is None else []
        for other in filter(is_the_only_other, UNFAVORABLE if text is None else UNFAVORABLE[:2]):
            if text is None and (adverse or other == 2):
                guess = adverse_guess([*adverse, self.program.name][0])
                text = NOT_ONE if self.request.reading.guesses.takes_other(guess) else "result == 1"
            elif other is None:
                text = "result == 1"
            return Order(text, True, favorable_note(text))
        is_odd = holds_for(
            terms, subject.outcome, lambda option: not is_number(enum_as_scalar(terms, option))
        )
        if not occurs(terms.and_(returns, is_odd)) and (text is not None or (is_needed and not adverse)):
            return Order(text, False, HIGHER_IS_BETTER)
        if not is_needed:
            return None
        if adverse:
            message = f"the name {adverse[0]} suggests that a higher outcome is worse"
            hint = "say which is better, with --outcome result or --outcome=-result"
            raise VerifairError("ambiguous-input", message, hint, self.program.span)
        message = "to tell who gains and who loses, the outcome must be a number or a bool"
        hint = "say what is favorable, as in --outcome 'result == \"approve\"'"
        raise VerifairError("outcome-not-ordered", message, hint, self.program.span)


def _kinds(outcome: Value) -> set[str]:
    """Return what an outcome can be, in words. None is left out, since it can stand beside anything."""
    found: set[str] = set()
    for option in options_of(outcome):
        if isinstance(option, Term) and option.sort is bool:
            found.add("a yes or no")
        elif is_amount(option):
            found.add("a number")
            if isinstance(option, Term) and 0 <= option.range.lo <= option.range.hi <= 1:
                found.add("a yes or no")
        elif isinstance(option, Atom) and isinstance(member := option.obj, enum.Enum):
            found |= {"an enum member", *(["a text"] if isinstance(member, str) else [])}
            found |= {"a number", "a yes or no"} if isinstance(member, int | float) else set()
        elif isinstance(option, Items | SymbolicDict):
            found.add(f"a {'tuple' if issubclass(option.cls, tuple) else option.cls.__name__}")
        elif not (isinstance(option, Atom) and option.obj is None):
            found.add("a text" if type_of(option) is str else "an object")
    return found
