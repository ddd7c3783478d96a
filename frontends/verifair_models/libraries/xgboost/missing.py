"""Works out XGBoost's `missing`, the number that it takes for a missing value, which its files leave out."""

import contextlib
import math

from verifair.calling.guesses import Guess
from verifair.frontend.protocol import LoadContext
from verifair.ir.models.ensemble import Ensemble
from verifair.ir.program.inputs import DomainSource
from verifair_models.inputs.domains import Declared
from verifair_models.model.domains import ends_of, has_missing
from verifair_models.model.model import Model
from verifair_models.model.user_context import Given

# At an end of a column's range, these are often markers.
_CONSPICUOUS = (
    -1,
    *(1 - 10**digits for digits in range(1, 10)),
    *(10**digits - 1 for digits in range(3, 10)),
)


def stated_marker(context: LoadContext) -> float | None:
    """Return the first number among the values of `--missing`.

    NaN says that the model has no marker, so that any number is only the data's way to write a gap.
    """
    numbers = []
    for spelling in context.missing:
        with contextlib.suppress(ValueError):
            numbers.append(float(spelling))
    return math.nan if any(map(math.isnan, numbers)) else next(iter(numbers), None)


def guessed_marker(model: Model, declared: list[Declared], given: Given) -> float | None:
    """Ask of each number that looks like a marker whether it is one, and return the first that is."""
    numeric = [
        each
        for each in declared
        if each.source is not DomainSource.MODEL
        and (each.column.kind != "category" or each.column.holds_codes)
    ]
    candidates = [marker for marker in _CONSPICUOUS if any(_ends_at(each, marker) for each in numeric)]
    # Zero is so ordinary that the model must also have met gaps which the data does not account for.
    unexplained = [each for each in numeric if each.column.saw_missing and not has_missing(each.domain)]
    if any(lo <= 0 <= hi for lo, hi in (ends_of(each.domain) for each in unexplained)):
        candidates.append(0)
    for marker in (marker for marker in candidates if not _tells_apart(model, numeric, marker)):
        guess = Guess(
            f"missing-marker:{marker}",
            f"{model.name} takes {marker} for a number",
            f"{model.name} is called with missing={marker}, which XGBoost's files and boosters do not keep",
            f"add --missing={marker} if it is, or --missing nan if not; or save the estimator by skops",
        )
        if given.takes_other(guess):
            return float(marker)
    return None


def _ends_at(declared: Declared, marker: int) -> bool:
    """The data's bounds are rounded outward, which makes 1000 of 999."""
    rounded = int(float(f"{marker:.2g}"))
    return not {marker, rounded}.isdisjoint(ends_of(declared.domain))


def _tells_apart(model: Model, numeric: list[Declared], marker: int) -> bool:
    """Return whether some split shows that the marker was a number in training.

    Where it is the lowest value of a column of integers, a split that sends it left, and all other values and
    the missing ones right, would have separated nobody if it had been missing.
    """
    if not isinstance(model.scorer, Ensemble):
        return False
    lowest = {each.column for each in numeric if type(lo := ends_of(each.domain)[0]) is int and lo == marker}
    return any(
        model.arguments[test.argument] in lowest
        and test.members is None
        and marker <= test.threshold < marker + 1
        and not test.missing_left
        for test in model.scorer.tests
    )
