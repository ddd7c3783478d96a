"""Names the files of an audit from its root, so that the evidence stays true when its folder is copied.

The working folder belongs to every thread of the process, so an audit never changes it. It reads its files
by paths that hold from there, and renames them afterward.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from verifair.files.hashes import FileHash
from verifair.files.paths import split_file_reference

# The keys of a result whose strings can name a file. Source lines and people are left as they are.
_KEYS_NAMING_FILES = ("function", "data", "population", "name", "reason", "assumptions", "warnings", "limits")
_NESTED = ("results", "witness", "example", "flow", "source", "groups", "uses")


def relative(path: str | Path, start: str | Path) -> str:
    """Return a path relative to `start`, with forward slashes, or whole if it is on another drive."""
    try:
        found = Path(os.path.relpath(path, start))
        if os.pardir in found.parts:  # above a link lies the parent of what it points to
            folder, name = os.path.split(os.path.abspath(path))
            found = Path(os.path.relpath(Path(folder).resolve() / name, Path(start).resolve()))
        return found.as_posix()
    except ValueError:  # on another drive
        return Path(path).as_posix()


def is_working_folder(folder: Path) -> bool:
    return folder.resolve() == Path.cwd().resolve()


def root_of(target: object, data: object) -> Path:
    """Return the working folder, which imports may start from, unless what is audited lies outside it."""
    named = split_file_reference(data if target is None or hasattr(target, "predict") else target)
    folder = Path(os.path.abspath(named[0])).parent if named else Path.cwd()
    return Path.cwd() if folder.is_relative_to(Path.cwd()) else folder


def imports_from_working_folder(reads: Mapping[str, FileHash], own: Iterable[str]) -> bool:
    """Return whether one of these files is source in the working folder, which an import may have needed."""
    return any(reads[path].role == "source" and Path(path).is_relative_to(Path.cwd()) for path in own)


def from_root(given: object, root: Path) -> object:
    """Return a target or a file as the evidence names it. Anything else is returned as it is."""
    return relative(named[0], root) + named[1] if (named := split_file_reference(given)) else given


def to_open(stored: object, root: Path) -> object:
    """Return what the evidence names from its root, as it is reached from the working folder."""
    if is_working_folder(root) or not isinstance(stored, str):
        return stored
    if (named := split_file_reference(root / stored)) is None:
        return stored
    path = Path(named[0])
    return str(path.parent.resolve() / path.name if os.pardir in path.parts else path) + named[1]


def named_from_root(findings: dict[str, Any], own: Iterable[str], root: Path) -> dict[str, Any]:
    """Return the `results` and `limits` of an audit, with the files in `own` named from the root.

    Those files are given by their absolute paths.
    """
    names = {path: relative(path, root) for path in own}
    if not names:
        return findings
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def visit(key: str, value: Any) -> Any:
        if key == "file":
            return names.get(os.path.abspath(value), value)
        if key not in _KEYS_NAMING_FILES and key not in _NESTED:
            return value
        if isinstance(value, dict):
            return {inner: visit(inner, part) for inner, part in value.items()}
        if isinstance(value, list | tuple):
            return [visit(key, part) for part in value]
        return pattern.sub(lambda match: names[match[0]], value) if isinstance(value, str) else value

    return {key: visit(key, value) for key, value in findings.items()}
