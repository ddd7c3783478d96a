"""What the modules of commands share: making a command of an analysis, and running it."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from verifair.cli import flags, running
from verifair.cli.running import Analysis
from verifair.options.fields import Options
from verifair.options.kinds import flag_of
from verifair.runtime.errors import VerifairError

_Options = TypeVar("_Options", bound=Options)


def analysis_command(
    group: click.Group,
    name: str,
    options_class: type[_Options],
    *examples: str,
    statuses: dict[int, str],
    formats: tuple[str, ...] = (),
    about_arguments: str = "",
) -> Callable[[Analysis[_Options]], Analysis[_Options]]:
    """Return a decorator that adds to the group a command which runs an analysis, with its docstring as help.

    The analysis keeps its name in its module, by which it is sent to the worker.
    """
    parameters = [*flags.arguments(options_class), *flags.of(options_class), flags.formats(*formats)]
    epilog = about_arguments + flags.epilog(*examples, statuses=statuses)

    def add(analysis: Analysis[_Options]) -> Analysis[_Options]:
        @group.command(name, params=parameters, help=analysis.__doc__, epilog=epilog)
        def run(format: str, **given: Any) -> int:
            return answer(analysis, options_class(**given), format)

        return analysis

    return add


def answer(analysis: Analysis[Any], options: Any, format: str) -> int:
    """Print the answer in that format, and return the exit status. The formats for CI run it as a gate."""
    if format in flags.CI_FORMATS:
        from verifair.cli.ci import run_one

        return run_one(options, format)
    return running.answer(analysis, options, format)


def overrides_of_project(given: dict[str, Any], example: str, *more: str) -> dict[str, Any]:
    """Return the options that were typed without a target, which replace those of `pyproject.toml`.

    Only a few general ones and those named in `more` are allowed. The error for another shows `example`.
    """
    context = click.get_current_context()
    typed = {
        name: value
        for name, value in given.items()
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT
    }
    for name in sorted(typed.keys() - {"timeout", "seed", "trust", "show_rows", *more}):
        hint = f"as in `verifair {example} --secret gender`"
        raise VerifairError("bad-option", f"{flag_of(name)} needs a TARGET", hint)
    return typed
