"""Results as they enter a report: their JSON, with the source that they cite and nobody's name."""

import json
import linecache
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from verifair.results.check import CheckResult, InputDomain, Witness
from verifair.results.measure import MeasureResult
from verifair.results.recourse import RecourseResult

Exhibit = dict[str, Any]
StandIns = Mapping[str, Mapping[str, str]]  # by input: for each text of the data, what is shown in its place

_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"')
_MAX_CATEGORIES = 100
_ROWS_PER_CATEGORY = 5  # a column with fewer may well hold names
_FEWEST_IN_STRATUM = 10
_NARROWING = ("(--assume)", "(--given)", "(--ignore-exceptions)", "(--allow)")
_CONTEXT = 2
_MAX_FLOW = 60


def stand_ins(domains: Mapping[str, InputDomain], secrets: tuple[str, ...], size: int) -> StandIns:
    """For the columns of text that could identify people."""
    found = {}
    for name, domain in domains.items():
        texts = (
            [json.loads(text) for text in _TEXT.findall(domain.spec)]
            if size and domain.source in ("data", "population")
            else []
        )
        if name not in secrets and len(texts) > min(_MAX_CATEGORIES, size // _ROWS_PER_CATEGORY):
            found[name] = {text: f"<{name} {number}>" for number, text in enumerate(texts, 1)}
    return found


def masked(pair: dict[str, Any], hidden: StandIns) -> dict[str, Any]:
    """The JSON of two people, with the stand-ins, also where an outcome repeats a text."""
    used = {
        person[name]: texts[person[name]]
        for person in pair["inputs"]
        for name, texts in hidden.items()
        if person.get(name) in texts
    }
    pattern = "|".join(f"({re.escape(text)})" for text in sorted(used, key=len, reverse=True) if text)
    replacements = [used[text] for text in sorted(used, key=len, reverse=True) if text]

    def scrubbed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: scrubbed(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(scrubbed, value))
        return (
            re.sub(
                pattern, lambda match: replacements[(match.lastindex or 1) - 1], value, flags=re.IGNORECASE
            )
            if pattern and isinstance(value, str)
            else value
        )

    inputs = [
        {name: hidden.get(name, {}).get(value, value) for name, value in person.items()}
        for person in pair["inputs"]
    ]
    return pair | {"inputs": inputs, "outcomes": scrubbed(pair["outcomes"])}


def _without_texts(report: Exhibit, hidden: StandIns) -> Exhibit:
    for name, texts in hidden.items():
        domain, summary = report["domains"][name], f"{len(texts):,} texts of the data, not shown"
        report["assumptions"] = [line.replace(domain["spec"], summary) for line in report["assumptions"]]
        domain["spec"] = summary
    return report


def check_exhibit(result: CheckResult, show_rows: bool) -> Exhibit:
    hidden = {} if show_rows else stand_ins(result.domains, result.secrets, result.data_size)
    report = _without_texts(json.loads(result.to_json()), hidden)
    for key in filter(report.get, ("witness", "example")):
        report[key] = masked(report[key], hidden)
    if result.witness:
        report["witness"]["source"] = _excerpts(result.witness)
    more = {"population": result.population and result.population.name, "runner": result.runner}
    conditions = [line.rpartition(" (--")[0] for line in result.assumptions if line.endswith(_NARROWING)]
    return {"part": "check"} | report | more | {"conditions": conditions}


def measure_exhibit(result: MeasureResult, show_rows: bool, part: str = "selection", **more: Any) -> Exhibit:
    size = 0 if show_rows or result.population is None else result.population.size or 0
    report = _without_texts(json.loads(result.to_json()), stand_ins(result.domains, result.secrets, size))
    for figures in (report, *report["by_secret"].values()) if size and result.strata else ():
        large = [stratum for stratum in figures["strata"] if counted(stratum) >= _FEWEST_IN_STRATUM]
        if figures is report and (small := len(figures["strata"]) - len(large)):
            report["warnings"].append(
                f"{small:,} strata of under {_FEWEST_IN_STRATUM} rows count, but are not shown"
            )
        figures["strata"] = large
    return {"part": part} | report | {"conditioned_on": result.conditioned_on, **more}


def counted(figures: Exhibit) -> int:
    """The rows in some group."""
    return sum(group["total"] for group in figures["groups"])


def recourse_exhibit(result: RecourseResult, show_rows: bool, checked: list[Exhibit]) -> Exhibit:
    """The other results have already stated the domains."""
    report = json.loads(result.to_json())
    report["statuses"] = dict(sorted(Counter(row.status for row in result.rows).items()))
    if not show_rows:
        del report["rows"]
        stated = tuple(f"{name} in " for each in checked for name in each["domains"])
        report["assumptions"] = [line for line in report["assumptions"] if not line.startswith(stated)]
    return {"part": "recourse", **report}


def source_line(file: str, number: int) -> str:
    return linecache.getline(file, number).rstrip("\n")


def _excerpts(witness: Witness) -> list[dict[str, Any]]:
    """Each line of the flow among its neighbors. `mark` is where the two runs part."""
    spans = [*witness.highlights, *witness.flow][:_MAX_FLOW]
    excerpts = []
    for file in dict.fromkeys(span.file for span in spans):
        linecache.checkcache(file)
        flow = {span.line for span in (*witness.highlights, *witness.flow) if span.file == file}
        marks = {span.line: [span.start, span.end] for span in witness.highlights if span.file == file}
        near = {
            span.line + step for span in spans if span.file == file for step in range(-_CONTEXT, _CONTEXT + 1)
        }
        lines = [
            {
                "number": number,
                "text": source_line(file, number),
                "in_flow": number in flow,
                "mark": marks.get(number),
            }
            for number in sorted(near)
            if linecache.getline(file, number)
        ]
        excerpts.append({"file": file, "lines": lines})
    return excerpts
