"""The options of an analysis, checked once, whether they come from the command line or from a call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from verifair.errors import VerifairError

Method = Literal["auto", "exact", "approxmc", "sample"]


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


def read_settings(secret: Any, domain: Any = (), **options: Any) -> Settings:
    secrets = tuple(dict.fromkeys(_name(name) for name in texts("secret", secret)))
    for name in options.keys() & {"assume", "allow", "group", "require"}:
        options[name] = texts(name, options[name])
    if options.get("population") == "uniform":
        options["population"] = None
    settings = Settings(secrets, _domains(domain), **options)
    if settings.allow and settings.population is None:
        raise VerifairError(
            "bad-option", "--allow names a variable of a population", "add --population FILE:FUNC"
        )
    if settings.method not in get_args(Method):
        raise VerifairError("bad-option", f"--method must be one of {', '.join(get_args(Method))}")
    for name in ("precision", "confidence"):
        _expect(name, value := getattr(settings, name), int | float, "a number")
        if not 0 < value < 1:
            hint = "for sure bounds only, use --method exact" if value in (0, 1) else "write 1% as 0.01"
            raise VerifairError("bad-option", f"--{name} must lie between 0 and 1, and is {value}", hint)
    for name in ("outcome", "given", "never_worse"):
        _expect(name, getattr(settings, name), str | None, "an expression in a string")
    _expect("ignore_exceptions", settings.ignore_exceptions, bool, "True or False")
    _expect("seed", settings.seed, int, "an integer")
    _expect("timeout", settings.timeout, int | float, "a number of seconds")
    if not settings.timeout > 0:
        raise VerifairError("bad-option", f"--timeout must be above 0, not {settings.timeout}")
    return settings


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


def _domains(given: Any) -> dict[str, str]:
    if isinstance(given, Mapping):
        for part in (*given, *given.values()):
            _expect("domain", part, str, 'names and specs as strings, as in {"age": "18..70"}')
        return dict(given)
    domains: dict[str, str] = {}
    for text in texts("domain", given):
        name, equals, spec = text.partition("=")
        if not equals or not _name(name):
            raise VerifairError(
                "bad-option", f"--domain {text} is not NAME=SPEC", "write it as --domain age=18..70"
            )
        if _name(name) in domains:
            hint = "put quotes around a spec with braces, so that the shell leaves it alone"
            raise VerifairError("bad-option", f"--domain is given twice for `{_name(name)}`", hint)
        domains[_name(name)] = spec
    return domains
