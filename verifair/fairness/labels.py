"""The true outcomes of `--label`: who deserved the favorable decision."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from verifair.errors import VerifairError
from verifair.results.encoding import shown
from verifair.spec.concrete import checked_value
from verifair.spec.conditions import names_in, read_condition
from verifair.tables.column import Categories, is_missing
from verifair.tables.table import Table
from verifair.targets.favorable import UNFAVORABLE
from verifair.targets.subject import Subject


class Labels(NamedTuple):
    deserving: Any
    undeserving: Any  # a row with no label is neither
    meaning: str


def read_labels(subject: Subject | None, table: Table, text: str) -> Labels:
    """`text` is a column, or a condition on one. A column is read as `--outcome` reads the result."""
    where, read = f"--label '{text}'", [name for name in sorted(names_in(text)) if table.find(name)]
    is_column = table.find(text) is not None or not read
    if not is_column and len(read) > 1:
        raise VerifairError("bad-expression", f"{where} must read one column, and reads {', '.join(read)}")
    name = text if is_column else read[0]
    column = table.column(name).as_categories()
    levels = [level for level in column.levels if not is_missing(level)]
    if is_column:
        truths, meaning = (subject and _by_outcome(subject, levels)) or _by_value(levels, name)
        meaning = meaning.replace("{}", name)
    else:
        condition = read_condition("--label", text, [name], ())
        truths, meaning = [bool(checked_value(condition, {name: level})) for level in levels], text
    if len(set(truths)) < 2:
        message = (
            f"{where} is the same for every row;"
            f" {name} holds {', '.join(map(shown, levels[:6])) or 'nothing'}"
        )
        raise VerifairError("bad-data", message)
    return Labels(_rows(column, levels, truths, True), _rows(column, levels, truths, False), meaning)


def _rows(column: Categories, levels: list[Any], truths: list[bool], wanted: bool) -> Any:
    chosen = {level for level, truth in zip(levels, truths, strict=True) if truth == wanted}
    return np.array([level in chosen for level in column.levels])[column.codes]


def _by_outcome(subject: Subject, levels: list[Any]) -> tuple[list[bool], str] | None:
    measured = subject.measured
    if measured and measured.condition.reads == {"result"}:
        with contextlib.suppress(Exception):
            truths = [measured.on({"result": level}) == 1 for level in levels]
            if len(set(truths)) == 2:
                return truths, f"`{subject.settings.outcome}` holds of {{}}"
    return None


def _by_value(levels: list[Any], name: str) -> tuple[list[bool], str]:
    others = [level for level in levels if level != 1]
    if len(others) > 1 or (others and others[0] not in UNFAVORABLE):
        message = f"--label {name} must be true or false, and holds {', '.join(map(shown, levels[:6]))}"
        raise VerifairError(
            "bad-data",
            message,
            "say which is favorable, as in --label"
            f" '{name if name.isidentifier() else f'`{name}`'} == {shown(levels[-1])}'",
        )
    return [level == 1 for level in levels], "{} is true or 1"
