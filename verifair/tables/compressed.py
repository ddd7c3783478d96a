"""Unpacks a data file that is compressed or is alone in an archive."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import IO, Any

from verifair.runtime.errors import VerifairError

MAX_BYTES = 2 * 1024**3
# Real tables shrink some 5 to 50 times. A file that grows far more is refused before it fills the memory.
_MAX_GROWTH = 200
_ALWAYS_ALLOWED = 256 * 1024**2
_CHUNK = 4 * 1024**2
_STREAMS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # of Excel and of OpenDocument, which are zip files
_NOTES = re.compile(r"__MACOSX/.*|(.*/)?(\.[^/]*|(readme|licen[cs]e)[^/]*)", re.IGNORECASE)


def unpack(name: str, content: bytes) -> bytes:
    """Return the file that `content` holds, or `content` itself if it is not packed."""
    packed_size = len(content)
    for start, open_stream in _STREAMS.items():
        if re.match(start, content):
            with open_stream(source := io.BytesIO(content)) as stream:
                # Comparing with the bytes consumed so far stops a decompression bomb early.
                content = _read(name, stream, source.tell)
            break
    if content.startswith(b"PK\x03\x04"):
        return _from_zip(name, content, packed_size)
    if content[257:263] in (b"ustar\x00", b"ustar "):
        return _from_tar(name, content, packed_size)
    return content


def _from_zip(name: str, content: bytes, packed_size: int) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
        _check_size(name, sum(member.file_size for member in members.values()), packed_size)
        if not _WORKBOOK_PARTS.isdisjoint(members):
            return content
        with archive.open(members[_only_file(name, list(members))]) as stream:
            return _read(name, stream, lambda: packed_size)


def _from_tar(name: str, content: bytes, packed_size: int) -> bytes:
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        stream = archive.extractfile(_only_file(name, [member.name for member in archive if member.isfile()]))
        assert stream is not None
        return _read(name, stream, lambda: packed_size)


def _only_file(name: str, members: list[str]) -> str:
    """Return the one data file among an archive's members. Hidden files, READMEs and licenses are ignored."""
    tables = [member for member in members if not _NOTES.fullmatch(member)]
    if len(tables) != 1:
        listed = ", ".join(PurePosixPath(member).name for member in tables[:6])
        message = f"{name} holds {len(tables)} files: {listed}" if tables else f"{name} holds no data file"
        raise VerifairError("bad-data", message, "unpack it, and name the file that you mean")
    return tables[0]


def _read(name: str, stream: IO[bytes], packed_size: Callable[[], int]) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        _check_size(name, content.tell() + len(chunk), packed_size())
        content.write(chunk)
    return content.getvalue()


def _check_size(name: str, size: int, packed_size: int) -> None:
    limit = min(MAX_BYTES, max(_ALWAYS_ALLOWED, _MAX_GROWTH * packed_size))
    if size > limit:
        hint = "unpack it yourself if you trust it, or pass a data frame of the columns that are needed"
        raise VerifairError("too-large", f"{name} unpacks to more than {limit >> 20:,} MB", hint)
