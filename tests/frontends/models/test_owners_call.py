"""Generated models from each library, held to the call that their owners make."""

import collections
import random

import pytest

from generated_models import world_of
from kinds.adapters import Handover, answer, ask_check, ask_measure

MODELS = {"lightgbm": 3, "xgboost": 4, "histogram": 1, "pipeline": 2, "dummies": 1, "wrapped": 1}
MODELS |= {"catboost": 1, "statsmodels": 1}


def endings_for(family, seed, folder):
    """Ask six questions of one model, and yield how each ends."""
    if (world := world_of(family, seed)) is None:
        return
    chance = random.Random(seed)
    for _ in range(2):
        handover = Handover(world, chance, folder)
        for ask in (ask_check, ask_check, ask_measure):
            yield answer(ask, handover) or "not asked"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "seed"),
    [
        pytest.param("histogram", 700036, id="gaps without a sign"),
        pytest.param("histogram", 700075, id="gaps that the data lacks"),
        pytest.param("xgboost", 700227, id="a numbered category that the data lacks"),
        pytest.param("lightgbm", 902100, id="a cutoff that nobody in the domain meets"),
        pytest.param("lightgbm", 700647, id="categories that are their own codes"),
    ],
)
def test_models_that_are_seldom_drawn(family, seed, tmp_path):
    assert len(list(endings_for(family, seed, tmp_path))) == 6


@pytest.mark.slow
@pytest.mark.parametrize("family", MODELS)
def test_verdicts_and_figures_are_those_of_the_owners_call(family, tmp_path):
    endings, models = collections.Counter(), 0
    for seed in range(MODELS[family]):
        try:
            own = list(endings_for(family, seed, tmp_path))
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
        endings.update(own)
        models += bool(own)
    print(f"\n{family}: {models} models, {endings.total()} cases: {dict(endings.most_common())}")
    refused = sum(
        count for ending, count in endings.items() if ending.startswith(("refused", "unknown (two"))
    )
    assert endings["exact"] and refused <= max(3, endings.total() / 10)
