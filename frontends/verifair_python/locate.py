"""Finds the file and the function name that a TARGET means, without importing anything."""

import importlib.machinery
import importlib.util
import os
from typing import NamedTuple

from verifair.errors import VerifairError, suggestion


class Location(NamedTuple):
    path: str
    module: str
    function: str | None


def locate(target: str) -> Location:
    place, colon, function = target.rpartition(":")
    if not colon or os.path.isfile(target) or not all(map(str.isidentifier, function.split("."))):
        place, function = target, ""
    if os.path.isfile(place):
        return Location(place, os.path.splitext(os.path.basename(place))[0], function or None)
    is_module_name = all(map(str.isidentifier, place.split("."))) and not place.endswith(".py")
    if is_module_name and (path := _module_file(place)):
        return Location(path, place, function or None)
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


def _module_file(name: str) -> str | None:
    first, *rest = name.split(".")
    finder = importlib.machinery.PathFinder
    try:
        # For a top-level name, `find_spec` runs nothing. For a dotted one it would import the parents.
        spec = finder.find_spec(first, [os.getcwd()])
        if spec is None or spec.origin is None:
            spec = importlib.util.find_spec(first) or spec
        for part in rest:
            folders = spec and spec.submodule_search_locations
            spec = finder.find_spec(part, list(folders)) if folders else None
    except (ImportError, ValueError):
        return None
    return spec.origin if spec and spec.origin and spec.origin.endswith(".py") else None
