"""`verifair verify`."""

from typing import Any

import click

from verifair.cli import options, output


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
    from verifair.api import verify as verified

    with output.progress(given["timeout"]) as progress:
        progress("deriving the claims again")
        result = verified(file, **given)
    output.show_result(result, format)
    return output.STATUS[result.verdict]
