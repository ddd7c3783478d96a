"""`verifair explain`."""

from typing import Any

import click

from verifair.cli import flags, running
from verifair.options.commands import ExplainOptions
from verifair.runtime.progress import Progress

_EPILOG = flags.epilog(
    "explain model.skops --data rows.csv --secret race --explainer shap",
    "explain vendor.py:predict --black-box --data rows.csv --secret race --plot weights.png",
    "explain net.py:network --black-box --data rows.csv --secret race --explainer wachter",
    statuses={0: "not detected", 1: "detected", 3: "unknown"},
)


@click.command(epilog=_EPILOG)
@click.argument("target")
@flags.of(ExplainOptions)
@flags.formats()
def explain(format: str, **given: Any) -> int:
    """Are this model's explanations being gamed?

    Tests whether the model treats an explainer's queries differently from real rows, and shows what the
    explainer says once it is defended against that. Finding nothing proves nothing.

    TARGET is a model file, or with --black-box, file.py:name or package.module:name.
    """
    return running.answer(_explain, ExplainOptions(**given), format)


def _explain(options: ExplainOptions, progress: Progress) -> running.Answer:
    from verifair.explain.run import run_explain

    result = run_explain(options, progress)
    return result, {True: "violated", False: None, None: "unknown"}[result.detected]
