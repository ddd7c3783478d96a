"""The share of real rows whose decision flips when only the secret changes."""

import dataclasses
import itertools
import math
from fractions import Fraction

import numpy as np

from verifair.explain.queried import Queried
from verifair.results.bounds import Bounds
from verifair.results.estimate import Estimate, estimate_of
from verifair.runtime.deadline import Deadline

_MAX_VALUES = 32


def flips(model: Queried, places: list[int], deadline: Deadline) -> Estimate | None:
    """Where not every value of the secret is tried, that share is a lower bound."""
    rows, flipped = model.features.rows, np.zeros(len(model.decided), bool)
    values = [np.unique(rows[:, place]) for place in places]
    most = max(2, int(_MAX_VALUES ** (1 / len(places))))
    chosen = (
        [each[np.unique(np.linspace(0, len(each) - 1, most).astype(int))] for each in values]
        if math.prod(map(len, values)) > _MAX_VALUES
        else values
    )
    tried = 0
    for secret in itertools.product(*chosen):
        if flipped.all() or not deadline.remaining():
            break
        changed = rows[~flipped]
        changed[:, places] = secret
        flipped[~flipped], tried = model.decisions(changed) != model.decided[~flipped], tried + 1
    share = Fraction(int(flipped.sum()), len(rows))
    found = estimate_of(
        Bounds(
            share,
            share if tried == math.prod(map(len, values)) else Fraction(1),
            methods=frozenset(["trying each row"]),
        ),
        1,
    )
    return found and dataclasses.replace(found, value=float(share))
