"""Sets up an analysis to run on the domains that an earlier release recorded, in place of today's."""

from collections.abc import Mapping

from verifair.certificates.claims import Inconclusive
from verifair.evidence.audit.parts import AuditPart
from verifair.ir.program.domains import Domain, Interval, Listed, Part
from verifair.ir.program.inputs import DomainSource, Input, matching_names
from verifair.ir.terms.limits import TooLarge
from verifair.ir.terms.term import variables
from verifair.options.request import Request
from verifair.runtime.errors import Undecided, VerifairError
from verifair.solve.resources import Resources
from verifair.targets.columns import domain_from
from verifair.targets.load import load_data, load_target

Recorded = Mapping[str, Mapping[str, str]]  # for each input, its `spec` and `source`

_OF_PEOPLE = (DomainSource.POPULATION, DomainSource.DATA)
_UNLISTED = " texts of the data, not shown"  # how format 1 ends the spec of a column of names


def on_recorded_domains(
    resources: Resources, target: object, request: Request, recorded: Recorded, part: AuditPart
) -> Request:
    """Return a request under which each input has its recorded domain.

    Mostly that is what `--domain` does. But that option also turns off the leading asserts and the
    constraints that read the input, so such an input keeps today's domain and is cut down by a condition.
    """
    is_on_rows = request.is_on_rows and part in ("selection", "scoring")
    wanted = {name: each["spec"] for name, each in recorded.items() if _matters(name, each, request, part)}
    if not wanted:
        return request
    table = load_data(request)
    try:
        program, _ = load_target(target, request, resources.decider(), table, is_on_rows)
    except (VerifairError, Undecided, TooLarge):  # today's domains may be just what it stumbles over
        return request.with_domains(wanted | dict(request.inputs.domain))
    constrained, replaced, narrowed = set(variables([program.requires])), {}, {}
    for item in program.inputs:
        if item.name not in wanted or item.source is DomainSource.OPTION:
            continue
        if recorded[item.name]["source"] == DomainSource.POPULATION and item.source not in _OF_PEOPLE:
            continue  # the rows' own range was recorded, and a recourse goes by the one that is declared
        if (spec := wanted[item.name]) == str(item.domain):
            continue
        if not constrained.isdisjoint(item.variables) and _includes(item.domain, _parse_domain(item, spec)):
            narrowed[item.name] = spec
        else:
            replaced[item.name] = str(_parse_domain(item, spec))
    request = request.with_domains(replaced | dict(request.inputs.domain))
    return request.with_reading(narrowed=narrowed)


def _matters(name: str, domain: Mapping[str, str], request: Request, part: AuditPart) -> bool:
    """Return whether a recorded domain must be restored for this part of the audit.

    A population gives the same people in any domain that holds them, but groups come from domains.
    """
    if domain["spec"].endswith(_UNLISTED):  # the data has its hash, and so still has these texts
        return False
    if domain["source"] == DomainSource.POPULATION:
        is_secret = any(matching_names(secret, [name]) for secret in request.secrets)
        return is_secret or part == "recourse"
    return domain["source"] != DomainSource.OPTION


def _parse_domain(item: Input, spec: str) -> Domain:
    """Parse a recorded domain. Today's tells which enum is meant, but must not turn `0..9` into floats."""
    hints = Domain(tuple(part for part in item.domain.parts if not isinstance(part, Interval)))
    try:
        return domain_from(item.name, spec, hints)
    except VerifairError:
        raise Inconclusive(
            f"this version cannot take the recorded domain of {item.name}; audit again"
        ) from None


def _includes(wide: Domain, narrow: Domain) -> bool:
    def covers(part: Part, other: Part) -> bool:
        if isinstance(part, Interval) and isinstance(other, Interval):
            return part.sort is other.sort and bool(part.lo <= other.lo and other.hi <= part.hi)
        return part == other

    unlisted = [part for part in narrow.parts if not isinstance(part, Listed)]
    has_ranges = all(any(covers(part, other) for part in wide.parts) for other in unlisted)
    return has_ranges and all(value in wide for value in narrow.listed)
