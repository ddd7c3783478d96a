"""Declares the inputs of a function under one reading, and finds the values that a wider one would add."""

import ast
import functools
import types
from collections.abc import Callable
from dataclasses import replace

from verifair.calling.guesses import Guess
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.domains import Domain
from verifair.ir.program.inputs import Input, declare_input, matching_names
from verifair.ir.program.program import Behavior
from verifair.ir.values.symbolic import Value
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption
from verifair_python.codebase.code_index import is_library
from verifair_python.interpreter.core import Interpreter
from verifair_python.library.pydantic import validated_calls
from verifair_python.signature import forms, widening
from verifair_python.signature.declaring import InputDeclarer
from verifair_python.signature.preconditions import Preconditions
from verifair_python.signature.reader import SignatureReader
from verifair_python.signature.stored_dtypes import with_stored_dtypes
from verifair_python.translation.readings import CallReading, Discoveries
from verifair_python.translation.target import TargetFunction


class CallInputs:
    """The contract of a function and its inputs, with what declaring them assumes in `notes`.

    `run` gives the behavior of some code, and is used on the function's asserts and constraints.
    """

    def __init__(
        self,
        target: TargetFunction,
        context: LoadContext,
        discoveries: Discoveries,
        reading: CallReading,
        run: Callable[[Callable[[Interpreter], Value]], Behavior],
    ) -> None:
        self.target, self.context, self.discoveries, self.reading = target, context, discoveries, reading
        self.terms, self._run = context.terms, run
        self.notes: list[Assumption] = []
        self._real = self._plain_function()
        self._read_contract()
        self._declare_inputs()

    def _plain_function(self) -> types.FunctionType:
        """Return the target without any `validate_call` around it."""
        function = self.target.function
        real = validated_calls.unwrapped(getattr(function, "__func__", function))
        if not isinstance(real, types.FunctionType) or is_library(real):
            message = f"`{self.target.name}` is wrapped by a library's code, which cannot be read"
            raise VerifairError("unsupported-target", message, "check the function without its decorator")
        return real

    def _read_contract(self) -> None:
        context, known, target = self.context, self.discoveries, self.target
        if rows := context.rows:
            aside = {rows.find(name) for name in context.set_aside}
            known.inferred.columns = [column for column in rows.columns if column not in aside]
        reader = SignatureReader(
            self.terms,
            target.codebase,
            known.inferred,
            context.domains,
            context.secrets,
            known.words,
            context.rows,
        )
        # This is the contract before a form is chosen.
        self.open_contract, self.node = (
            target.app.contract(reader, context) if target.app else reader.read(target.function, target.owner)
        )
        names = [shape.name for shape in self.open_contract.shapes.values()]
        known.inferred.only_row = names[0] if len(names) == 1 and not target.app else None
        if hasattr(target.compiled, "ufunc"):  # which takes no argument by name
            self.open_contract = replace(self.open_contract, positional=len(self.open_contract.in_order))
        if self.reading.has_arrays or self.reading.has_numpy_scalars:
            self.open_contract = forms.from_numpy(
                self.open_contract, self.reading.has_arrays, self.reading.optional_arrays
            )
        known.rows = forms.possible_frames(self.open_contract)
        known.columns = forms.possible_columns(self.open_contract)
        choices = self.reading.choices or forms.plain_choices(self.open_contract)
        self._narrow_contract = forms.with_choices(self.open_contract, choices)
        self.optional = self.records_to_make_optional() if self.reading.is_wide else {}
        self.contract = widening.with_optional_records(self._narrow_contract, self.optional)

    def records_to_make_optional(self) -> dict[str, list[object]]:
        found = widening.optional_records(self._narrow_contract, self.discoveries.probes)
        return {
            name: values for name, values in found.items() if name not in self.discoveries.inferred.called
        }

    def _declare_inputs(self) -> None:
        """Set `inputs`, and in `requires` the condition that they must meet beyond their domains."""
        self.declarer = InputDeclarer(self.context, self.contract, self.discoveries.inferred)
        self._declared = declared = self.declarer.inputs()
        names = [item.name for item in declared]
        self.secrets = {name for secret in self.context.secrets for name in matching_names(secret, names)}
        self.discoveries.inferred.watched = {}
        plainest = forms.with_choices(self.open_contract, forms.plain_choices(self.open_contract))
        self._preconditions = Preconditions(
            self.terms,
            self.target.app or self.target.function,
            self._real,
            self.target.codebase,
            plainest,
            self._run,
        )
        unbounded = self._in_other_sort(int) if self.reading.has_fractions else declared
        narrowed = self._preconditions.narrowed(unbounded, self.secrets)
        covering = [self.declarer.widen_to_column(item) for item in narrowed.inputs]
        self._narrow = inputs = forms.fit_to_numpy(self.terms, self.contract, covering)
        self.added = self.added_values() if self.reading.is_wide else {}
        if self.added or inputs != narrowed.inputs:
            # The asserts' condition is over the old inputs, so it is dropped, and they run as ordinary code.
            # It reads no secret, so all groups fail it alike.
            narrowed = narrowed._replace(requires=self.terms.true, statements=[])
            inputs = [
                declare_input(self.terms, item.name, widening.widen(item.domain, more), item.source)
                if (more := self.added.get(item.name))
                else item
                for item in inputs
            ]
        self.inputs = {item.name: item for item in inputs}
        self.contract = forms.with_text_fields(self.contract, self.inputs)
        self.contract = with_stored_dtypes(self.contract, self.inputs, self.context.rows)
        for statement in narrowed.statements:
            sentence = f"{ast.unparse(statement.test)} (assert on line {statement.lineno})"
            self.notes.append(Assumption("assert", sentence))
        if self.reading == CallReading():  # only then does the run show what the types should have been
            self.declarer.watch(inputs)
        self.discoveries.inferred.watched_containers.clear()
        constraints = self._preconditions.constraints(self.contract, self.inputs, self.notes)
        self.requires = self.terms.and_(narrowed.requires, *constraints)

    def _in_other_sort(self, *sorts: type) -> list[Input]:
        """Return the declared inputs, with guessed numbers of these sorts swapped between int and float."""
        texts = {leaf.name for leaf in self.contract.leaves() if leaf.is_text}  # their conversions tell
        return [
            declare_input(self.terms, item.name, domain, item.source)
            if item.source.is_guess
            and item.name not in texts
            and (domain := widening.swap_int_and_float(item.domain, sorts))
            else item
            for item in self._declared
        ]

    @functools.cached_property
    def _other_domains(self) -> dict[str, Domain]:
        """The domain of each guessed number when int and float are swapped, within what the asserts allow."""
        swapped = self._in_other_sort(int, float)
        changed = {item.name for item in swapped if item not in self._declared}
        changed -= {item.name for item in self._narrow if not widening.has_numbers(item.domain)}
        if not changed:
            return {}
        kept = [
            item if item.name in changed else declared
            for item, declared in zip(swapped, self._declared, strict=True)
        ]
        narrowed = self._preconditions.narrowed(kept, self.secrets)
        return {item.name: item.domain for item in narrowed.inputs if item.name in changed}

    def added_values(self) -> dict[str, Domain]:
        """Return the values that the wider reading adds to each input, given what the runs have shown."""
        is_ruled_out = functools.partial(self._preconditions.rules_out, self._narrow)
        return widening.added_values(
            self.contract,
            self._narrow,
            self._other_domains,
            self.discoveries.probes,
            is_ruled_out,
            self.context.has_other_targets,
        )

    def wider_guess(self) -> Guess | None:
        """Return the guess that callers keep to the narrow domains, or None if there is nothing wider."""
        added, records = self.added_values(), self.records_to_make_optional()
        if self.context.rows_are_people or not (added or records):
            return None
        return widening.narrow_domains_guess(added, self._narrow, records)

    def fractions_guess(self) -> Guess | None:
        """Return the guess that the unannotated integers are whole, or None if there are none."""
        swapped = [item for item in self._in_other_sort(int) if item not in self._declared]
        narrow = [self.inputs[item.name] for item in swapped if item.name not in self.secrets]
        return widening.fractions_guess([item for item in narrow if widening.has_numbers(item.domain)])
