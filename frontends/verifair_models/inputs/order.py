"""Checks the order of the data's columns, for a model that was fitted without names."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from verifair.calling.guesses import Guess
from verifair.ir.program.domains import Domain
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import muted
from verifair_models.libraries import adapter_for
from verifair_models.lowering.lowered import LoweredTrees
from verifair_models.model.columns import NAME_THE_COLUMNS, ModelColumn
from verifair_models.model.derived import DerivedColumn
from verifair_models.model.domains import has_missing, numeric_bounds, present_values
from verifair_models.model.model import Model
from verifair_models.model.user_context import UserContext

_PROBED_ROWS = 500
_ROUNDING = 1e-6  # above the relative error of a float32


def check_order(
    model: Model,
    domains: Mapping[ModelColumn, Domain],
    secrets: Mapping[ModelColumn, Domain],
    user: UserContext,
) -> None:
    """Refuse the data's order if another fits the model better, and stop a pass if another fits as well.

    `domains` are those of the data, and `secrets` has those that are checked. An order that only moves
    columns which the model does not read is no other order.
    """
    from scipy.optimize import linear_sum_assignment

    columns, misfits = model.columns, _misfits(model, domains, user)
    is_read = np.array([model.reads(column) for column in columns])
    # Of the orders with the fewest misfits, this finds one that leaves the fewest read columns in place.
    places, rival = linear_sum_assignment(misfits * (len(columns) + 1) + np.diag(is_read))
    fewest = misfits[places, rival].sum()
    wrong = [n for n in places if misfits[n, n] > misfits[n, rival[n]] and _varies(domains.get(columns[n]))]
    if wrong and fewest < misfits.trace():
        message = (
            f"{model.name} has no column names, and the data seems to be in another order than in training:"
            f" where the data has `{columns[wrong[0]].name}`, the model expects values like those of"
            f" `{columns[rival[wrong[0]]].name}`"
        )
        raise VerifairError("ambiguous-input", message, NAME_THE_COLUMNS)
    if moved := [n for n in places if is_read[n] and rival[n] != n]:
        here, there = columns[moved[0]].name, columns[rival[moved[0]]].name
        # In a population, a secret may also act through the other columns.
        alone = {} if user.context and user.context.drawn else secrets
        ignored = [each.name for each, domain in alone.items() if _has_no_effect(each, domain, model)]
        _stop_a_pass(model, f"takes {there} where the data has {here}", user, ignored)


def _has_no_effect(column: ModelColumn, domain: Domain, model: Model) -> bool:
    """Return whether the model gives the same for all values of a column, in whichever place it takes it.

    That a column fits a place badly is not enough, since the data may lack the group that is set apart.
    """
    values, (lo, hi) = present_values(domain), numeric_bounds(domain)
    is_text = any(isinstance(value, str) for value in values)
    thresholds = model.lowered.thresholds() if isinstance(model.lowered, LoweredTrees) else {}
    derived = [
        source for each in model.arguments if isinstance(each, DerivedColumn) for source in each.inputs
    ]

    def is_ruled_out(place: ModelColumn) -> bool:
        if place.kind == "number":
            return is_text
        return _lacks_the_categories(place, domain) and not place.saw_missing

    def is_unread(place: ModelColumn) -> bool:
        # A step can raise on a value even where nothing reads its result.
        is_plain = place.kind == "number" and not (
            place.is_scaled or place.holds_codes or place.integer_limit
        )
        is_alike = is_plain and (place.kind, place.raises) == (column.kind, column.raises)
        return not model.reads(place) and (place is column or place.kind == "dropped" or is_alike)

    def is_never_split(place: ModelColumn) -> bool:
        if place.kind != "number" or place not in thresholds or place in derived:
            return False
        adapter = adapter_for(model.steps[-1])
        has_gaps = has_missing(domain) or (place.saw_missing and not place.are_gaps_unshown)
        if has_gaps or adapter.shows_missing_values(model, place, domain):
            return False
        margin = _ROUNDING * max(1, abs(lo), abs(hi))
        return not any(lo - margin <= each <= hi + margin for each in thresholds[place])

    return all(is_ruled_out(place) or is_unread(place) or is_never_split(place) for place in model.columns)


def check_order_by_calling(model: Model, user: UserContext) -> None:
    """Stop a pass if a model that is given a frame of the data's columns does not pick them by name."""
    assert user.rows is not None
    values = {column.name: user.rows.values(column.name) for column in model.columns}
    people = {name: every[:: max(1, len(every) // _PROBED_ROWS)] for name, every in values.items()}
    frame = model.table(model.cells_of(people, max(map(len, people.values()))))
    method = "predict_proba" if model.offers("predict_proba") else "predict"
    outputs = []
    for table in (frame, frame.iloc[:, np.roll(range(len(model.columns)), 1)]):
        try:
            with muted():
                outputs.append(np.asarray(getattr(model.estimator, method)(table.copy())).astype(str))
        except Exception:  # it minds the order itself, or its failures are reported where it is run
            return
    if not np.array_equal(outputs[0], outputs[1]):
        _stop_a_pass(model, "takes its columns in another order than the data has", user)


def _stop_a_pass(model: Model, other: str, user: UserContext, ignored: Collection[str] = ()) -> None:
    """Record the order as a guess whose other reading is undecided, since there can be too many to try."""
    guess = Guess(
        "column-order",
        f"{model.name} takes its columns in the order of the data",
        f"{model.name}, which has no column names, {other}",
        NAME_THE_COLUMNS,
        verdicts=("proved", "holds"),
        ignored=frozenset(ignored),
    )
    if user.takes_other(guess):
        raise VerifairError("ambiguous-input", "this answer does not apply", NAME_THE_COLUMNS)


def _varies(domain: Domain | None) -> bool:
    """Return whether a column has several values. A single one says little of its range in training."""
    if domain is None:
        return False
    lo, hi = numeric_bounds(domain)
    return lo < hi or len(present_values(domain)) > 1


def _misfits(model: Model, domains: Mapping[ModelColumn, Domain], user: UserContext) -> NDArray[np.int_]:
    """Return, for each position in the model and each column of the data, 1 if the column cannot be there.

    That is so where a number meets a text, where the column has none of the position's categories, and
    where all the typical values that the model shows for the position lie outside the column's range.
    """
    typical = model.lowered.typical_values() if model.lowered else {}
    found = np.zeros((len(model.columns),) * 2, int)
    for number, column in enumerate(model.columns):
        if (domain := domains.get(column) or user.domain(column.name)) is None:
            continue
        values, (lo, hi) = set(present_values(domain)), numeric_bounds(domain)
        is_text = any(isinstance(value, str) for value in values)
        for place, expected in enumerate(model.columns):
            if expected.kind == "category":
                found[place, number] = _lacks_the_categories(expected, domain)
            elif expected.kind == "number":
                marks = np.extract(np.isfinite(typical.get(expected, [])), typical.get(expected, []))
                found[place, number] = is_text or (len(marks) and not ((lo <= marks) & (marks <= hi)).any())
    return found


def _lacks_the_categories(place: ModelColumn, domain: Domain) -> bool:
    """Return whether a place takes listed categories, and a domain has none of them."""
    if place.kind != "category" or place.holds_codes or place.dtype is not None:
        return False
    # In an array, the integers of one column become floats like those of the others.
    whole = [int(each) for each in place.categories if isinstance(each, float) and each.is_integer()]
    values = set(present_values(domain))
    return not any(each in values or each in domain for each in (*place.categories, *whole))


def place_secrets(
    model: Model, domains: Mapping[ModelColumn, Domain], secrets: Collection[str], user: UserContext
) -> None:
    """Ask whether a secret has changed places with a column that has the same values, and follow the answer.

    Nothing in the model or the data could show that, and the wrong column would be taken for the secret.
    """
    for secret in [column for column in domains if column.name in secrets]:
        for twin in domains:
            is_read = model.reads(secret) or model.reads(twin)
            if twin.name in secrets or domains[twin] != domains[secret] or not is_read:
                continue
            guess = Guess(
                f"swapped:{secret.name}:{twin.name}",
                f"{model.name}, which has no column names, takes {secret.name} where the data has it",
                f"{model.name} takes {secret.name} where the data has {twin.name}, which has the same values",
                NAME_THE_COLUMNS,
            )
            if user.takes_other(guess):
                secret.name, twin.name = twin.name, secret.name
                break
