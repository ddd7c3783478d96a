"""Sets up an analysis to run on the domains that an earlier release recorded, in place of today's."""

import dataclasses
from collections.abc import Mapping

from verifair.certificates.claims import Open
from verifair.evidence.parts import AuditPart
from verifair.ir.program.domains import Domain, Interval, Listed, Part
from verifair.ir.program.inputs import DomainSource, Input, matching_names
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.limits import TooLarge
from verifair.ir.terms.term import variables
from verifair.options.settings import Settings
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import Undecided, VerifairError
from verifair.solve.decide import Decider
from verifair.solve.smt.process import SolverProcess
from verifair.targets.columns import domain_from
from verifair.targets.load import load_data, load_target

Recorded = Mapping[str, Mapping[str, str]]  # for each input, its `spec` and `source`

_OF_PEOPLE = (DomainSource.POPULATION, DomainSource.DATA)
_UNLISTED = " texts of the data, not shown"  # how format 1 ends the spec of a column of names


def on_recorded_domains(
    solver: SolverProcess,
    target: object,
    settings: Settings,
    recorded: Recorded,
    part: AuditPart,
    deadline: Deadline,
) -> Settings:
    """Return settings under which each input has its recorded domain.

    Mostly that is what `--domain` does. But that option also turns off the leading asserts and the
    constraints that read the input, so such an input keeps today's domain and is cut down by a condition.
    """
    is_on_rows = settings.is_on_rows and part in ("selection", "scoring")
    wanted = {name: each["spec"] for name, each in recorded.items() if _matters(name, each, settings, part)}
    if not wanted:
        return settings
    table = load_data(settings)
    try:
        program, _ = load_target(
            target, settings, Decider(Terms(deadline), solver, settings.seed), table, is_on_rows
        )
    except (VerifairError, Undecided, TooLarge):  # today's domains may be just what it stumbles over
        return dataclasses.replace(settings, domains=wanted | dict(settings.domains))
    constrained, replaced, narrowed = set(variables([program.requires])), {}, {}
    for item in program.inputs:
        if item.name not in wanted or item.source is DomainSource.OPTION:
            continue
        if recorded[item.name]["source"] == DomainSource.POPULATION and item.source not in _OF_PEOPLE:
            continue  # the rows' own range was recorded, and a recourse goes by the one that is declared
        if (spec := wanted[item.name]) == str(item.domain):
            continue
        if not constrained.isdisjoint(item.variables) and _includes(item.domain, _read(item, spec)):
            narrowed[item.name] = spec
        else:
            replaced[item.name] = str(_read(item, spec))
    return dataclasses.replace(settings, domains=replaced | dict(settings.domains), narrowed=narrowed)


def _matters(name: str, domain: Mapping[str, str], settings: Settings, part: AuditPart) -> bool:
    """The people of a population are the same in any domain that holds them, but groups come from domains."""
    if domain["spec"].endswith(_UNLISTED):  # the data has its hash, and so still has these texts
        return False
    if domain["source"] == DomainSource.POPULATION:
        is_secret = any(matching_names(secret, [name]) for secret in settings.secrets)
        return is_secret or part == "recourse"
    return domain["source"] != DomainSource.OPTION


def _read(item: Input, spec: str) -> Domain:
    """Today's domain tells which enum is meant, but must not turn the recorded `0..9` into floats."""
    hints = Domain(tuple(part for part in item.domain.parts if not isinstance(part, Interval)))
    try:
        return domain_from(item.name, spec, hints)
    except VerifairError:
        raise Open(f"this version cannot take the recorded domain of {item.name}; audit again") from None


def _includes(wide: Domain, narrow: Domain) -> bool:
    def covers(part: Part, other: Part) -> bool:
        if isinstance(part, Interval) and isinstance(other, Interval):
            return part.sort is other.sort and bool(part.lo <= other.lo and other.hi <= part.hi)
        return part == other

    unlisted = [part for part in narrow.parts if not isinstance(part, Listed)]
    has_ranges = all(any(covers(part, other) for part in wide.parts) for other in unlisted)
    return has_ranges and all(value in wide for value in narrow.listed)
