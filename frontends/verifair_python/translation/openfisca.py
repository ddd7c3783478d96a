"""Makes a `Program` of an OpenFisca formula, such as `benefits.py:pension.formula`.

What a variable or a parameter means is settled by the code that builds the country's system, which may apply
reforms. So the package is really imported, which needs `--trust`. The formulas are then read like any live
function, and a witness is replayed in a real simulation of one person.
"""

import dataclasses
import datetime
import importlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from verifair.calling.contract import Contract, Leaf
from verifair.calling.imported import Importable, ImportedModule
from verifair.files.drafts import is_same_file
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.domains import Domain, Interval, listing, union
from verifair.ir.program.inputs import DomainSource, Input, declare_input
from verifair.ir.program.program import Behavior, Program
from verifair.ir.values.symbolic import Value
from verifair.runtime.errors import Span, VerifairError, first_line, suggestion, unsupported
from verifair.runtime.host import deep_recursion
from verifair.runtime.notes import Assumption, Reason
from verifair.semantics.machine import Machine
from verifair_python import library
from verifair_python.codebase.code_index import names_used
from verifair_python.codebase.codebase import Codebase
from verifair_python.interpreter.core import Interpreter
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.library.openfisca.legislation import Calendar, by_openfisca
from verifair_python.library.openfisca.simulation import Plan, Simulation
from verifair_python.loading.locate import Location
from verifair_python.objects.inferred_types import InferredTypes, InputsRevised
from verifair_python.signature import words
from verifair_python.signature.declaring import InputDeclarer
from verifair_python.syntax.source import read_source

_PERIOD = "period"
_NEVER = "9999-12-31"
_GAP_TESTS = ("isnan", "isinf", "isfinite", "nan_to_num")


def load_formula(location: Location, variable: str, span: Span, context: LoadContext) -> Program:
    """Return the program of the formula at this location, given the name and place of its variable."""
    library.load()
    if not context.trust:
        message = (
            f"`{variable}` is an OpenFisca variable, whose meaning is known only once its package is imported"
        )
        raise VerifairError("untrusted-file", message, "add --trust if you trust its code", span)
    start = _country_package(location.path)
    module = ImportedModule(Importable(str(start), start.parent.name, "", (str(start.parent.parent),)))
    system = module.run(lambda: _system_of(start.parent.name))
    with deep_recursion:
        program: Program = module.run(_Formula(system, location, span, context).program)
    replay = program.run
    assert replay is not None
    return dataclasses.replace(program, run=lambda person: module.run(lambda: replay(person)))


def _country_package(path: str) -> Path:
    """Return the `__init__.py` of the nearest package above the file that defines a country's system."""
    for folder in Path(path).absolute().parents:
        start = folder / "__init__.py"
        if start.is_file() and "CountryTaxBenefitSystem" in read_source(str(start), folder.name).text:
            return start
    message = f"no package above {path} defines `CountryTaxBenefitSystem`"
    raise VerifairError("unsupported-target", message, "check the file where it lies in its country package")


def _system_of(package: str) -> Any:
    try:
        return importlib.import_module(package).CountryTaxBenefitSystem()
    except Exception as error:
        message = f"`{package}.CountryTaxBenefitSystem()` raises {first_line(error)}"
        raise VerifairError("module-raises", message, "install what it needs") from None


def _domain_of(variable: Any, has_gaps: bool = False) -> Domain:
    """Return all the values that a variable's type allows. An enum's are the names of its members.

    A float is finite, unless its default is not or the code expects that it `has_gaps`.
    """
    if variable.value_type is bool:
        return listing([False, True])
    if variable.value_type in (int, float):
        numpy, sort = real_numpy(), variable.value_type
        limits = (numpy.iinfo if sort is int else numpy.finfo)(variable.dtype)
        finite = union([Interval(sort, sort(limits.min), sort(limits.max))])
        if sort is float and has_gaps:
            return finite | listing([math.nan, math.inf, -math.inf])
        return (
            finite if math.isfinite(default := variable.default_value) else finite | listing([float(default)])
        )
    if not getattr(variable, "possible_values", None):
        raise unsupported(f"`{variable.name}`, which is not a bool, a number or an enum,")
    return listing(variable.possible_values.__members__)


def _period_around(variable: Any, day: str) -> Any:
    """Return the period of the variable's own length that has this day. Eternity is taken at the day."""
    today, unit = (
        importlib.import_module("openfisca_core.periods").period(day),
        str(variable.definition_period),
    )
    around = {"year": "this_year", "month": "first_month", "week": "first_week", "weekday": "first_weekday"}
    return getattr(today, around[unit]) if unit in around else today


class _Formula:
    """The translation of one formula at one period."""

    def __init__(self, system: Any, location: Location, span: Span, context: LoadContext) -> None:
        self.system, self.span, self.name = system, span, location.function or ""
        context, self.words = words.split_words(context)
        self.has_gaps = False  # whether a formula tests for NaN or an infinity
        self.stated_period = context.specs.get(_PERIOD, "").strip("{}\"' ")
        context.used_domains.add(_PERIOD)
        domains = {name: domain for name, domain in context.domains.items() if name != _PERIOD}
        self.context = dataclasses.replace(context, domains=domains)
        self._find_formula(location)
        self.plan = Plan(context.secrets, set(domains))
        self.reads: dict[str, tuple[Any, list[Any]]] = {}  # each input's variable, and the periods it is for

    def _find_formula(self, location: Location) -> None:
        """Set `variable`, the `period` to check, and the day `until` which the formula is in force."""
        name, _, method = self.name.partition(".")
        self.variable = variable = self.system.get_variable(name)
        formulas = dict(variable.formulas) if variable and not variable.is_neutralized else {}
        starts = [day for day, formula in formulas.items() if method in ("", formula.__name__)]
        if not starts or not is_same_file(formulas[starts[-1]].__code__.co_filename, location.path):
            near = suggestion(method, [formula.__name__ for formula in formulas.values()])
            message = f"the country's system has no formula `{self.name}` from {location.path}{near}"
            raise VerifairError("target-not-found", message, "name a variable with a formula", self.span)
        later = [
            datetime.date.fromisoformat(day) - datetime.timedelta(1) for day in formulas if day > starts[-1]
        ]
        self.until = min([*map(str, later), str(variable.end or _NEVER)])
        self.period = _period_around(variable, max(starts[0], min(str(datetime.date.today()), self.until)))
        if self.stated_period:
            periods = importlib.import_module("openfisca_core.periods")
            stated = by_openfisca(lambda: periods.period(self.stated_period))
            self.period = _period_around(variable, str(stated.start))
            if (unit := str(variable.definition_period)) != "eternity" and not self.period.contains(stated):
                message = f"`{name}` is defined by the {unit}, and {stated} is more than one"
                raise VerifairError("bad-option", message, f"give one, as in --domain period={self.period}")
        if variable.get_formula(self.period) not in [formulas[day] for day in starts]:
            message = f"`{self.name}` is not in force in {self.period}"
            hint = f"give a period from {starts[0]} to {self.until}, as in --domain period={self.until[:7]}"
            raise VerifairError("bad-option", message, hint)

    def program(self) -> Program:
        context, terms = self.context, self.context.terms
        self._discover_inputs()
        for secret in context.secrets:  # one that the formula never reads is still an input of the simulation
            if secret not in self.reads and (variable := self.system.get_variable(secret)):
                self.reads[secret] = variable, [_period_around(variable, str(self.period.start))]
        leaves = {
            name: Leaf(name, self.span, _domain_of(variable, self.has_gaps))
            for name, (variable, _) in self.reads.items()
        }
        declarer = InputDeclarer(context, Contract(dict(leaves), 0, (), False, self.span), InferredTypes())
        inputs = declarer.inputs()
        behavior, simulation = self._run({item.name: item for item in inputs})
        outside = simulation.run.codebase.outside
        settings = {*outside.variables, *outside.absent_files()}
        stated = {name: word for name, word in self.words.items() if name not in settings}
        words.check_words(Contract({}, 0, (), False, self.span), stated, ())
        doubt = self._unread_variable() or outside.doubt(self.words, is_imported=True)
        notes = [
            *outside.notes,
            Assumption("imported", "the country package is really imported, and simulates it (--trust)"),
            Assumption("period", f"the period is {self.period} (--domain period=... for another)"),
        ]
        return Program(
            self.name,
            self.span,
            terms,
            tuple(inputs),
            behavior,
            terms.true,
            (*declarer.notes, *notes),
            self._replay,
            runner="in OpenFisca",
            unprovable=doubt or self._other_days() or self._other_periods(simulation),
            unknown_surroundings=doubt,
        )

    def _discover_inputs(self) -> None:
        """Run the formula on the widest domains, until it is settled which variables are inputs."""
        terms, rows = self.context.terms, self.context.rows
        before = dict(terms.sites), list(terms.chosen)
        while True:
            self.reads = {}
            try:
                simulation = self._run({})[1]
            except InputsRevised:
                continue
            finally:
                terms.sites, terms.chosen = dict(before[0]), list(before[1])
            if not self.has_gaps and any(
                not names_used(each).isdisjoint(_GAP_TESTS) for each in simulation.formulas
            ):
                self.has_gaps = True
                continue
            harmless = (name for name, hides in simulation.hides_secret.items() if not hides)
            if not (in_data := {name for name in harmless if rows and rows.find(name)}):
                return
            self.plan.given |= in_data

    def _run(self, inputs: dict[str, Input]) -> tuple[Behavior, Simulation]:
        terms = self.context.terms

        def read_input(variable: Any, period: Any) -> Value:
            name = self._input_name(variable, period)
            if name not in inputs:
                inputs[name] = declare_input(
                    terms, name, _domain_of(variable, self.has_gaps), DomainSource.ANNOTATION
                )
            return inputs[name].value

        machine = Machine(terms, self.context.possible)
        run = Interpreter(machine, Codebase(self.context))
        simulation = Simulation(run, self.system, self.plan, read_input)

        def body() -> Value:
            terms.here = (self.span,)
            return run.heap.snapshot(simulation.run_formula(self.variable, self.period), True, True)

        return machine.run(body), simulation

    def _input_name(self, variable: Any, period: Any) -> str:
        """Return the variable's name for the first period that is read, and `name_2024_05` for another.

        A secret has one value for all its periods, so that a witness changes it everywhere.
        """
        periods = self.reads.setdefault(variable.name, (variable, [period]))[1]
        if period in periods or str(variable.definition_period) == "eternity":
            return str(variable.name)
        if variable.name in self.plan.secrets:
            periods.append(period)
            return str(variable.name)
        name = f"{variable.name}_{str(period).replace('-', '_')}"
        self.reads[name] = variable, [period]
        return name

    def _unread_variable(self) -> Reason | None:
        """Return the doubt about a formula that was not read. It blocks a requirement as well as a proof."""
        for name, error in self.plan.unread.items():
            hint = f"if callers give it as an input, say so with --domain {name}=SPEC"
            return Reason(
                "unread-variable", f"the secret may arrive through `{name}`: {error.message}; {hint}"
            )
        return None

    def _other_days(self) -> Reason | None:
        if "today" in self.words or not any(note.code == "today" for note in self.context.terms.assumptions):
            return None
        return Reason(
            "guess-hides-code", "a formula reads the clock; add --domain today=now to check today alone"
        )

    def _other_periods(self, simulation: Simulation) -> Reason | None:
        """Return why a proof about these inputs would not hold in every period, if it would not."""
        for name, (_, periods) in self.reads.items():
            if len(periods) > 1:
                return Reason(
                    "other-periods", f"`{name}` is read for several periods, and may differ by period"
                )
        why = None if self.stated_period else self._why_later_periods_differ(simulation)
        hint = "check each period on its own, with --domain period=..."
        return Reason("other-periods", f"{why}; {hint}") if why else None

    def _why_later_periods_differ(self, simulation: Simulation) -> str | None:
        """Return why the formula could act otherwise in a later period in which it is in force."""
        calendar, start = simulation.run.state(Calendar), str(self.period.start)
        calendar.note_changes(self.variable.name, start, self.variable.formulas)
        for day, name, read_for in sorted(calendar.changes):
            if day <= self.until or read_for > start:  # what is read ahead may lie beyond `until`
                return f"`{name}` changes on {day}, and it is read for {read_for}"
        # The alignment only decides which inputs are the same, so it cannot keep the secret from being read.
        is_aligned = calendar.aligns_to_years and str(self.period.unit) != "year" and simulation.secret_reads
        return (
            "the formula depends on the date of its period" if calendar.reads_the_date or is_aligned else None
        )

    def _replay(self, person: Mapping[str, object]) -> object:
        builder = importlib.import_module("openfisca_core.simulations").SimulationBuilder()
        simulation = builder.build_default_simulation(self.system, 1)
        for name, (variable, periods) in self.reads.items():
            for period in periods:
                simulation.set_input(variable.name, period, real_numpy().array([person[name]]))
        return simulation.calculate(self.variable.name, self.period)[0]
