"""Findings as SARIF 2.1.0, with a result for each check that did not pass."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from verifair.errors import Span
from verifair.results.batch import Finding
from verifair.results.encoding import dumps
from verifair.results.page import printable
from verifair.version import __version__

_RULES = {
    "violated": "A protected attribute can change the decision",
    "fails": "A requirement on fairness does not hold",
    "unknown": "The check could not be decided",
    "error": "The check could not be run",
    "fault": "verifair has a fault",
}


def sarif(findings: Sequence[Finding]) -> str:
    rules = [{"id": name, "shortDescription": {"text": text}} for name, text in _RULES.items()]
    run = {
        "tool": {"driver": {"name": "verifair", "version": __version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": all(each.ending not in ("error", "fault") for each in findings)}
        ],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding) for finding in findings if not finding.has_passed],
    }
    return dumps({"version": "2.1.0", "runs": [run]})


def _message(text: str) -> dict[str, str]:
    """Brackets would make a link, and braces a placeholder."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", text))}


def _result(finding: Finding) -> dict[str, Any]:
    people = str(finding.page).split("\n\n")[1:2] if finding.ending == "violated" else []
    result: dict[str, Any] = {
        "ruleId": finding.ending,
        "level": "error",
        "message": _message("\n\n".join([printable(finding.summary), *people])),
        "locations": [_location(finding.place)] if finding.place else [],
        "properties": {"check": finding.name},
    }
    if finding.flow:
        steps = [
            {"location": _location(span) | {"message": _message(printable(span.text.strip()))}}
            for span in finding.flow
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    return result


def _location(span: Span) -> dict[str, Any]:
    path = Path(os.path.abspath(span.file))
    is_inside = path.is_relative_to(Path.cwd())
    uri = quote(os.fsencode(path.relative_to(Path.cwd()).as_posix())) if is_inside else path.as_uri()
    columns = {"startColumn": span.start + 1, "endColumn": span.end + 1} if span.end > span.start else {}
    return {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": span.line} | columns}
    }
