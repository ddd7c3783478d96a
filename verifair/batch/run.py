"""Runs one check of a batch to a finding, so that an error in it does not stop the others."""

import json
import time
from typing import Literal, NamedTuple

from verifair.errors import Span, VerifairError, fault
from verifair.files import file_in
from verifair.results.base import page_of
from verifair.results.batch import Finding
from verifair.results.encoding import error_report
from verifair.results.page import error_page
from verifair.results.verdicts import Ending
from verifair.targets.settings import Settings


class Job(NamedTuple):
    command: Literal["check", "measure"]
    target: str | None
    settings: Settings
    name: str | None = None
    place: Span | None = None  # where it was asked for


def run_job(job: Job) -> Finding:
    start, settings = time.monotonic(), job.settings
    name = job.name or ": ".join(
        filter(
            None, [job.target or settings.decision, ", ".join(settings.secrets), ", ".join(settings.require)]
        )
    )
    place, flow = _file_of(job) or job.place, tuple[Span, ...]()
    try:
        if job.command == "check":
            from verifair.prove.check import run_check

            checked = run_check(job.target, settings)
            page, report = page_of(checked), json.loads(checked.to_json())
            if checked.witness:
                place, flow = next(iter(checked.witness.highlights), place), checked.witness.flow
        else:
            from verifair.fairness.measure import run_measure

            measured = run_measure(job.target, settings)
            page, report = page_of(measured), json.loads(measured.to_json())
        ending: Ending = report["verdict"] or "measured"
    except Exception as raised:
        error = raised if isinstance(raised, VerifairError) else fault(raised)
        ending, place = "error" if error is raised else "fault", error.span or job.place or place
        page, report = error_page(error), error_report(job.command, error)
    unmet = [f"{each['text']}: {each['verdict']}" for each in report.get("requirements", ())]
    summary = "; ".join(filter(None, [str(page).partition("\n")[0], *unmet, report.get("reason")]))
    return Finding(name, ending, summary, page, report, time.monotonic() - start, place, flow)


def _file_of(job: Job) -> Span | None:
    found = file_in(job.target) or file_in(job.settings.data)
    return found and Span(found[0], 1, 0, 0, "")
