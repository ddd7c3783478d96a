"""What a frontend must implement, and what it is given to work with.

A frontend turns one kind of target, such as a Python function or a trained model, into a `Program`. The core
picks a `Frontend` that accepts the target, and calls its `load` with a `LoadContext`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol, runtime_checkable

from verifair.calling.guesses import GuessLog
from verifair.frontend.steps import StepReading, StepTable, StepWalk, UserCode
from verifair.ir.program.domains import Domain
from verifair.ir.program.inputs import Input, matching_names, resolve_name
from verifair.ir.program.population import Population
from verifair.ir.program.program import Program
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Value
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption, Reason

if TYPE_CHECKING:
    from verifair.semantics.machine import Machine


class Rows(Protocol):
    """The user's data, as a frontend sees it. Each `name` is that of an input."""

    name: str
    columns: list[str]

    def find(self, name: str) -> str | None:
        """Return the column for an input, or None if there is none."""

    def domain(self, name: str, expected: Domain | None) -> Domain:
        """Read an input's column as values of the `expected` kind, and return their domain."""

    def holds_only_yes_and_no(self, name: str) -> bool:
        """Return whether the column holds only words such as yes and no, which pandas leaves as text."""

    def values(self, name: str) -> list[Any]:
        """Return the value of each row, in a column that has been read."""

    def stored(self, name: str, rows: int) -> "StoredColumn | None":
        """Return a column that has been read as its data frame holds it, if the data has types of its own."""

    def dtype(self, name: str) -> Any:
        """Return the dtype of an input's column, or None if there is none or the data has no types."""

    def series(self, name: str) -> Any:
        """Return the cells of an input's column as they are stored. Those of a text file may be texts."""

    def repeats_a_label(self) -> bool:
        """Return whether the data is a frame whose index has some label twice."""

    def written(self, name: str, limit: int) -> dict[Any, str]:
        """Return how a text file writes each value of a column that has been read, if it has few enough."""


class StoredColumn(NamedTuple):
    """A column as a data frame holds it."""

    cells: Any  # a pandas series
    values: list[Any]  # what its first rows were read as
    originals: dict[Any, Any]  # for each category, a cell that was read as it


class Prediction(NamedTuple):
    """What a method of a model returns for one person: a value or a row of values, with NumPy's type."""

    values: Value | list[Term]
    dtype: type


class Transformed(NamedTuple):
    """What a fitted step returns for one row: an array, a sparse matrix, or with `names` a frame."""

    values: list[Value]
    dtype: Any  # NumPy's, if it is not a frame
    is_vector: bool
    names: list[str] | None
    is_sparse: bool


class Predictor(Protocol):
    """A trained model, as seen by a Python function that calls it."""

    assumptions: list[Assumption]
    unprovable: Reason | None
    known_texts: frozenset[str]  # as on a `Program`
    # Each categorical value of the last call, with the model's categories for it, or NaN if it fills gaps.
    category_inputs: list[tuple[Value, list[object]]]
    has_own_steps: bool  # whether it has steps of the user's own that may still be followed

    def call(
        self, machine: "Machine", method: str, row: Sequence[Value], names: Sequence[str] | None
    ) -> Prediction:
        """Return what a method such as `predict` gives for one row, whose columns have these names.

        The method "numbers" stands for the one that gives a network's outputs as they are.
        """

    def transform(
        self,
        machine: "Machine",
        method: str,
        row: Sequence[Value],
        names: Sequence[str] | None,
        is_vector: bool,
    ) -> Transformed:
        """Return what `transform` or `inverse_transform` gives for one row, or for a vector of labels."""

    def before_rest(
        self, code: UserCode, table: StepTable
    ) -> tuple[list[Value], Sequence[str] | None, object]:
        """Return the cells and columns that the user's own steps give, and the real model that takes them."""

    def through_steps(self, code: UserCode, table: StepTable) -> StepTable:
        """Return what `transform` gives, where that runs steps of the user's own."""

    def only_call(self, error: VerifairError) -> None:
        """Stop following the user's own steps, because of this error."""

    def after(self, step: object) -> object:
        """Return a real pipeline of a fitted step and this model, which is the same one each time."""


def _no_model_file(path: str) -> NoReturn:
    raise VerifairError("missing-extra", f"no frontend is installed that loads {path}")


def _no_reader(*arguments: object) -> NoReturn:
    raise VerifairError("missing-extra", "no frontend is installed that reads Python")


@dataclass(frozen=True)
class LoadContext:
    """What the user's options and data tell a frontend about the inputs."""

    terms: Terms
    secrets: tuple[str, ...]  # as the user named them
    # The overrides from `--domain`. Each takes the domain that the source declares, and gives the one to use.
    domains: Mapping[str, Callable[[Domain | None], Domain]]
    possible: Callable[[Term], bool]  # false only for a condition that no input meets
    drawn: Mapping[str, Callable[[], Domain]] = field(default_factory=dict)  # the population's fields
    rows: Rows | None = None
    rows_are_people: bool = False  # whether the rows are the population, and so replace declared domains
    set_aside: tuple[str, ...] = ()  # columns that are not inputs, such as the label
    used_domains: set[str] = field(default_factory=set)  # the overrides used other than for one input
    trust: bool = False  # whether a pickle may be loaded, and a module imported
    covered: frozenset[str] = frozenset()  # inputs whose domains must be widened to cover their columns
    specs: Mapping[str, str] = field(default_factory=dict)  # the overrides, as the user wrote them
    black_box: bool = False  # whether to call the target instead of reading it
    guesses: GuessLog = field(default_factory=GuessLog)
    missing: tuple[str, ...] = ()  # further spellings of a missing value, from --missing
    model_columns: tuple[str, ...] = ()  # those of a model without names, from --model-columns
    outcome: str | None = None  # the text of --outcome
    # Whether it is compared with another target. An option may then name an input of that one, and all of its
    # code counts as turning on the secret, which is the choice between the two.
    has_other_targets: bool = False
    predictor: Callable[[object], Predictor | None] = lambda obj: None  # None for an object that is no model
    model_file: Callable[[str], tuple[object, Sequence[Assumption]]] = _no_model_file  # see `saved_object`
    has_outcome: bool = False  # whether `--outcome` says which part of the result is the decision
    frame_step: Callable[..., StepReading] = _no_reader  # see `StepReader`

    def resolved(self, given: Iterable[str], names: Sequence[str], option: str) -> dict[str, str]:
        """Map the full name of each input to the name that `option` gives for it.

        A name that matches no input is an error, unless it is that of a column which no input uses, or it
        may belong to another target.
        """
        taken = {self.rows.find(name) for name in names} if self.rows else set()

        def is_spare_column(name: str) -> bool:
            return self.rows is not None and self.rows.find(name) not in (None, *taken)

        found: dict[str, str] = {}
        for name in given:
            if option == "--secret" and len(rivals := matching_names(name, names)) > 1 and self.rows:
                found |= dict.fromkeys(rivals, name)  # the data may show which is meant, once all are known
            elif matching_names(name, names) or not (self.has_other_targets or is_spare_column(name)):
                if (full := resolve_name(name, names, option)) in found and option == "--domain":
                    raise VerifairError(
                        "bad-option",
                        f"--domain is given twice for `{full}`",
                        "join the two with `|`, as in 1..5 | {9}",
                    )
                found[full] = name
        return found


class QueriedModel(NamedTuple):
    """A model that is only queried. `call` takes the name of a method, and an array for each column."""

    name: str
    estimator: Any
    domains: Mapping[str, Domain | None]
    categorical: frozenset[str]
    classes: tuple[Any, ...] | None  # those of `predict_proba`, if it has that
    call: Callable[[str, Mapping[str, Any]], Any]


class Frontend(Protocol):
    """Turns targets of one kind into programs."""

    def accepts(self, target: object) -> bool:
        """Return whether the target is of this frontend's kind."""

    def load(self, target: object, context: LoadContext) -> Program: ...

    def load_population(self, target: object, context: LoadContext, allowed: tuple[str, ...]) -> Population:
        """Return the population that the target describes, with mechanisms for the secrets and `allowed`."""


class CompositeTarget(Frontend):
    """A target that the core makes of other targets, and that is its own frontend."""


@runtime_checkable
class StepReader(Protocol):
    """The further method of the frontend for Python."""

    def frame_step(self, walk: StepWalk, inputs: Sequence[Input], context: LoadContext) -> StepReading:
        """Return what a walk through a pipeline's steps does to a row, whose cells come from the inputs."""


@runtime_checkable
class ModelReader(Protocol):
    """The further methods of the frontend for trained models."""

    def accepts(self, target: object) -> bool: ...

    def suffixes(self) -> tuple[str, ...]:
        """Return the suffixes of the files that it takes."""

    def distributions(self) -> list[str]:
        """Return the names under which the libraries that load or run a model may be installed."""

    def export(self, target: object, context: LoadContext, name: str) -> str:
        """Return the source of a module whose function `name` predicts as the model does."""

    def estimator(self, target: object, trust: bool) -> object:
        """Return the model object, loading it first if the target is a file."""

    def called(self, target: object, context: LoadContext) -> QueriedModel:
        """Return the model in a form that can be queried without being translated."""

    def saved_object(self, path: str, trust: bool, any_version: bool) -> tuple[object, Sequence[Assumption]]:
        """Return whatever a model's file holds, such as a dict of models, with what loading it assumes.

        A file from another minor version of its library is `model-mismatch`, unless `any_version` is true.
        """

    def predictor(self, obj: object) -> Predictor | None:
        """Return the object as a model that a Python function calls, or None if it is not one."""
