"""The options of an analysis, checked once, whether they come from the command line or from a call."""

import operator
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from verifair.calling.guesses import GuessLog
from verifair.options.data import TableOptions
from verifair.runtime.errors import VerifairError

Method = Literal["auto", "exact", "approxmc", "sample"]
Norm = Literal["l0", "l1", "l2", "linf"]
Scale = Literal["range", "mad", "none"]
Explainer = Literal["lime", "shap", "wachter", "sparse", "prototype", "dice"]
Generator = Literal["nearest", "dice", "face", "proto", "exact"]
Level = Literal["local", "group", "global"]
_MAX_ANSWERS = 20
_SHARED = (
    "secret",
    "domain",
    "outcome",
    "assume",
    "given",
    "population",
    "allow",
    "data",
    "columns",
    "missing",
    "one_hot",
    "black_box",
    "show_rows",
    "timeout",
    "seed",
)
CHECK_OPTIONS = (*_SHARED, "never_worse", "ignore_exceptions")
MEASURE_OPTIONS = (
    *_SHARED,
    "group",
    "label",
    "decision",
    "frequency",
    "weight",
    "require",
    "precision",
    "confidence",
    "method",
)
_EXAMPLES = {"domain": ("age", "18..70"), "one_hot": ("race", "race_*")}


@dataclass(frozen=True)
class Settings:
    secrets: tuple[str, ...]
    domains: Mapping[str, str] = field(default_factory=dict)
    outcome: str | None = None
    assume: tuple[str, ...] = ()
    given: str | None = None
    never_worse: str | None = None
    ignore_exceptions: bool = False
    timeout: float = 60
    seed: int = 0
    population: object = None  # a function or FILE:FUNC; None is uniform
    allow: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    precision: float = 0.001
    confidence: float = 0.99
    method: Method = "auto"
    data: object = None  # a path or a data frame
    uniform: bool = False  # whether that population was asked for by name, in place of the data's rows
    one_hot: Mapping[str, str] = field(default_factory=dict)
    columns: tuple[str, ...] = ()  # for a file that has no header
    missing: tuple[str, ...] = ()
    frequency: str | None = None  # a column, or "1" to say that each row is one person
    weight: str | None = None
    trust: bool = False
    black_box: bool = False
    label: str | None = None
    decision: str | None = None
    rows: tuple[int, ...] | None = None
    immutable: tuple[str, ...] = ()
    constraint: tuple[str, ...] = ()
    norm: Norm = "l1"
    scale: Scale = "range"
    count: int = 1
    score: str | None = None
    show_rows: bool = False  # whether the output may hold people and texts from the data
    other_secrets: tuple[str, ...] = ()  # of the audit that this is a part of; their groups may be named too
    # Like `domains`, but these cut a domain down, and leave the source's asserts and constraints in force.
    narrowed: Mapping[str, str] = field(default_factory=dict)
    recourse: bool = False
    locates_rows: bool = False  # whether `measure` on data also says where the spread lies
    jobs: int = 1
    scheduler: str | None = None
    force: bool = False  # whether an audit may replace files that are not its own
    covered: frozenset[str] = frozenset()  # inputs whose column of the data is to join their domain
    is_gated: bool = True  # whether a verdict must hold on every reading of what is guessed
    guesses: GuessLog = field(default_factory=GuessLog, compare=False)  # the gate sets it for each run

    @property
    def table_options(self) -> TableOptions:
        return TableOptions(
            self.columns, self.missing, self.frequency, self.weight, self.guesses, self.is_gated
        )

    @property
    def is_on_rows(self) -> bool:
        """Whether the rows of the data are the population."""
        return self.data is not None and self.population is None and not self.uniform


def read_settings(secret: Any, domain: Any = (), one_hot: Any = (), **options: Any) -> Settings:
    secrets = tuple(dict.fromkeys(_name(name) for name in texts("secret", secret)))
    for name in options.keys() & {
        "assume",
        "allow",
        "group",
        "require",
        "immutable",
        "constraint",
        "missing",
    }:
        options[name] = texts(name, options[name])
    columns = options.get("columns") or ()
    options["columns"] = tuple(
        map(_name, columns.split(",") if isinstance(columns, str) else texts("columns", columns))
    )
    if type(options.get("frequency")) is int:
        options["frequency"] = str(options["frequency"])
    options["rows"] = row_numbers(options.get("rows"))
    options["immutable"] = tuple(map(_name, options.get("immutable", ())))
    if options.get("population") == "uniform":
        options |= {"population": None, "uniform": True}
    settings = Settings(secrets, _by_name("domain", domain), one_hot=_by_name("one_hot", one_hot), **options)
    if settings.allow and settings.population is None:
        raise VerifairError(
            "bad-option", "--allow names a variable of a population", "add --population FILE:FUNC"
        )
    one_of("method", settings.method, get_args(Method))
    one_of("norm", settings.norm, get_args(Norm))
    one_of("scale", settings.scale, get_args(Scale))
    _expect("count", settings.count, int, "an integer")
    if not 1 <= settings.count <= _MAX_ANSWERS:
        raise VerifairError("bad-option", f"--count must be from 1 to {_MAX_ANSWERS}, not {settings.count}")
    for name in ("precision", "confidence"):
        _expect(name, value := getattr(settings, name), int | float, "a number")
        if not 0 < value < 1:
            hint = "for sure bounds only, use --method exact" if value in (0, 1) else "write 1% as 0.01"
            raise VerifairError("bad-option", f"--{name} must lie between 0 and 1, and is {value}", hint)
    for name in ("outcome", "given", "never_worse", "score"):
        _expect(name, getattr(settings, name), str | None, "an expression in a string")
    for name in ("label", "decision", "frequency", "weight"):
        _expect(name, value := getattr(settings, name), str | None, "the name of a column")
        if value is not None and not settings.is_on_rows:
            raise VerifairError("bad-option", f"--{name} needs the rows of --data as the population")
    for name in ("ignore_exceptions", "trust", "black_box", "show_rows", "recourse", "force"):
        _expect(name, getattr(settings, name), bool, "True or False")
    if settings.columns and settings.data is None:
        raise VerifairError("bad-option", "--columns names the columns of --data, which is not given")
    if settings.black_box and not settings.trust:
        message = "--black-box imports the target, which can run any code"
        raise VerifairError("untrusted-file", message, "add --trust")
    _expect("scheduler", settings.scheduler, str | None, "an address in a string")
    _expect("jobs", settings.jobs, int, "an integer")
    if settings.jobs < 1 and settings.jobs != -1:
        raise VerifairError(
            "bad-option", f"--jobs must be at least 1, or -1 for every core, not {settings.jobs}"
        )
    _expect("seed", settings.seed, int, "an integer")
    _expect("timeout", settings.timeout, int | float, "a number of seconds")
    if not settings.timeout > 0:
        raise VerifairError("bad-option", f"--timeout must be above 0, not {settings.timeout}")
    return settings


def one_of(option: str, given: object, allowed: tuple[str, ...]) -> None:
    if not isinstance(given, str) or given not in allowed:
        raise VerifairError("bad-option", f"--{option} must be one of {', '.join(allowed)}")


def row_numbers(given: Any) -> tuple[int, ...] | None:
    if given is None:
        return None
    try:
        listed = (
            map(int, given.split(","))
            if isinstance(given, str)
            else map(operator.index, given if isinstance(given, Iterable) else [given])
        )
        numbers = tuple(dict.fromkeys(listed))
    except (TypeError, ValueError):
        numbers = ()
    if not numbers or min(numbers) < 0:
        raise VerifairError(
            "bad-option", f"--rows must be numbers from 0, not {given!r}", "write it as --rows 0,3"
        )
    return numbers


def texts(option: str, given: Any) -> tuple[str, ...]:
    listed = tuple(given) if isinstance(given, list | tuple) else (given,)
    for text in listed:
        _expect(option, text, str, "a string or a list of strings")
    return listed


def _expect(option: str, value: object, kind: Any, description: str) -> None:
    if not isinstance(value, kind):
        raise VerifairError("bad-option", f"`{option}` must be {description}, not {value!r}")


def _name(text: str) -> str:
    return text.strip().removeprefix("`").removesuffix("`")


def _by_name(option: str, given: Any) -> dict[str, str]:
    flag, (name, spec) = f"--{option.replace('_', '-')}", _EXAMPLES[option]
    if isinstance(given, Mapping):
        for part in (*given, *given.values()):
            _expect(option, part, str, f'names and specs as strings, as in {{"{name}": "{spec}"}}')
        return dict(given)
    specs: dict[str, str] = {}
    example = f"write it as {flag} {shlex.quote(f'{name}={spec}')}"
    for text in texts(option, given):
        name, equals, spec = text.partition("=")
        if not equals or not _name(name):
            raise VerifairError("bad-option", f"{flag} {text} is not NAME=SPEC", example)
        if _name(name) in specs:
            hint = "put quotes around a spec with braces, so that the shell leaves it alone"
            raise VerifairError("bad-option", f"{flag} is given twice for `{_name(name)}`", hint)
        specs[_name(name)] = spec
    return specs
