"""Declares an option once, as a field from which its flag, its keyword and its key all follow.

    class LimitOptions(Options):
        seed: Plain[int] = option(INTEGER, "N", "The same seed gives the same result.", default=0)

The constructor of an options class checks what it is given, so an instance is always valid. Its signature is
also that of the public function, both for `inspect` and for a type checker.
"""

import dataclasses
import functools
import inspect
import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, dataclass_transform, get_args, overload

from verifair.options.kinds import OBJECT, Kind, flag_of
from verifair.runtime.errors import VerifairError

REQUIRED: Any = inspect.Parameter.empty

_Given = TypeVar("_Given")
_Value = TypeVar("_Value")
_Concern = TypeVar("_Concern", bound="Options")


class Option(Generic[_Given, _Value]):
    """One field of an options class. A caller passes a `_Given`, and the code reads a `_Value`."""

    instead = ""  # if the command refuses this option, what to do instead

    def __init__(self, kind: Kind[_Value], metavar: str, help: str, default: object, kw_only: bool) -> None:
        self.kind, self.metavar, self.help, self.default, self.kw_only = kind, metavar, help, default, kw_only

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> _Value: ...
    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else vars(instance)[self.name]

    def __set__(self, instance: object, value: _Given) -> None:
        # Type checkers take the type of the constructor's keyword from `value`.
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {self.name!r}")


Plain = Option[_Value, _Value]
Texts = Option[str | Sequence[str], tuple[str, ...]]
Specs = Option[Mapping[str, str] | str | Sequence[str], Mapping[str, str]]
Rows = Option[int | str | Sequence[int] | None, tuple[int, ...] | None]
PathName = str | os.PathLike[str]


def option(
    kind: Kind[_Value], metavar: str = "", help: str = "", *, default: object = REQUIRED, kw_only: bool = True
) -> Option[Any, _Value]:
    """Declare a field. One without `help` gets no flag: it is an argument, or only for the library."""
    return Option(kind, metavar, help, default, kw_only)


def refused(instead: str, *, default: object) -> Option[Any, Any]:
    """Declare again a field that a command inherits with a concern, and that has no meaning there.

    It gets no flag, and the public function does not list it. A caller in Python or in `pyproject.toml` who
    gives it all the same gets an error, with `instead` as its hint.
    """
    field: Option[Any, Any] = Option(OBJECT, "", "", default, kw_only=True)
    field.instead = instead
    return field


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(option, refused))
class Options:
    """The base of every options class. Each subclass is a frozen dataclass."""

    declared: ClassVar[dict[str, Option[Any, Any]]]  # its own fields, then those of each base in turn

    def __init_subclass__(cls) -> None:
        # No methods are generated, since compiling them for every class would slow each start.
        dataclasses.dataclass(cls, init=False, repr=False, eq=False)
        names = [
            name for base in cls.__mro__ for name, each in vars(base).items() if isinstance(each, Option)
        ]
        cls.declared = {name: getattr(cls, name) for name in names}

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        options_class: type = type(self)
        given = signature_of(options_class).bind(*arguments, **keywords).arguments
        for name, field in self.declared.items():
            vars(self)[name] = field.kind.read(name, given.get(name, field.default))
        self._check()

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def _check(self) -> None:
        """Raise an error if some options do not go together. An override calls `super()._check()` first."""

    def _check_refused(self, command: str) -> None:
        """Raise an error if an option is set that this command declares as `refused`."""
        for name, field in self.declared.items():
            if field.instead and getattr(self, name):
                message = f"{flag_of(name)} does not apply to {command}"
                raise VerifairError("bad-option", message, field.instead)

    def part(self, concern: type[_Concern]) -> _Concern:
        """Return the options of one concern alone, or its defaults if this command does not take them."""
        names = concern.declared if isinstance(self, concern) else ()
        return concern(**{name: getattr(self, name) for name in names})


@functools.cache
def signature_of(options: Any) -> inspect.Signature:
    """Return the signature of an options class, with the types and defaults that a caller sees."""
    accepted = {field.name: get_args(field.type)[0] for field in dataclasses.fields(options)}
    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY if field.kw_only else inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=field.default,
            annotation=accepted[name],
        )
        for name, field in options.declared.items()
    ]
    return inspect.Signature(sorted(parameters, key=lambda parameter: parameter.kind))


def public_signature(options: Any) -> inspect.Signature:
    """Return the signature that a command's public function shows, which has no `refused` option."""
    whole = signature_of(options)
    taken = [each for name, each in whole.parameters.items() if not options.declared[name].instead]
    return whole.replace(parameters=taken)
