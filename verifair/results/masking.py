"""Keeps the texts of the data that could identify people out of a report."""

import json
import re
from collections.abc import Mapping
from typing import Any

from verifair.ir.inputs import DomainSource
from verifair.results.check import InputDomain

StandIns = Mapping[str, Mapping[str, str]]  # by input: for each text of the data, what is shown in its place


_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"')


_MAX_CATEGORIES = 100


_ROWS_PER_CATEGORY = 5  # a column with fewer may well hold names


def stand_ins(domains: Mapping[str, InputDomain], secrets: tuple[str, ...], size: int) -> StandIns:
    """For the columns of text that could identify people."""
    found = {}
    for name, domain in domains.items():
        texts = (
            [json.loads(text) for text in _TEXT.findall(domain.spec)]
            if size and domain.source in (DomainSource.DATA, DomainSource.POPULATION)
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


def without_texts(report: dict[str, Any], hidden: StandIns) -> dict[str, Any]:
    for name, texts in hidden.items():
        domain, summary = report["domains"][name], f"{len(texts):,} texts of the data, not shown"
        report["assumptions"] = [line.replace(domain["spec"], summary) for line in report["assumptions"]]
        domain["spec"] = summary
    return report
