"""`verifair measure`."""

from typing import Any

import click

from verifair import unfinished
from verifair.cli import options, running
from verifair.options.settings import read_settings
from verifair.runtime.progress import Progress

_EPILOG = options.epilog(
    "measure loan.py --secret gender",
    "measure loan.py --secret gender --require 'parity_ratio >= 0.8'",
    "measure loan.py --secret gender --population city.py:resident",
    "measure model.skops --data rows.csv --secret sex --label repaid",
    "measure --data hires.xlsx --decision hired --secret sex",
    statuses={0: "every requirement holds, or there is none", 1: "a requirement fails", 3: "unknown"},
)


@click.command(epilog=_EPILOG)
@click.argument("target", required=False)
@options.question
@options.measuring
@options.gating
def measure(target: str | None, format: str, **given: Any) -> int:
    """For how many people does the secret matter?

    Gives each group's rate of the favorable outcome, demographic parity, and the fairness spread: the share
    of people whose outcome the secret alone changes. Each figure is exact, or comes with an interval.

    TARGET is as for `check`, or a FairSquare .fr file. The outcome must be true or false.
    """
    if format in options.CI_FORMATS:
        from verifair.cli.gate import Job, run_one

        return run_one(Job("measure", target, read_settings(**given)), format)
    return running.answer(_measure, unfinished.measure, format, target=target, **given)


def _measure(progress: Progress, target: str | None, **given: Any) -> running.Answer:
    from verifair.fairness.measure import run_measure

    result = run_measure(target, read_settings(**given), progress)
    return result, result.verdict
