"""The source that a report cites."""

import linecache
from typing import Any

from verifair.results.check import Witness

_CONTEXT = 2


_MAX_FLOW = 60


def source_line(file: str, number: int) -> str:
    return linecache.getline(file, number).rstrip("\n")


def excerpts_of(witness: Witness) -> list[dict[str, Any]]:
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
