"""Loads a file of pickle or joblib, which can run any code and so needs the user's trust."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable

from verifair.runtime.errors import VerifairError
from verifair_models.adapter.damage import reporting_damage
from verifair_models.adapter.files import Loaded, ModelFile
from verifair_models.libraries import all_adapters
from verifair_models.libraries.sklearn.versions import load_with_version_check

# By the first bytes of what joblib compresses.
_UNPACKERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x78": zlib.decompress,
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}


def load_pickle(file: ModelFile) -> Loaded:
    """Return the object in a pickle. What native code would parse while it loads is checked first."""
    if not file.trust:
        message = (
            f"{file.path} is a pickle, and loading one can run any code; add --trust if you trust its source"
        )
        hint = "or save the model with skops, or in its library's own format"
        raise VerifairError("untrusted-file", message, hint)
    import joblib

    with reporting_damage(file.path):
        unpack = next((_UNPACKERS[start] for start in _UNPACKERS if file.content.startswith(start)), bytes)
        unpacked = unpack(file.content)
        for adapter in all_adapters():
            adapter.check_pickle(unpacked)
    del unpacked  # it can be as large as the model
    return load_with_version_check(file.path, lambda: joblib.load(io.BytesIO(file.content)))
