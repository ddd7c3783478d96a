"""Picks the CPU or a GPU, moves pixels to it, and reports when it is full."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from verifair.runtime.errors import VerifairError, first_line


def to_unit_range(pixels: NDArray[np.uint8], device: torch.device) -> Tensor:
    """Return pixels from 0 to 255 as a tensor of floats from 0 to 1."""
    return torch.as_tensor(pixels, device=device) / 255


@contextlib.contextmanager
def reporting_full_device() -> Iterator[None]:
    """Report that a GPU ran out of memory as an error that says what to do."""
    try:
        yield
    except torch.OutOfMemoryError:
        hint = "free some of it, or use a smaller --size or another --device"
        raise VerifairError("out-of-memory", "the GPU ran out of memory", hint) from None


def select_device(name: str | None) -> torch.device:
    """Return the named device once it is seen to work. The default is a GPU if there is one, or the CPU."""
    try:
        found = torch.device(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.zeros(1, device=found).cpu()
    except Exception as error:
        raise VerifairError(
            "bad-option", f"--device {name} cannot be used: {first_line(error)}", "use --device cpu"
        ) from None
    return found
