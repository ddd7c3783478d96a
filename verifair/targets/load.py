"""Translates a target through its frontend, and joins the program with its data and population."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from verifair.frontend.protocol import LoadContext, Predictor, QueriedModel
from verifair.ir.program.inputs import matching_names, resolve_name
from verifair.ir.program.population import Population
from verifair.ir.program.program import Program
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import is_scalar
from verifair.options.request import Request
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption
from verifair.semantics.value_domains import domain_of
from verifair.solve.decide import Decider
from verifair.targets.columns import (
    conditions_on_people,
    domain_from,
    label_columns,
    membership_columns,
    recorded_decisions,
    require_own_columns,
    with_other_columns,
)
from verifair.targets.dummies import refuse_single_levels
from verifair.targets.encoded_secrets import call_encoded, encodings_of, load_encoded
from verifair.targets.frontends import frontend_for, model_frontends, step_reader
from verifair.targets.one_hot import combine_levels
from verifair.targets.own_record import other_records, with_own_secrets

if TYPE_CHECKING:
    from verifair.tables.table import Table


def load_called(target: object, request: Request, table: "Table") -> QueriedModel | None:
    """Return the target as a model to query without translating it, or None if it is not a model."""
    context = load_context(request, Terms(Deadline()), lambda condition: True, table)
    if (frontend := next((each for each in model_frontends() if each.accepts(target)), None)) is None:
        return None
    return call_encoded(functools.partial(frontend.called, target), request, context, table)


def load_data(request: Request) -> "Table | None":
    """Return the table of `--data`, or None without that option."""
    if request.inputs.data is None:
        return None
    from verifair.tables.table import Table  # imports pandas

    anchors = [
        *filter(None, [request.records.decision, request.records.label]),
        *request.reading.header_hints,
    ]
    return Table(request.inputs.data, request.secrets, anchors, request.table_options)


def load_target(
    target: object,
    request: Request,
    decider: Decider,
    table: "Table | None" = None,
    rows_are_people: bool = False,
) -> tuple[Program, Population | None]:
    """Return the program and its population, which is None if it is uniform or the rows of the data."""
    terms = decider.terms
    context, population = load_context(request, terms, decider.possible, table, rows_are_people), None
    if request.scope.population_function is not None:
        population = frontend_for(request.scope.population_function).load_population(
            request.scope.population_function, context, request.scope.allow
        )
        # The spread tries every value of a secret, so its domain should hold no more than can be drawn.
        secrets, drawn = {secret.rpartition(".")[2] for secret in request.secrets}, {}
        for name, value in population.fields.items():
            if is_scalar(value):
                possible = decider.possible if name.rpartition(".")[2] in secrets else None
                drawn[name] = functools.partial(domain_of, terms, value, possible)
        context = dataclasses.replace(context, drawn=drawn)
    if (target is None) == (request.records.decision is None):
        raise VerifairError(
            "bad-option", "give either a TARGET, or --data with --decision COLUMN for decisions already made"
        )
    if table and request.records.decision is not None:
        program = recorded_decisions(terms, table, request.records.decision, request)
        encodings = encodings_of(program, request, table)
    else:
        program, encodings = load_encoded(target, request, context, table)
        if table and (others := other_records(program, table)):
            table.other_records |= others
            program, encodings = load_encoded(target, request, context, table)
        if table:
            program = with_own_secrets(program, request.secrets, table)
            for name in (each for each in request.secrets if not program.secrets):
                if len(rivals := matching_names(name, [item.name for item in program.inputs])) > 1:
                    resolve_name(name, rivals, "--secret")
    if (population or table) and program.population:
        option = "--population" if population else "--data"
        raise VerifairError("bad-option", f"{target} brings its own population", f"leave out {option}")
    for encoding in encodings:
        program = combine_levels(program, encoding, request, table, rows_are_people).program
    # A population says itself what moves together.
    if request.reading.is_gated and population is None and request.records.decision is None:
        refuse_single_levels(program, request.secrets, table)
    if request.reading.is_gated:
        _refuse_conditions_on_codes(program, request)
    if table:
        program = with_other_columns(program, request, table, rows_are_people)
        require_own_columns(program, table)
    # The frontend may have left it to a column that nothing reads.
    for name in sorted(request.inputs.domain.keys() - context.used_domains):
        resolve_name(name, [item.name for item in program.inputs], "--domain")
    return program, population or program.population


def _refuse_conditions_on_codes(program: Program, request: Request) -> None:
    """Raise an error if a condition reads a column whose categories the model knows only by code.

    `region == 2` could then mean a value or a code.
    """
    coded = [note.about for note in program.assumptions if note.code == "codes-without-names"]
    if not coded:
        return
    from verifair.spec.conditions import names_in  # imports Lark

    for name in (name for text in conditions_on_people(request) for name in names_in(text) if name in coded):
        message = f"{program.name} keeps only codes for the categories of `{name}`, which a condition reads"
        hint = f"give its values with --data or --domain; for the codes themselves, --domain '{name}=0..N'"
        raise VerifairError("ambiguous-input", message, hint)


def load_context(
    request: Request,
    terms: Terms,
    possible: Callable[[Term], bool],
    table: "Table | None",
    rows_are_people: bool = False,
) -> LoadContext:
    """Return what a frontend needs to know of the request and the data."""

    def predictor(obj: object) -> Predictor | None:
        return next(filter(None, (each.predictor(obj) for each in model_frontends())), None)

    def model_file(path: str) -> tuple[object, Sequence[Assumption]]:
        load = functools.partial(next(iter(model_frontends())).saved_object, path, request.inputs.trust)
        try:
            return load(any_version=False)
        except VerifairError as error:
            if error.code != "model-mismatch" or request.reading.version_mismatches is None:
                raise
            request.reading.version_mismatches.append(error.message)
        return load(any_version=True)

    return LoadContext(
        terms,
        tuple(name for name in request.secrets if name not in request.roles.one_hot),
        {
            name: functools.partial(domain_from, name, spec)
            for name, spec in request.inputs.domain.items()
            if name not in request.roles.one_hot
        },
        possible,
        rows=table,
        rows_are_people=rows_are_people,
        set_aside=(
            *label_columns(request),
            *(membership_columns(request, table) if table else ()),
            *filter(None, [request.records.frequency, request.records.weight]),
        ),
        trust=request.inputs.trust,
        has_outcome=request.roles.outcome is not None,
        covered=request.reading.covered,
        specs=request.inputs.domain,
        black_box=request.access.black_box,
        guesses=request.reading.guesses,
        missing=request.inputs.table_options.missing,
        model_columns=tuple(request.inputs.model_columns),
        outcome=request.roles.outcome,
        predictor=predictor,
        frame_step=lambda *arguments: step_reader().frame_step(*arguments),
        model_file=model_file,
    )
