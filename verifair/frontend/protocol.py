"""What a frontend must offer, and what it is given to work with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from verifair.calling.guesses import GuessLog
from verifair.ir.program.domains import Domain
from verifair.ir.program.inputs import matching_names, resolve_name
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
    """The user's data."""

    name: str
    columns: list[str]

    def find(self, name: str) -> str | None:
        """The column for an input, if there is one."""

    def domain(self, name: str, expected: Domain | None) -> Domain:
        """The values in an input's column, read as the kind of thing that is expected."""

    def says_yes_and_no(self, name: str) -> bool:
        """Return whether the column holds only words such as yes and no, which pandas leaves as text."""

    def values(self, name: str) -> list[Any]:
        """Return the value of each row, in a column that has been read."""

    def stored(self, name: str, rows: int) -> "Stored | None":
        """For a column that has been read, if the data has types of its own."""

    def written(self, name: str, limit: int) -> dict[Any, str]:
        """Return how a text file writes each value of a column that has been read, if it has few enough."""


class Stored(NamedTuple):
    """A column as a data frame holds it."""

    cells: Any  # a pandas series
    values: list[Any]  # what its first rows were read as
    originals: dict[Any, Any]  # for each category, a cell that was read as it


class Prediction(NamedTuple):
    """What a method of a model returns for one person: a value, or a row of them, with NumPy's type."""

    values: Value | list[Term]
    dtype: type


class Predictor(Protocol):
    """A trained model, as a rule that calls it sees it."""

    assumptions: list[Assumption]
    unprovable: Reason | None
    known_texts: frozenset[str]  # as on a `Program`
    # Each categorical value of the last call, with the model's categories for it.
    category_inputs: list[tuple[Value, list[object]]]

    def call(
        self, machine: "Machine", method: str, row: Sequence[Value], names: Sequence[str] | None
    ) -> Prediction: ...


@dataclass(frozen=True)
class LoadContext:
    terms: Terms
    secrets: tuple[str, ...]  # as the user named them
    domains: Mapping[str, Callable[[Domain | None], Domain]]  # overrides, given what the source declares
    possible: Callable[[Term], bool]  # false only for a condition that no input meets
    drawn: Mapping[str, Callable[[], Domain]] = field(default_factory=dict)  # by the population
    rows: Rows | None = None
    rows_are_people: bool = False  # and so replace what the source declares
    set_aside: tuple[str, ...] = ()  # columns that are no inputs, such as the label
    used_domains: set[str] = field(default_factory=set)  # the overrides that stand for several inputs
    trust: bool = False  # whether a pickle may be loaded, and a module imported
    covered: frozenset[str] = frozenset()  # inputs whose column is to join what the source declares
    specs: Mapping[str, str] = field(default_factory=dict)  # the overrides, as the user wrote them
    black_box: bool = False  # whether the target is only to be called
    guesses: GuessLog = field(default_factory=GuessLog)
    missing: tuple[str, ...] = ()  # further spellings of a missing value, from --missing
    predictor: Callable[[object], Predictor | None] = lambda obj: None  # for an object that is a model

    def resolved(self, given: Iterable[str], names: Sequence[str], option: str) -> dict[str, str]:
        """The input that each name means. A name is left out if it means another column of the data."""
        taken = {self.rows.find(name) for name in names} if self.rows else set()
        found: dict[str, str] = {}
        for name in given:
            if matching_names(name, names) or not self.rows or self.rows.find(name) in (None, *taken):
                if (full := resolve_name(name, names, option)) in found and option == "--domain":
                    raise VerifairError("bad-option", f"--domain is given twice for `{full}`")
                found[full] = name
        return found


class Called(NamedTuple):
    """A model that is only queried. `call` takes the name of a method, and an array for each column."""

    name: str
    estimator: Any
    domains: Mapping[str, Domain | None]
    categorical: frozenset[str]
    classes: tuple[Any, ...] | None  # those of `predict_proba`, if it has that
    call: Callable[[str, Mapping[str, Any]], Any]


class Frontend(Protocol):
    def accepts(self, target: object) -> bool: ...

    def load(self, target: object, context: LoadContext) -> Program: ...

    def load_population(self, target: object, context: LoadContext, allowed: tuple[str, ...]) -> Population:
        """The secrets and the allowed variables get mechanisms."""


@runtime_checkable
class ReadsModels(Protocol):
    """What the frontend for trained models offers besides."""

    def accepts(self, target: object) -> bool: ...

    def export(self, target: object, context: LoadContext, name: str) -> str: ...

    def estimator(self, target: object, trust: bool) -> object: ...

    def called(self, target: object, context: LoadContext) -> Called: ...

    def predictor(self, obj: object, terms: Terms) -> Predictor | None: ...
