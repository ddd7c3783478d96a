"""The options of `proxies`."""

from verifair.options import kinds
from verifair.options.commands import MeasureOptions
from verifair.options.concerns import (
    DATA_HELP,
    AccessOptions,
    GroupOptions,
    InputOptions,
    RecordOptions,
    RoleOptions,
    ScopeOptions,
    SeedOptions,
    TimeOptions,
)
from verifair.options.fields import Plain, Specs, Texts, option, refused
from verifair.options.review import ReviewOptions
from verifair.runtime.errors import VerifairError


class ProxiesOptions(
    RoleOptions,
    InputOptions,
    ReviewOptions,
    GroupOptions,
    ScopeOptions,
    AccessOptions,
    RecordOptions,
    TimeOptions,
    SeedOptions,
):
    """The options of `proxies`."""

    target: Plain[object] = option(kinds.OBJECT, kw_only=False)
    data: Plain[object] = option(kinds.OBJECT, "FILE", f"{DATA_HELP}  [required]")
    secret: Texts = option(
        kinds.DISTINCT_NAMES,
        "NAME",
        "A protected column, which the target need not take. Several are crossed.",
    )
    score: Plain[str | None] = option(
        kinds.EXPRESSION,
        "EXPR",
        "Explain the gap in the mean of this, as in result.probability, in place of the gap in the rate.",
        default=None,
    )
    confidence: Plain[float] = option(
        kinds.PROBABILITY, "C", "The probability that each interval holds.", default=0.99
    )
    label: Plain[str | None] = option(
        kinds.COLUMN, "COLUMN", "The true outcome in --data. It is not taken for an input.", default=None
    )

    given: Plain[str | None] = refused("--assume picks the people of one stratum", default=None)
    population: Plain[object] = refused("the people are the rows of --data", default=None)
    allow: Texts = refused("the people are the rows of --data", default=())
    decision: Plain[str | None] = refused(
        "give the function or the model that made the decisions", default=None
    )
    control: Texts = refused("`verifair measure` gives the difference after controls", default=())
    membership: Specs = refused("give a column with each row's group", default=())

    def _check(self) -> None:
        self._check_refused("proxies")
        if self.target is None or self.data is None or not self.secret:
            hint = "as in `verifair proxies model.json --data rows.csv --secret race`"
            raise VerifairError("bad-option", "proxies needs a TARGET, real rows and a secret", hint)
        if self.score is not None and self.outcome is not None:
            message = "--score and --outcome each say what the gap is in"
            raise VerifairError("bad-option", message, "give one of them at a time")
        super()._check()
        shared = MeasureOptions.declared.keys() & self.declared.keys()
        MeasureOptions(**{name: getattr(self, name) for name in shared})  # its rules apply too
