"""`verifair audit`."""

from typing import Any

import click

from verifair.cli import flags, running
from verifair.options.commands import AuditOptions
from verifair.runtime.progress import Progress

_EPILOG = flags.epilog(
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
@flags.of(AuditOptions)
@flags.formats()
def audit(format: str, **given: Any) -> int:
    """Write a report, and evidence that others can check.

    It checks each secret and measures the groups' rates. report.html is for people to read and print, and
    evidence.json is for `verifair verify`. TARGET is whatever `check` or `measure` takes.
    """
    return running.answer(_audit, AuditOptions(**given), format)


def _audit(options: AuditOptions, progress: Progress) -> running.Answer:
    from verifair.evidence.run import run_audit

    result = run_audit(options, progress)
    return result, result.verdict
