"""`verifair check`."""

from typing import Any

import click

from verifair import unfinished
from verifair.cli import options, running
from verifair.options.settings import read_settings
from verifair.runtime.errors import VerifairError
from verifair.runtime.progress import Progress

_EPILOG = options.epilog(
    "check hire.py --secret gender",
    "check loan.py:approve --secret sex --secret race --domain age=18..70",
    "check model.skops --data rows.csv --secret sex",
    "check score.py --secret age --never-worse 'age >= 62'",
    "check --jobs 2 --format sarif",
    statuses={0: "proved", 1: "violated", 3: "unknown"},
)


@click.command(epilog=_EPILOG)
@click.argument("target", required=False)
@options.question
@options.comparing
@options.parallel
@options.gating
def check(target: str | None, format: str, **given: Any) -> int:
    """Can the secret change the outcome?

    Gives a proof that it cannot, or two people who differ only in the secret and are treated differently.

    TARGET is hire.py, hire.py:function or package.module:function. It is read, not imported. Domains come
    from the function's annotations and leading asserts.

    TARGET may also be a trained model: a skops, XGBoost or LightGBM file, or with --trust, a pickle.

    With no TARGET, it runs the [[tool.verifair.checks]] of pyproject.toml.
    """
    if target is None:
        from verifair.cli.gate import run_project

        return run_project(_for_every_check(given), format)
    if format in options.CI_FORMATS:
        from verifair.cli.gate import Job, run_one

        return run_one(Job("check", target, read_settings(**given)), format)
    return running.answer(_check, unfinished.check, format, target=target, **given)


def _check(progress: Progress, target: str, **given: Any) -> running.Answer:
    from verifair.prove.check import run_check

    result = run_check(target, read_settings(**given), progress)
    return result, result.verdict


def _for_every_check(given: dict[str, Any]) -> dict[str, Any]:
    context = click.get_current_context()
    typed = {
        name: value
        for name, value in given.items()
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT
    }
    for name in sorted(typed.keys() - {"timeout", "seed", "trust", "show_rows", "jobs", "scheduler"}):
        raise VerifairError(
            "bad-option",
            f"--{name.replace('_', '-')} needs a TARGET",
            "as in `verifair check hire.py --secret gender`",
        )
    return typed
