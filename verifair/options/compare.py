"""The options of `compare`."""

from verifair.options import kinds
from verifair.options.commands import MeasureOptions
from verifair.options.concerns import (
    AccessOptions,
    ComparisonOptions,
    CoreOptions,
    FigureOptions,
    GroupOptions,
    InputOptions,
    RecordOptions,
    RoleOptions,
    ScopeOptions,
    SeedOptions,
    TimeOptions,
)
from verifair.options.fields import Plain, Texts, option, refused
from verifair.runtime.errors import VerifairError


class CompareOptions(
    RoleOptions,
    InputOptions,
    ScopeOptions,
    AccessOptions,
    ComparisonOptions,
    RecordOptions,
    GroupOptions,
    FigureOptions,
    CoreOptions,
    TimeOptions,
    SeedOptions,
):
    """The options of `compare`. With `since`, `old` is read at that revision, and `new` may be left out."""

    old: Plain[object] = option(kinds.OBJECT, kw_only=False)
    new: Plain[object] = option(kinds.OBJECT, default=None, kw_only=False)
    since: Plain[str | None] = option(
        kinds.text("a git revision in a string"),
        "REVISION",
        "Read OLD, and all that it uses, as of this git revision. NEW is then the same target by default.",
        default=None,
    )
    nobody_loses: Plain[bool] = option(
        kinds.SWITCH,
        help="Ask only that nobody's outcome falls. An exception is the lowest outcome.",
        default=False,
    )
    by_name: Plain[bool] = option(
        kinds.SWITCH,
        help="Match the inputs by name even if NEW is called, or answers, in another way than OLD.",
        default=False,
    )
    require: Texts = option(
        kinds.TEXTS,
        "EXPR",
        "A condition on the shares `changed`, `gained` and `lost`, such as 'lost <= 0.01'.",
        default=(),
    )
    secret: Texts = option(
        kinds.DISTINCT_NAMES, "NAME", "A protected input, whose groups get figures too.", default=()
    )
    given: Plain[str | None] = option(
        kinds.EXPRESSION, "EXPR", "Give the figures for each value of this too.", default=None
    )
    label: Plain[str | None] = option(
        kinds.COLUMN,
        "COLUMN",
        "The true outcome in --data, or a condition on it. Adds the accuracy before and after.",
        default=None,
    )

    never_worse: Plain[str | None] = refused(
        "--nobody-loses asks whether the change lowers anybody's outcome", default=None
    )
    allow: Texts = refused("leave it out: nobody's secret is changed here", default=())
    decision: Plain[str | None] = refused(
        "`verifair measure` gives the rates of past decisions", default=None
    )

    def _check(self) -> None:
        self._check_refused("compare")
        super()._check()
        if self.old is None or (self.new is None and self.since is None):
            hint = "as in `verifair compare old.py new.py` or `verifair compare rule.py --since main`"
            raise VerifairError("bad-option", "compare needs two targets, or one and --since", hint)
        if self.largest and self.require and not self.nobody_loses:
            raise VerifairError("bad-option", "--largest goes with a proof, and --require asks for none")
        shared = MeasureOptions.declared.keys() & self.declared.keys()
        MeasureOptions(self.old, **{name: getattr(self, name) for name in shared})  # its rules apply too
