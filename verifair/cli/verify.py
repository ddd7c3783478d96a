"""`verifair verify`."""

from typing import Any

import click

from verifair.cli import flags, running
from verifair.options.commands import VerifyOptions
from verifair.runtime.progress import Progress


@click.command(
    epilog=flags.epilog(
        "verify audit/evidence.json",
        "verify evidence.json --root ../project",
        statuses={0: "reproduced", 1: "not reproduced", 3: "unknown"},
    )
)
@click.argument("file")
@flags.of(VerifyOptions)
@flags.formats()
def verify(format: str, **given: Any) -> int:
    """Does evidence or a certificate hold?

    FILE is the evidence.json of `verifair audit`, or the JSON of `verifair poisoning check`. The exit status
    says whether it is reproduced, so evidence of a violation also gives 0.
    """
    return running.answer(_verify, VerifyOptions(**given), format)


def _verify(options: VerifyOptions, progress: Progress) -> running.Answer:
    from verifair.evidence.verify import verify_file

    progress("deriving the claims again")
    result = verify_file(options)
    return result, result.verdict
