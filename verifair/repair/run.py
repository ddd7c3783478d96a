"""Runs `repair`: has the frontend propose candidates, and writes the best one that passes."""

import collections
import dataclasses
from collections.abc import Iterator

from verifair.compare.result import ChangeFigures
from verifair.files.cache import parsing_once
from verifair.files.pictures import check_can_draw
from verifair.files.writing import write_new
from verifair.frontend.protocol import LoadContext
from verifair.frontend.repairs import Candidate, Repairer, RepairTask
from verifair.frontend.tuning import Tuner
from verifair.ir.terms.limits import TooLarge
from verifair.ir.values.symbolic import Items, Record, SymbolicDict, options_of, terms_in
from verifair.options.repair import RepairOptions
from verifair.options.request import Request
from verifair.prove.check import check_with, load_subject
from verifair.prove.flow import lines_between
from verifair.prove.result import CheckResult
from verifair.repair.alternatives.frontier import draw_frontier
from verifair.repair.destination import checked_destination
from verifair.repair.judge import CandidateJudge
from verifair.repair.ranking import Ranking
from verifair.repair.result import RepairResult, RunnerUp
from verifair.runtime.deadline import Deadline, Exhausted
from verifair.runtime.errors import Undecided, VerifairError
from verifair.runtime.notes import Caveat, Reason
from verifair.runtime.progress import Progress, quiet
from verifair.semantics.equality import truth
from verifair.solve.resources import Resources, open_resources
from verifair.targets.copies import refuse_copies_beside_secrets
from verifair.targets.frontends import frontend_for, target_name
from verifair.targets.load import load_context, load_data
from verifair.targets.subject import Subject, unbanded

_SHARE_FOR_TARGET = 0.2  # of the time, for the target's own check, whose verdict is not needed
# A command is stopped from outside at least 5 s after its time limit. It must not write a file and then be
# reported as stopped, so it writes only while that is still far off.
_SECONDS_TO_CLOSE = 2.5
_MAX_CAUSES = 3
# The codes of the assumptions that the result takes from `compare`. The others come from the check.
_ABOUT_COUNTING = (
    "population",
    "uniform-input",
    "favorable-outcome",
    "label",
    "frequency",
    "weight",
    "never-worse",
)


def run_repair(options: RepairOptions, progress: Progress = quiet) -> RepairResult:
    """Carry out the command `repair`."""
    out = checked_destination(options.out, options.target)
    if options.plot is not None:
        check_can_draw(options.plot)
    last_moment = Deadline(options.timeout + _SECONDS_TO_CLOSE)
    with open_resources(options.timeout, options.seed, options.jobs) as resources, parsing_once():
        try:
            chosen, result = _search(options, out, resources, progress)
            last_moment.check()
        except (Exhausted, Undecided, TooLarge) as stop:
            reason = _out_of_time(options) if stop.reason.code == "timeout" else stop.reason
            return RepairResult.undecided(options, reason)
    progress(f"writing {out}")
    if options.plot is not None:  # first, since an error must mean that no model was written
        draw_frontier(result.frontier, options.plot)
    write_new(checked_destination(out, options.target), chosen.content)
    return result


def _search(
    options: RepairOptions, out: str, resources: Resources, progress: Progress
) -> tuple[Candidate, RepairResult]:
    """Return the best candidate and its result, or raise an error or `Undecided` if none may be written."""
    target, request = options.target, Request.of(options)
    if not isinstance(frontend := frontend_for(target), Repairer):
        hint = "give a Python function or a trained model"
        raise VerifairError("unsupported-target", f"{target_name(target)} cannot be repaired", hint)
    if options.seeks_alternative and isinstance(frontend, Tuner):
        return _search_alternative(frontend, options, out, resources, progress)
    if options.plot is not None:
        hint = "give a trained model, with --require, --data and --label"
        raise VerifairError("bad-option", "--plot draws the frontier of a search for an alternative", hint)
    progress("checking the target")
    before = check_with(resources.within(options.timeout * _SHARE_FOR_TARGET), target, request)
    decider, table = resources.decider(), load_data(request)
    subject, _ = load_subject(target, request, decider, table)
    names = tuple(secret.name for secret in subject.secrets)
    if table:
        refuse_copies_beside_secrets(subject.program, names, table)
    before = dataclasses.replace(before, secrets=names, domains=before.domains or subject.domains())
    before = dataclasses.replace(before, assumptions=before.assumptions or subject.program.assumptions)
    judge = CandidateJudge(options, out, before, _groups(subject), subject.program.interface, resources)
    context = load_context(request, decider.terms, decider.possible, table)
    task = _task(options, out, subject, before, context, judge, progress)
    ranking, is_cut_short = Ranking(judge), False
    try:
        for candidate in frontend.propose_repairs(task):
            progress(f"trying to {candidate.summary}")
            ranking.add(candidate)
    except Exhausted:
        if ranking.best is None:
            raise
        is_cut_short = True
    if ranking.best is None:
        raise _failure(options, judge)
    progress("checking the runners-up")
    others, warnings = ranking.runners_up(), []
    judge.recount(ranking.best)
    if is_cut_short or any(each.reason and each.reason.code == "timeout" for each in judge.records.values()):
        sentence = "the time ran out before the search did; a longer --timeout may find a smaller repair"
        warnings.append(Caveat("short-of-time", sentence))
    warnings += _uncounted_changes(options, subject, ranking.best)
    return ranking.best, _result(options, out, judge, ranking.best, others, warnings)


def _uncounted_changes(options: RepairOptions, subject: Subject, chosen: Candidate) -> Iterator[Caveat]:
    """Yield a warning for what the edits may change apart from the outcome, since no figure shows it."""
    if chosen.other_functions:
        names = ", ".join(chosen.other_functions)
        sentence = f"the edit is in {names}, so it also affects any other caller, and that is not counted"
        yield Caveat("changes-beyond-outcome", sentence)
    results = options_of(subject.program.behavior.result)
    has_parts = any(isinstance(each, Items | Record | SymbolicDict) for each in results)
    if chosen.edits and has_parts and options.outcome not in (None, "result"):
        sentence = "the rest of the result may change too; `verifair compare` without --outcome tells"
        yield Caveat("changes-beyond-outcome", f"only `{options.outcome}` is counted, and {sentence}")


def _search_alternative(
    tuner: Tuner, options: RepairOptions, out: str, resources: Resources, progress: Progress
) -> tuple[Candidate, RepairResult]:
    """Return the most accurate model that was found to meet the requirements without the secret."""
    from verifair.repair.alternatives.proposals import Alternatives, measure_original  # imports SciPy

    progress("running the rows")
    decider, request = resources.decider(), Request.of(options)
    measured = measure_original(options, decider)
    subject, table = measured.subject, measured.table
    names = tuple(secret.name for secret in subject.secrets)
    refuse_copies_beside_secrets(subject.program, names, table)
    before = CheckResult.undecided(subject.program.name, names, options.outcome, request.comparison)
    before = dataclasses.replace(before, domains=subject.domains())
    if not set(names).isdisjoint(subject.program.unread):  # the target has never taken it
        options = dataclasses.replace(options, secret_may_be_absent=True)
    judge = CandidateJudge(options, out, before, _groups(subject), subject.program.interface, resources)
    context = load_context(request, decider.terms, decider.possible, table, rows_are_people=True)
    task = _task(options, out, subject, before, context, judge, progress)
    alternatives = Alternatives(tuner, task, measured)
    for candidate, alternative in alternatives.proposed():
        progress("proving and measuring the new model")
        if judge.admit(candidate):
            frontier = alternatives.frontier(alternative)
            result = _result(options, out, judge, candidate, [], alternatives.caveats(frontier))
            held_out = int(alternatives.held_out.sum())
            return candidate, dataclasses.replace(result, frontier=frontier, held_out=held_out)
    raise _failure(options, judge) if judge.records else alternatives.none_found()


def _groups(subject: Subject) -> dict[str, object]:
    """Return the options of `compare` that form groups. A number forms them only by a condition on it."""
    request, conditions = subject.request, list(subject.groups)
    secrets = {secret.name: secret for secret in subject.secrets}
    wide = {name for name in unbanded(secrets, request) if secrets[name].domain.wide_sorts - {str}}
    if wide and subject.advantage and subject.advantage.condition.reads <= wide:
        conditions.append(request.comparison.never_worse or "")
        wide -= subject.advantage.condition.reads
    return {"secret": [name for name in secrets if name not in wide], "group": conditions}


def _task(
    options: RepairOptions,
    out: str,
    subject: Subject,
    before: CheckResult,
    context: LoadContext,
    judge: CandidateJudge,
    progress: Progress,
) -> RepairTask:
    """Return what the frontend is told. `before` is the result of the target's own check."""
    terms, advantage = subject.terms, subject.advantage
    texts = {"--never-worse": options.never_worse, "--given": options.given}
    texts["--assume"] = " and ".join(f"({text})" for text in options.assume)
    conditions = {flag: text for flag, text in texts.items() if text}
    raised = [] if options.ignore_exceptions else [subject.raised]
    return RepairTask(
        target=options.target,
        out=out,
        program=subject.program,
        secrets=subject.secrets,
        eligible=subject.eligible,
        given=tuple(terms_in(subject.given.value)) if subject.given else (),
        advantage=truth(terms, advantage.value) if advantage else None,
        conditions=conditions,
        is_conditional=bool(conditions or options.tolerance or options.crosses),
        already_passes=bool(before) and not options.require,
        nobody_loses=options.nobody_loses,
        flow=lines_between(terms, subject.secret_variables, [*terms_in(subject.outcome), *raised]),
        shows_values_of=lambda item: not subject.privacy.hides_values_of(item),
        seed=options.seed,
        context=context,
        judge=judge,
        progress=progress,
    )


def _out_of_time(options: RepairOptions) -> Reason:
    return Reason("timeout", f"the time limit of {options.timeout:g} s ran out; raise --timeout")


def _failure(options: RepairOptions, judge: CandidateJudge) -> Exception:
    """Return what to raise where no candidate may be written: `Undecided` if one of them might yet pass."""
    records = judge.records.values()
    if reason := next((each.reason for each in records if each.reason), None):
        return Undecided(reason)
    causes = collections.Counter(each.trial.why for each in records if each.trial and each.trial.why)
    message = f"no repair of {target_name(options.target)} was found, and nothing was written"
    if causes:
        listed = "; ".join(f"{why} ({count} tried)" for why, count in causes.most_common(_MAX_CAUSES))
        message += f": {listed}"
    return VerifairError("no-repair", message, next(_advice(options)))


def _advice(options: RepairOptions) -> Iterator[str]:
    if options.require:
        yield "loosen --require" + (
            "" if options.label else "; for a model, --data and --label widen the search"
        )
    if options.nobody_loses:
        yield "leave out --nobody-loses, to see who would lose"
    yield "`verifair check` shows where the secret is read; `verifair compare` tells what your own edit does"


def _result(
    options: RepairOptions,
    out: str,
    judge: CandidateJudge,
    chosen: Candidate,
    others: list[Candidate],
    warnings: list[Caveat],
) -> RepairResult:
    record, change = judge.record(chosen), judge.change(chosen)
    check, measured = record.check, record.measured
    assert check
    if change.changed is None and chosen.edits:
        sentence = "with nobody to count, another repair may change fewer people than this one"
        warnings = [*warnings, Caveat("no-figures", sentence)]
    if change.reason and change.changed is None:
        warnings = [*warnings, Caveat("no-figures", f"there are no figures: {change.reason}")]
    counting = (note for note in change.assumptions if note.code in _ABOUT_COUNTING)
    about_change = (note for note in change.warnings if not _is_expected(note, check.secrets))
    figures = {each.name: getattr(change, each.name) for each in dataclasses.fields(ChangeFigures)}
    changes = map(judge.change, others)
    return dataclasses.replace(
        RepairResult.undecided(options, None),
        **figures,
        verdict="holds" if measured is not None else "proved",
        secrets=check.secrets,
        out=out,
        summary=chosen.summary,
        edits=chosen.edits,
        diff=chosen.diff,
        alternatives=tuple(
            RunnerUp(other.summary, its.changed, its.gained, its.lost, other.edits)
            for other, its in zip(others, changes, strict=True)
        ),
        requirements=measured.requirements if measured is not None else (),
        method=check.method,
        assumptions=tuple(dict.fromkeys([*check.assumptions, *counting])),
        warnings=tuple(dict.fromkeys([*check.warnings, *about_change, *warnings])),
        domains=check.domains,
        check=check,
    )


def _is_expected(warning: Caveat, secrets: tuple[str, ...]) -> bool:
    """Return whether a warning of `compare` only says that the new file reads less, which is the aim."""
    return warning.code == "one-sided-input" or (
        warning.code == "domain-changed" and warning.about in secrets
    )
