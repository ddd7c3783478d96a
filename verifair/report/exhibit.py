"""Results as they enter a report: their JSON, with the source that they cite."""

import json
from collections import Counter
from typing import Any

from verifair.fairness.result import MeasureResult
from verifair.prove.result import CheckResult
from verifair.recourse.result import RecourseResult
from verifair.report.excerpts import excerpts_of

Exhibit = dict[str, Any]

_NARROWING = ("assume", "given", "ignore-exceptions", "allow")  # the codes of what narrows a claim


def check_exhibit(result: CheckResult) -> Exhibit:
    report: Exhibit = json.loads(result.to_json())
    if result.witness:
        report["witness"]["source"] = excerpts_of(result.witness)
    more = {"population": result.population and result.population.name, "runner": result.runner}
    conditions = [note.about for note in result.assumptions if note.code in _NARROWING]
    return {"part": "check"} | report | more | {"conditions": conditions}


def measure_exhibit(result: MeasureResult, part: str = "selection", **more: Any) -> Exhibit:
    report: Exhibit = json.loads(result.to_json())
    return {"part": part} | report | {"conditioned_on": result.conditioned_on, **more}


def counted(figures: Exhibit) -> int:
    """The rows in some group."""
    return sum(group["total"] for group in figures["groups"])


def recourse_exhibit(result: RecourseResult, show_rows: bool) -> Exhibit:
    report: Exhibit = json.loads(result.to_json())
    report["statuses"] = dict(sorted(Counter(row.status for row in result.rows).items()))
    if not show_rows:
        del report["rows"]
    return {"part": "recourse", **report}
