"""Opens a data file by what it holds, or takes a data frame."""

import io
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from verifair.errors import VerifairError, require_extra, unreadable
from verifair.files import noted
from verifair.host import ignored_warnings
from verifair.notes import Caveat
from verifair.tables.delimited import read_delimited
from verifair.tables.grid import Grid, without_blank_rows
from verifair.tables.header import LOOKED_AT, header_position, names_an_anchor

MAX_BYTES = 2 * 1024**3


def read_grid(source: object, anchors: Collection[str]) -> Grid:
    if isinstance(source, pd.DataFrame):
        return _of_frame("the data", source)
    if not isinstance(source, str | os.PathLike):
        raise VerifairError(
            "bad-option", f"`data` must be a path or a pandas data frame, not a `{type(source).__name__}`"
        )
    name = os.fspath(source)
    try:
        if Path(name).stat().st_size > MAX_BYTES:
            raise VerifairError(
                "too-large",
                f"{name} is over {MAX_BYTES >> 30} GB",
                "pass a data frame of the columns that are needed",
            )
        content = noted("data", name, Path(name).read_bytes())
    except OSError as error:
        raise unreadable(name, error) from None
    try:
        if content.startswith(b"PAR1"):
            require_extra("pyarrow", "parquet", "reading Parquet")
            return _of_frame(name, pd.read_parquet(io.BytesIO(content)))
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _of_workbook(name, content, anchors)
    except VerifairError:
        raise
    except Exception as error:  # these libraries have no one class for a damaged file
        raise VerifairError("bad-data", f"cannot read {name}: {str(error)[:200]}") from None
    return read_delimited(name, content, anchors)


def _of_frame(name: str, frame: Any) -> Grid:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return Grid(
        name, [str(header) for header in frame.columns], frame, lambda row: f"row {row}", is_typed=True
    )


def _of_workbook(name: str, content: bytes, anchors: Collection[str]) -> Grid:
    require_extra("python_calamine", "excel", "reading Excel")
    with ignored_warnings():
        sheets = pd.read_excel(
            io.BytesIO(content),
            sheet_name=None,
            header=None,
            dtype=object,
            na_filter=False,
            engine="calamine",
        )
    grids = {
        title: grid for title, cells in sheets.items() if (grid := _of_sheet(name, title, cells, anchors))
    }
    fitting = [title for title, grid in grids.items() if names_an_anchor(grid.headers, anchors)] or list(
        grids
    )
    if not fitting:
        raise VerifairError("bad-data", f"{name} is empty")
    if len(fitting) > 1:
        message = f"{name} has several sheets that could be the data: {', '.join(fitting)}"
        raise VerifairError("bad-data", message, "save the one that you mean as a file of its own")
    if len(grids) > 1:
        grids[fitting[0]].notes.append(Caveat("one-sheet", f"only the sheet {fitting[0]} of {name} was read"))
    return grids[fitting[0]]


def _of_sheet(name: str, title: str, cells: Any, anchors: Collection[str]) -> Grid | None:
    start = [[str(cell) for cell in row] for row in cells.iloc[:LOOKED_AT].to_numpy()]
    if (position := header_position(start, anchors)) is None:
        return None
    body = without_blank_rows(cells.iloc[position + 1 :])
    return Grid(name, start[position], body, lambda row: f"row {body.index[row] + 1} of the sheet {title}")
