"""Hashes files, and records the hash of each file that an analysis reads."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Literal, NamedTuple

from verifair.files.paths import Path
from verifair.runtime.errors import VerifairError, unreadable

Role = Literal["source", "model", "data"]


class Read(NamedTuple):
    role: Role
    sha256: str


_READS: ContextVar[dict[str, Read] | None] = ContextVar("reads", default=None)


def sha256(content: bytes) -> str:
    import hashlib

    return hashlib.sha256(content).hexdigest()


def sha256_of(path: Path) -> str:
    import hashlib

    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(path, error) from None


@contextlib.contextmanager
def recording() -> Iterator[dict[str, Read]]:
    """Gives the files that are read meanwhile, by absolute path."""
    reads: dict[str, Read] = {}
    token = _READS.set(reads)
    try:
        yield reads
    finally:
        _READS.reset(token)


def noted(role: Role, path: str, content: bytes) -> bytes:
    """Every reader passes its bytes through here, so that a hash is of what was really analyzed."""
    if (reads := _READS.get()) is not None:
        read = Read(role, sha256(content))
        if reads.setdefault(os.path.abspath(path), read).sha256 != read.sha256:
            raise VerifairError(
                "source-changed", f"{path} changed while it was being analyzed", "run it again"
            )
    return content
