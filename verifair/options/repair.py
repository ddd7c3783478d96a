"""The options of `repair`."""

from verifair.options import kinds
from verifair.options.commands import CheckOptions
from verifair.options.concerns import FigureOptions, GroupOptions, PlotOptions, RecordOptions
from verifair.options.fields import PathName, Plain, option, refused
from verifair.options.kinds import flag_of
from verifair.runtime.errors import VerifairError


class RepairOptions(CheckOptions, RecordOptions, GroupOptions, FigureOptions, PlotOptions):
    """The options of `repair`: the check that the new file must pass, and how people are counted."""

    out: Plain[PathName] = option(
        kinds.OBJECT, "FILE", "The file to write, which must not exist yet.  [required]"
    )
    nobody_loses: Plain[bool] = option(
        kinds.SWITCH, help="Offer only a repair under which nobody's outcome falls.", default=False
    )
    label: Plain[str | None] = option(
        kinds.COLUMN,
        "COLUMN",
        "The true outcome in --data, or a condition on it. Adds the accuracy before and after."
        " With --require, the most accurate model that meets it is sought.",
        default=None,
    )
    plot: Plain[PathName | None] = option(
        kinds.OBJECT,
        "FILE",
        "With --require and --label: draw accuracy against parity, as .png, .svg or .pdf.",
        default=None,
    )

    black_box: Plain[bool] = refused("leave it out: a target must be read to be edited", default=False)
    largest: Plain[bool] = refused("`verifair check --largest` gives the greatest difference", default=False)
    decision: Plain[str | None] = refused(
        "give the function or the model that made the decisions", default=None
    )

    @property
    def seeks_alternative(self) -> bool:
        """Whether, for a model, accuracy is to be kept and not the old decisions."""
        return bool(self.require) and self.label is not None

    def _check(self) -> None:
        self._check_refused("repair")
        super()._check()
        if not self.out:
            raise VerifairError("bad-option", "repair needs a file to write", "add --out FILE")
        for name in ("label", "frequency", "weight"):
            if getattr(self, name) is not None and (self.data is None or self.population is not None):
                message = f"{flag_of(name)} needs the rows of --data as the population"
                raise VerifairError("bad-option", message, "give --data FILE, and no --population")
