"""Builds functions of a data frame from short bodies, for the tests of pandas."""

import re

DOMAINS = {
    "i": "-3..4",
    "j": "{0, 1, 2, 7}",
    "f": "{-1.5, 0.0, 0.5, 2.0, 2.675, nan}",
    "n": "{0, 1, 3, nan}",  # integers, unless some row has a gap
    "b": "bool",
    "s": '{"a", "B", " c ", ""}',
    "t": '{"a", "b", nan}',
    "u": '{"1", "2.5", "x"}',
    "d": '{"2000-02-29", "1999-12-31", "2024-01-31", nan}',
}

_NULLABLE = {
    "N": 'df.n.astype("Int64")',
    "F": 'df.f.astype("Float64")',
    "S": 'df.t.astype("string")',
    "B": 'df.t.map({"a": 1, "b": 0}).astype("boolean")',
}


def source_of(body, is_one_row=False):
    """Return a module whose `rule` has this body, and the names of the columns that it uses."""
    body = re.sub(r"(?<![\w\"'])[NFBS]\b(?![\"'])", lambda found: _NULLABLE[found[0]], body)
    *lines, last = body.replace(r"\n", "\n").split("\n")
    *before, result = last.split("; ")
    lines += [*before, f"return {result}"]
    names = [name for name in DOMAINS if re.search(rf'"{name}"|\.{name}\b', body)]
    if is_one_row:
        names = [*names, *(name for name in "ij" if name not in names)]
        lines.insert(0, f"df = pd.DataFrame([{{{', '.join(f'{name!r}: {name}' for name in names)}}}])")
    parameters = ", ".join(names) if is_one_row else "df: pd.DataFrame"
    head = f"import numpy as np\nimport pandas as pd\ndef rule({parameters}):"
    return "\n    ".join([head, *lines]), names
