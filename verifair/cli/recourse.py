"""`verifair recourse`."""

from typing import Any

import click

from verifair import unfinished
from verifair.cli import options, running
from verifair.options.settings import read_settings
from verifair.runtime.progress import Progress

_EPILOG = options.epilog(
    "recourse loan.py --data rows.csv --immutable age",
    "recourse model.skops --data rows.csv --rows 0,3 --constraint 'new.age >= age' --count 3",
    "recourse model.skops --data rows.csv --secret sex",
    statuses={0: "every row is settled", 3: "some rows are not"},
)


@click.command(epilog=_EPILOG)
@click.argument("target")
@options.needed_data
@options.table
@options.domain
@options.trust
@options.changing
@click.option(
    "--count",
    metavar="N",
    default=1,
    show_default=True,
    help="Give up to this many answers, which change different inputs.",
)
@click.option(
    "--secret",
    metavar="NAME",
    multiple=True,
    help="A protected input. It cannot change, and the costs are also given by its groups. Repeatable.",
)
@options.group
@options.reading
@options.parallel
@options.running
def recourse(target: str, format: str, **given: Any) -> int:
    """What must a rejected person change?

    Gives the cheapest change that wins the favorable outcome, with a proof that none is cheaper, or a proof
    that there is none. TARGET is whatever `check` takes. True or 1 is favorable.
    """
    return running.answer(_recourse, unfinished.recourse, format, target=target, **given)


def _recourse(progress: Progress, target: str, **given: Any) -> running.Answer:
    from verifair.recourse.run import run_recourse

    result = run_recourse(target, read_settings(**given), progress)
    return result, "proved" if result.is_settled else "unknown"
