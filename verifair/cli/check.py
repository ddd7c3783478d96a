"""`verifair check`."""

from typing import Any

import click

from verifair.cli import flags, running
from verifair.options.commands import CheckOptions
from verifair.options.concerns import ParallelOptions
from verifair.options.kinds import flag_of
from verifair.runtime.errors import VerifairError
from verifair.runtime.progress import Progress

_EPILOG = flags.epilog(
    "check hire.py --secret gender",
    "check loan.py:approve --secret sex --secret race --domain age=18..70",
    "check model.skops --data rows.csv --secret sex",
    "check score.py --secret age --never-worse 'age >= 62'",
    "check --jobs 2 --format sarif",
    statuses={0: "proved", 1: "violated", 3: "unknown"},
)


@click.command(epilog=_EPILOG)
@click.argument("target", required=False)
@flags.of(CheckOptions, ParallelOptions)
@flags.formats(*flags.CI_FORMATS)
def check(format: str, **given: Any) -> int:
    """Can the secret change the outcome?

    Gives a proof that it cannot, or two people who differ only in the secret and are treated differently.

    TARGET is hire.py, hire.py:function or package.module:function. It is read, not imported. Domains come
    from the function's annotations and leading asserts.

    TARGET may also be a trained model: a skops, XGBoost or LightGBM file, or with --trust, a pickle.

    With no TARGET, it runs the [[tool.verifair.checks]] of pyproject.toml.
    """
    # Only a project has several checks to run side by side.
    parallel = ParallelOptions(**{name: given.pop(name) for name in ParallelOptions.declared})
    if given["target"] is None:
        from verifair.cli.gate import run_project

        return run_project(_overrides(given), parallel, format)
    options = CheckOptions(**given)
    if format in flags.CI_FORMATS:
        from verifair.cli.gate import run_one

        return run_one(options, format)
    return running.answer(_check, options, format)


def _check(options: CheckOptions, progress: Progress) -> running.Answer:
    from verifair.prove.check import run_check

    result = run_check(options, progress)
    return result, result.verdict


def _overrides(given: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were typed, which then apply to every check of the project."""
    context = click.get_current_context()
    typed = {
        name: value
        for name, value in given.items()
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT
    }
    for name in sorted(typed.keys() - {"timeout", "seed", "trust", "show_rows"}):
        raise VerifairError(
            "bad-option",
            f"{flag_of(name)} needs a TARGET",
            "as in `verifair check hire.py --secret gender`",
        )
    return typed
