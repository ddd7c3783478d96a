"""Reads the outputs of a PyTorch module, which may be logits or probabilities, as a chance for each class."""

from collections.abc import Callable

import torch
from torch import Tensor


def to_chances(real: Tensor) -> Callable[[Tensor], Tensor]:
    """`real` holds the outputs on real inputs, which tell the kind. A single output is the second class's."""
    is_single = real.shape[-1] == 1
    is_chance = bool(
        0 <= real.min() <= real.max() <= 1 and (is_single or (real.sum(-1) - 1).abs().max() < 1e-3)
    )

    def chances(found: Tensor) -> Tensor:
        if not is_single:
            return found if is_chance else found.softmax(-1)
        second = found if is_chance else found.sigmoid()
        return torch.cat([1 - second, second], -1)

    return chances
