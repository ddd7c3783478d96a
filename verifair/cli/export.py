"""`verifair export`."""

from typing import Any

import click

from verifair.cli import options, output
from verifair.targets.settings import read_settings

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
    from verifair.targets.export import exported

    output.show(exported(model, name, read_settings(secret=(), **given)).removesuffix("\n"))
    return 0
