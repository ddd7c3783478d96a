"""The options that commands share."""

import enum
from typing import Annotated

import typer


class Format(enum.StrEnum):
    TEXT = "text"
    JSON = "json"


def _option(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=text, show_default=False)


Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="hire.py, hire.py:function or package.module:function. It is read, not imported.",
    ),
]
Secret = Annotated[
    list[str] | None,
    _option(
        "NAME", "A protected input, such as gender or applicant.gender. Repeat it to vary several together."
    ),
]
Domain = Annotated[
    list[str] | None,
    _option(
        "NAME=SPEC",
        "The values of an input, in place of what the source says. SPEC is 18..70, 0.0..1e6, 0..,"
        ' {"F","M"}, bool, int, float or str. Repeatable.',
    ),
]
Outcome = Annotated[
    str | None, _option("EXPR", "What is compared, such as 'result[\"approved\"]' or 'result <= 20'.")
]
Assume = Annotated[list[str] | None, _option("EXPR", "Consider only people for whom this holds. Repeatable.")]
Given = Annotated[str | None, _option("EXPR", "Compare only people who have the same value of this.")]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="Wall time for the whole command.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
