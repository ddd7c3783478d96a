"""Searches for one small shift of the starting point that makes a hill-climber's answers cheaper."""

import torch
from torch import Tensor

from verifair.explain.counterfactuals.climbing import Landscape, climb
from verifair.runtime.deadline import Deadline

_SIZES = 14  # along each column, each a factor of the square root of 2 below the one before
_STEPS = 100
_TRIED = 3  # of the candidates, with the real search


def costs_from(landscape: Landscape, rows: Tensor, shift: Tensor, deadline: Deadline) -> Tensor:
    """Measured from the rows themselves. NaN where the search finds nothing."""
    found = climb(landscape, rows + shift, deadline)
    return torch.where(found.is_found, (found.points - rows).abs().sum(1), torch.nan)


def best_shift(landscape: Landscape, rows: Tensor, costs: Tensor, deadline: Deadline) -> Tensor:
    """At most half as large as the mean of the rows' `costs`, since no larger one could halve it."""
    largest = float(costs.mean()) / 2

    def promise(shifts: Tensor) -> Tensor:
        """What the cost would be, if the shift helped only those whom it gets accepted outright."""
        deadline.check()
        with torch.no_grad():
            chances = landscape.chance(rows + shifts[:, None])
        return shifts.abs().sum(1) + ((chances < 0.5) * costs).mean(1) - 1e-3 * largest * chances.mean(1)

    # A planted shift lies behind flat ground, where no gradient leads. So each column is also tried.
    axes = torch.eye(rows.shape[1], dtype=rows.dtype)
    singles = torch.cat(
        [sign * largest / 2 ** (step / 2) * axes for step in range(_SIZES) for sign in (1, -1)]
    )
    singles = singles[torch.cat([promise(part) for part in torch.split(singles, 256)]).argsort()[:2]]
    starts = torch.cat(
        [
            singles,
            0 * singles,
            largest
            * torch.randn(4, rows.shape[1], generator=torch.Generator().manual_seed(0))
            / rows.shape[1],
        ]
    )
    candidates = torch.cat([singles, _descended(landscape, rows, starts, largest, deadline)])
    tried = candidates[promise(candidates).argsort()[:_TRIED]]
    # A shorter one may do, since the search goes the rest of the way.
    tried = torch.cat([tried, tried[:1] / 2, singles[:1] / 1.5, singles[:1] / 2.5])
    found = [costs_from(landscape, rows, shift, deadline) for shift in tried]
    return tried[torch.stack([torch.where(each.isnan(), costs, each).mean() for each in found]).argmin()]


def _descended(
    landscape: Landscape, rows: Tensor, starts: Tensor, largest: float, deadline: Deadline
) -> Tensor:
    """Toward getting all rows accepted, with a light and a heavy price on the size in turn."""
    shifts, prices = (
        starts.clone().requires_grad_(),
        torch.tensor([0.3, 3.0]).repeat(len(starts) // 2) / largest,
    )
    optimizer = torch.optim.Adam([shifts])
    for step in range(_STEPS):
        deadline.check()
        loss = -(landscape.chance(rows + shifts[:, None]) + 1e-12).log().mean(1).sum()
        (shifts.grad,) = torch.autograd.grad(loss + (prices * shifts.abs().sum(1)).sum(), shifts)
        optimizer.param_groups[0]["lr"] = largest / 30 * (1 - step / _STEPS)
        optimizer.step()
    found = shifts.detach()
    found = torch.where(found.abs() < 0.01 * found.abs().amax(1, keepdim=True), 0, found)
    return found * (largest / found.abs().sum(1, keepdim=True)).clamp(max=1).nan_to_num(1)
