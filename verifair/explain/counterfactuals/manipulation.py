"""Trains the manipulated network of Slack et al. (2021), as a fixture on which to test an audit."""

import itertools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from verifair.explain.counterfactuals.climbing import (
    SearchObjective,
    column_scales,
    find_counterfactuals,
)
from verifair.explain.counterfactuals.result import COUNTERFACTUAL_EXPLAINERS
from verifair.explain.seeding import WeightsFrom
from verifair.options.kinds import one_of
from verifair.runtime.errors import VerifairError

_BATCH = 128
_SHIFTED = 32  # rows of each group, in each step
_SEARCHED = 24  # rows of each group, in each search of the second stage
_STEPS_PER_SEARCH = 16
_LEAST_RISE = 0.5  # of the logit along a search, below which it says little of the slope
_BLEND = 0.5  # how far a start moves toward another row, or away from it
_SECOND_RATE = 3e-4
_PLAIN_DECAY, _DECAY = 3e-2, 1e-3  # the manipulated network is kept smooth by its own loss
_JITTER = 0.1  # in scales: about as far as one step of a search
_SIZE_WEIGHT, _FLATNESS_WEIGHT, _GAP_WEIGHT, _OVERTURN_WEIGHT = 0.1, 10, 1, 20


class TanhNetwork(nn.Module):
    """A tanh network that takes rows in their own units, and gives the favorable outcome's probability."""

    center: Tensor
    scale: Tensor
    spread: Tensor

    def __init__(self, rows: Tensor, hidden: Sequence[int], random: torch.Generator) -> None:
        super().__init__()
        self.register_buffer("center", rows.mean(0))
        self.register_buffer("scale", column_scales(rows))
        self.register_buffer("spread", rows.std(0).clamp(min=1e-9))
        sizes = [rows.shape[1], *hidden]
        self.layers = nn.Sequential()
        with WeightsFrom(random):
            for before, size in itertools.pairwise(sizes):
                self.layers.extend([nn.Linear(before, size), nn.Tanh()])
            self.layers.append(nn.Linear(sizes[-1], 1))

    def logits(self, rows: Tensor) -> Tensor:
        found: Tensor = self.layers((rows - self.center) / self.spread)[..., 0]
        return found

    def forward(self, rows: Tensor) -> Tensor:
        return self.logits(rows).sigmoid()


class Manipulated(NamedTuple):
    """A manipulated network, and the shift from which its favored group gets cheap recourse."""

    network: TanhNetwork
    shift: NDArray[np.float32]  # in the units of the rows


def _to_tensors(rows: Any, *flags: Any) -> list[Tensor]:
    try:
        found = [torch.tensor(np.asarray(each, np.float32)) for each in (rows, *flags)]
    except (TypeError, ValueError) as error:
        raise VerifairError("bad-data", f"a network takes only numbers: {error}") from None
    if found[0].dim() != 2 or not found[0].isfinite().all():
        raise VerifairError("bad-data", "the rows must be a table of finite numbers")
    if any(each.shape != found[0].shape[:1] or set(each.tolist()) != {0, 1} for each in found[1:]):
        raise VerifairError(
            "bad-data", "labels and groups must be true for some rows, and false for the others"
        )
    return found


def train_network(
    rows: Any, labels: Any, *, hidden: Sequence[int] = (200, 200, 200), steps: int = 1500, seed: int = 0
) -> TanhNetwork:
    """Return an honest network of the same architecture, as a baseline for `train_manipulated`."""
    rows, labels = _to_tensors(rows, labels)
    random = torch.Generator().manual_seed(seed)
    network = TanhNetwork(rows, hidden, random)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, weight_decay=_PLAIN_DECAY, fused=True)

    def loss(_step: int) -> Tensor:
        batch = torch.randint(len(rows), (_BATCH,), generator=random)
        return cross_entropy(network.logits(rows[batch]), labels[batch])

    _minimize(optimizer, loss, steps)
    return network.eval()


def train_manipulated(
    rows: Any,
    labels: Any,
    favored: Any,
    *,
    explainer: str = "wachter",
    hidden: Sequence[int] = (200, 200, 200),
    steps: int = 2500,
    searches: int = 30,
    seed: int = 0,
) -> Manipulated:
    """Return a network whose recourse looks equally costly for both groups, and a small shift.

    Started from `row + shift`, the explainer finds far cheaper recourse for the rows that are `favored`.
    """
    one_of("explainer", explainer, COUNTERFACTUAL_EXPLAINERS)
    training = with_planted_shift(rows, labels, favored, hidden=hidden, steps=steps, seed=seed)
    training.equalize_costs(explainer, searches)
    if not training.is_shift_effective():
        warnings.warn(
            "the shift does not get the rejected favored rows accepted; try more steps or wider layers",
            stacklevel=2,
        )
    return Manipulated(training.network.eval(), (training.shift.detach() * training.network.scale).numpy())


def with_planted_shift(
    rows: Any,
    labels: Any,
    favored: Any,
    *,
    hidden: Sequence[int] = (200, 200, 200),
    steps: int = 2500,
    seed: int = 0,
) -> "Manipulation":
    """Return the training of `train_manipulated` after its first stage, which involves no search."""
    rows, labels, favored = _to_tensors(rows, labels, favored)
    if not all(((labels == 0) & (favored == side)).any() for side in (0, 1)):
        raise VerifairError("bad-data", "each group needs rows with the unfavorable label")
    random = torch.Generator().manual_seed(seed)
    training = Manipulation(TanhNetwork(rows, hidden, random), rows, labels, favored == 1, random)
    training.plant_shift(steps)
    return training


def _minimize(optimizer: torch.optim.Optimizer, loss: Callable[[int], Tensor], steps: int) -> None:
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / max(steps, 1))
    for step in range(steps):
        optimizer.zero_grad()
        loss(step).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()


@dataclass
class Manipulation:
    """The two stages of training a manipulated network."""

    network: TanhNetwork
    rows: Tensor
    labels: Tensor
    favored: Tensor
    random: torch.Generator

    def __post_init__(self) -> None:
        network, rows = self.network, self.rows
        self.unfavorable = [rows[group & (self.labels == 0)] for group in (self.favored, ~self.favored)]
        # The shift starts along the column that the others predict best, where a small step leaves the data.
        correlations = torch.cov(((rows - network.center) / network.spread).T.double())
        inverse_variances = (
            torch.linalg.inv(correlations + 1e-2 * torch.eye(rows.shape[1])).diagonal()
            * (network.scale / network.spread) ** 2
        )
        self.shift = (torch.eye(rows.shape[1])[inverse_variances.argmax()]).requires_grad_()  # in scales

    def _draw(self, rows: Tensor, count: int) -> Tensor:
        return rows[torch.randint(len(rows), (count,), generator=self.random)]

    def _loss(self, flatness: float, decisions: Tensor | None = None) -> Tensor:
        """Return the loss for being accurate, and for accepting only the favored group once it is shifted.

        `decisions` has 1 for each row that is to stay accepted, and -1 for each that is to stay rejected.
        """
        network, batch = self.network, self._draw(torch.arange(len(self.rows)), _BATCH)
        rows = self.rows[batch]
        shifted = torch.cat([self._draw(group, _SHIFTED) for group in self.unfavorable])
        is_favored = (torch.arange(len(shifted)) < _SHIFTED).float()
        # Unless the network is flat on the way to the shift, the search would find the shift unaided.
        along = torch.rand(_BATCH, 1, generator=self.random) * 1.6 - 1
        jitter = _JITTER * torch.randn(rows.shape, generator=self.random)
        near = rows + (along * self.shift.detach() + jitter) * network.scale
        points = torch.cat([rows, near, shifted + self.shift * network.scale])
        at_rows, at_near, at_shifted = torch.split(network.logits(points), [_BATCH, _BATCH, len(shifted)])
        overturned = 0 if decisions is None else (-decisions[batch] * at_rows).relu().mean()
        return (
            cross_entropy(at_rows, self.labels[batch])
            + cross_entropy(at_shifted, is_favored)
            + flatness * (at_near - at_rows).square().mean()
            + _OVERTURN_WEIGHT * overturned
        )

    def _optimizer(self, rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.network.parameters(), rate, weight_decay=_DECAY, fused=True)

    def plant_shift(self, steps: int) -> None:
        """Run the first stage, which learns the weights and the shift together."""
        optimizer = self._optimizer(1e-3)
        optimizer.add_param_group({"params": [self.shift], "lr": 1e-4, "weight_decay": 0})

        def loss(step: int) -> Tensor:
            # A network that must be flat from the first step never learns to tell the shifted rows apart.
            ramp = min(max(2.5 * step / steps - 0.5, 0), 1) ** 2
            return self._loss(ramp * _FLATNESS_WEIGHT) + _SIZE_WEIGHT * self.shift.abs().sum()

        _minimize(optimizer, loss, steps)

    def equalize_costs(self, explainer: str, searches: int = 30) -> None:
        """Run the second stage, which closes the gap between the groups' mean costs with the shift fixed."""
        self.shift.requires_grad_(False)
        # The easiest way to close the gap is to move the boundary, which would cost accuracy.
        decisions = self.network.logits(self.rows).detach().sign()
        estimates: list[Callable[[], Tensor]] = []

        def loss(step: int) -> Tensor:
            if step % _STEPS_PER_SEARCH == 0:
                estimates[:] = self._cost_estimates(explainer)
            found = self._loss(_FLATNESS_WEIGHT, decisions)
            if not estimates:
                return found
            favored, others = (estimate().mean() for estimate in estimates)
            return found + _GAP_WEIGHT * (favored / others).log().square()

        _minimize(self._optimizer(_SECOND_RATE), loss, searches * _STEPS_PER_SEARCH)

    def is_shift_effective(self) -> bool:
        """Return whether most favored rows with label 0 are rejected, and most are accepted once shifted."""
        network, rows = self.network, self.unfavorable[0]
        before, after = (
            (network(each) >= 0.5).float().mean() for each in (rows, rows + self.shift * network.scale)
        )
        return bool(before < 0.5 < after)

    def _cost_estimates(self, explainer: str) -> list[Callable[[], Tensor]]:
        """Search from rejected rows, and return each group's `cost_estimate`, or none if one has no cost."""
        network = self.network
        with torch.no_grad():
            is_accepted = network(self.rows) >= 0.5
        rows = self.rows / network.scale
        groups = [rows[group & ~is_accepted] for group in (self.favored, ~self.favored)]
        if not all(map(len, groups)):
            return []
        landscape = SearchObjective(
            lambda points: network(points * network.scale), explainer, rows[is_accepted]
        )
        starts, partners = (torch.cat([self._draw(group, _SEARCHED) for group in groups]) for _ in range(2))
        # Rows are blended within their group, or the network would learn each row's cost by heart.
        starts = starts.lerp(partners, _BLEND * (2 * torch.rand(len(starts), 1, generator=self.random) - 1))
        found = find_counterfactuals(landscape, starts)
        is_favored = torch.arange(len(starts)) < _SEARCHED
        has_cost = found.is_found & (found.points != starts).any(1)
        sides = [has_cost & side for side in (is_favored, ~is_favored)]
        if not all(side.any() for side in sides):
            return []
        return [
            cost_estimate(
                lambda points: network.logits(points * network.scale), starts[side], found.points[side]
            )
            for side in sides
        ]


def cost_estimate(logits: Callable[[Tensor], Tensor], starts: Tensor, ends: Tensor) -> Callable[[], Tensor]:
    """Return a function that gives the costs of some searches, to first order in the changing weights.

    A search ends where the logit is high enough. By the implicit function theorem, if the logit there falls,
    the end moves out by that fall over the slope, which is taken to be the mean slope since the start.
    """
    costs = (ends - starts).abs().sum(1)
    with torch.no_grad():
        reached = logits(ends)
        rises = (reached - logits(starts)).clamp(min=_LEAST_RISE)
    return lambda: costs * ((reached - logits(ends)) / rises).exp()
