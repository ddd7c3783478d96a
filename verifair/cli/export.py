"""`verifair export`."""

import functools
from typing import Any

import click

from verifair.cli import options, output, running
from verifair.options.settings import read_settings
from verifair.runtime.progress import Progress

_EPILOG = options.epilog(
    "export model.skops --data rows.csv > model.py",
    "export model.json --name approve > approve.py",
    statuses={0: "done"},
)


@click.command(epilog=_EPILOG)
@click.argument("model")
@click.option("--name", metavar="FUNCTION", default="predict", show_default=True, help="The function's name.")
@options.model_inputs
def export(model: str, name: str, **given: Any) -> int:
    """Write a trained model as a Python function.

    The function takes the model's columns as annotated parameters, and returns what `predict` does.
    `verifair check` accepts it. MODEL is a skops, XGBoost or LightGBM file, or with --trust, a pickle.
    """
    output.show(running.call(functools.partial(_source, model, name, given), timeout=None))
    return 0


def _source(model: str, name: str, given: dict[str, Any], progress: Progress) -> str:
    from verifair.targets.export import exported

    progress("reading the model")
    return exported(model, name, read_settings(secret=(), **given)).removesuffix("\n")
