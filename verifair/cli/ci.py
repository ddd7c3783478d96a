"""Runs checks for a CI system: several at once, or in one of its formats."""

import contextlib
import functools
import sys
from collections.abc import Sequence
from typing import Any

from verifair.batch.run import Job, JobOptions, finding_of_failure, run_job
from verifair.cli import flags, output, running
from verifair.options.commands import CheckOptions
from verifair.options.concerns import ParallelOptions
from verifair.report.ci.findings import Finding, batch_json, batch_page
from verifair.results.verdicts import worst
from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import VerifairError
from verifair.runtime.jobs import workers
from verifair.runtime.progress import Progress


def run_one(options: JobOptions, format: str) -> int:
    """Run one check, print it in a format for CI, and return the exit status."""
    job = Job(options)
    try:
        finding = running.call(functools.partial(_in_worker, job), job.options.timeout)
    except (Exhausted, VerifairError) as failure:
        finding = finding_of_failure(job, failure)
    return _print_findings([finding], format)


def _in_worker(job: Job, progress: Progress) -> Finding:
    progress("working")
    return run_job(job)


def run_project(
    overrides: dict[str, Any], only: Sequence[str], parallel: ParallelOptions, format: str
) -> int:
    """Run the checks that `pyproject.toml` lists, or `only` some, and return the worst exit status."""
    from verifair.batch.project import read_project

    try:
        folder, jobs = read_project(overrides, only)
    except VerifairError as error:
        if format not in flags.CI_FORMATS:
            raise
        # The next step of the workflow uploads the output, and would fail on an empty file.
        project = Job(CheckOptions(None, secret=()), "pyproject.toml")
        return _print_findings([finding_of_failure(project, error)], format)
    findings: list[Finding] = []
    timeouts = [job.options.timeout for job in jobs]
    with contextlib.chdir(folder):  # this is the command's own process
        with output.progress(sum(timeouts)) as progress, workers(parallel.jobs, parallel.scheduler) as pool:
            endings = pool.endings(run_job, [(job,) for job in jobs], timeouts)
            for job, ending in zip(jobs, endings, strict=True):
                findings.append(ending if isinstance(ending, Finding) else finding_of_failure(job, ending))
                progress(f"{len(findings)} of {len(jobs)} checks are done")
        return _print_findings(findings, format)


def _print_findings(findings: list[Finding], format: str) -> int:
    """Print the findings, and return the exit status of the worst."""
    from verifair.report.ci.junit import junit
    from verifair.report.ci.markdown import markdown
    from verifair.report.ci.sarif import sarif

    writers: dict[str, Any] = {
        "text": batch_page,
        "json": batch_json,
        "sarif": sarif,
        "junit": junit,
        "markdown": markdown,
    }
    output.show(writers[format](findings))
    if format in flags.CI_FORMATS:  # the document is for a machine, and the log is for a person
        output.show(batch_page(findings), sys.stderr)
    return output.STATUS[worst(finding.ending for finding in findings)]
