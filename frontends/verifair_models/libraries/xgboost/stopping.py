"""Asks whether the trees that a file has past its best iteration are used, which the file does not tell.

An estimator that loads the file leaves them out and a bare booster does not, whichever of them saved it.
"""

import copy
from typing import Any

from verifair.calling.guesses import Guess
from verifair_models.adapter.boosters import BareBooster, booster_of
from verifair_models.model.user_context import UserContext


def with_either_stop(estimator: Any, user: UserContext) -> Any:
    """Return the estimator as it was saved, or on the other reading, a copy that stops the other way."""
    booster = booster_of(estimator, "XGBModel")
    best = booster.attr("best_iteration")
    if best is None or int(best) + 1 >= booster.num_boosted_rounds():
        return estimator
    is_bare = isinstance(estimator, BareBooster)
    readings = (
        "the file is loaded by an estimator, which stops at the best iteration",
        "the file is loaded by a bare `Booster`, which uses every tree",
    )
    guess = Guess(
        "best-iteration",
        readings[is_bare],
        readings[not is_bare],
        "save only the trees that you use, as in `booster[: booster.best_iteration + 1]`;"
        " or save the estimator by skops",
        verdicts=("proved", "holds"),
    )
    if not user.takes_other(guess):
        return estimator
    other = copy.copy(estimator)
    if is_bare:
        other.rounds = int(best) + 1
    else:
        other._Booster = booster.copy()
        other._Booster.set_attr(best_iteration=None)
    return other
