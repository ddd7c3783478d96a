"""`verifair audit`."""

from typing import Any

import click

from verifair import unfinished
from verifair.cli import options, running
from verifair.runtime.progress import Progress

_EPILOG = options.epilog(
    "audit loan.py --secret gender --out audit",
    "audit model.skops --data rows.csv --secret sex --secret race --score result.probability",
    "audit model.skops --data rows.csv --secret sex --recourse --immutable age",
    "audit --data hires.xlsx --decision hired --secret sex --secret race",
    statuses={
        0: "every check is proved and every requirement holds",
        1: "a check is violated or a requirement fails",
        3: "unknown",
    },
)


@click.command(epilog=_EPILOG)
@click.argument("target", required=False)
@click.option(
    "--out", metavar="DIR", default="audit", show_default=True, help="The folder for the two files."
)
@options.question
@options.comparing
@options.measuring
@click.option(
    "--score",
    metavar="EXPR",
    help="Add the rates at which this is above its median, as in result.probability.",
)
@click.option(
    "--force", is_flag=True, help="Replace files in --out that are no earlier audit of this target."
)
@click.option(
    "--recourse", is_flag=True, help="Add the cost of recourse by group. The next five options shape it."
)
@options.changing
@options.parallel
@options.running
def audit(target: str | None, out: str, format: str, **given: Any) -> int:
    """Write a report, and evidence that others can check.

    It checks each secret and measures the groups' rates. report.html is for people to read and print, and
    evidence.json is for `verifair verify`. TARGET is whatever `check` or `measure` takes.
    """
    return running.answer(_audit, unfinished.audit, format, target=target, out=out, **given)


def _audit(progress: Progress, target: str | None, out: str, **given: Any) -> running.Answer:
    from verifair.evidence.run import run_audit

    result = run_audit(target, given, out, progress)
    return result, result.verdict
