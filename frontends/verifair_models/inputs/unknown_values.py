"""Asks a model about the categories in a domain that it does not know, where it may not treat them alike.

A library may take such a name for the next one in sorted order, and raise only if there is none.
"""

from verifair.ir.program.domains import Domain, Listed
from verifair_models.model.columns import ModelColumn, NotFollowed, cells_of_values
from verifair_models.model.domains import present_values
from verifair_models.model.model import Model

_MAX_TRIED = 100  # values of one column, each of which takes a call


def settle_unknown_values(model: Model, column: ModelColumn, domain: Domain) -> bool:
    """Return False if the domain lists a value that the model may take, and that its scorer does not cover.

    If the model raises one exception for all the unknown values of the domain, that is noted on the column.
    """
    if model.lowered is None or column.raises.get("other") is not NotFollowed:
        return True
    known = set(column.categories)
    unknown = [value for value in present_values(domain) if value not in known]
    if len(unknown) > _MAX_TRIED:
        return False
    raised = {_raised_for(model, column, value) for value in unknown}
    if None in raised or len(raised) > 1:
        return False
    if all(isinstance(part, Listed) for part in domain.parts):
        column.raises["other"] = next(filter(None, raised), NotFollowed)
    return True


def _raised_for(model: Model, column: ModelColumn, value: object) -> type[Exception] | None:
    """Return the class of exception that `predict` raises for a plain row with this value, if any."""
    cells = model.decode_arguments([], [])
    cells[model.columns.index(column)] = cells_of_values(column, [value])
    try:
        model.call("predict", cells)
    except Exception as error:
        return type(error)
    return None
