"""Makes the flags of a command from its options class, and the end of its help."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from verifair.options.fields import REQUIRED, Option, Options
from verifair.options.kinds import flag_of

CI_FORMATS = ("sarif", "junit")  # for a CI system; they report an error as a finding

_Command = TypeVar("_Command", bound=Callable[..., Any])


def of(*classes: type[Options]) -> Callable[[_Command], _Command]:
    """Return a decorator that gives a command one flag for each field of these classes that has help."""

    def decorate(command: _Command) -> _Command:
        fields = [field for options in classes for field in options.declared.values() if field.help]
        for field in reversed(fields):
            command = _flag(field)(command)
        return command

    return decorate


def formats(*more: str) -> Callable[[_Command], _Command]:
    """Return the flag `--format`, which only the command has."""
    choice = click.Choice(["text", "json", *more])
    return click.option(
        "--format", type=choice, default="text", show_default=True, help="How to print the result."
    )


def epilog(*examples: str, statuses: dict[int, str]) -> str:
    """Return the end of a command's help. Statuses 2 and 4 mean the same everywhere, and are added."""
    meanings = sorted((statuses | {2: "bad input", 4: "a fault in verifair"}).items())
    blocks = [
        ["\b", "Examples:", *(f"  verifair {example}" for example in examples)],
        ["\b", "Exit status:", *(f"  {status}  {meaning}" for status, meaning in meanings)],
    ]
    return "\n\n".join(map("\n".join, blocks))


def _flag(field: Option[Any, Any]) -> Callable[[_Command], _Command]:
    kind, names = field.kind, (flag_of(field.name), field.name)
    if kind.word_type is bool:
        return click.option(*names, is_flag=True, help=field.help)
    default: dict[str, Any] = {}
    if field.default not in (REQUIRED, None, ()):
        default = {"default": [field.default] if kind.is_repeatable else field.default, "show_default": True}
    return click.option(
        *names,
        type=click.Choice(kind.choices) if kind.choices else kind.word_type,
        metavar=field.metavar or None,
        multiple=kind.is_repeatable,
        required=not field.kw_only,
        help=f"{field.help} Repeatable." if kind.is_repeatable else field.help,
        **default,
    )
