"""Names a model's columns: as it was fitted, or if it has no names, from the options or the data."""

from collections.abc import Iterator
from typing import Any

from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption
from verifair_models.libraries import adapter_for, column_names, members_of, steps_of
from verifair_models.model.columns import NAME_THE_COLUMNS, ModelColumn, columns_not_told
from verifair_models.model.model import Model
from verifair_models.model.objects import objects_in
from verifair_models.model.user_context import UserContext


def find_columns(name: str, estimator: Any, data_columns: list[str] | None) -> tuple[list[ModelColumn], bool]:
    """Return the columns, and whether the model takes them by name."""
    first = steps_of(estimator)[0]
    names, count = column_names(first), adapter_for(first).column_count(first)
    if names is None:  # a wrapper copies only the names that its members keep in the usual attribute
        inner = filter(None, map(column_names, members_of(first)))
        names = next((each for each in inner if count in (None, len(each))), None)
    if names is None and count is not None:
        return [ModelColumn(f"x{place}") for place in range(count)], False
    if names is None and data_columns:
        # A wrapper of the user's own may pass the columns on by position, to a model that has names.
        same_columns = (inner for inner in _inner_names(estimator) if sorted(inner) == sorted(data_columns))
        names = next(same_columns, data_columns)
    if names is None:
        raise columns_not_told(name)
    return [ModelColumn(each) for each in names], True


def name_by_position(model: Model, user: UserContext) -> None:
    """Name the columns of a model that has no names, as `--model-columns` does, or else as the data does.

    They stay `x0`, `x1` and so on if the data has those.
    """
    rows, stated = user.rows, user.model_columns
    if model.is_named:
        return
    if stated:
        source, names, hint = "--model-columns", stated, "name each of them, in the order of training"
    elif rows is None or all(rows.find(column.name) for column in model.columns):
        return
    else:
        source, names, hint = rows.name, user.columns or [], NAME_THE_COLUMNS
    if len(names) != len(model.columns):
        count = len(model.columns)
        message = f"{model.name} was fitted on {count} columns without names, and {source} has {len(names)}"
        raise VerifairError("bad-option" if stated else "missing-column", message, hint)
    for column, name in zip(model.columns, names, strict=True):
        column.name = name
    model.is_order_guessed = not stated and names != list(map(str, range(len(names))))
    sentence = f"{model.name} has no column names, and takes those of {source} in their order"
    model.assumptions.append(Assumption("columns-by-position", sentence))


def leaves_columns_to_data(model: Model) -> bool:
    """Return whether a model has its columns from the data, since neither it nor a model in it names them."""
    names = sorted(column.name for column in model.columns)
    is_silent = column_names(model.steps[0]) is None and model.lowered is None
    return model.is_named and is_silent and names not in map(sorted, _inner_names(model.estimator))


def _inner_names(estimator: Any) -> Iterator[list[str]]:
    """Yield the column names of each model that an object holds, however deeply."""
    for part in objects_in(estimator):
        if hasattr(type(part), "predict") and (names := column_names(adapter_for(part).wrap_raw(part))):
            yield names
