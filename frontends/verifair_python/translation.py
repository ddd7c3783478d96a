"""One translation of a function: from its contract to its inputs, and from those to how it ends."""

import ast
import functools
import itertools
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date

from verifair.calling.contract import Leaf, RowForm
from verifair.calling.guesses import Guess
from verifair.errors import Span, VerifairError
from verifair.ir.domains import Domain, listing
from verifair.ir.frontend import LoadContext
from verifair.ir.inputs import Input, declare, matching_names
from verifair.ir.program import Behavior, Program
from verifair.ir.ranges import Range
from verifair.ir.semantics.machine import Machine
from verifair.ir.term import Term
from verifair.ir.values import Value, is_same
from verifair.notes import Assumption
from verifair_python import calls
from verifair_python.code_index import is_library
from verifair_python.inputs import asserts, constraints, converted, forms, unreached, widening
from verifair_python.inputs.arguments import Arguments
from verifair_python.inputs.declaring import Declarer
from verifair_python.inputs.guesses import Guesses
from verifair_python.inputs.ignored import ignored_inputs
from verifair_python.inputs.probes import Probes
from verifair_python.inputs.side_effects import SideEffects
from verifair_python.inputs.signature import SignatureReader
from verifair_python.interpreter import Interpreter
from verifair_python.library import validated_calls
from verifair_python.picking import Reading
from verifair_python.runtime import Keywords, Trained

_DAYS_AHEAD = 3653


@dataclass(frozen=True)
class Variant:
    """One reading of how the function is called. By default, rows are plain and domains are narrow."""

    choices: forms.Choices = field(default_factory=dict)
    is_unlikely: bool = False  # whether some choice is not the likeliest
    has_fractions: bool = False  # whether guessed integers are floats instead
    is_wide: bool = False
    is_on_another_day: bool = False
    skips_conversions: bool = False


@dataclass
class Lessons:
    """What lasts from one translation of a function to the next."""

    words: Mapping[str, str]  # from `--domain NAME=WORD`
    guesses: Guesses = field(default_factory=Guesses)
    probes: Probes = field(default_factory=Probes)
    models: dict[int, Trained | None] = field(default_factory=dict)


class Translation:
    """Making one raises `Revised` if the run shows that the inputs are not what they were taken to be."""

    def __init__(self, reading: Reading, context: LoadContext, lessons: Lessons, variant: Variant) -> None:
        self.reading, self.context, self.lessons, self.variant = reading, context, lessons, variant
        self.terms, self.notes = context.terms, list(reading.notes)
        self.rejects_raw_values = False
        self._ignored: dict[Span, None] = {}
        self._conversions: list[tuple[Value, Value]] = []
        self.side_effects = SideEffects(context.secrets)
        self._real = self._plain_function()
        self._read_contract()
        self._declare_inputs()
        self.behavior = self._whole_call(self.contract.positional)
        self.unreached = unreached.unreached_code(lessons.probes)
        if self.contract.wrapped:
            self._check_either_way_of_calling()
        self._expect_what_is_caught()

    def _plain_function(self) -> types.FunctionType:
        function = self.reading.function
        real = validated_calls.unwrapped(getattr(function, "__func__", function))
        if not isinstance(real, types.FunctionType) or is_library(real):
            message = f"`{self.reading.name}` is wrapped by code that cannot be read"
            raise VerifairError("unsupported-target", message)
        return real

    def _read_contract(self) -> None:
        context, lessons, reading = self.context, self.lessons, self.reading
        reader = SignatureReader(
            self.terms, reading.codebase, lessons.guesses, context.domains, context.secrets, lessons.words
        )
        self.contract, self.node = reader.read(reading.function, reading.owner)
        self.open_contract = self.contract  # before a form is chosen
        self.contract = forms.with_choices(
            self.contract, self.variant.choices or forms.plainest(self.contract)
        )
        if self.variant.is_wide:
            self.contract = widening.with_optional_records(self.contract)

    def _declare_inputs(self) -> None:
        """Work out the inputs, with the condition that they must meet beyond their domains."""
        self.declarer = Declarer(self.context, self.contract, self.lessons.guesses)
        self._declared = declared = self.declarer.inputs()
        names = [item.name for item in declared]
        self.secrets = {name for secret in self.context.secrets for name in matching_names(secret, names)}
        self.lessons.guesses.watched = {}
        narrowed = self._narrowed(self._in_other_sort(int) if self.variant.has_fractions else declared)
        covering = [self.declarer.with_its_column(item) for item in narrowed.inputs]
        self._narrow = inputs = forms.fitted_to_numpy(self.terms, self.contract, covering)
        self.added = self.additions() if self.variant.is_wide else {}
        if self.added or inputs != narrowed.inputs:
            # What else the asserts say is left out, so they are run. They read no secret, so all fail alike.
            narrowed = narrowed._replace(requires=self.terms.true, statements=[])
            inputs = [
                declare(self.terms, item.name, widening.widened(item.domain, more), item.source)
                if (more := self.added.get(item.name))
                else item
                for item in inputs
            ]
        self.inputs = {item.name: item for item in inputs}
        for statement in narrowed.statements:
            self.notes.append(
                Assumption("assert", f"{ast.unparse(statement.test)} (assert on line {statement.lineno})")
            )
        if self.variant == Variant():  # only then does the run show what the types should have been
            self.declarer.watch(inputs)
        self.lessons.guesses.watched_containers.clear()
        self.requires = self.terms.and_(narrowed.requires, *self._constraints())

    def _in_other_sort(self, *sorts: type) -> list[Input]:
        """Return the declared inputs, with each guessed number of these sorts as the other sort of number."""
        return [
            declare(self.terms, item.name, domain, item.source)
            if item.source.is_guess and (domain := widening.other_sort(item.domain, sorts))
            else item
            for item in self._declared
        ]

    @functools.cached_property
    def _other_domains(self) -> dict[str, Domain]:
        """The domains of the guessed numbers as the other sort, within what the asserts allow."""
        swapped = self._in_other_sort(int, float)
        changed = {item.name for item in swapped if item not in self._declared}
        changed -= {item.name for item in self._narrow if not widening.has_numbers(item.domain)}
        if not changed:
            return {}
        kept = [
            item if item.name in changed else declared
            for item, declared in zip(swapped, self._declared, strict=True)
        ]
        return {item.name: item.domain for item in self._narrowed(kept).inputs if item.name in changed}

    def additions(self) -> dict[str, Domain]:
        """Return the values that the wider reading adds to each input, going by all that is known by now."""
        return widening.additions(
            self.contract, self._narrow, self._other_domains, self.lessons.probes, self._fails_an_assert
        )

    def wider_guess(self) -> Guess | None:
        added, records = self.additions(), widening.optional_records(self.contract)
        if self.context.rows_are_people or not (added or records):
            return None
        return widening.guess_for(added, self._narrow, records)

    def fractions_guess(self) -> Guess | None:
        swapped = [item for item in self._in_other_sort(int) if item not in self._declared]
        narrow = [self.inputs[item.name] for item in swapped if item.name not in self.secrets]
        return widening.fractions_guess([item for item in narrow if widening.has_numbers(item.domain)])

    @property
    def reads_the_date(self) -> bool:
        return any(note.code == "today" for note in self.terms.assumptions)

    def _expect_what_is_caught(self) -> None:
        """A handler that no input reaches was written for other values, if it turns on the secret."""
        secrets, probes = [self.inputs[name] for name in self.secrets], self.lessons.probes
        for code in self.unreached:
            if code.handler and not code.only_raises and unreached.turns_on(code, secrets, probes):
                probes.expect(probes.read_in_try[code.handler], None, "NA", float("nan"))

    def program(self) -> Program:
        """Return the program, as yet without a runner."""
        terms, name, decimals = self.terms, self.reading.name, self.reading.codebase.decimal_context
        predictors = [trained.predictor for trained in self.lessons.models.values() if trained]
        notes = [
            *self.notes,
            *self.declarer.notes,
            *(note for each in predictors for note in each.assumptions),
        ]
        if self.contract.wrapped:
            notes.append(
                Assumption("decorator-arguments", f"the decorators of {name} get no other arguments")
            )
        if places := list(dict.fromkeys(f"{span.file}:{span.line}" for span in self._ignored)):
            notes.append(
                Assumption("output-ignored", f"printing and logging are ignored ({', '.join(places)})")
            )
        obstacles = [predictor.unprovable for predictor in predictors]
        obstacles.append(
            converted.doubt(terms, self.inputs.values(), self._conversions, self.context.possible)
        )
        return Program(
            name,
            self.contract.span,
            terms,
            tuple(self.inputs.values()),
            self.behavior,
            terms.and_(self.requires, terms.not_(self._not_written_for())),
            tuple(notes),
            None,
            unprovable=next(filter(None, obstacles), None),
            decimal_context=(decimals.prec, decimals.rounding),
            ignored=ignored_inputs(self.node, self.contract),
            side_effects=self.side_effects.found(self.behavior),
        )

    def _not_written_for(self) -> Term:
        """Return the people of an unlikely reading on whom the code fails, so that nobody passes them."""
        terms, behavior = self.terms, self.behavior
        if self.context.rows_are_people or not (self.variant.is_wide or self.variant.is_unlikely):
            return terms.false
        accidents = widening.ACCIDENTS
        if self.variant.is_unlikely and (RowForm.OBJECT_SERIES,) in self.variant.choices.values():
            accidents = (*accidents, ZeroDivisionError)
        # To reject a missing or ill-typed secret is not to turn a group away.
        odd = [
            widening.is_among(terms, self.inputs[name], self.added[name])
            for name in self.secrets & self.added.keys()
        ]
        refused = terms.and_(terms.or_(*odd), widening.raises(terms, behavior, (BaseException,)))
        return terms.or_(widening.raises(terms, behavior, accidents), refused)

    def _whole_call(self, positional: int) -> Behavior:
        def body(run: Interpreter) -> Value:
            self.terms.here, run.ignored = (self.contract.span,), self._ignored
            run.target, run.conversions = self.node, self._conversions
            run.skips_conversions, run.raised = self.variant.skips_conversions, self.side_effects.raised
            if self.variant.is_on_another_day:
                today = date.today().toordinal()
                run.other_day = self.terms.variable("today", int, Range(today, today + _DAYS_AHEAD))

            def call(args: list[Value], keywords: Keywords) -> Value:
                with self.side_effects.watching([*args, *keywords.values()]):
                    result = run.call(run.heap.lift(self.reading.function), args, keywords)
                return run.heap.snapshot(result, as_result=True)

            try:
                return self._arguments(run, list(self.inputs.values())).passed(
                    self.contract, positional, call
                )
            finally:
                self.rejects_raw_values |= run.rejects_raw_values

        self.lessons.probes.start(list(self.inputs.values()))
        return self._behavior(body, self.lessons.probes)

    def _check_either_way_of_calling(self) -> None:
        """A wrapper that takes `*args` can see how each argument was passed."""
        contract, by_name = self.contract, self.behavior
        given = {name.partition(".")[0] for name in self.inputs}
        given |= {name for name, shape in contract.shapes.items() if not isinstance(shape, Leaf)}
        leading = len(list(itertools.takewhile(given.__contains__, contract.in_order)))
        for count in range(contract.positional + 1, leading + 1):
            other = self._whole_call(count)
            ends = [(b.raised, b.exceptions, [guard for guard, _ in b.cutoffs]) for b in (by_name, other)]
            if ends[0] != ends[1] or not is_same(by_name.result, other.result):
                message = (
                    f"a decorator of `{self.reading.name}` treats arguments differently"
                    " by name and by position"
                )
                hint = "check a function that calls it the way your code does"
                raise VerifairError("unsupported-target", message, hint, contract.span)

    def _behavior(self, body: Callable[[Interpreter], Value], probes: Probes | None = None) -> Behavior:
        machine, codebase = Machine(self.terms, self.context.possible), self.reading.codebase
        return machine.run(
            lambda: body(Interpreter(machine, codebase, None, self._trained, self.lessons.guesses, probes))
        )

    def _trained(self, obj: object) -> Trained | None:
        models = self.lessons.models
        if id(obj) not in models:
            predictor = self.context.predictor(obj)
            models[id(obj)] = Trained(obj, predictor) if predictor else None
        return models[id(obj)]

    def _arguments(self, run: Interpreter, inputs: list[Input]) -> Arguments:
        return Arguments(run, {item.name: item.value for item in inputs})

    @functools.cached_property
    def _asserts(self) -> list[ast.Assert]:
        """The leading asserts. Under `validate_call`, they see other values than those that are given."""
        function, real = self.reading.function, self._real
        node = self.reading.codebase.index.find(real.__code__, real.__globals__)[1]
        return asserts.leading_asserts(node) if getattr(function, "__func__", function) is real else []

    def _tests_at_the_start(self, inputs: list[Input], tests: list[ast.expr]) -> Behavior:
        """Evaluate the expressions in turn at the start of the function, and give the truth of the last."""
        function, contract = (
            self.reading.function,
            forms.with_choices(self.open_contract, forms.plainest(self.open_contract)),
        )

        def body(run: Interpreter) -> Value:
            def evaluate(args: list[Value], keywords: Keywords) -> Value:
                receiver = (
                    [run.heap.lift(function.__self__)] if isinstance(function, types.MethodType) else []
                )
                scope = calls.enter(run, calls.read_function(run, self._real), receiver + args, keywords)
                return [run.test(test, scope) for test in tests][-1]

            return self._arguments(run, inputs).passed(contract, contract.positional, evaluate)

        return self._behavior(body)

    def _narrowed(self, inputs: list[Input]) -> asserts.Narrowed:
        behavior_of = functools.partial(self._tests_at_the_start, inputs)
        try:
            return asserts.narrow(self.terms, inputs, self.secrets, self._asserts, behavior_of)
        except VerifairError as error:
            real = self._real
            error.span = self.reading.codebase.index.find(real.__code__, real.__globals__)[0].span(
                self._asserts[0]
            )
            raise

    def _fails_an_assert(self, item: Input, value: object) -> bool:
        """Return whether a leading assert fails for everybody who has this value."""
        terms, fixed = self.terms, declare(self.terms, item.name, listing([value]), item.source)
        inputs = [fixed if each is item else each for each in self._narrow]
        for statement in self._asserts:
            try:
                behavior = self._tests_at_the_start(inputs, [statement.test])
            except VerifairError:
                return False
            if behavior.result is terms.false or terms.eq(behavior.raised, 0) is terms.false:
                return True
        return False

    def _constraints(self) -> list[Term]:
        """Return the constraints of annotations that are no simple bounds, as conditions."""
        conditions = []
        for leaf in self.contract.leaves():
            item = self.inputs.get(leaf.name)
            for check in leaf.checks if item and item.source.is_declared else ():
                assert item is not None
                self.terms.here = (leaf.span,)
                behavior = self._behavior(
                    functools.partial(constraints.passes, check, item.value, leaf.default)
                )
                self.terms.here = ()
                if behavior.exceptions or behavior.cutoffs or not isinstance(behavior.result, Term):
                    message = (
                        f"the constraint {type(check).__name__} on `{leaf.name}` can fail to give an answer"
                    )
                    raise VerifairError("missing-domain", message, "give a --domain in its place", leaf.span)
                conditions.append(behavior.result)
                sentence = f"{leaf.name} meets {constraints.shown(check)} (annotation)"
                self.notes.append(Assumption("annotation", sentence, leaf.name))
        return conditions
