"""Searches for one small shift of the start that makes a hill-climbing explainer's recourse cheaper."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from verifair.explain.counterfactuals.climbing import SearchObjective
from verifair.explain.counterfactuals.costs import Costs, search_costs
from verifair.runtime.deadline import Deadline

_SIZES = 12  # of shifts along each column, each smaller than the last by a factor of sqrt(2)
_STEPS = 60
_POINTS_AT_ONCE = 2048
_TINY = 1e-30  # a probability, which keeps a logarithm finite


class ShiftFinder:
    """Finds the best shift for some rows. What it learns of the model serves every search."""

    def __init__(self, probability: Callable[[Tensor], Tensor], rows: Tensor, deadline: Deadline) -> None:
        self.probability, self.rows, self.deadline = probability, rows, deadline
        # Shifts with the rows' probabilities after each, by the exponent of their size as a power of sqrt(2).
        self._along_columns: dict[int, tuple[Tensor, Tensor]] = {}
        self._by_gradient: dict[int, Tensor] = {}

    def best_shift(self, landscape: SearchObjective, costs: Costs) -> Tensor:
        """Return the shift that gives the rows the lowest mean costs, among those that were tried.

        `costs` are their costs without a shift. The shift is small: at most half the trimmed cost, or a tenth
        of the untrimmed one. A larger one would be most of an honest network's recourse.
        """
        is_found = ~costs.found.isnan()
        rows, costs = self.rows[is_found], costs.of(is_found)
        largest = max(float(costs.trimmed.mean()) / 2, float(costs.found.mean()) / 10)
        logits = self.probability(rows).logit(_TINY).clamp(max=-0.01)
        top = math.floor(2 * math.log2(largest))

        def ranked(shifts: Tensor, probabilities: Tensor) -> Tensor:
            """Order shifts by their mean cost, if a row's cost were in proportion to its logit."""
            shares = probabilities[:, is_found].logit(_TINY) / logits
            still_to_pay = (shares.clamp(min=0) * costs.found).mean(1)
            return shifts[(shifts.abs().sum(1) + still_to_pay).argsort(stable=True)]

        # No gradient leads to a planted shift, as the model is flat on the way. So each column is tried too.
        scans = [self._scan_columns(exponent) for exponent in range(top, top - _SIZES, -1)]
        along_columns = ranked(*map(torch.cat, zip(*scans, strict=True)))[:2]
        if top not in self._by_gradient:
            self._by_gradient[top] = self._optimize(along_columns, largest)
        shifts = torch.cat([along_columns, self._by_gradient[top]])
        shifts = _at_most(torch.cat([shifts, shifts * 1.2, shifts / 1.2]), largest)
        best = ranked(shifts, self._probabilities(shifts))[0]
        # A shorter one may do, since the search goes the rest of the way.
        tried = torch.unique(torch.stack([best, best / 2, along_columns[0]]), dim=0)
        everyone = torch.arange(len(rows)).repeat(len(tried))
        shifted = search_costs(
            landscape, rows[everyone], tried.repeat_interleave(len(rows), 0), self.deadline
        )
        found, trimmed = (
            each.reshape(len(tried), -1).mean(1) for each in shifted.or_else(costs.of(everyone))
        )
        chosen: Tensor = tried[(found * trimmed).argmin()]
        return chosen

    @torch.no_grad()
    def _probabilities(self, shifts: Tensor) -> Tensor:
        """Return the probability of each row (across) after each shift (down)."""
        found = []
        for part in torch.split(shifts, max(_POINTS_AT_ONCE // len(self.rows), 1)):
            self.deadline.check()
            found.append(self.probability(self.rows + part[:, None]))
        return torch.cat(found)

    def _scan_columns(self, exponent: int) -> tuple[Tensor, Tensor]:
        """Return the shifts of one size up and down each column, and the probabilities after them."""
        if exponent not in self._along_columns:
            axes = 2 ** (exponent / 2) * torch.eye(self.rows.shape[1], dtype=self.rows.dtype)
            shifts = torch.cat([axes, -axes])
            self._along_columns[exponent] = shifts, self._probabilities(shifts)
        return self._along_columns[exponent]

    def _optimize(self, promising: Tensor, largest: float) -> Tensor:
        """Return shifts that get the rows accepted, by gradient descent from given, zero and random starts.

        The starts take turns at a light and a heavy penalty on the size.
        """
        noise = torch.randn(2, self.rows.shape[1], generator=torch.Generator().manual_seed(0))
        shifts = torch.cat([promising, 0 * promising, largest * noise / self.rows.shape[1]]).requires_grad_()
        penalties = torch.tensor([0.3, 3.0]).repeat(len(shifts) // 2) / largest
        optimizer = torch.optim.Adam([shifts], fused=True)
        for step in range(_STEPS):
            self.deadline.check()
            loss = -(self.probability(self.rows + shifts[:, None]) + _TINY).log().mean(1).sum()
            (shifts.grad,) = torch.autograd.grad(loss + (penalties * shifts.abs().sum(1)).sum(), shifts)
            optimizer.param_groups[0]["lr"] = largest / 20 * (1 - step / _STEPS)
            optimizer.step()
        found = shifts.detach().nan_to_num(0)
        return torch.where(found.abs() < 0.01 * found.abs().amax(1, keepdim=True), 0, found)


def _at_most(shifts: Tensor, size: float) -> Tensor:
    """Return the shifts, with those that are longer than `size` shortened to it."""
    return shifts * (size / shifts.abs().sum(1, keepdim=True)).clamp(max=1)
