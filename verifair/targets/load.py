"""Finds the frontend for a target, and has it translate."""

import dataclasses
import functools
import os
from collections.abc import Callable
from importlib import metadata
from typing import TYPE_CHECKING, Any

from verifair.deadline import Deadline
from verifair.errors import VerifairError
from verifair.ir.binding import domain_of
from verifair.ir.builder import Terms
from verifair.ir.domains import Domain
from verifair.ir.inputs import resolve_name
from verifair.ir.population import Population
from verifair.ir.program import Called, Frontend, LoadContext, Predictor, Program
from verifair.ir.term import Term
from verifair.ir.values import is_scalar
from verifair.solve.decide import Decider
from verifair.targets.columns import (
    label_columns,
    recorded_decisions,
    with_matching_columns,
    with_other_columns,
)
from verifair.targets.one_hot import combined
from verifair.targets.settings import Settings

if TYPE_CHECKING:
    from verifair.tables.table import Table


@functools.cache
def _frontends() -> list[Frontend]:
    entries = sorted(
        metadata.entry_points(group="verifair.frontends"), key=lambda entry: entry.name == "python"
    )
    return [entry.load() for entry in entries]  # Python comes last, since it takes any string


def frontend_for(target: object) -> Frontend:
    frontend = next((frontend for frontend in _frontends() if frontend.accepts(target)), None)
    if frontend is None:
        hint = 'pass a Python function, a trained model, or a string such as "hire.py:hire"'
        raise VerifairError("unsupported-target", f"cannot read a `{type(target).__name__}`", hint)
    return frontend


def load_estimator(target: object, trust: bool) -> Any:
    """The estimator that a target is or names, if it is one."""
    readers = (getattr(frontend, "estimator", None) for frontend in _frontends() if frontend.accepts(target))
    return next((read(target, trust) for read in readers if read), None)


def load_called(target: object, settings: Settings, table: "Table") -> Called | None:
    """The model that a target is or names, if it is one."""
    readers = (getattr(frontend, "called", None) for frontend in _frontends() if frontend.accepts(target))
    context = load_context(settings, Terms(Deadline()), lambda condition: True, table)
    return next((read(target, context) for read in readers if read), None)


def load_data(settings: Settings) -> "Table | None":
    if settings.data is None:
        return None
    from verifair.tables.table import Table  # imports pandas

    return Table(settings.data, settings.secrets, [*filter(None, [settings.decision, settings.label])])


def target_name(target: object) -> str:
    is_path = isinstance(target, str | os.PathLike)
    return str(target) if is_path else getattr(target, "__name__", type(target).__name__)


def load_target(
    target: object,
    settings: Settings,
    decider: Decider,
    table: "Table | None" = None,
    rows_are_people: bool = False,
) -> tuple[Program, Population | None]:
    """The program, with its population unless that is uniform or the rows."""
    terms = decider.terms
    context, population = load_context(settings, terms, decider.possible, table, rows_are_people), None
    if settings.population is not None:
        population = frontend_for(settings.population).load_population(
            settings.population, context, settings.allow
        )
        scalars = {name: value for name, value in population.fields.items() if is_scalar(value)}
        drawn = {name: functools.partial(domain_of, terms, value) for name, value in scalars.items()}
        context = dataclasses.replace(context, drawn=drawn)
    if (target is None) == (settings.decision is None):
        raise VerifairError(
            "bad-option", "give either a TARGET, or --data with --decision COLUMN for decisions already made"
        )
    if table and settings.decision is not None:
        program = recorded_decisions(terms, table, settings.decision, settings)
    else:
        program = frontend_for(target).load(target, context)
    if (population or table) and program.population:
        option = "--population" if population else "--data"
        raise VerifairError("bad-option", f"{target} brings its own population", f"leave out {option}")
    for name, pattern in settings.one_hot.items():
        override = (
            functools.partial(_override, name, settings.domains[name]) if name in settings.domains else None
        )
        program = with_matching_columns(program, pattern, table) if table else program
        program = combined(program, name, pattern, override, table, rows_are_people)
    if table:
        program = with_other_columns(program, settings, table, rows_are_people)
    for name in (
        settings.domains.keys() - context.used_domains
    ):  # the frontend may have left it to a column that nothing reads
        resolve_name(name, [item.name for item in program.inputs], "--domain")
    return program, population or program.population


def load_context(
    settings: Settings,
    terms: Terms,
    possible: Callable[[Term], bool],
    table: "Table | None",
    rows_are_people: bool = False,
) -> LoadContext:
    def predictor(obj: object) -> Predictor | None:
        readers = (getattr(frontend, "predictor", None) for frontend in _frontends())
        return next((found for read in readers if read and (found := read(obj, terms))), None)

    return LoadContext(
        terms,
        tuple(name for name in settings.secrets if name not in settings.one_hot),
        {
            name: functools.partial(_override, name, spec)
            for name, spec in settings.domains.items()
            if name not in settings.one_hot
        },
        possible,
        rows=table,
        rows_are_people=rows_are_people,
        set_aside=label_columns(settings),
        trust=settings.trust,
        predictor=predictor,
    )


def _override(name: str, spec: str, declared: Domain | None) -> Domain:
    from verifair.spec.domains import read_domain  # imports Lark

    return read_domain(name, spec, declared)
