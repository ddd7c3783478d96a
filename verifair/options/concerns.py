"""The options that several commands share, with one class for each concern."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal

from verifair.options import kinds
from verifair.options.data import TableOptions
from verifair.options.fields import Option, Options, PathName, Plain, Rows, Specs, Texts, option
from verifair.options.kinds import Method, Norm, Scale
from verifair.runtime.errors import VerifairError

UNIFORM = "uniform"
DATA_HELP = "Real rows, as CSV, Excel, Parquet, JSON, Stata or Feather."
SECRET_HELP = "A protected input, such as gender or applicant.gender. Several are varied together."


class TrustOptions(Options):
    """Whether a file may be loaded that can run code."""

    trust: Plain[bool] = option(
        kinds.SWITCH,
        help="Run the target's code: load its pickles, import its module to replay it, and let it read"
        " environment variables and files outside its folder.",
        default=False,
    )


class DataFileOptions(Options):
    """What a data file does not say about itself."""

    columns: Texts = option(
        kinds.COMMA_SEPARATED_NAMES,
        "A,B,C",
        "The names of the columns, if the data has no header.",
        default=(),
    )
    missing: Texts = option(kinds.TEXTS, "VALUE", "One more spelling of a missing value.", default=())

    @property
    def table_options(self) -> TableOptions:
        return TableOptions(self.columns, self.missing)


class ModelColumnOptions(Options):
    """What a model does not say about its columns."""

    model_columns: Texts = option(
        kinds.COMMA_SEPARATED_NAMES,
        "A,B,C",
        "For a model that was fitted without names: its columns, in the order of training.",
        default=(),
    )

    def _check(self) -> None:
        super()._check()
        if twice := [name for name in self.model_columns if self.model_columns.count(name) > 1]:
            raise VerifairError("bad-option", f"--model-columns names `{twice[0]}` twice")


class InputOptions(DataFileOptions, ModelColumnOptions, TrustOptions):
    """Where the values of a target's inputs come from. `data` is a path or a data frame."""

    domain: Specs = option(
        kinds.specs_by_name("age", "18..70"),
        "NAME=SPEC",
        "The values of an input, in place of what the source says. SPEC is 18..70, 0.0..1e6, 0..,"
        ' {"F","M"}, bool, int, float or str.',
        default=(),
    )
    data: Plain[object] = option(
        kinds.OBJECT, "FILE", f"{DATA_HELP} They give domains where the target has none.", default=None
    )

    def _check(self) -> None:
        super()._check()
        if self.columns and self.data is None:
            raise VerifairError("bad-option", "--columns names the columns of --data, which is not given")


class RoleOptions(Options):
    """Which inputs are protected, which belong together, and what counts as the outcome."""

    secret: Texts = option(kinds.DISTINCT_NAMES, "NAME", SECRET_HELP, default=())
    one_hot: Specs = option(
        kinds.specs_by_name("race", "race_*"),
        "NAME=PATTERN",
        "Treat encoded columns as one input, as in 'race=race_*'.",
        default=(),
    )
    outcome: Plain[str | None] = option(
        kinds.EXPRESSION,
        "EXPR",
        "The outcome, as an expression such as 'result[\"approved\"]' or 'result <= 20'."
        " A model also has result.probability, result.probabilities[CLASS] and result.score.",
        default=None,
    )


class AbsenceOptions(Options):
    """Whether a target that does not take a secret passes its check, or is an error."""

    secret_may_be_absent: Plain[bool] = option(
        kinds.SWITCH,
        help="Pass a target that does not take the secret, if --data has it and no input is a copy of it.",
        default=False,
    )


class GroupOptions(Options):
    """How the values of a secret are divided into groups."""

    group: Texts = option(
        kinds.TEXTS, "EXPR", "Form groups from a numeric secret, as in 'age >= 40'.", default=()
    )


class ScopeOptions(Options):
    """Which people a result is about, and who is compared with whom."""

    assume: Texts = option(kinds.TEXTS, "EXPR", "Consider only people for whom this holds.", default=())
    given: Plain[str | None] = option(
        kinds.EXPRESSION, "EXPR", "Compare only people who have the same value of this.", default=None
    )
    population: Option[Callable[..., object] | PathName | None, object] = option(
        kinds.OBJECT,
        "FILE:FUNC",
        "A function that draws one person with `random`, or `uniform`."
        " The default is the rows of --data, or without data, uniform.",
        default=None,
    )
    allow: Texts = option(
        kinds.TEXTS, "NAME", "A variable of the population through which the secret may act.", default=()
    )

    @property
    def population_function(self) -> object:
        """The function that draws people, or its FILE:FUNC. It is None for the rows and for `uniform`."""
        return None if self.population == UNIFORM else self.population

    def _check(self) -> None:
        super()._check()
        if self.allow and self.population_function is None:
            message = "--allow names a variable of a population"
            raise VerifairError("bad-option", message, "add --population FILE:FUNC")


class AccessOptions(Options):
    """Whether the target is imported in place of being read, and whether the data may be shown."""

    black_box: Plain[bool] = option(
        kinds.SWITCH, help="With --trust: import the target, and only call it.", default=False
    )
    show_rows: Plain[bool] = option(
        kinds.SWITCH, help="Let the output hold people and texts from --data.", default=False
    )


class ComparisonOptions(Options):
    """When the outcomes of two people count as a violation."""

    never_worse: Plain[str | None] = option(
        kinds.EXPRESSION,
        "EXPR",
        "Where changing only the secret makes this true, the outcome must not fall.",
        default=None,
    )
    ignore_exceptions: Plain[bool] = option(
        kinds.SWITCH,
        help="Compare only runs that return. Otherwise an exception's class is an outcome.",
        default=False,
    )
    tolerance: Option[float | Decimal | str | None, float | None] = option(
        kinds.DISTANCE, "T", "Numeric outcomes are equal if they differ by at most this.", default=None
    )
    crosses: Option[Sequence[float] | str | None, tuple[float, float] | None] = option(
        kinds.INTERVAL,
        "A..B",
        "Numeric outcomes differ only if one is below A and the other above B.",
        default=None,
    )
    largest: Plain[bool] = option(
        kinds.SWITCH,
        help="Give sure bounds on the greatest difference, and show the worst pair found.",
        default=False,
    )


class RecordOptions(Options):
    """The columns of the data that say something about a row, and are not inputs of the target."""

    label: Plain[str | None] = option(
        kinds.COLUMN,
        "COLUMN",
        "The true outcome in --data, or a condition on it. Adds equal opportunity and equalized odds.",
        default=None,
    )
    decision: Plain[str | None] = option(
        kinds.COLUMN,
        "COLUMN",
        "In place of a TARGET: decisions in --data that were already made.",
        default=None,
    )
    frequency: Option[str | int | None, str | None] = option(
        kinds.COLUMN_OR_NUMBER,
        "COLUMN",
        "How many people each row stands for. 1 says that each row is one person.",
        default=None,
    )
    weight: Plain[str | None] = option(kinds.COLUMN, "COLUMN", "The survey weight of each row.", default=None)


class FigureOptions(Options):
    """How the figures of `measure` are computed, and what is required of them."""

    require: Texts = option(
        kinds.TEXTS,
        "EXPR",
        "A condition that the figures must meet, such as 'spread <= 0.01' or 'parity_ratio >= 0.8'.",
        default=(),
    )
    precision: Plain[float] = option(
        kinds.PROBABILITY, "P", "The half-width to aim for, where a figure is not exact.", default=0.001
    )
    confidence: Plain[float] = option(
        kinds.PROBABILITY, "C", "The probability that all intervals hold together.", default=0.99
    )
    method: Plain[Method] = option(kinds.choice(Method), help="How people are counted.", default="auto")


class ChangeOptions(Options):
    """Whose recourse is sought, what they may change, and what a change costs."""

    rows: Rows = option(
        kinds.ROW_NUMBERS,
        "N,N..N",
        "The rows to answer for, counted from 0. The default is all.",
        default=None,
    )
    reasons: Plain[bool] = option(
        kinds.SWITCH, help="Add the principal reasons for each rejection.", default=False
    )
    step: Option[Mapping[str, float | Decimal | str] | str | Sequence[str], Mapping[str, str]] = option(
        kinds.STEPS, "NAME=SIZE", "Change an input only by multiples of this, as in income=1000.", default=()
    )
    immutable: Texts = option(kinds.NAMES, "NAME", "An input that cannot change.", default=())
    constraint: Texts = option(
        kinds.TEXTS, "EXPR", "A condition that a change must meet, such as 'new.age >= age'.", default=()
    )
    norm: Plain[Norm] = option(
        kinds.choice(Norm), help="How the changes of several inputs add up.", default="l1"
    )
    scale: Plain[Scale] = option(
        kinds.choice(Scale),
        help="What a change of a number is divided by: its column's range, or median absolute deviation.",
        default="range",
    )


class PlotOptions(Options):
    """Where a picture of the result is written."""

    plot: Plain[PathName | None] = option(
        kinds.OBJECT, "FILE", "Draw the result, as .png, .svg or .pdf.", default=None
    )


class CoreOptions(Options):
    """How many cores the work may use."""

    jobs: Plain[int] = option(kinds.PROCESS_COUNT, "N", "Work on this many cores. -1 means all.", default=1)


class ParallelOptions(CoreOptions):
    """Where the work runs."""

    scheduler: Plain[str | None] = option(
        kinds.text("an address in a string"),
        "ADDRESS",
        "Work on this Dask cluster, which must see the same files.",
        default=None,
    )


class TimeOptions(Options):
    """How long a command may take."""

    timeout: Plain[float] = option(kinds.SECONDS, "SECONDS", "Wall time for the whole command.", default=60)


class SeedOptions(Options):
    """Where the random choices of a command start from."""

    seed: Plain[int] = option(kinds.INTEGER, "N", "The same seed gives the same result.", default=0)
