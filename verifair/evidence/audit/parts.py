"""Runs the parts of an audit, and shares the time among them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from verifair.evidence.audit.result import AuditResult, verdict_of
from verifair.evidence.audit.typical_pairs import typical_conditions
from verifair.fairness.measure import measure_with
from verifair.fairness.result import MeasureResult
from verifair.files.cache import parsing_once
from verifair.options.commands import AuditOptions
from verifair.options.concerns import (
    UNIFORM,
    ComparisonOptions,
    FigureOptions,
    GroupOptions,
    ParallelOptions,
    ScopeOptions,
)
from verifair.options.kinds import Names
from verifair.options.request import Request
from verifair.prove import statements
from verifair.prove.check import check_with
from verifair.prove.result import CheckResult
from verifair.proxies.result import ProxiesResult
from verifair.recourse.result import RecourseResult
from verifair.report.records import (
    EvidenceRecord,
    check_record,
    measure_record,
    proxies_record,
    recourse_record,
)
from verifair.report.words.outcomes import OutcomeWords
from verifair.runtime.errors import RowShutOut, SecretNotTaken, VerifairError
from verifair.runtime.progress import Progress
from verifair.solve.resources import Resources
from verifair.targets.subject import unbanded

AuditPart = Literal["check", "selection", "scoring", "proxies", "recourse", "alternative"]
RequestAdapter = Callable[[AuditPart, Request], Request]
# It gets what is left of a check's time, its result, and what it proved on each reading.
ProofHandler = Callable[[Resources, CheckResult, Sequence[statements.ProvedReading]], None]

# These errors leave out one part of an audit, and the other parts still run.
_UNCHECKABLE = ("secret-not-taken", "unsupported-target")
_UNMEASURABLE = ("missing-population", "outcome-not-two-valued", "too-many-groups")
_SHARE_FOR_LARGEST = 0.7  # its search can use all the time that it gets, and the certificates need some
_SHARE_FOR_PAIR = 0.15  # of the time that is left
_RECOURSE_WEIGHT = 3  # it gets as much time as this many other parts


def for_check(request: Request, secrets: tuple[str, ...]) -> Request:
    """Return the request narrowed to `secrets`, for one check of an audit. It has no group options."""
    # All secrets help to find the header, so that every part of the audit works on the same table.
    others, roles = unbanded(request.secrets, request), replace(request.roles, secret=Names(secrets))
    request = request.with_reading(other_secrets=others, header_hints=request.secrets)
    return replace(request, roles=roles, groups=GroupOptions())


def _for_figures(request: Request) -> Request:
    """Return the request of a part that compares no two runs, and so takes no option for how they compare."""
    comparison = ComparisonOptions(ignore_exceptions=request.comparison.ignore_exceptions)
    return replace(request, comparison=comparison)


def _for_recourse(request: Request) -> Request:
    """Return the request without its scope: who is compared has no bearing on what one person must change."""
    population = UNIFORM if request.scope.population == UNIFORM else None
    return replace(_for_figures(request), scope=ScopeOptions(population=population))


def run_parts(
    resources: Resources,
    options: AuditOptions,
    progress: Progress,
    on_proof: ProofHandler,
    adapt: RequestAdapter = lambda part, request: request,
) -> AuditResult:
    """Run every part of an audit. `adapt` may change the request of each part before it runs.

    The data and the target are parsed once for all parts. Only a model that may change when it predicts is
    loaded anew, since each part must start from the saved state. Each part translates the target for each
    reading, since a translation depends on the secrets and on whether the rows are the population.
    """
    with parsing_once():
        return _Audit(resources, options, progress, on_proof, adapt).result()


def _without_people(recourse: RecourseResult) -> RecourseResult:
    """Keep each row's number, status and cost, and drop its values."""
    rows = (replace(row, person={}, changes={}, alternatives=()) for row in recourse.rows)
    return replace(recourse, rows=tuple(rows))


class _Audit:
    """One run of all parts. `parts_left` holds the summed weights of those that have yet to start."""

    def __init__(
        self,
        resources: Resources,
        options: AuditOptions,
        progress: Progress,
        on_proof: ProofHandler,
        adapt: RequestAdapter,
    ) -> None:
        self.resources, self.options, self.progress, self.adapt = resources, options, progress, adapt
        self.target, self.request, self.on_proof = options.target, Request.of(options), on_proof
        self.parts_left = len(options.secret) + 1 + bool(options.score) + _RECOURSE_WEIGHT * options.recourse
        has_rows = self.request.is_on_rows and options.decision is None and not options.membership
        self.seeks_proxies = has_rows and not options.no_proxies
        self.parts_left += options.alternative is not None
        self.limits: list[str] = []
        self.score = options.score or options.outcome or "result"
        self.median: float | None = None
        self.not_taken: list[str] = []  # the secrets that are no input of the target
        # For the secrets of each check, the names that the user gave them.
        self.checked_as: dict[tuple[str, ...], tuple[str, ...]] = {}

    def _start(self, part: AuditPart, stage: str, request: Request) -> tuple[Resources, Request]:
        """Return the next part's share of the time that is left, and its request as adapted."""
        self.progress(stage)
        weight = _RECOURSE_WEIGHT if part == "recourse" else 1
        seconds = self.resources.deadline.remaining() * weight / max(self.parts_left, weight)
        self.parts_left -= weight
        request = self.adapt(part, request)
        return self.resources.within(max(round(seconds, 1), 0.01)), request

    def result(self) -> AuditResult:
        """Run the parts in their order, and return their results with the records that the evidence holds."""
        options, checks = self.options, self._checks()
        selection, scoring = self._measures(is_needed=not checks)
        rates = self._rate_records(selection, scoring)
        proxies: list[ProxiesResult] = []
        if (measured := scoring if selection is None else selection) is not None:
            checks = [self._with_typical_pair(check, measured, rates[0]) for check in checks]
            if self.seeks_proxies and measured.groups:
                proxies = self._proxies(measured, rates[0])
        records = [*map(check_record, checks), *rates, *map(proxies_record, proxies)]
        if options.alternative is not None:  # before the recourse, which can use all the time that is left
            records.append(self._alternative(selection))
        recourse = self._recourse() if options.recourse else None
        if recourse is not None:
            records.append(recourse_record(recourse, options.show_rows))
        return AuditResult(
            verdict=verdict_of(records),
            checks=tuple(checks),
            selection=selection,
            scoring=scoring,
            recourse=recourse,
            limits=tuple(self.limits),
            proxies=tuple(proxies),
            exhibits=tuple(records),
            words=OutcomeWords(options.favorable, options.outcome, options.decision),
        )

    def _rate_records(
        self, selection: MeasureResult | None, scoring: MeasureResult | None
    ) -> list[EvidenceRecord]:
        records = []
        if selection is not None:
            records.append(measure_record(selection, outcome=self.options.outcome, not_taken=self.not_taken))
        if scoring is not None:
            about = {"score": self.score, "median": self.median, "not_taken": self.not_taken}
            records.append(measure_record(scoring, "scoring", **about))
        return records

    def _checks(self) -> list[CheckResult]:
        """Check each secret alone, to tell which one matters, and all together if each is proved."""
        secrets = self.request.secrets
        if self.options.decision is not None:
            self.parts_left -= len(secrets)
            self.limits.append("decisions that were already made cannot be made again, so nothing is proved")
            return []
        if self.options.membership:
            self.parts_left -= len(secrets)
            self.limits.append("the groups are only probable, so nothing is proved about the secret")
            return []
        sets = [secrets] if self.options.never_worse or not secrets else [(secret,) for secret in secrets]
        found = {names: check for names in sets if (check := self._check(names)) is not None}
        checks = list(found.values())
        if len(checks) > 1 and all(checks):
            # --assume may let two secrets change together where neither can change alone.
            self.parts_left += 1
            if (joint := self._check(tuple(name for names in found for name in names))) is not None:
                checks.append(joint)
        return checks

    def _check(self, secrets: tuple[str, ...]) -> CheckResult | None:
        """Return the check of these secrets, and certify its proof. Where none applies, add to `limits`."""
        try:
            stage = f"checking {' and '.join(secrets)}"
            resources, request = self._start("check", stage, for_check(self.request, secrets))
            share = resources.within(resources.deadline.remaining() * _SHARE_FOR_LARGEST)
            with statements.recording() as readings:
                result = check_with(share if self.options.largest else resources, self.target, request)
        except VerifairError as error:
            if error.code not in _UNCHECKABLE:
                raise
            self.limits.append(error.message)
            if isinstance(error, SecretNotTaken) and len(secrets) == 1:
                self.not_taken += secrets
            return None
        self.checked_as[result.secrets] = secrets
        if readings:
            self.progress(f"certifying the proof for {' and '.join(secrets)}")
            self.on_proof(resources, result, readings)
        return result

    def _with_typical_pair(
        self, check: CheckResult, measured: MeasureResult, record: EvidenceRecord
    ) -> CheckResult:
        """Return the check with a witness that shows the effect in its usual direction, if one is found.

        The first witness can be a rare exception, and a reader takes the two people for the rule.
        """
        options = self.options
        if check.witness is None or options.largest or options.never_worse:  # these ask for their own pair
            return check
        if (sides := typical_conditions(measured, record, check.secrets, options.group)) is None:
            return check
        self.progress(f"choosing a typical pair for {' and '.join(check.secrets)}")
        request = self.adapt("check", for_check(self.request, self.checked_as[check.secrets]))
        resources = self.resources.within(self.resources.deadline.remaining() * _SHARE_FOR_PAIR)
        try:
            typical = check_with(resources, self.target, request.with_reading(typical_sides=sides))
        except VerifairError:  # a band of two secrets, say, which one check cannot tell apart
            return check
        is_same_question = (typical.reading, typical.domains) == (check.reading, check.domains)
        return (
            replace(check, witness=typical.witness, method=typical.method)
            if typical.witness and is_same_question
            else check
        )

    def _measures(self, is_needed: bool) -> tuple[MeasureResult | None, MeasureResult | None]:
        """Return the selection rates and the scoring rates. Either is None if it is not measured.

        Unless the rates are needed, a target that cannot be measured only adds to `limits`.
        """
        options, figures = self.options, self.options.part(FigureOptions)
        is_needed = is_needed or bool(options.require or options.label or options.group or options.reference)
        unscored = _for_figures(self.request).with_review(score=None, control=())  # the scoring has the means
        try:
            resources, request = self._start("selection", "measuring", unscored)
            selection = measure_with(resources, self.target, request, figures, locates_rows=True)
        except VerifairError as error:
            if error.code == "outcome-not-two-valued" and self.request.is_on_rows and not options.membership:
                try:
                    return None, self._scoring(self.request, figures, locates_rows=True)
                except VerifairError as other:
                    if options.score or other.code != "bad-expression":
                        raise
            is_unmeasurable = error.code in _UNMEASURABLE or isinstance(error, RowShutOut)
            if is_needed or options.score or not is_unmeasurable:
                raise error from None
            why = f"{error.message} ({error.hint})"
            if error.code == "outcome-not-two-valued":  # its own message quotes the outcome of a row
                why = "the outcome is not true or false; say what is favorable with --outcome"
            elif isinstance(error, RowShutOut):  # and this one a value of a row
                why = f"some rows are outside the --domain of {error.name} ({error.hint})"
            self.limits.append(f"there are no rates: {why}")
            return None, None
        if not options.score:
            return selection, None
        # The requirements and the label are about the outcome, which the selection rates have covered.
        unlabeled, unrequired = self.request.without_label(), replace(figures, require=())
        return selection, self._scoring(unlabeled, unrequired, locates_rows=False)

    def _scoring(self, request: Request, figures: FigureOptions, locates_rows: bool) -> MeasureResult:
        from verifair.fairness.scores import scoring_rates  # imports pandas

        resources, request = self._start("scoring", "measuring the scores", _for_figures(request))
        # An outcome is better if higher, and New York City's rule says the same of a score.
        may_be_a_price = self.score != self.options.outcome and not self.options.local_law_144
        rates, self.median = scoring_rates(
            resources, self.target, request, figures, self.score, locates_rows, may_be_a_price
        )
        return rates

    def _proxies(self, measured: MeasureResult, record: EvidenceRecord) -> list[ProxiesResult]:
        from verifair.evidence.audit.proxy_requests import proxy_requests  # imports Lark
        from verifair.proxies.run import proxies_with  # imports NumPy

        found, requests = [], list(proxy_requests(_for_figures(self.request), measured, record))
        self.parts_left += len(requests)  # only now, so that they take no time from what decides the verdict
        for asked in requests:
            names = " and ".join(asked.secrets)
            resources, request = self._start("proxies", f"looking for proxies of {names}", asked)
            try:
                found.append(proxies_with(resources, self.target, request, self.options.confidence))
            except VerifairError as error:  # its message may quote a row
                self.limits.append(
                    f"there are no proxies of {names}; `verifair proxies` says why ({error.code})"
                )
        return found

    def _alternative(self, selection: MeasureResult | None) -> EvidenceRecord:
        from verifair.evidence.audit.alternative import alternative_record

        if selection is None:
            message = "--alternative is compared by the rates of a favorable outcome, and there are none"
            raise VerifairError("bad-option", message, "say what is favorable with --outcome")
        resources, request = self._start(
            "alternative", "measuring the alternative", _for_figures(self.request)
        )
        return alternative_record(resources, self.options, request)

    def _recourse(self) -> RecourseResult:
        from verifair.recourse.run import recourse_with  # imports NumPy

        resources, request = self._start("recourse", "finding recourse", _for_recourse(self.request))
        parallel = self.options.part(ParallelOptions)
        recourse = recourse_with(resources, self.target, request, parallel, 1, self.progress)
        if self.options.assume:
            self.limits.append("recourse is for all rows, whether or not they meet --assume")
        return recourse if self.options.show_rows else _without_people(recourse)
