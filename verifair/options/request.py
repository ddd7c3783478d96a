"""What the code that loads a target is told: the options that bear on it, and the reading to take."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from typing import Any, Self

from verifair.calling.guesses import GuessLog
from verifair.options.concerns import (
    AbsenceOptions,
    AccessOptions,
    ChangeOptions,
    ComparisonOptions,
    GroupOptions,
    InputOptions,
    RecordOptions,
    RoleOptions,
    ScopeOptions,
)
from verifair.options.data import TableOptions
from verifair.options.fields import Options
from verifair.options.review import ReviewOptions


@dataclass(frozen=True)
class Reading:
    """How one run reads the target and the data. verifair sets this itself, and no user option does."""

    guesses: GuessLog = field(default_factory=GuessLog)  # the gate sets it for each run
    is_gated: bool = True  # whether a verdict must hold on every reading; evidence of format 1 took only one
    covered: frozenset[str] = frozenset()  # the inputs whose column of the data joins their domain
    # Like `--domain`, but these cut a domain down, and leave the source's asserts and constraints in force.
    narrowed: Mapping[str, str] = field(default_factory=dict)
    other_secrets: tuple[str, ...] = ()  # those of the surrounding audit, whose groups may be named too
    cause: str = "the secret"  # what a message calls that in which two compared runs differ
    header_hints: tuple[str, ...] = ()  # more names that help to find the data's header
    # If not None, a script may load a model of another library version. Each such file is noted here.
    version_mismatches: list[str] | None = None
    # For an audit's witness: a condition on the person who fares worse, and one on the other, to try first.
    typical_sides: tuple[str, str] | None = None
    reference: Mapping[str, Any] | None = (
        None  # for an audit's proxies: the group that its tables compare with
    )
    # For `verify`: the bounds on the largest effect that the evidence states, which are tried first.
    claimed_effect: tuple[Fraction, Fraction | None] | None = None


@dataclass(frozen=True)
class Request:
    """The options that decide which program is analyzed, on which inputs and under which conditions.

    An analysis loads its target from this. A concern that its command does not take has the defaults.
    """

    inputs: InputOptions = field(default_factory=InputOptions)
    roles: RoleOptions = field(default_factory=RoleOptions)
    absence: AbsenceOptions = field(default_factory=AbsenceOptions)
    groups: GroupOptions = field(default_factory=GroupOptions)
    scope: ScopeOptions = field(default_factory=ScopeOptions)
    access: AccessOptions = field(default_factory=AccessOptions)
    comparison: ComparisonOptions = field(default_factory=ComparisonOptions)
    records: RecordOptions = field(default_factory=RecordOptions)
    review: ReviewOptions = field(default_factory=ReviewOptions)
    changes: ChangeOptions = field(default_factory=ChangeOptions)
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def of(cls, options: Options) -> Self:
        """Return the request that a command's options make."""
        concerns: dict[str, Any] = {each.name: each.type for each in fields(cls) if each.type is not Reading}
        return cls(**{name: options.part(concern) for name, concern in concerns.items()})

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(self.roles.secret)

    @property
    def is_on_rows(self) -> bool:
        """Whether the rows of the data are the population."""
        return self.inputs.data is not None and self.scope.population is None

    @property
    def table_options(self) -> TableOptions:
        return replace(
            self.inputs.table_options,
            frequency=self.records.frequency,
            weight=self.records.weight,
            guesses=self.reading.guesses,
            is_gated=self.reading.is_gated,
        )

    def with_reading(self, **changes: Any) -> Self:
        return replace(self, reading=replace(self.reading, **changes))

    def with_guesses(self, guesses: GuessLog) -> Self:
        return self.with_reading(guesses=guesses)

    def without_label(self) -> Self:
        return replace(self, records=replace(self.records, label=None))

    def with_review(self, **changes: Any) -> Self:
        return replace(self, review=replace(self.review, **changes))

    def with_outcome(self, outcome: str | None) -> Self:
        return replace(self, roles=replace(self.roles, outcome=outcome))

    def with_domains(self, domains: Mapping[str, str]) -> Self:
        return replace(self, inputs=replace(self.inputs, domain=domains))
