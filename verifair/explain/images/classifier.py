"""Loads and freezes the user's classifier, as a function from images in 0..1 to class probabilities."""

import contextlib
import copy
import hashlib
import logging
import math
import os
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from verifair.explain.black_box import import_target, reporting_model_errors
from verifair.explain.images.reading import Images
from verifair.explain.logits import probability_converter
from verifair.runtime.errors import VerifairError, first_line
from verifair.runtime.host import ignored_warnings
from verifair.targets.frontends import target_name

_MODEL_SUFFIXES = (".pt", ".pth", ".pt2")
_LOAD_HINT = "save it from the CPU with this version of PyTorch, or build it in a file and give file.py:name"
_CALL_HINT = "it must take a batch of any size, with the axes image, channel, row and column"
_BATCH_PIXELS = 2**18
_SAMPLE = 100  # how many images show the accuracy, and whether the outputs are logits or probabilities


def _load(target: object, device: torch.device, trust: bool) -> Any:
    if not isinstance(target, str | os.PathLike):
        return copy.deepcopy(target)  # freezing must not change the caller's own
    if not trust:
        raise VerifairError(
            "untrusted-file", f"loading {target} runs its code", "if you trust it, add --trust"
        )
    if not (path := os.fspath(target)).lower().endswith(_MODEL_SUFFIXES):
        found = import_target(path, "classifier")
        with reporting_model_errors(f"calling {path}", "it must return the module, given no arguments"):
            is_factory = callable(found) and not isinstance(found, nn.Module)
            return copy.deepcopy(found() if is_factory else found)  # the caller may have imported it too
    if not os.path.isfile(path):
        raise VerifairError("target-not-found", f"there is no file {path}")
    with reporting_model_errors(f"loading {path}", _LOAD_HINT), ignored_warnings():
        if zipfile.is_zipfile(path) and path.lower().endswith(".pt2"):
            return _load_exported(path, device)
        return torch.load(path, "cpu", weights_only=False)


def _load_exported(path: str, device: torch.device) -> nn.Module:
    """Return an exported program as a module on the device, unless its mode or its batch size is unfit."""
    from torch.export.passes import move_to_device_pass

    with _raising_logged_cause():
        program = torch.export.load(path)
    for node in program.graph.nodes:
        names = [each.name for each in getattr(getattr(node.target, "_schema", None), "arguments", ())]
        given = dict(zip(names, node.args, strict=False)) | dict(node.kwargs)
        # An instance norm may be stored as a batch norm that is training and has no running statistics.
        is_training = given.get("train") or (given.get("training") and given.get("running_mean"))
        if is_training:
            raise VerifairError(
                "bad-model",
                f"{path} was exported in training mode, so its decisions depend on chance or on the batch",
                "call `.eval()` on the module, and export it again",
            )
        is_input = node.op == "placeholder" and node.name in program.graph_signature.user_inputs
        if is_input and isinstance(count := node.meta["val"].shape[0], int):
            raise VerifairError(
                "bad-model",
                f"{path} was exported for batches of exactly {count}",
                "export it on two or more images, with `dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)`",
            )
    # Moving the module would leave behind the tensors that its graph creates.
    return move_to_device_pass(program, device).module()


@contextlib.contextmanager
def _raising_logged_cause() -> Iterator[None]:
    """Raise the reason why a program does not load. PyTorch only logs it, with a traceback."""
    causes: list[BaseException] = []

    def collect(record: logging.LogRecord) -> bool:
        if record.exc_info and record.exc_info[1]:
            causes.append(record.exc_info[1])
        return False

    (logger := logging.getLogger("torch.export")).addFilter(collect)
    try:
        yield
    except Exception as error:
        raise (causes[0] if causes else error) from None
    finally:
        logger.removeFilter(collect)


def to_unit_range(pixels: NDArray[np.uint8], device: torch.device) -> Tensor:
    """Return pixels from 0 to 255 as a tensor of floats from 0 to 1."""
    return torch.as_tensor(pixels, device=device) / 255


class Classifier:
    """A frozen copy of the user's module. Calling it gives probabilities that can be differentiated."""

    def __init__(self, target: object, images: Images, device: torch.device, trust: bool) -> None:
        self.name, self.device, module = target_name(target), device, _load(target, device, trust)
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
        self.width = max(2, sample.shape[1])
        is_numbered = images.classes == [str(number) for number in range(len(images.classes))]
        if self.width < len(images.classes) or (self.width > len(images.classes) and not is_numbered):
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
