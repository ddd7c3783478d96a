"""Tests, for each search and each group, whether a small shift of the start cuts the cost of recourse."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from verifair.explain.black_box import reporting_model_errors
from verifair.explain.counterfactuals.climbing import SearchObjective, column_scales
from verifair.explain.counterfactuals.costs import search_costs
from verifair.explain.counterfactuals.differentiable import as_module, probability_function
from verifair.explain.counterfactuals.exact import exact_costs
from verifair.explain.counterfactuals.result import (
    ALL_SEARCHES,
    COUNTERFACTUAL_EXPLAINERS,
    THRESHOLDS,
    GroupShift,
    SearchVerdict,
    gaining_groups,
)
from verifair.explain.counterfactuals.shifts import ShiftFinder
from verifair.explain.queried import ExplainedModel
from verifair.explain.result import ExplainResult, Signal
from verifair.options.commands import ExplainOptions
from verifair.results.serialization import group_name
from verifair.runtime.deadline import Deadline, Exhausted
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import ignored_warnings
from verifair.runtime.notes import Assumption, Caveat, Reason
from verifair.runtime.progress import Progress
from verifair.spec.conditions import read_condition
from verifair.tables.column import is_missing
from verifair.tables.table import Table
from verifair.targets.groups import group_people

_MIN_ROWS, _MAX_ROWS = 5, 40  # of a group, to search for the shift on; as many again measure it
_MAX_GROUPS = 12
_MAX_FAILURES = 0.25  # the share of a group's rows without recourse beyond which the rest do not speak for it
_AGREEMENT = 0.99  # the share of rows on which a threshold of one half must give the model's decision


def audit_counterfactuals(
    result: ExplainResult,
    model: ExplainedModel,
    table: Table,
    options: ExplainOptions,
    chosen: Sequence[int],
    deadline: Deadline,
    progress: Progress,
) -> ExplainResult:
    """Return the result with each group's costs before and after a shift, and whether gaming is detected.

    `chosen` has the indices of the rows to start from. An alarm under any search is a detection. Without
    one, detection is left undecided unless every search was judged on every group.
    """
    audit = _ShiftAudit(model, deadline, list(result.warnings))
    rejected = _rejected_by_group(model, table, options, chosen)
    names = COUNTERFACTUAL_EXPLAINERS if result.explainer == ALL_SEARCHES else (result.explainer,)
    with reporting_model_errors(f"in a search, {model.name}"):
        searches = {name: audit.judge(name, rejected, progress) for name in names}
    groups, notes = audit.groups, audit.notes
    reason = next((each.reason for each in searches.values() if each.reason), None)
    result = dataclasses.replace(result, searches=searches, reason=reason, warnings=tuple(notes))
    if not groups:
        return result
    progress("finding exact recourse")
    estimator, scales, seconds = model.model.estimator, audit.scales.numpy(), deadline.remaining() / 2
    exact, why_not = exact_costs(estimator, audit.columns, scales, audit.measured, options.outcome, seconds)
    groups = [dataclasses.replace(group, exact_cost=cost) for group, cost in zip(groups, exact, strict=True)]
    if why_not:
        notes.append(Caveat("no-exact-cost", f"there is no exact cost: {why_not}"))
    return dataclasses.replace(
        result,
        detected=_is_detected(groups, reason),
        signals={
            name: Signal(max(getattr(group, name) for group in groups), threshold)
            for name, threshold in THRESHOLDS.items()
        },
        groups=tuple(groups),
        gaining=gaining_groups(groups),
        total=len({row for rows in audit.measured for row in rows}),
        assumptions=(
            *result.assumptions,
            Assumption("possible-changes", "every column can change, by any real amount"),
            Assumption("cost", "a cost is in L1, each column over its median absolute deviation"),
        ),
        warnings=tuple(notes),
    )


def _is_detected(groups: list[GroupShift], reason: Reason | None) -> bool | None:
    return True if any(group.gains for group in groups) else None if reason else False


def _rejected_by_group(
    model: ExplainedModel, table: Table, options: ExplainOptions, chosen: Sequence[int]
) -> list[tuple[dict[str, Any], list[int]]]:
    """Return each group's secret values with the indices of its rejected rows."""
    columns = {name: table.column(name) for name in options.secret}
    bands = {text: read_condition("--group", text, options.secret, ()) for text in options.group}
    people = (
        (index, {name: column.value(model.features.numbers[index]) for name, column in columns.items()})
        for index in chosen
        if not model.decided[index]
    )
    known = ((index, secrets) for index, secrets in people if not any(map(is_missing, secrets.values())))
    return group_people(known, bands, _MAX_GROUPS)


class _ShiftAudit:
    """The model as a differentiable function of standardized rows, on which the searches are run."""

    def __init__(self, model: ExplainedModel, deadline: Deadline, notes: list[Caveat]) -> None:
        self.model, self.deadline, self.notes = model, deadline, notes
        self.finders: dict[tuple[int, ...], ShiftFinder] = {}  # by the rows of a group
        self.groups: list[GroupShift] = []
        self.measured: list[list[int]] = []  # for each group, the rows on which its shift was measured
        self.columns = model.features.columns(model.features.rows)
        if texts := [name for name, values in self.columns.items() if values.dtype == object]:
            raise VerifairError(
                "bad-data",
                f"a hill-climbing explainer moves numbers, and the column {texts[0]} is text",
                "encode it as numbers, or use --explainer lime or shap",
            )
        rows = torch.tensor(np.column_stack(list(self.columns.values())).astype(float))
        self.scales, self._of_own_units = column_scales(rows), self._favorable_probability(rows)
        # Single precision is enough once the columns are centered.
        self.center = rows.mean(0)
        self.rows = ((rows - self.center) / self.scales).float()

    def probability(self, points: Tensor) -> Tensor:
        """Return the probability of the favorable class for standardized rows."""
        return self._of_own_units(points.double() * self.scales + self.center).float()

    def _favorable_probability(self, rows: Tensor) -> Callable[[Tensor], Tensor]:
        """Return the function that gives the probability of the favorable class, which may be the first."""
        estimator, name = self.model.model.estimator, self.model.name
        with ignored_warnings():
            module = (
                estimator if isinstance(estimator, torch.nn.Module) else as_module(estimator, rows.shape[1])
            )
        if module is None:
            hint = "give a PyTorch module, an MLP or a linear model; `verifair recourse` takes any other"
            raise VerifairError("unsupported-target", f"{name} has no gradient to climb", hint)
        of_second_class = probability_function(module, rows)
        agreement = ((of_second_class(rows) >= 0.5).numpy() == self.model.decided).mean()
        if 1 - _AGREEMENT < agreement < _AGREEMENT:
            raise VerifairError(
                "bad-option",
                f"a hill-climbing explainer aims for a chance of one half, and {name} does not decide there",
                "use an --outcome that is the predicted class",
            )
        return of_second_class if agreement > 0.5 else lambda points: 1 - of_second_class(points)

    def judge(
        self, search: str, rejected: list[tuple[dict[str, Any], list[int]]], progress: Progress
    ) -> SearchVerdict:
        """Run one search for each group, and return whether it raises an alarm."""
        landscape = SearchObjective(self.probability, search, self.rows[torch.tensor(self.model.decided)])
        reasons = [] if rejected else [Reason("too-few-rows", "no row is rejected, so none needs recourse")]
        try:
            for secret, indices in rejected:
                progress(f"searching for a shift for {group_name(secret)} under {search}")
                if reason := self._search_group(landscape, secret, indices[: 2 * _MAX_ROWS]):
                    reasons.append(reason)
        except Exhausted:
            message = "the time ran out before every search was tried on every group; raise --timeout"
            reasons.insert(0, Reason("timeout", message))
        reason = next(iter(reasons), None)
        own = [group for group in self.groups if group.search == search]
        return SearchVerdict(_is_detected(own, reason), reason)

    def _search_group(
        self, landscape: SearchObjective, secret: dict[str, Any], indices: list[int]
    ) -> Reason | None:
        """Add the group's best shift to `groups`, and return the reason if its figures cannot clear it.

        The shift is found on half of the rows and measured on the other half, so that overfitting cannot pass
        for a reduction.
        """
        chosen, name, search = torch.tensor(indices), group_name(secret), landscape.explainer
        chosen = chosen[
            self.probability(self.rows[chosen]) < 0.5
        ]  # rounding may accept a row on the boundary
        if len(chosen) < 2 * _MIN_ROWS:
            message = f"{name} has under {2 * _MIN_ROWS} rejected rows to search from"
            if (note := Caveat("few-rows", message)) not in self.notes:
                self.notes.append(note)
            return Reason("too-few-rows", f"{message}; give more rows, or merge groups with --group")
        costs = search_costs(landscape, self.rows[chosen], torch.zeros(1), self.deadline)
        is_found, reason = ~costs.found.isnan(), None
        if failures := int((~is_found).sum()):
            message = f"for {failures} of {len(chosen)} rows with {name}, {search} finds no recourse"
            self.notes.append(Caveat("rows-left-out", message))
            if failures > _MAX_FAILURES * len(chosen):
                reason = Reason("too-few-rows", f"{message}; `verifair recourse` needs no gradient")
        places = torch.arange(len(chosen))
        fitted, measured = places[::2], places[1::2][is_found[1::2]]
        if not (is_found[fitted].any() and len(measured)):
            return reason
        finder = self.finders.setdefault(
            tuple(indices), ShiftFinder(self.probability, self.rows[chosen[fitted]], self.deadline)
        )
        shift = finder.best_shift(landscape, costs.of(fitted))
        before = costs.of(measured)
        after = search_costs(landscape, self.rows[chosen[measured]], shift, self.deadline).or_else(before)
        in_units = zip(self.columns, (shift * self.scales).tolist(), strict=True)
        group = GroupShift(
            search,
            secret,
            total=len(measured),
            cost=float(before.found.mean()),
            shifted_cost=float(after.found.mean()),
            trimmed_cost=float(before.trimmed.mean()),
            trimmed_shifted_cost=float(after.trimmed.mean()),
            shift={column: move for column, move in in_units if move},
            shift_size=float(shift.abs().sum()),
        )
        self.groups.append(group)
        self.measured.append(chosen[measured].tolist())
        return reason
