"""Writes findings as SARIF 2.1.0 for GitHub's code scanning. Only a check that did not pass has a result."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from verifair.files import hashes
from verifair.report.ci.findings import Finding
from verifair.results.page import printable
from verifair.results.serialization import dumps
from verifair.runtime.errors import Span
from verifair.version import __version__

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

_MAX_STEPS = 1000  # of a flow
_CHANGED = "outcomes-changed"  # the rule for a comparison that is violated, or fails


class _Rule(NamedTuple):
    title: str
    description: str
    help: str


_RULES = {
    "violated": _Rule(
        "A protected attribute can change the decision",
        "Two people who differ only in a protected attribute were run through the decision, and got"
        " different outcomes.",
        "The flow lists the lines that carry the attribute to the outcome. Remove that dependence. If only a"
        " part of the result is the decision, name it with `--outcome`. `verifair measure` tells how many"
        " people are affected.",
    ),
    "fails": _Rule(
        "A fairness requirement is not met",
        "The groups' rates of the favorable outcome were measured, and do not meet a stated requirement.",
        "The log has each group's rate. Rates can differ even where the decision never reads the protected"
        " attribute, since other inputs may track it.",
    ),
    "unknown": _Rule(
        "The check could not be decided",
        "There is neither a proof nor a counterexample, so the check does not pass.",
        "The message gives the reason. Most often it helps to raise `--timeout`, or to bound an input with"
        " `--domain`.",
    ),
    "error": _Rule(
        "The check could not be run",
        "A file, an option or a part of the code could not be used, so nothing was checked.",
        "The message gives the error's code and its cause, and the log says what to change.",
    ),
    "fault": _Rule(
        "verifair has a fault",
        "verifair itself failed while it ran the check, so nothing was checked.",
        "Please report it. With `VERIFAIR_DEBUG=1`, the log shows where it happened.",
    ),
    _CHANGED: _Rule(
        "A change affects people's outcomes",
        "The old and the new target were compared, and the new one changes more than was allowed.",
        "The log says who gains and who loses. If the change is meant, ask for less, with `--nobody-loses` or"
        " `--require`.",
    ),
}


def sarif(findings: Sequence[Finding]) -> str:
    root = _repository_root()
    rules = [
        {
            "id": name,
            "shortDescription": {"text": rule.title},
            "fullDescription": {"text": rule.description},
            "help": {"text": rule.help, "markdown": rule.help},
            "defaultConfiguration": {"level": "error"},
            "properties": {"tags": ["fairness"], "problem.severity": "error"},
        }
        for name, rule in _RULES.items()
    ]
    has_run = all(each.ending not in ("error", "fault") for each in findings)
    run = {
        "tool": {"driver": {"name": "verifair", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": has_run}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, root) for finding in findings if not finding.has_passed],
    }
    return dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})


def _repository_root() -> Path:
    """Return the folder that paths start from. A checkout that is made without git has no `.git`."""
    here = Path.cwd().resolve()
    for folder in (here, *here.parents):
        if (folder / ".git").exists():
            return folder
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or here).resolve()
    return workspace if here.is_relative_to(workspace) else here


def _result(finding: Finding, root: Path) -> dict[str, Any]:
    place = _best_place(finding, root)
    # An alert keeps its identity while lines move, and two checks of one line stay two alerts.
    identity = f"{finding.name}\n{place.text.strip()}".encode("utf-8", "backslashreplace")
    is_a_change = finding.report.get("command") == "compare" and finding.ending in ("violated", "fails")
    rule = _CHANGED if is_a_change else finding.ending
    result: dict[str, Any] = {
        "ruleId": rule,
        "ruleIndex": list(_RULES).index(rule),
        "level": "error",
        "message": _message("\n\n".join(filter(None, [printable(finding.summary), finding.people]))),
        "locations": [_location(place, root)],
        "partialFingerprints": {"primaryLocationLineHash": f"{hashes.sha256(identity)[:16]}:1"},
        "properties": {"check": finding.name},
    }
    steps = [
        {"location": _location(span, root) | {"message": _message(printable(span.text.strip()))}}
        for span in finding.flow[:_MAX_STEPS]
        if _is_in_repository(span, root)
    ]
    if steps:
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    return result


def _best_place(finding: Finding, root: Path) -> Span:
    """Return the best place that GitHub can show. It refuses a whole file if one result has none."""
    here = Path.cwd()
    projects = [Span(str(folder / "pyproject.toml"), 1, 0, 0, "") for folder in (here, *here.parents)]
    inside = (span for span in (*finding.places, *finding.flow, *projects) if _is_in_repository(span, root))
    return next(inside, finding.places[0] if finding.places else projects[0])


def _is_in_repository(span: Span, root: Path) -> bool:
    if not os.path.isfile(span.file):
        return False
    path = _absolute(span.file)
    # A virtual environment often lies in the checkout, and is no part of it.
    return path.is_relative_to(root) and "site-packages" not in path.relative_to(root).parts


def _absolute(file: str) -> Path:
    """Return the path with links to folders resolved. A linked file stays, as the repository may hold it."""
    folder, name = os.path.split(file)
    return Path(os.path.realpath(folder), name)


def _location(span: Span, root: Path) -> dict[str, Any]:
    path = _absolute(span.file)
    is_inside = path.is_relative_to(root)
    uri = quote(os.fsencode(path.relative_to(root).as_posix())) if is_inside else path.as_uri()
    start, end = span.start + 1, max(span.start, span.end) + 1
    region = {"startLine": span.line, "startColumn": start, "endLine": span.line, "endColumn": end}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(text: str) -> dict[str, str]:
    """Return a SARIF message, with brackets and braces escaped so that they make no link or placeholder."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", text))}
