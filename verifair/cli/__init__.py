"""The `verifair` command: one module for each subcommand, and here, how a run ends."""

import itertools
import os
import sys
from typing import Annotated, Any

import typer

from verifair.cli import check, output
from verifair.errors import VerifairError
from verifair.version import __version__

_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
)
app.command(epilog=check.EPILOG)(check.check)


@app.callback(invoke_without_command=True)
def _verifair(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Proves whether a protected attribute can change a decision.

    Start with: verifair check hire.py --secret gender
    """
    if version:
        print(f"verifair {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(output.BAD_INPUT)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = _run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    command = next((word for word in arguments[:1] if not word.startswith("-")), None)
    as_json = "--format=json" in arguments or ("--format", "json") in itertools.pairwise(arguments)
    try:
        status: Any = app(arguments, prog_name="verifair", standalone_mode=False)
        return int(status or 0)
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except VerifairError as error:
        output.show_error(command, error, as_json)
        return output.BAD_INPUT
    except Exception as error:
        # Typer's usage errors have no public base class that is the same in all its versions.
        if describe := getattr(error, "format_message", None):
            output.show_error(command, VerifairError("bad-option", describe(), "see --help"), as_json)
            return output.BAD_INPUT
        if os.environ.get("VERIFAIR_DEBUG"):
            raise
        hint = "please report it; VERIFAIR_DEBUG=1 shows where it happened"
        output.show_error(
            command, VerifairError("internal-fault", f"{type(error).__name__}: {error}", hint), as_json
        )
        return output.FAULT
