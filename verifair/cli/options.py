"""The options that commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])

_MODEL_INPUTS = [
    click.option(
        "--domain",
        metavar="NAME=SPEC",
        multiple=True,
        help="The values of an input, in place of what the source says. SPEC is 18..70, 0.0..1e6, 0..,"
        ' {"F","M"}, bool, int, float or str. Repeatable.',
    ),
    click.option(
        "--data",
        metavar="FILE",
        help="Real rows, as CSV, TSV, Excel or Parquet. They give domains where the target has none.",
    ),
    click.option("--trust", is_flag=True, help="Load a joblib or pickle file, which can run any code."),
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
        help="What is compared, such as 'result[\"approved\"]' or 'result <= 20'."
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
]
_RUNNING = [
    click.option(
        "--timeout",
        metavar="SECONDS",
        default=60,
        type=float,
        show_default=True,
        help="Wall time for the whole command.",
    ),
    click.option(
        "--seed", metavar="N", default=0, show_default=True, help="The same seed gives the same result."
    ),
    click.option(
        "--format", type=click.Choice(["text", "json"]), default="text", help="How to print the result."
    ),
]


def _together(options: list[Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


model_inputs, question, running = _together(_MODEL_INPUTS), _together(_QUESTION), _together(_RUNNING)
reading = _together(_READING)
timed, trust = _together(_RUNNING[::2]), _together(_MODEL_INPUTS[-1:])
