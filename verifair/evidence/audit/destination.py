"""Makes sure that an audit's files can be written, and that they replace only an earlier audit's."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from verifair.evidence.format import EVIDENCE, REPORT
from verifair.files import hashes
from verifair.files.json_files import read_object
from verifair.files.paths import split_file_reference
from verifair.runtime.errors import VerifairError


class AuditTarget(NamedTuple):
    """Identifies what is audited. A later version of the same file is the same target."""

    place: str  # the real path of its file, or else its name
    part: str  # the function in that file, or the column of decisions


def audit_target(settings: Mapping[str, Any], root: Path) -> AuditTarget:
    """Return the target of an audit, from its settings as the evidence stores them."""
    given = settings["data"] if settings["target"] is None else settings["target"]
    name = str(given.get("source", given["object"]) if isinstance(given, dict) else given)
    path, rest = split_file_reference(root / name) or (None, "")
    return AuditTarget(
        os.path.realpath(path) if path else name, settings["decision"] or rest.removeprefix(":")
    )


def require_folder(out: object) -> None:
    """Raise an error unless `--out` can be written to, so that no work is done in vain."""
    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise VerifairError("unwritable-file", f"--out must name a folder, and {out!r} does not")
    whole = Path(os.path.abspath(out))
    existing = next(folder for folder in (whole, *whole.parents) if os.path.lexists(folder))
    if not existing.is_dir():
        raise VerifairError("unwritable-file", f"--out must name a folder, and {existing.name} is not one")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise VerifairError(
            "unwritable-file",
            f"cannot write into {existing}: permission denied",
            "give another folder with --out",
        )


def require_replaceable(out: Path, target: AuditTarget) -> None:
    """Raise `would-overwrite` unless the two files are absent, or are an earlier audit of this target."""
    if problem := _what_would_be_lost(out, target):
        raise VerifairError("would-overwrite", problem, "choose another --out, or add --force to replace it")


def _what_would_be_lost(out: Path, target: AuditTarget) -> str | None:
    report, evidence_path = out / REPORT, out / EVIDENCE
    has_report = os.path.lexists(report)
    if not os.path.lexists(evidence_path):
        return f"{report} exists, and no evidence shows it to be an audit" if has_report else None
    try:
        evidence = read_object(evidence_path, float)
        earlier = audit_target(evidence["settings"], out.resolve() / evidence["root"])
        function, digest = evidence["results"][0]["function"], evidence["report"]["sha256"]
    except (VerifairError, LookupError, TypeError, ValueError):
        return f"{evidence_path} exists, and is not the evidence of an audit"
    if not _is_same(earlier, function, target):
        return f"{out} holds the audit of another target, {function}"
    if has_report and not (report.is_file() and hashes.sha256_of(report) == digest):
        return f"{report} is not the report that the earlier audit wrote"
    return None


def _is_same(earlier: AuditTarget, function: str, target: AuditTarget) -> bool:
    """Return whether an earlier audit, of `function`, had this target.

    A file that is named alone matches the function of its own name.
    """
    parts = {earlier.part, function}
    if function == Path(target.place).stem:
        parts.add("")
    return earlier.place == target.place and target.part in parts
