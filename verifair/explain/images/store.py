"""Weights on disk, as safetensors: a file for each pair of classes, and a checkpoint while it is trained."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialized
from torch import Tensor

from verifair.files.writing import write_atomically
from verifair.runtime.errors import VerifairError

FORMAT = 1
_KEYS = {"pair", "classes", "shape", "recipe", "images", "classifier", "steps"}


class Stored(NamedTuple):
    tensors: dict[str, Tensor]
    about: dict[str, Any]


def paths_for(folder: Path, pair: tuple[int, int]) -> tuple[Path, Path]:
    """Of the generators, and of the checkpoint."""
    name = f"{pair[0]}-{pair[1]}.safetensors"
    return folder / f"pair-{name}", folder / f"checkpoint-{name}"


def save(path: Path, tensors: dict[str, Tensor], about: dict[str, Any]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically({path: serialized(plain, {"verifair_format": str(FORMAT), "about": json.dumps(about)})})


def load(path: Path) -> Stored:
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
            return Stored(
                {name: file.get_tensor(name) for name in names},
                {key: about[key] for key in sorted(_KEYS)},
            )
    except (OSError, SafetensorError, LookupError, ValueError, TypeError) as error:
        raise VerifairError(
            "unreadable-file", f"{path} holds no weights of `verifair images train`: {error}"
        ) from None


@contextlib.contextmanager
def fitting(path: Path) -> Iterator[None]:
    """Around putting a file's weights into the networks."""
    try:
        yield
    except (RuntimeError, LookupError, ValueError, TypeError):
        raise VerifairError(
            "unreadable-file", f"the weights in {path} do not fit its own description"
        ) from None
