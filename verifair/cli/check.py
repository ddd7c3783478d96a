"""`verifair check`."""

from typing import Any

import click

from verifair.cli import options, output

_EPILOG = """\b
Examples:
  verifair check hire.py --secret gender
  verifair check loan.py:approve --secret sex --secret race --domain age=18..70
  verifair check model.skops --data rows.csv --secret sex
  verifair check score.py --secret age --never-worse 'age >= 62'

\b
Exit status:
  0 proved   1 violated   2 bad input   3 unknown   4 a fault in verifair
"""


@click.command(epilog=_EPILOG)
@click.argument("target")
@options.question
@click.option(
    "--never-worse",
    metavar="EXPR",
    help="Where changing only the secret makes this true, the outcome must not fall.",
)
@click.option(
    "--ignore-exceptions",
    is_flag=True,
    help="Compare only runs that return. Otherwise an exception's class is an outcome.",
)
@options.running
def check(target: str, format: str, **given: Any) -> int:
    """Can the secret change the outcome?

    Gives a proof that it cannot, or two people who differ only in the secret and are treated differently.

    TARGET is hire.py, hire.py:function or package.module:function. It is read, not imported. Domains come
    from the function's annotations and leading asserts.

    TARGET may also be a trained model: a skops, XGBoost or LightGBM file, or with --trust, a pickle.
    """
    from verifair.prove.check import run_check
    from verifair.results.check import check_page
    from verifair.targets.settings import read_settings

    settings = read_settings(**given)
    with output.progress(settings.timeout) as progress:
        result = run_check(target, settings, progress)
    output.show(result.to_json() if format == "json" else check_page(result))
    return output.STATUS[result.verdict]
