"""`verifair poisoning`, with `prove`, `check` and `simulate`."""

from typing import Any

import click

from verifair.cli import flags, running
from verifair.options.commands import PoisoningOptions, SimulationOptions, TheoremsOptions
from verifair.runtime.progress import Progress


@click.group()
def poisoning() -> None:
    """Can a few training rows raise the cost of recourse?"""


@poisoning.command(
    epilog=flags.epilog("poisoning prove", statuses={0: "every claim is settled", 3: "some claims are not"})
)
@flags.of(TheoremsOptions)
@flags.formats()
def prove(format: str, **given: Any) -> int:
    """Prove or refute the published theorems."""
    return running.answer(_prove, TheoremsOptions(**given), format)


def _prove(options: TheoremsOptions, progress: Progress) -> running.Answer:
    from verifair.poisoning.proofs.theorems import prove_all

    progress("proving")
    result = prove_all(options.timeout)
    return result, "proved" if result.is_settled else "unknown"


@poisoning.command(
    epilog=flags.epilog(
        "poisoning check instance.json --plot instance.png",
        "poisoning check rows.csv --label approved --model svm --rows 0,3",
        "poisoning check diabetes --model 1nn",
        statuses={0: "every query's cost is proved to rise", 1: "some cost does not rise", 3: "unknown"},
    )
)
@click.argument("source")
@flags.of(PoisoningOptions)
@flags.formats()
def check(format: str, **given: Any) -> int:
    """Check one instance exactly, with a certificate.

    SOURCE is an instance in JSON, a data file, `diabetes`, or a fitted KNeighborsClassifier(1) or linear SVC.
    If it gives no poisoned rows, those of the theorem are added.
    """
    return running.answer(_check, PoisoningOptions(**given), format)


def _check(options: PoisoningOptions, progress: Progress) -> running.Answer:
    from verifair.poisoning.run import run_poisoning_check

    progress("solving")
    result = run_poisoning_check(options)
    return result, result.verdict


@poisoning.command(
    epilog=flags.epilog(
        "poisoning simulate --data diabetes --share 0.05 --share 0.1 --share 0.2 --plot sweep.png",
        "poisoning simulate --data rows.csv --label repaid --model model.skops --level group --secret sex",
        statuses={0: "done", 3: "the time ran out first"},
    )
)
@flags.of(SimulationOptions)
@flags.formats()
def simulate(format: str, **given: Any) -> int:
    """Poison your own data, and measure the cost of recourse.

    The model is retrained with the poisoned rows. The results are measurements, not proofs.
    """
    return running.answer(_simulate, SimulationOptions(**given), format)


def _simulate(options: SimulationOptions, progress: Progress) -> running.Answer:
    from verifair.poisoning.run import run_simulation

    result = run_simulation(options, progress)
    return result, "unknown" if result.reason else None
