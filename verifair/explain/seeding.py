"""Seeds the initial weights of a network without PyTorch's global generator, which all threads share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_INITIALIZERS = ("kaiming_uniform_", "uniform_", "normal_")


class WeightsFrom(TorchFunctionMode):
    """A context in which the layers that this thread creates draw their weights from the generator.

    It intercepts the initializers, since a layer takes no generator as an argument.
    """

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self._generator = generator

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        keywords = dict(kwargs or {})
        if getattr(func, "__name__", None) in _INITIALIZERS:
            keywords["generator"] = self._generator
        return func(*args, **keywords)
