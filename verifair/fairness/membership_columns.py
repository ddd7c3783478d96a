"""Reads each row's probabilities of belonging to each group, from the columns that `--membership` names."""

import numpy as np
from numpy.typing import NDArray

from verifair.options.request import Request
from verifair.runtime.errors import VerifairError
from verifair.tables.column import Numbers, is_missing
from verifair.tables.table import Table
from verifair.targets.columns import membership_columns

_ROUNDING = 0.005  # of a probability that is written with two decimals


def read_memberships(table: Table, request: Request) -> dict[str, NDArray[np.float64]]:
    """Return each group's probabilities, by what the `*` stands for in its column's name.

    A row that has no probability at all has NaN in each.
    """
    ((secret, pattern),) = request.review.membership.items()
    where = f"--membership '{secret}={pattern}'"
    prefix, _, suffix = pattern.partition("*")
    headers = membership_columns(request, table)
    if len(headers) < 2:
        found = f"only {headers[0]}" if headers else "no column"
        hint = "each group needs a column with its probability, such as p_black and p_white"
        raise VerifairError("missing-column", f"{where} matches {found} of {table.name}", hint)
    chances = np.array([_probabilities(table, header, where) for header in headers])
    gaps = np.isnan(chances)
    if (is_partial := gaps.any(axis=0) & ~gaps.all(axis=0)).any():
        row = int(is_partial.argmax())
        message = f"{table.name}, {table.place(row)}: {headers[gaps[:, row].argmax()]} has no probability"
        raise VerifairError("bad-data", message, "fill it in, or leave the row's other probabilities out too")
    if (is_off := np.abs(chances.sum(axis=0) - 1) > _ROUNDING * len(headers) + 1e-9).any():
        row = int(is_off.argmax())
        total = f"{', '.join(headers)} add up to {chances[:, row].sum():.2f}, not to 1"
        hint = "the pattern must match one column for each group, the rest included, and no other column"
        raise VerifairError("bad-data", f"{table.name}, {table.place(row)}: {total}", hint)
    names = (header.removeprefix(prefix).removesuffix(suffix) or header for header in headers)
    return dict(zip(names, chances, strict=True))


def _probabilities(table: Table, header: str, where: str) -> NDArray[np.float64]:
    column = table.condition_column(header)
    if isinstance(column, Numbers):
        values = column.values.astype(float)
    else:
        levels = [np.nan if is_missing(v) else v if hasattr(v, "__float__") else -1 for v in column.levels]
        values = np.array(levels, float)[column.codes]
    if (wrong := (values < 0) | (values > 1 + 1e-9)).any():
        place = f"{table.name}, {table.place(int(wrong.argmax()))}"
        message = f"{place}: {header} is not a probability from 0 to 1, as {where} needs"
        raise VerifairError("bad-data", message, "write 25% as 0.25")
    return np.asarray(np.minimum(values, 1), float)
