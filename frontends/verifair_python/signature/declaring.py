"""Gives each input its domain, from the first of these that has one.

    1. `--domain`
    2. the population, whether a function or the rows of the data
    3. an annotation
    4. a column of the data
    5. a guess from how the code uses the input

An input with none of these keeps its default, and the result states that as an assumption. If it has no
default either, that is an error.
"""

import difflib
import math
from collections.abc import Callable, Iterable

from verifair.calling.contract import Contract, Leaf, RecordShape, Row, RowForm, SequenceShape, Shape
from verifair.calling.guesses import Guess
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.domains import NUMBER, Absence, AnyText, Domain, Listed, listing
from verifair.ir.program.inputs import DomainSource, Input, declare_input, field_for, matching_names
from verifair.ir.terms.term import Term
from verifair.runtime.errors import UnknownLength, VerifairError
from verifair.runtime.notes import Assumption
from verifair.semantics.value_domains import covering
from verifair_python.objects.inferred_types import InferredTypes
from verifair_python.signature.stored_dtypes import expected_in_frame
from verifair_python.signature.widening import has_numbers

_ABSENT = listing([Absence.absent])


class InputDeclarer:
    """Declares the inputs of one contract, and collects in `notes` what that assumes."""

    def __init__(self, context: LoadContext, contract: Contract, inferred: InferredTypes) -> None:
        self.context, self.terms, self.contract, self.inferred = context, context.terms, contract, inferred
        self.notes = [note for part in contract.parts() for note in _shape_assumptions(part)]
        self.left_to_defaults: list[str] = []
        self._leaves = contract.leaves()
        self._cell_forms = contract.cell_forms()
        self._names = [leaf.name for leaf in self._leaves]
        self._unknown_name: VerifairError | None = None

    def inputs(self) -> list[Input]:
        """Return an input for each leaf of the contract that does not keep its default."""
        context, names = self.context, self._names
        # A secret that only the population knows is an input that the function never reads.
        unread = [s for s in context.secrets if not matching_names(s, names) and self._drawn(s)]
        names = [*unread, *names]
        secrets = self._resolved(context.secrets, names, "--secret")
        # `--domain debts=...` applies to every item of that list, and `debts.amount` to each item's field.
        patterns = {
            each.pattern.replace(".*", ""): each.pattern for each in self._leaves if "*" in each.pattern
        }
        shared = {
            patterns[found[0]]: given
            for given in context.domains
            if len(found := matching_names(given, patterns)) == 1 and given not in names
        }
        own = self._resolved([n for n in context.domains if n not in shared.values()], names, "--domain")
        context.used_domains.update(shared.values())
        inputs = []
        for leaf in [*(Leaf(name, self.contract.span, None) for name in unread), *self._leaves]:
            given = own.get(leaf.name) or shared.get(leaf.pattern)
            if item := self._input(leaf, context.domains[given] if given else None, leaf.name in secrets):
                inputs.append(item)
        return inputs

    def _resolved(self, given: Iterable[str], names: list[str], option: str) -> dict[str, str]:
        """Map the full name of each input to the name that `option` gives for it.

        A run may still discover more inputs, so the error for an unknown name is kept for `check_names`.
        """
        try:
            return self.context.resolved(given, names, option)
        except VerifairError as error:
            is_hidden = any(leaf.domain is None and not leaf.has_default for leaf in self._leaves)
            is_hidden |= self.contract.has_called_inputs
            if error.code != "unknown-name" or not (
                is_hidden or self.contract.open_records() or any(not leaf.is_sure for leaf in self._leaves)
            ):
                raise
            if rows := self.contract.open_records():
                error.hint = f"add a key that is never read with --domain {rows[0].name}.KEY=SPEC"
            self._unknown_name = self._unknown_name or error
        return self.context.resolved([name for name in given if matching_names(name, names)], names, option)

    def check_names(self) -> None:
        """Raise the error for an unknown name, if there was one. Call this once all inputs are known."""
        if self._unknown_name:
            raise self._unknown_name

    def watch(self, inputs: list[Input]) -> None:
        """Register the inputs whose types were guessed, so that the run can correct those types."""
        guessed = {leaf.name: leaf for leaf in self._leaves if leaf.source is DomainSource.USE}
        self.inferred.watched = {
            option: (leaf.name, leaf.is_sure)
            for item in inputs
            if item.source in (DomainSource.USE, DomainSource.ASSERT) and (leaf := guessed.get(item.name))
            for option in item.options
            if isinstance(option, Term) and not option.is_const
        }

    def _input(
        self, leaf: Leaf, override: Callable[[Domain | None], Domain] | None, is_secret: bool
    ) -> Input | None:
        """Return the input for a leaf, or None if the leaf keeps its default."""
        declared = leaf.domain
        if leaf.source is DomainSource.USE and declared:  # a guess must not affect how SPEC is read
            declared = _ABSENT if Absence.absent in declared else None
        if override:
            return declare_input(self.terms, leaf.name, override(declared), DomainSource.OPTION)
        if drawn := self._drawn(leaf.name):
            domain = covering(
                drawn(), None if leaf.source is DomainSource.USE else declared, is_converted=False
            )
            return declare_input(self.terms, leaf.name, domain, DomainSource.POPULATION)
        if leaf.source is DomainSource.OPTIONAL and self.context.rows_are_people:
            column = self.context.rows and self.context.rows.find(leaf.name)
            has_nulls = column and column.endswith(".given") and declared and None in declared
            values = [True, None] if has_nulls else [True]
            return declare_input(self.terms, leaf.name, listing(values), leaf.source)
        if item := self._from_rows(leaf):
            return item
        if leaf.has_default and not is_secret and (self.context.rows_are_people or leaf.domain is None):
            self._check_no_column_is_meant(leaf)
            self.left_to_defaults.append(leaf.name)
            self.notes.append(Assumption("keeps-default", f"{leaf.name} keeps its default", leaf.name))
            return None
        if leaf.domain is None:
            message = f"`{leaf.name}` has no domain: {leaf.why_none}"
            hint = f"annotate it as a scalar, enum or dataclass, or give --domain '{leaf.name}=...'"
            if leaf.is_list:
                error = UnknownLength("missing-domain", message, leaf.hint, leaf.span)
                error.name = f"{leaf.name}.length"
                raise error
            raise VerifairError("missing-domain", message, leaf.hint or hint, leaf.span)
        if not leaf.domain.parts:
            message = f"no value fits the annotation of `{leaf.name}`"
            raise VerifairError("empty-domain", message, "check its bounds", leaf.span)
        return declare_input(self.terms, leaf.name, leaf.domain, leaf.source)

    def _check_no_column_is_meant(self, leaf: Leaf) -> None:
        """Raise an error if a parameter is about to keep its default though a column has a similar name."""
        rows = self.context.rows
        if not (rows and self.context.rows_are_people and leaf.domain):
            return
        taken = {rows.find(name) for name in (*self._names, *self.context.secrets, *self.context.set_aside)}
        name = leaf.name.rpartition(".")[2].lower()
        for column in (each for each in rows.columns if each not in taken):
            plain = column.lower().replace(" ", "_")
            if f"_{name}_" in f"_{plain}_" or difflib.get_close_matches(name, [plain], cutoff=0.85):
                message = f"{rows.name} has no column `{name}`, and its column `{column}` may be meant"
                hint = f"rename the column, or add --domain {leaf.name}=default to keep the default"
                raise VerifairError("ambiguous-input", message, hint, leaf.span)

    def _from_rows(self, leaf: Leaf) -> Input | None:
        """Return the input with the values of its column, or None if the data does not apply to it.

        The data applies where the source declares no domain, and everywhere if its rows are the population.
        """
        rows, are_people = self.context.rows, self.context.rows_are_people
        is_guessed = leaf.source.is_guess
        if not rows or not rows.find(leaf.name) or not (are_people or is_guessed or leaf.domain is None):
            return None
        expected = leaf.domain.without(_ABSENT) if leaf.domain and leaf.has_hints else None
        if is_guessed and expected and has_numbers(expected):
            expected = NUMBER | listing(expected.listed)  # the data says whether they are whole
        if expected and None in expected and self._cell_forms.get(leaf.name) not in (None, RowForm.PLAIN):
            expected |= listing([math.nan])  # pandas marks a missing value with NaN
        if is_guessed and expected and not leaf.is_sure and rows.holds_only_yes_and_no(leaf.name):
            settle = f"say which, with --domain {leaf.name}=bool or --domain {leaf.name}=str"
            first = f"{leaf.name} is turned into a bool"
            other = f'{leaf.name} stays text, so that "no" is true'
            if self.context.guesses.takes_other(Guess(f"yes-and-no:{leaf.name}", first, other, settle)):
                expected = None
        if expected and leaf.spellings and expected.wide_sorts == {str}:  # `union` would drop them
            expected = Domain((AnyText(), Listed((*expected.listed, *leaf.spellings))))
        if is_guessed and self._cell_forms.get(leaf.name) is RowForm.FRAME:
            expected = expected_in_frame(rows, leaf.name, expected)
        try:
            observed = rows.domain(leaf.name, expected)
        except VerifairError:
            if leaf.is_sure:
                raise
            observed = rows.domain(leaf.name, None)  # `if not name` works on text and numbers too
        domain = covering(observed, None if is_guessed else leaf.domain, is_converted=True)
        source = DomainSource.POPULATION if are_people else DomainSource.DATA
        return declare_input(self.terms, leaf.name, domain, source)

    def widen_to_column(self, item: Input) -> Input:
        """Return the input widened to cover its column, if some row was found to lie outside its domain."""
        rows = self.context.rows
        if not rows or item.name not in self.context.covered:
            return item
        domain = item.domain | rows.domain(item.name, item.domain)
        return declare_input(self.terms, item.name, domain, DomainSource.DATA)

    def _drawn(self, name: str) -> Callable[[], Domain] | None:
        """Return the function that gives the values which the population draws for an input, if any."""
        field = field_for(name, self.context.drawn, self._names)
        return self.context.drawn[field] if field else None


def _shape_assumptions(shape: Shape) -> list[Assumption]:
    """Return what passing an argument of this shape assumes about the callers."""
    if isinstance(shape, Leaf) and shape.column_type == "Series":
        return [Assumption("row", f"{shape.name} is a pandas Series with a cell for each person", shape.name)]
    if isinstance(shape, Leaf) and shape.is_timestamp:
        return [Assumption("row", f"{shape.name} is a pandas Timestamp with no time of day", shape.name)]
    if isinstance(shape, SequenceShape) and shape.classes[0] is not list:
        return [Assumption("items", f"{shape.name} is of the type {shape.classes[0].__name__}", shape.name)]
    if not isinstance(shape, RecordShape) or not shape.only_on_request:
        return []
    if not shape.is_open:
        return [Assumption("new-object", f"{shape.name} is a new {shape.cls.__name__}", shape.name)]
    if shape.form is not RowForm.PLAIN:
        labels = ", whose index has no label twice" if shape.form is RowForm.FRAME else ""
        return [Assumption("row", f"{shape.name} is {shape.form.value}{labels}", shape.name)]
    kind = "an object with just the attributes" if shape.cls is Row else "a dict with just the keys"
    return [Assumption("row", f"{shape.name} is {kind} that are read", shape.name)]
