"""`verifair check`."""

from typing import Annotated

import typer

from verifair.cli import options, output

EPILOG = """\b
Examples:
  verifair check hire.py --secret gender
  verifair check loan.py:approve --secret sex --secret race --domain income=0..250000
  verifair check score.py --secret age --never-worse 'age >= 62'

\b
Exit status:
  0 proved   1 violated   2 bad input   3 unknown   4 a fault in verifair
"""


def check(
    target: options.Target,
    secret: options.Secret = None,
    domain: options.Domain = None,
    outcome: options.Outcome = None,
    assume: options.Assume = None,
    given: options.Given = None,
    never_worse: Annotated[
        str | None,
        typer.Option(
            metavar="EXPR",
            help="Where changing only the secret makes this true, the outcome must not fall.",
        ),
    ] = None,
    ignore_exceptions: Annotated[
        bool,
        typer.Option(
            "--ignore-exceptions",
            help="Compare only runs that return. Otherwise an exception's class is an outcome.",
        ),
    ] = False,
    timeout: options.Timeout = 60,
    seed: options.Seed = 0,
    format: options.FormatOption = options.Format.TEXT,
) -> int:
    """Can the secret change the outcome?

    Gives a proof that it cannot, or two people who differ only in the secret and are treated differently.
    Domains come from the function's annotations and leading asserts.
    """
    from verifair.prove.check import run_check
    from verifair.results.check import check_page
    from verifair.targets.settings import read_settings

    settings = read_settings(
        secret or [],
        domain or [],
        assume or [],
        outcome=outcome,
        given=given,
        never_worse=never_worse,
        ignore_exceptions=ignore_exceptions,
        timeout=timeout,
        seed=seed,
    )
    with output.progress(timeout) as progress:
        result = run_check(target, settings, progress)
    output.show(result.to_json() if format is options.Format.JSON else check_page(result))
    return output.STATUS[result.verdict]
