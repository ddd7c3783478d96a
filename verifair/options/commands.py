"""The options of each command: the concerns that it shares with others, and the fields that are its own."""

from collections.abc import Sequence
from typing import Literal

from verifair.options import kinds
from verifair.options.concerns import (
    DATA_HELP,
    SECRET_HELP,
    AbsenceOptions,
    AccessOptions,
    ChangeOptions,
    ComparisonOptions,
    CoreOptions,
    DataFileOptions,
    FigureOptions,
    GroupOptions,
    InputOptions,
    ModelColumnOptions,
    ParallelOptions,
    PlotOptions,
    RecordOptions,
    RoleOptions,
    ScopeOptions,
    SeedOptions,
    TimeOptions,
    TrustOptions,
)
from verifair.options.fields import Options, PathName, Plain, Rows, Texts, option
from verifair.options.kinds import Explainer, Generator, Level, flag_of
from verifair.options.report import ReportOptions
from verifair.options.review import ReviewOptions
from verifair.runtime.errors import VerifairError

_MAX_ANSWERS = 20
_Learner = Literal["1nn", "svm"]
_Distance = Literal["l1", "l2", "linf"]
_Tie = Literal["favorable", "unfavorable"]


def time_limit_of(options: Options) -> float | None:
    """Return the timeout of a command, or None if it has none."""
    return options.timeout if isinstance(options, TimeOptions | TrainImagesOptions) else None


class _FairnessOptions(RoleOptions, InputOptions, ScopeOptions, AccessOptions):
    """What `check`, `measure` and `audit` have in common."""

    def _check(self) -> None:
        super()._check()
        if self.black_box and not self.trust:
            message = "--black-box imports the target, which can run any code"
            raise VerifairError("untrusted-file", message, "add --trust")
        if self.part(AbsenceOptions).secret_may_be_absent and self.data is None:
            message = "--secret-may-be-absent needs rows, to tell an absent secret from a misspelled one"
            raise VerifairError("bad-option", message, "add --data FILE, with a column for the secret")


class CheckOptions(
    _FairnessOptions, AbsenceOptions, ComparisonOptions, CoreOptions, TimeOptions, SeedOptions
):
    """The options of `check`."""

    target: Plain[object] = option(kinds.OBJECT, kw_only=False)
    secret: Texts = option(kinds.DISTINCT_NAMES, "NAME", SECRET_HELP)


class MeasureOptions(
    _FairnessOptions,
    RecordOptions,
    GroupOptions,
    ReviewOptions,
    FigureOptions,
    CoreOptions,
    TimeOptions,
    SeedOptions,
):
    """The options of `measure`."""

    target: Plain[object] = option(kinds.OBJECT, default=None, kw_only=False)

    def _check(self) -> None:
        super()._check()
        self._require_rows("label", "decision", "frequency", "weight", "score")
        if self.control and not (self.score and self.reference):
            message = "--control adjusts the difference in a score from a reference group"
            raise VerifairError("bad-option", message, "add --score EXPR and --reference NAME=VALUE")
        if self.membership:
            self._check_membership()

    def _check_membership(self) -> None:
        self._require_rows("membership")
        (name, pattern), *others = self.part(ReviewOptions).membership.items()
        if pattern.count("*") != 1:
            message = f"--membership {name}={pattern} needs one * to stand for the group"
            raise VerifairError("bad-option", message, f"write it as --membership '{name}=p_*'")
        if others or tuple(self.secret) != (name,):
            message = f"--membership {name}=... needs {name} as the only secret"
            raise VerifairError("bad-option", message, f"give --secret {name}, and measure the others apart")
        # The probabilities are calibrated for the rows as a whole. In a part that is chosen by anything else
        # they need not be, and the bounds would be falsely narrow.
        for other in ("assume", "given", "label", "group", "score"):
            if getattr(self, other):
                message = f"--membership gives the rates of all rows, and does not go with {flag_of(other)}"
                hint = f"leave out {flag_of(other)}; a part of the rows needs probabilities calibrated for it"
                if other == "score":
                    hint = "say which scores are favorable, as in --outcome 'result <= 5'"
                raise VerifairError("bad-option", message, hint)

    def _require_rows(self, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None and (self.data is None or self.population is not None):
                message = f"{flag_of(name)} needs the rows of --data as the population"
                raise VerifairError("bad-option", message, "give --data FILE, and no --population")


class RecourseOptions(
    InputOptions, ChangeOptions, RoleOptions, GroupOptions, ParallelOptions, TimeOptions, SeedOptions
):
    """The options of `recourse`."""

    target: Plain[object] = option(kinds.OBJECT, kw_only=False)
    data: Plain[object] = option(kinds.OBJECT, "FILE", f"{DATA_HELP}  [required]")
    secret: Texts = option(
        kinds.DISTINCT_NAMES,
        "NAME",
        "A protected input. It cannot change, and the costs are also given by its groups.",
        default=(),
    )
    count: Plain[int] = option(
        kinds.integer_between(1, _MAX_ANSWERS),
        "N",
        "Give up to this many answers, which change different inputs.",
        default=1,
    )

    def _check(self) -> None:
        super()._check()
        if self.data is None:
            raise VerifairError("bad-option", "recourse needs the people to find it for", "add --data FILE")


class AuditOptions(
    MeasureOptions, ReportOptions, AbsenceOptions, ComparisonOptions, ChangeOptions, ParallelOptions
):
    """The options of `audit`."""

    out: Plain[PathName] = option(
        kinds.OBJECT, "DIR", "The folder for report.html and evidence.json.", default="audit"
    )
    force: Plain[bool] = option(
        kinds.SWITCH,
        help="Replace files in --out that are not an earlier audit of this target.",
        default=False,
    )
    recourse: Plain[bool] = option(
        kinds.SWITCH,
        help="Add the cost of recourse by group. The options from --rows to --scale go with this.",
        default=False,
    )
    no_proxies: Plain[bool] = option(
        kinds.SWITCH, help="Leave out which inputs drive the gaps and stand in for a secret.", default=False
    )
    alternative: Plain[object] = option(
        kinds.OBJECT,
        "TARGET",
        "Compare with this on the same people, such as what `repair` wrote.",
        default=None,
    )

    def _check(self) -> None:
        super()._check()
        self._require_rows("alternative")
        if self.alternative is not None and (self.decision is not None or self.membership):
            raise VerifairError("bad-option", "--alternative needs a TARGET, and each row's group")
        if self.local_law_144 and (self.data is None or self.population or len(self.secret) != 2):
            message = "--local-law-144 needs the people of --data, with their sex and their race or ethnicity"
            raise VerifairError("bad-option", message, "give just those two columns as --secret")
        if self.local_law_144 and self.membership:
            raise VerifairError(
                "bad-option", "--local-law-144 needs each row's group, and --membership has none"
            )
        if self.recourse and (self.data is None or self.decision is not None):
            raise VerifairError("bad-option", "--recourse needs a TARGET and --data")
        if self.recourse and self.membership:
            raise VerifairError("bad-option", "--recourse needs each row's group, and --membership has none")
        for name, default in vars(ChangeOptions()).items():
            if not self.recourse and getattr(self, name) != default:
                raise VerifairError("bad-option", f"{flag_of(name)} goes with --recourse")


class VerifyOptions(TrustOptions, TimeOptions):
    """The options of `verify`. The last four stand for objects that an audit was given in place of files."""

    file: Plain[PathName] = option(kinds.OBJECT, kw_only=False)
    root: Plain[PathName | None] = option(
        kinds.OBJECT, "DIR", "The folder with the audited files, if they have moved.", default=None
    )
    certificates_only: Plain[bool] = option(
        kinds.SWITCH,
        help="Check just the certificates of the proofs, without the audited files.",
        default=False,
    )
    target: Plain[object] = option(kinds.OBJECT, default=None)
    data: Plain[object] = option(kinds.OBJECT, default=None)
    population: Plain[object] = option(kinds.OBJECT, default=None)
    alternative: Plain[object] = option(kinds.OBJECT, default=None)


class ExportOptions(InputOptions):
    """The options of `export`."""

    model: Plain[object] = option(kinds.OBJECT, kw_only=False)
    name: Plain[str] = option(kinds.OBJECT, "FUNCTION", "The function's name.", default="predict")


class ExplainOptions(
    DataFileOptions, ModelColumnOptions, PlotOptions, TrustOptions, TimeOptions, SeedOptions
):
    """The options of `explain`."""

    target: Plain[object] = option(kinds.OBJECT, kw_only=False)
    data: Plain[object] = option(kinds.OBJECT, "FILE", f"{DATA_HELP}  [required]")
    secret: Texts = option(kinds.DISTINCT_NAMES, "NAME", "A protected column. At least one is required.")
    explainer: Plain[Explainer] = option(
        kinds.choice(Explainer),
        help="The explainer to test. With a network or a linear model, counterfactuals tries all four"
        " searches that follow it.",
        default="lime",
    )
    black_box: Plain[bool] = option(
        kinds.SWITCH, help="Import TARGET, which runs its code, and call it on data frames.", default=False
    )
    ignore: Texts = option(kinds.TEXTS, "NAME", "A column that a black box does not take.", default=())
    outcome: Plain[str | None] = option(
        kinds.EXPRESSION,
        "EXPR",
        "What is favorable, as in 'result == 0' or 'result.probability > 0.3'.",
        default=None,
    )
    group: Texts = option(
        kinds.TEXTS, "EXPR", "For counterfactuals, form groups from a numeric secret.", default=()
    )
    rows: Rows = option(
        kinds.ROW_NUMBERS,
        "N,N..N",
        "The rows to explain, counted from 0. The default is a sample.",
        default=None,
    )

    def _check(self) -> None:
        super()._check()
        if self.data is None or not self.secret:
            message = "explain needs real rows and a secret"
            raise VerifairError("bad-option", message, "add --data FILE and --secret NAME")


class TheoremsOptions(TimeOptions):
    """The options of `poisoning prove`."""


class _TrainingDataOptions(DataFileOptions):
    """How the training data is read, and which of its rows are favorable."""

    label: Plain[str | None] = option(
        kinds.OBJECT,
        "COLUMN",
        "The column in which true or 1 is favorable, or a condition on a column.",
        default=None,
    )


class PoisoningOptions(_TrainingDataOptions, TrustOptions, PlotOptions, TimeOptions):
    """The options of `poisoning check`. Those that are keys of an instance replace the source's own."""

    source: Plain[object] = option(kinds.OBJECT, kw_only=False)
    model: Plain[_Learner | None] = option(
        kinds.unchecked(literal=_Learner), help="The model to train on a data file.", default=None
    )
    norm: Plain[_Distance | None] = option(
        kinds.unchecked(literal=_Distance),
        help="The norm of the cost, and of the distance to a neighbor. The default is l2.",
        default=None,
    )
    ties: Plain[_Tie | None] = option(
        kinds.unchecked(literal=_Tie),
        help="The outcome on the boundary. The default is favorable.",
        default=None,
    )
    C: Plain[float | str | None] = option(
        kinds.OBJECT, "NUMBER", "The penalty of an SVM with a soft margin.", default=None
    )
    poison: Plain[object] = option(kinds.OBJECT, default=None)
    queries: Plain[object] = option(kinds.OBJECT, default=None)
    data: Plain[object] = option(kinds.OBJECT, "FILE", "The training rows of a fitted model.", default=None)
    rows: Rows = option(
        kinds.ROW_NUMBERS,
        "N,N..N",
        "The rows that ask for recourse, from 0. The default is the first unfavorable one.",
        default=None,
    )


class SimulationOptions(
    _TrainingDataOptions, TrustOptions, PlotOptions, ParallelOptions, TimeOptions, SeedOptions
):
    """The options of `poisoning simulate`."""

    data: Plain[object] = option(
        kinds.OBJECT, "FILE", "The training rows, or `diabetes` for scikit-learn's.", kw_only=False
    )
    model: Plain[object] = option(
        kinds.OBJECT, "NAME|FILE", "svc, forest, mlp, or a file with a classifier to retrain.", default="svc"
    )
    generator: Plain[Generator] = option(
        kinds.choice(Generator),
        help="How counterfactuals are found, when the cost is measured.",
        default="nearest",
    )
    level: Plain[Level] = option(
        kinds.choice(Level), help="Poison one person, one group or everybody.", default="global"
    )
    share: Plain[float | Sequence[float]] = option(
        kinds.unchecked(float, is_repeatable=True),
        "SHARE",
        "How many people to target, as a share of the training rows. Each adds 6 poisoned rows."
        " Several shares make a sweep.",
        default=0.1,
    )
    secret: Plain[str | None] = option(
        kinds.OBJECT, "NAME", "The column of the groups. It is not used as a feature.", default=None
    )
    group: Plain[str | None] = option(
        kinds.OBJECT,
        "EXPR",
        "Who is poisoned, as in 'sex == 2'. The default is the secret's first value.",
        default=None,
    )


class _ImageOptions(Options):
    """The classifier and the images that both `images` commands work on."""

    classifier: Plain[object] = option(kinds.OBJECT, kw_only=False)
    images: Plain[object] = option(kinds.OBJECT, kw_only=False)
    size: Plain[int | None] = option(
        kinds.unchecked(int), "N", "Resize every image to N by N pixels.", default=None
    )
    device: Plain[str | None] = option(
        kinds.OBJECT,
        "NAME",
        "The device to work on, such as cpu or cuda:1. The default is a GPU, if there is one.",
        default=None,
    )
    trust: Plain[bool] = option(kinds.SWITCH, help="Load CLASSIFIER, which runs its code.", default=False)


class TrainImagesOptions(_ImageOptions, SeedOptions):
    """The options of `images train`."""

    out: Plain[PathName] = option(kinds.OBJECT, "DIR", "The folder for the weights.", default="generators")
    classes: Texts = option(kinds.TEXTS, "NAME", "Train only among these classes.", default=())
    epochs: Plain[int] = option(
        kinds.unchecked(int), "N", "The number of passes over the images.", default=20
    )
    target_confidence: Plain[float] = option(
        kinds.unchecked(float),
        "C",
        "The probability that the classifier should give the other class. A lower one gives subtler changes.",
        default=1.0,
    )
    weight: Plain[float] = option(
        kinds.unchecked(float),
        "W",
        "The weight of the classifier's loss. 0 makes a plain CycleGAN.",
        default=1.0,
    )
    timeout: Plain[float | None] = option(
        kinds.SECONDS_OR_NONE, "SECONDS", "Stop at a checkpoint after this long.", default=None
    )


class ShowImagesOptions(_ImageOptions):
    """The options of `images show`."""

    generators: Plain[PathName] = option(
        kinds.OBJECT, "DIR", "The folder that `train` wrote.", default="generators"
    )
    out: Plain[PathName] = option(kinds.OBJECT, "FILE", "The page to write.", default="counterfactuals.html")
    count: Plain[int] = option(
        kinds.unchecked(int), "N", "How many images the page shows. The rates cover all of them.", default=12
    )
