"""The kinds of value that an option can be set to, each with the function that checks and normalizes it."""

import itertools
import numbers
import operator
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_args

from verifair.runtime.errors import VerifairError

Method = Literal["auto", "exact", "approxmc", "sample"]
Norm = Literal["l0", "l1", "l2", "linf"]
Scale = Literal["range", "mad", "none"]
Explainer = Literal["lime", "shap", "counterfactuals", "wachter", "sparse", "prototype", "dice"]
Generator = Literal["nearest", "dice", "face", "proto", "exact"]
Level = Literal["local", "group", "global"]

_Value = TypeVar("_Value")
_MAX_ROWS = 2_000_000


class Kind(NamedTuple, Generic[_Value]):
    """How the value of an option is read.

    `read` takes the option's name and what was given, and returns the value or raises `bad-option`. It must
    return a value that it has read before unchanged, since a copy of some options is read again.
    """

    read: Callable[[str, Any], _Value]
    word_type: type = str  # what a word of the command line is converted to first; `bool` makes a switch
    is_repeatable: bool = False
    choices: tuple[str, ...] = ()


class Names(tuple[str, ...]):
    """Names of inputs or columns whose backquotes are already removed, so that none is stripped twice."""


def flag_of(option: str) -> str:
    """Return the command's spelling of a keyword: `--one-hot` for `one_hot`."""
    return f"--{option.replace('_', '-')}"


def one_of(option: str, given: Any, allowed: tuple[str, ...]) -> Any:
    """Return the given word, or raise `bad-option` if it is not an allowed one."""
    if not isinstance(given, str) or given not in allowed:
        raise VerifairError("bad-option", f"{flag_of(option)} must be one of {', '.join(allowed)}")
    return given


def texts(option: str, given: Any) -> tuple[str, ...]:
    """Return one string, or a list of them, as a tuple."""
    listed = tuple(given) if isinstance(given, list | tuple) else (given,)
    return tuple(_expect(option, text, str, "a string or a list of strings") for text in listed)


def choice(literal: Any) -> Kind[Any]:
    """Return the kind whose values are those of a `Literal` type."""
    allowed = get_args(literal)
    return Kind(lambda option, given: one_of(option, given, allowed), choices=allowed)


def text(description: str) -> Kind[str | None]:
    """Return the kind of an optional string. The description follows "must be" in an error."""
    return Kind(lambda option, given: _expect(option, given, str | None, description))


def unchecked(word_type: type = str, literal: Any = None, is_repeatable: bool = False) -> Kind[Any]:
    """Return the kind of a value that only the code that uses it can check, such as a model or a file."""
    return Kind(lambda option, given: given, word_type, is_repeatable, get_args(literal))


def integer_between(lowest: int, highest: int) -> Kind[int]:
    """Return the kind of an integer that lies within these bounds, both included."""

    def read(option: str, given: Any) -> int:
        if not lowest <= (number := INTEGER.read(option, given)) <= highest:
            message = f"{flag_of(option)} must be from {lowest} to {highest}, not {number}"
            raise VerifairError("bad-option", message)
        return number

    return Kind(read, int)


def specs_by_name(example_name: str, example_spec: str) -> Kind[Mapping[str, str]]:
    """Return the kind of a mapping from names to specs, which may also be given as `NAME=SPEC` strings."""

    def read(option: str, given: Any) -> dict[str, str]:
        if isinstance(given, Mapping):
            expected = f'names and specs as strings, as in {{"{example_name}": "{example_spec}"}}'
            for part in (*given, *given.values()):
                _expect(option, part, str, expected)
            return dict(given)
        flag, specs = flag_of(option), dict[str, str]()
        for pair in texts(option, given):
            name, equals, spec = pair.partition("=")
            if not equals or not (name := _unquoted(name)):
                hint = f"write it as {flag} {shlex.quote(f'{example_name}={example_spec}')}"
                raise VerifairError("bad-option", f"{flag} {pair} is not NAME=SPEC", hint)
            if name in specs:
                hint = "put quotes around a spec with braces, so that the shell leaves it alone"
                raise VerifairError("bad-option", f"{flag} is given twice for `{name}`", hint)
            specs[name] = spec
        return specs

    return Kind(read, is_repeatable=True)


def _expect(option: str, value: Any, expected: Any, description: str) -> Any:
    if not isinstance(value, expected):
        raise VerifairError("bad-option", f"`{option}` must be {description}, not {value!r}")
    return value


def _unquoted(name: str) -> str:
    return name.strip().removeprefix("`").removesuffix("`")


def _names(option: str, given: Any) -> tuple[str, ...]:
    return given if isinstance(given, Names) else Names(map(_unquoted, texts(option, given)))


def _distinct_names(option: str, given: Any) -> tuple[str, ...]:
    return Names(dict.fromkeys(_names(option, given)))


def _comma_separated_names(option: str, given: Any) -> tuple[str, ...]:
    return _names(option, given.split(",") if given and isinstance(given, str) else given or ())


def _column_or_number(option: str, given: Any) -> str | None:
    return COLUMN.read(option, str(given) if type(given) is int else given)


def _row_numbers(option: str, given: Any) -> tuple[int, ...] | None:
    if given is None:
        return None
    try:
        if isinstance(given, str):
            given_numbers: Iterable[int] = itertools.chain.from_iterable(map(_row_range, given.split(",")))
        else:
            given_numbers = map(operator.index, given if isinstance(given, Iterable) else [given])
        numbers = tuple(dict.fromkeys(itertools.islice(given_numbers, _MAX_ROWS + 1)))
    except (TypeError, ValueError):
        numbers = ()
    if not numbers or min(numbers) < 0:
        flag = flag_of(option)
        message = f"{flag} must be numbers from 0, not {given!r}"
        raise VerifairError("bad-option", message, f"write it as {flag} 0,3 or {flag} 10..19")
    if len(numbers) > _MAX_ROWS:
        message = f"{flag_of(option)} names more than {_MAX_ROWS:,} rows"
        raise VerifairError("bad-option", message, "leave it out, to take all rows")
    return numbers


def _row_range(text: str) -> range:
    """Return the rows that `3`, `10..19` or `10-19` names, both ends included. Raises `ValueError`."""
    first, *rest = map(int, re.split(r"\.\.|(?<=\d)-", text, maxsplit=1))
    if not (rows := range(first, (rest or [first])[0] + 1)):
        raise ValueError(text)
    return rows


def _steps(option: str, given: Any) -> dict[str, str]:
    """Return the step of each name as a decimal, which stays exact in JSON."""
    if isinstance(given, Mapping):
        given = {name: str(step) for name, step in given.items()}
    steps = specs_by_name("income", "1000").read(option, given)
    for name, step in steps.items():
        if _written_number(option, step) <= 0:
            raise VerifairError("bad-option", f"{flag_of(option)} for `{name}` must be above 0, not {step}")
    return {name: str(_written_number(option, step)) for name, step in steps.items()}


def _probability(option: str, given: Any) -> float:
    value: float = _expect(option, given, int | float, "a number")
    if not 0 < value < 1:
        hint = "for sure bounds only, use --method exact" if value in (0, 1) else "write 1% as 0.01"
        raise VerifairError("bad-option", f"{flag_of(option)} must lie between 0 and 1, and is {value}", hint)
    return value


def _seconds(option: str, given: Any) -> float:
    value: float = _expect(option, given, int | float, "a number of seconds")
    if not value > 0:
        raise VerifairError("bad-option", f"{flag_of(option)} must be above 0, not {value}")
    return value


def _written_number(option: str, given: Any) -> float:
    """Return a number as an int or a float whose `repr` has just the value that was written."""
    flag, is_number = flag_of(option), isinstance(given, str | numbers.Real | Decimal)
    try:
        written = Decimal(str(given) if is_number else "NaN")
    except ArithmeticError:
        written = Decimal("NaN")
    if not written.is_finite():
        raise VerifairError("bad-option", f"{flag} needs a finite number, not {given!r}")
    if written and abs(written.adjusted()) >= 300:
        raise VerifairError("bad-option", f"{flag} must be from 1e-299 to 1e299 in size, not {given}")
    is_held = Decimal(repr(float(written))) == written
    if written == int(written) and (written.adjusted() < 16 or not is_held):
        return int(written)
    if not is_held:
        message = f"{flag} {given} has more digits than a float holds"
        raise VerifairError("bad-option", message, f"write it as {float(written)!r}")
    return float(written)


def _distance(option: str, given: Any) -> float | None:
    if given is None:
        return None
    if (value := _written_number(option, given)) < 0:
        raise VerifairError("bad-option", f"{flag_of(option)} must be at least 0, not {value}")
    return value


def _interval(option: str, given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    flag = flag_of(option)
    ends = given.split("..") if isinstance(given, str) and "..." not in given else given
    if not (isinstance(ends, list | tuple) and len(ends) == 2) or "" in map(str, ends):
        message = f"{flag} needs two numbers, not {given!r}"
        raise VerifairError("bad-option", message, f"write it as {flag} 0.4..0.6")
    low, high = (_written_number(option, end) for end in ends)
    if low > high:
        message = f"{flag} {low}..{high} runs backward"
        raise VerifairError("bad-option", message, f"write it as {flag} {high}..{low}")
    return low, high


def _process_count(option: str, given: Any) -> int:
    if (count := INTEGER.read(option, given)) < 1 and count != -1:
        message = f"{flag_of(option)} must be at least 1, or -1 for every core, not {count}"
        raise VerifairError("bad-option", message)
    return count


SWITCH: Kind[bool] = Kind(lambda option, given: _expect(option, given, bool, "True or False"), bool)
INTEGER: Kind[int] = Kind(lambda option, given: _expect(option, given, int, "an integer"), int)
PROBABILITY = Kind(_probability, float)
SECONDS = Kind(_seconds, float)
SECONDS_OR_NONE = Kind(lambda option, given: None if given is None else _seconds(option, given), float)
DISTANCE = Kind(_distance)
INTERVAL = Kind(_interval)
PROCESS_COUNT = Kind(_process_count, int)
ROW_NUMBERS = Kind(_row_numbers)
STEPS: Kind[Mapping[str, str]] = Kind(_steps, is_repeatable=True)
EXPRESSION = text("an expression in a string")
COLUMN = text("the name of a column")
COLUMN_OR_NUMBER = Kind(_column_or_number)
TEXTS = Kind(texts, is_repeatable=True)
NAMES = Kind(_names, is_repeatable=True)
DISTINCT_NAMES = Kind(_distinct_names, is_repeatable=True)
COMMA_SEPARATED_NAMES = Kind(_comma_separated_names)
OBJECT = unchecked()
