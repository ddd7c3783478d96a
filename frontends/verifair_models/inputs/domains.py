"""Finds the domain of each column: from `--domain`, a population, the data, or the model itself."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from verifair.calling.guesses import Guess, Relation
from verifair.frontend.protocol import LoadContext, Rows
from verifair.ir.program.domains import NUMBER, AnyText, Domain, Interval, listing, literal
from verifair.ir.program.inputs import DomainSource, field_for
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption
from verifair_models.inputs.dtypes import settle_types
from verifair_models.inputs.frames import COMPARED_ROWS, compare_with_frame
from verifair_models.inputs.gap_like import GapLikeTexts
from verifair_models.inputs.narrow_types import keep_narrow_types
from verifair_models.inputs.order import check_order, check_order_by_calling, place_secrets
from verifair_models.inputs.retyped_cells import keep_retyped_cells
from verifair_models.inputs.spellings import settle_spellings
from verifair_models.inputs.units import check_units
from verifair_models.inputs.unknown_values import settle_unknown_values
from verifair_models.libraries import adapter_for
from verifair_models.model.columns import INPUT_LIMIT, ColumnDomain, ModelColumn, NotFollowed
from verifair_models.model.domains import enumerate_values, has_missing, present_values
from verifair_models.model.model import Model
from verifair_models.model.user_context import UserContext
from verifair_models.reading.columns import leaves_columns_to_data


def settle_domains(model: Model, user: UserContext, with_dropped: bool) -> list[ColumnDomain]:
    """Return the domain of each input, and settle how each column is passed to the model.

    A column that the model drops is an input only if it is a secret or has a `--domain`, or with
    `with_dropped`, if the data has it.
    """
    context, rows = user.context, user.rows
    assert context is not None
    names = [column.name for column in model.columns]
    secrets = context.resolved(context.secrets, names, "--secret")
    overrides = context.resolved(
        [n for n in context.domains if n not in context.used_domains], names, "--domain"
    )
    found, in_data = _first_domains(model, user, secrets, overrides, with_dropped)
    stored = {column: rows.stored(column.name, COMPARED_ROWS) for column in in_data} if rows else {}
    typed = {column: held for column, held in stored.items() if held is not None}
    if _stops_lowering(model, found, typed, user):
        return settle_domains(model, user, with_dropped)
    for column, domain, _ in found:
        _check_takes(model, column, domain)
        for each_model in model.members or [model]:
            column.saw_missing |= adapter_for(each_model.steps[-1]).shows_missing_values(
                each_model, column, domain
            )
    if model.is_order_guessed:
        check_order(model, in_data, {c: domain for c, domain, _ in found if c.name in secrets}, user)
    check_units(model, {c: domain for c, domain in in_data.items() if c.name not in overrides}, user)
    # Where the rows are the people, only the secrets are ever given other values than those of a row.
    varied = [
        each.column
        for each in found
        if each.source in (DomainSource.DATA, DomainSource.MODEL)
        or (each.source is DomainSource.POPULATION and each.column in in_data and each.column.name in secrets)
    ]
    found = [
        _with_known_categories(model, each, context) if each.column in varied else each for each in found
    ]
    found = _with_unseen_values(model, found, varied, user)
    if taken := [
        column.name for column, domain, _ in found if not settle_unknown_values(model, column, domain)
    ]:
        model.only_call(
            f"a category of `{taken[0]}` that it does not know, and yet accepts, is not supported"
        )
        return settle_domains(model, user, with_dropped)
    if model.lowered is None:
        domains = {each.column: each.domain for each in found if not each.column.is_ignored}
        settle_types(model, domains, typed)
        if in_data and not typed:
            settle_spellings(
                model, {column: domains[column] for column in in_data if column in domains}, user
            )
    if typed and len(typed) == len(found):
        compare_with_frame(model, typed)
    if len(in_data) == len(names) and not user.model_columns and leaves_columns_to_data(model):
        check_order_by_calling(model, user)
    if model.is_order_guessed:  # each domain follows its name, which may move to another column
        by_name = {each.column.name: each for each in found}
        place_secrets(model, in_data, secrets, user)
        found = [by_name[each.column.name]._replace(column=each.column) for each in found]
    return found


def _first_domains(
    model: Model,
    user: UserContext,
    secrets: Collection[str],
    overrides: Mapping[str, str],
    with_dropped: bool,
) -> tuple[list[ColumnDomain], dict[ModelColumn, Domain]]:
    """Return each input's domain before any widening, and also the data's own, before `--domain`."""
    context, rows = user.context, user.rows
    assert context is not None
    names = [column.name for column in model.columns]
    found, in_data = [], dict[ModelColumn, Domain]()
    gap_like = GapLikeTexts(model, user)
    for column in model.columns:
        name, has_column = column.name, rows is not None and rows.find(column.name) is not None
        is_wanted = name in secrets or name in overrides or (with_dropped and has_column)
        if column.kind == "dropped" and not is_wanted:
            continue
        domain, source = None, DomainSource.MODEL
        if field := field_for(name, context.drawn, names):
            domain, source = context.drawn[field](), DomainSource.POPULATION
        elif rows and (has_column or not (name in overrides or _is_left_open(model, column, context))):
            domain = in_data[column] = _from_rows(column, rows, gap_like)
            source = DomainSource.POPULATION if context.rows_are_people else DomainSource.DATA
        if name in overrides:
            domain, source = context.domains[overrides[name]](domain), DomainSource.OPTION
        found.append(ColumnDomain(column, domain or _own_domain(model, column, name in secrets), source))
    return found, in_data


def _stops_lowering(
    model: Model, found: list[ColumnDomain], typed: Mapping[ModelColumn, Any], user: UserContext
) -> bool:
    """Switch the model to being only called if an input cannot be followed, and return whether it did."""
    if model.lowered and not keep_narrow_types(
        model, {each.column: each.domain for each in found}, typed, user
    ):
        return True
    if model.lowered and keep_retyped_cells(model, typed, user):
        model.only_call("a category in another type or spacing than in training is not supported")
        return True
    for column, domain, _ in found:
        if column.raises.get("missing") is NotFollowed and has_missing(domain):
            model.only_call(f"a missing `{column.name}`, which it passes on as NaN, is not supported")
            return True
    return False


def _is_left_open(model: Model, column: ModelColumn, context: LoadContext) -> bool:
    """Return whether the data need not have a column, which then takes each value that the model lists."""
    unnamed = adapter_for(model.estimator).unnamed_inputs(model.estimator)
    return not context.rows_are_people and column.name in unnamed


def _from_rows(column: ModelColumn, rows: Rows, gap_like: GapLikeTexts) -> Domain:
    """Return the domain that the data gives a column."""
    domain = rows.domain(column.name, _expected(column, gap_like))
    codes = present_values(domain) if column.holds_codes else []
    if codes and all(type(code) is int for code in codes) and max(codes) - min(codes) + 1 == len(codes):
        return Domain((Interval(int, min(codes), max(codes)),)) | domain  # which reads better than a list
    return domain


def _expected(column: ModelColumn, gap_like: GapLikeTexts) -> Domain | None:
    """Return the kind of values as which the data's column is to be read. None leaves it to the cells."""
    if column.kind == "number":
        return NUMBER
    if column.kind == "category":  # an encoder that has seen None tells it from NaN
        return listing([*column.categories, *([math.nan] if None in column.categories else [])])
    return gap_like.expected_in(column) if column.kind == "unknown" else None


def _own_domain(model: Model, column: ModelColumn, is_secret: bool) -> Domain:
    """Return the domain that the model itself gives a column, or raise if it gives none."""
    if column.has_unnamed_codes:
        return Domain((Interval(int, 0),))
    if column.kind == "category":
        return listing(column.categories)
    if is_secret or column.kind == "unknown":
        hint = f"give --data, or list them, as in --domain '{column.name}={{0,1}}'"
        raise VerifairError(
            "missing-domain", f"{model.name} does not tell which values `{column.name}` has", hint
        )
    limit = model.lowered.default_limit if model.lowered else INPUT_LIMIT
    if column.integer_limit:
        largest = min(int(limit), column.integer_limit)
        return Domain((Interval(int, -largest, largest),))
    return Domain((Interval(float, -limit, limit),))


def _check_takes(model: Model, column: ModelColumn, domain: Domain) -> None:
    """Raise if a domain is of a kind that the column cannot take, or has none of its categories."""
    values = present_values(domain)
    has_text = any(isinstance(value, str) for value in values) or AnyText() in domain.parts
    if has_text and (column.kind == "number" or column.holds_codes):
        message = f"{model.name} takes a number for `{column.name}`, and its domain holds text"
        hint = "give that column numbers, or put its encoder and the model into one pipeline"
        raise VerifairError("bad-option", message, hint)
    is_listed = column.kind == "category" and not column.holds_codes and len(domain.parts) == 1
    if is_listed and values and set(values).isdisjoint(column.categories):
        known = ", ".join(map(literal, column.categories[:8]))
        message = f"{model.name} knows none of the values of `{column.name}`; its categories are {known}"
        raise VerifairError("bad-data", message, "spell the values as they were spelled in training")


def _lacking(column: ModelColumn, domain: Domain) -> list[Any]:
    """Return the categories that the model knows and the domain lacks."""
    present = {*enumerate_values(domain), *domain.listed}
    return [category for category in column.known_categories if category not in present]


def _with_known_categories(model: Model, declared: ColumnDomain, context: LoadContext) -> ColumnDomain:
    """Add the categories that the model knows and the data lacks: somebody had them, and somebody will."""
    column, domain, _ = declared
    if column.kind != "category" or column.has_unnamed_codes or AnyText() in domain.parts:
        return declared
    lacking = [category for category in _lacking(column, domain) if str(category) not in context.missing]
    if not lacking:
        return declared
    count = "a category" if len(lacking) == 1 else f"{len(lacking):,} categories"
    sentence = f"{column.name} can also be {count} that {model.name} knows and the data lacks"
    model.assumptions.append(Assumption("known-categories", sentence, column.name))
    return declared._replace(domain=domain | listing(lacking))


def _with_unseen_values(
    model: Model, found: list[ColumnDomain], varied: list[ModelColumn], user: UserContext
) -> list[ColumnDomain]:
    """Ask whether the model's callers have values that it only shows signs of, and add them if they do."""
    unseen: dict[ModelColumn, list[Any]] = {}
    clauses = []
    are_people = user.context is not None and user.context.rows_are_people
    for column, domain, source in (each for each in found if each.column in varied):
        # Among the rows, those who lack the secret are in no group.
        expects_gaps = column.saw_missing and "missing" not in column.raises and not are_people
        if expects_gaps and not has_missing(domain):
            unseen[column] = [math.nan]
            clauses.append(f"{column.name} can be missing")
        if not are_people and (texts := [text for text in column.tested_texts if text not in domain]):
            unseen[column] = [*texts, *unseen.get(column, ())]
            clauses.append(f"{column.name} has further values")
        if column.has_unnamed_codes:
            may_have_codes = source is not DomainSource.MODEL
        else:  # a library may take its rarest codes for missing, and keep no list of them
            may_have_codes = column.holds_codes and expects_gaps
        if may_have_codes and (codes := _further_codes(column, domain)):
            unseen[column] = [*codes, *unseen.get(column, ())]
            clauses.append(f"{column.name} has further codes")
    if not unseen:
        return found
    more = ", and so on" if len(clauses) > 4 else ""
    guess = Guess(
        "unseen-values",
        f"nobody has other values than those that {'the data shows' if user.rows else 'are listed'}",
        f"{' and '.join(clauses[:4])}{more}, as {model.name} allows for",
        f"give the values of {', '.join(column.name for column in list(unseen)[:4])} with --domain",
        Relation.WIDER,
    )
    if not user.takes_other(guess):
        return found
    return [each._replace(domain=each.domain | listing(unseen.get(each.column, ()))) for each in found]


def _further_codes(column: ModelColumn, domain: Domain) -> list[int]:
    """Return the codes that splits name and the domain lacks, and if it has only such, one that none names.

    A split may also name codes that nobody had, as long as they lie below the highest one. All codes that no
    split names go the same way, so one stands for them all.
    """
    named = column.known_categories
    has_only_named = set(named).issuperset(enumerate_values(domain))
    return _lacking(column, domain) + ([max(named) + 1] if named and has_only_named else [])
