"""The commands that change a rule or a model: `compare`, `repair` and `export`."""

import functools
from typing import Any

import click

from verifair.cli import flags, output, running
from verifair.cli.commands.declaring import analysis_command
from verifair.cli.running import Answer
from verifair.options import commands
from verifair.options.compare import CompareOptions
from verifair.options.repair import RepairOptions
from verifair.runtime.progress import Progress

task = click.Group("Change a rule or a model")


@analysis_command(
    task,
    "compare",
    CompareOptions,
    "compare old.py new.py --secret sex",
    "compare loan.py --since main --nobody-loses",
    "compare rule.py model.json --data rows.csv --require 'lost <= 0.01'",
    statuses={0: "proved, or every requirement holds", 1: "violated, or a requirement fails", 3: "unknown"},
    formats=flags.CI_FORMATS,
)
def _compare(options: CompareOptions, progress: Progress) -> Answer:
    """Whose outcome does a change affect?

    Gives a proof that everybody gets the same outcome from both targets, or one person who does not. It also
    counts who gains and who loses, and describes them.

    OLD and NEW are any two targets that `check` takes. Their inputs are matched by name.
    """
    from verifair.compare.run import run_compare

    result = run_compare(options, progress)
    return result, result.verdict


@analysis_command(
    task,
    "repair",
    RepairOptions,
    "repair loan.py --secret gender --out fixed.py",
    "repair loan.py --secret gender --nobody-loses --out fixed.py",
    "repair model.json --data rows.csv --secret age --never-worse 'age >= 62' --out fixed.json",
    "repair model.json --data rows.csv --secret sex --label repaid --require 'parity_ratio >= 0.8'"
    " --out fairer.json",
    statuses={0: "the new file passes, and was written", 3: "unknown; nothing was written"},
)
def _repair(options: RepairOptions, progress: Progress) -> Answer:
    """What is the smallest fix?

    Writes a new file that passes `check` with the same options, and changes as few people's outcomes as can
    be found. It says who gains and who loses. The target is left alone, and nothing is written without a
    proof.

    For a model with --require and --label, it searches for a less discriminatory alternative instead: the
    most accurate model that meets the requirement without the secret.

    TARGET is a Python function, whose source is edited, or a trained model in a file.
    """
    from verifair.repair.run import run_repair

    result = run_repair(options, progress)
    return result, result.verdict


@task.command(
    params=[*flags.arguments(commands.ExportOptions), *flags.of(commands.ExportOptions)],
    epilog=flags.epilog(
        "export model.skops --data rows.csv > model.py",
        "export model.json --name approve > approve.py",
        statuses={0: "done"},
    ),
)
def export(**given: Any) -> int:
    """Write a trained model as a Python function.

    The function takes the model's columns as annotated parameters, and returns what `predict` does.
    `verifair check` accepts it. MODEL is a file in its library's own format or, with --trust, a pickle.
    """
    output.show(running.call(functools.partial(_source, commands.ExportOptions(**given)), timeout=None))
    return 0


def _source(options: commands.ExportOptions, progress: Progress) -> str:
    from verifair.targets.export import export_source

    progress("reading the model")
    return export_source(options).removesuffix("\n")
