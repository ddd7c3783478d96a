"""`verifair measure`."""

from typing import Any, get_args

import click

from verifair.cli import options, output
from verifair.targets.settings import Method, read_settings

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
@click.option(
    "--label",
    metavar="COLUMN",
    help="The true outcome in --data, or a condition on it. Adds equal opportunity and equalized odds.",
)
@click.option(
    "--decision", metavar="COLUMN", help="In place of a TARGET: decisions in --data that were already made."
)
@click.option(
    "--group", metavar="EXPR", multiple=True, help="Form groups from a numeric secret, as in 'age >= 40'."
)
@click.option(
    "--require",
    metavar="EXPR",
    multiple=True,
    help="Such as 'spread <= 0.01' or 'parity_ratio >= 0.8'. Repeatable.",
)
@click.option(
    "--precision",
    metavar="P",
    default=0.001,
    show_default=True,
    help="The half-width to aim for, where a figure is not exact.",
)
@click.option(
    "--confidence", metavar="C", default=0.99, show_default=True, help="That all intervals hold together."
)
@click.option(
    "--method", type=click.Choice(get_args(Method)), default="auto", show_default=True, help="How to count."
)
@options.running
def measure(target: str | None, format: str, **given: Any) -> int:
    """For how many people does the secret matter?

    Gives each group's rate of the favorable outcome, demographic parity, and the fairness spread: the share
    of people whose outcome the secret alone changes. Each figure is exact, or comes with an interval.

    TARGET is as for `check`, or a FairSquare .fr file. The outcome must be true or false.
    """
    from verifair.fairness.measure import run_measure
    from verifair.results.measure import measure_page

    settings = read_settings(**given)
    with output.progress(settings.timeout) as progress:
        result = run_measure(target, settings, progress)
    output.show(result.to_json() if format == "json" else measure_page(result))
    return output.STATUS[result.verdict]
