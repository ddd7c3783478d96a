"""Holds verifair's answers about a model to the model's own outputs on every person of a small domain."""

import numpy as np
import pandas as pd

import verifair
from trained import everybody, people, varies

BOXES = [
    {"age": range(18, 40), "debt": range(-3, 9)},
    {"age": range(18, 20), "debt": range(7, 9)},
    {"age": range(37, 40), "debt": range(-3, -1)},
    {"age": range(27, 29), "debt": range(2, 3)},
]


def assert_verdicts_are_true(target, decide, kind="coded", outcome=None, boxes=BOXES, **options):
    """Check each secret in each box. `decide` gives the real outcome for each row of a frame.

    Both verdicts must occur, so that neither can be right by default.
    """
    verdicts = set()
    options["model_columns"] = list(people(kind)[0])  # for a model that has no names
    for box in boxes:
        rows, domain = everybody(kind, **box, gaps=False)
        for secret in ("sex", "debt") if len(box["debt"]) > 1 else ("sex", "age"):
            result = verifair.check(
                target, secret=secret, domain=domain, outcome=outcome or "result", **options
            )
            expected = "violated" if varies(rows, np.ravel(decide(rows)), [secret]).any() else "proved"
            assert result.verdict == expected, (box, secret, result)
            verdicts.add(expected)
            if result.witness:
                pair = pd.DataFrame([rows.iloc[0].to_dict() | person for person in result.witness.inputs])
                first, second = np.ravel(decide(pair))
                assert first != second
    assert verdicts == {"proved", "violated"}


def lowered(target, **options):
    """Return the `Model` of a target, which reading has compared with its own `predict`."""
    from verifair_models.libraries import adapter_for, as_estimator
    from verifair_models.model.user_context import UserContext
    from verifair_models.reading.estimators import read_model

    estimator = as_estimator(target)
    model = read_model(
        "model", adapter_for(estimator).wrap("model", estimator, UserContext()), UserContext(), None
    )
    assert model.lowered is not None, model.obstacle
    return model
