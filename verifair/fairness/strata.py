"""Keeps the values of `--given` out of a result where they could identify somebody."""

import dataclasses
from typing import Any, TypeVar

from verifair.fairness.result import Figures, MeasureResult, Stratum
from verifair.runtime.notes import Caveat
from verifair.targets.privacy import MIN_ROWS_TO_DESCRIBE, Privacy

_Figures = TypeVar("_Figures", bound=Figures)

_WITHHELD = Caveat(
    "strata-withheld",
    "strata that are small, or whose value is a text of the data, are numbered; --show-rows names them",
)


def without_private_strata(result: MeasureResult, privacy: Privacy) -> MeasureResult:
    """Return the result with a number in place of each private value of `--given`. Every figure stays."""
    if not privacy.is_needed:
        return result
    numbers: dict[str, int] = {}  # so that a stratum has one number in every table

    def mask_stratum(stratum: Stratum) -> Stratum:
        if isinstance(stratum.given, bool) or (_is_public(stratum.given, privacy) and not _is_small(stratum)):
            return stratum
        number = numbers.setdefault(repr(stratum.given), len(numbers) + 1)
        return dataclasses.replace(stratum, given=f"<stratum {number}>")

    def mask_strata(figures: _Figures) -> _Figures:
        return dataclasses.replace(figures, strata=tuple(map(mask_stratum, figures.strata)))

    result = mask_strata(result)
    by_secret = {name: mask_strata(figures) for name, figures in result.by_secret.items()}
    warnings = (*result.warnings, _WITHHELD) if numbers else result.warnings
    return dataclasses.replace(result, by_secret=by_secret, warnings=warnings)


def _is_public(value: Any, privacy: Privacy) -> bool:
    if isinstance(value, tuple | list):
        return all(_is_public(part, privacy) for part in value)
    return privacy.is_public(value)


def _is_small(stratum: Stratum) -> bool:
    is_of_rows = stratum.missing is not None
    return is_of_rows and sum(group.total or 0 for group in stratum.groups) < MIN_ROWS_TO_DESCRIBE
