"""The hill-climbing explainers: each minimizes λ (f(c) - 1)² + d(x, c), and doubles λ until c is accepted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from verifair.runtime.deadline import Deadline

_FIRST_LAMBDA, _ROUNDS, _STEPS = 1.0, 12, 40
_RATE = 0.05  # in scales of a column
_TREMOR = 0.02
_PROTOTYPE_WEIGHT = 0.1
_DIVERSE = 4


@dataclass(frozen=True)
class Landscape:
    """`chance` takes rows in units of each column's scale, in which the cost of a change is its L1 norm."""

    chance: Callable[[Tensor], Tensor]
    explainer: str
    accepted: Tensor  # real rows, of which the nearest is the prototype

    def distance(self, start: Tensor, point: Tensor) -> Tensor:
        move = point - start
        found = move.abs().sum(-1)
        if self.explainer in ("sparse", "prototype"):
            found = found + move.square().sum(-1)
        if self.explainer == "prototype" and len(self.accepted):
            nearest = self.accepted[
                torch.cdist(start.detach().reshape(-1, start.shape[-1]), self.accepted).argmin(1)
            ]
            found = found + _PROTOTYPE_WEIGHT * (point - nearest.reshape(start.shape)).abs().sum(-1)
        return found

    def objective(self, start: Tensor, point: Tensor, weight: Tensor) -> Tensor:
        return weight * (self.chance(point) - 1).square() + self.distance(start, point)


class Climbed(NamedTuple):
    points: Tensor
    is_found: Tensor
    weights: Tensor  # the λ at which each was accepted


def scales_of(rows: Tensor) -> Tensor:
    """Each column's median absolute deviation, or where that is 0, its range."""
    deviations, ranges = (
        (rows - rows.quantile(0.5, dim=0)).abs().quantile(0.5, dim=0),
        rows.amax(0) - rows.amin(0),
    )
    return torch.where(deviations > 0, deviations, torch.where(ranges > 0, ranges, 1))


def climb(landscape: Landscape, starts: Tensor, deadline: Deadline | None = None) -> Climbed:
    copies = _DIVERSE if landscape.explainer == "dice" else 1
    starts = starts.detach()[:, None].repeat(1, copies, 1)
    points, weights = starts.clone(), torch.full((len(starts), 1), _FIRST_LAMBDA, dtype=starts.dtype)
    if copies > 1:  # copies that start together would never part
        points += 0.1 * torch.randn(points.shape[1:], generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        is_done = landscape.chance(starts[:, 0]) >= 0.5
    points[is_done] = starts[is_done]
    for _ in range(_ROUNDS):
        if is_done.all():
            break
        if deadline:
            deadline.check()
        left = ~is_done
        points[left] = _descended(landscape, starts[left], points[left], weights[left])
        with torch.no_grad():
            is_done[left] = (landscape.chance(points[left]) >= 0.5).any(1)
        weights[~is_done] *= 2
    with torch.no_grad():
        # Over many columns, what is left of Adam's trembling would add up to a cost.
        tidied = torch.where((points - starts).abs() < _TREMOR, starts, points)
        points = torch.where(landscape.chance(tidied)[..., None] >= 0.5, tidied, points)
        costs = torch.where(landscape.chance(points) >= 0.5, (points - starts).abs().sum(-1), torch.inf)
    return Climbed(points[torch.arange(len(points)), costs.argmin(1)], is_done, weights[:, 0])


def _descended(landscape: Landscape, starts: Tensor, points: Tensor, weights: Tensor) -> Tensor:
    """Adam, with a rate that falls to nothing, since at a fixed rate it would never rest at a kink of L1."""
    points = points.clone().requires_grad_()
    optimizer = torch.optim.Adam([points])
    for step in range(_STEPS):
        loss = landscape.objective(starts, points, weights).sum()
        if points.shape[1] > 1:
            closeness = 1 / (1 + (points[:, :, None] - points[:, None]).abs().sum(-1))
            loss = loss - torch.linalg.det(closeness + 1e-4 * torch.eye(points.shape[1])).sum()
        (points.grad,) = torch.autograd.grad(loss, points)
        optimizer.param_groups[0]["lr"] = 2 * _RATE * (1 - step / _STEPS)
        optimizer.step()
    return points.detach()
