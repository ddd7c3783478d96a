"""Names a model's columns: as it was fitted, or for a model without names, by their order in the data."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from verifair.calling.guesses import Guess
from verifair.ir.models.ensemble import Ensemble
from verifair.ir.program.domains import Domain
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption
from verifair_models.adapter.interface import count_of, inner_names, members_of, names_of
from verifair_models.model.domains import ends_of
from verifair_models.model.model import Column, Model, steps_of
from verifair_models.model.user_context import Given

_SETTLE_ORDER = (
    "call the columns of --data x0, x1 and so on, in the order of training, or fit the model on a data frame"
)


def columns_of(name: str, estimator: Any, data_columns: list[str] | None) -> tuple[list[Column], bool]:
    """Return the columns, and whether the model takes them by name."""
    first = steps_of(estimator)[0]
    names, count = names_of(first), count_of(first)
    if names is None and count is None:
        names = next(filter(None, map(names_of, members_of(first))), None)
    if names is None and count is not None:
        return [Column(f"x{place}") for place in range(count)], False
    if names is None and data_columns:
        # A wrapper of the user's own may pass the columns on by position, to a model that has names.
        same_columns = (inner for inner in inner_names(estimator) if sorted(inner) == sorted(data_columns))
        names = next(same_columns, data_columns)
    if names is None:
        message = f"{name} does not tell which columns it takes"
        raise VerifairError("unsupported-model", message, "give it --data, with just those")
    return [Column(each) for each in names], True


def name_by_position(model: Model, given: Given) -> None:
    """Give the columns of a model without names those of the data, unless that has `x0`, `x1` and so on."""
    rows, names = given.rows, given.columns or []
    if rows is None or model.is_named or all(rows.find(column.name) for column in model.columns):
        return
    if len(names) != len(model.columns):
        message = (
            f"{model.name} was fitted on {len(model.columns)} columns without names,"
            f" and {rows.name} has {len(names)}"
        )
        hint = "keep just those columns, in their order, or call them x0, x1 and so on"
        raise VerifairError("missing-column", message, hint)
    for column, name in zip(model.columns, names, strict=True):
        column.name = name
    model.is_by_position = True
    sentence = f"{model.name} has no column names, and takes those of {rows.name} in their order"
    model.assumptions.append(Assumption("columns-by-position", sentence))


def check_order(model: Model, domains: Mapping[Column, Domain]) -> None:
    """Refuse the data's order if another one fits better with what the model shows of its training.

    `domains` are those of the data. A column misfits where all the model's marks lie outside its range.
    """
    spans = {column: ends_of(domain) for column, domain in domains.items() if column.kind != "category"}
    marks, columns = _marks(model), list(spans)

    def misfits(place: Column, column: Column) -> bool:
        lo, hi = spans[column]
        return place in marks and not ((lo <= marks[place]) & (marks[place] <= hi)).any()

    wrong = [column for column in columns if misfits(column, column)]
    if not any(spans[column][0] < spans[column][1] for column in wrong):  # one value shows no range
        return
    from scipy.optimize import linear_sum_assignment

    costs = np.array([[misfits(place, column) for column in columns] for place in columns], int)
    places, better = linear_sum_assignment(costs)
    if costs[places, better].sum() < len(wrong):
        place = next(n for n in places if costs[n, n] > costs[n, better[n]])
        message = (
            f"{model.name} has no column names, and the data seems to be in another order than in training:"
            f" where the data has `{columns[place].name}`, the model expects values like those of"
            f" `{columns[better[place]].name}`"
        )
        raise VerifairError("ambiguous-input", message, _SETTLE_ORDER)


def _marks(model: Model) -> dict[Column, Any]:
    """Return numbers that lie within a column's range in training: thresholds, or a scaler's center."""
    scorer, found = model.scorer, {}
    if isinstance(scorer, Ensemble):
        found = scorer.thresholds
    elif scorer is not None:
        found = {f.argument: [-f.offset / f.slope] for f in scorer.features if f.slope and f.offset}
    finite = {model.arguments[place]: np.extract(np.isfinite(each), each) for place, each in found.items()}
    return {column: marks for column, marks in finite.items() if len(marks)}


def place_secrets(
    model: Model, domains: Mapping[Column, Domain], secrets: Collection[str], given: Given
) -> None:
    """Ask whether a secret has changed places with a column that has the same values, and follow the answer.

    Nothing in the model or the data could show that, and the wrong column would be taken for the secret.
    """
    for secret in [column for column in domains if column.name in secrets]:
        for twin in domains:
            is_read = model.scorer is None or secret in model.arguments or twin in model.arguments
            if twin.name in secrets or domains[twin] != domains[secret] or not is_read:
                continue
            guess = Guess(
                f"swapped:{secret.name}:{twin.name}",
                f"{model.name}, which has no column names, takes {secret.name} where the data has it",
                f"{model.name} takes {secret.name} where the data has {twin.name}, which has the same values",
                _SETTLE_ORDER,
            )
            if given.takes_other(guess):
                secret.name, twin.name = twin.name, secret.name
                break
