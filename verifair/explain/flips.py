"""Measures the share of real rows whose decision flips when only the secret changes."""

import dataclasses
import itertools
import math
from fractions import Fraction

import numpy as np

from verifair.explain.queried import ExplainedModel
from verifair.ir.terms.arrays import Bools, Floats
from verifair.results.bounds import Bounds
from verifair.results.estimate import Estimate, estimate_of
from verifair.runtime.deadline import Deadline

_MAX_VALUES = 32


def flipped_rows(
    model: ExplainedModel, rows: Floats, decided: Bools, columns: list[int], deadline: Deadline
) -> tuple[Bools, bool]:
    """Return which rows lose their decision under other values of the columns, and whether all were tried."""
    flipped = np.zeros(len(rows), bool)
    values = [np.unique(rows[:, place]) for place in columns]
    per_column = max(2, int(_MAX_VALUES ** (1 / len(columns))))
    combinations, chosen = math.prod(map(len, values)), values
    if combinations > _MAX_VALUES:
        chosen = [each[np.unique(np.linspace(0, len(each) - 1, per_column).astype(int))] for each in values]
    tried = 0
    for combination in itertools.product(*chosen):
        if flipped.all() or not deadline.remaining():
            break
        changed = rows[~flipped]
        changed[:, columns] = combination
        flipped[~flipped], tried = model.decisions(changed) != decided[~flipped], tried + 1
    return flipped, tried == combinations


def flips(model: ExplainedModel, secret_columns: list[int], deadline: Deadline) -> Estimate | None:
    """Return the share of rows that get another decision under some other value of the secret.

    It is only a lower bound if the secret has too many values to try them all, or if time runs out.
    """
    flipped, is_complete = flipped_rows(model, model.features.rows, model.decided, secret_columns, deadline)
    share = Fraction(int(flipped.sum()), len(flipped))
    most = share if is_complete else Fraction(1)
    estimate = estimate_of(Bounds(share, most, methods=frozenset(["trying each row"])), 1)
    return estimate and dataclasses.replace(estimate, value=float(share))
