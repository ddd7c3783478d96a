"""`verifair verify`."""

import click

from verifair.cli import options, output


@click.command(epilog="\b\nExit status:\n  0 reproduced   1 not reproduced   2 bad input   3 unknown")
@click.argument("file")
@options.timed
def verify(file: str, timeout: float, format: str) -> int:
    """Does a certificate hold?

    FILE is the JSON of `verifair poisoning check`. A report of a violation is reproduced like any other.
    """
    from verifair.api import verify as verified
    from verifair.results.verify import verify_page

    result = verified(file, timeout=timeout)
    output.show(result.to_json() if format == "json" else verify_page(result))
    return output.STATUS[result.verdict]
