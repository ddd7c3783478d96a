"""What is asked of every row: which inputs may change, under which constraints, and what wins."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from verifair.errors import VerifairError
from verifair.fairness.sample import Sample
from verifair.ir import ops
from verifair.ir.inputs import Input, matching_names, resolve_name
from verifair.ir.semantics.equality import truth
from verifair.ir.term import Term, cone
from verifair.ir.values import Value, scalar_or_atom
from verifair.ir.vectorized import column
from verifair.recourse.levers import Lever, scale_of
from verifair.solve.decide import Decider
from verifair.spec.concrete import value_of
from verifair.spec.conditions import read_condition
from verifair.spec.symbolic import behavior_of
from verifair.tables.column import Categories
from verifair.targets.load import load_data
from verifair.targets.missing import load_with_missing_secrets
from verifair.targets.rows import RowValues
from verifair.targets.settings import Settings
from verifair.targets.subject import Subject

_MAX_EXAMPLES = 2000


class Question:
    def __init__(self, subject: Subject, rows: RowValues, decider: Decider) -> None:
        self.subject, self.rows, self.terms = subject, rows, subject.terms
        terms, program, settings = subject.terms, subject.program, subject.settings
        self.norm = settings.norm
        self.count = settings.count
        self.sample = Sample(subject, rows)
        self.wins = terms.and_(subject.eligible, subject.wins)
        names = [item.name for item in program.inputs]
        fixed = {*(resolve_name(name, names, "--immutable") for name in settings.immutable), *program.unread}
        self.immutable = [
            item.name
            for item in program.inputs
            if item.name in fixed - {*program.unread} or item in subject.secrets
        ]
        self.scales = {
            item: scale_of(rows.columns[item], settings.scale)
            for item in program.inputs
            if item.name not in fixed and item not in subject.secrets
        }
        self.texts = {item: self._texts(item) for item in self.scales}
        # A short name means the old value, so it must not also match the new one.
        self._items = {
            spelling: item
            for item in program.inputs
            for spelling in (item.name, item.name.rpartition(".")[2])
            if matching_names(spelling, names) == [item.name]
        }
        members = [
            value
            for item in program.inputs
            for value in item.domain.listed
            if hasattr(type(value), "__members__")
        ]
        spellings = [*self._items, *(f"new.{name}" for name in self._items)]
        self.constraints = [
            read_condition("--constraint", text, spellings, members) for text in settings.constraint
        ]
        for condition in self.constraints:
            if not any(name.startswith("new.") for name in condition.reads):
                raise VerifairError(
                    "bad-expression",
                    f"{condition.where} says nothing of the change",
                    "name a new value, as in 'new.age >= age'",
                )
        self.doubt = program.unprovable
        if program.behavior.cutoffs and decider.possible(terms.and_(subject.eligible, subject.cut)):
            self.doubt = f"{program.behavior.cutoffs[0][1]}; narrow --domain, so that no input gets there"
        winners = np.flatnonzero(self.sample.favorable)
        self._winners = winners[:: len(winners) // _MAX_EXAMPLES + 1]
        self._columns = {item.name: values for item, values in rows.columns.items()}

    def _texts(self, item: Input) -> list[str]:
        """Those in its column, and those that the program compares it with."""
        values = self.rows.columns[item]
        own = {option for option in item.options if isinstance(option, Term) and option.sort is str}
        marks = (
            [term.args[1].value for term in cone([self.wins]) if term.op is ops.EQ and term.args[0] in own]
            if own
            else []
        )
        return [
            text
            for text in [*(values.levels if isinstance(values, Categories) else ()), *marks]
            if type(text) is str
        ]

    def examples(self, lever: Lever) -> Any:
        """The lever's positions for people who got the favorable outcome."""
        values = self._columns[lever.name]
        if isinstance(values, Categories):
            return column(map(lever.position, values.levels), lever.variable.sort)[
                values.codes[self._winners]
            ]
        if lever.values is not None:
            return column((lever.position(values.value(row)) for row in self._winners), int)
        found = values.values[self._winners]
        return np.where(np.isfinite(found), found, lever.own).astype(
            np.int64 if lever.variable.sort is int else float
        )

    def _by_spelling(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
        return {
            f"{prefix}{spelling}": values[item.name]
            for spelling, item in self._items.items()
            for prefix, values in (("", old), ("new.", new))
        }

    def allowed(self, person: Mapping[str, Any]) -> Term:
        """Where the constraints hold. One that raises does not."""
        terms, parts = self.terms, []
        old = {name: scalar_or_atom(terms, value) for name, value in person.items()}
        values: dict[str, Value] = self._by_spelling(
            old, {item.name: item.value for item in self._items.values()}
        )
        for condition in self.constraints:
            behavior = behavior_of(terms, condition, values)
            parts += [
                terms.eq(behavior.raised, 0),
                truth(terms, behavior.result),
                *(terms.not_(guard) for guard, _ in behavior.cutoffs),
            ]
        return terms.and_(*parts)

    def accepts(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
        """Runs the real program and the real constraints."""
        try:
            outcome = self.subject.replay(new)
            is_allowed = all(
                value_of(condition, self._by_spelling(old, new)) for condition in self.constraints
            )
        except Exception:
            return False
        return is_allowed and outcome.raised is None and bool(outcome.returned == 1)


def question_of(target: object, settings: Settings, decider: Decider) -> Question:
    table = load_data(settings)
    assert table is not None
    if beyond := [row for row in settings.rows or () if row >= table.size]:
        hint = f"its rows count from 0 to {table.size - 1}"
        raise VerifairError("bad-option", f"--rows: {table.name} has no row {beyond[0]}", hint)
    program = load_with_missing_secrets(target, settings, decider, table)
    if program.run is None:
        raise VerifairError("unsupported-target", f"{target} cannot be run, so no answer could be replayed")
    rows = RowValues(program, table)
    rows.require_inside("widen its --domain, and limit the change with --constraint")
    return Question(Subject(program, settings, needs_a_secret=False), rows, decider)
