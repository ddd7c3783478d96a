"""The names and the format of an audit's files, and the digest and the versions in its evidence."""

import contextlib
import json
import platform
from importlib import metadata
from typing import Any

from verifair.certificates.claims import Refuted
from verifair.files import hashes
from verifair.targets.frontends import model_frontends

REPORT = "report.html"
EVIDENCE = "evidence.json"
EVIDENCE_FORMAT = 2
# The frontend for models adds the libraries that it has an adapter for.
_LIBRARIES = (
    *("numpy", "pandas", "pydantic", "scipy"),
    *("bitwuzla", "pyapproxmc", "pyganak", "pysmt", "z3-solver"),
)


def digest_of(evidence: dict[str, Any]) -> str:
    """Return the SHA-256 of the evidence's content, which reindenting the file does not change."""
    content = {key: value for key, value in evidence.items() if key != "digest"}
    return hashes.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode())


def check_digest(evidence: dict[str, Any]) -> None:
    """Raise `Refuted` unless the evidence matches its own digest."""
    if digest_of(evidence) != evidence["digest"]:
        raise Refuted("the evidence was edited after the audit: its digest does not match its content")


def library_versions() -> dict[str, str]:
    """Return the versions of Python and of the installed libraries that can affect a result."""
    found = {"python": platform.python_version()}
    for name in sorted({*_LIBRARIES, *(name for each in model_frontends() for name in each.distributions())}):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
