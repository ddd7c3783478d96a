"""CSV, TSV and their kin."""

import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator

import pandas as pd

from verifair.errors import VerifairError
from verifair.tables.grid import Grid, without_blank_rows
from verifair.tables.header import LOOKED_AT, header_position

_SEPARATORS = "\t;|,"  # on a tie the comma loses, since it may be a decimal mark
_SAMPLE = 1_000_000  # characters


def read_delimited(name: str, content: bytes, anchors: Collection[str]) -> Grid:
    text, notes = _decoded(name, content)
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    sample = text[:_SAMPLE]
    separator = _separator(sample)
    start = list(itertools.islice(_records(sample, separator), LOOKED_AT))
    position = header_position([record for _, _, record in start], anchors)
    if position is None:
        raise VerifairError("bad-data", f"{name} is empty")
    _, skipped, headers = start[position]
    body = "".join(text.split("\n", skipped)[skipped:])
    try:
        cells = pd.read_csv(
            io.BytesIO(("\n" + body).encode()),  # a first row with a cell too many would become the index
            sep=separator,
            names=range(len(headers) + 1),  # room for a separator at the end of each line
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        ).iloc[1:]
    except pd.errors.ParserError:
        _check_widths(name, body, separator, headers, skipped)
        message = f"{name} has a quotation mark that is never closed, or rows of different lengths"
        raise VerifairError("bad-data", message) from None
    cells = without_blank_rows(cells)
    if (cells[len(headers)] != "").any() or (cells[len(headers) - 1] == "").any():
        _check_widths(name, body, separator, headers, skipped)

    def place(row: int) -> str:
        record = next(itertools.islice(_records(body, separator), cells.index[row] - 1, None))
        return f"line {skipped + record[0]}"

    return Grid(name, headers, cells.iloc[:, :-1], place, separator, notes)


def _decoded(name: str, content: bytes) -> tuple[str, list[str]]:
    try:
        text, notes = content.decode(json.detect_encoding(content)), []
    except UnicodeDecodeError:
        text, notes = (
            content.decode("cp1252", "replace"),
            [f"{name} is not UTF-8, and was read as Windows-1252"],
        )
    if "\0" in text:
        raise VerifairError("bad-data", f"{name} is not a text file", "save it as CSV, Excel or Parquet")
    return text, notes


def _records(text: str, separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each record with its first and last line."""
    reader, last = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 0
    try:
        for record in reader:
            yield last + 1, (last := reader.line_num), record
    except csv.Error:
        return


def _separator(sample: str) -> str:
    """The one that cuts the most lines into the same number of cells."""
    if declared := re.match(r'"?sep=(.)"?\n', sample):
        return declared[1]

    def agreement(separator: str) -> int:
        records = itertools.islice(_records(sample, separator), LOOKED_AT)
        return max(Counter(len(record) for _, _, record in records if len(record) > 1).values(), default=0)

    agreements = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(agreements.values())
    return (
        next(separator for separator in _SEPARATORS if agreements[separator] >= 0.9 * best) if best else ","
    )


def _check_widths(name: str, body: str, separator: str, headers: list[str], skipped: int) -> None:
    named = max(place for place, header in enumerate(headers, 1) if header.strip())
    for line, _, record in _records(body, separator):
        used = max((place for place, cell in enumerate(record, 1) if cell.strip()), default=0)
        if used and (len(record) < named or used > len(headers) or len(record) > len(headers) + 1):
            message = (
                f"{name}, line {skipped + line}: {len(record)} cell{'s' * (len(record) > 1)},"
                f" where the header on line {skipped} has {len(headers)}"
            )
            hint = "remove notes and totals, and put quotes around a cell that holds the separator"
            raise VerifairError("bad-data", message, hint)
