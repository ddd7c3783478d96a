"""`verifair recourse`."""

from typing import Any

import click

from verifair.cli import flags, running
from verifair.options.commands import RecourseOptions
from verifair.runtime.progress import Progress

_EPILOG = flags.epilog(
    "recourse loan.py --data rows.csv --immutable age",
    "recourse model.skops --data rows.csv --rows 0,3 --constraint 'new.age >= age' --count 3",
    "recourse model.skops --data rows.csv --secret sex",
    statuses={0: "every row is settled", 3: "some rows are not"},
)


@click.command(epilog=_EPILOG)
@click.argument("target")
@flags.of(RecourseOptions)
@flags.formats()
def recourse(format: str, **given: Any) -> int:
    """What must a rejected person change?

    Gives the cheapest change that wins the favorable outcome, with a proof that none is cheaper, or a proof
    that there is none. TARGET is whatever `check` takes. True or 1 is favorable.
    """
    return running.answer(_recourse, RecourseOptions(**given), format)


def _recourse(options: RecourseOptions, progress: Progress) -> running.Answer:
    from verifair.recourse.run import run_recourse

    result = run_recourse(options, progress)
    return result, "proved" if result.is_settled else "unknown"
