"""The cost of a search's answer, as it is given and with its overshoot trimmed.

A hill-climbing search runs past the boundary, and moves many columns where one would do. On an honest network
that alone makes an answer cost several times the optimum, and a shift along the best column saves it all.
Trimming takes this saving away. It only shortens or lengthens moves that the answer made, so it does not lead
to recourse that is hidden from the search.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from verifair.explain.counterfactuals.climbing import SearchObjective, find_counterfactuals
from verifair.runtime.deadline import Deadline

_BISECTIONS = 8


class Costs(NamedTuple):
    """Each row's cost of recourse, or NaN where the search found none."""

    found: Tensor
    trimmed: Tensor

    def of(self, rows: Tensor) -> "Costs":
        """Return the costs of the rows that a mask or a list of indices picks."""
        return Costs(self.found[rows], self.trimmed[rows])

    def or_else(self, other: "Costs") -> "Costs":
        """Return these costs, with those of `other` where the search found no recourse."""
        return Costs(*(torch.where(own.isnan(), rest, own) for own, rest in zip(self, other, strict=True)))


def search_costs(landscape: SearchObjective, rows: Tensor, shifts: Tensor, deadline: Deadline) -> Costs:
    """Return the costs of searches from `rows + shifts`. They are measured from the rows themselves."""
    found = find_counterfactuals(landscape, rows + shifts, deadline)
    moves = found.points - rows
    costs = moves.abs().sum(1), trimmed_costs(landscape.probability, rows, moves)
    return Costs(*(torch.where(found.is_found, each, torch.nan) for each in costs))


@torch.no_grad()
def trimmed_costs(probability: Callable[[Tensor], Tensor], rows: Tensor, moves: Tensor) -> Tensor:
    """Return the lowest cost of acceptance along each row's 1, 2, 4 and so on largest moves.

    `rows + moves` must be accepted. The result is the cost of a point that is accepted too.
    """
    best = moves.abs().sum(1)
    ranks = moves.abs().argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    for power in range((moves.shape[1] - 1).bit_length() + 1):
        directions = torch.nn.functional.normalize(moves * (ranks < 2**power), p=1, dim=1)
        is_cheaper = probability(rows + best[:, None] * directions) >= 0.5
        if not is_cheaper.any():
            continue
        starts, directions, high = rows[is_cheaper], directions[is_cheaper], best[is_cheaper]
        low = torch.zeros_like(high)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            is_accepted = probability(starts + middle[:, None] * directions) >= 0.5
            low, high = torch.where(is_accepted, low, middle), torch.where(is_accepted, middle, high)
        best[is_cheaper] = high
    return best
