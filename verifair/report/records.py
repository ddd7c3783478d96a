"""Turns results into the JSON records that evidence stores and that reports are rendered from."""

import json
from collections import Counter
from typing import Any

from verifair.compare.result import CompareResult, figures_page, person_table
from verifair.fairness.result import MeasureResult
from verifair.prove.result import CheckResult
from verifair.proxies.result import ProxiesResult
from verifair.recourse.result import RecourseResult
from verifair.report.excerpts import excerpts_of

EvidenceRecord = dict[str, Any]  # a result's JSON, with `part` naming the part of the audit that it is

_NARROWING = ("assume", "given", "ignore-exceptions", "allow")  # the codes of what narrows a claim


def is_rates(result: EvidenceRecord) -> bool:
    """Return whether a result holds the target's own rates: those of selection, or those of scoring."""
    return result["part"] in ("selection", "scoring")


def title(result: EvidenceRecord) -> str:
    """Return the name of a result in messages, such as "the check of sex". It is unique within an audit."""
    if result["part"] == "check":
        return f"the check of {' and '.join(result['secrets'])}"
    if result["part"] == "proxies":
        return f"the proxies of {' and '.join(result['secrets'])}"
    return f"the {result['part']}" + (" rates" if is_rates(result) else "")


def ending_of(result: EvidenceRecord) -> Any:
    """Return the verdict of a result. A recourse has none, and is `settled` or `unknown`.

    Proxies come unasked, so it decides nothing that they are unfinished, unless the translation is in doubt.
    """
    if result["part"] == "proxies":
        return "unknown" if result["codes"]["reason"] == "replay-disagrees" else None
    return result.get("verdict", "settled" if result.get("is_settled") else "unknown")


def check_record(result: CheckResult) -> EvidenceRecord:
    """Return the record of a check, with its source excerpts and the conditions that narrow its claim."""
    record: EvidenceRecord = json.loads(result.to_json())
    if result.witness:
        record["witness"]["source"] = excerpts_of(result.witness)
    extra = {"population": result.population and result.population.name, "runner": result.runner}
    conditions = [note.about for note in result.assumptions if note.code in _NARROWING]
    return {"part": "check"} | record | extra | {"conditions": conditions}


def measure_record(result: MeasureResult, part: str = "selection", **extra: Any) -> EvidenceRecord:
    """Return the record of the selection or scoring rates, with any `extra` keys."""
    record: EvidenceRecord = json.loads(result.to_json())
    return {"part": part} | record | {"conditioned_on": result.conditioned_on, **extra}


def compare_record(result: CompareResult) -> EvidenceRecord:
    """Return the record of a comparison, with its person and its figures laid out as text."""
    record: EvidenceRecord = json.loads(result.to_json())
    pages = [*([person_table(result)] if result.witness else []), figures_page(result)]
    return {"part": "compare"} | record | {"text": "\n\n".join(map(str, pages)).rstrip().splitlines()}


def proxies_record(result: ProxiesResult) -> EvidenceRecord:
    """Return the record of the proxies. An unfinished search has no figures, since none could be verified."""
    record: EvidenceRecord = json.loads(result.to_json())
    return {"part": "proxies"} | record | ({"groups": [], "reference": None} if result.reason else {})


def row_count(figures: EvidenceRecord) -> int:
    """Return the number of rows that are in some group, so without those whose secret is missing."""
    return sum(group["total"] for group in figures["groups"])


def recourse_record(result: RecourseResult, show_rows: bool) -> EvidenceRecord:
    """Return the record of the costs of recourse. It lists single people only with `show_rows`."""
    record: EvidenceRecord = json.loads(result.to_json())
    record["statuses"] = dict(sorted(Counter(row.status for row in result.rows).items()))
    if not show_rows:
        del record["rows"]
    return {"part": "recourse", **record}


def guess_notes(result: EvidenceRecord, key: str) -> list[str]:
    """Return those of a result's assumptions or warnings that are about another reading of a guess."""
    notes = zip(result[key], result["codes"][key], strict=False)
    return [note for note, code in notes if code in ("both-readings", "other-reading")]
