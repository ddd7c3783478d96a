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
from verifair.notes import Caveat
from verifair.tables.grid import Grid, without_blank_rows
from verifair.tables.header import LOOKED_AT, header_position, names_an_anchor

_SEPARATORS = "\t;|,"  # on a tie the comma loses, since it may be a decimal mark
_SAMPLE = 1_000_000  # characters


def read_delimited(name: str, content: bytes, anchors: Collection[str]) -> Grid:
    text, notes = _decoded(name, content)
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    sample = text[:_SAMPLE]
    separator = _separator(sample, anchors)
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
    if any(cells[len(headers)].to_numpy()) or not all(cells[len(headers) - 1].to_numpy()):
        _check_widths(name, body, separator, headers, skipped)

    repeated = cells[cells[0].to_numpy() == headers[0]]
    if len(repeated := repeated[(repeated.iloc[:, :-1] == headers).all(axis=1)]):
        cells = cells.drop(index=repeated.index)
        notes.append(
            Caveat("repeated-header", f"the header of {name} is repeated further down, where it was skipped")
        )
    if re.search(
        rf"(?m)(^|{re.escape(separator)}) +\S|\S +({re.escape(separator)}|$)",
        re.sub(r'"[^"]*"', "q", body[:_SAMPLE]),
    ):
        notes.append(Caveat("spaces-removed", f"spaces around the cells of {name} were removed"))
    if body.count("\n") > (cells.index[-1] if len(cells) else 0) and '"' in body:
        notes += itertools.islice(_swallowed_rows(name, body, separator, len(headers), skipped), 1)

    def place(row: int) -> str:
        record = next(itertools.islice(_records(body, separator), cells.index[row] - 1, None))
        return f"line {skipped + record[0]}"

    return Grid(name, headers, cells.iloc[:, :-1], place, separator, notes)


def _decoded(name: str, content: bytes) -> tuple[str, list[Caveat]]:
    try:
        text, notes = content.decode(json.detect_encoding(content)), []
    except UnicodeDecodeError:
        text, notes = (
            content.decode("cp1252", "replace"),
            [Caveat("encoding", f"{name} is not UTF-8, and was read as Windows-1252")],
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


def _separator(sample: str, anchors: Collection[str]) -> str:
    """The one that cuts the most lines into the same number of cells."""
    if declared := re.match(r'"?sep=(.)"?\n', sample):
        return declared[1]

    def agreement(separator: str) -> int:
        records = [
            record
            for _, _, record in itertools.islice(_records(sample, separator), LOOKED_AT)
            if len(record) > 1
        ]
        widths = Counter(map(len, records))
        named = [widths[len(record)] for record in records if names_an_anchor(record, anchors)]
        return LOOKED_AT * bool(named) + max(named or widths.values(), default=0)

    agreements = {separator: agreement(separator) for separator in _SEPARATORS}
    return max(_SEPARATORS, key=agreements.__getitem__) if any(agreements.values()) else ","


def _swallowed_rows(name: str, body: str, separator: str, width: int, skipped: int) -> Iterator[Caveat]:
    for first, last, record in _records(body, separator):
        if last > first and any("\n" in cell and cell.count(separator) >= width - 1 for cell in record):
            yield Caveat(
                "multiline-row",
                f"lines {skipped + first} to {skipped + last} of {name} are one row,"
                " because of their quotation marks",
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
