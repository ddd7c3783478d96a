"""Calls a function on many people at once, to check that no row affects another.

The analyses call it on one person at a time, which is right only if each row gets what it would get alone.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from verifair.calling.contract import Contract, Leaf, RecordShape, RowForm, Shape
from verifair.calling.runner import without_pandas
from verifair.ir.values.plain import comparable, with_python_scalars
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import muted
from verifair_python.black_box.results import try_call
from verifair_python.signature import forms

_ROWS_RUN_ALONE = 1000
_NO_ROW = object()

People = Sequence[Mapping[str, Any]]


def check_rows_are_independent(
    name: str,
    contract: Contract,
    function: Any,
    within: Callable[[Callable[[], Any]], Any],
    run: Callable[[Mapping[str, object]], object],
    people: People,
) -> None:
    """Raise an error unless a function of a frame or of columns gives each row what `run` gives it alone.

    Unannotated parameters may be columns too, so they are held to this if the function works on columns.
    """
    frames = [row for row in contract.open_records() if row.form is RowForm.FRAME]
    is_sure = bool(frames) or any(leaf.column_type for leaf in contract.leaves())
    if not is_sure and not (_may_take_columns(contract) and find_spec("pandas")):
        return
    # Each call is slow, so of many rows only some are run alone.
    places = range(0, len(people), len(people) // _ROWS_RUN_ALONE + 1)
    alone = {place: try_call(run, people[place]) for place in places}
    if any(ending.raised for ending in alone.values()):
        alone = {place: ending for place, ending in alone.items() if not ending.raised}
        people, alone = [people[place] for place in alone], dict(enumerate(alone.values()))
    if not people:
        return
    if frames and people[0].keys() != {part.name for part in frames[0].fields.values()}:
        message = f"{name} takes other inputs besides a data frame"
        raise VerifairError("unsupported-target", message, "write a function of the frame alone")
    if is_sure and not frames and not people[0].keys() <= _columns_of(contract).keys():
        message = f"{name} takes other inputs besides columns"
        raise VerifairError("unsupported-target", message, "write a function of the columns alone")
    call = functools.partial(_call_on_all, contract, function, frames, people)
    with muted():
        together = within(lambda: try_call(lambda _: [call()], {})).result
    result = together[0] if isinstance(together, list) else None
    rows = {place: _row_of(result, place, len(people)) for place in alone}
    if not is_sure and any(row is _NO_ROW for row in rows.values()):
        return  # it was not written for columns
    if any(
        row is _NO_ROW or comparable(with_python_scalars(row)) != comparable(alone[place].result)
        for place, row in rows.items()
    ):
        message = f"{name} does not return one value for each row, or a row's value depends on other rows"
        hint = "compute ranks, means and the like beforehand, and pass them in as columns"
        raise VerifairError("unsupported-target", message, hint)


def _columns_of(contract: Contract) -> dict[str, Leaf]:
    """Return the parameters that are columns, or may be."""
    guessed = forms.possible_arrays(contract)
    leaves = {name: shape for name, shape in contract.shapes.items() if isinstance(shape, Leaf)}
    return {name: leaf for name, leaf in leaves.items() if leaf.column_type or name in guessed}


def _may_take_columns(contract: Contract) -> bool:
    required = {name for name, shape in contract.shapes.items() if not shape.has_default}
    return bool(required) and required <= _columns_of(contract).keys()


def _call_on_all(contract: Contract, function: Any, frames: Sequence[RecordShape], people: People) -> Any:
    if frames:
        result = function(frame := frame_of(frames[0], people))
        return frame[list(contract.changed_frame[1])] if contract.changed_frame else result
    given: dict[str, Any] = {}
    for name, leaf in _columns_of(contract).items():
        column = _column_of(leaf, people)
        given[name] = column.to_numpy() if leaf.column_type == "ndarray" else column
    return function(*[given.pop(name) for name in contract.in_order[: contract.positional]], **given)


def frame_of(frame: RecordShape, people: People) -> Any:
    import pandas as pd

    return pd.DataFrame({key: _column_of(part, people) for key, part in frame.fields.items()})


def _column_of(shape: Shape, people: People) -> Any:
    import pandas as pd

    dtype, cells = getattr(shape, "column_dtype", None), [person[shape.name] for person in people]
    return pd.Series(
        cells if dtype is None else [None if each != each else each for each in cells], dtype=dtype
    )


def _row_of(result: Any, place: int, count: int) -> Any:
    """Return what the result for a whole frame has for one row, as the runner would show it."""
    if hasattr(result, "iloc"):
        is_labeled = len(result) != count or set(result.index) == set(range(count))
        return without_pandas(result[result.index == place] if is_labeled else result.iloc[[place]], True)
    is_complete = hasattr(result, "__len__") and not isinstance(result, str | dict) and len(result) == count
    if not is_complete:
        return _NO_ROW
    return result[place] if isinstance(result, list | tuple) else result[place : place + 1].tolist()[0]
