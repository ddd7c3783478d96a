"""`verifair explain`."""

from typing import Any, get_args

import click

from verifair import unfinished
from verifair.cli import options, running
from verifair.options.settings import Explainer
from verifair.runtime.progress import Progress

_EPILOG = options.epilog(
    "explain model.skops --data rows.csv --secret race --explainer shap",
    "explain vendor.py:predict --black-box --data rows.csv --secret race --plot weights.png",
    "explain net.py:network --black-box --data rows.csv --secret race --explainer wachter",
    statuses={0: "not detected", 1: "detected", 3: "unknown"},
)


@click.command(epilog=_EPILOG)
@click.argument("target")
@options.needed_data
@click.option("--secret", metavar="NAME", multiple=True, help="A protected column. Repeatable.  [required]")
@click.option(
    "--explainer",
    type=click.Choice(get_args(Explainer)),
    default="lime",
    show_default=True,
    help="The last four search for counterfactuals, and need a network or a linear model.",
)
@click.option(
    "--black-box", is_flag=True, help="Import TARGET, which runs its code, and call it on data frames."
)
@click.option(
    "--ignore", metavar="NAME", multiple=True, help="A column that a black box does not take. Repeatable."
)
@click.option(
    "--outcome", metavar="EXPR", help="What is favorable, as in 'result == 0' or 'result.probability > 0.3'."
)
@click.option(
    "--group",
    metavar="EXPR",
    multiple=True,
    help="For counterfactuals, form groups from a numeric secret. Repeatable.",
)
@click.option("--rows", metavar="N,N", help="The rows to explain, counted from 0. The default is a sample.")
@options.plot
@options.trust
@options.running
def explain(format: str, **given: Any) -> int:
    """Are this model's explanations being gamed?

    Tests whether the model treats an explainer's queries differently from real rows, and shows what the
    explainer says once it is defended. Finding nothing is no proof.

    TARGET is a model file, or with --black-box, file.py:name or package.module:name.
    """
    return running.answer(_explain, unfinished.explain, format, **given)


def _explain(progress: Progress, **given: Any) -> running.Answer:
    from verifair.explain.run import run_explain

    result = run_explain(progress=progress, **given)
    return result, {True: "violated", False: None, None: "unknown"}[result.detected]
