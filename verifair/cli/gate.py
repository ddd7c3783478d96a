"""Runs checks for a CI system: several at once, or in one of its formats."""

import contextlib
import sys
from typing import Any

from verifair.batch.run import Job, run_job
from verifair.cli import options, output
from verifair.jobs import workers
from verifair.results.batch import Finding, batch_json, batch_page
from verifair.results.verdicts import worst

__all__ = ["Job", "run_one", "run_project"]


def run_one(job: Job, format: str) -> int:
    with output.progress(job.settings.timeout) as progress:
        progress("working")
        finding = run_job(job)
    return _finish([finding], format)


def run_project(overrides: dict[str, Any], format: str) -> int:
    from verifair.batch.project import read_project

    folder, jobs = read_project(overrides)
    settings, findings = jobs[0].settings, []
    with contextlib.chdir(folder):
        with (
            output.progress(sum(job.settings.timeout for job in jobs)) as progress,
            workers(settings.jobs, settings.scheduler) as pool,
        ):
            for finding in pool.run(run_job, [(job,) for job in jobs]):
                findings.append(finding)
                progress(f"{len(findings)} of {len(jobs)} checks are done")
        return _finish(findings, format)


def _finish(findings: list[Finding], format: str) -> int:
    from verifair.report.junit import junit
    from verifair.report.sarif import sarif

    writers: dict[str, Any] = {"text": batch_page, "json": batch_json, "sarif": sarif, "junit": junit}
    output.show(writers[format](findings))
    if format in options.CI_FORMATS:  # the document is for a machine, and the log is for a person
        output.show(batch_page(findings), sys.stderr)
    return output.STATUS[worst(finding.ending for finding in findings)]
