"""Freezes the user's classifier, as a function from images in 0..1 to class probabilities."""

import contextlib
import hashlib
import math
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from verifair.explain.black_box import reporting_model_errors
from verifair.explain.images.devices import reporting_full_device, to_unit_range
from verifair.explain.images.loading import load_module
from verifair.explain.images.reading import Images
from verifair.explain.logits import probability_converter
from verifair.runtime.errors import VerifairError
from verifair.targets.frontends import target_name

_CALL_HINT = "it must take a batch of any size, with the axes image, channel, row and column"
_BATCH_PIXELS = 2**18
_SAMPLE = 100  # how many images show the accuracy, and whether the outputs are logits or probabilities


class Classifier:
    """A frozen copy of the user's module. Calling it gives probabilities that can be differentiated."""

    def __init__(self, target: object, images: Images, device: torch.device, trust: bool) -> None:
        self.name, self.device, module = target_name(target), device, load_module(target, device, trust)
        if not isinstance(module, nn.Module):
            hint = "weights alone do not say what the network is; build it in a file, and give file.py:name"
            raise VerifairError(
                "unsupported-target",
                f"{self.name} is a `{type(module).__name__}`, not a PyTorch module",
                hint,
            )
        self.module = module.to(device).requires_grad_(False)
        with contextlib.suppress(NotImplementedError):  # an exported module has no other mode
            module.eval()
        self._pixels, self._batch = images.pixels, max(2, _BATCH_PIXELS // math.prod(images.pixels.shape[1:]))
        sampled = np.random.default_rng(0).permutation(len(images.labels))[:_SAMPLE]
        with torch.no_grad():
            sample = torch.cat(
                [self._outputs(to_unit_range(each, device)) for _, each in self.batches(sampled)]
            )
        self.class_count = max(2, sample.shape[1])
        is_numbered = images.classes == [str(number) for number in range(len(images.classes))]
        if self.class_count < len(images.classes) or (
            self.class_count > len(images.classes) and not is_numbered
        ):
            message = (
                f"{self.name} gives {sample.shape[1]} numbers for an image,"
                f" and there are {len(images.classes)} classes"
            )
            raise VerifairError(
                "bad-model", message, "its outputs must be the classes, in the order of their names"
            )
        self._to_probabilities = probability_converter(sample)
        predicted = self._to_probabilities(sample).argmax(dim=1).cpu().numpy()
        self.accuracy = float((predicted == images.labels[sampled]).mean())

    def _outputs(self, images: Tensor) -> Tensor:
        """Return the module's own numbers, with a row for each image, once they are checked."""
        what = f"on images of the shape {tuple(images.shape)}, {self.name}"
        with reporting_model_errors(what, _CALL_HINT), reporting_full_device():
            found = self.module(images)
        found = getattr(found, "logits", found)
        is_tensor = isinstance(found, Tensor)
        if not (
            is_tensor and found.is_floating_point() and found.dim() in (1, 2) and len(found) == len(images)
        ):
            what = (
                f"the shape {tuple(found.shape)} of {found.dtype}"
                if is_tensor
                else f"a `{type(found).__name__}`"
            )
            hint = "it must give a row of logits or probabilities for each"
            raise VerifairError("bad-model", f"{self.name} gives {what} for {len(images)} images", hint)
        if not found.isfinite().all():
            raise VerifairError(
                "bad-model",
                f"{self.name} gives NaN or an infinity for some images",
                "check that the classifier takes pixels from 0 to 1",
            )
        return torch.reshape(found, (len(images), -1))

    def __call__(self, images: Tensor) -> Tensor:
        return self._to_probabilities(self._outputs(images))

    def batches(
        self, indexes: NDArray[np.intp] | None = None
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.uint8]]]:
        """Yield the indexes and the pixels of these images, or of all, a batch at a time."""
        chosen = np.arange(len(self._pixels)) if indexes is None else indexes
        for start in range(0, len(chosen), self._batch):
            part = chosen[start : start + self._batch]
            yield part, self._pixels.read(part)

    def probabilities(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Return the class probabilities of each image in a batch."""
        with torch.no_grad():
            return self(to_unit_range(pixels, self.device)).float().cpu().numpy()

    def fingerprint(self) -> str:
        """Return a hash of the weights, by which stored generators recognize their classifier."""
        found = hashlib.sha256()
        for weights in self.module.state_dict().values():
            found.update(weights.detach().cpu().double().numpy().tobytes())
        return found.hexdigest()
