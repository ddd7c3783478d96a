"""Counts whose outcome changes, over a population or on rows, and judges the requirements."""

import dataclasses
from typing import TYPE_CHECKING

from verifair.compare.changes import Changes
from verifair.compare.pair import NEW, OLD
from verifair.compare.population_figures import PopulationFigures
from verifair.compare.predicted_rows import PredictedRows
from verifair.compare.question import Occurs, Question
from verifair.compare.result import SHARES, ChangeFigures, CompareResult, GroupChange
from verifair.fairness import strata
from verifair.fairness.measure import with_rounded_ranges
from verifair.fairness.result import RequirementResult
from verifair.ir.terms.term import Term
from verifair.options.compare import CompareOptions
from verifair.options.concerns import FigureOptions
from verifair.prove import amounts, obstacles, vacuity
from verifair.prove.coded_decisions import refuse_hidden_decisions
from verifair.prove.self_composition import SelfComposition
from verifair.prove.spot_check import spot_check
from verifair.results.verdicts import worst
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Caveat, Reason

if TYPE_CHECKING:
    from verifair.compare.row_figures import RowFigures
    from verifair.spec.requirements import Requirement

_INSIDE = Reason(
    "inside-interval", "a requirement falls inside an interval; lower --precision, or try another --method"
)


def read_requirements(options: CompareOptions) -> "list[Requirement]":
    if not options.require:
        return []
    from verifair.spec.requirements import read_requirement  # imports Lark

    return [read_requirement(text, SHARES, is_gated=True) for text in options.require]


def count_changes(
    question: Question, options: CompareOptions, blank: CompareResult, ruled_out: tuple[str, ...] = ()
) -> CompareResult:
    """Return `blank` with the figures of one reading, and with the verdict of any requirements.

    `ruled_out` names the shares that are proved to be empty, which are then not counted over a population.
    """
    requirements, table, plain = read_requirements(options), question.table, question.plain
    question.decider.progress("counting who gains and who loses")
    rows = PredictedRows(question.program, table) if table and question.request.is_on_rows else None
    if rows:
        rows.require_inside()

    def occurs(condition: Term) -> bool:
        if rows is None:
            return question.decider.possible(condition)
        return bool(rows.evaluate([question.under_either(condition)])[0].any())

    needs_order = any(each.metrics != {"changed"} for each in requirements)
    changes = Changes(question, question.order(occurs, needs_order or options.nobody_loses))
    if requirements:
        _refuse_vacuous(question, occurs, is_on_rows=rows is not None)
    counted: RowFigures | PopulationFigures
    if rows:
        from verifair.compare import row_figures  # imports pandas

        counted = row_figures.RowFigures(changes, rows)
    else:
        changes.events |= dict.fromkeys(changes.events.keys() & set(ruled_out), question.terms.false)
        counted = PopulationFigures(changes, options.part(FigureOptions))
    figures, withheld = _without_private_strata(counted.count(requirements), question)
    verdicts = tuple(RequirementResult(each.text, each.verdict(counted.bounds())) for each in requirements)
    shown, rounding = (plain, []) if rows else with_rounded_ranges(plain)
    hidden = question.version.name
    assumptions = [note for note in shown.assumptions() if (note.code, note.about) != ("domain", hidden)]
    assumptions += [*rounding, *counted.assumptions, *changes.assumptions()]
    warnings = [
        *(table.notes if table else ()),
        *question.warnings,
        *amounts.warnings(plain),
        *counted.warnings,
        *withheld,
    ]
    verdict = worst(each.verdict for each in verdicts)
    result = dataclasses.replace(
        blank,
        **vars(figures),
        secrets=question.secrets,
        verdict=verdict,
        reason=(counted.stopped or _INSIDE) if verdict == "unknown" else None,
        requirements=verdicts,
        assumptions=tuple(assumptions),
        warnings=tuple(dict.fromkeys(warnings)),
        domains={name: domain for name, domain in shown.domains().items() if name != hidden},
        place=question.program.span,
    )
    if verdict != "holds":
        return result
    if rows:
        plain.doubt_constant_rows(rows)
    # An exception is the lowest outcome whatever it holds, so its attributes matter only to `changed`.
    ignores_exceptions = options.ignore_exceptions or not any(
        "changed" in each.metrics for each in requirements
    )
    reason = obstacles.obstacle_to_requirements(plain, ignores_exceptions)
    return result.undecided(reason) if reason else result


def _without_private_strata(figures: ChangeFigures, question: Question) -> tuple[ChangeFigures, list[Caveat]]:
    """Return the figures with a number in place of each value of `--given` that could identify somebody."""
    if (given := question.request.scope.given) is None:
        return figures, []
    numbers: dict[str, int] = {}

    def masked(group: GroupChange) -> GroupChange:
        value = group.secret[given]
        sizes = [each.total for each in figures.groups if repr(each.secret[given]) == repr(value)]
        people = None if group.total is None else sum(filter(None, sizes))
        if given in question.request.secrets or strata.may_be_named(value, people, question.plain.privacy):
            return group
        number = numbers.setdefault(repr(value), len(numbers) + 1)
        return dataclasses.replace(group, secret={**group.secret, given: f"<stratum {number}>"})

    groups = tuple(map(masked, figures.groups))
    return dataclasses.replace(figures, groups=groups), [strata.WITHHELD] if numbers else []


def _refuse_vacuous(question: Question, occurs: Occurs, is_on_rows: bool) -> None:
    """Raise an error where a requirement would hold only because there is nothing to compare."""
    plain, terms, decider = question.plain, question.terms, question.decider
    composition = SelfComposition(plain)
    plain.refuse_constant_condition(plain.variables)
    amounts.refuse_labels(plain)
    refuse_hidden_decisions(composition, decider)
    if not is_on_rows:
        vacuity.check_conditions(plain, decider)
        if question.program.run and not question.program.hypothetical:
            spot_check(plain, decider)
    if not occurs(plain.eligible):
        return  # the counting names the conditions that nobody meets
    returns = terms.and_(plain.eligible, plain.returns)
    if plain.request.comparison.ignore_exceptions:
        returns = terms.and_(*(question.under(version, returns) for version in (OLD, NEW)))
    if not occurs(terms.or_(returns, plain.cut)):
        message = f"{question.program.name} raises for everybody, so there are no outcomes to compare"
        hint = "check that the inputs hold what the targets expect"
        raise VerifairError("always-raises", message, hint, question.program.span)
    if not occurs(terms.or_(terms.and_(returns, composition.informative()), plain.cut)):
        message = f"the outcome of {question.program.name} is None for everybody"
        raise VerifairError("always-none", message, "make it return its decision", question.program.span)
