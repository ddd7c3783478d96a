"""Periods, parameters and enums, which are the same for everybody and so are read from the real objects."""

import enum
import functools
import importlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from verifair.files.hashes import record_hash
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed
from verifair.ir.values.symbolic import Atom, NotConstant, Value, constant, is_constant, items
from verifair.runtime.errors import VerifairError, first_line, unsupported
from verifair.semantics import operators
from verifair.semantics.numpy_scalars import quietly
from verifair.semantics.pure import call_total
from verifair_python.library.numpy import arrays
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.library.numpy.operators import as_bool
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.heap import Heap
from verifair_python.objects.kinds import Foreign, Keywords, ModeledMethod, held
from verifair_python.objects.run import Run

_PERIOD_METHODS = ("offset", "period", "contains", "get_subperiods")
_SAME_IN_EVERY_PERIOD = ("size", "size_in_months", "size_in_years")
_ALIGNED_TO_YEARS = ("this_year", "last_year", "n_2")


@dataclass
class Constant(Foreign):
    """An object of OpenFisca that never changes, such as a period, an instant or an enum member."""

    real: Any


@dataclass
class Parameters(Foreign):
    """A node of the parameters, with its history. `now` is that node at one instant, once it is called."""

    history: Any
    now: Any = None
    day: str = ""  # that instant


@dataclass
class EnumVector(Foreign):
    """The value of an enum variable for each person, held as the name of one person's member."""

    cls: Any
    name: Term


@dataclass
class Calendar:
    """What a run has read that could be different in a later period."""

    # Each is the day of a change, the name of the parameter or variable, and the day for which it was read.
    changes: set[tuple[str, str, str]] = field(default_factory=set)
    reads_the_date: bool = False  # as `period.start.month == 12` does
    aligns_to_years: bool = False  # so that two periods may be the same in one month, and not in the next

    def note_parts(self, parts: Sequence[Any]) -> None:
        """Record that a period is split up. How many days or weeks it has depends on its date."""
        self.reads_the_date |= len(parts) > 1 and str(parts[0].unit) not in ("month", "year")

    def note_changes(self, name: str, read_for: str, days: Iterable[str]) -> None:
        self.changes.update((day, name, read_for) for day in days if day > read_for)


def real_argument(value: Value) -> Any:
    """Return the real object for an argument that must be the same for everybody."""
    try:
        return known.real if (known := held(value, Constant)) else constant(value)
    except NotConstant:
        raise unsupported("a period or a variable's name that depends on the person") from None


def by_openfisca(compute: Callable[[], Any]) -> Any:
    """Return what OpenFisca computes from constants. A failure would meet everybody, so it is an error."""
    try:
        return compute()
    except Exception as error:
        hint = "check the formula at another period, as in --domain period=2024-01"
        raise VerifairError("unsupported-call", f"OpenFisca raises {first_line(error)}", hint) from None


def _of_dates(run: Run, real: Any, *sources: Any) -> Value:
    """Return what is computed from periods or enums. Anything but another period tells the date."""
    result = _lifted(run, real)
    is_a_period = isinstance(real, list) or held(result, Constant) is not None
    if isinstance(real, list):
        run.state(Calendar).note_parts(real)
    if not is_a_period and not any(isinstance(source, enum.Enum) for source in sources):
        run.state(Calendar).reads_the_date = True
    return result


def _lifted(run: Run, real: Any) -> Value:
    if isinstance(real, list):
        return items(run.terms, tuple, [_lifted(run, each) for each in real])
    return run.heap.lift(real)


@handles(
    "openfisca_core.periods.period_.Period",
    "openfisca_core.periods.instant_.Instant",
    "openfisca_core.periods.date_unit.DateUnit",
    "openfisca_core.indexed_enums.enum.Enum",
    "openfisca_core.populations.types.Option",
)
class _RealConstantHandler(TypeHandler):
    def lift(self, heap: Heap, real: Any) -> Value:
        return Atom(Constant(real))


@handles(Constant)
class _ConstantHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        real = held(value).real
        member = by_openfisca(lambda: getattr(real, name))
        run.state(Calendar).aligns_to_years |= name in _ALIGNED_TO_YEARS
        if not callable(member):
            return _lifted(run, member) if name in _SAME_IN_EVERY_PERIOD else _of_dates(run, member, real)

        def call(run: Run, /, *args: Value) -> Value:
            given = [real_argument(each) for each in args]
            run.state(Calendar).aligns_to_years |= any(each in ("first-of", "last-of") for each in given)
            return _of_dates(run, by_openfisca(lambda: member(*given)), real)

        return Atom(ModeledMethod(name, call)) if name in _PERIOD_METHODS else None

    def compare(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        sides = [real_argument(side) for side in (left, right)]
        return _of_dates(run, by_openfisca(lambda: operators.COMPARISONS[symbol](*sides)), *sides)


def _days_of_change(history: Any) -> list[str]:
    """Return the days on which a parameter or a scale changes."""
    if hasattr(history, "values_list"):
        return [str(each.instant_str) for each in history.values_list]
    parts = history.brackets if hasattr(history, "brackets") else history.children.values()
    return [day for part in parts for day in _days_of_change(part)]


def _child(run: Run, node: Parameters, name: str) -> Value:
    now = by_openfisca(lambda: node.now[name])
    history = node.history.children[name]
    if not hasattr(history, "children"):
        run.state(Calendar).note_changes(history.name, node.day, _days_of_change(history))
        if history.file_path:
            record_hash("source", history.file_path, Path(history.file_path).read_bytes())
    return _lifted(run, now) if hasattr(history, "values_list") else Atom(Parameters(history, now, node.day))


def _calculate_scale(run: Run, base: Value, /, *, scale: Parameters) -> Value:
    """Return `scale.calc(base)`, which OpenFisca itself computes, as an opaque function of the base."""

    def apply(array: arrays.Array) -> Value:
        if array.people is not arrays.EVERYONE or array.dtype.__name__ in ("str_", "object_"):
            raise unsupported("a scale on anything but a number for each person")

        def real(number: float) -> Any:
            return scale.now.calc(real_numpy().array([number], array.dtype))[0]

        dtype = by_openfisca(lambda: type(real(1)))
        if dtype not in (real_numpy().float32, real_numpy().float64):
            raise unsupported("a scale that gives anything but floats")
        name = f"{scale.history.name} {array.dtype.__name__} {vars(scale.now)}"
        number = cast(Boxed, arrays.cells_of(run.machine, array)[0]).terms[0]
        return for_everyone(run, Boxed(dtype, (call_total(run.machine, name, quietly(real), float, number),)))

    return arrays.with_arrays(run, [base], apply)


def for_everyone(run: Run, cell: Value) -> Value:
    """Return the vector of the people, in which the one who is followed has this NumPy scalar."""
    return arrays.as_column(run, arrays.EVERYONE, cell)


@handles(Parameters)
class _ParametersHandler(TypeHandler):
    def call(self, run: Run, value: Value, args: list[Value], keywords: Keywords) -> Value | None:
        node: Parameters = held(value)
        if node.now is not None or keywords or len(args) != 1:
            return None
        when = real_argument(args[0])
        day = by_openfisca(lambda: importlib.import_module("openfisca_core.periods").instant(when))
        return Atom(Parameters(node.history, by_openfisca(lambda: node.history(when)), str(day)))

    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        node: Parameters = held(value)
        if node.now is None:
            return None
        if hasattr(node.history, "children"):
            return _child(run, node, name)
        if name == "calc":
            return Atom(ModeledMethod(name, functools.partial(_calculate_scale, scale=node)))
        return _lifted(run, getattr(node.now, name)) if name in ("rates", "thresholds") else None

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        node: Parameters = held(value)
        if node.now is None or not hasattr(node.history, "children"):
            return None
        if is_constant(key, str):
            return _child(run, node, key.value)
        if not (vector := held(key, EnumVector)):
            return None

        def of_member(name: Term) -> Value:
            if not isinstance(_child(run, node, name.value), Term):
                raise unsupported("choosing anything but a number among the parameters by an enum")
            picked = by_openfisca(lambda: node.now[vector.cls.encode([name.value])])
            return run.heap.lift(picked[0])

        return for_everyone(run, run.machine.for_each(vector.name, vector.cls.__members__, of_member))


@handles(EnumVector)
class _EnumVectorHandler(TypeHandler):
    priority = 3

    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        return Atom(held(value).cls) if name == "possible_values" else None

    def compare(self, run: Run, symbol: str, left: Value, right: Value) -> Value:
        vector, member = held(left, EnumVector), getattr(held(right, Constant), "real", None)
        if not (vector and type(member) is vector.cls and symbol in ("==", "!=")):
            raise unsupported("comparing an enum variable with anything but one of its members on the right")
        same = run.terms.eq(vector.name, cast(enum.Enum, member).name)
        return for_everyone(run, as_bool(same if symbol == "==" else run.terms.not_(same)))
