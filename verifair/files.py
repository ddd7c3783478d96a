"""Writes a file whole, or not at all."""

import contextlib
import os
import uuid

from verifair.errors import VerifairError


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    beside = os.path.join(os.path.dirname(path), f".{uuid.uuid4().hex}.tmp")
    try:
        with open(beside, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(beside, path)
    except OSError as error:
        raise VerifairError("unwritable-file", f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(beside)
