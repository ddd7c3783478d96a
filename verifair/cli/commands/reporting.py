"""The commands that report to others: `audit` and `verify`."""

import contextlib
import dataclasses
import functools
import os
from pathlib import Path
from typing import Any

import click

from verifair.cli import flags
from verifair.cli.commands.declaring import analysis_command, answer, overrides_of_project
from verifair.cli.running import Answer
from verifair.options import commands
from verifair.options.concerns import ParallelOptions
from verifair.runtime.progress import Progress

task = click.Group("Report to others")


@task.command(
    params=[*flags.arguments(commands.AuditOptions), *flags.of(commands.AuditOptions), flags.formats()],
    epilog=flags.epilog(
        "audit loan.py --secret gender --out audit",
        "audit model.skops --data rows.csv --secret sex --secret race --score result.probability",
        "audit model.skops --data rows.csv --secret sex --recourse --immutable age",
        "audit --data hires.xlsx --decision hired --secret sex --secret race",
        statuses={
            0: "every check is proved and every requirement holds",
            1: "a check is violated or a requirement fails",
            3: "unknown",
        },
    ),
)
def audit(format: str, **given: Any) -> int:
    """Write a report, and evidence that others can check.

    It checks each secret and measures the groups' rates. report.html is for people to read and print, and
    evidence.json is for `verifair verify`. TARGET is whatever `check` or `measure` takes.

    With no TARGET and no --data, it runs the [tool.verifair.audit] of pyproject.toml.
    """
    if given["target"] is not None or given["data"] is not None:
        return answer(_audit, commands.AuditOptions(**given), format)
    from verifair.batch.project import read_audit

    overrides = overrides_of_project(given, "audit loan.py", "out", "force", *ParallelOptions.declared)
    if "out" in overrides:  # what is typed starts from here, and not from the project's folder
        overrides["out"] = os.path.abspath(overrides["out"])
    folder, options = read_audit(overrides)
    return answer(functools.partial(_audit, project=folder), options, format)


def _audit(options: commands.AuditOptions, progress: Progress, project: Path | None = None) -> Answer:
    """Run an audit. That of a project runs in its folder, and names its files from the caller's."""
    from verifair.evidence.audit.run import run_audit

    with contextlib.chdir(project) if project else contextlib.nullcontext():  # in the command's own worker
        result = run_audit(options, progress)
    if project:
        report, evidence = (os.path.relpath(project / path) for path in (result.report, result.evidence))
        result = dataclasses.replace(result, report=report, evidence=evidence)
    return result, result.verdict


@analysis_command(
    task,
    "verify",
    commands.VerifyOptions,
    "verify audit",
    "verify audit/evidence.json --certificates-only",
    "verify evidence.json --root ../project",
    statuses={0: "reproduced", 1: "not reproduced", 3: "unknown"},
)
def _verify(options: commands.VerifyOptions, progress: Progress) -> Answer:
    """Does evidence or a certificate hold?

    FILE is the folder of `verifair audit` or its evidence.json, or the JSON of `poisoning check` or `prove`.
    The exit status says whether it is reproduced, so evidence of a violation also gives 0.
    """
    from verifair.evidence.verify.run import verify_file

    progress("deriving the claims again")
    result = verify_file(options)
    return result, result.verdict
