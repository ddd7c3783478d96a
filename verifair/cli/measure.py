"""`verifair measure`."""

from typing import Any

import click

from verifair.cli import options, output
from verifair.targets.settings import read_settings

_EPILOG = """\b
Examples:
  verifair measure loan.py --secret gender
  verifair measure loan.py --secret gender --require 'parity_ratio >= 0.8'
  verifair measure loan.py --secret gender --population city.py:resident
  verifair measure model.skops --data rows.csv --secret sex --label repaid
  verifair measure --data hires.xlsx --decision hired --secret sex

\b
Exit status:
  0 all requirements hold   1 one fails   2 bad input   3 unknown   4 a fault
"""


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
    from verifair.fairness.measure import run_measure
    from verifair.results.measure import measure_page

    settings = read_settings(**given)
    if format in ("sarif", "junit"):
        from verifair.cli.gate import Job, run_one

        return run_one(Job("measure", target, settings), format)
    with output.progress(settings.timeout) as progress:
        result = run_measure(target, settings, progress)
    output.show(result.to_json() if format == "json" else measure_page(result))
    return output.STATUS[result.verdict]
