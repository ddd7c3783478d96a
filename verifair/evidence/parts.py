"""Runs the parts of an audit, and shares the time among them."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal

from verifair.evidence.audit_result import AuditResult, verdict_of
from verifair.fairness.measure import measure_with
from verifair.fairness.result import MeasureResult
from verifair.options.settings import Settings
from verifair.prove.check import check_with
from verifair.prove.result import CheckResult
from verifair.recourse.result import RecourseResult
from verifair.report.exhibit import check_exhibit, measure_exhibit, recourse_exhibit
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import VerifairError
from verifair.runtime.progress import Progress
from verifair.solve.smt.process import SolverProcess
from verifair.targets.subject import unbanded

AuditPart = Literal["check", "selection", "scoring", "recourse"]
Adapter = Callable[[AuditPart, Settings], Settings]

# With these, one part of an audit has nothing to say, and the others still do.
_UNCHECKABLE = ("secret-not-taken", "unsupported-target")
_UNMEASURABLE = ("missing-population", "outcome-not-two-valued", "too-many-groups")
_RECOURSE_WEIGHT = 3


def for_check(settings: Settings, secrets: tuple[str, ...]) -> Settings:
    return dataclasses.replace(
        settings, secrets=secrets, group=(), other_secrets=unbanded(settings.secrets, settings)
    )


def analyze(
    solver: SolverProcess,
    target: object,
    settings: Settings,
    progress: Progress,
    adapted: Adapter = lambda part, settings: settings,
) -> AuditResult:
    """Run every part. `adapted` has the last word on the settings of each."""
    _check_options(settings)
    return _Audit(solver, target, settings, progress, adapted).result()


def _without_people(recourse: RecourseResult) -> RecourseResult:
    """Keep each row's number, status and cost, and drop its values."""
    rows = (dataclasses.replace(row, person={}, changes={}, alternatives=()) for row in recourse.rows)
    return dataclasses.replace(recourse, rows=tuple(rows))


def _check_options(settings: Settings) -> None:
    if settings.score is not None and not settings.is_on_rows:
        raise VerifairError("bad-option", "--score needs the rows of --data as the population")
    if settings.recourse and (settings.data is None or settings.decision is not None):
        raise VerifairError("bad-option", "--recourse needs a TARGET and --data")
    plain = Settings(())
    for name in ("rows", "immutable", "constraint", "norm", "scale"):
        if not settings.recourse and getattr(settings, name) != getattr(plain, name):
            raise VerifairError("bad-option", f"--{name} goes with --recourse")


class _Audit:
    def __init__(
        self, solver: SolverProcess, target: object, settings: Settings, progress: Progress, adapted: Adapter
    ) -> None:
        self.solver, self.target, self.settings, self.progress = solver, target, settings, progress
        self.adapted = adapted
        self.deadline = Deadline(settings.timeout)
        self.parts_left = (
            len(settings.secrets) + 1 + bool(settings.score) + _RECOURSE_WEIGHT * settings.recourse
        )
        self.limits: list[str] = []
        self.median: float | None = None

    def _next(self, stage: str, weight: int = 1, **changes: Any) -> Settings:
        """The settings of the next part, with its share of the time that is left."""
        self.progress(stage)
        seconds = self.deadline.remaining() * weight / max(self.parts_left, weight)
        self.parts_left -= weight
        return dataclasses.replace(self.settings, timeout=max(round(seconds, 1), 0.01), **changes)

    def result(self) -> AuditResult:
        settings, checks = self.settings, self._checks()
        selection, scoring = self._measures(is_needed=not checks)
        exhibits = [check_exhibit(check) for check in checks]
        exhibits += [measure_exhibit(selection, outcome=settings.outcome)] if selection is not None else []
        if scoring is not None:
            score = settings.score or settings.outcome or "result"
            exhibits.append(measure_exhibit(scoring, "scoring", score=score, median=self.median))
        recourse = None
        if settings.recourse:
            from verifair.recourse.run import run_recourse

            # Who is compared with whom has no bearing on what one person must change.
            part = self._next(
                "finding recourse",
                _RECOURSE_WEIGHT,
                assume=(),
                given=None,
                never_worse=None,
                population=None,
                allow=(),
            )
            recourse = run_recourse(self.target, self.adapted("recourse", part), self.progress)
            if not settings.show_rows:
                recourse = _without_people(recourse)
            if settings.assume:
                self.limits.append("recourse is for all rows, whether or not they meet --assume")
            exhibits.append(recourse_exhibit(recourse, settings.show_rows))
        return AuditResult(
            verdict_of(exhibits),
            tuple(checks),
            selection,
            scoring,
            recourse,
            tuple(self.limits),
            exhibits=tuple(exhibits),
        )

    def _checks(self) -> list[CheckResult]:
        """Of each secret alone, so that the report can say which one matters."""
        secrets = self.settings.secrets
        if self.settings.decision is not None:
            self.parts_left -= len(secrets)
            self.limits.append("decisions that were already made cannot be made again, so nothing is proved")
            return []
        groups = [secrets] if self.settings.never_worse or not secrets else [(secret,) for secret in secrets]
        found = {group: check for group in groups if (check := self._check(group)) is not None}
        if len(found) > 1 and all(found.values()):
            # --assume may let two secrets change together where neither can change alone.
            self.parts_left += 1
            found |= {(): check} if (check := self._check(sum(found, ()))) is not None else {}
        return list(found.values())

    def _check(self, secrets: tuple[str, ...]) -> CheckResult | None:
        try:
            part = for_check(self._next(f"checking {' and '.join(secrets)}"), secrets)
            return check_with(self.solver, self.target, self.adapted("check", part))
        except VerifairError as error:
            if error.code not in _UNCHECKABLE:
                raise
            self.limits.append(error.message)
            return None

    def _measures(self, is_needed: bool) -> tuple[MeasureResult | None, MeasureResult | None]:
        settings = self.settings
        is_needed = is_needed or bool(settings.require or settings.label or settings.group)
        try:
            part = self._next("measuring", never_worse=None, locates_rows=True)
            selection = measure_with(self.solver, self.target, self.adapted("selection", part))
        except VerifairError as error:
            if error.code == "outcome-not-two-valued" and settings.is_on_rows:
                try:
                    return None, self._scoring(
                        settings.score or settings.outcome or "result", locates_rows=True
                    )
                except VerifairError as other:
                    if settings.score or other.code != "bad-expression":
                        raise
            if is_needed or settings.score or error.code not in _UNMEASURABLE:
                raise error from None
            # That error's own message quotes the outcome of a row.
            why = (
                "the outcome is not true or false; say what is favorable with --outcome"
                if error.code == "outcome-not-two-valued"
                else f"{error.message} ({error.hint})"
            )
            self.limits.append(f"there are no rates: {why}")
            return None, None
        return selection, self._scoring(settings.score, require=(), label=None) if settings.score else None

    def _scoring(self, score: str, **changes: Any) -> MeasureResult:
        from verifair.fairness.scores import scoring_rates  # imports pandas

        part = self.adapted("scoring", self._next("measuring the scores", never_worse=None, **changes))
        rates, self.median = scoring_rates(self.solver, self.target, part, score)
        return rates
