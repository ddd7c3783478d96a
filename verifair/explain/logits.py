"""Reads the outputs of a PyTorch module, which may be logits or probabilities, as class probabilities."""

from collections.abc import Callable

import torch
from torch import Tensor


def probability_converter(sample: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a function from a module's outputs to a probability for each class.

    `sample` holds its outputs on real inputs, which show whether they are logits or probabilities. A single
    output is taken to be that of the second class.
    """
    is_single = sample.shape[-1] == 1
    is_probability = bool(
        0 <= sample.min() <= sample.max() <= 1 and (is_single or (sample.sum(-1) - 1).abs().max() < 1e-3)
    )

    def convert(outputs: Tensor) -> Tensor:
        if not is_single:
            return outputs if is_probability else outputs.softmax(-1)
        second = outputs if is_probability else outputs.sigmoid()
        return torch.cat([1 - second, second], -1)

    return convert
