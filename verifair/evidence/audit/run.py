"""Carries out an audit, and writes its evidence and its report."""

import dataclasses
import datetime
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from verifair.evidence import inputs, paths
from verifair.evidence.audit import destination
from verifair.evidence.audit.certifying import CertifiedProofs
from verifair.evidence.audit.parts import run_parts
from verifair.evidence.audit.result import AuditResult
from verifair.evidence.format import EVIDENCE, EVIDENCE_FORMAT, REPORT, digest_of, library_versions
from verifair.files import hashes
from verifair.files.writing import make_folder, write_atomically
from verifair.options.commands import AuditOptions
from verifair.prove.result import CheckResult
from verifair.prove.statements import ProvedReading
from verifair.report.html import LAYOUT, audit_report
from verifair.report.words.proofs import missing_certificates
from verifair.results.serialization import dumps, envelope
from verifair.runtime.progress import Progress, quiet
from verifair.solve.resources import Resources, open_resources


def run_audit(options: AuditOptions, progress: Progress = quiet) -> AuditResult:
    """Carry out the command `audit`."""
    destination.require_folder(out := options.out)
    root = paths.root_of(options.target, options.data)

    # Each path is spelled in one way, since results repeat it.
    named = {name: paths.from_root(getattr(options, name), root) for name in inputs.OBJECTS}
    opened: dict[str, Any] = {name: paths.to_open(given, root) for name, given in named.items()}
    options = dataclasses.replace(options, **opened)
    audit_target = destination.audit_target(inputs.stored_settings(options, root), root)
    if not options.force:
        destination.require_replaceable(Path(out), audit_target)
    certified = CertifiedProofs()

    def certify(share: Resources, check: CheckResult, readings: Sequence[ProvedReading]) -> None:
        certified.add(share, check.secrets, readings, is_proved=bool(check))

    with (
        hashes.recording() as reads,
        open_resources(options.timeout, options.seed, options.jobs) as resources,
    ):
        result = run_parts(resources, options, progress, certify)
    result = dataclasses.replace(result, limits=(*result.limits, *missing_certificates(certified.proofs)))
    if paths.imports_from_working_folder(reads, inputs.own_files(reads)):
        root = Path.cwd()
    evidence = _evidence(result, options, reads, root)
    evidence |= {"proofs": certified.proofs, "certificates": certified.certificates}
    report = audit_report(evidence)
    evidence["report"] = {"path": REPORT, "layout": LAYOUT, "sha256": hashes.sha256(report)}
    evidence["digest"] = digest_of(evidence)
    if not options.force:  # something else may have written there meanwhile
        destination.require_replaceable(Path(out), audit_target)
    report_path, evidence_path = str(Path(out, REPORT)), str(Path(out, EVIDENCE))
    make_folder(out)
    write_atomically({report_path: report, evidence_path: f"{dumps(evidence)}\n".encode()})
    records = tuple(evidence["results"])
    return dataclasses.replace(result, report=report_path, evidence=evidence_path, exhibits=records)


def _evidence(
    result: AuditResult, options: AuditOptions, reads: dict[str, hashes.FileHash], root: Path
) -> dict[str, Any]:
    """Return what was asked and found, as `verify` will read it."""
    findings = {"results": result.exhibits, "limits": result.limits}
    evidence = envelope("audit") | {
        "format": EVIDENCE_FORMAT,
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "verdict": result.verdict,
        "root": paths.relative(root.resolve(), Path(options.out).resolve()),
        "settings": inputs.stored_settings(options, root),
        "files": inputs.listed_files(reads, root),
        "libraries": library_versions(),
        **paths.named_from_root(findings, inputs.own_files(reads), root),
    }
    as_read: dict[str, Any] = json.loads(dumps(evidence))
    return as_read
