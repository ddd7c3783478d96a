"""The median of a score over the rows, which Local Law 144 compares each person's score with."""

import dataclasses
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from verifair.deadline import Deadline
from verifair.errors import VerifairError
from verifair.ir.builder import Terms
from verifair.ir.term import Term
from verifair.results.encoding import shown
from verifair.solve.decide import Decider
from verifair.solve.process import SolverProcess
from verifair.targets.load import load_data, load_target
from verifair.targets.rows import RowValues
from verifair.targets.settings import Settings
from verifair.targets.subject import Subject


class Median(NamedTuple):
    value: float
    outcome: str  # true for just the rows that score above it


def median_of(solver: SolverProcess, target: object, settings: Settings, score: str) -> Median:
    """Over every row that has a score, whether or not its secret is known."""
    settings = dataclasses.replace(settings, outcome=score)
    decider, table = Decider(Terms(Deadline(settings.timeout)), solver, settings.seed), load_data(settings)
    assert table is not None
    subject = Subject(load_target(target, settings, decider, table, True)[0], settings)
    rows = RowValues(subject.program, table)
    rows.require_inside()
    scores = _scores(subject, rows)
    if not len(scores := np.sort(scores[~np.isnan(scores)])) or not np.isfinite(
        median := float(np.median(scores))
    ):
        raise VerifairError("bad-expression", f"the score `{score}` has no median on {table.name}")
    low = float(scores[(len(scores) - 1) // 2])
    # Halfway to the next score, so that the last bit of a model's sum cannot move a row across.
    above = float(scores[min(int(np.searchsorted(scores, low, "right")), len(scores) - 1)])
    cut = middle if (middle := low / 2 + above / 2) < above else low
    return Median(median, f"({score}) > {cut!r}")


def _scores(subject: Subject, rows: RowValues) -> Any:
    (is_scored,) = rows.evaluate([subject.terms.and_(subject.eligible, subject.has_outcome)])
    if isinstance(subject.outcome, Term) and subject.outcome.sort in (int, float) and is_scored.any():
        return rows.evaluate([subject.outcome], rows=np.flatnonzero(is_scored))[0].astype(float)
    scores = []
    for row in np.flatnonzero(is_scored).tolist():
        subject.terms.deadline.check()
        score = subject.replay(rows.person(row)).returned
        if isinstance(score, bool) or not isinstance(score, int | float | Decimal):
            message = (
                f"a score must be a number, and `{subject.settings.outcome}` is {shown(score)} for"
                f" {rows.table.name}, {rows.table.place(row)}"
            )
            raise VerifairError("bad-expression", message, "for a model, try --score result.probability")
        scores.append(float(score))
    return np.array(scores)
