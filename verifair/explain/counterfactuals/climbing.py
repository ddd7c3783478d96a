"""The hill-climbing explainers, which search for a counterfactual c of a row x by gradient descent.

Each minimizes λ (f(c) - 1)² + d(x, c) from c = x, and doubles λ until c is accepted. They differ in d.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from verifair.runtime.deadline import Deadline

_ROUNDS, _STEPS = 12, 40
_LARGEST_FIRST_LAMBDA = 2.0**20
_LEARNING_RATE = 0.05  # in scales of a column
_NEGLIGIBLE_CHANGE = 0.02
_PROTOTYPE_WEIGHT = 0.1
_DICE_COUNTERFACTUALS = 4


@dataclass(frozen=True)
class SearchObjective:
    """The objective that one explainer minimizes for one model.

    Rows are in units of each column's scale, so that the cost of a change is its L1 norm.
    """

    probability: Callable[[Tensor], Tensor]  # f, the probability of the favorable outcome
    explainer: str
    accepted: Tensor  # real rows, of which the nearest is the prototype

    def for_starts(self, starts: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
        """Return the objective of searches from `starts`, as a function of their points and their λ."""
        prototypes = None
        if self.explainer == "prototype" and len(self.accepted):
            nearest = torch.cdist(starts.detach().reshape(-1, starts.shape[-1]), self.accepted, p=1).argmin(1)
            prototypes = self.accepted[nearest].reshape(starts.shape)

        def objective(points: Tensor, weights: Tensor) -> Tensor:
            moves = points - starts
            distances = moves.abs()
            if self.explainer in ("sparse", "prototype"):
                distances = distances + moves * moves
            if prototypes is not None:
                distances = distances + _PROTOTYPE_WEIGHT * (points - prototypes).abs()
            return weights * (self.probability(points) - 1).square() + distances.sum(-1)

        return objective


class SearchResult(NamedTuple):
    """The counterfactual that the search ended at for each start, and whether it is accepted."""

    points: Tensor
    is_found: Tensor


def column_scales(rows: Tensor) -> Tensor:
    """Return each column's median absolute deviation, or where that is 0 its standard deviation, or else 1.

    The range would hang on one outlier, and make a column with a long tail all but free to move.
    """
    deviations = (rows - rows.quantile(0.5, dim=0)).abs().quantile(0.5, dim=0)
    spreads = rows.std(0) * (rows.amax(0) > rows.amin(0))  # rounding gives a constant column some
    return torch.where(deviations > 0, deviations, torch.where(spreads > 0, spreads, 1))


def find_counterfactuals(
    landscape: SearchObjective, starts: Tensor, deadline: Deadline | None = None
) -> SearchResult:
    """Search for a counterfactual from each start. DiCE finds several, and the cheapest is returned."""
    copies = _DICE_COUNTERFACTUALS if landscape.explainer == "dice" else 1
    starts = starts.detach()[:, None].repeat(1, copies, 1)
    points, weights = starts.clone(), _first_lambdas(landscape, starts[:, :1])
    if copies > 1:  # copies that start together would never diverge
        points += 0.1 * torch.randn(points.shape[1:], generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        is_done = landscape.probability(starts[:, 0]) >= 0.5
    points[is_done] = starts[is_done]
    for _ in range(_ROUNDS):
        if is_done.all():
            break
        if deadline:
            deadline.check()
        is_searching = ~is_done
        points[is_searching] = _descend(
            landscape, starts[is_searching], points[is_searching], weights[is_searching]
        )
        with torch.no_grad():
            is_done[is_searching] = (landscape.probability(points[is_searching]) >= 0.5).any(1)
        weights[~is_done] *= 2
    with torch.no_grad():
        # Adam oscillates around a column that should not change. Over many columns, that adds up to a cost.
        snapped = torch.where((points - starts).abs() < _NEGLIGIBLE_CHANGE, starts, points)
        points = torch.where(landscape.probability(snapped)[..., None] >= 0.5, snapped, points)
        costs = torch.where(landscape.probability(points) >= 0.5, (points - starts).abs().sum(-1), torch.inf)
    return SearchResult(points[torch.arange(len(points)), costs.argmin(1)], is_done)


def _first_lambdas(landscape: SearchObjective, starts: Tensor) -> Tensor:
    """Return for each start the largest λ of 1, 2, 4 and so on at which the L1 distance holds it in place.

    The rounds with a smaller λ would end where they began.
    """
    starts = starts.clone().requires_grad_()
    (slopes,) = torch.autograd.grad((landscape.probability(starts) - 1).square().sum(), starts)
    steepest = slopes.abs().amax(-1).nan_to_num(0)
    return (1 / steepest).log2().floor().exp2().clamp(1, _LARGEST_FIRST_LAMBDA)


def _descend(landscape: SearchObjective, starts: Tensor, points: Tensor, weights: Tensor) -> Tensor:
    """Return the points after one round of Adam at a fixed λ.

    The learning rate decays to 0, since at a fixed rate Adam would never settle on a kink of the L1 norm.
    """
    points = points.clone().requires_grad_()
    objective, optimizer = landscape.for_starts(starts), torch.optim.Adam([points], fused=True)
    for step in range(_STEPS):
        loss = objective(points, weights).sum()
        if points.shape[1] > 1:
            closeness = 1 / (1 + torch.cdist(points, points, p=1))
            loss = loss - torch.linalg.det(closeness + 1e-4 * torch.eye(points.shape[1])).sum()
        (points.grad,) = torch.autograd.grad(loss, points)
        optimizer.param_groups[0]["lr"] = 2 * _LEARNING_RATE * (1 - step / _STEPS)
        optimizer.step()
    return points.detach()
