"""Writes files whole or not at all, and notes which files an analysis read."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Literal, NamedTuple

from verifair.errors import VerifairError, unreadable

Path = str | os.PathLike[str]
Role = Literal["source", "model", "data"]


class Read(NamedTuple):
    role: Role
    sha256: str


_READS: ContextVar[dict[str, Read] | None] = ContextVar("reads", default=None)


def write_atomically(contents: Mapping[Path, bytes]) -> None:
    """None of the files is replaced until all are written."""
    drafts = {path: os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.tmp") for path in contents}
    try:
        for path, draft in drafts.items():
            with open(draft, "xb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            os.replace(draft, path)
    except OSError as error:
        raise VerifairError("unwritable-file", f"cannot write {path}: {error.strerror}") from None
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                os.remove(draft)


def make_folder(path: Path) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise VerifairError("unwritable-file", f"cannot make the folder {path}: {error.strerror}") from None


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


def file_in(given: object) -> tuple[str, str] | None:
    """The file that it names, and what follows that."""
    text = os.fspath(given) if isinstance(given, str | os.PathLike) else ""
    return next(
        ((path, text[len(path) :]) for path in (text, text.rpartition(":")[0]) if os.path.isfile(path)), None
    )
