"""The options that commands share."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from verifair.options.settings import Method, Norm, Scale

CI_FORMATS = ("sarif", "junit")  # they are uploaded, so their witnesses are constructed

_Command = TypeVar("_Command", bound=Callable[..., Any])

_DOMAIN = click.option(
    "--domain",
    metavar="NAME=SPEC",
    multiple=True,
    help="The values of an input, in place of what the source says. SPEC is 18..70, 0.0..1e6, 0..,"
    ' {"F","M"}, bool, int, float or str. Repeatable.',
)
_TRUST = click.option("--trust", is_flag=True, help="Load a joblib or pickle file, which can run any code.")
_GROUP = click.option(
    "--group",
    metavar="EXPR",
    multiple=True,
    help="Form groups from a numeric secret, as in 'age >= 40'. Repeatable.",
)
_TIMEOUT = click.option(
    "--timeout",
    metavar="SECONDS",
    default=60,
    type=float,
    show_default=True,
    help="Wall time for the whole command.",
)
_SEED = click.option(
    "--seed", metavar="N", default=0, show_default=True, help="The same seed gives the same result."
)
_DATA = "Real rows, as CSV, Excel, Parquet, JSON, Stata or Feather."
_TABLE = [
    click.option("--columns", metavar="A,B,C", help="The names of the columns, if --data has no header."),
    click.option(
        "--missing", metavar="VALUE", multiple=True, help="One more spelling of a missing value. Repeatable."
    ),
]
_MODEL_INPUTS = [
    _DOMAIN,
    click.option("--data", metavar="FILE", help=f"{_DATA} They give domains where the target has none."),
    *_TABLE,
    _TRUST,
]
_READING = [
    click.option(
        "--one-hot",
        metavar="NAME=PATTERN",
        multiple=True,
        help="Treat encoded columns as one input, as in 'race=race_*'. Repeatable.",
    ),
    click.option(
        "--outcome",
        metavar="EXPR",
        help="The outcome, as an expression such as 'result[\"approved\"]' or 'result <= 20'."
        " A model also has result.probability, result.probabilities[CLASS] and result.score.",
    ),
]
_QUESTION = [
    click.option(
        "--secret",
        metavar="NAME",
        multiple=True,
        help="A protected input, such as gender or applicant.gender. Repeat it to vary several together.",
    ),
    *_MODEL_INPUTS,
    click.option("--black-box", is_flag=True, help="With --trust: import the target, and only call it."),
    *_READING,
    click.option(
        "--assume",
        metavar="EXPR",
        multiple=True,
        help="Consider only people for whom this holds. Repeatable.",
    ),
    click.option("--given", metavar="EXPR", help="Compare only people who have the same value of this."),
    click.option(
        "--population",
        metavar="FILE:FUNC",
        help=(
            "A function that draws one person with `random`, or `uniform`."
            " The default is the rows of --data, else uniform."
        ),
    ),
    click.option(
        "--allow",
        metavar="NAME",
        multiple=True,
        help="A variable of the population through which the secret may act. Repeatable.",
    ),
    click.option("--show-rows", is_flag=True, help="Let the output hold people and texts from --data."),
]
_COMPARING = [
    click.option(
        "--never-worse",
        metavar="EXPR",
        help="Where changing only the secret makes this true, the outcome must not fall.",
    ),
    click.option(
        "--ignore-exceptions",
        is_flag=True,
        help="Compare only runs that return. Otherwise an exception's class is an outcome.",
    ),
]
_MEASURING = [
    click.option(
        "--label",
        metavar="COLUMN",
        help="The true outcome in --data, or a condition on it. Adds equal opportunity and equalized odds.",
    ),
    click.option(
        "--decision",
        metavar="COLUMN",
        help="In place of a TARGET: decisions in --data that were already made.",
    ),
    click.option(
        "--frequency", metavar="COLUMN", help="How many people each row stands for. 1 says that each is one."
    ),
    click.option("--weight", metavar="COLUMN", help="The survey weight of each row."),
    _GROUP,
    click.option(
        "--require",
        metavar="EXPR",
        multiple=True,
        help="Such as 'spread <= 0.01' or 'parity_ratio >= 0.8'. Repeatable.",
    ),
    click.option(
        "--precision",
        metavar="P",
        default=0.001,
        show_default=True,
        help="The half-width to aim for, where a figure is not exact.",
    ),
    click.option(
        "--confidence",
        metavar="C",
        default=0.99,
        show_default=True,
        help="The chance that all intervals hold together.",
    ),
    click.option(
        "--method",
        type=click.Choice(get_args(Method)),
        default="auto",
        show_default=True,
        help="How to count.",
    ),
]
_CHANGING = [
    click.option("--rows", metavar="N,N", help="The rows to answer for, counted from 0. The default is all."),
    click.option(
        "--immutable", metavar="NAME", multiple=True, help="An input that cannot change. Repeatable."
    ),
    click.option(
        "--constraint",
        metavar="EXPR",
        multiple=True,
        help="What a change must meet, such as 'new.age >= age'. Repeatable.",
    ),
    click.option(
        "--norm",
        type=click.Choice(get_args(Norm)),
        default="l1",
        show_default=True,
        help="How the changes of several inputs add up.",
    ),
    click.option(
        "--scale",
        type=click.Choice(get_args(Scale)),
        default="range",
        show_default=True,
        help="What a change of a number is divided by: its column's range, or median absolute deviation.",
    ),
]
_PARALLEL = [
    click.option(
        "--jobs",
        metavar="N",
        default=1,
        show_default=True,
        help="Work in this many processes. -1 means one for each core.",
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, which must see the same files."
    ),
]


def _format(*more: str) -> Any:
    return click.option(
        "--format",
        type=click.Choice(["text", "json", *more]),
        default="text",
        show_default=True,
        help="How to print the result.",
    )


def _together(options: list[Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def epilog(*examples: str, statuses: dict[int, str]) -> str:
    """The end of a command's help. Statuses 2 and 4 mean the same everywhere."""
    meanings = sorted((statuses | {2: "bad input", 4: "a fault in verifair"}).items())
    blocks = [
        ["\b", "Examples:", *(f"  verifair {example}" for example in examples)],
        ["\b", "Exit status:", *(f"  {status}  {meaning}" for status, meaning in meanings)],
    ]
    return "\n\n".join(map("\n".join, blocks))


model_inputs, question, reading = _together(_MODEL_INPUTS), _together(_QUESTION), _together(_READING)
comparing, measuring, changing = _together(_COMPARING), _together(_MEASURING), _together(_CHANGING)
domain, group, trust, parallel = (
    _together([_DOMAIN]),
    _together([_GROUP]),
    _together([_TRUST]),
    _together(_PARALLEL),
)
needed_data = _together([click.option("--data", metavar="FILE", help=f"{_DATA}  [required]")])
table = _together(_TABLE)
plot = _together([click.option("--plot", metavar="FILE", help="Draw the result, as .png, .svg or .pdf.")])
timed, running = _together([_TIMEOUT, _format()]), _together([_TIMEOUT, _SEED, _format()])
seeded, formatted = _together([_SEED, _format()]), _together([_format()])
gating = _together([_TIMEOUT, _SEED, _format(*CI_FORMATS)])
