"""Runs one check of a batch to a finding, so that an error in it does not stop the others."""

import json
import time
from typing import Literal, NamedTuple

from verifair import unfinished
from verifair.fairness.result import MeasureResult
from verifair.files.paths import file_in
from verifair.options.settings import Settings
from verifair.prove.result import CheckResult, people_table
from verifair.report.finding import Finding, summary_of
from verifair.results.base import page_of
from verifair.results.encoding import error_report
from verifair.results.page import error_page
from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import Span, VerifairError, as_reported


class Job(NamedTuple):
    command: Literal["check", "measure"]
    target: str | None
    settings: Settings
    name: str | None = None
    place: Span | None = None  # where it was asked for


def run_job(job: Job) -> Finding:
    start = time.monotonic()
    try:
        return _of_result(job, _analyzed(job), time.monotonic() - start)
    except Exception as error:
        return of_failure(job, as_reported(error), time.monotonic() - start)


def of_failure(job: Job, failure: VerifairError | Exhausted, seconds: float = 0) -> Finding:
    """Return the finding of a job that ended in an error, or had to be stopped."""
    if isinstance(failure, Exhausted):
        given = vars(job.settings) | {"target": job.target, "secret": job.settings.secrets}
        stopped = unfinished.check if job.command == "check" else unfinished.measure
        return _of_result(job, stopped(given, failure.reason), job.settings.timeout)
    return Finding(
        _name(job),
        "fault" if failure.code == "internal-fault" else "error",
        f"error[{failure.code}]: {failure.message}",
        error_page(failure),
        error_report(job.command, failure),
        seconds,
        tuple(filter(None, [failure.span, job.place, *_files_of(job)])),
    )


def _analyzed(job: Job) -> CheckResult | MeasureResult:
    if job.command == "check":
        from verifair.prove.check import run_check

        return run_check(job.target, job.settings)
    from verifair.fairness.measure import run_measure  # imports NumPy

    return run_measure(job.target, job.settings)


def _of_result(job: Job, result: CheckResult | MeasureResult, seconds: float) -> Finding:
    ending = result.verdict or "measured"
    places, flow, people = [*_files_of(job), job.place], tuple[Span, ...](), ""
    if isinstance(result, CheckResult):
        places.insert(0, result.place)
        if result.witness:
            places[:0], flow = result.witness.highlights, result.witness.flow
            people = str(people_table(result))
    unmet = [f"{each.text}: {each.verdict}" for each in getattr(result, "requirements", ())]
    summary = "; ".join(filter(None, [f"{ending}: {summary_of(result)}", *unmet, result.reason]))
    report = json.loads(result.to_json())
    return Finding(
        _name(job),
        ending,
        summary,
        page_of(result),
        report,
        seconds,
        tuple(filter(None, places)),
        flow,
        people,
    )


def _name(job: Job) -> str:
    settings = job.settings
    parts = [job.target or settings.decision, ", ".join(settings.secrets), ", ".join(settings.require)]
    return job.name or ": ".join(filter(None, parts))


def _files_of(job: Job) -> list[Span]:
    """Return the first line of the target's file and of the data, as far as they exist."""
    named = (file_in(job.target), file_in(job.settings.data))
    return [Span(found[0], 1, 0, 0, "") for found in named if found]
