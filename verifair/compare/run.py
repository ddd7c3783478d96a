"""Runs `compare`: decides what was asked, and counts who gains and who loses."""

import contextlib
import dataclasses
from collections.abc import Iterator

from verifair.calling.gate import Gate
from verifair.calling.guesses import GuessLog
from verifair.compare.figures import count_changes, read_requirements
from verifair.compare.pair import TargetPair, Version
from verifair.compare.proof import prove_unchanged
from verifair.compare.question import Question
from verifair.compare.result import SHARES, ChangeFigures, CompareResult
from verifair.files.cache import parsing_once
from verifair.ir.program.inputs import DomainSource
from verifair.ir.terms.limits import TooLarge
from verifair.options.compare import CompareOptions
from verifair.options.request import Request
from verifair.results.estimate import describe_estimate
from verifair.results.verdicts import worst
from verifair.runtime.deadline import Deadline, Exhausted
from verifair.runtime.errors import Undecided, VerifairError, disagreement
from verifair.runtime.notes import Caveat
from verifair.runtime.progress import Progress, quiet
from verifair.solve.resources import Resources, open_resources
from verifair.targets.load import load_data

# Where figures only illustrate a verdict, these errors say that there is no population to count.
_NO_POPULATION = ("missing-population", "missing-column", "bad-data", "missing-domain", "model-mismatch")
_SHARE_FOR_POPULATION = 0.5  # of the time that is left, since its bounds can take any amount of it
_MIN_SECONDS = 2.0  # for the figures even after a proof has timed out; less than a command's grace


def run_compare(options: CompareOptions, progress: Progress = quiet) -> CompareResult:
    """Carry out the command `compare`."""
    read_requirements(options)  # a mistake in one is reported before any work is done
    with open_resources(options.timeout, options.seed, options.jobs) as resources, parsing_once():
        try:
            with _targets(options, resources.deadline, progress) as pair:
                return _Comparison(options, pair, resources, progress).result()
        except Exhausted as stop:
            return CompareResult.asked(options).undecided(stop.reason)


def changes_with(resources: Resources, options: CompareOptions) -> CompareResult:
    """Return who gains and who loses, on every reading of the guesses, without trying a proof."""
    with _targets(options, resources.deadline, quiet) as pair:
        return _Comparison(options, pair, resources, quiet).judged()


@contextlib.contextmanager
def _targets(options: CompareOptions, deadline: Deadline, progress: Progress) -> Iterator[TargetPair]:
    new = Version(options.old if options.new is None else options.new)
    if options.since is None:
        yield TargetPair(Version(options.old), new, options.by_name)
        return
    from verifair.compare.revisions import at_revision

    progress(f"reading {options.since}")
    with at_revision(options.old, options.since, deadline) as old:
        yield TargetPair(old, new, options.by_name)


class _Comparison:
    """One run of the command, on targets that are ready to be loaded."""

    def __init__(
        self, options: CompareOptions, pair: TargetPair, resources: Resources, progress: Progress
    ) -> None:
        self._options, self._pair, self._resources, self._progress = options, pair, resources, progress
        self._request = Request.of(options)
        self._blank = CompareResult.asked(options)  # only the question, for each step to fill in

    def result(self) -> CompareResult:
        options = self._options
        if options.require and not options.nobody_loses:
            return self.judged()
        proved, question = prove_unchanged(
            self._resources, self._pair, self._request, self._blank, self._progress
        )
        if not options.require:
            return self._add_illustrating_figures(proved, question) if question else proved
        judged = self.judged()
        verdict = worst([proved.verdict, judged.verdict])
        reason = (proved.reason or judged.reason) if verdict == "unknown" else None
        both = _with_figures(proved, judged)
        return dataclasses.replace(both, verdict=verdict, reason=reason, requirements=judged.requirements)

    def _load_for_figures(self, request: Request) -> Question:
        self._progress("reading both targets")
        decider = self._resources.decider(self._progress)
        return Question(self._pair, request, decider, load_data(request), is_to_prove=False)

    def judged(self) -> CompareResult:
        """Return the figures with the verdict of the requirements, which must hold on every reading."""

        def on_one_reading(guesses: GuessLog) -> CompareResult:
            try:
                question = self._load_for_figures(self._request.with_guesses(guesses))
                return count_changes(question, self._options, self._blank)
            except (Exhausted, Undecided, TooLarge) as stop:
                return self._blank.undecided(stop.reason)

        return Gate(on_one_reading, _summary, CompareResult.undecided).result()

    def _add_illustrating_figures(self, proved: CompareResult, question: Question) -> CompareResult:
        """Return a verdict with the figures of its likeliest reading, as far as there are any."""
        ruled_out = () if not proved else ("lost",) if proved.nobody_loses else SHARES
        guesses = question.request.reading.guesses
        settled = set(guesses.asked)
        try:
            _require_real_ranges(question)
            if not _can_be_counted(question):
                question = self._load_for_figures(question.request)
            share = 1 if question.request.is_on_rows else _SHARE_FOR_POPULATION
            question.terms.deadline = Deadline(
                max(self._resources.deadline.remaining() * share, _MIN_SECONDS)
            )
            counted = count_changes(question, self._options, self._blank, ruled_out)
        except (Exhausted, Undecided, TooLarge) as stop:
            if proved and stop.reason.code == "replay-disagrees":
                return proved.undecided(stop.reason)
            return _with_warnings(proved, Caveat("no-figures", f"there are no figures: {stop.reason}"))
        except VerifairError as error:
            if error.code not in _NO_POPULATION:
                raise
            if proved and not (self._options.secret or self._options.label):
                return proved
            advice = f"; {error.hint}" if error.hint else ""
            return _with_warnings(
                proved, Caveat("no-figures", f"there are no figures: {error.message}{advice}")
            )
        if any((share := getattr(counted, name)) and share.lower > 0 for name in ruled_out):
            return proved.undecided(disagreement("a row of the data contradicts the proof"))
        # These figures decide no exit status, so the other readings of their own guesses are only named.
        doubts = (
            Caveat(
                "other-reading", f"the figures take it that {guess.first}; if {guess.other}, {guess.settle}"
            )
            for key, guess in guesses.asked.items()
            if key not in settled and guess.verdicts is None
        )
        return _with_warnings(_with_figures(proved, counted), *doubts)


def _require_real_ranges(question: Question) -> None:
    """Raise an error if a number has just the vast range that a model allows, where no share means much."""
    for item in question.program.inputs if question.request.inputs.data is None else ():
        if item.source is DomainSource.MODEL and float in item.domain.wide_sorts:
            message = f"nothing says which values of `{item.name}` people have"
            raise VerifairError("missing-population", message, "give --data, --domain or --population")


def _can_be_counted(question: Question) -> bool:
    """Return whether a load for a proof will do for figures too, which saves reading the targets again."""
    table, request = question.table, question.request
    if table is None or request.scope.population_function is not None:
        return True
    return request.is_on_rows and all(table.has(item.name) for item in question.program.inputs)


def _with_figures(proved: CompareResult, counted: CompareResult) -> CompareResult:
    figures = {field.name: getattr(counted, field.name) for field in dataclasses.fields(ChangeFigures)}
    notes = (note for note in counted.assumptions if note.code != "domain")
    assumptions = tuple(dict.fromkeys([*proved.assumptions, *notes]))
    return _with_warnings(dataclasses.replace(proved, **figures, assumptions=assumptions), *counted.warnings)


def _with_warnings(result: CompareResult, *warnings: Caveat) -> CompareResult:
    return dataclasses.replace(result, warnings=tuple(dict.fromkeys([*result.warnings, *warnings])))


def _summary(result: CompareResult) -> str:
    shares = {name: share for name in SHARES if (share := getattr(result, name))}
    words = [f"{name} is {describe_estimate(share, percent=False)[0]}" for name, share in shares.items()]
    return ", ".join([*words, *(f"`{each.text}` {each.verdict}" for each in result.requirements)])
