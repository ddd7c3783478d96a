"""`verifair explain`."""

from typing import Any

import click

from verifair.cli import options, output

_EPILOG = """\b
Examples:
  verifair explain model.skops --data rows.csv --secret race --explainer shap
  verifair explain vendor.py:predict --black-box --data rows.csv --secret race --plot weights.png
  verifair explain net.py:network --black-box --data rows.csv --secret race --explainer wachter

\b
Exit status:
  0 not detected   1 detected   2 bad input   3 unknown   4 a fault in verifair
"""


@click.command(epilog=_EPILOG)
@click.argument("target")
@click.option("--data", metavar="FILE", help="Real rows, as CSV, TSV, Excel or Parquet.")
@click.option("--secret", metavar="NAME", multiple=True, help="A protected column. Repeatable.")
@click.option(
    "--explainer",
    type=click.Choice(["lime", "shap", "wachter", "sparse", "prototype", "dice"]),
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
    "--group", metavar="EXPR", multiple=True, help="For counterfactuals, form groups from a numeric secret."
)
@click.option("--rows", metavar="N,N", help="The rows to explain, counted from 0. The default is a sample.")
@click.option("--plot", metavar="FILE", help="Draw the result, as PNG, SVG or PDF.")
@options.trust
@options.running
def explain(format: str, **given: Any) -> int:
    """Are this model's explanations being gamed?

    Tests whether the model treats an explainer's queries differently from real rows, and shows what the
    explainer says once it is defended. Finding nothing is no proof.

    TARGET is a model file, or with --black-box, file.py:name or package.module:name.
    """
    from verifair.explain.run import run_explain
    from verifair.results.explain import explain_page

    with output.progress(given["timeout"]) as progress:
        result = run_explain(progress=progress, **given)
    output.show(result.to_json() if format == "json" else explain_page(result))
    return output.STATUS[{True: "violated", False: None, None: "unknown"}[result.detected]]
