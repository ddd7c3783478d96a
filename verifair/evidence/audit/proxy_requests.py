"""Asks `proxies` about each secret of an audit, against the reference that the audit's tables have."""

from collections.abc import Iterator
from dataclasses import replace

from verifair.evidence.audit.typical_pairs import figures_by, live_key
from verifair.fairness.result import MeasureResult
from verifair.options.concerns import GroupOptions
from verifair.options.kinds import Names
from verifair.options.request import Request
from verifair.report.figures.breakdowns import figures_for
from verifair.report.figures.impact import impacts_of, reference_of
from verifair.report.records import EvidenceRecord
from verifair.spec.conditions import names_in
from verifair.targets.subject import unbanded


def proxy_requests(request: Request, measured: MeasureResult, record: EvidenceRecord) -> Iterator[Request]:
    """Yield a request for each secret. If a `--group` reads several, there is one for all together."""
    reads = {
        text: [name for name in measured.secrets if any(_is_called(name, each) for each in names_in(text))]
        for text in request.groups.group
    }
    is_crossed = any(len(names) > 1 for names in reads.values())
    shared = request.with_reading(
        other_secrets=unbanded(request.secrets, request), header_hints=request.secrets
    )
    # Where there is a favorable outcome, the gap to explain is that in its rate.
    shared = shared.with_review(score=record.get("score"), control=(), reference=())
    for secrets in [measured.secrets] if is_crossed else [(name,) for name in measured.secrets]:
        stored = figures_for(record, secrets)
        reference = reference_of(impacts_of(stored)) if stored else None
        key = live_key(figures_by(measured, secrets), reference.group["secret"]) if reference else None
        named = [given for given in request.secrets if any(_is_called(name, given) for name in secrets)]
        bands = GroupOptions(group=[text for text, names in reads.items() if set(names) <= set(secrets)])
        roles = replace(request.roles, secret=Names(named or secrets))
        yield replace(shared, roles=roles, groups=bands).with_reading(reference=key)


def _is_called(full_name: str, name: str) -> bool:
    return f".{full_name}".endswith(f".{name}")
