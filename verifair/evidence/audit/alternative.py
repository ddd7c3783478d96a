"""Measures an alternative, such as a model that `repair` wrote, on the same people as the target."""

import json

from verifair.compare.run import changes_with
from verifair.fairness.measure import measure_with
from verifair.options.commands import AuditOptions
from verifair.options.compare import CompareOptions
from verifair.options.concerns import FigureOptions
from verifair.options.request import Request
from verifair.report.records import EvidenceRecord, measure_record
from verifair.solve.resources import Resources

# The options of an audit that mean something else to `compare`, or nothing.
_NOT_SHARED = ("require", "given", "never_worse", "allow", "tolerance", "crosses", "largest")


def alternative_record(resources: Resources, options: AuditOptions, request: Request) -> EvidenceRecord:
    """Return the alternative's rates and requirements, with who gains and who loses by it."""
    unscored = request.with_review(score=None, control=())
    rates = measure_with(resources, options.alternative, unscored, options.part(FigureOptions))
    shared = CompareOptions.declared.keys() & AuditOptions.declared.keys() - set(_NOT_SHARED)
    asked = CompareOptions(
        options.target, options.alternative, **{name: getattr(options, name) for name in shared}
    )
    changes = json.loads(changes_with(resources, asked).to_json())
    record = measure_record(rates, "alternative")
    record |= {name: changes.get(name) for name in ("gained", "lost", "accuracy")}
    # That an alternative misses a requirement says nothing against the target.
    is_finished = rates.groups and changes["verdict"] != "unknown"
    return record | {
        "verdict": None if is_finished else "unknown",
        "reason": record["reason"] or changes["reason"],
    }
