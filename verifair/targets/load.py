"""Finds the frontend for a target, and has it translate."""

import dataclasses
import functools
from importlib import metadata

from verifair.errors import VerifairError
from verifair.ir.binding import domain_of
from verifair.ir.domains import Domain
from verifair.ir.population import Population
from verifair.ir.program import Frontend, LoadContext, Program
from verifair.ir.values import is_scalar
from verifair.solve.decide import Decider
from verifair.targets.settings import Settings


@functools.cache
def _frontends() -> list[Frontend]:
    entries = sorted(
        metadata.entry_points(group="verifair.frontends"), key=lambda entry: entry.name == "python"
    )
    return [entry.load() for entry in entries]  # Python comes last, since it takes any string


def _frontend_for(target: object) -> Frontend:
    frontend = next((frontend for frontend in _frontends() if frontend.accepts(target)), None)
    if frontend is None:
        hint = 'pass a Python function, or a string such as "hire.py:hire"'
        raise VerifairError("unsupported-target", f"cannot read a `{type(target).__name__}`", hint)
    return frontend


def load_target(target: object, settings: Settings, decider: Decider) -> tuple[Program, Population | None]:
    """The program, with its population unless that is uniform."""
    terms, frontend = decider.terms, _frontend_for(target)
    domains = {name: functools.partial(_override, name, spec) for name, spec in settings.domains.items()}
    context, population = LoadContext(terms, settings.secrets, domains, decider.possible), None
    if settings.population is not None:
        population = _frontend_for(settings.population).load_population(
            settings.population, context, settings.allow
        )
        scalars = {name: value for name, value in population.fields.items() if is_scalar(value)}
        drawn = {name: functools.partial(domain_of, terms, value) for name, value in scalars.items()}
        context = dataclasses.replace(context, drawn=drawn)
    program = frontend.load(target, context)
    if population and program.population:
        raise VerifairError("bad-option", f"{target} brings its own population", "leave out --population")
    return program, population or program.population


def _override(name: str, spec: str, declared: Domain | None) -> Domain:
    from verifair.spec.domains import read_domain  # imports Lark

    return read_domain(name, spec, declared)
