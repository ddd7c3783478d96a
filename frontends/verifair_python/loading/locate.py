"""Finds the file and the function name that a TARGET means, without importing anything."""

import os
import re
from typing import NamedTuple

from verifair.runtime.errors import VerifairError, suggestion
from verifair_python.codebase import finding
from verifair_python.syntax.source import MAX_SOURCE_BYTES


class Location(NamedTuple):
    path: str
    module: str
    function: str | None
    folders: tuple[str, ...]  # where imports are looked for first


def locate(target: str) -> Location:
    place, colon, function = target.rpartition(":")
    if not colon or os.path.isfile(target) or not all(map(str.isidentifier, function.split("."))):
        place, function = target, ""
    if os.path.isfile(place):
        return _in_its_package(place, function or None)
    is_module_name = all(map(str.isidentifier, place.split("."))) and not place.endswith(".py")
    spec = finding.find(place, [os.getcwd()]) if is_module_name else None
    if spec and spec.origin and spec.origin.endswith(".py"):
        return Location(spec.origin, place, function or None, (os.getcwd(),))
    if os.path.isdir(place):
        raise VerifairError(
            "target-not-found", f"{place} is a folder", "name a file in it, as in rules/hire.py"
        )
    folder, name = os.path.split(place)
    try:
        near = suggestion(name, sorted(file for file in os.listdir(folder or ".") if file.endswith(".py")))
    except (OSError, ValueError):
        near = ""
    kind = "file or Python module" if is_module_name else "file"
    raise VerifairError("target-not-found", f"there is no {kind} {place}{near}")


def _in_its_package(path: str, function: str | None) -> Location:
    """Imports are looked for above the file's package, beside the file, and in the working folder."""
    root, file = os.path.split(os.path.abspath(path))
    parts, beside = [os.path.splitext(file)[0].replace(".", "_")], root
    depth = _relative_depth(path)
    while os.path.basename(root).isidentifier() and (
        len(parts) <= depth or os.path.isfile(os.path.join(root, "__init__.py"))
    ):
        root, package = os.path.split(root)
        parts.insert(0, package)
    name = ".".join(parts).removesuffix(".__init__")
    return Location(path, name, function, tuple(dict.fromkeys([root, beside, os.getcwd()])))


def _relative_depth(path: str) -> int:
    """How many packages must be around the file, going by its imports. They may lack an `__init__.py`."""
    try:
        with open(path, "rb") as file:
            start = file.read(MAX_SOURCE_BYTES)
    except OSError:
        return 0  # reading it in earnest says why
    return max(map(len, re.findall(rb"^[ \t]*from (\.+)[\w.]* import\b", start, re.MULTILINE)), default=0)
