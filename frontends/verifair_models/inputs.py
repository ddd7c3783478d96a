"""The domain of each of a model's columns: from `--domain`, a population, the data, or the model itself."""

import math
from typing import NamedTuple

from verifair.errors import VerifairError
from verifair.ir.domains import NUMBER, AnyText, Domain, Interval, Listed, listing, literal
from verifair.ir.frontend import LoadContext, Rows, Stored
from verifair.ir.inputs import DomainSource, field_for
from verifair.ir.models.network import Network
from verifair.notes import Assumption
from verifair_models.model import LIMIT, Column, Model
from verifair_models.probes import COMPARED_ROWS, compare_on_rows

_NETWORK_LIMIT = 1e9  # rounding errors grow with the inputs, and would soon drown the weights


class Declared(NamedTuple):
    column: Column
    domain: Domain
    source: DomainSource


def usable_columns(context: LoadContext) -> list[str] | None:
    if (rows := context.rows) is None:
        return None
    return [name for name in rows.columns if name not in {rows.find(other) for other in context.set_aside}]


def declared_inputs(model: Model, context: LoadContext, with_dropped: bool = False) -> list[Declared]:
    if context.rows and not model.is_named:
        _name_by_position(model, context, context.rows)
    names = [column.name for column in model.columns]
    secrets = context.resolved(context.secrets, names, "--secret")
    overrides = context.resolved(context.domains, names, "--domain")
    found = []
    for column in model.columns:
        name, rows = column.name, context.rows
        is_in_data = rows is not None and rows.find(name) is not None
        if (
            column.kind == "dropped"
            and name not in {*secrets, *overrides}
            and not (with_dropped and is_in_data)
        ):
            continue
        domain, source = None, DomainSource.MODEL
        if field := field_for(name, context.drawn, [each.name for each in model.columns]):
            domain, source = context.drawn[field](), DomainSource.POPULATION
        elif rows and (is_in_data or name not in overrides):
            domain, source = (
                rows.domain(name, _expected(column)),
                DomainSource.POPULATION if context.rows_are_people else DomainSource.DATA,
            )
        if name in overrides:
            domain, source = context.domains[overrides[name]](domain), DomainSource.OPTION
        found.append(Declared(column, domain or _own_domain(model, column, name in secrets), source))
    stored = (
        {each.column: rows.stored(each.column.name, COMPARED_ROWS) for each in found}
        if (rows := context.rows)
        else {}
    )
    typed = {column: cells for column, cells in stored.items() if cells is not None}
    if model.scorer and (
        narrow := [c.name for c, held in typed.items() if _rounds_in_float32(model, c, held)]
    ):
        model.only_call(f"arithmetic on the float32 column `{narrow[0]}` (convert it to float64)")
        return declared_inputs(model, context, with_dropped)
    for column, domain, source in found:
        _fit(
            model,
            column,
            domain,
            typed.get(column) if source is not DomainSource.OPTION and not context.drawn else None,
        )
    if typed and len(typed) == len(found):
        compare_on_rows(model, typed)
    return found


def _rounds_in_float32(model: Model, column: Column, held: Stored) -> bool:
    is_narrow = str(held.cells.dtype).lower().startswith(("float32", "float16", "float[", "halffloat"))
    return is_narrow and column.kind == "number" and (column.is_scaled or isinstance(model.scorer, Network))


def _name_by_position(model: Model, context: LoadContext, rows: Rows) -> None:
    if all(rows.find(column.name) for column in model.columns):
        return
    names = usable_columns(context) or []
    if len(names) != len(model.columns):
        message = (
            f"{model.name} was fitted on {len(model.columns)} columns without names,"
            f" and {rows.name} has {len(names)}"
        )
        raise VerifairError(
            "missing-column",
            message,
            "keep just those columns, in their order, or call them x0, x1 and so on",
        )
    for column, name in zip(model.columns, names, strict=True):
        column.name = name
    model.assumptions.append(
        Assumption(
            "columns-by-position",
            f"{model.name} has no column names, and takes those of {rows.name} in their order",
        )
    )


def _expected(column: Column) -> Domain | None:
    if column.holds_codes or column.kind == "number":
        return NUMBER
    known = [*column.categories, *[math.nan] * (None in column.categories)]  # an encoder tells None from NaN
    return listing(known) if column.kind == "category" else None


def _own_domain(model: Model, column: Column, is_secret: bool) -> Domain:
    if column.kind == "category":
        return listing(column.categories)
    if is_secret or column.kind == "unknown":
        hint = f"give --data, or list them, as in --domain '{column.name}={{0,1}}'"
        raise VerifairError(
            "missing-domain", f"{model.name} does not tell which values `{column.name}` has", hint
        )
    limit = _NETWORK_LIMIT if isinstance(model.scorer, Network) else LIMIT
    return Domain((Interval(float, -limit, limit),))


def _fit(model: Model, column: Column, domain: Domain, held: Stored | None) -> None:
    """Checks that the model can take such values. One that is only called takes what it is given."""
    given = [value for value in domain.listed if value is not None and value == value]
    has_text = any(isinstance(value, str) for value in given) or AnyText() in domain.parts
    if model.scorer is None and held is not None:
        column.dtype, column.originals = held.cells.dtype, held.originals
    if model.scorer is None and not column.holds_codes:
        if (
            all(isinstance(part, Listed) for part in domain.parts)
            and given
            and (has_text or column.originals or column.kind == "category")
        ):
            column.kind, column.categories = "category", tuple(dict.fromkeys([*column.categories, *given]))
            column.as_pandas_category |= has_text and model.is_booster
        elif has_text:
            message = (
                f"{model.name} is only called, so the values of `{column.name}` must be listed,"
                f" and they are {domain}"
            )
            raise VerifairError("missing-domain", message)
        else:
            ends = [end for part in domain.parts if isinstance(part, Interval) for end in part.ends] + list(
                domain.listed
            )
            column.kind, column.whole = (
                "number",
                all(type(end) is int and math.fabs(end) < 2**53 for end in ends),
            )
    elif column.kind == "number" and has_text:
        raise VerifairError(
            "bad-option", f"{model.name} takes a number for `{column.name}`, and its domain is {domain}"
        )
    elif (
        column.kind == "category"
        and given
        and len(domain.parts) == 1
        and not column.holds_codes
        and set(given).isdisjoint(column.categories)
    ):
        known = ", ".join(map(literal, column.categories[:8]))
        raise VerifairError(
            "bad-data",
            f"{model.name} knows none of the values of `{column.name}`, {str(domain)[:100]};"
            f" its categories are {known}",
        )
