"""What the user has said about how to read the data."""

from dataclasses import dataclass, field

from verifair.calling.guesses import GuessLog


@dataclass(frozen=True)
class TableOptions:
    """The options `--columns`, `--missing`, `--frequency` and `--weight`, and what is left to guess.

    Evidence of format 1 was made before guesses went through the gate. To derive its figures again,
    `is_gated` is false: cells are then taken as they are written, and bounds are not rounded.
    """

    columns: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    frequency: str | None = None
    weight: str | None = None
    guesses: GuessLog = field(default_factory=GuessLog)
    is_gated: bool = True
