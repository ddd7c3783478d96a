"""One reading of how a function is called, and what is kept from one translation of it to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from verifair_python.objects.inferred_types import InferredTypes
from verifair_python.objects.kinds import TrainedModel
from verifair_python.objects.probes import Probes
from verifair_python.objects.tallies import Tallies
from verifair_python.signature import forms


@dataclass(frozen=True)
class CallReading:
    """One reading of how the function is called. By default, rows are plain and domains are narrow."""

    choices: forms.FormChoices = field(default_factory=dict)
    is_unlikely: bool = False  # whether some choice is not the likeliest
    has_arrays: bool = False  # whether unannotated parameters are arrays of people
    has_numpy_scalars: bool = False  # whether they are single values, but NumPy's
    optional_arrays: frozenset[str] = frozenset()  # those with defaults for which the same goes
    is_among_others: bool = False  # whether a table of people has more rows than the one that is followed
    place: int | None = None  # the same, with every row rounded as at this one place of the table
    has_fractions: bool = False  # whether guessed integers are floats instead
    is_wide: bool = False  # whether the domains have the values that `widening` adds
    is_on_another_day: bool = False  # whether the date is any day of the next ten years
    skips_conversions: bool = False  # whether values get past the validators that convert them
    has_any_dtypes: bool = False  # whether the other rows of a frame may make floats of its integers


@dataclass
class Discoveries:
    """What is known about a function's inputs, which is kept from one translation to the next."""

    words: Mapping[str, str]  # from `--domain NAME=WORD`
    inferred: InferredTypes = field(default_factory=InferredTypes)
    probes: Probes = field(default_factory=Probes)
    tallies: Tallies = field(default_factory=Tallies)
    models: dict[int, TrainedModel | None] = field(default_factory=dict)  # by the `id` of the object
    rows: list[str] = field(default_factory=list)  # the required parameters that may be any kind of row
    columns: list[str] = field(default_factory=list)  # those that may instead be columns
