"""Finds the frontend for a target, and has it translate."""

import functools
from collections.abc import Callable
from importlib import metadata

from verifair.errors import VerifairError
from verifair.ir.builder import Terms
from verifair.ir.domains import Domain
from verifair.ir.program import Frontend, LoadContext, Program
from verifair.ir.term import Term
from verifair.targets.settings import Settings


@functools.cache
def _frontends() -> list[Frontend]:
    return [entry.load() for entry in metadata.entry_points(group="verifair.frontends")]


def load_program(
    target: object, settings: Settings, terms: Terms, possible: Callable[[Term], bool]
) -> Program:
    frontend = next((frontend for frontend in _frontends() if frontend.accepts(target)), None)
    if frontend is None:
        hint = 'pass a Python function, or a string such as "hire.py:hire"'
        raise VerifairError("unsupported-target", f"cannot read a `{type(target).__name__}`", hint)
    domains = {name: functools.partial(_override, name, spec) for name, spec in settings.domains.items()}
    return frontend.load(target, LoadContext(terms, settings.secrets, domains, possible))


def _override(name: str, spec: str, declared: Domain | None) -> Domain:
    from verifair.spec.domains import read_domain  # imports Lark

    return read_domain(name, spec, declared)
