"""`verifair verify`."""

from typing import Any

import click

from verifair import unfinished
from verifair.cli import options, running
from verifair.runtime.progress import Progress


@click.command(
    epilog=options.epilog(
        "verify audit/evidence.json",
        "verify evidence.json --root ../project",
        statuses={0: "reproduced", 1: "not reproduced", 3: "unknown"},
    )
)
@click.argument("file")
@click.option("--root", metavar="DIR", help="The folder with the audited files, if they have moved.")
@options.trust
@options.timed
def verify(file: str, format: str, **given: Any) -> int:
    """Does evidence or a certificate hold?

    FILE is the evidence.json of `verifair audit`, or the JSON of `verifair poisoning check`. A report of a
    violation is reproduced like any other.
    """
    return running.answer(_verify, unfinished.verify, format, file=file, **given)


def _verify(progress: Progress, **given: Any) -> running.Answer:
    from verifair import api

    progress("deriving the claims again")
    result = api.verify(**given)
    return result, result.verdict
