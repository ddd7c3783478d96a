"""`verifair export`."""

import functools
from typing import Any

import click

from verifair.cli import flags, output, running
from verifair.options.commands import ExportOptions
from verifair.runtime.progress import Progress

_EPILOG = flags.epilog(
    "export model.skops --data rows.csv > model.py",
    "export model.json --name approve > approve.py",
    statuses={0: "done"},
)


@click.command(epilog=_EPILOG)
@click.argument("model")
@flags.of(ExportOptions)
def export(**given: Any) -> int:
    """Write a trained model as a Python function.

    The function takes the model's columns as annotated parameters, and returns what `predict` does.
    `verifair check` accepts it. MODEL is a skops, XGBoost or LightGBM file, or with --trust, a pickle.
    """
    output.show(running.call(functools.partial(_source, ExportOptions(**given)), timeout=None))
    return 0


def _source(options: ExportOptions, progress: Progress) -> str:
    from verifair.targets.export import export_source

    progress("reading the model")
    return export_source(options).removesuffix("\n")
