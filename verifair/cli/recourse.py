"""`verifair recourse`."""

from typing import Any

import click

from verifair.cli import options, output

_EPILOG = """\b
Examples:
  verifair recourse loan.py --data rows.csv --immutable age
  verifair recourse model.skops --data rows.csv --rows 0,3 --constraint 'new.age >= age' --count 3
  verifair recourse model.skops --data rows.csv --secret sex

\b
Exit status:
  0 every row is settled   2 bad input   3 some are not   4 a fault in verifair
"""


@click.command(epilog=_EPILOG)
@click.argument("target")
@options.model_inputs
@options.changing
@click.option(
    "--count", metavar="N", default=1, help="Give up to this many answers, which change different inputs."
)
@click.option(
    "--secret",
    metavar="NAME",
    multiple=True,
    help="It cannot change, and the costs are also given by its groups. Repeatable.",
)
@click.option(
    "--group", metavar="EXPR", multiple=True, help="Form groups from a numeric secret, as in 'age >= 40'."
)
@options.reading
@options.parallel
@options.running
def recourse(target: str, format: str, **given: Any) -> int:
    """What must a rejected person change?

    Gives the cheapest change that wins the favorable outcome, with a proof that none is cheaper, or a proof
    that there is none. TARGET is whatever `check` takes. True or 1 is favorable.
    """
    from verifair.recourse.run import run_recourse
    from verifair.results.recourse import recourse_page
    from verifair.targets.settings import read_settings

    settings = read_settings(**given)
    with output.progress(settings.timeout) as progress:
        result = run_recourse(target, settings, progress)
    output.show(result.to_json() if format == "json" else recourse_page(result))
    return output.STATUS["proved" if result.is_settled else "unknown"]
