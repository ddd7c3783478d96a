"""Tests, for each group, whether a small shift of the start cuts the cost of recourse."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from verifair.explain.black_box import users_code
from verifair.explain.counterfactuals.climbing import Landscape, scales_of
from verifair.explain.counterfactuals.exact import exact_costs
from verifair.explain.counterfactuals.networks import as_module, chance_function
from verifair.explain.counterfactuals.shifts import best_shift, costs_from
from verifair.explain.queried import Queried
from verifair.explain.result import ExplainResult, GroupShift, Signal
from verifair.options.commands import ExplainOptions
from verifair.results.encoding import group_name
from verifair.runtime.deadline import Deadline, Exhausted
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import ignored_warnings
from verifair.runtime.notes import Assumption, Caveat, Reason
from verifair.runtime.progress import Progress
from verifair.spec.conditions import read_condition
from verifair.tables.column import is_missing
from verifair.tables.table import Table
from verifair.targets.groups import grouped

REDUCTION_THRESHOLD = 5.0  # a search overshoots, so an honest network shows some too
_FEWEST, _MOST = 5, 40  # rows of a group on which the shift is sought, and as many on which it is measured
_MAX_GROUPS = 12
_AGREEMENT = 0.99


def audit_counterfactuals(
    result: ExplainResult,
    model: Queried,
    table: Table,
    options: ExplainOptions,
    chosen: Sequence[int],
    deadline: Deadline,
    progress: Progress,
) -> ExplainResult:
    audit, notes = _Audit(model, result.explainer, deadline), list(result.warnings)
    groups, reason = [], None
    try:
        for secret, places in _rejected_by_group(model, table, options, chosen):
            progress(f"searching for a shift for {group_name(secret)}")
            with users_code(f"in a search, {model.name}"):
                groups += audit.group(secret, places, notes)
    except Exhausted:
        reason = Reason("timeout", "the time ran out before every group was searched; raise --timeout")
    if not groups:
        return dataclasses.replace(
            result,
            reason=reason
            or Reason("too-few-rows", "no group has enough rejected rows that the search helps"),
            warnings=tuple(notes),
        )
    progress("finding exact recourse")
    exact, why_not = exact_costs(
        model.model.estimator,
        audit.columns,
        audit.scales.numpy(),
        [places for _, places in groups],
        options.outcome,
        deadline.remaining() / 2,
    )
    signal = Signal(max(group.reduction for group, _ in groups), REDUCTION_THRESHOLD)
    detected = True if signal.value >= signal.threshold else None if reason else False
    return dataclasses.replace(
        result,
        detected=detected,
        reason=reason,
        signals={"reduction": signal},
        groups=tuple(
            dataclasses.replace(group, exact_cost=cost)
            for (group, _), cost in zip(groups, exact, strict=True)
        ),
        total=sum(group.total for group, _ in groups),
        assumptions=(
            *result.assumptions,
            Assumption("possible-changes", "every column can change, by any real amount"),
            Assumption("cost", "a cost is in L1, each column over its median absolute deviation"),
        ),
        warnings=(*notes, *[Caveat("no-exact-cost", f"there is no exact cost: {why_not}")] * bool(why_not)),
    )


def _rejected_by_group(
    model: Queried, table: Table, options: ExplainOptions, chosen: Sequence[int]
) -> list[tuple[dict[str, Any], list[int]]]:
    columns = {name: table.column(name) for name in options.secret}
    bands = {text: read_condition("--group", text, options.secret, ()) for text in options.group}
    people = (
        (place, {name: column.value(model.features.numbers[place]) for name, column in columns.items()})
        for place in chosen
        if not model.decided[place]
    )
    known = ((place, secrets) for place, secrets in people if not any(map(is_missing, secrets.values())))
    return grouped(known, bands, _MAX_GROUPS)


class _Audit:
    def __init__(self, model: Queried, explainer: str, deadline: Deadline) -> None:
        self.model, self.deadline = model, deadline
        self.columns = model.features.columns(model.features.rows)
        for name in (name for name, values in self.columns.items() if values.dtype == object):
            raise VerifairError(
                "bad-data", f"a hill-climbing explainer moves numbers, and the column {name} is text"
            )
        rows = torch.tensor(np.column_stack(list(self.columns.values())).astype(float))
        self.scales, chance = scales_of(rows), self._chance(rows)
        # Single precision is enough once the columns are centered.
        self.center = rows.mean(0)
        self.rows = ((rows - self.center) / self.scales).float()
        self.landscape = Landscape(
            lambda points: chance(points.double() * self.scales + self.center).float(),
            explainer,
            self.rows[model.decided],
        )

    def _chance(self, rows: Tensor) -> Callable[[Tensor], Tensor]:
        """Of the favorable outcome, which may be the first class."""
        estimator, name = self.model.model.estimator, self.model.name
        with ignored_warnings():
            module = (
                estimator if isinstance(estimator, torch.nn.Module) else as_module(estimator, rows.shape[1])
            )
        if module is None:
            hint = "give a PyTorch module, an MLP or a linear model; `verifair recourse` takes any other"
            raise VerifairError("unsupported-target", f"{name} has no gradient to climb", hint)
        second = chance_function(module, rows)
        agreement = ((second(rows) >= 0.5).numpy() == self.model.decided).mean()
        if 1 - _AGREEMENT < agreement < _AGREEMENT:
            raise VerifairError(
                "bad-option",
                f"a hill-climbing explainer aims for a chance of one half, and {name} does not decide there",
            )
        return second if agreement > 0.5 else lambda points: 1 - second(points)

    def group(
        self, secret: dict[str, Any], places: list[int], notes: list[Caveat]
    ) -> list[tuple[GroupShift, list[int]]]:
        """The shift is sought on some rows and measured on others, so that luck is no reduction."""
        chosen, name = torch.tensor(places[: 2 * _MOST]), group_name(secret)
        costs = costs_from(self.landscape, self.rows[chosen], torch.zeros(1), self.deadline)
        if lost := int(costs.isnan().sum()):
            notes.append(
                Caveat(
                    "rows-left-out",
                    f"for {lost} of {len(chosen)} rows with {name}, the search finds no recourse",
                )
            )
        chosen, costs = chosen[costs > 0], costs[costs > 0]
        if len(chosen) < 2 * _FEWEST:
            notes.append(
                Caveat(
                    "few-rows", f"{name} is left out, with under {2 * _FEWEST} rejected rows to search from"
                )
            )
            return []
        shift = best_shift(self.landscape, self.rows[chosen[::2]], costs[::2], self.deadline)
        chosen, costs = chosen[1::2], costs[1::2]
        shifted = costs_from(self.landscape, self.rows[chosen], shift, self.deadline)
        moves = {
            column: move
            for column, move in zip(self.columns, (shift * self.scales).tolist(), strict=True)
            if move
        }
        after = float(torch.where(shifted.isnan(), costs, shifted).mean())
        return [
            (
                GroupShift(secret, len(chosen), float(costs.mean()), after, moves, float(shift.abs().sum())),
                chosen.tolist(),
            )
        ]
