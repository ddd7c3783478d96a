"""Carries out an audit, and writes its evidence and its report."""

import contextlib
import dataclasses
import datetime
import json
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from verifair import files
from verifair.errors import VerifairError
from verifair.evidence import inputs
from verifair.evidence.obligations import RecordingSolver
from verifair.evidence.parts import analyze
from verifair.progress import Progress, quiet
from verifair.report.html import LAYOUT, audit_report
from verifair.results.audit import AuditResult
from verifair.results.encoding import dumps, envelope
from verifair.targets.settings import read_settings

EVIDENCE_FORMAT = 2
REPORT = "report.html"
_LIBRARIES = (
    "bitwuzla",
    "lightgbm",
    "numpy",
    "pandas",
    "pyapproxmc",
    "pydantic",
    "pyganak",
    "pysmt",
    "scikit-learn",
    "scipy",
    "skops",
    "xgboost",
    "xgboost-cpu",
    "z3-solver",
)


def run_audit(
    target: object,
    options: dict[str, Any],
    out: str | os.PathLike[str],
    progress: Progress = quiet,
) -> AuditResult:
    if not isinstance(out, str | os.PathLike) or not os.fspath(out) or os.path.isfile(out):
        raise VerifairError("unwritable-file", f"--out must name a folder, and {out!r} does not")
    root = inputs.root_of(target, options["data"])
    moved = {name: inputs.from_root(options[name], root) for name in ("data", "population")}
    target, settings, place = (
        inputs.from_root(target, root),
        read_settings(**options | moved),
        inputs.relative(root, os.path.realpath(out)),
    )
    with contextlib.chdir(root), files.recording() as reads, RecordingSolver() as solver:
        result = analyze(solver, target, settings, progress)
        evidence = envelope("audit") | {
            "format": EVIDENCE_FORMAT,
            "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "verdict": result.verdict,
            "root": place,
            "settings": inputs.stored_settings(target, settings),
            "files": inputs.listed_files(reads),
            "libraries": libraries(),
            "results": result.exhibits,
            "limits": result.limits,
            "obligations": list(solver.obligations.values()),
        }
    evidence = json.loads(dumps(evidence))  # as `verify` will read it
    report = audit_report(evidence)
    evidence["report"] = {"path": REPORT, "layout": LAYOUT, "sha256": files.sha256(report)}
    evidence["digest"] = digest_of(evidence)
    paths = str(Path(out, REPORT)), str(Path(out, "evidence.json"))
    files.make_folder(out)
    files.write_atomically({paths[0]: report, paths[1]: f"{dumps(evidence)}\n".encode()})
    return dataclasses.replace(result, report=paths[0], evidence=paths[1])


def digest_of(evidence: dict[str, Any]) -> str:
    """Of the content, so that indenting the file anew does not change it."""
    content = {key: value for key, value in evidence.items() if key != "digest"}
    return files.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode())


def libraries() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
