"""`verifair poisoning`, with `prove`, `check` and `simulate`."""

from typing import Any, get_args

import click

from verifair import unfinished
from verifair.cli import options, running
from verifair.options.settings import Generator, Level
from verifair.runtime.progress import Progress

_LABEL = click.option(
    "--label", metavar="COLUMN", help="The column in which true or 1 is favorable, or a condition on one."
)


@click.group()
def poisoning() -> None:
    """Can a few training rows raise the cost of recourse?"""


@poisoning.command(
    epilog=options.epilog("poisoning prove", statuses={0: "every claim is settled", 3: "some claims are not"})
)
@options.timed
def prove(timeout: float, format: str) -> int:
    """Prove or refute the published theorems."""
    return running.answer(_prove, unfinished.prove_poisoning, format, timeout=timeout)


def _prove(progress: Progress, timeout: float) -> running.Answer:
    from verifair.api import prove_poisoning

    progress("proving")
    result = prove_poisoning(timeout=timeout)
    return result, "proved" if result.is_settled else "unknown"


@poisoning.command(
    epilog=options.epilog(
        "poisoning check instance.json --plot instance.png",
        "poisoning check rows.csv --label approved --model svm --rows 0,3",
        "poisoning check diabetes --model 1nn",
        statuses={0: "every query's cost is proved to rise", 1: "some cost does not rise", 3: "unknown"},
    )
)
@click.argument("source")
@click.option("--model", type=click.Choice(["1nn", "svm"]), help="What to train on a data file.")
@click.option(
    "--norm",
    type=click.Choice(["l1", "l2", "linf"]),
    help="Of the cost, and of the neighbors. The default is l2.",
)
@click.option(
    "--ties",
    type=click.Choice(["favorable", "unfavorable"]),
    help="The outcome on the boundary. The default is favorable.",
)
@click.option("--C", "C", metavar="NUMBER", help="For an SVM with a soft margin.")
@click.option("--data", metavar="FILE", help="The training rows of a fitted model.")
@_LABEL
@click.option(
    "--rows",
    metavar="N,N",
    help="The rows that ask for recourse, from 0. The default is the first unfavorable one.",
)
@options.trust
@options.plot
@options.timed
def check(source: str, format: str, **given: Any) -> int:
    """Check one instance exactly, with a certificate.

    SOURCE is an instance in JSON, a data file, `diabetes`, or a fitted KNeighborsClassifier(1) or linear SVC.
    Without a poison of its own, it gets that of the theorem.
    """
    return running.answer(_check, unfinished.check_poisoning, format, source=source, **given)


def _check(progress: Progress, **given: Any) -> running.Answer:
    from verifair.poisoning.run import run_poisoning_check

    progress("solving")
    result = run_poisoning_check(**given)
    return result, result.verdict


@poisoning.command(
    epilog=options.epilog(
        "poisoning simulate --data diabetes --share 0.05 --share 0.1 --share 0.2 --plot sweep.png",
        "poisoning simulate --data rows.csv --label repaid --model model.skops --level group --secret sex",
        statuses={0: "done", 3: "the time ran out first"},
    )
)
@click.option("--data", metavar="FILE", required=True, help="The rows, or `diabetes` for scikit-learn's.")
@_LABEL
@click.option(
    "--model",
    metavar="NAME|FILE",
    default="svc",
    show_default=True,
    help="svc, forest, mlp, or a file with a classifier to train anew.",
)
@click.option(
    "--generator",
    type=click.Choice(get_args(Generator)),
    default="nearest",
    show_default=True,
    help="How counterfactuals are found, when the cost is measured.",
)
@click.option(
    "--level",
    type=click.Choice(get_args(Level)),
    default="global",
    show_default=True,
    help="Poison one person, one group or everybody.",
)
@click.option(
    "--share",
    metavar="SHARE",
    type=float,
    multiple=True,
    default=[0.1],
    show_default=True,
    help=(
        "How many people to target, as a share of the training rows. Each adds 6 poisoned rows."
        " Repeat it for a sweep."
    ),
)
@click.option("--secret", metavar="NAME", help="The column of the groups. It is no feature.")
@click.option(
    "--group",
    metavar="EXPR",
    help="Who is poisoned, as in 'sex == 2'. The default is the secret's first value.",
)
@options.trust
@options.plot
@options.parallel
@options.running
def simulate(format: str, **given: Any) -> int:
    """Poison your own data, and measure the cost of recourse.

    The model is trained anew on the poisoned rows. These are measurements, and not proofs.
    """
    return running.answer(_simulate, unfinished.simulate_poisoning, format, **given)


def _simulate(progress: Progress, **given: Any) -> running.Answer:
    from verifair.poisoning.run import run_simulation

    result = run_simulation(progress=progress, **given)
    return result, "unknown" if result.reason else None
