"""Notices trees that were fitted on scaled numbers, by an owner who keeps the scaler apart from them."""

from collections.abc import Mapping

import numpy as np

from verifair.calling.guesses import Guess
from verifair.ir.program.domains import Domain
from verifair.runtime.errors import VerifairError
from verifair_models.model.columns import ModelColumn
from verifair_models.model.domains import numeric_bounds
from verifair_models.model.model import Model
from verifair_models.model.user_context import UserContext

_SCALED = 4  # standard deviations, or widths of the range, within which a scaler puts nearly everybody
_FAR = 5  # times the largest threshold, which the data must reach


def check_units(model: Model, domains: Mapping[ModelColumn, Domain], user: UserContext) -> None:
    """Record a guess if all thresholds of a column are tiny beside the data's values.

    Everybody would go the same way at those splits and never meet the ones behind them, so a pass would show
    nothing. The guess's other reading raises, which keeps such a pass from standing.
    """
    if model.lowered is None:
        return
    for column, thresholds in model.lowered.thresholds().items():
        finite = np.extract(np.isfinite(thresholds), thresholds)
        if column not in domains or column.kind != "number" or column.is_scaled or not len(finite):
            continue
        (lo, hi), largest = numeric_bounds(domains[column]), np.abs(finite).max()
        # Trees that were fitted on whole numbers split at them, or halfway between them.
        is_off_the_grid = (np.abs(2 * finite - np.round(2 * finite)) > 1e-3).any()
        if largest < _SCALED and hi > _FAR * max(largest, 1) and lo < hi and is_off_the_grid:
            guess = Guess(
                "scaled-apart",
                f"{model.name} takes {column.name} in the units of the data",
                f"{model.name} was fitted on a scaled {column.name}, as its thresholds suggest",
                "put the scaler and the model into one Pipeline, or if there is no scaler,"
                f" give the range with --domain {column.name}=LOW..HIGH",
            )
            if user.takes_other(guess):
                raise VerifairError("ambiguous-input", "the data is in other units than the model")
            return
