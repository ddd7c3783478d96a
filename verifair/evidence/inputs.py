"""What an audit was given, in a form that stays true when its folder is copied elsewhere."""

import inspect
import os
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from verifair.files import Read, file_in, sha256
from verifair.targets.frontends import target_name
from verifair.targets.settings import CHECK_OPTIONS, MEASURE_OPTIONS, Settings

OBJECTS = ("target", "data", "population")  # each is a path, or in the library, the thing itself
STORED_OPTIONS = (
    "target",
    *CHECK_OPTIONS,
    *MEASURE_OPTIONS,
    "score",
    "recourse",
    "rows",
    "immutable",
    "constraint",
    "norm",
    "scale",
)


def relative(path: str | Path, start: str | Path) -> str:
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # on another drive
        return Path(path).as_posix()


def root_of(target: object, data: object) -> Path:
    """The working folder, which imports may start from, unless what is audited lies outside it."""
    named = file_in(data if target is None or hasattr(target, "predict") else target)
    folder = Path(os.path.abspath(named[0])).parent if named else Path.cwd()
    return Path.cwd() if folder.is_relative_to(Path.cwd()) else folder


def from_root(given: object, root: Path) -> object:
    return relative(named[0], root) + named[1] if (named := file_in(given)) else given


def stored_settings(target: object, settings: Settings) -> dict[str, Any]:
    """By the names of the keywords of `audit`."""
    renamed = {
        "secret": settings.secrets,
        "domain": dict(settings.domains),
        "one_hot": dict(settings.one_hot),
    }
    objects = target, settings.data, "uniform" if settings.uniform else settings.population
    renamed |= dict(zip(OBJECTS, map(described, objects), strict=True))
    return {name: renamed[name] if name in renamed else getattr(settings, name) for name in STORED_OPTIONS}


def described(given: Any) -> Any:
    """An object has no path. A function still has a file, and a frame its content."""
    if given is None or isinstance(given, str):
        return given
    if hasattr(given, "to_csv"):
        content = given.to_csv(index=False, lineterminator="\n").encode("utf-8", "backslashreplace")
        return {"object": "a data frame", "sha256": sha256(content)}
    found = {"object": target_name(given)}
    if inspect.isfunction(given) and "<" not in given.__qualname__:
        file = inspect.unwrap(given).__code__.co_filename
        found |= {"source": f"{relative(file, '.')}:{given.__qualname__}"} if os.path.isfile(file) else {}
    return found


def listed_files(reads: Mapping[str, Read]) -> list[dict[str, Any]]:
    """The file of an installed package is named from the package on, since machines differ in the rest."""
    libraries = [Path(entry) for entry in sys.path if Path(entry).name.endswith("-packages")]
    libraries.append(Path(sysconfig.get_path("stdlib")))
    entries = []
    for path, (role, digest) in reads.items():
        library = next((folder for folder in libraries if Path(path).is_relative_to(folder)), None)
        entries.append(
            {
                "path": relative(path, library or "."),
                "role": role,
                "sha256": digest,
                "installed": library is not None,
            }
        )
    return sorted(entries, key=lambda entry: (entry["installed"], entry["path"]))


def located(entry: Mapping[str, Any], root: Path) -> Path | None:
    folders = map(Path, sys.path) if entry["installed"] else [root]
    return next((path for folder in folders if os.path.isfile(path := folder / entry["path"])), None)
