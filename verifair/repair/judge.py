"""Tries a candidate as it would behave at `--out`: checks it, and counts whom it changes."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from verifair.compare.callers import changed_container
from verifair.compare.result import CompareResult
from verifair.compare.run import changes_with, run_compare
from verifair.fairness.measure import measure_with
from verifair.fairness.result import MeasureResult
from verifair.files.cache import forget_parsed
from verifair.files.drafts import drafted
from verifair.files.hashes import sha256
from verifair.frontend.repairs import Candidate, Trial
from verifair.ir.program.interface import Interface
from verifair.ir.program.population import Population
from verifair.ir.terms.limits import TooLarge
from verifair.options.compare import CompareOptions
from verifair.options.concerns import ComparisonOptions, FigureOptions
from verifair.options.repair import RepairOptions
from verifair.options.request import Request
from verifair.prove.check import check_with, load_subject
from verifair.prove.result import CheckResult
from verifair.repair import guards
from verifair.repair.lost_inputs import adapted
from verifair.runtime.deadline import Deadline, Exhausted
from verifair.runtime.errors import Undecided, VerifairError
from verifair.runtime.notes import Reason
from verifair.solve.decide import Decider
from verifair.solve.resources import Resources
from verifair.targets.load import load_data
from verifair.targets.subject import Subject

if TYPE_CHECKING:
    from verifair.tables.table import Table

# Each step may take this share of the time that is left, so that one hard candidate leaves time for others.
_SHARE_FOR_PROOF = 0.7
_SHARE_FOR_COUNT = 0.3
_SHARE_TOO_SMALL = 0.05  # of the whole time; with less left, no step is begun
# These options let two people differ. Between the old file and the new one, every difference counts.
_NOT_FOR_COMPARE = {"never_worse", "given", "allow", "tolerance", "crosses", "ignore_exceptions", "require"}
_FATAL = ("out-of-memory", "missing-extra", "internal-fault")  # errors that are not the candidate's fault


@dataclasses.dataclass
class CandidateRecord:
    """All that is known of one candidate."""

    trial: Trial | None = None
    check: CheckResult | None = None
    request: Request | None = None  # the one that `check` answers
    measured: MeasureResult | None = None  # with `--require`
    change: CompareResult | None = None
    is_harmless: bool | None = None
    reason: Reason | None = None  # why it could be neither accepted nor refused


class CandidateJudge:
    """Checks and counts candidates, each at most once. `before` is the result of the target's own check."""

    def __init__(
        self,
        options: RepairOptions,
        out: str,
        before: CheckResult,
        groups: dict[str, Any],
        interface: Interface | None,
        resources: Resources,
    ) -> None:
        self._options, self._out, self._before, self._groups = options, out, before, groups
        self._resources, self._request = resources, Request.of(options)
        self._interface = interface
        self.deadline: Deadline = resources.deadline
        self.records: dict[str, CandidateRecord] = {}
        self._last_drafted: bytes | None = None

    def record(self, candidate: Candidate) -> CandidateRecord:
        return self.records.setdefault(sha256(candidate.content), CandidateRecord())

    def target_of(self, candidate: Candidate) -> str:
        """Return the target that names the candidate once it is written."""
        return f"{self._out}:{candidate.member}" if candidate.member else self._out

    @contextlib.contextmanager
    def _at_out(self, candidate: Candidate) -> Iterator[str]:
        """Let readers find the candidate at `--out`, though it is not written, and yield its target."""
        if self.deadline.remaining() < self.deadline.seconds * _SHARE_TOO_SMALL:
            raise Exhausted(Reason("timeout", "the time ran out"))
        if candidate.content != self._last_drafted:  # the steps for one candidate share its parsing
            forget_parsed(self._out)
            self._last_drafted = candidate.content
        with drafted(self._out, candidate.content):
            yield self.target_of(candidate)

    def _within(self, share: float) -> Resources:
        return self._resources.within(self.deadline.remaining() * share)

    def check(self, candidate: Candidate) -> Trial:
        """Run the check that was asked, and refuse a candidate that passes it only by being useless."""
        record = self.record(candidate)
        if record.trial is None:
            with self._at_out(candidate) as target:
                try:
                    record.trial = self._trial(target, record)
                except (Exhausted, Undecided, TooLarge) as stop:
                    record.trial, record.reason = Trial("unknown", stop.reason), stop.reason
                except VerifairError as error:
                    if error.code in _FATAL:
                        raise
                    record.trial = Trial("refused", f"at {self._out}, {error.message}")
        return record.trial

    def _trial(self, target: str, record: CandidateRecord) -> Trial:
        request = self._request
        likeliest: guards.Variation | None = None  # the reading that the guards need

        def load(
            target: object, asked: Request, decider: Decider, table: "Table | None"
        ) -> tuple[Subject, Population | None]:
            nonlocal likeliest
            subject, population = load_subject(target, asked, decider, table)
            if not asked.reading.guesses.reversed_keys:
                likeliest = guards.Variation(subject, decider, table)
            return subject, population

        try:
            result = check_with(self._within(_SHARE_FOR_PROOF), target, request, load=load)
        except VerifairError as error:
            if (other := adapted(request, self._before, error)) is None:
                raise
            result = check_with(self._within(_SHARE_FOR_PROOF), target, request := other.request, load=load)
            result = dataclasses.replace(result, warnings=(*result.warnings, other.advice))
        record.check, record.request = result, request
        if result.witness:
            return Trial("violated", "it still fails the check", result.witness.flow, result.witness.inputs)
        if result.reason:
            raise Undecided(result.reason)
        if narrowed := guards.narrowing(self._before, result) or guards.lost_statement(self._before, result):
            return Trial("refused", narrowed)
        assert likeliest is not None
        if part := self._leveled_part(likeliest):
            return Trial("refused", f"it would give everybody the same {part}")
        # An edit may leave, say, one number where the target has one for each row.
        old, new = self._interface, likeliest.interface
        if old and new and old.containers and (change := changed_container(old, new)):
            return Trial("refused", f"with it, {change}")
        return Trial("proved")

    def _variation(self, target: object, request: Request) -> guards.Variation:
        decider, table = self._within(_SHARE_FOR_PROOF).decider(), load_data(request)
        return guards.Variation(load_subject(target, request, decider, table)[0], decider, table)

    def _leveled_part(self, new: guards.Variation) -> str | None:
        """Return the name of the outcome, or of a decision in it, if it no longer tells people apart."""
        old = functools.cache(lambda: self._variation(self._options.target, self._request))  # seldom needed
        if new.is_constant(guards.WHOLE):
            return guards.WHOLE
        for name in new.parts:
            is_whole = name == guards.WHOLE
            on_rows = guards.Variation.is_constant_on_rows
            # Over the domains, the whole outcome was tested above.
            for test in [on_rows] if is_whole else [guards.Variation.is_constant, on_rows]:
                if test(new, name) and (is_whole or old().is_decision(name)) and not test(old(), name):
                    return name
        return None

    def change(self, candidate: Candidate) -> CompareResult:
        """Return the comparison of the target with the candidate."""
        record, nobody_loses = self.record(candidate), self._options.nobody_loses
        if record.change is None:
            try:
                record.change = self._compare(
                    candidate, _SHARE_FOR_PROOF if nobody_loses else _SHARE_FOR_COUNT
                )
            except VerifairError as error:
                if error.code in _FATAL or error.code == "outcome-not-ordered":
                    raise
                record.change = CompareResult(verdict="unknown", old="", new="")
                record.trial = Trial("refused", f"it cannot be compared with the target: {error.message}")
        return record.change

    def recount(self, candidate: Candidate) -> None:
        """Count the chosen candidate again with the time that is left, if its figures were cut short."""
        record, earlier = self.record(candidate), self.change(candidate)
        if earlier.reason or any(note.code == "short-of-precision" for note in earlier.warnings):
            with contextlib.suppress(Exhausted):
                later = self._compare(candidate, _SHARE_FOR_PROOF)
                if _width(later) < _width(earlier):
                    record.change = later

    def harms_nobody(self, candidate: Candidate) -> bool:
        """Return whether the outcome is yes or no, and it is proved that nobody loses a yes."""
        record, pair = self.record(candidate), self._before.witness
        if record.is_harmless is None:
            record.is_harmless = False
            if pair and any(type(outcome.returned) is bool for outcome in pair.outcomes):
                with contextlib.suppress(VerifairError):
                    record.is_harmless = bool(self._compare(candidate, _SHARE_FOR_COUNT, nobody_loses=True))
        return record.is_harmless

    def _compare(self, candidate: Candidate, share: float, **more: Any) -> CompareResult:
        options = self._options
        shared = (options.declared.keys() & CompareOptions.declared.keys()) - _NOT_FOR_COMPARE
        with self._at_out(candidate) as target:
            given = {name: getattr(options, name) for name in shared} | self._groups | more
            given["timeout"] = self.deadline.remaining() * share
            asked = CompareOptions(options.target, target, **given)
            # For an alternative, rows are counted, and no proof is needed.
            if options.seeks_alternative and not asked.nobody_loses:
                return changes_with(self._within(share), asked)
            return run_compare(asked)

    def cost(self, candidate: Candidate) -> float | None:
        """Return the share of people who are changed, or more than 1 if somebody loses and nobody may."""
        change = self.change(candidate)
        if self._options.nobody_loses and not change:
            return 1 + (change.lost.value if change.lost else 1)
        return change.changed.value if change.changed else None

    def admit(self, candidate: Candidate) -> bool:
        """Return whether the candidate meets all that was asked, and so may be written."""
        record = self.record(candidate)
        change = self.change(candidate)
        if self._options.nobody_loses and change.witness:
            record.trial = Trial("refused", "somebody would lose")
        elif change.reason and (self._options.nobody_loses or change.reason.code == "replay-disagrees"):
            record.trial, record.reason = Trial("unknown", change.reason), change.reason
        if self.check(candidate).verdict == "proved" and self._options.require and record.measured is None:
            self._require(candidate, record)
        return self.check(candidate).verdict == "proved"

    def _require(self, candidate: Candidate, record: CandidateRecord) -> None:
        with self._at_out(candidate) as target:
            request = dataclasses.replace(record.request or self._request, comparison=ComparisonOptions())
            figures = self._options.part(FigureOptions)
            result = record.measured = measure_with(self._within(_SHARE_FOR_PROOF), target, request, figures)
        if failed := [each.text for each in result.requirements if each.verdict == "fails"]:
            record.trial = Trial("refused", f"`{failed[0]}` fails")
        elif not result:
            record.reason = result.reason or Reason("inside-interval", "a requirement could not be decided")
            record.trial = Trial("unknown", record.reason)


def _width(change: CompareResult) -> float:
    """Return how little is known of the share of people who are changed."""
    return change.changed.upper - change.changed.lower if change.changed else math.inf
