"""Makes inputs of columns that the program does not take: a secret, a condition's, or a past decision."""

import dataclasses
from typing import TYPE_CHECKING

from verifair.ir.builder import Terms
from verifair.ir.inputs import declare, matching_names
from verifair.ir.program import Behavior, Program
from verifair.targets.settings import Settings

if TYPE_CHECKING:
    from verifair.tables.table import Table


def recorded_decisions(terms: Terms, table: "Table", name: str) -> Program:
    """A program that gives each person the decision that was already made."""
    item = declare(terms, name, table.domain(name, None), "population")
    behavior = Behavior(item.value, terms.const(0), (), ())
    return Program(
        table.header(name), None, terms, (item,), behavior, terms.true, (), lambda person: person[name]
    )


def with_other_columns(program: Program, settings: Settings, table: "Table", are_people: bool) -> Program:
    from verifair.spec.conditions import names_in  # imports Lark
    from verifair.spec.domains import read_domain

    names = [item.name for item in program.inputs]
    taken = {table.find(name) for name in names}
    conditions = [*settings.assume, *settings.group, settings.given, settings.never_worse, settings.outcome]
    wanted = [
        *settings.secrets,
        *(name for text in conditions if text for name in names_in(text) - {"result"}),
    ]
    inputs = []
    for name in dict.fromkeys(wanted):
        is_secret = name in settings.secrets
        if is_secret and settings.decision:
            table.header(name)
        if matching_names(name, [*names, *program.extras]) or table.find(name) in (None, *taken):
            continue
        if name in settings.domains:
            inputs.append(
                declare(program.terms, name, read_domain(name, settings.domains[name], None), "--domain")
            )
        else:
            inputs.append(
                declare(program.terms, name, table.domain(name, None), "population" if are_people else "data")
            )
    return dataclasses.replace(
        program, inputs=(*program.inputs, *inputs), unread=tuple(item.name for item in inputs)
    )
