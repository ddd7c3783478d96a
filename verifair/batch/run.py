"""Runs one check of a batch. However it ends, it gives a finding, so that it cannot stop the others."""

import json
import time
from typing import NamedTuple

from verifair.compare.result import CompareResult, person_table
from verifair.fairness.result import MeasureResult
from verifair.files.paths import split_file_reference
from verifair.options.commands import CheckOptions, MeasureOptions
from verifair.options.compare import CompareOptions
from verifair.options.concerns import FigureOptions, RecordOptions
from verifair.prove.result import CheckResult, people_table
from verifair.report.ci.findings import Finding, summary_of
from verifair.results.base import page_of
from verifair.results.page import error_page
from verifair.results.serialization import error_report
from verifair.results.verdicts import Ending
from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import Span, VerifairError, as_reported
from verifair.unfinished import unfinished_result

JobOptions = CheckOptions | MeasureOptions | CompareOptions
_Result = CheckResult | MeasureResult | CompareResult
_COMMANDS = {CheckOptions: "check", MeasureOptions: "measure", CompareOptions: "compare"}


class Job(NamedTuple):
    """One check of a batch: a proof, a measurement with requirements, or a comparison."""

    options: JobOptions
    name: str | None = None
    place: Span | None = None  # where it was asked for


def run_job(job: Job) -> Finding:
    """Return the finding of a job. An error is a finding too, and is not raised."""
    start = time.monotonic()
    try:
        return _finding_of_result(job, _analyze(job), time.monotonic() - start)
    except Exception as error:
        return finding_of_failure(job, as_reported(error), time.monotonic() - start)


def finding_of_failure(job: Job, failure: VerifairError | Exhausted, seconds: float = 0) -> Finding:
    """Return the finding of a job that ended in an error, or had to be stopped."""
    if isinstance(failure, Exhausted):
        return _finding_of_result(job, unfinished_result(job.options, failure), job.options.timeout)
    ending: Ending = "fault" if failure.code == "internal-fault" else "error"
    summary = f"error[{failure.code}]: {failure.message}"
    report = error_report(_COMMANDS[type(job.options)], failure)
    places = tuple(filter(None, [failure.span, job.place, *_files_of(job)]))
    return Finding(name_of(job), ending, summary, error_page(failure), report, seconds, places)


def _analyze(job: Job) -> _Result:
    if isinstance(job.options, CheckOptions):
        from verifair.prove.check import run_check

        return run_check(job.options)
    if isinstance(job.options, CompareOptions):
        from verifair.compare.run import run_compare

        return run_compare(job.options)
    from verifair.fairness.measure import run_measure  # imports NumPy

    return run_measure(job.options)


def _finding_of_result(job: Job, result: _Result, seconds: float) -> Finding:
    ending = result.verdict or "measured"
    places, flow, people = [*_files_of(job), job.place], tuple[Span, ...](), ""
    if isinstance(result, CheckResult):
        places.insert(0, result.place)
        if result.witness:
            places[:0], flow = result.witness.highlights, result.witness.flow
            people = str(people_table(result))
    elif isinstance(result, CompareResult):
        places.insert(0, result.place)
        people = str(person_table(result)) if result.witness else ""
    unmet = [f"{each.text}: {each.verdict}" for each in getattr(result, "requirements", ())]
    summary = "; ".join(filter(None, [f"{ending}: {summary_of(result)}", *unmet, result.reason]))
    report, known = json.loads(result.to_json()), tuple(filter(None, places))
    return Finding(name_of(job), ending, summary, page_of(result), report, seconds, known, flow, people)


def name_of(job: Job) -> str:
    """Return the name that the check was given, or else one made of its target and its question."""
    options = job.options
    if isinstance(options, CompareOptions):
        asked = CompareResult.asked(options)
        wanted = ", ".join([*(["nobody loses"] if options.nobody_loses else []), *options.require])
        return job.name or f"{asked.old} to {asked.new}" + (f": {wanted}" if wanted else "")
    decision, required = options.part(RecordOptions).decision, options.part(FigureOptions).require
    parts = [options.target or decision, ", ".join(options.secret), ", ".join(required)]
    return job.name or ": ".join(str(part) for part in parts if part)


def _files_of(job: Job) -> list[Span]:
    """Return the first line of the target's file and of the data, as far as they exist."""
    options = job.options
    target = (options.new or options.old) if isinstance(options, CompareOptions) else options.target
    named = (split_file_reference(target), split_file_reference(options.data))
    return [Span(found[0], 1, 0, 0, "") for found in named if found]
