"""Stores weights as safetensors: a file for each pair of classes, and a checkpoint during training."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialized
from torch import Tensor

from verifair.files.writing import write_atomically
from verifair.runtime.errors import VerifairError

FORMAT = 1
_KEYS = {"pair", "classes", "shape", "recipe", "images", "classifier", "steps"}


def pair_paths(folder: Path, pair: tuple[int, int]) -> tuple[Path, Path]:
    """Return the paths of a pair's finished generators and of its checkpoint."""
    name = f"{pair[0]}-{pair[1]}.safetensors"
    return folder / f"pair-{name}", folder / f"checkpoint-{name}"


def save(path: Path, tensors: dict[str, Tensor], about: dict[str, Any]) -> None:
    """Write the tensors, with the description of the run that trained them."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically({path: serialized(plain, {"verifair_format": str(FORMAT), "about": json.dumps(about)})})


def load(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors of a stored file, and the description of the run that trained them."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if (version := metadata["verifair_format"]) != str(FORMAT):
                raise VerifairError(
                    "unreadable-file",
                    f"{path} has the format {version}, which this version does not know",
                    "upgrade verifair",
                )
            about, names = json.loads(metadata["about"]), file.keys()
            return {name: file.get_tensor(name) for name in names}, {key: about[key] for key in sorted(_KEYS)}
    except (OSError, SafetensorError, LookupError, ValueError, TypeError) as error:
        raise VerifairError(
            "unreadable-file",
            f"{path} holds no weights of `verifair images train`: {error}",
            "run `verifair images train` again, into a new folder",
        ) from None


@contextlib.contextmanager
def reporting_mismatch(path: Path) -> Iterator[None]:
    """Report a failure to load the file's weights into the networks as an unreadable file."""
    try:
        yield
    except (RuntimeError, LookupError, ValueError, TypeError):
        raise VerifairError(
            "unreadable-file",
            f"the weights in {path} do not fit the networks that it describes",
            "remove that file, and train them again",
        ) from None
