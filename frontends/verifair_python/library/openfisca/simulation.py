"""Calculates variables as an OpenFisca simulation does, for one person.

A variable without a formula is an input, as is one whose formula reads nothing. Any other is followed, since
the secret may arrive through it. It is an input instead if the user gives it a domain, if the data has it and
its formula does not read the secret, or if its formula cannot be read. In that last case nothing is proved.
"""

import ast
import datetime
import functools
import importlib
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, cast

from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import NONE, Atom, Value, is_atom, options_of
from verifair.runtime.errors import VerifairError, suggestion, unsupported
from verifair_python.library.numpy import arrays, dtypes
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.library.openfisca.legislation import (
    Calendar,
    Constant,
    EnumVector,
    Parameters,
    by_openfisca,
    for_everyone,
    real_argument,
)
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.inferred_types import InputsRevised
from verifair_python.objects.kinds import Foreign, Keywords, held
from verifair_python.objects.registry import call_model
from verifair_python.objects.run import Run


@dataclass
class Plan:
    """Which variables with formulas are inputs. It is kept from one run to the next."""

    secrets: Collection[str]
    given: set[str]  # by the user, or by the data where that hides no secret
    unread: dict[str, VerifairError] = field(default_factory=dict)


@dataclass
class Simulation:
    """One symbolic run. `read_input` gives a variable's input at a period, as a value of Python's own."""

    run: Run
    system: Any
    plan: Plan
    read_input: Callable[[Any, Any], Value]
    hides_secret: dict[str, bool] = field(default_factory=dict)  # whether each that was called reads one
    secret_reads: int = 0
    formulas: set[Any] = field(default_factory=set)  # those that have run
    _eternal: dict[str, Any] = field(default_factory=dict)  # the period for which each was calculated
    _running: list[str] = field(default_factory=list)

    def calculate(self, variable: Any, period: Any) -> Value:
        """Return the vector of a variable's values at one of its own periods."""
        run, plan, name = self.run, self.plan, variable.name
        unit = str(variable.definition_period)
        if unit != "eternity" and (str(period.unit), period.size) != (unit, 1):
            raise unsupported(f"reading `{name}`, which is defined by the {unit}, for {period},", "use `ADD`")
        after_the_end = [str(variable.end + datetime.timedelta(1))] if variable.end else []
        run.state(Calendar).note_changes(name, str(period.start), [*variable.formulas, *after_the_end])
        if variable.is_neutralized or (variable.end and period.start.date > variable.end):
            default = variable.default_value
            return self._vector(variable, run.heap.lift(getattr(default, "name", default)))
        self.secret_reads += name in plan.secrets
        if name in {*plan.secrets, *plan.given, *plan.unread} or self._is_input(variable, period):
            return self._vector(variable, self.read_input(variable, period))
        if unit == "eternity" and self._eternal.setdefault(name, period) != period:
            raise unsupported(f"reading `{name}`, which keeps its first value, for a second period")
        before = self.secret_reads
        try:
            result = self.run_formula(variable, period)
        except VerifairError as error:
            if not error.code.startswith("unsupported"):
                raise
            plan.unread[name] = error
            raise InputsRevised from None
        self.hides_secret[name] = self.hides_secret.get(name, False) or self.secret_reads > before
        return result

    def _is_input(self, variable: Any, period: Any) -> bool:
        """Return whether the variable has no formula, or one that reads nothing and so gives a default."""
        if not (formula := variable.get_formula(period)):
            return True
        code = formula.__code__
        tree = self.run.codebase.index.find(code, formula.__globals__)[1]
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        return not (code.co_flags & inspect.CO_VARARGS) and names.isdisjoint(
            code.co_varnames[: code.co_argcount]
        )

    def run_formula(self, variable: Any, period: Any) -> Value:
        """Return the result of the formula that is in force, converted to the variable's type."""
        run, formula = self.run, variable.get_formula(period)
        if variable.name in self._running:  # OpenFisca cuts such a spiral short, with a default value
            raise unsupported(f"`{variable.name}`, whose formula leads back to itself,")
        if variable.value_type not in (bool, int, float):
            raise unsupported(f"the formula of `{variable.name}`, which gives neither a bool nor a number,")
        args = [Population(self, variable.entity), Constant(period), Parameters(self.system.parameters)]
        self.formulas.add(formula)
        self._running.append(variable.name)
        try:
            result = run.call(
                run.heap.lift(formula), [Atom(each) for each in args[: formula.__code__.co_argcount]]
            )
        finally:
            self._running.pop()

        def converted(array: arrays.Array) -> Value:
            if array.ndim != (1 if array.people else 0):
                raise unsupported(f"the formula of `{variable.name}`, which gives no value for each person,")
            return self._vector(variable, arrays.cells_of(run.machine, array)[0])

        default = run.heap.lift(variable.default_value)
        return arrays.with_arrays(
            run, [run.machine.cases(result, lambda r: default if is_atom(r, None) else r)], converted
        )

    def _vector(self, variable: Any, value: Value) -> Value:
        if variable.value_type not in (bool, int, float):
            if not (isinstance(value, Term) and getattr(variable, "possible_values", None)):
                raise unsupported(f"`{variable.name}`, which is not a bool, a number or an enum,")
            return Atom(EnumVector(variable.possible_values, value))
        dtype = real_numpy().dtype(variable.dtype).type
        vector = for_everyone(self.run, dtypes.as_dtype(self.run.machine, value, dtype))
        # OpenFisca hands out the array in its cache, so a change to it would show in later reads.
        for option in options_of(vector):
            held(option).is_shared = True
        return vector


@dataclass
class Population(Foreign):
    """The first argument of a formula: all the persons, or all the groups of one kind."""

    simulation: Simulation
    entity: Any


def _read(run: Run, population: Population, name: Value, period: Value, options: Value) -> Value:
    simulation, wanted, when = population.simulation, real_argument(name), real_argument(period)
    run.state(Calendar).reads_the_date |= isinstance(when, str | int)  # as "2024-01" may be this period
    when = by_openfisca(lambda: importlib.import_module("openfisca_core.periods").period(when))
    variable = simulation.system.get_variable(wanted)
    if variable is None or variable.entity.key != population.entity.key:
        message = f"a {population.entity.key} has no variable `{wanted}`"
        raise VerifairError("unknown-name", message + suggestion(wanted, simulation.system.variables))
    if is_atom(options, None):
        return simulation.calculate(variable, when)
    if [str(real_argument(each)).upper() for each in arrays.fixed_items(run, options) or ()] != ["ADD"]:
        raise unsupported("reading a variable with any option but `ADD`")
    parts = by_openfisca(lambda: when.get_subperiods(variable.definition_period))
    run.state(Calendar).note_parts(parts)
    add = functools.partial(run.binary, "+")
    return functools.reduce(
        add, (simulation.calculate(variable, part) for part in parts), cast(Value, run.terms.const(0))
    )


@handles(Population)
class _PopulationHandler(TypeHandler):
    def call(self, run: Run, value: Value, args: list[Value], keywords: Keywords) -> Value:
        def model(run: Run, /, variable_name: Value, period: Value, options: Value = NONE) -> Value:
            return _read(run, held(value), variable_name, period, options)

        return call_model(run, model, held(value).entity.key, args, keywords)

    def attribute(self, run: Run, value: Value, name: str) -> Value:
        population: Population = held(value)
        groups = {entity.key: entity for entity in population.simulation.system.group_entities}
        if population.entity.is_person and name in groups:
            return Atom(Population(population.simulation, groups[name]))
        raise arrays.other_rows(f"`{name}` of a {population.entity.key}")
