"""Keeps the dummy columns of every attribute consistent, for an analysis that changes inputs freely.

Recourse needs this: advice to clear `job_cook` and set nothing else describes nobody.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from verifair.ir.program.inputs import Input, matching_names
from verifair.ir.program.program import Program
from verifair.options.request import Request
from verifair.runtime.notes import Assumption
from verifair.semantics.equality import same_outcome
from verifair.spec.conditions import names_in
from verifair.tables.table import Table
from verifair.targets import dummies
from verifair.targets.one_hot import Encoding, combine_levels


class ConsistentProgram(NamedTuple):
    """A program in which groups of dummy columns have become single inputs, and the way back."""

    program: Program
    attributes: Mapping[str, Callable[[object], dict[str, Any]]]  # the columns for a value of each

    def in_columns(self, person: Mapping[str, Any]) -> dict[str, Any]:
        """Return some inputs of the program as the columns of the data."""
        found: dict[str, Any] = {}
        for name, value in person.items():
            found |= self.attributes[name](value) if name in self.attributes else {name: value}
        return found

    def changed_columns(self, person: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the columns of the data that these changes alter, with their new values."""
        old = self.in_columns({name: person[name] for name in changes if name in self.attributes})
        return {name: new for name, new in self.in_columns(changes).items() if old.get(name, ...) != new}


def with_consistent_levels(program: Program, request: Request, table: Table) -> ConsistentProgram:
    """Make one input of each group of dummy columns that the data shows.

    Where an option names one of the columns, they stay as they are, under a constraint. That is slower.
    """
    conditions = [
        *request.changes.constraint,
        *request.scope.assume,
        *request.groups.group,
        request.roles.outcome,
    ]
    spelled = [name.removeprefix("new.") for text in conditions if text for name in names_in(text)]
    inputs = [item.name for item in program.inputs]
    named = {
        full
        for name in (*spelled, *request.changes.immutable, *request.inputs.domain, *request.secrets)
        for full in matching_names(name, inputs)
    }
    attributes = {}
    # Evidence of format 1 changed each column on its own.
    for name, members in list(dummies.dummy_groups(program, table)) if request.reading.is_gated else ():
        columns = {level: item.name for level, item in members.items()}
        if not all(map(table.has, columns.values())):
            continue
        is_name_free = not (table.has(name) or matching_names(name, inputs))
        are_whole = all({0, 1} == set(table.column(c).as_categories().levels) for c in columns.values())
        if is_name_free and are_whole and named.isdisjoint(columns.values()):
            program, attributes[name] = combine_levels(
                program, Encoding(name, columns), request, table, False
            )
        else:
            program = _with_constraint(program, name, list(members.values()), table)
    return ConsistentProgram(program, attributes)


def _with_constraint(program: Program, name: str, members: list[Input], table: Table) -> Program:
    """Return the program restricted to inputs in which at most one of the columns is set.

    If every row has one set, exactly one is required.
    """
    terms, count = program.terms, program.terms.const(0)
    for item in members:
        count = terms.add(count, terms.indicator(same_outcome(terms, item.value, terms.const(1))))
    is_complete = sum(int(dummies.rows_with(table, item, 1).sum()) for item in members) == table.size
    listed = ", ".join(item.name for item in members)
    sentence = f"{'exactly' if is_complete else 'at most'} one of {listed} is set, as in every row"
    return dataclasses.replace(
        program,
        requires=terms.and_(program.requires, terms.le(int(is_complete), count), terms.le(count, 1)),
        assumptions=(*program.assumptions, Assumption("one-level", sentence, name)),
    )
