"""Loads the user's classifier: from source, from a `.pt` file, or from an exported `.pt2` program."""

import contextlib
import copy
import logging
import os
import zipfile
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from verifair.explain.black_box import import_target, reporting_model_errors
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import ignored_warnings

_MODEL_SUFFIXES = (".pt", ".pth", ".pt2")
_LOAD_HINT = "save it from the CPU with this version of PyTorch, or build it in a file and give file.py:name"


def load_module(target: object, device: torch.device, trust: bool) -> Any:
    """Return a copy of what `target` is or names, which the caller must check to be a module."""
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
