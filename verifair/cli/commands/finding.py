"""The commands that find unfairness: `check`, `measure` and `proxies`."""

from typing import Any

import click

from verifair.cli import checking, flags
from verifair.cli.commands.declaring import analysis_command, answer, overrides_of_project
from verifair.cli.running import Answer
from verifair.options import commands
from verifair.options.concerns import ParallelOptions
from verifair.options.proxies import ProxiesOptions
from verifair.runtime.errors import VerifairError
from verifair.runtime.progress import Progress

task = click.Group("Find unfairness")


@task.command(
    params=[
        click.Argument(["target"], required=False),
        *flags.of(commands.CheckOptions, ParallelOptions),
        click.Option(
            ["--only"],
            metavar="NAME",
            multiple=True,
            help="With no TARGET: run only the check of pyproject.toml that has this name. Repeatable.",
        ),
        flags.formats(*flags.CI_FORMATS),
    ],
    epilog=flags.epilog(
        "check hire.py --secret gender",
        "check loan.py:approve --secret sex --secret race --domain age=18..70",
        "check model.skops --data rows.csv --secret sex",
        "check score.py --secret age --never-worse 'age >= 62'",
        "check --jobs 2 --format sarif",
        "check --only 'four fifths'",
        statuses={0: "proved", 1: "violated", 3: "unknown"},
    ),
)
def check(format: str, only: tuple[str, ...], **given: Any) -> int:
    """Can the secret change the outcome?

    Gives a proof that it cannot, or two people who differ only in the secret and are treated differently.

    TARGET is hire.py, hire.py:function or package.module:function. It is read, not imported. Domains come
    from the function's annotations and leading asserts.

    TARGET may also be a trained model, in its library's own file or, with --trust, in a pickle.

    With no TARGET, it runs the [[tool.verifair.checks]] of pyproject.toml.
    """
    # Only a project has several checks to run side by side.
    parallel = ParallelOptions(**{name: given.pop(name) for name in ParallelOptions.declared})
    if given["target"] is None:
        from verifair.cli.ci import run_project

        return run_project(overrides_of_project(given, "check hire.py"), only, parallel, format)
    if only:
        raise VerifairError(
            "bad-option", "--only picks among the checks of pyproject.toml", "leave out TARGET"
        )
    return answer(checking.analysis, commands.CheckOptions(**given, jobs=parallel.jobs), format)


@analysis_command(
    task,
    "measure",
    commands.MeasureOptions,
    "measure loan.py --secret gender",
    "measure loan.py --secret gender --require 'parity_ratio >= 0.8'",
    "measure loan.py --secret gender --population city.py:resident",
    "measure model.skops --data rows.csv --secret sex --label repaid",
    "measure --data hires.xlsx --decision hired --secret sex",
    "measure model.skops --data rows.csv --secret race --reference race=White",
    statuses={0: "every requirement holds, or there is none", 1: "a requirement fails", 3: "unknown"},
    formats=flags.CI_FORMATS,
)
def _measure(options: commands.MeasureOptions, progress: Progress) -> Answer:
    """For how many people does the secret matter?

    Gives each group's rate of the favorable outcome, demographic parity, and the fairness spread: the share
    of people whose outcome the secret alone changes. Each figure is exact, or comes with an interval.

    TARGET is as for `check`, or a FairSquare .fr file. The outcome must be true or false. For an amount,
    such as a price, --score gives each group's mean.
    """
    from verifair.fairness.measure import run_measure

    result = run_measure(options, progress)
    return result, result.verdict


@analysis_command(
    task,
    "proxies",
    ProxiesOptions,
    "proxies loan.py --data rows.csv --secret race --reference race=White",
    "proxies model.json --data rows.csv --secret sex --score result.probability",
    statuses={0: "done", 3: "some figures are missing, as when the time runs out"},
)
def _proxies(options: ProxiesOptions, progress: Progress) -> Answer:
    """What stands in for the secret?

    Compares each group with a reference group. Gives how well each input tells the two apart, that input's
    part of the gap in their outcomes, and the expressions or splits that both track the group and sway the
    decision.

    TARGET is as for `measure`, and need not read the secret.
    """
    from verifair.proxies.run import run_proxies

    result = run_proxies(options, progress)
    return result, "unknown" if result.reason else None
