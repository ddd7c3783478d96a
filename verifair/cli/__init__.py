"""The `verifair` command: one module for each subcommand, and here, how a run ends."""

import gc
import itertools
import os
import sys

import click

from verifair.cli import audit, check, explain, export, images, measure, output, poisoning, recourse, verify
from verifair.errors import VerifairError, fault
from verifair.jobs import COLLECTION_THRESHOLD
from verifair.version import __version__

_INTERRUPTED = 130


@click.group(
    commands=[
        check.check,
        measure.measure,
        export.export,
        recourse.recourse,
        poisoning.poisoning,
        explain.explain,
        images.images,
        audit.audit,
        verify.verify,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="verifair %(version)s")
def _verifair() -> None:
    """Proves whether a protected attribute can change a decision.

    Start with: verifair check hire.py --secret gender
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(COLLECTION_THRESHOLD)
    status = run(sys.argv[1:])
    gc.freeze()  # spares the collections at exit
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Runs one command line, and returns its exit status."""
    command = next((word for word in arguments[:1] if not word.startswith("-")), None)
    command = (
        " ".join(arguments[:2])
        if arguments[1:2] and arguments[1] in getattr(_verifair.commands.get(arguments[0]), "commands", ())
        else command
    )
    as_json = "--format=json" in arguments or ("--format", "json") in itertools.pairwise(arguments)
    try:
        status = _verifair.main(arguments, prog_name="verifair", standalone_mode=False)
        return int(status or 0)
    except (KeyboardInterrupt, click.Abort):
        return _INTERRUPTED
    except click.UsageError as error:
        if arguments not in ([], ["poisoning"], ["images"]):
            output.show_error(
                command, VerifairError("bad-option", error.format_message(), "see --help"), as_json
            )
        else:
            error.show()
        return output.BAD_INPUT
    except VerifairError as error:
        output.show_error(command, error, as_json)
        return output.BAD_INPUT
    except Exception as error:
        output.show_error(command, fault(error), as_json)
        return output.FAULT
