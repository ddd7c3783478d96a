"""`verifair measure`."""

from typing import Any

import click

from verifair.cli import flags, running
from verifair.options.commands import MeasureOptions
from verifair.runtime.progress import Progress

_EPILOG = flags.epilog(
    "measure loan.py --secret gender",
    "measure loan.py --secret gender --require 'parity_ratio >= 0.8'",
    "measure loan.py --secret gender --population city.py:resident",
    "measure model.skops --data rows.csv --secret sex --label repaid",
    "measure --data hires.xlsx --decision hired --secret sex",
    statuses={0: "every requirement holds, or there is none", 1: "a requirement fails", 3: "unknown"},
)


@click.command(epilog=_EPILOG)
@click.argument("target", required=False)
@flags.of(MeasureOptions)
@flags.formats(*flags.CI_FORMATS)
def measure(format: str, **given: Any) -> int:
    """For how many people does the secret matter?

    Gives each group's rate of the favorable outcome, demographic parity, and the fairness spread: the share
    of people whose outcome the secret alone changes. Each figure is exact, or comes with an interval.

    TARGET is as for `check`, or a FairSquare .fr file. The outcome must be true or false.
    """
    options = MeasureOptions(**given)
    if format in flags.CI_FORMATS:
        from verifair.cli.gate import run_one

        return run_one(options, format)
    return running.answer(_measure, options, format)


def _measure(options: MeasureOptions, progress: Progress) -> running.Answer:
    from verifair.fairness.measure import run_measure

    result = run_measure(options, progress)
    return result, result.verdict
