"""Refuses a comparison between a text in the code and a text in the data that is sure to go wrong.

Each would quietly be false for everybody, or true for the wrong people, and so could prove anything.
"""

import math
import re
from collections.abc import Sequence

from verifair.ir.program.domains import literal
from verifair.ir.program.inputs import DomainSource, matching_names
from verifair.ir.program.program import Program
from verifair.runtime.errors import VerifairError
from verifair.spec.conditions import names_in
from verifair.tables.dates import looks_like_a_date
from verifair.tables.decoding import WINDOWS
from verifair.tables.header import SAMPLE_ROWS
from verifair.tables.table import Table

_YEAR_FIRST = re.compile(r"\d{4}-\d\d-\d\d")


def require_comparable_texts(program: Program, conditions: Sequence[str], table: Table) -> None:
    """Raise an error if the program or a condition names a text in a form that the data cannot have."""
    named = set(program.terms.texts())
    dated = {name for text in conditions if _YEAR_FIRST.search(text) for name in names_in(text)}
    for item in program.inputs:
        if item.source not in (DomainSource.DATA, DomainSource.POPULATION) or item.name in program.unread:
            continue
        texts = table.texts_in(item.name)
        where = f"{item.name} in {table.name}"
        is_in_a_condition = any(matching_names(name, [item.name]) for name in dated)
        # A program that rewrites each date makes a constant of each, and those say nothing.
        computed = len(texts) if texts <= named else 0
        days = sum(1 for text in named - texts if _YEAR_FIRST.fullmatch(text))
        if is_in_a_condition or 0 < days < (computed or math.inf):
            _require_sortable_dates(sorted(texts)[:SAMPLE_ROWS], item.name, where)
        if not table.is_typed:
            _require_no_lost_spaces(named, texts, item.name, where)
        if table.encoding == WINDOWS and not all(map(str.isascii, texts)):
            _require_same_alphabet(named, table.name)


def _require_sortable_dates(texts: list[str], name: str, where: str) -> None:
    odd = [text for text in texts if looks_like_a_date(text) and not _YEAR_FIRST.match(text)]
    if 2 * len(odd) > len(texts):
        raise VerifairError(
            "ambiguous-input",
            f"the target takes {where} as text, so its dates would be compared letter by letter",
            f"annotate it as `date`, or write them as 1980-01-31; --domain {name}=str keeps them as they are",
        )


def _require_no_lost_spaces(named: set[str], texts: set[str], name: str, where: str) -> None:
    for text in sorted(named - texts):
        if text.strip() in texts and text.strip() not in named:
            raise VerifairError(
                "ambiguous-input",
                f"the target names {literal(text)}, and {where} is read without spaces around its cells",
                f"list the values as the target gets them, as in --domain '{name}={{{literal(text)}, ...}}'",
            )


def _require_same_alphabet(named: set[str], file: str) -> None:
    for text in sorted(named):
        if any(letter.isalpha() and not letter.encode(WINDOWS, "ignore") for letter in text):
            message = f"{file} is not UTF-8, and as Windows-1252 it cannot hold the target's {literal(text)}"
            raise VerifairError("bad-data", message, "save it as UTF-8")
