"""Hashes files, and records the hash of each file that an analysis reads."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Literal, NamedTuple

from verifair.files.paths import Path
from verifair.runtime.errors import VerifairError, unreadable

Role = Literal["source", "model", "data"]


class FileHash(NamedTuple):
    """What a file was read as, and the hash of its content at that time."""

    role: Role
    sha256: str


_READS: ContextVar[dict[str, FileHash] | None] = ContextVar("reads", default=None)


def sha256(content: bytes) -> str:
    """Return the SHA-256 of some bytes, in hexadecimal."""
    import hashlib

    return hashlib.sha256(content).hexdigest()


def sha256_of(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    import hashlib

    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(path, error) from None


@contextlib.contextmanager
def recording() -> Iterator[dict[str, FileHash]]:
    """Provide a dict that collects the hash of each file that is read in the block, by absolute path."""
    reads: dict[str, FileHash] = {}
    token = _READS.set(reads)
    try:
        yield reads
    finally:
        _READS.reset(token)


def record_hash(role: Role, path: str, content: bytes) -> bytes:
    """Record the hash of a file's content, and return the content.

    Every reader passes its bytes through here, so the evidence holds the hash of what was really analyzed. It
    is an error if one file is read twice with different content.
    """
    if (reads := _READS.get()) is not None:
        read = FileHash(role, sha256(content))
        if reads.setdefault(os.path.abspath(path), read).sha256 != read.sha256:
            raise VerifairError(
                "source-changed", f"{path} changed while it was being analyzed", "run it again"
            )
    return content
