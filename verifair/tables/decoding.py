"""Decodes the bytes of a text file."""

import math
from typing import NamedTuple

from charset_normalizer import from_bytes

from verifair.runtime.errors import VerifairError

WINDOWS = "cp1252"
# In order of preference. The first two apply only to a file that starts with their byte order mark.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", WINDOWS, "utf_16_le", "utf_16_be"]


class Text(NamedTuple):
    """The content of a file, with all line endings turned into newlines, and the encoding that it had."""

    content: str
    encoding: str


def decode_text(name: str, content: bytes) -> Text:
    """Return the text of a file in UTF-8, UTF-16, UTF-32 or Windows-1252.

    The library ranks encodings by how much the result is like prose. A table is not, and that ranking takes
    some valid UTF-8 for another encoding. So every valid reading is asked for, and the order above decides.
    """
    found = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    matches = [each for match in found for each in (match, *match.submatch)]
    for match in sorted(matches, key=lambda match: _ENCODINGS.index(match.encoding)):
        text = str(match).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
        if "\0" not in text and ("\n" in text or text.isascii()):
            return Text(text, match.encoding)
    raise VerifairError(
        "bad-data",
        f"cannot read {name}: it is neither text with rows nor a known format for tables",
        "save it as CSV in UTF-8, or as JSON, Excel, Parquet, Feather or Stata",
    )
